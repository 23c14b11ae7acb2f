package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// dropRepeats keeps every node from doing again what this one has done. All know of the due times up to firedUntil.
func (e *Engine) dropRepeats(ctx context.Context, firedUntil int64) error {
	for jobIDs := range slices.Chunk(e.history.firedAfter(firedUntil), rules.JobsPerBatch) {
		err := e.edit(ctx, func(b *batch) error {
			b.addEvents(rules.SkipRepeats{})
			return b.Lock(jobIDs...)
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
	waiting, err := get(ctx, e.db, Conn.UnstartedRows)
	if err != nil {
		return err
	}
	waiting = slices.DeleteFunc(waiting, func(row rules.Unstarted) bool { return !e.history.hasStarted(cmp.Or(row.AttemptID, row.ID)) })
	for rows := range slices.Chunk(waiting, rules.JobsPerBatch) {
		err := e.edit(ctx, func(b *batch) error { return b.endStarted(rows) })
		if err != nil {
			return err
		}
	}
	return nil
}

// cancelRepeatedBackfills cancels those that would make runs again which they have made.
func (e *Engine) cancelRepeatedBackfills(ctx context.Context) error {
	made := e.history.backfillsMade()
	stored, err := get(ctx, e.db, func(c Conn) ([]*rules.Backfill, error) {
		return c.Backfills(slices.Collect(maps.Keys(made)))
	})
	for _, f := range stored {
		if err == nil && f.State == job.Running && f.Made < made[f.ID] {
			_, err = e.Do(ctx, f.JobID, rules.CancelBackfill{ID: f.ID, Reason: rules.BackfillRepeatedReason})
		}
	}
	return err
}

// dropLateRepeats looks again while the nodes hold, since a dump is loaded one table at a time.
func (e *Engine) dropLateRepeats(ctx context.Context) error {
	p := e.lastPoll.Load()
	if e.Now() >= p.RolledBackAt+rollbackHold.Milliseconds() {
		return ErrIdle
	}
	return e.dropRepeats(ctx, p.FiredUntil)
}

// endStarted ends rows that wait to start although they have.
func (b *batch) endStarted(rows []rules.Unstarted) error {
	jobIDs := make([]int64, len(rows))
	for n, row := range rows {
		jobIDs[n] = row.JobID
	}
	b.addEvents(rules.EndStarted(rows))
	return b.Lock(jobIDs...)
}
