package databases_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/executor"
	"github.com/belfryhq/belfry/module/job"
)

// account is a database user who may read and write Belfry's tables, and nothing more.
type account struct {
	t         *testing.T
	admin     *gorm.DB
	name, url string
}

func newAccount(t *testing.T, adminURL string) account {
	t.Helper()
	startNode(t, adminURL).stop()
	name, password := "app_"+strings.ToLower(rand.Text()[:10]), rand.Text()
	a := account{t, testdb.Open(t, adminURL), name, changed(t, adminURL, func(u *url.URL) { u.User = url.UserPassword(name, password) })}
	create := "CREATE USER %s IDENTIFIED BY '%s'"
	if a.admin.Name() == "postgres" {
		create = "CREATE USER %s PASSWORD '%s'"
	}
	execute(t, a.admin, fmt.Sprintf(create, name, password))
	for _, table := range tablesOf(t, a.admin) {
		a.grant("SELECT, INSERT, UPDATE, DELETE", table)
	}
	return a
}

func tablesOf(t *testing.T, db *gorm.DB) []string {
	t.Helper()
	tables, err := db.Migrator().GetTables()
	ok(t, err)
	return tables
}

func (a account) grant(right, table string) {
	execute(a.t, a.admin, "GRANT "+right+" ON "+table+" TO "+a.name)
}

func (a account) revoke(right, table string) {
	execute(a.t, a.admin, "REVOKE "+right+" ON "+table+" FROM "+a.name)
}

func skipMigrations(c *module.Config) { c.SkipMigrations = true }

func TestAMissingRightIsRefusedAtStartByName(t *testing.T) {
	t.Parallel()
	onEachServer(t, func(t *testing.T, kind testdb.Kind) {
		a := newAccount(t, testdb.URL(t, kind))
		db := testdb.Open(t, a.url)
		for _, table := range tablesOf(t, a.admin) {
			if table == "belfry_migrations" {
				continue
			}
			for _, right := range []string{"SELECT", "INSERT", "UPDATE", "DELETE"} {
				a.revoke(right, table)
				refused(t, newNode(t, db, skipMigrations).Start(t.Context()), right+" on "+table)
				a.grant(right, table)
			}
		}
		a.revoke("INSERT, UPDATE, DELETE", "belfry_migrations")
		startNode(t, a.url, skipMigrations).works()
	})
}

func TestARightThatIsRevokedLaterIsReported(t *testing.T) {
	t.Parallel()
	onEachServer(t, func(t *testing.T, kind testdb.Kind) {
		const token = "token-of-the-billing-executor"
		a := newAccount(t, testdb.URL(t, kind))
		n := startNode(t, a.url, skipMigrations)
		_, err := n.Apply(t.Context(), job.Manifest{Executors: []job.Executor{{Name: "billing", Token: token, Jobs: []job.Definition{
			{Name: "tick", Handler: "tick", Overlap: job.OverlapAllow, Schedules: []job.Schedule{job.Every(500 * time.Millisecond)}},
		}}}})
		ok(t, err)
		x, err := fakexxl.Start(fakexxl.Config{Centres: []string{n.url}, AppName: "billing", Token: token, Heartbeat: time.Hour})
		ok(t, err)
		t.Cleanup(x.Crash)
		eventually(t, "the instance gets runs", func() bool { return x.Triggers() > 0 })
		register := func(call string) {
			body := fmt.Sprintf(`{"registryGroup":"EXECUTOR","registryKey":"billing","registryValue":%q}`, x.Address())
			n.send(http.MethodPost, "/api/"+call, body, "XXL-JOB-ACCESS-TOKEN", token)
		}

		a.revoke("DELETE", "belfry_instances")
		register("registryRemove")
		time.Sleep(2 * time.Second) // for triggers that were on their way
		before := x.Triggers()
		if body := n.answersReadiness(http.StatusServiceUnavailable, "right"); strings.Contains(body, "belfry_") {
			t.Errorf("anyone can read %q", body)
		}
		n.shows("DELETE on belfry_instances")
		n.alerts("problem", "DELETE on belfry_instances")
		time.Sleep(15 * time.Second) // in which nothing needs the right
		n.answersReadiness(http.StatusServiceUnavailable, "right")
		if more := x.Triggers() - before; more > 0 {
			t.Errorf("the instance got %d runs after its goodbye", more)
		}

		a.grant("DELETE", "belfry_instances")
		n.answersReadiness(http.StatusOK, "ok")
		register("registry")
		eventually(t, "the instance gets runs again", func() bool { return x.Triggers() > before })
	})
}

func TestADeadExecutorsRunDoesNotStayOpenInSilenceWithoutTheDeleteRight(t *testing.T) {
	t.Parallel()
	onEachServer(t, func(t *testing.T, kind testdb.Kind) {
		const token = "token-of-the-billing-executor"
		a := newAccount(t, testdb.URL(t, kind))
		n := startNode(t, a.url, skipMigrations)
		_, err := n.Apply(t.Context(), job.Manifest{Executors: []job.Executor{{Name: "billing", Token: token, Jobs: []job.Definition{{Name: "bill", Handler: "bill"}}}}})
		ok(t, err)
		front := httptest.NewServer(n.Scheduler)
		t.Cleanup(front.Close)
		x, err := executor.New(executor.Config{URLs: []string{front.URL}, Name: "billing", Token: token, Logger: quiet(), DrainTimeout: time.Millisecond})
		ok(t, err)
		started, stopped := make(chan struct{}), make(chan error, 1)
		ok(t, x.Handle("bill", func(ctx context.Context, _ *job.Run) error {
			close(started)
			<-ctx.Done()
			return ctx.Err()
		}, job.HandlerOnly()))
		go func() { stopped <- x.Run(t.Context()) }()
		t.Cleanup(func() { <-stopped })
		run, err := n.Trigger(t.Context(), job.Trigger{Job: job.Ref{Executor: "billing", Job: "bill"}})
		ok(t, err)
		<-started
		isLost := func() bool {
			now, err := n.GetRun(t.Context(), run.ID)
			ok(t, err)
			return now.State == job.Lost
		}

		a.revoke("DELETE", "belfry_instances")
		ok(t, front.Listener.Close()) // to the node, that is the executor's death
		front.CloseClientConnections()
		eventually(t, "the run is lost, or the node says why not", func() bool {
			status, body := n.get("/readyz", "")
			return isLost() || status == http.StatusServiceUnavailable && strings.Contains(body, "right")
		})

		a.grant("DELETE", "belfry_instances")
		eventually(t, "the run is lost", isLost)
		n.answersReadiness(http.StatusOK, "ok")
	})
}
