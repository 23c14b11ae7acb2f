version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - forbidigo
    - gochecknoinits
    - misspell
    - nilerr
    - unconvert
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
      ignore-enum-types: ^time\.Duration$
    forbidigo:
      forbid:
        - pattern: ^(time\.(Now|Since|Until|Sleep|After|AfterFunc|New.*|Tick)|rand\..*|context\..*|sync\..*|os\..*)$
          msg: the rules are pure; pass it in rules.Input
  exclusions:
    # By name too, since results cached from a checkout that has gone are not recognized as generated.
    paths: ['\.pb\.go$', '\.connect\.go$', '_templ\.go$', '\.gen(_test)?\.go$']
    presets:
      - std-error-handling
    rules:
      - path-except: module/internal/rules/
        linters: [forbidigo]
      - path: _test\.go
        linters: [forbidigo]
      # Start returns Handle's errors too, and the tests of stopping check Stop's.
      - path: _test\.go
        linters: [errcheck]
        text: sched\.(Handle|Stop)
formatters:
  enable:
    - gofmt
