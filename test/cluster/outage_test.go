package cluster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/internal/testkit/relay"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

func TestTheDatabaseIsAwayAcrossADailyJobsTime(t *testing.T) {
	if testing.Short() {
		t.Skip("a due time is missed only when it is a minute old")
	}
	t.Parallel()
	r, database := startRelay(t, testdb.URL(t, testdb.MariaDB))
	c, j := newCluster(), &journal{}
	pager := c.addPager(t)
	c.addNodes(t, database, 2)
	s := c.addService(t, "billing")
	s.startFake(t, j, fakexxl.Config{})
	due := time.Now().UTC().Add(10 * time.Second).Truncate(time.Second)
	daily := job.Cron(due.Format("5 4 15") + " * * ?")
	s.apply(t, work("once", daily, job.Params("once")), work("skip", daily, job.Params("skip"), job.LateSkip))

	r.Set(relay.Faults{Refuse: true})
	r.Cut()
	pager.await(t, job.AlertDatabase, 0)
	time.Sleep(time.Until(due.Add(shortOrLong(62*time.Second, 2*time.Minute))))
	j.wantCount(t, 0)
	r.Set(relay.Faults{})
	back := time.Now()

	t.Logf("the late run began %s after the database came back", j.await(t, 1)[0].Began.Sub(back).Round(time.Millisecond))
	var runs []job.RunInfo
	eventually(t, func() error {
		runs = s.runs(t)
		return unless(len(runs) >= 2 && runs[0].State.Final() && runs[1].State.Final(), "the runs are %+v", runs)
	})
	var outcomes []string
	for _, run := range runs {
		if outcomes = append(outcomes, fmt.Sprint(run.Job, " ", run.State, " ", run.ScheduledAt.Sub(due))); run.State == job.Missed {
			pager.await(t, job.AlertMissed, run.ID)
		}
	}
	if slices.Sort(outcomes); !slices.Equal(outcomes, []string{"once succeeded 0s", "skip missed 0s"}) {
		t.Errorf("the runs are %q", outcomes)
	}
	j.wantCount(t, 1)
	for _, info := range s.jobs(t) {
		if !info.NextAt.Equal(due.AddDate(0, 0, 1)) {
			t.Errorf("job %s is next due at %s, want a day after %s", info.Definition.Name, info.NextAt, due)
		}
	}
}

func TestTwoWeeksOfDowntime(t *testing.T) {
	t.Parallel()
	const downtime, step = 14 * 24 * time.Hour, 5 * time.Second
	// A node that fires nothing saves the job, and its next due time is then moved into the past.
	database, c, j := testdb.URL(t, testdb.MariaDB), newCluster(), &journal{}
	c.launch(t, c.nodeCommand(t, database, "--api-only"))
	s := c.addService(t, "billing", crowd(1, job.Cron("*/5 * * * * ?"))...)
	s.startFake(t, j, fakexxl.Config{})
	first := s.jobs(t)[0].NextAt.Add(-downtime)
	check(t, testdb.Open(t, database).Exec("UPDATE belfry_states SET cursors = ?, wake_at = ?", fmt.Sprint(first.UnixMilli()), first.UnixMilli()).Error)

	c.addNodes(t, database, 2)
	back := time.Now()
	j.awaitRound(t, 1, back.Add(step))
	s.windDown(t)

	runs := s.runs(t)
	if missed := runs[0]; missed.State != job.Missed || !missed.ScheduledAt.Equal(first) {
		t.Fatalf("the first run is %+v, want a miss at %s", missed, first)
	}
	executions, due := j.all(), first.Add(time.Duration(runs[0].Count)*step)
	if len(executions) != len(runs)-1 {
		t.Fatalf("%d executions for the runs %+v", len(executions), runs)
	}
	caughtUp := 0
	for n, run := range runs[1:] {
		if run.State != job.Succeeded || !run.ScheduledAt.Equal(due) || !firingOf(executions[n]).due().Equal(due) {
			t.Errorf("for %s there are %+v and %+v", due, run, executions[n])
		}
		if !due.After(runs[0].EndedAt) {
			caughtUp++
		}
		due = due.Add(step)
	}
	// Those of the last minute just run, and so does the latest before them.
	if caughtUp > int(time.Minute/step)+2 {
		t.Errorf("%d past due times were run", caughtUp)
	}
	t.Logf("one record of %d misses, and %d past due times were run", runs[0].Count, caughtUp)
}
