package module_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"go.uber.org/goleak"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

func TestABadConfigNamesItsField(t *testing.T) {
	s := onSQLite(t)
	db := testdb.Open(s, s.url)
	for _, c := range []struct {
		field string
		cfg   module.Config
	}{
		{"DB", module.Config{}},
		{"Capacity", module.Config{DB: db, Capacity: -1}},
		{"MaxConnections", module.Config{DB: db, MaxConnections: -1}},
		{"LogBudget", module.Config{DB: db, LogBudget: -1}},
		{"PublicURL", module.Config{DB: db, PublicURL: "shop.example/jobs"}},
		{"PublicURL", module.Config{DB: db, PublicURL: "https://shop.example/jobs?a=b"}},
		{"SecretKey", module.Config{DB: db, SecretKey: secretKey[:31]}},
		{"Zone", module.Config{DB: db, Zone: "Europe/Atlantis"}},
		{"TablePrefix", module.Config{DB: db, TablePrefix: "my-jobs"}},
		{"Allocators", module.Config{DB: db, Allocators: map[job.Allocation]job.Allocator{"mine": nil}}},
	} {
		_, err := module.New(c.cfg)
		s.wantFault(err, job.ErrInvalid, c.field)
	}
	_, err := module.New(module.Config{DB: db})
	s.ok(err)
	wantEqual(s, "New has made tables", db.Migrator().HasTable("belfry_migrations"), false)
}

func TestHandlersNeedAnExecutorName(t *testing.T) {
	s := onSQLite(t)
	n := s.node(func(c *module.Config) { c.Executor = "" })
	_ = n.Handle("report", succeed) // Start returns the error too
	s.fails(n.Start(s.Context()), job.ErrInvalid, "xecutor")
	s.node(func(c *module.Config) { c.Executor = "" }).start()
}

func TestANodeIsReadyOnlyBetweenStartAndStop(t *testing.T) {
	s := onSQLite(t)
	n := s.node()
	check := func(when string, ready int, apiError error) {
		health, _ := s.send(http.MethodGet, n.server.URL+"/healthz", "")
		readiness, _ := s.send(http.MethodGet, n.server.URL+"/readyz", "")
		wantEqual(s, "health and readiness "+when, []int{health, readiness}, []int{http.StatusOK, ready})
		_, err := n.GetJob(s.Context(), ref("absent"))
		s.fails(err, apiError)
	}
	check("before the start", http.StatusServiceUnavailable, job.ErrUnavailable)
	n.start()
	s.fails(n.Start(s.Context()), job.ErrRefused, "only once")
	check("after the start", http.StatusOK, job.ErrNotFound)
	s.ok(n.Stop(s.Context()))
	s.ok(n.Stop(s.Context()))
	s.fails(n.Start(s.Context()), job.ErrRefused, "only once")
	s.fails(n.Handle("late", succeed), job.ErrRefused)
	check("after the stop", http.StatusServiceUnavailable, job.ErrUnavailable)
}

func TestANodeWithoutItsDatabaseIsNotReady(t *testing.T) {
	s := onSQLite(t)
	db := testdb.Open(s, s.url)
	n := s.node(func(c *module.Config) { c.DB = db }).start()
	pool, err := db.DB()
	s.ok(err)
	s.ok(pool.Close())
	_, err = n.GetJob(s.Context(), ref("report"))
	s.fails(err, job.ErrUnavailable, "database")
	s.eventually("the node says that it is not ready", func() bool {
		status, _ := s.send(http.MethodGet, n.server.URL+"/readyz", "")
		return status == http.StatusServiceUnavailable
	})
}

