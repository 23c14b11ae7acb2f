package cli_test

import (
	"context"
	"io"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/cli"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

const adminToken = "token-of-the-admin"

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

// site is a scheduler that the commands call as its admin. Its job shop/stuck does not stop before the test ends.
type site struct {
	*testing.T
	sched   *module.Scheduler
	db      *gorm.DB
	started chan int64
}

func newSite(t *testing.T) site {
	log := logrus.New()
	log.SetOutput(io.Discard)
	s := site{T: t, db: testdb.Open(t, testdb.URL(t, testdb.SQLite)), started: make(chan int64, 2)}
	var err error
	s.sched, err = module.New(module.Config{DB: s.db, Logger: log, Executor: "shop", AdminToken: adminToken, Access: rbac.New(rbac.Config{})})
	s.ok(err)
	s.ok(s.sched.Handle("stuck", func(_ context.Context, run *job.Run) error {
		s.started <- run.ID
		<-t.Context().Done()
		return nil
	}))
	s.ok(s.sched.Start(t.Context()))
	server := httptest.NewServer(s.sched)
	t.Cleanup(func() {
		server.Close()
		s.ok(s.sched.Stop(context.Background()))
	})
	t.Setenv("BELFRY_URL", server.URL)
	t.Setenv("BELFRY_TOKEN", adminToken)
	return s
}

func (s site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// says runs a command that must end with the status and print the text, and returns its standard output.
func (s site) says(status int, text, command string) string {
	s.Helper()
	var out, errs strings.Builder
	got := cli.Run(s.Context(), strings.Fields(command), cli.Streams{In: strings.NewReader(""), Out: &out, Err: &errs})
	if got != status || !strings.Contains(out.String()+errs.String(), text) {
		s.Fatalf("belfry %s: want status %d and %q, got %d\n%s%s", command, status, text, got, &out, &errs)
	}
	return strings.TrimSpace(out.String())
}

func (s site) starts(id string) {
	s.Helper()
	select {
	case got := <-s.started:
		if strconv.FormatInt(got, 10) != id {
			s.Fatalf("run %d has started, want %s", got, id)
		}
	case <-time.After(time.Minute):
		s.Fatalf("run %s has not started", id)
	}
}

func TestCancelWithForceLetsTheNextRunStart(t *testing.T) {
	s := newSite(t)
	stuck := s.says(0, "", "trigger shop/stuck")
	s.starts(stuck)
	next := s.says(0, "", "trigger shop/stuck")
	s.says(0, "cancelled run "+stuck, "cancel "+stuck)
	s.says(0, `"state":"waiting"`, "run --json "+next)

	s.says(2, "--force needs a run's id", "cancel --job shop/stuck --force")
	s.says(1, "no run", "cancel 987654321 --force")
	s.says(0, "run "+stuck+" no longer holds up its job", "cancel "+stuck+" --force")
	s.starts(next)
}

func TestTakingOverATokenEndsItsSuspension(t *testing.T) {
	s := newSite(t)
	as := func(token string) { t.Setenv("BELFRY_TOKEN", token) }
	as(s.says(0, "bft_", "token create maker --role admin"))
	deploy := s.says(0, "bft_", "token create deploy --role viewer")
	as(deploy)
	s.says(1, "access", "token take-over deploy")
	as(adminToken)
	s.says(0, "revoked", "token revoke maker")
	s.says(0, "suspended", "token list")

	s.says(1, `no token "other"`, "token take-over other")
	s.says(0, "took over token deploy", "token take-over deploy")
	s.says(0, "token.take_over", "audit")
	as(deploy)
	s.says(0, "shop/stuck", "jobs")
}

func TestExportRefusesWhatTheNodeCannotReadWhole(t *testing.T) {
	for table, list := range map[string]string{"jobs": "jobs", "executors": "executors", "calendars": "jobs"} {
		t.Run(table, func(t *testing.T) {
			s := newSite(t)
			_, err := s.sched.Apply(t.Context(), job.Manifest{
				Calendars: []job.Calendar{{Name: "later", ExcludeDates: []string{"12-25"}}},
				Executors: []job.Executor{{Name: "later", Jobs: []job.Definition{{Name: "later", Handler: "send"}}}},
			})
			s.ok(err)
			s.says(0, "later", "export")
			s.ok(s.db.Exec("UPDATE belfry_" + table + ` SET spec = REPLACE(spec, '"name"', '"region":"eu","name"') WHERE name_key = 'later'`).Error)
			s.ok(s.db.Exec("UPDATE belfry_counters SET value = value + 1 WHERE name = 'fleet'").Error)
			s.says(0, "later", list)
			if out := s.says(1, "region", "export"); out != "" {
				t.Errorf("it printed %q", out)
			}
		})
	}
}
