// Package plugins_test kills and freezes the example plugins under a busy scheduler.
package plugins_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

// jobs is the load of each of two sites.
const jobs = 200

// firings has how late each job's handler began, by due time in Unix seconds.
type firings struct {
	mu   sync.Mutex
	late map[int64]map[job.Ref][]time.Duration
}

func (f *firings) handle(_ context.Context, run *job.Run) error {
	late, due := time.Since(run.ScheduledAt), run.ScheduledAt.Unix()
	run.Log.Info("fired")
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.late[due] == nil {
		f.late[due] = map[job.Ref][]time.Duration{}
	}
	f.late[due][run.Job] = append(f.late[due][run.Job], late)
	return nil
}

// during runs a phase, and checks that every job fired once for each of its seconds.
func (f *firings) during(t *testing.T, phase func()) {
	from := time.Now().Unix() + 1
	phase()
	to := max(time.Now().Unix(), from)
	var all []time.Duration
	for due := from; due <= to; due++ {
		eventually(t, func() error {
			f.mu.Lock()
			defer f.mu.Unlock()
			if len(f.late[due]) != jobs {
				return fmt.Errorf("%d jobs fired in second %d", len(f.late[due]), due-from)
			}
			for _, late := range f.late[due] {
				all = append(all, late...)
			}
			return nil
		})
	}
	if want := jobs * int(to-from+1); len(all) != want {
		t.Errorf("%d runs for %d due times", len(all), want)
	}
	slices.Sort(all)
	at := func(percent int) time.Duration { return all[(len(all)-1)*percent/100].Round(time.Millisecond) }
	t.Logf("%d runs, late by %s (median), %s (p99), %s (most)", len(all), at(50), at(99), at(100))
}

func TestFiringGoesOnWhilePluginsFail(t *testing.T) {
	server, built := testdb.Own(t, testdb.MariaDB, testdb.Options{}), t.TempDir()
	// Without debug information they link in half the time.
	if output, err := exec.Command("go", "build", "-C", "../..", "-ldflags=-s -w", "-o", built, "./examples/plugins/...").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, err := server.NewDatabase()
			check(t, err)
			fireThroughFault(t, newSite(t, built, url), signal)
		})
	}
}

func fireThroughFault(t *testing.T, s *site, signal syscall.Signal) {
	fired := &firings{late: map[int64]map[job.Ref][]time.Duration{}}
	for i := range jobs {
		check(t, s.Handle(fmt.Sprint("job-", i), fired.handle, job.Cron("* * * * * ?")))
	}
	check(t, s.Handle("probe", func(context.Context, *job.Run) error { return nil }))
	check(t, s.Handle("broken", func(context.Context, *job.Run) error { return errors.New("as ever") }, job.Cron("* * * * * ?")))
	check(t, s.Start(t.Context()))

	fired.during(t, func() {
		s.awaitFile("*.txt", "shop/broken")
		s.checkAllWork()
		var pids []int
		for _, name := range examples {
			pids = append(pids, s.pid(name))
		}
		// Without their binaries they stay down until the test has seen it.
		check(t, os.Rename(s.bin, s.bin+".away"))
		for _, pid := range pids {
			check(t, syscall.Kill(pid, signal))
		}
		s.removeFiles()
		s.awaitHealth(func(p job.PluginInfo) bool { return p.Problem != "" })
		if status := s.status(apiKey); status != http.StatusServiceUnavailable {
			t.Errorf("with its authenticator %s, a request got %d", signal, status)
		}
		check(t, os.Rename(s.bin+".away", s.bin))
		s.awaitHealth(func(p job.PluginInfo) bool { return p.Restarts == 1 })
		s.checkAllWork()
		s.awaitHealth(func(p job.PluginInfo) bool { return p.Problem == "" })
	})

	s.stop()
	if left := s.files("*.json"); len(left) > 0 {
		t.Errorf("the node has not withdrawn: %v", left)
	}
}
