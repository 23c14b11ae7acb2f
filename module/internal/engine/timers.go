package engine

import (
	"cmp"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// expire acts on the timers that have run out: deadlines, retries, timeouts, graces and deferred runs.
func (b *Batch) expire() error {
	var jobIDs []int64
	for _, j := range b.locked {
		if err := b.dropOverdue(j); err != nil {
			return err
		}
		if j.was.TimerAt <= b.now && j.Holding+j.DeferredRuns > 0 && j.plan.fault == nil {
			jobIDs, j.TimerAt = append(jobIDs, j.JobID), store.Never
		}
	}
	ids, err := b.ExpiredIDs(jobIDs, b.now, rowsPerBatch)
	more := len(ids) >= rowsPerBatch
	if err := b.load(ids, err); err != nil {
		return err
	}
	timers, err := b.NextTimers(jobIDs, b.now)
	if err != nil {
		return err
	}
	for _, timer := range timers {
		b.jobs[timer.LiveJob].TimerAt = timer.DueAt
	}
	for _, id := range jobIDs {
		j := b.jobs[id]
		for _, r := range j.runs {
			if timed(r.Phase) && r.Phase != store.Deferred && r.DueAt <= b.now {
				if err := b.timeUp(r); err != nil {
					return err
				}
			}
		}
		if err := b.admitDeferred(j); err != nil {
			return err
		}
		for _, r := range j.runs {
			if timed(r.Phase) {
				j.TimerAt = min(j.TimerAt, r.DueAt)
			}
		}
		if more {
			j.TimerAt = b.now
		}
	}
	return nil
}

func (b *Batch) timeUp(r *run) error {
	limit := cmp.Or(r.job.plan.Timeout, job.Duration(reportWait)).String()
	switch r.Phase {
	case store.BackingOff:
		if r.Outcome != "" { // a node that could not read the job has left it
			b.release(r)
		} else {
			b.move(r, store.Ready, r.ScheduledAt)
		}
	case store.Stopping:
		b.endGrace(r)
	case store.Joining:
		if err := b.load(b.LiveShardIDs(r.JobID, r.ID)); err != nil {
			return err
		}
		b.abort(r, job.TimedOut, "the workflow did not end within "+limit)
	default:
		// It may have ended in time. But one sick node must not put that off for ever, while this one could have taken the result.
		waitedEnough := r.DueAt > r.AttemptAt+r.job.plan.Timeout.Milliseconds() && b.engine.SteadyFor(resendWait*time.Millisecond)
		if until := b.engine.inDoubtUntil(&r.Run); until > b.now && !waitedEnough {
			b.move(r, store.Running, until)
		} else {
			b.end(r, work.Result{State: job.TimedOut, Text: "no result within " + limit, StillRunning: true})
		}
	}
	return nil
}

// admitDeferred puts the runs whose time has come to the overlap rule. It loads one more, which has the next timer.
func (b *Batch) admitDeferred(j *jobState) error {
	if j.DeferredRuns == 0 {
		return nil
	}
	due, err := b.CountDue(j.JobID, store.Deferred, b.now, max(1, rowsPerBatch-len(b.runs)))
	if err != nil {
		return err
	}
	head := store.Head{N: j.toLoad(store.Deferred, j.was.DeferredRuns, due+1), Of: j.was.DeferredRuns}
	if err := b.load(b.FirstIDs(store.Deferred, map[int64]store.Head{j.JobID: head})); err != nil {
		return err
	}
	// The last one loaded stays, even if it is due: its timer brings the next batch.
	for n, r := range j.inPhase(store.Deferred) {
		if r.DueAt > b.now || int64(n) == due {
			break
		}
		if err := b.admitOrSkip(r, r.ScheduledAt, beyondLimit); err != nil {
			return err
		}
	}
	return nil
}
