package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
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
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(textOf(data))
	for line := range strings.Lines(text) {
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

var (
	quotedValue   = regexp.MustCompile(`^("[^"]*"|'[^']*')(?:\s+#.*)?$`)
	inlineComment = regexp.MustCompile(`\s#`)
)

// get returns a value without its quotes and its comment, or nothing if the file lacks it.
func (f *envFile) get(name string) (string, error) {
	i := f.index(name)
	if i < 0 {
		return "", nil
	}
	_, value, _ := strings.Cut(f.lines[i], "=")
	quoted := quotedValue.FindStringSubmatch(strings.TrimSpace(value))
	switch {
	case quoted != nil:
		value = quoted[1]
	case name == urlVariable: // a node's URL never holds a #
		value, _, _ = strings.Cut(value, "#")
		value = strings.TrimSpace(value)
	case inlineComment.MatchString(value):
		// A wrong guess would change the key to every stored secret.
		return "", fmt.Errorf("%s:%d: the # after %s may begin a comment or be part of the value; put quotes around the value, or the comment on a line of its own", f.path, i+1, name)
	}
	return strings.Trim(value, ` "'`), nil
}

// fill sets a value that is still empty, so that a line which is not needed causes no error.
func (f *envFile) fill(value *string, name string) (err error) {
	if *value == "" {
		*value, err = f.get(name)
	}
	return err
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
