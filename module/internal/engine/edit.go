package engine

import (
	"context"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

// Edit runs fn in a batch that fires nothing, perhaps more than once, and commits it.
func (e *Engine) Edit(ctx context.Context, fn func(*Batch) error) error {
	return e.transact(ctx, func(b *Batch) error {
		b.editing = true
		return fn(b)
	})
}

// Now is the batch's time.
func (b *Batch) Now() int64 { return b.now }

// Redefine stores new and changed jobs. A schedule whose rhythm is the same
// carries on where it was; others start from now. A job whose calendar has
// changed is passed as changed, though its row is not.
func (b *Batch) Redefine(added []*store.Job, changed []store.Edit[store.Job]) error {
	rows, ids := added[:len(added):len(added)], []int64(nil)
	for _, e := range changed {
		rows, ids = append(rows, e.Now), append(ids, e.Now.ID)
	}
	if err := b.lock(ids...); err != nil {
		return err
	}
	for _, row := range added {
		j := &jobState{Gate: store.Gate{JobID: row.ID, TimerAt: store.Never}, plan: &plan{Definition: &job.Definition{}}}
		b.jobs[j.JobID], b.locked = j, append(b.locked, j)
	}
	for _, row := range rows {
		j, p := b.jobs[row.ID], b.compile(row, b.stamp)
		switch {
		case p.fault == nil:
			b.mend(j)
			b.replan(j, p)
		case j.plan.fault != nil: // the nodes that can read it must see the change
			j.Edition = p.edition
		default:
			return p.fault
		}
	}
	return b.WriteJobs(added, changed)
}

func (b *Batch) replan(j *jobState, p *plan) {
	cursors := make([]cursor, len(p.tables))
	for i, n := range timetable.Successors(j.plan.tables, p.tables) {
		t, c := j.plan.tables[i], &j.cursors[i]
		// In another slot, a past due time may have been taken, and no run's end would be heard of.
		moved := n < 0 || p.tables[n].Slot != t.Slot
		if moved || c.due > 0 && !p.tables[n].Holds(c.due) {
			b.skipOverdue(j, t, c, "its schedule was changed before it fired")
		}
		if moved && c.due == afterRun {
			c.due = ended
		}
		if n >= 0 {
			cursors[n] = *c
		}
	}
	// No due time may come twice, even if this node's clock is a little behind the last one's.
	now := max(b.now, j.FiredAt)
	for i, t := range p.tables {
		cursors[i].follow(t, now)
	}
	if j.Holding > 0 && p.Alerts.SlowAfter != j.plan.Alerts.SlowAfter {
		j.SlowAt = 1 // so that every live run is looked at again
	}
	if p.StartWithin != j.plan.StartWithin || p.Late != j.plan.Late {
		j.checkBy(b.now)
	}
	j.plan, j.cursors, j.Edition = p, cursors, p.edition
}

// skipOverdue records the due times up to now as skipped, and moves the cursor past them.
func (b *Batch) skipOverdue(j *jobState, t *timetable.Table, c *cursor, reason string) {
	if c.due <= 0 || c.due > b.now {
		return
	}
	skipped := c.count(t, b.now)
	b.record(j, t.Slot, c.due, skipped, job.Skipped, reason)
	j.FiredAt, c.skipped = max(j.FiredAt, b.now), 0
	c.moveTo(t, t.Resume(c.due, b.now), skipped)
}

// Lock takes many gates at once, and in the right order.
func (b *Batch) Lock(jobIDs []int64) error { return b.lock(jobIDs...) }

// held returns a job's state, locking its gate if need be.
func (b *Batch) held(jobID int64) (*jobState, error) {
	if b.jobs[jobID] == nil {
		if err := b.lock(jobID); err != nil {
			return nil, err
		}
	}
	if b.jobs[jobID] == nil {
		return nil, job.Errorf(job.ErrNotFound, "the job has been deleted")
	}
	return b.jobs[jobID], nil
}

// Halted returns why a job's schedules do not fire.
func (b *Batch) Halted(jobID int64) (store.Halt, error) {
	j, err := b.held(jobID)
	if err != nil {
		return 0, err
	}
	return j.Halt, nil
}

const pausedReason = "the job was paused"

// Halt stops a job's schedules for a reason, and has its due times that wait to start looked at. Deleting cancels all its runs.
func (b *Batch) Halt(jobID int64, reason store.Halt) error {
	j, err := b.held(jobID)
	if err != nil {
		return err
	}
	if reason == store.Deleted {
		j.forgetFailures()
	}
	j.Halt |= reason
	if j.Holding+j.Queued+j.DeferredRuns == 0 {
		return nil
	}
	if reason != store.Deleted {
		j.checkBy(b.now)
		return b.dropOverdue(j)
	}
	if err := b.load(b.LiveIDs([]int64{jobID}, store.Deferred)); err != nil {
		return err
	}
	return b.cancelAll(j, "the job was deleted", func(*run) bool { return true })
}

// Unhalt takes reasons away. With none left, the schedules go on from now, except that
// nobody chose a retirement, so its due times are left to the late rule.
func (b *Batch) Unhalt(jobID int64, reasons store.Halt) error {
	j, err := b.held(jobID)
	if err != nil || j.Halt&reasons == 0 {
		return err
	}
	b.mend(j)
	if j.plan.fault != nil && reasons != store.Retired { // the due times of the pause would be run
		return j.plan.unavailable()
	}
	j.Halt &^= reasons
	j.Failures = 0
	if j.Halt == 0 && reasons != store.Retired {
		for i, t := range j.plan.tables {
			b.skipOverdue(j, t, &j.cursors[i], pausedReason)
		}
	}
	return nil
}

// TakeOver sets why a job that another scheduler has been firing is halted. Its schedule goes on from due, the first time that
// the other has not fired, so that the late rule accounts for those between. Without such a time it goes on from now.
func (b *Batch) TakeOver(jobID int64, halt store.Halt, due int64) error {
	j, err := b.held(jobID)
	if err != nil {
		return err
	}
	j.Halt = halt
	for i, t := range j.plan.tables {
		switch c := &j.cursors[i]; {
		case i == 0 && due > j.FiredAt && t.Holds(due):
			c.due = due
		case c.due > 0:
			c.due = t.Resume(c.due, max(b.now, j.FiredAt))
		}
	}
	return nil
}

// TakeOverStopped is TakeOver for a job that was stopped there to be moved, and so has no next time. Its cursor is at the last one
// that was seen there. The other's log shows that it fired nothing from quietFrom on, or that is zero.
func (b *Batch) TakeOverStopped(jobID int64, halt store.Halt, quietFrom int64) error {
	j, err := b.held(jobID)
	if err != nil {
		return err
	}
	j.Halt = halt
	if halt != 0 {
		return nil
	}
	for i, t := range j.plan.tables {
		c := &j.cursors[i]
		switch {
		case i > 0: // it was added here
			b.skipOverdue(j, t, c, pausedReason)
		case b.fitsLastFiring(t, c.due, quietFrom):
			c.due = t.Resume(c.due, max(quietFrom-1, j.FiredAt))
		default:
			b.skipOverdue(j, t, c, "the job was being moved, and XXL-JOB's log does not show whether it fired there")
		}
	}
	return nil
}

// fitsLastFiring reports whether a last firing just before quietFrom agrees with the schedule, the cursor and the
// clock. A log that was cleared, or read in the wrong zone, would otherwise have due times fire a second time.
func (b *Batch) fitsLastFiring(t *timetable.Table, due, quietFrom int64) bool {
	if due <= 0 || quietFrom <= 0 || quietFrom > b.now+lateAfter {
		return false
	}
	fired, next := t.Resume(due, quietFrom-lateAfter), t.Resume(due, quietFrom-1)
	return fired != ended && fired < quietFrom && (next >= due || next == ended)
}

// Cancel ends a run for good, unless it has ended.
func (b *Batch) Cancel(jobID, runID int64, reason string) error {
	j, err := b.held(jobID)
	if err != nil {
		return err
	}
	if j.plan.fault != nil && j.Filling > 0 { // a backfill would make its next run
		return j.plan.unavailable()
	}
	shards, err := b.LiveShardIDs(jobID, runID)
	if err := b.load(append(shards, runID), err); err != nil {
		return err
	}
	if r := b.runs[runID]; r != nil {
		b.cancel(r, reason)
	}
	return nil
}
