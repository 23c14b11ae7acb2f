# buf generate --template buf.gen.plugins.yaml
version: v2
inputs:
  - directory: plugins/internal/api
plugins:
  - local: [go, -C, test, tool, protoc-gen-go]
    out: plugins/internal/api
    opt: paths=source_relative
  - local: [go, -C, test, tool, protoc-gen-go-grpc]
    out: plugins/internal/api
    opt: paths=source_relative
