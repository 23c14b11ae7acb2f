package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// A report is an attempt's event on its way to a commit, which those that arrive together share.
type report struct {
	rules.AttemptEvent
	// from is nil for what this node has seen itself.
	from              *Witness
	jobID, executorID int64
	foreign, decisive bool
	// unstored says that the database refuses it, though it takes those of other jobs.
	unstored bool
	// passedOver says that its job could not be locked.
	passedOver bool
}

func (r *report) isForeignTo(executorID int64) bool {
	return r.from != nil && r.from.ExecutorIDs != nil && !slices.Contains(r.from.ExecutorIDs, executorID)
}

// Witness is a party that reports results. It speaks only for attempts of its executors that went its way.
type Witness struct {
	Via rules.Via
	// ExecutorIDs is nil for one that has proved its right to the attempt itself.
	ExecutorIDs []int64
}

// Settle commits results, and returns how many were the first for their
// attempts. Repeats and unknown ids are no error; another executor's ids are.
// If some jobs are locked, or the database refuses their results, the others are committed and the error is [work.Unstored].
func (e *Engine) Settle(ctx context.Context, from Witness, results []work.Result) (first int, err error) {
	reports, block := make([]*report, len(results)), make([]report, len(results))
	for i, result := range results {
		block[i] = report{AttemptEvent: rules.AttemptEvent{Result: result}, from: &from}
		reports[i] = &block[i]
	}
	if err := e.commitReports(ctx, from, reports); err != nil {
		return 0, err
	}
	for _, r := range reports {
		if r.foreign {
			err = job.Errorf(job.ErrDenied, "attempt %d belongs to another executor", r.Result.AttemptID)
		}
		if r.unstored || r.passedOver {
			err = work.Unstored(r.Result.AttemptID)
		} else if r.decisive {
			first++
		}
	}
	return first, err
}

// commitReports waits for locked jobs, unless the witness can keep their results back and go on with its others.
func (e *Engine) commitReports(ctx context.Context, from Witness, reports []*report) error {
	return waitForLocks(ctx, func() error {
		if err := e.reports.Do(ctx, reports...); err != nil {
			return err
		}
		reports = slices.DeleteFunc(slices.Clone(reports), func(r *report) bool { return !r.passedOver })
		if len(reports) > 0 && !from.Via.Attaches() {
			return store.ErrLocked
		}
		return nil
	})
}

// Progress commits how far attempts have come. It passes over those of other executors.
func (e *Engine) Progress(ctx context.Context, from Witness, updates []work.Update) error {
	reports := make([]*report, len(updates))
	for i, u := range updates {
		reports[i] = &report{AttemptEvent: rules.AttemptEvent{Kind: rules.Progressed, Result: work.Result{AttemptID: u.AttemptID, Progress: u.Progress}}, from: &from}
	}
	return e.reports.Do(ctx, reports...)
}

func (e *Engine) storeReports(ctx context.Context, reports []*report) error {
	err := e.transactWithRetry(ctx, func(b *batch) error { return b.report(reports, false) })
	if failed, ok := errors.AsType[*batchError](err); ok {
		err = e.storeReportsApart(ctx, reports, failed.jobIDs)
	}
	return e.noteStored(ctx, "store results", err)
}

func (e *Engine) storeReportsApart(ctx context.Context, reports []*report, jobIDs []int64) error {
	storeFor := func(jobIDs []int64) error {
		theirs := slices.DeleteFunc(slices.Clone(reports), func(r *report) bool { return !slices.Contains(jobIDs, r.jobID) })
		return e.transact(ctx, func(b *batch) error { return b.report(theirs, true) })
	}
	aside, err := e.isolate(ctx, jobIDs, storeFor)
	if err != nil {
		return err
	}
	for _, id := range aside {
		err := storeFor([]int64{id}) // now with nothing but the results
		if err != nil && !isBatchError(err) {
			return err
		}
		for _, r := range reports {
			r.unstored = r.unstored || err != nil && r.jobID == id
		}
	}
	return nil
}

