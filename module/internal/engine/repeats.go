package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// repeats is one pass that keeps every node from doing again what this one has done.
type repeats struct {
	*Engine
	// only, unless it is nil, limits the pass to some jobs.
	only map[int64]bool
	// left collects the jobs that are locked, or that the database refuses. They must not hold up the others.
	left map[int64]bool
}

// dropRepeats makes such a pass. All nodes know of the due times up to firedUntil.
func (e *Engine) dropRepeats(ctx context.Context, firedUntil int64, only map[int64]bool) error {
	r := repeats{e, only, map[int64]bool{}}
	err := r.forJobs(ctx, e.history.firedAfter(firedUntil), func(b *batch) { b.addEvents(rules.SkipRepeats{}) })
	if err != nil {
		return err
	}
	if err := r.cancelBackfills(ctx); err != nil {
		return err
	}
	// A message that is back in the inbox makes its run again, under the same id.
	if err := e.emptyInbox(ctx, (*batch).lockFree); err != nil {
		return err
	}
	if err := r.endStarted(ctx); err != nil {
		return err
	}
	e.repeatsLeft.Store(&r.left)
	return nil
}

// dropLateRepeats looks again while the nodes hold, since a dump is loaded one table at a time. After that it tries only the jobs that were left.
func (e *Engine) dropLateRepeats(ctx context.Context) error {
	p := e.lastPoll.Load()
	if e.Now() < p.RolledBackAt+rollbackHold.Milliseconds() {
		return e.dropRepeats(ctx, p.FiredUntil, nil)
	}
	left := e.repeatsLeft.Load()
	if left == nil || len(*left) == 0 {
		return ErrIdle
	}
	return e.dropRepeats(ctx, p.FiredUntil, *left)
}

// forJobs locks the jobs in batches, to which add gives their events.
func (r *repeats) forJobs(ctx context.Context, jobIDs []int64, add func(*batch)) error {
	jobIDs = slices.DeleteFunc(jobIDs, func(id int64) bool { return r.only != nil && !r.only[id] })
	slices.Sort(jobIDs)
	commit := func(some []int64) error {
		return r.transact(ctx, func(b *batch) error {
			b.retrying = true
			if err := b.lockFree(some...); err != nil {
				return err
			}
			maps.Copy(r.left, b.passedOver)
			add(b)
			return nil
		})
	}
	for some := range slices.Chunk(slices.Compact(jobIDs), rules.JobsPerBatch) {
		var aside []int64
		err := commit(some)
		if isBatchError(err) {
			aside, err = r.isolate(ctx, some, commit)
		}
		if err != nil {
			return err
		}
		for _, id := range aside {
			r.left[id] = true
		}
	}
	return nil
}

// cancelBackfills cancels those that would make runs again which they have made.
func (r *repeats) cancelBackfills(ctx context.Context) error {
	made := r.history.backfillsMade()
	stored, err := get(ctx, r.db, func(c Conn) ([]*rules.Backfill, error) { return c.Backfills(slices.Sorted(maps.Keys(made))) })
	for _, f := range stored {
		if err != nil || f.State != job.Running || f.Made >= made[f.ID] {
			continue
		}
		err = r.forJobs(ctx, []int64{f.JobID}, func(b *batch) {
			if b.locked[f.JobID] != nil {
				b.addEvents(rules.OnJob{JobID: f.JobID, Action: rules.CancelBackfill{ID: f.ID, Reason: rules.BackfillRepeatedReason}})
			}
		})
	}
	return err
}

// endStarted ends the rows that wait to start although they have.
func (r *repeats) endStarted(ctx context.Context) error {
	waiting, err := get(ctx, r.db, Conn.UnstartedRows)
	if err != nil {
		return err
	}
	waiting = slices.DeleteFunc(waiting, func(row rules.Unstarted) bool { return !r.history.hasStarted(cmp.Or(row.AttemptID, row.ID)) })
	for rows := range slices.Chunk(waiting, rules.JobsPerBatch) {
		jobIDs := make([]int64, len(rows))
		for n, row := range rows {
			jobIDs[n] = row.JobID
		}
		// The rules pass over the rows of jobs that the batch lacks.
		if err := r.forJobs(ctx, jobIDs, func(b *batch) { b.addEvents(rules.EndStarted(rows)) }); err != nil {
			return err
		}
	}
	return nil
}
