package engine

import (
	"context"
	"slices"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// cancelsPerBatch bounds how long a job's gate is held, and how many parameters are in memory.
const cancelsPerBatch = 250

// Unfinished returns the ids of a job's live rows, among them those of the triggers that the host has committed.
// Rows that wait come first, so that cancelling in this order frees no place for one of them.
func (e *Engine) Unfinished(ctx context.Context, jobID int64) (ids []int64, err error) {
	for taken := messagesPerBatch; taken == messagesPerBatch; {
		taken, err = e.Receive(ctx, jobID)
		if err != nil {
			return nil, err
		}
	}
	// With the gate held, no row changes its phase between two queries.
	err = e.Edit(ctx, func(b *Batch) error {
		ids = nil
		if _, err := b.held(jobID); err != nil {
			return err
		}
		for _, phases := range [][]store.Phase{{store.Queued}, {store.Deferred}, {store.Ready, store.BackingOff}, {store.Running, store.Stopping, store.Joining}} {
			some, err := b.LiveIDs([]int64{jobID}, phases...)
			if err != nil {
				return err
			}
			ids = append(ids, some...)
		}
		return nil
	})
	return ids, err
}

// CancelSome cancels the unfinished runs among the first of the rows, and returns the rows that it has left for
// another batch. If state is set, it spares the runs in another.
func (b *Batch) CancelSome(jobID int64, ids []int64, state job.State, reason string) (cancelled int64, rest []int64, err error) {
	j, err := b.held(jobID)
	if err != nil {
		return 0, nil, err
	}
	if j.plan.fault != nil && j.Filling > 0 { // a backfill would make its next run
		return 0, nil, j.plan.unavailable()
	}
	some := ids[:min(len(ids), cancelsPerBatch)]
	if err := b.load(slices.Clone(some), nil); err != nil {
		return 0, nil, err
	}
	for n, id := range some {
		r := b.runs[id]
		if r == nil || r.ParentID != 0 || r.State.Final() || state != "" && r.State != state {
			continue
		}
		if r.Phase == store.Joining {
			if err := b.load(b.LiveShardIDs(jobID, id)); err != nil {
				return 0, nil, err
			}
		}
		b.cancel(r, reason)
		cancelled++
		if len(b.runs) > rowsPerBatch {
			return cancelled, ids[n+1:], nil
		}
	}
	return cancelled, ids[len(some):], nil
}
