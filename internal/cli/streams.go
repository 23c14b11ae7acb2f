package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/internal/yamlfile"
)

// Streams are a process's standard streams. Out gets results, and Err everything else.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

func (s Streams) notef(format string, args ...any) {
	fmt.Fprintln(s.Err, printable(fmt.Sprintf(format, args...), "\n\t"))
}

// linef prints one line of a result.
func (s Streams) linef(format string, args ...any) error {
	return s.lines(fmt.Sprintf(format, args...))
}

// lines prints lines of a result.
func (s Streams) lines(lines ...string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(s.Out, printable(line, "")); err != nil {
			return err
		}
	}
	return nil
}

func (s Streams) logger() *logrus.Logger {
	log := logrus.New()
	log.SetOutput(s.Err)
	log.SetFormatter(&logrus.TextFormatter{FullTimestamp: true})
	return log
}

// done prints what a call did, unless it failed.
func (s Streams) done(err error, format string, args ...any) error {
	if err != nil {
		return err
	}
	return s.linef(format, args...)
}

// text prints users' text: as it is to a file or pipe, and made harmless to a terminal.
func (s Streams) text(text string) error {
	if file, ok := s.Out.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
			text = printable(text, "\r\n\t")
		}
	}
	_, err := io.WriteString(s.Out, text)
	return err
}

// readUnlessDone gives up on a read when ctx ends, since one from a terminal cannot be cancelled.
func readUnlessDone[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-done:
		return result, err
	}
}

func fileName(path string) string { return choose(path == "-", "stdin", path) }

// readFile reads a file, or standard input for "-".
func readFile(ctx context.Context, path string, in io.Reader) ([]byte, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	return readUnlessDone(ctx, func() ([]byte, error) { return yamlfile.ReadAll(in) })
}