// report passes to the rules the events whose witnesses may speak for their attempts.
func (b *batch) report(reports []*report, alone bool) error {
	if err := b.findRows(reports); err != nil {
		return err
	}
	accepted := slices.DeleteFunc(slices.Clone(reports), func(r *report) bool { return b.rejects(r) })
	events := make(rules.Report, len(accepted))
	for n, r := range accepted {
		events[n] = r.AttemptEvent
		b.freeRoom(&r.AttemptEvent)
	}
	b.addEvents(events)
	b.announceWaiting(reports)
	if err := b.advance(rules.Advance{Alone: alone}); err != nil {
		return err
	}
	if err := b.decide(); err != nil {
		return err
	}
	for n, r := range accepted {
		r.decisive = r.decisive || b.output.Decisive[n]
	}
	return nil
}

// announceWaiting tells locked jobs of the results that wait for them. Otherwise whoever gets the lock first could time those attempts out.
func (b *batch) announceWaiting(reports []*report) {
	for _, r := range reports {
		told := lockID{jobID: r.jobID, attemptID: r.Result.AttemptID}
		if r.passedOver && r.Kind == rules.Ended && !r.isForeignTo(r.executorID) && !b.engine.contended.has(told) {
			b.messages = append(b.messages, rules.ResultWaits(b.takeID(), r.jobID, r.RowID, b.Now()))
			b.OnCommit(func() { b.engine.contended.set(told, true) })
		}
	}
}

// findRows locks the reports' jobs and reads their rows. It marks the reports that are about another executor's attempts.
func (b *batch) findRows(reports []*report) error {
	attemptIDs := make([]int64, len(reports))
	for i, r := range reports {
		attemptIDs[i] = r.Result.AttemptID
	}
	refs, err := b.findAttempts(attemptIDs)
	if err != nil {
		return err
	}
	var jobIDs []int64
	var rows []rules.RunByID
	for _, r := range reports {
		ref := refs[r.Result.AttemptID]
		r.jobID = ref.JobID
		r.RowID = ref.RunID
		// An executor that gets no answer in time sends its whole backlog again, so repeats must be cheap.
		needsLock := ref.RunID != 0 && (!ref.Settled || r.isForeignTo(ref.ExecutorID))
		r.passedOver = needsLock // until the batch has it, or a failure would leave the report looking stored
		r.executorID = ref.ExecutorID
		if needsLock {
			jobIDs = append(jobIDs, ref.JobID)
			rows = append(rows, rules.RunByID{ID: ref.RunID})
		}
	}
	if err := b.lockFree(jobIDs...); err != nil {
		return err
	}
	if err := b.answerByID(rows); err != nil {
		return err
	}
	for _, r := range reports {
		r.passedOver = b.passedOver[r.jobID]
		row := b.rows[r.RowID]
		// A deleted job's executor may have been made anew.
		r.foreign = row != nil && r.isForeignTo(row.ExecutorID) && !b.locked[row.JobID].State.IsDeleted()
	}
	return nil
}

func (b *batch) rejects(r *report) bool {
	row := b.rows[r.RowID]
	if row == nil || r.isForeignTo(row.ExecutorID) {
		return true
	}
	return r.from != nil && row.AttemptID == r.Result.AttemptID && row.Via != r.from.Via
}

// freeRoom takes an attempt whose result is in hand off its instance's load, so that this very batch can use the room.
func (b *batch) freeRoom(event *rules.AttemptEvent) {
	row := b.rows[event.RowID]
	instance := b.view.fleet.Instance(row.InstanceID)
	if event.Kind == rules.Ended && row.AttemptID == event.Result.AttemptID && row.Via != 0 && instance != nil {
		instance.endpoint.Settle(row.AttemptID)
	}
}
