package module_test

import (
	"context"
	"errors"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"gorm.io/gorm"

	"github.com/belfryhq/belfry/adminui"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/job"
)

func TestMain(m *testing.M) {
	// The tests wait for much of their time. More than this fill the cores, and only make each test slower.
	_ = flag.Set("test.parallel", strconv.Itoa(min(6*runtime.GOMAXPROCS(0), 24))) // the command line overrides this
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(2 << 30)
	os.Exit(testdb.Main(m))
}

const (
	adminToken = "admin-token"
	secretKey  = "0123456789abcdef0123456789abcdef"
	// patience only ends a test that hangs. It is far above what a slow, busy machine needs.
	patience = 3 * time.Minute
)

// site is one database and the nodes on it.
type site struct {
	*testing.T
	url string
	// millis is the controlled clock, or zero where the database's is used.
	millis *atomic.Int64
}

// onEachDB runs a test on each database, on the database's own clock.
func onEachDB(t *testing.T, test func(site)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, url string) { test(site{t, url, new(atomic.Int64)}) })
}

// onSQLite is for tests whose subject is far from the SQL.
func onSQLite(t *testing.T) site {
	t.Parallel()
	return site{t, testdb.URL(t, testdb.SQLite), new(atomic.Int64)}
}

// setClock puts the site on a clock that stands still at an RFC 3339 time. The first call must come before any node.
func (s site) setClock(text string) { s.millis.Store(s.time(text).UnixMilli()) }

func (s site) advance(d time.Duration) { s.millis.Add(d.Milliseconds()) }

func (s site) now() time.Time { return time.UnixMilli(s.millis.Load()).UTC() }

func (s site) time(text string) time.Time {
	s.Helper()
	t, err := time.Parse(time.RFC3339, text)
	s.ok(err)
	return t
}

func (s site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// fails checks an error's kind, and that its text has each of the parts.
func (s site) fails(err, kind error, parts ...string) {
	s.Helper()
	if !errors.Is(err, kind) || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		s.Fatalf("want %q with %q, got %v", kind, parts, err)
	}
}

func (s site) eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

// node is a scheduler of executor "shop", served on loopback.
type node struct {
	site
	*module.Scheduler
	db     *gorm.DB
	server *httptest.Server
	// behind is what the server serves, which a test may replace as a restart would.
	behind *atomic.Pointer[module.Scheduler]
	logged *logtest.Hook
}

// node returns one that has not started. It is stopped when the test ends.
func (s site) node(changes ...func(*module.Config)) node {
	s.Helper()
	log := logrus.New()
	log.SetOutput(io.Discard)
	n := node{site: s, server: httptest.NewUnstartedServer(nil), behind: new(atomic.Pointer[module.Scheduler]), logged: logtest.NewLocal(log)}
	cfg := module.Config{
		DB: testdb.Open(s, s.url), Logger: log, Executor: "shop", AdminToken: adminToken, SecretKey: secretKey, Console: adminui.New(adminui.Config{}),
		PublicURL: "http://" + n.server.Listener.Addr().String(),
	}
	for _, change := range changes {
		change(&cfg)
	}
	n.db = cfg.DB
	var err error
	n.Scheduler, err = module.New(cfg)
	s.ok(err)
	n.behind.Store(n.Scheduler)
	n.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { n.behind.Load().ServeHTTP(w, r) })
	n.server.Start()
	if onFakeTime() { // which would stand still while the server listens
		n.server.Close()
	}
	s.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		_ = n.Stop(ctx) // the tests of stopping check its error
		n.server.Close()
		if s.Failed() {
			for _, entry := range n.logged.AllEntries() {
				s.Log(entry.Level, entry.Message, entry.Data)
			}
		}
	})
	return n
}

// Start puts the node on the site's clock, if that is controlled.
func (n node) Start(ctx context.Context) error {
	if n.millis.Load() != 0 {
		ctx = (&engine.Control{Now: n.now}).Over(ctx)
	}
	return n.Scheduler.Start(ctx)
}

func (n node) start() node {
	n.Helper()
	n.ok(n.Start(n.Context()))
	return n
}

// ref reads "executor/job", or a bare name as a job of "shop".
func ref(name string) job.Ref {
	if r, err := job.ParseRef(name); err == nil {
		return r
	}
	return job.Ref{Executor: "shop", Job: name}
}

func (n node) apply(executors ...job.Executor) []job.Change {
	n.Helper()
	changes, err := n.Apply(n.Context(), job.Manifest{Executors: executors})
	n.ok(err)
	return changes
}

func (n node) job(name string) job.Info {
	n.Helper()
	info, err := n.GetJob(n.Context(), ref(name))
	n.ok(err)
	return info
}

func (n node) trigger(name string) int64 {
	n.Helper()
	run, err := n.Trigger(n.Context(), job.Trigger{Job: ref(name)})
	n.ok(err)
	return run.ID
}

func (n node) run(id int64) job.RunInfo {
	n.Helper()
	run, err := n.GetRun(n.Context(), id)
	n.ok(err)
	return run
}

// reaches waits for a run to be in a state. It fails at once if the run has ended in another.
func (n node) reaches(id int64, state job.State) (run job.RunInfo) {
	n.Helper()
	n.eventually("the run is "+string(state), func() bool {
		run = n.run(id)
		return run.State == state || run.State.Final()
	})
	if run.State != state {
		n.Fatalf("want a run that is %s, got %+v", state, run)
	}
	return run
}

// runs returns a job's latest 1,000 runs, oldest first.
func (n node) runs(name string) []job.RunInfo {
	n.Helper()
	r := ref(name)
	runs, _, err := n.ListRuns(n.Context(), job.RunQuery{Executor: r.Executor, Job: r.Job, Page: job.Page{Size: 1000}})
	n.ok(err)
	slices.Reverse(runs)
	return runs
}

func succeed(context.Context, *job.Run) error { return nil }
