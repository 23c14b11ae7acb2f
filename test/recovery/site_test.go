// Package recovery_test has real databases lose commits, come back from dumps and show the wrong time, under running nodes.
package recovery_test

import (
	"context"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/belfryhq/belfry/adminui"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

const (
	patience = 90 * time.Second
	secret   = "a-secret-of-thirty-two-characters-or-more"
)

var belfryPath string

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // the tests mostly wait
	dir, err := os.MkdirTemp("", "belfry-recovery")
	if err != nil {
		panic(err)
	}
	belfryPath = filepath.Join(dir, "belfry")
	output, err := exec.Command("go", "build", "-C", "../..", "-ldflags=-s -w", "-o", belfryPath, "./cmd/belfry").CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%v\n%s", err, output))
	}
	code := testdb.Main(m)
	os.RemoveAll(dir)
	os.Exit(code)
}

// site is a database, and what its nodes have run and sent.
type site struct {
	*testing.T
	database string
	log      *logrus.Logger

	mu     sync.Mutex
	starts []start
	alerts []job.Alert
}

// start is one call of a handler.
type start struct {
	job string
	run int64
	due time.Time
}

func newSite(t *testing.T, database string) *site {
	log, hook := test.NewNullLogger()
	t.Cleanup(func() {
		for _, entry := range hook.AllEntries() {
			if t.Failed() {
				t.Log(entry.Time.Format(time.TimeOnly), entry.Message, entry.Data)
			}
		}
	})
	return &site{T: t, database: database, log: log}
}

// onEach runs a test in parallel for each of the kinds that BELFRY_TEST_DB allows.
func onEach(t *testing.T, kinds []testdb.Kind, run func(*testing.T, testdb.Kind)) {
	t.Parallel()
	for _, kind := range testdb.Kinds(t) {
		if slices.Contains(kinds, kind) {
			t.Run(string(kind), func(t *testing.T) {
				t.Parallel()
				run(t, kind)
			})
		}
	}
}

// onOwnServer returns a site whose server no other test uses.
func onOwnServer(t *testing.T, kind testdb.Kind) (*site, *testdb.Server) {
	server := testdb.Own(t, kind, testdb.Options{})
	database, err := server.NewDatabase()
	s := newSite(t, database)
	s.ok(err)
	return s, server
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("still waiting for %s", what)
		}
	}
}

// Send implements job.Channel.
func (s *site) Send(_ context.Context, alerts []job.Alert) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alerts = append(s.alerts, alerts...)
	return nil
}

func (s *site) awaitAlert(text string) {
	s.Helper()
	s.await("an alert with "+text, func() bool { return s.alerted(text) })
}

func (s *site) alerted(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.alerts, func(a job.Alert) bool { return strings.Contains(a.Title+"\n"+a.Text, text) })
}

// note is a handler that only records its call.
func (s *site) note(_ context.Context, run *job.Run) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starts = append(s.starts, start{run.Job.Job, run.ID, run.ScheduledAt})
	return nil
}

// until returns a handler that records its call, and returns once the channel is closed.
func (s *site) until(released <-chan struct{}) job.Handler {
	return func(ctx context.Context, run *job.Run) error {
		_ = s.note(ctx, run)
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *site) startsOf(name string) []start {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.starts), func(x start) bool { return x.job != name })
}

// awaitMore waits for n further calls of a job's handler.
func (s *site) awaitMore(name string, n int) {
	s.Helper()
	wanted := len(s.startsOf(name)) + n
	s.await("runs of "+name, func() bool { return len(s.startsOf(name)) >= wanted })
}

// wantNoStarts fails if any handler is called in the next seconds.
func (s *site) wantNoStarts() {
	s.Helper()
	s.mu.Lock()
	before := len(s.starts)
	s.mu.Unlock()
	time.Sleep(3 * time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.starts) > before {
		s.Fatalf("firing is not held: %+v", s.starts[before:])
	}
}

func (s *site) wantNothingTwice() {
	s.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, x := range s.starts {
		repeats := func(y start) bool { return x.run == y.run || x.job == "tick" && y.job == "tick" && x.due.Equal(y.due) }
		if slices.ContainsFunc(s.starts[:i], repeats) {
			s.Errorf("%+v repeats a run id or a due time", x)
		}
	}
}

type node struct {
	*module.Scheduler
	s   *site
	url string
}

// startNode starts one with a job "tick" that fires each second, and whatever declare adds.
func (s *site) startNode(declare ...func(*module.Scheduler)) *node {
	s.Helper()
	sched, err := module.New(module.Config{
		DB: testdb.Open(s, s.database), Logger: s.log, Executor: "app", SecretKey: secret, AdminToken: secret,
		Channels: map[string]job.Channel{"test": s}, HTTPJobsAllow: loopback(),
		Console: adminui.New(adminui.Config{}), Access: rbac.New(rbac.Config{}), LocalAccounts: true,
	})
	s.ok(err)
	s.ok(sched.Handle("tick", s.note, job.Cron("* * * * * ?"), job.OverlapAllow))
	for _, fn := range declare {
		fn(sched)
	}
	s.ok(sched.Start(s.Context()))
	server := httptest.NewServer(sched)
	n := &node{sched, s, server.URL}
	s.Cleanup(server.Close)
	s.Cleanup(n.stop)
	return n
}

func (n *node) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = n.Stop(ctx) // the database may have gone
}

func (n *node) trigger(executor, name string) int64 {
	n.s.Helper()
	run, err := n.Trigger(n.s.Context(), job.Trigger{Job: job.Ref{Executor: executor, Job: name}})
	n.s.ok(err)
	return run.ID
}

// awaitState outlasts errors, as the database may be coming back.
func (n *node) awaitState(id int64, want job.State) (run job.RunInfo) {
	n.s.Helper()
	n.s.await(fmt.Sprintf("run %d to be %s", id, want), func() bool {
		run, _ = n.GetRun(n.s.Context(), id)
		return run.State == want
	})
	return run
}

func (n *node) runs(name string) []job.RunInfo {
	n.s.Helper()
	runs, _, err := n.ListRuns(n.s.Context(), job.RunQuery{Executor: "app", Job: name, Page: job.Page{Size: 1000}})
	n.s.ok(err)
	return runs
}

// belfry runs the command line against the node and its database.
func (n *node) belfry(args ...string) (output string, err error) {
	return n.s.belfry(n.url, args...)
}

func (s *site) belfry(url string, args ...string) (string, error) {
	cmd := exec.Command(belfryPath, args...)
	cmd.Dir, cmd.Env = s.TempDir(), []string{"BELFRY_URL=" + url, "BELFRY_TOKEN=" + secret, "BELFRY_DB=" + s.database, "BELFRY_SECRET_KEY=" + secret}
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return string(output), err
}

func (n *node) awaitHealth(well bool) {
	n.s.Helper()
	n.s.await(fmt.Sprintf("health to be %t", well), func() bool {
		_, err := n.belfry("health")
		return (err == nil) == well
	})
}

// wantHeld checks that health fails, that the overview names the command that ends the hold, and that nothing fires.
func (n *node) wantHeld(command string) {
	n.s.Helper()
	n.awaitHealth(false)
	n.s.await("the overview to name "+command, func() bool {
		overview, err := n.GetOverview(n.s.Context(), job.OverviewQuery{})
		return err == nil && strings.Contains(fmt.Sprintf("%+v", overview), command)
	})
	time.Sleep(time.Second) // what had been assigned before still starts
	n.s.wantNoStarts()
}
