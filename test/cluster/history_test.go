package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

// archive is a crowd of jobs that each have a long history, on a server that does nothing else.
type archive struct {
	*service
	database       string
	db             *gorm.DB
	pager          *pager
	jobs, runsEach int
}

func TestAHugeHistory(t *testing.T) {
	parallelUnlessLong(t)
	var options testdb.Options
	if need.Long() {
		options.Args = []string{"--innodb-buffer-pool-size=2G", "--innodb-log-file-size=1G"}
	}
	database, err := testdb.Own(t, testdb.MariaDB, options).NewDatabase()
	check(t, err)
	c := newCluster()
	a := &archive{database: database, db: testdb.Open(t, database), pager: c.addPager(t), jobs: shortOrLong(10, 100), runsEach: shortOrLong(2000, 100_000)}
	c.addNodes(t, database, 1)
	a.service = c.addService(t, "billing", crowd(a.jobs)...)
	j, finish := &journal{}, make(gate)
	j.body = func(ctx context.Context, e execution) error {
		switch e.Params {
		case "doomed":
			return errors.New("boom")
		case "held":
			return finish.wait(ctx, e)
		}
		return nil
	}
	a.startFake(t, j, fakexxl.Config{})
	a.startFake(t, j, fakexxl.Config{})

	withNone := a.idleLoad(t)
	a.fill(t)
	t.Run("costs nothing while idle", func(t *testing.T) {
		load := a.idleLoad(t)
		t.Logf("an idle node's statements read %.2f rows each with no history, and %.2f with %d runs", withNone, load, a.jobs*a.runsEach)
		// The look for runs to purge may come round twice. A single scan of one job's runs would be far more.
		if load > 2*withNone {
			t.Error("an idle node reads history")
		}
	})
	t.Run("delays no retry or alert", a.failOneRun)
	t.Run("is purged under load", func(t *testing.T) { a.purgeHalf(t, j, finish) })
}

func (a *archive) number(t *testing.T, query string, args ...any) (n int64) {
	t.Helper()
	check(t, a.db.Raw(query, args...).Scan(&n).Error)
	return n
}

func (a *archive) status(t *testing.T, name string) int64 {
	t.Helper()
	return a.number(t, "SELECT variable_value FROM information_schema.global_status WHERE variable_name = ?", name)
}

// idleLoad returns the rows read for each statement, over a time in which every loop of a node comes round.
func (a *archive) idleLoad(t *testing.T) float64 {
	rows, statements := a.status(t, "ROWS_READ"), a.status(t, "QUESTIONS")
	time.Sleep(11 * time.Second)
	return float64(a.status(t, "ROWS_READ")-rows) / float64(a.status(t, "QUESTIONS")-statements)
}

// fill gives each job a run every ten seconds, up to an hour ago.
func (a *archive) fill(t *testing.T) {
	const firstID, stepMs, rowsAtOnce = 1_000_000_000, 10_000, 100_000
	began := time.Now()
	oldest := began.Add(-time.Hour).UnixMilli() - int64(a.runsEach)*stepMs
	jobs := a.service.jobs(t)
	executorID := a.number(t, "SELECT id FROM belfry_executors")
	for from, total := 0, a.jobs*a.runsEach; from < total; from += rowsAtOnce {
		check(t, a.db.Exec(fmt.Sprintf(`INSERT INTO belfry_runs (id, attempt_id, slot, job_id, executor_id, scheduled_at, started_at, attempt_at, ended_at,
				state, outcome, cause, number, via, params, output, error, step, late_result, partition_no)
			SELECT id, id, id, job, %d, due, due + 4, due + 4, due + 200, 'succeeded', 'succeeded', 'schedule', 1, 1, '', 'done', '', '', '', job %% 64 + 1
			FROM (SELECT %d + seq AS id, %d + seq %% %d AS job, %d + seq DIV %[4]d * %[6]d AS due FROM seq_%d_to_%d) AS r`,
			executorID, firstID, jobs[0].ID, a.jobs, oldest, stepMs, from, min(from+rowsAtOnce, total)-1)).Error)
	}
	check(t, a.db.Exec("UPDATE belfry_states SET stored_runs = ?, oldest_at = ?", a.runsEach, oldest).Error)
	t.Logf("stored %d runs in %s", a.jobs*a.runsEach, since(began))
}

func (a *archive) failOneRun(t *testing.T) {
	const backoff = time.Second
	a.apply(t, crowd(1, job.Retries(1, backoff))...)
	rows := a.status(t, "ROWS_READ")
	run := a.awaitEnd(t, a.triggerWith(t, "job-000", "doomed"), job.Failed)
	attempts := wantAttempts(t, run, 0, job.Failed, job.Failed)
	wantWithin(t, "the retry was late by", attempts[1].StartedAt.Sub(attempts[0].EndedAt)-backoff, time.Second)
	wantWithin(t, "the alert took", a.pager.await(t, job.AlertFailed, run.ID).Sub(run.EndedAt), 3*time.Second)
	if rows = a.status(t, "ROWS_READ") - rows; rows >= int64(a.jobs*a.runsEach/2) {
		t.Errorf("%d rows were read meanwhile", rows)
	}
}

func (a *archive) purgeHalf(t *testing.T, j *journal, finish gate) {
	// A run that is still going is the oldest of its job, and so the first that a careless purge would take.
	const overlap = job.OverlapAllow
	a.apply(t, crowd(a.jobs, overlap)...)
	live := a.triggerWith(t, "job-001", "held")
	a.awaitRun(t, live, "the start", func(run job.RunInfo) bool { return run.State == job.Running })
	check(t, a.db.Exec("UPDATE belfry_runs SET scheduled_at = ? WHERE id = ?", time.Now().AddDate(0, 0, -20).UnixMilli(), live).Error)

	keep, began := a.runsEach/2, time.Now()
	a.apply(t, crowd(a.jobs, overlap, everySecond(), job.Edit(func(d *job.Definition) { d.Retention.Runs = keep }))...)
	saved := time.Now()
	a.addNodes(t, a.database, 2)
	// The jobs gain runs all the while, so one counts as purged when it is near its limit.
	excess := func() int64 {
		return a.number(t, "SELECT COALESCE(SUM(stored_runs - ?), 0) FROM belfry_states WHERE stored_runs > ?", keep, keep+a.runsEach/20)
	}
	for left := excess(); left > 0; {
		was := left
		eventually(t, func() error {
			time.Sleep(time.Second)
			left = excess()
			return unless(left < was, "the purge is stuck with %d runs to go", left)
		})
	}
	took := since(began)
	if run := a.run(t, live); run.State != job.Running {
		t.Errorf("the live run is %+v", run)
	}
	close(finish)
	a.windDown(t)

	executions := j.where(func(e execution) bool { return firingOf(e).dueMs != 0 })
	wantSuccesses(t, reconcile(t, a.runsFrom(t, began), executions, a.jobs, saved))
	_, late := lateness(executions)
	wantWithin(t, fmt.Sprintf("the latest of %d firings was late by", len(executions)), late, 3*time.Second)
	stored := a.number(t, "SELECT COUNT(*) FROM belfry_runs")
	if least := int64(a.jobs * keep); stored < least || stored > least+least/4 {
		t.Errorf("%d runs are left, want a little over %d", stored, least)
	}
	t.Logf("%d runs were left after %s", stored, took)
	for _, node := range a.nodes {
		if output := node.Output(); strings.Contains(output, "level=error") {
			t.Errorf("a node logged an error:\n%s", output)
		}
	}
}
