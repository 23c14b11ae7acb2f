package sso_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/test/internal/browser"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type site struct{ browser.Proxy }

func newSite(t *testing.T) site { return site{browser.NewProxy(t)} }

// serve puts a scheduler with the job shop/count-orders behind the proxy.
func (s site) serve(t *testing.T, cfg module.Config, strip bool) {
	cfg.DB, cfg.Executor, cfg.Prefix, cfg.PublicURL = testdb.Open(t, testdb.URL(t, testdb.SQLite)), "shop", browser.Prefix, s.Belfry
	sched, err := module.New(cfg)
	check(t, err)
	count := func(context.Context, *job.Run) error { return nil }
	check(t, errors.Join(sched.Handle("count-orders", count, job.Every(time.Hour)), sched.Start(t.Context())))
	t.Cleanup(func() { _ = sched.Stop(context.Background()) })
	backend := httptest.NewServer(sched)
	t.Cleanup(backend.Close)
	s.Forward(backend.URL, strip)
}
