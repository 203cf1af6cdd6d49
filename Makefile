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

# Their tests, and the processes that those start, have the race detector. With
# make test RACED=./... all do, which takes over twice as long.
RACED ?= ./cluster/... ./authority/... ./broker/... ./publishing/edge ./services/agents/... ./services/sessions ./services/terminals
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# One call of a method by its name makes the linker keep them all, which adds a fifth to the
# binary. This tag leaves out the validator's, and text/template has the only other.
LEAN = validator_novalidatefn

# As in a release, so that all builds share one cache.
export GOFLAGS := -trimpath -tags=$(LEAN) $(shell go env GOFLAGS)
export CGO_ENABLED = 0

.PHONY: templates generate check-ui check-install build dist demo test test-plain test-raced test-needs lint bench soak runtime

build: $(NPM)
	go build -tags xterm,$(LEAN) -o bin/regent .

dist: $(NPM)
	rm -rf dist
	ops/packaging/dist dist $(PLATFORMS)

check-install: runtime $(NPM)
	@ops/setup/need iproute2 systemd adduser
	ops/packaging/check

# xterm.js for the dashboard's terminal, and what checks the dashboard.
$(NPM): ui/package-lock.json
	@ops/setup/need npm
	cd ui && npm ci --ignore-scripts --no-audit --no-fund

runtime:
	@ops/setup/need postgresql tmux git

demo: runtime build
	@exec bin/regent demo

test: test-plain test-raced

# The race detector needs a C compiler. The product does not.
test-needs: runtime $(NPM)
	@ops/setup/need gcc libc6-dev bind9 prometheus chromium pgbouncer

chosen = $(shell go list $(PACKAGES) | sort -r) # ui, the slowest, first
raced = $(shell go list $(RACED))
# Most tests wait more than they compute, so more run at once than there are cores.
run_tests = $(if $(2),WEED="$$($(WEED))" REGENT_TEST_BINARY="$(CURDIR)/$(1)" go test $(3) -vet=off -p 3 -count=1 -run '$(value RUN)' $(2))

test-plain: test-needs build
	$(call run_tests,bin/regent,$(filter-out $(raced),$(chosen)))

test-raced: export CGO_ENABLED = 1
test-raced: test-needs
	go build -tags xterm,$(LEAN) -race -ldflags=-w -o bin/race/regent .
	$(call run_tests,bin/race/regent,$(filter $(raced),$(chosen)),-race)

lint:
	"$$($(GOLANGCI_LINT))" run $(PACKAGES)
	"$$($(GOLANGCI_LINT))" run --build-tags controls ./broker ./dns ./qualify/clustertrial

templates:
	for path in ui qualify/clustertrial/timeline; do "$$($(TEMPL))" generate -path $$path -include-version=false || exit; done

generate: templates
	go test ./ops/cli -run Reference -rewrite

# The committed templates are the generated ones, and the browser's script is typed.
check-ui: templates $(NPM)
	git diff --exit-code -- '*_templ.go'
	cd ui && npx tsc

# It runs an installed copy. The kernel maps the linker's own output in larger pieces, which count as resident.
bench: runtime build
	@ops/setup/need iproute2 openssh-server openssh-client restic python3
	install -D bin/regent bin/installed/regent
	ETCD="$$($(ETCD))" CADDY="$$($(CADDY))" NOMAD="$$($(NOMAD))" REGENT_TEST_BINARY="$(CURDIR)/bin/installed/regent" \
		go test -run '^$$' -bench '$(value BENCH)' -benchtime 1x -timeout 2h ./qualify/bench

soak: runtime build
	@ops/setup/need etcd-server patroni openssl iproute2
	go build -tags controls -o bin/controls/regent .
	REGENT_TEST_BINARY="$(CURDIR)/bin/regent" REGENT_CONTROLS_BINARY="$(CURDIR)/bin/controls/regent" \
		go test -run '^$$' -bench '$(value BENCH)' -benchtime 1x -timeout 2h ./qualify/soak
