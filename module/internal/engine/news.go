package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/belfryhq/belfry/module/internal/delivery"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// A report is news of an attempt on its way to a commit, which those that arrive together share.
type report struct {
	delivery.News
	// from is nil for this node's own news.
	from              *Witness
	jobID             int64
	foreign, decisive bool
	// unstored says that the database refuses it, though it takes those of other jobs.
	unstored bool
}

func (r *report) isForeignTo(executorID int64) bool {
	return r.from != nil && r.from.ExecutorIDs != nil && !slices.Contains(r.from.ExecutorIDs, executorID)
}

// Witness is a party that reports results. It speaks only for attempts of its executors that went its way.
type Witness struct {
	Via store.Via
	// ExecutorIDs is nil for one that has proved its right to the attempt itself.
	ExecutorIDs []int64
}

// Settle commits results, and returns how many were the first for their
// attempts. Repeats and unknown ids are no error; another executor's ids are.
// If the database refuses those of some jobs, the others are committed and the error is [work.Unstored].
func (e *Engine) Settle(ctx context.Context, from Witness, results []work.Result) (first int, err error) {
	reports, block := make([]*report, len(results)), make([]report, len(results))
	for i, result := range results {
		block[i] = report{News: delivery.News{Result: result}, from: &from}
		reports[i] = &block[i]
	}
	if err := e.news.Do(ctx, reports...); err != nil {
		return 0, err
	}
	for _, r := range reports {
		if r.foreign {
			err = job.Errorf(job.ErrDenied, "attempt %d belongs to another executor", r.Result.AttemptID)
		}
		if r.unstored {
			err = work.Unstored(r.Result.AttemptID)
		} else if r.decisive {
			first++
		}
	}
	return first, err
}

// Progress commits how far attempts have come. It passes over those of other executors.
func (e *Engine) Progress(ctx context.Context, from Witness, updates []work.Update) error {
	reports := make([]*report, len(updates))
	for i, u := range updates {
		reports[i] = &report{News: delivery.News{Event: delivery.Progressed, Result: work.Result{AttemptID: u.AttemptID, Progress: u.Progress}}, from: &from}
	}
	return e.news.Do(ctx, reports...)
}

func (e *Engine) storeNews(ctx context.Context, reports []*report) error {
	err := e.insist(ctx, func(b *Batch) error { return b.hearAll(reports) })
	if failed, ok := errors.AsType[*batchError](err); ok {
		err = e.storeNewsApart(ctx, reports, failed.jobIDs)
	}
	return e.noteStored(ctx, "store results", err)
}

func (e *Engine) storeNewsApart(ctx context.Context, reports []*report, jobIDs []int64) error {
	storeFor := func(jobIDs []int64) error {
		theirs := slices.DeleteFunc(slices.Clone(reports), func(r *report) bool { return !slices.Contains(jobIDs, r.jobID) })
		return e.transact(ctx, func(b *Batch) error {
			b.alone = true
			return b.hearAll(theirs)
		})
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

func (b *Batch) hearAll(reports []*report) error {
	attemptIDs := make([]int64, len(reports))
	for i, n := range reports {
		attemptIDs[i] = n.Result.AttemptID
	}
	homes, err := b.homes(attemptIDs)
	if err != nil {
		return err
	}
	var jobIDs, runIDs []int64
	for _, n := range reports {
		n.jobID = homes[n.Result.AttemptID].JobID
		// An executor that gets no answer in time sends its whole backlog again, so repeats must be cheap.
		if home, known := homes[n.Result.AttemptID]; known && (!home.Settled || n.isForeignTo(home.ExecutorID)) {
			jobIDs, runIDs = append(jobIDs, home.JobID), append(runIDs, home.RunID)
		}
	}
	if err := b.load(runIDs, b.lock(jobIDs...)); err != nil {
		return err
	}
	for _, n := range reports {
		switch r := b.runs[homes[n.Result.AttemptID].RunID]; {
		case r == nil:
		case n.isForeignTo(r.ExecutorID):
			n.foreign = r.job.Halt&store.Deleted == 0 // a deleted job's executor may have been made anew
		case n.from != nil && r.AttemptID == n.Result.AttemptID && r.Via != n.from.Via:
		default:
			decisive, err := b.hear(r, &n.News)
			if err != nil {
				return err
			}
			n.decisive = n.decisive || decisive
		}
	}
	return b.advance(nil)
}