// It is not parallel, as it looks at all goroutines.
func TestNoGoroutineOutlivesAStopOrAFailedStart(t *testing.T) {
	s := site{t, testdb.URL(t, testdb.SQLite), new(atomic.Int64)}
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"code":200}`)) }))
	defer target.Close()
	log, _ := logtest.NewNullLogger()
	cfg := module.Config{DB: testdb.Open(s, s.url), Logger: log, Executor: "shop", SecretKey: secretKey}
	mayCallLoopback(&cfg)
	before := goleak.IgnoreCurrent()
	build := func(cfg module.Config, options ...job.Option) node {
		scheduler, err := module.New(cfg)
		s.ok(err)
		s.ok(scheduler.Handle("report", heldUntil(nil), options...))
		return node{site: s, Scheduler: scheduler}
	}
	cancelled, cancel := context.WithCancel(s.Context())
	cancel()

	n := build(cfg, job.Every(time.Hour))
	goleak.VerifyNone(t, before)
	n.start()
	stock := billingWith(plainJob("close"), job.Definition{Name: "ping", HTTP: &job.HTTPRequest{URL: target.URL}})
	stock.Addresses = []string{target.URL}
	n.apply(stock)
	n.reaches(n.trigger("billing/close"), job.Running)
	n.reaches(n.trigger("billing/ping"), job.Succeeded)
	n.awaitLogged(n.trigger("report"), "at work")
	s.ok(n.Stop(cancelled))
	goleak.VerifyNone(t, before)

	s.fails(build(cfg, job.Cron("0 0 25 * * ?")).Start(s.Context()), job.ErrInvalid, "cron")
	s.fails(build(cfg).Start(cancelled), context.Canceled)
	cfg.SecretKey = ""
	s.fails(build(cfg).Start(s.Context()), job.ErrRefused)
	goleak.VerifyNone(t, before)
}

func TestStopLetsHandlersFinishAndLeavesTheRestToOthers(t *testing.T) {
	onEachDB(t, func(s site) {
		release := make(chan struct{})
		n, onlooker := s.node(), s.node().start()
		s.ok(n.Handle("report", heldUntil(release)))
		n.start()
		first, second := n.trigger("report"), n.trigger("report")
		n.awaitLogged(first, "at work")

		stopped := make(chan error, 1)
		go func() { stopped <- n.Stop(s.Context()) }()
		s.eventually("the instance is draining", func() bool { return onlooker.instancesOf("shop")[0].Draining })
		wantEqual(s, "stops that have returned", len(stopped), 0)
		close(release)
		s.ok(nextOf(s, "the stop", stopped))

		wantEqual(s, "the result", onlooker.run(first).Result, "finished")
		wantEqual(s, "the next run", onlooker.run(second).State, job.Waiting)
		nodes, err := onlooker.ListNodes(s.Context())
		s.ok(err)
		wantEqual(s, "nodes and instances", []int{len(nodes), len(onlooker.instancesOf("shop"))}, []int{1, 0})
		s.ok(onlooker.Handle("report", succeed))
		wantEqual(s, "attempts", len(onlooker.reaches(second, job.Succeeded).Attempts), 1)
	})
}

func TestStopCancelsHandlersAtItsDeadline(t *testing.T) {
	onEachDB(t, func(s site) {
		n, onlooker := s.node(), s.node().start()
		s.ok(n.Handle("gives-up", heldUntil(nil)))
		s.ok(n.Handle("wraps-up", func(ctx context.Context, run *job.Run) error {
			_ = heldUntil(nil)(ctx, run)
			run.Log.Info("last words")
			return nil
		}))
		s.ok(n.Handle("deaf", func(_ context.Context, run *job.Run) error { return heldUntil(nil)(s.Context(), run) }))
		n.start()
		ids := []int64{n.trigger("gives-up"), n.trigger("wraps-up"), n.trigger("deaf")}
		for _, id := range ids {
			n.awaitLogged(id, "at work")
		}
		ctx, cancel := context.WithTimeout(s.Context(), 50*time.Millisecond)
		defer cancel()
		s.ok(n.Stop(ctx))

		for i, want := range []job.State{job.Failed, job.Succeeded, job.Lost} {
			run := onlooker.run(ids[i])
			wantEqual(s, run.Job, run.State, want)
		}
		s.wantText("the result", onlooker.run(ids[0]).Result, "instance stopped")
		s.wantText("the log", onlooker.logSoFar(ids[1]), "last words")
	})
}

func TestAnAPIOnlyNodeDeclaresAndServesButRunsNothing(t *testing.T) {
	s := onSQLite(t)
	s.setClock("2030-03-01T08:59:59Z")
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer target.Close()
	replica := func(name string, apiOnly bool) node {
		n := s.node(mayCallLoopback, func(c *module.Config) { c.APIOnly = apiOnly })
		s.ok(n.Handle("report", func(_ context.Context, run *job.Run) error { run.SetResult(name); return nil }, job.Cron("0 0 9 * * ?")))
		return n.start()
	}
	front := replica("front", true)
	front.apply(job.Executor{Name: "web", Jobs: []job.Definition{{Name: "ping", HTTP: &job.HTTPRequest{URL: target.URL}}}})
	s.advance(time.Second)
	ping := front.trigger("web/ping")
	// Nothing marks the moment at which a node has not fired, so it gets several pulses.
	for range 100 {
		time.Sleep(10 * time.Millisecond)
		wantEqual(s, "scheduled runs", len(front.runs("report")), 0)
		wantEqual(s, "the triggered run", front.run(ping).State, job.Waiting)
	}
	nodes, err := front.ListNodes(s.Context())
	s.ok(err)
	wantEqual(s, "it is listed as API-only", nodes[0].APIOnly, true)

	replica("back", false)
	front.reaches(ping, job.Succeeded)
	s.eventually("the schedule fires", func() bool { return len(front.runs("report")) == 1 })
	for _, id := range []int64{front.runs("report")[0].ID, front.trigger("report")} {
		wantEqual(s, "the replica that ran it", front.reaches(id, job.Succeeded).Result, "back")
	}
}

func TestAWrongSecretKeyIsSaidAtTheStart(t *testing.T) {
	onEachDB(t, func(s site) {
		withKey := func(key string) node { return s.node(func(c *module.Config) { c.SecretKey = key }) }
		otherKey := strings.ToUpper(secretKey)
		early := withKey(otherKey).start() // no secret is stored yet
		s.node().start().apply(billingWith())

		s.fails(withKey(otherKey).Start(s.Context()), job.ErrRefused, "secret key is not the one", "SecretKey")
		s.fails(withKey("").Start(s.Context()), job.ErrRefused, "has no secret key", "SecretKey")
		s.fails(early.CreateExecutor(s.Context(), job.Executor{Name: "mail", Token: "mail-token"}), job.ErrRefused, "secret key is not the one")
		withKey(secretKey + "\n").start()
	})
}

func TestStopDoesNotWaitForAStalledDatabase(t *testing.T) {
	onEachDB(t, func(s site) {
		n, p := s.node(), s.puppet()
		s.ok(n.Handle("report", p.handle))
		call := p.nextOf(n.start().trigger("report"))
		tx := testdb.Open(s, s.url).Begin()
		defer tx.Rollback()
		if tx.Name() == "postgres" {
			s.ok(tx.Exec("LOCK TABLE belfry_states").Error)
		}
		s.ok(tx.Exec("UPDATE belfry_states SET halt = halt").Error)
		call.end(nil)

		ctx, cancel := context.WithTimeout(s.Context(), time.Second)
		defer cancel()
		began := time.Now()
		s.fails(n.Stop(ctx), job.ErrUnavailable, "1 results")
		// Each stage may take 5 s. Waiting for the database to give up takes 50 s or more.
		if took := time.Since(began); took > 40*time.Second {
			s.Fatalf("the stop took %s", took)
		}
	})
}
