package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const envFileName = "belfry.env"

// envFile is a file of NAME=value lines. Saving it keeps the lines that people added.
// Values are literal: a dotenv library would expand a $ in a secret key, or cut it at a #.
type envFile struct {
	path  string
	lines []string
}

// readEnvFile takes a missing file for an empty one.
func readEnvFile(path string) (*envFile, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f := &envFile{path: path}
	for line := range strings.Lines(textOf(data)) {
		f.lines = append(f.lines, strings.TrimSpace(line))
	}
	return f, nil
}

func (f *envFile) index(name string) int {
	return slices.IndexFunc(f.lines, func(line string) bool {
		key, _, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		return strings.TrimSpace(key) == name
	})
}

func (f *envFile) get(name string) string {
	i := f.index(name)
	if i < 0 {
		return ""
	}
	_, value, _ := strings.Cut(f.lines[i], "=")
	return strings.Trim(value, ` "'`)
}

func (f *envFile) set(name, value string) {
	if i := f.index(name); i >= 0 {
		f.lines[i] = name + "=" + value
	} else {
		f.lines = append(f.lines, name+"="+value)
	}
}

// save replaces the file in one step, since a torn one would lose the key to every stored secret.
func (f *envFile) save() error {
	temp, err := os.CreateTemp(filepath.Dir(f.path), envFileName+".*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(strings.Join(f.lines, "\n") + "\n")
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), f.path)
}
