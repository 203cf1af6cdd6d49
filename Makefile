GOLANGCI_LINT = ops/setup/tool golangci-lint github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
ETCD = ops/setup/tool etcd go.etcd.io/etcd/server/v3@v3.7.4
CADDY = ops/setup/conda caddy 2.11.2
NOMAD = ops/setup/conda nomad 1.11.3
WEED = ops/setup/conda seaweedfs 4.18 weed
TEMPL = ops/setup/tool templ github.com/a-h/templ/cmd/templ@v0.3.1118
NPM = ui/node_modules/.package-lock.json

# Narrow a run: make test PACKAGES=./cluster RUN=Removed, or make bench BENCH=Failover.
PACKAGES ?= ./...
RUN ?= .
BENCH ?= .

.PHONY: generate check-ui build demo test lint bench soak runtime

build: $(NPM)
	CGO_ENABLED=0 go build -tags xterm -o bin/regent .

# xterm.js for the dashboard's terminal, and what checks the dashboard.
$(NPM): ui/package-lock.json
	@ops/setup/need npm
	cd ui && npm ci --ignore-scripts --no-audit --no-fund

runtime:
	@ops/setup/need postgresql tmux git

demo: runtime build
	@exec bin/regent demo

# The race detector needs a C compiler. The product does not.
test: runtime build
	@ops/setup/need gcc libc6-dev bind9 prometheus chromium pgbouncer
	go build -tags xterm -race -ldflags=-w -o bin/race/regent .
	WEED="$$($(WEED))" REGENT_TEST_BINARY="$(CURDIR)/bin/race/regent" REGENT_RELEASE_BINARY="$(CURDIR)/bin/regent" go test -race -count=1 -run '$(RUN)' $(PACKAGES)

lint:
	"$$($(GOLANGCI_LINT))" run $(PACKAGES)
	"$$($(GOLANGCI_LINT))" run --build-tags controls ./broker ./dns ./qualify/clustertrial

generate:
	"$$($(TEMPL))" generate -path ui -include-version=false

# The committed templates are the generated ones, and the browser's script is typed.
check-ui: generate $(NPM)
	git diff --exit-code -- 'ui/*_templ.go'
	cd ui && npx tsc

bench: runtime build
	@ops/setup/need iproute2 openssh-server openssh-client restic python3
	ETCD="$$($(ETCD))" CADDY="$$($(CADDY))" NOMAD="$$($(NOMAD))" REGENT_TEST_BINARY="$(CURDIR)/bin/regent" \
		go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./qualify/bench

soak: runtime build
	@ops/setup/need etcd-server patroni openssl iproute2
	CGO_ENABLED=0 go build -tags controls -o bin/controls/regent .
	REGENT_TEST_BINARY="$(CURDIR)/bin/regent" REGENT_CONTROLS_BINARY="$(CURDIR)/bin/controls/regent" \
		go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./qualify/soak
