// Package jobtest runs a real scheduler on a clock that a test moves, so that
// days of schedules, retries and timeouts pass in moments and always alike.
package jobtest

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/listing"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/job"
)

// patience is how long, in real time, the work of one instant may take.
const patience = time.Minute

// Clock is a scheduler's time, which stands still until it is moved. Its methods
// fail the test, so all but Now must be called from the test's own goroutine.
type Clock struct {
	t       testing.TB
	api     job.API
	control engine.Control
	millis  atomic.Int64
	zone    *time.Location
}

// Start starts a scheduler with its clock at the given time, and stops it when
// the test ends. It must be the only node on its tables. It purges no history.
func Start(t testing.TB, sched *module.Scheduler, at time.Time) *Clock {
	t.Helper()
	c := &Clock{t: t, api: sched, zone: at.Location()}
	c.millis.Store(at.UnixMilli())
	c.control = engine.Control{Now: c.Now, Exact: true}
	if err := sched.Start(c.control.Over(context.Background())); err != nil {
		t.Fatalf("jobtest: start the scheduler: %v", err)
	}
	t.Cleanup(func() {
		atOnce, cancel := context.WithCancel(context.Background())
		cancel()
		if err := sched.Stop(atOnce); err != nil {
			t.Errorf("jobtest: stop the scheduler: %v", err)
		}
	})
	return c
}

// Now returns the scheduler's time, in the zone of the time that it started at.
func (c *Clock) Now() time.Time { return time.UnixMilli(c.millis.Load()).In(c.zone) }

// Advance moves the clock on by d. It halts at each due time, retry and other
// timer, its end included, until all that follows from it has ended, so handlers
// take no time. Advance(0) only waits, as after a trigger.
func (c *Clock) Advance(d time.Duration) {
	c.t.Helper()
	end := c.after(d)
	for next := c.settle(true); c.millis.Load() < end; next = c.settle(true) {
		c.millis.Store(min(next, end))
	}
}

// Jump moves the clock on by d at once, as if the scheduler had been down or
// its handlers slow for that long. It waits for what is then due to be fired,
// recorded or timed out, but not for handlers to return.
func (c *Clock) Jump(d time.Duration) {
	c.t.Helper()
	end := c.after(d)
	c.settle(false)
	c.millis.Store(end)
	c.settle(false)
}

func (c *Clock) after(d time.Duration) int64 {
	c.t.Helper()
	if d < 0 {
		c.t.Fatalf("jobtest: the clock cannot go back by %s", -d)
	}
	return c.millis.Load() + d.Milliseconds()
}

// settle waits until nothing is left to do at the present time, and returns when there next will be.
func (c *Clock) settle(handlersToo bool) (next int64) {
	c.t.Helper()
	for began := time.Now(); ; time.Sleep(min(time.Since(began)/4, 10*time.Millisecond)) {
		left, err := c.control.Poke(context.Background())
		switch due := left.WakeAt <= c.millis.Load() || left.Mail > 0; {
		case err != nil:
			c.t.Fatalf("jobtest: %v", err)
		case !due && (left.Working == 0 || !handlersToo):
			return left.WakeAt
		case time.Since(began) < patience:
		case due:
			c.t.Fatalf("jobtest: what is due at %s has not fired within %s; the scheduler's log may say why", c.Now(), patience)
		default:
			c.t.Fatalf("jobtest: a handler has not returned within %s; to let time pass while one runs, use Jump", patience)
		}
	}
}

// Runs returns all the runs of "executor/job", oldest first. Skipped and missed due times are among them.
func (c *Clock) Runs(name string) (runs []job.RunInfo) {
	c.t.Helper()
	ctx := context.Background()
	ref, err := job.ParseRef(name)
	if err == nil {
		_, err = c.api.GetJob(ctx, ref) // or a misspelt name would pass for a job that has not run
	}
	if err == nil {
		runs, err = listing.All(func(page job.Page) ([]job.RunInfo, string, error) {
			return c.api.ListRuns(ctx, job.RunQuery{Executor: ref.Executor, Job: ref.Job, Page: page})
		})
	}
	if err != nil {
		c.t.Fatalf("jobtest: %v", err)
	}
	slices.Reverse(runs)
	return runs
}
