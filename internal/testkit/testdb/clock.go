package testdb

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
)

// FakeClock restarts the server under libfaketime, and returns a function that sets how far ahead its clock is.
func (s *Server) FakeClock(t testing.TB) (setAhead func(time.Duration)) {
	t.Helper()
	libraries, _ := filepath.Glob("/usr/lib/*/faketime/libfaketimeMT.so.1") // fails only on a malformed pattern
	if len(libraries) == 0 {
		need.Missing(t, "libfaketime", "apt-get install libfaketime")
	}
	file := filepath.Join(s.dir, "faketime")
	setAhead = func(d time.Duration) {
		// The server reads the file at any moment, so it must never be half written.
		check(t, os.WriteFile(file+".new", fmt.Appendf(nil, "%+d\n", d/time.Second), 0o644)) //nolint:gosec // the server may run as another user
		check(t, os.Rename(file+".new", file))
	}
	setAhead(0)

	env, err := exec.LookPath("env")
	check(t, err)
	serve := s.product.serve
	s.product.serve = func(port int) *exec.Cmd {
		cmd := serve(port)
		prefix := []string{env, "LD_PRELOAD=" + libraries[0], "FAKETIME_TIMESTAMP_FILE=" + file, "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1"}
		cmd.Path, cmd.Args = env, append(prefix, cmd.Args...)
		return cmd
	}
	check(t, s.Restart())
	return setAhead
}
