package databases_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

const diskFull = "the disk is full"

// breakTable makes one kind of write to a table of SQLite's fail, until mend is called.
func breakTable(t *testing.T, url, write, table string) (mend func()) {
	t.Helper()
	db := testdb.Open(t, url)
	execute(t, db, fmt.Sprintf("CREATE TRIGGER broken BEFORE %s ON %s BEGIN SELECT RAISE(ABORT, '%s'); END", write, table, diskFull))
	return func() { execute(t, db, "DROP TRIGGER broken") }
}

func apiOnly(c *module.Config) { c.APIOnly = true }

func noChannel(c *module.Config) { c.Channels = nil }

func (n node) post() (id int64) {
	n.t.Helper()
	ok(n.t, n.db.Transaction(func(tx *gorm.DB) (err error) {
		id, err = n.TriggerTx(tx, job.Trigger{Job: shop("echo")})
		return err
	}))
	return id
}

func TestAnAPIOnlyNodeSaysThatNoNodeFires(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t, testdb.SQLite)
	n := startNode(t, url, apiOnly)
	n.answersReadiness(http.StatusOK, "ok")
	n.define("tick", job.Every(time.Second))
	n.answersReadiness(http.StatusServiceUnavailable, "no node is firing")
	n.shows("no node is firing")
	n.alerts("problem", "no node is firing")
	if _, metrics := n.get("/metrics", adminToken); !strings.Contains(metrics, "\nbelfry_ready 0") || !strings.Contains(metrics, "\nbelfry_problems 1") {
		t.Errorf("the metrics are:\n%s", metrics)
	}
	if status, body := n.get("/readyz?only=api", ""); status != http.StatusOK {
		t.Errorf("its API is of use, but a load balancer is told %d: %s", status, body)
	}

	startNode(t, url)
	n.answersReadiness(http.StatusOK, "ok")
	n.alerts(job.AlertRecovered, "no node is firing")
}

func TestAnInboxThatIsNotReadIsReported(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t, testdb.SQLite)
	n := startNode(t, url)
	mend := breakTable(t, url, "DELETE", "belfry_inbox")
	id := n.post()
	if body := n.answersReadiness(http.StatusOK, "degraded"); strings.Contains(body, diskFull) {
		t.Errorf("anyone can read %q", body)
	}
	n.shows(diskFull)
	n.alerts("problem", diskFull)

	_, token, err := n.CreateToken(t.Context(), job.TokenRequest{Name: "shop", Role: rbac.Viewer, Scope: job.Scope{Executor: "shop"}})
	ok(t, err)
	if seen := n.call("OverviewService/GetOverview", token); !strings.Contains(seen, "problems") || strings.Contains(seen, diskFull) {
		t.Errorf("one who may read an executor should see the problem without its error: %s", seen)
	}

	mend()
	eventually(t, "the recovery is logged", func() bool { return len(n.recoveries()) > 0 })
	n.answersReadiness(http.StatusOK, "ok")
	n.succeeds(id)
}

func TestAStepWithNothingToDoIsNoRecovery(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t, testdb.SQLite)
	n, db := startNode(t, url), testdb.Open(t, url)
	n.define("tick", job.Every(time.Second))
	breakTable(t, url, "UPDATE", "belfry_states")
	eventually(t, "the failure is logged", func() bool {
		return slices.ContainsFunc(n.logged.AllEntries(), func(e *logrus.Entry) bool { return strings.Contains(e.Message, "cannot fire") })
	})
	ok(t, db.Transaction(func(tx *gorm.DB) error { // as when another node has fired it
		execute(t, tx, "DROP TRIGGER broken", "UPDATE belfry_states SET wake_at = wake_at + 3600000 WHERE wake_at < 1e15")
		return nil
	}))
	time.Sleep(15 * time.Second)
	if said := n.recoveries(); said != nil {
		t.Errorf("the log says %q", said)
	}
}

func TestADeadNodeThatCannotBeRemovedIsReported(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t, testdb.SQLite)
	n, db := startNode(t, url), testdb.Open(t, url)
	dead := newNode(t, db, noChannel)
	ok(t, dead.Start(t.Context()))
	breakTable(t, url, "DELETE", "belfry_nodes")
	dead.stop()
	n.answersReadiness(http.StatusServiceUnavailable, "dead nodes")
	n.alerts("problem", diskFull)
	if said := n.recoveries(); said != nil {
		t.Errorf("the log says %q", said)
	}
}

func TestLogsThatCannotBeStoredAreReported(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t, testdb.SQLite)
	n := startNode(t, url)
	mend := breakTable(t, url, "INSERT", "belfry_logs")
	run, err := n.Trigger(t.Context(), job.Trigger{Job: shop("echo")})
	ok(t, err)
	n.answersReadiness(http.StatusServiceUnavailable, "logs")
	n.shows(diskFull)
	n.alerts("problem", diskFull)
	mend()
	n.succeeds(run.ID)
}

func TestAFailingPurgeIsSeenFromEveryNodeAndToldOnce(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t, testdb.SQLite)
	nodes := []node{startNode(t, url, noChannel), startNode(t, url), startNode(t, url)}
	breakTable(t, url, "DELETE", "belfry_jobs")
	nodes[0].define("old")
	ok(t, nodes[0].DeleteJob(t.Context(), shop("old")))
	for _, n := range nodes {
		n.answersReadiness(http.StatusOK, "cannot purge")
		n.shows(diskFull)
	}
	eventually(t, "the node list has each node's problem", func() bool {
		return strings.Count(nodes[0].call("ExecutorService/ListNodes", adminToken), diskFull) == len(nodes)
	})
	nodes[1].alerts("problem", "cannot purge")
	time.Sleep(10 * time.Second)
	if told := nodes[1].pager.count("problem", "cannot purge") + nodes[2].pager.count("problem", "cannot purge"); told != 1 {
		t.Errorf("it was told %d times", told)
	}
}

type deadChannel struct{}

func (deadChannel) Send(context.Context, []job.Alert) error {
	return errors.New("the mail server is down")
}

func TestAChannelThatKeepsFailingIsReportedThroughAnother(t *testing.T) {
	t.Parallel()
	n := startNode(t, testdb.URL(t, testdb.SQLite), func(c *module.Config) { c.Channels["mail"] = deadChannel{} })
	ok(t, n.Handle("fail", func(context.Context, *job.Run) error { return errors.New("it failed") }))
	eventually(t, "the job can be triggered", func() bool {
		_, err := n.Trigger(t.Context(), job.Trigger{Job: shop("fail")})
		return err == nil
	})
	n.alerts("problem", "the mail server is down")
	n.answersReadiness(http.StatusOK, "cannot deliver alerts")
}

func TestALockOnTheTablesIsReported(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t, testdb.Postgres)
	n, lock := startNode(t, url), testdb.Open(t, url).Begin()
	defer lock.Rollback()
	execute(t, lock, "LOCK TABLE belfry_inbox")
	n.answersReadiness(http.StatusServiceUnavailable, "database")
	n.alerts(job.AlertDatabase, "cannot use the database")
}
