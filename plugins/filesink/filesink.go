// Package filesink writes events to a rotating file, one JSON object a line.
package filesink

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/belfryhq/belfry/module/job"
)

// Config needs Path.
type Config struct {
	// Path must be this sink's alone. What is missing of it is made, for the owner only.
	Path string `json:"path"`
	// MaxSizeMB is the size, in MiB, at which the file becomes PATH.1. It defaults to 100.
	MaxSizeMB int `json:"max_size_mb"`
	// Keep is how many full files stay, as PATH.1 (the newest) and up. It defaults to 5.
	Keep *int `json:"keep"`
}

// Sink is a [job.Sink].
type Sink struct {
	path    string
	maxSize int64
	keep    int

	mu     sync.Mutex
	file   *os.File // nil until it is needed again
	opened fs.FileInfo
	lines  bytes.Buffer
}

var _ job.Sink = (*Sink)(nil)

// New opens the file, so that a wrong path shows at once.
func New(cfg Config) (*Sink, error) {
	s := &Sink{maxSize: int64(cmp.Or(cfg.MaxSizeMB, 100)) << 20, keep: *cmp.Or(cfg.Keep, new(5))}
	switch {
	case cfg.Path == "":
		return nil, job.Invalid("path", "it is needed")
	case s.maxSize <= 0:
		return nil, job.Invalid("max_size_mb", "it must be 1 or more")
	case s.keep < 0:
		return nil, job.Invalid("keep", "it must be 0 or more")
	}
	var err error
	s.path, err = filepath.Abs(cfg.Path)
	if err == nil {
		_, err = s.open()
	}
	if err != nil {
		return nil, job.Invalid("path", "%v", err)
	}
	return s, nil
}

// Write appends all of the events or none, so a retry doubles nothing. They are on the disk when it returns.
func (s *Sink) Write(_ context.Context, events []job.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines.Reset()
	encoder := json.NewEncoder(&s.lines)
	encoder.SetEscapeHTML(false)
	for i := range events {
		if err := encoder.Encode(&events[i]); err != nil {
			return job.Errorf(job.ErrInvalid, "%v", err)
		}
	}
	size, err := s.open()
	if err == nil && size > 0 && size+int64(s.lines.Len()) > s.maxSize {
		err = s.rotate()
		if err == nil {
			size, err = s.open()
		}
	}
	if err != nil {
		return err
	}
	_, err = s.file.Write(s.lines.Bytes())
	if err == nil {
		err = s.file.Sync()
	}
	if err != nil {
		// By path, since Windows will not truncate through a handle that appends.
		return errors.Join(err, s.release(), os.Truncate(s.path, size))
	}
	return nil
}

// open makes s.file the one at the path, also after another program has moved or emptied that, and returns its size.
func (s *Sink) open() (size int64, err error) {
	found, err := os.Lstat(s.path)
	switch {
	case err == nil && s.file != nil && os.SameFile(found, s.opened):
		return found.Size(), nil
	case err == nil && !found.Mode().IsRegular():
		return 0, fmt.Errorf("%s is not a regular file, so it cannot be rotated", s.path)
	}
	if err := errors.Join(s.release(), os.MkdirAll(filepath.Dir(s.path), 0o700)); err != nil {
		return 0, err
	}
	if s.file, err = os.OpenFile(s.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return 0, err
	}
	s.opened, err = s.file.Stat()
	if err == nil {
		size, err = endLine(s.file, s.opened.Size())
	}
	if err != nil {
		return 0, errors.Join(err, s.release())
	}
	syncFolder(filepath.Dir(s.path))
	return size, nil
}

// syncFolder makes the names of new and rotated files last. Windows and some file systems cannot, which is no reason not to write.
func syncFolder(path string) {
	folder, err := os.Open(path)
	if err != nil {
		return
	}
	_ = folder.Sync()
	_ = folder.Close()
}

// endLine keeps a line that a crash left unfinished from spoiling the next one. It returns the new size.
func endLine(file *os.File, size int64) (int64, error) {
	if size == 0 {
		return 0, nil
	}
	var last [1]byte
	if _, err := file.ReadAt(last[:], size-1); err != nil || last[0] == '\n' {
		return size, err
	}
	_, err := file.WriteString("\n")
	return size + 1, err
}

// rotate moves files up only as far as the first free number, so that failed tries push none out.
func (s *Sink) rotate() error {
	if err := s.release(); err != nil {
		return err
	}
	if s.keep == 0 {
		return os.Remove(s.path)
	}
	free := 1
	for ; free < s.keep; free++ {
		if _, err := os.Lstat(s.numbered(free)); err != nil {
			break
		}
	}
	for n := free; n > 0; n-- {
		if err := os.Rename(s.numbered(n-1), s.numbered(n)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sink) numbered(n int) string {
	if n == 0 {
		return s.path
	}
	return fmt.Sprintf("%s.%d", s.path, n)
}

func (s *Sink) release() error {
	file := s.file
	s.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}

// Close closes the file.
func (s *Sink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.release()
}
