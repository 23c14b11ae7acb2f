package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	firedReason    = "the database was rolled back after this had fired"
	startedReason  = "the database was rolled back after this had started"
	backfillReason = "the database was rolled back after the backfill had gone further"
	rewoundReason  = "this had fired before the database's clock went back"
)

// skipRepeats records as skipped the due times of the held jobs that have fired already, though their gates do not show it.
func (b *Batch) skipRepeats() error {
	h, p := &b.engine.history, b.engine.lastPulse.Load()
	var rewound []int64
	from := store.Never
	for _, j := range b.locked {
		lost := h.lostFiring(&j.Gate)
		if b.skipFired(j, max(lost, p.FiredUntil), firedReason) && lost > p.RolledBackAt {
			b.OnCommit(h.noteUndone)
		}
		for _, c := range j.cursors {
			if 0 < c.due && c.due <= min(b.now, p.RewoundFrom) {
				rewound, from = append(rewound, j.JobID), min(from, c.due)
			}
		}
	}
	fired, err := b.FreedRuns(rewound, from, b.now)
	for _, run := range fired {
		j := b.jobs[run.JobID]
		for i := range j.plan.tables {
			b.skipThrough(j, i, run.ScheduledAt, rewoundReason)
		}
	}
	return err
}

// skipFired skips the due times that fire by a given time, and reports whether there were any.
func (b *Batch) skipFired(j *jobState, by int64, reason string) (skipped bool) {
	for i, t := range j.plan.tables {
		c, until := &j.cursors[i], by
		if c.due <= 0 || c.due > by {
			continue
		}
		last := t.Skip(c.due, c.count(t, by)-1, by)
		if t.FiresAt(j.JobID, last) > by { // its jitter had kept it back
			until = last - 1
		}
		skipped = b.skipThrough(j, i, until, reason) || skipped
	}
	return skipped
}

// skipThrough skips a schedule's due times up to and including until, and reports whether there were any.
func (b *Batch) skipThrough(j *jobState, schedule int, until int64, reason string) bool {
	t, c := j.plan.tables[schedule], &j.cursors[schedule]
	n := c.count(t, until)
	if n <= 0 || j.Halt != 0 || j.plan.fault != nil {
		return false
	}
	first := c.due
	b.record(j, t.Slot, first, n, job.Skipped, reason)
	c.skipped = 0
	j.pass(t, c, t.Skip(first, n-1, until), n)
	if t.Delay > 0 && c.due != ended {
		c.due = t.First(b.now)
	}
	return true
}

// dropRepeats keeps every node from doing again what this one has done. All know of the due times up to firedUntil.
func (e *Engine) dropRepeats(ctx context.Context, firedUntil int64) error {
	for jobIDs := range slices.Chunk(e.history.firedAfter(firedUntil), gatesPerBatch) {
		err := e.Edit(ctx, func(b *Batch) error {
			err := b.lock(jobIDs...)
			if err != nil {
				return err
			}
			return b.skipRepeats()
		})
		if err != nil {
			return err
		}
	}
	err := e.cancelRepeatedBackfills(ctx)
	if err != nil {
		return err
	}
	// A message that is back in the inbox makes its run again, under the same id.
	err = e.emptyInbox(ctx)
	if err != nil {
		return err
	}
	waiting, err := store.Get(ctx, e.Store, (*store.Conn).UnstartedRows)
	if err != nil {
		return err
	}
	waiting = slices.DeleteFunc(waiting, func(row store.Unstarted) bool { return !e.history.hasStarted(cmp.Or(row.AttemptID, row.ID)) })
	for rows := range slices.Chunk(waiting, gatesPerBatch) {
		err := e.Edit(ctx, func(b *Batch) error { return b.endStarted(rows) })
		if err != nil {
			return err
		}
	}
	return nil
}

// cancelRepeatedBackfills cancels those that would make runs again which they have made.
func (e *Engine) cancelRepeatedBackfills(ctx context.Context) error {
	made := e.history.backfillsMade()
	stored, err := store.Get(ctx, e.Store, func(c *store.Conn) ([]*store.Backfill, error) {
		return c.Backfills(slices.Collect(maps.Keys(made)))
	})
	for _, f := range stored {
		if err == nil && f.State == job.Running && f.Made < made[f.ID] {
			err = e.Edit(ctx, func(b *Batch) error { return b.CancelBackfill(f.JobID, f.ID, backfillReason) })
		}
	}
	return err
}

// dropLateRepeats looks again while the nodes hold, since a dump is loaded one table at a time.
func (e *Engine) dropLateRepeats(ctx context.Context) error {
	p := e.lastPulse.Load()
	if e.Now() >= p.RolledBackAt+rollbackHold.Milliseconds() {
		return ErrIdle
	}
	return e.dropRepeats(ctx, p.FiredUntil)
}

// endStarted ends rows that wait to start although they have.
func (b *Batch) endStarted(rows []store.Unstarted) error {
	var jobIDs, ids []int64
	for _, row := range rows {
		jobIDs, ids = append(jobIDs, row.JobID), append(ids, row.ID)
	}
	err := b.load(ids, b.lock(jobIDs...))
	if err != nil {
		return err
	}
	for _, row := range rows {
		r := b.runs[row.ID]
		if r != nil && r.State == job.Waiting && r.Phase != store.Stopping && r.AttemptID == row.AttemptID {
			r.State, r.Result = job.Lost, startedReason
			b.finish(r)
		}
	}
	return nil
}
