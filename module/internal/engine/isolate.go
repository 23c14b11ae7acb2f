package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	stepReadJob = "read a job"
	stepRunJob  = "store a job's work"
)

// batchError is the failure of a batch that may be the fault of one of its jobs.
type batchError struct {
	error
	jobIDs []int64
}

func (e *batchError) Unwrap() error { return e.error }

// blame makes a batchError, unless it was the database that did not answer.
func (b *batch) blame(err error) error {
	away := errors.Is(err, store.ErrInDoubt) || store.IsLockTimeout(err) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
	if err == nil || away || b.editing || len(b.locked) == 0 {
		return err
	}
	return &batchError{err, slices.Sorted(maps.Keys(b.locked))}
}

func isBatchError(err error) bool {
	_, is := errors.AsType[*batchError](err)
	return is
}

// isolate repeats for each half of the jobs what has failed for all, until a job that fails stands alone. It sets those aside, and returns them.
func (e *Engine) isolate(ctx context.Context, jobIDs []int64, do func(jobIDs []int64) error) (aside []int64, _ error) {
	for half := range slices.Chunk(jobIDs, max(1, (len(jobIDs)+1)/2)) {
		var found []int64
		err := do(half)
		switch {
		case !isBatchError(err):
		case len(half) > 1:
			found, err = e.isolate(ctx, half, do)
		default:
			found, err = half, e.setAside(ctx, half[0], err)
		}
		if err != nil {
			return aside, err
		}
		aside = append(aside, found...)
	}
	return aside, nil
}

func (e *Engine) setAside(ctx context.Context, jobID int64, cause error) error {
	if err := e.probeWrites(ctx); err != nil {
		return err
	}
	var ref job.Ref
	err := e.transact(ctx, func(b *batch) error {
		if err := b.Add(jobID, rules.SetJobAside{}); err != nil {
			return err
		}
		ref = b.locked[jobID].Plan.Ref
		return nil
	})
	if err != nil && !isBatchError(err) {
		return err
	}
	// If its state cannot be written either, the job stays in the others' batches, and is singled out each time.
	e.note(stepKey{stepRunJob, ref}, 0, cause)
	return nil
}

// probeWrites stores and changes a state and a run of no job, and rolls them back. If even that fails, as on a full disk, no job is to blame.
func (e *Engine) probeWrites(ctx context.Context) error {
	errStored := errors.New("stored")
	id := -e.nodeID() // so that nodes do not wait for each other
	state, run := &rules.JobState{ID: id, JobID: id, WakeAt: rules.Never}, &rules.Run{ID: id, JobID: id}
	added := rules.JobChange{Change: rules.Change[rules.JobState]{Now: state}, Runs: []rules.Change[rules.Run]{{Now: run}}}
	changed := rules.JobChange{
		Change: rules.Change[rules.JobState]{Was: state, Now: &rules.JobState{ID: id, JobID: id, WakeAt: rules.Never, Version: 1}},
		Runs:   []rules.Change[rules.Run]{{Was: run, Now: &rules.Run{ID: id, JobID: id, AssignedVersion: 1}}},
	}
	err := e.tx(ctx, func(c Conn) error {
		for _, change := range []rules.JobChange{added, changed} {
			if err := c.WriteOutput(&rules.Output{Jobs: []rules.JobChange{change}}); err != nil {
				return err
			}
		}
		return errStored
	})
	if errors.Is(err, errStored) {
		return nil
	}
	return err
}

// advanceApart follows a batch of due or stalled jobs, or of their messages, that has ended with err. If one of them may have caused that, the others still go on.
func (e *Engine) advanceApart(ctx context.Context, err error) error {
	if failed, ok := errors.AsType[*batchError](err); ok {
		return e.advanceInHalves(ctx, failed.jobIDs)
	}
	return err
}

func (e *Engine) advanceInHalves(ctx context.Context, jobIDs []int64) error {
	_, err := e.isolate(ctx, jobIDs, func(half []int64) error { return e.advanceAlone(ctx, half) })
	return err
}

// advanceAlone does all that is waiting for the jobs, even those that are set aside, and touches no other.
func (e *Engine) advanceAlone(ctx context.Context, jobIDs []int64) error {
	return e.transact(ctx, func(b *batch) error {
		b.retrying = true
		if err := b.lockFree(jobIDs...); err != nil {
			return err
		}
		if _, err := b.receive(jobIDs); err != nil {
			return err
		}
		return b.advance(rules.Advance{Alone: true, Retry: true})
	})
}

// offerRetries passes the claimed jobs that are set aside to tryAside. If that is busy, they come again.
func (b *batch) offerRetries() {
	var jobIDs []int64
	for _, j := range b.output.Jobs {
		if j.Now.Stall == rules.SetAside {
			jobIDs = append(jobIDs, j.Now.JobID)
		}
	}
	if len(jobIDs) > 0 {
		b.engine.toRetry.CompareAndSwap(nil, &jobIDs)
		b.engine.retryNow.Raise()
	}
}

// tryAside has a goroutine of its own, so that no other job waits for these to fail.
func (e *Engine) tryAside(ctx context.Context) error {
	jobIDs := e.toRetry.Swap(nil)
	if jobIDs == nil {
		return ErrIdle
	}
	return e.advanceInHalves(ctx, *jobIDs)
}
