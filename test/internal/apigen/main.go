// Command apigen writes the API's converters, handlers and client from the list in
// methods.go and the types of package job. It first adds to the .proto files the
// methods, messages and fields that they lack. It never changes or removes one.
//
// Run it from the repository's root, with buf on the PATH:
//
//	go run -C test ./internal/apigen
package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
)

// files holds texts by their paths in the repository.
type files map[string]string

func main() {
	if err := run(".."); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(root string) error {
	generated, err := generate(os.DirFS(root), services)
	if err != nil {
		return err
	}
	if err := generated.write(root); err != nil {
		return err
	}
	buf := exec.Command("buf", "generate")
	buf.Dir = root
	buf.Stderr = os.Stderr
	return buf.Run()
}

// generate returns the .proto files and the Go code. It changes nothing, so that a failure leaves nothing half done.
func generate(repository fs.FS, list []service) (files, error) {
	source, err := loadSource(repository)
	if err != nil {
		return nil, err
	}
	protos, err := readFiles(repository, protoRoot+"belfry/v1/*.proto")
	if err != nil {
		return nil, err
	}
	// A new message starts empty and gets its fields in the next round.
	for {
		schema, err := compile(protos)
		if err != nil {
			return nil, err
		}
		api, err := match(source, schema, list)
		if err != nil {
			return nil, err
		}
		if len(api.missingMethods) == 0 && len(api.missingFields) == 0 {
			code, err := writeCode(api)
			maps.Copy(protos, code)
			return protos, err
		}
		if err := extend(protos, api); err != nil {
			return nil, err
		}
	}
}

func readFiles(repository fs.FS, pattern string) (files, error) {
	paths, err := fs.Glob(repository, pattern)
	if err != nil {
		return nil, err
	}
	found := files{}
	for _, path := range paths {
		text, err := fs.ReadFile(repository, path)
		if err != nil {
			return nil, err
		}
		found[path] = string(text)
	}
	return found, nil
}

func (f files) write(root string) error {
	for path, text := range f {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
