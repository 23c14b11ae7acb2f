package engine

import (
	"context"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

// Edit runs fn in a batch that fires nothing, perhaps more than once, and commits it.
func (e *Engine) Edit(ctx context.Context, fn func(*Batch) error) error {
	return e.edit(ctx, func(b *batch) error {
		conn, _ := b.db.(*store.Conn) // the simulation has none
		return fn(&Batch{b, conn})
	})
}

func (e *Engine) edit(ctx context.Context, fn func(*batch) error) error {
	return e.transact(ctx, func(b *batch) error {
		b.editing = true
		return fn(b)
	})
}

// Do commits one action on a job, and returns the rules' answer.
func (e *Engine) Do(ctx context.Context, jobID int64, action rules.Action) (replies rules.Replies, err error) {
	err = e.edit(ctx, func(b *batch) error {
		replies, err = b.Do(jobID, action)
		return err
	})
	return replies, err
}

// Redefine stores new and changed jobs. A job whose calendar has changed is passed as changed, though its row is not.
func (b *batch) Redefine(added []*store.Job, changed []store.Edit[store.Job]) error {
	var rows []*store.Job
	var ids []int64
	for _, e := range changed {
		rows = append(rows, e.Now)
		ids = append(ids, e.Now.ID)
	}
	if err := b.Lock(ids...); err != nil {
		return err
	}
	for _, row := range added {
		b.locked[row.ID] = rules.UnstoredJob(row.ID)
		b.input.Jobs = append(b.input.Jobs, b.locked[row.ID])
	}
	for _, row := range append(rows, added...) {
		if err := b.Add(row.ID, rules.Define{Plan: b.compile(row, b.input.Version)}); err != nil {
			return err
		}
	}
	if err := b.decide(); err != nil { // a dry run must learn of a refusal too
		return err
	}
	return b.db.WriteJobs(added, changed)
}

// Unfinished returns the ids of a job's live rows, among them those of the triggers that the host has committed.
// Rows that wait come first, so that cancelling in this order frees no place for one of them.
func (e *Engine) Unfinished(ctx context.Context, jobID int64) (ids []int64, err error) {
	for taken := messagesPerBatch; taken == messagesPerBatch; {
		taken, err = e.Receive(ctx, jobID)
		if err != nil {
			return nil, err
		}
	}
	withoutPlace := rules.LivePhases &^ rules.ActivePhases
	withPlace := rules.ActivePhases & rules.UnassignedPhases
	started := rules.ActivePhases &^ rules.UnassignedPhases
	err = e.edit(ctx, func(b *batch) error {
		ids = nil
		if err := b.lockOne(jobID); err != nil { // so that no row changes its phase between two queries
			return err
		}
		for _, phases := range []rules.Phases{withoutPlace, withPlace, started} {
			some, err := b.db.LiveIDs([]int64{jobID}, phases)
			if err != nil {
				return err
			}
			ids = append(ids, some...)
		}
		return nil
	})
	return ids, err
}
