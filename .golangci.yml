version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error]
    # Imports point one way: each folder may use only those listed for it.
    depguard:
      rules:
        cluster:
          list-mode: lax
          files: ["${base-path}/cluster/**", "!$test"]
          deny: [{pkg: github.com/regent/regent/, desc: see docs/architecture.md}]
          allow:
            - github.com/regent/regent/cluster
        authority:
          list-mode: lax
          files: ["${base-path}/authority/**", "!$test"]
          deny: [{pkg: github.com/regent/regent/, desc: see docs/architecture.md}]
          allow:
            - github.com/regent/regent/cluster
            - github.com/regent/regent/authority
        broker:
          list-mode: lax
          files: ["${base-path}/broker/**", "!$test"]
          deny: [{pkg: github.com/regent/regent/, desc: see docs/architecture.md}]
          allow:
            - github.com/regent/regent/broker
        services:
          list-mode: lax
          files: ["${base-path}/services/**", "!$test"]
          deny: [{pkg: github.com/regent/regent/, desc: see docs/architecture.md}]
          allow:
            - github.com/regent/regent/cluster
            - github.com/regent/regent/authority
            - github.com/regent/regent/broker
            - github.com/regent/regent/services
        dns:
          list-mode: lax
          files: ["${base-path}/dns/**", "!$test"]
          deny: [{pkg: github.com/regent/regent/, desc: see docs/architecture.md}]
          allow:
            - github.com/regent/regent/cluster
            - github.com/regent/regent/authority
            - github.com/regent/regent/services/api
            - github.com/regent/regent/dns
        publishing:
          list-mode: lax
          files: ["${base-path}/publishing/**", "!$test"]
          deny: [{pkg: github.com/regent/regent/, desc: see docs/architecture.md}]
          allow:
            - github.com/regent/regent/cluster
            - github.com/regent/regent/authority
            - github.com/regent/regent/broker
            - github.com/regent/regent/services
            - github.com/regent/regent/dns
            - github.com/regent/regent/publishing
        ui:
          list-mode: lax
          files: ["${base-path}/ui/**", "!$test"]
          deny: [{pkg: github.com/regent/regent/, desc: see docs/architecture.md}]
          allow:
            - github.com/regent/regent/cluster
            - github.com/regent/regent/authority
            - github.com/regent/regent/broker
            - github.com/regent/regent/services
            - github.com/regent/regent/dns
            - github.com/regent/regent/publishing
            - github.com/regent/regent/ui
        qualify:
          list-mode: lax
          files: ["${base-path}/qualify/**", "!$test"]
          deny: [{pkg: github.com/regent/regent/, desc: see docs/architecture.md}]
          allow:
            - github.com/regent/regent/cluster
            - github.com/regent/regent/authority
            - github.com/regent/regent/broker
            - github.com/regent/regent/services
            - github.com/regent/regent/dns
            - github.com/regent/regent/publishing
            - github.com/regent/regent/ui
            - github.com/regent/regent/qualify
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/regent/regent]
