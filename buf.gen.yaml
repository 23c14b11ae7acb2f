version: v2
inputs:
  - directory: module/api
plugins:
  - local: [go, -C, test, tool, protoc-gen-go]
    out: module/api
    opt: paths=source_relative
  - local: [go, -C, test, tool, protoc-gen-connect-go]
    out: module/api
    opt: paths=source_relative
  - local: [go, -C, test, run, ./internal/apidoc]
    out: docs
    strategy: all
