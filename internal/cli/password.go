package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// password asks for a new password on a terminal, and otherwise reads one line.
// It is never a flag, which other users and the shell's history would see.
func (s Streams) password(ctx context.Context) (string, error) {
	if file, ok := s.In.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return s.askPassword(ctx, int(file.Fd()))
	}
	return readUnlessDone(ctx, func() (string, error) {
		lines := bufio.NewScanner(transform.NewReader(s.In, unicode.BOMOverride(transform.Nop)))
		if !lines.Scan() && lines.Err() != nil {
			return "", fmt.Errorf("reading the password: %w", lines.Err())
		}
		if lines.Text() != "" {
			return lines.Text(), nil
		}
		return "", errors.New("give the password as the first line of standard input")
	})
}

func (s Streams) askPassword(ctx context.Context, terminal int) (string, error) {
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	var typed [2]string
	for i, prompt := range []string{"Password: ", "Once more: "} {
		fmt.Fprint(s.Err, prompt)
		line, err := readUnlessDone(ctx, func() ([]byte, error) { return term.ReadPassword(terminal) })
		fmt.Fprintln(s.Err)
		if err != nil {
			// An abandoned read leaves the echo off.
			return "", errors.Join(err, term.Restore(terminal, state))
		}
		typed[i] = string(line)
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two passwords differ")
	}
	return typed[0], nil
}
