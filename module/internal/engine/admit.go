package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// maxDeferred bounds a job's runs that wait for a later time.
	maxDeferred    = 100_000
	replacedReason = "replaced by a newer run"
	allBusyReason  = "every instance was busy with an earlier run, and the job's overlap rule is skip"
)

// A run that has been promised, and whose caller can no longer be refused, may wait beyond the job's limit.
type waiting bool

const (
	withinLimit waiting = true
	beyondLimit waiting = false
)

// makeWay applies the overlap rule for a new run, and returns why it will not
// have it. Backfilled runs are in nobody's way: a new run waits for one at most.
func (b *Batch) makeWay(j *jobState, cause job.Cause, limited waiting) (refusal string, err error) {
	if err := b.loadRivals(j); err != nil {
		return "", err
	}
	switch {
	case j.plan.queues() || !b.isBusy(j):
	case j.plan.Overlap == job.OverlapSkip && j.plan.perInstance():
		return allBusyReason, nil
	case j.plan.Overlap == job.OverlapSkip:
		return "the previous run had not ended, and the job's overlap rule is skip", nil
	case !j.plan.perInstance():
		if err := b.cancelAll(j, replacedReason, func(r *run) bool { return !r.Yields && r.Phase != store.Deferred }); err != nil {
			return "", err
		}
	}
	limit := j.plan.maxWaiting(cause)
	full := func() bool { return limited == withinLimit && j.waitingAhead(cause) >= limit }
	if full() && j.hasPlace() && j.unserved {
		// Runs that this batch could start are not waiting.
		if err := b.dispatch([]*jobState{j}); err != nil {
			return "", err
		}
	}
	if full() {
		refusal = fmt.Sprintf("the job's queue is full: %d runs are waiting, and max_waiting is %d", j.waitingAhead(cause), limit)
		b.alert(j, job.AlertQueueFull, 0, 1, refusal)
	}
	return refusal, nil
}

// waitingAhead counts the runs that are held against a new one. Callers cannot crowd out the job's own due times.
func (j *jobState) waitingAhead(cause job.Cause) int64 {
	if cause == job.CauseSchedule {
		return j.QueuedDues
	}
	return j.Queued - j.FillingQueued
}

// enqueue has a run wait for a place. turn is its place in line, normally the present time.
func (b *Batch) enqueue(r *run, turn int64) {
	if r.State = job.Waiting; r.Number == 0 {
		r.AttemptID, r.Number = r.ID, 1
	}
	if turn > r.ScheduledAt && !r.Yields {
		r.EligibleAt = turn
	}
	b.move(r, store.Queued, turn)
	b.setDeadlines(r)
	r.job.unserved = r.job.unserved || r.job.StalledOn == 0
}

// postpone has a run wait for its scheduled time.
func (b *Batch) postpone(r *run) {
	r.State = job.Waiting
	b.move(r, store.Deferred, r.ScheduledAt)
}

// admitOrSkip is for a run that exists whatever the overlap rule says.
func (b *Batch) admitOrSkip(r *run, turn int64, limited waiting) error {
	r.EligibleAt = turn
	if r.startBy() < b.now { // it must not replace another
		b.drop(r, job.Missed, r.job.plan.tooLate())
		return nil
	}
	refusal, err := b.makeWay(r.job, r.Cause, limited)
	if refusal == "" {
		b.enqueue(r, turn)
	} else {
		b.skip(r, refusal)
	}
	return err
}

func (b *Batch) skip(r *run, reason string) {
	r.State, r.Result = job.Skipped, reason
	b.finish(r)
}

// CheckCause returns why a job will not be started by a cause, or nil.
func CheckCause(ref job.Ref, d *job.Definition, cause job.Cause) error {
	if len(d.Causes) == 0 || slices.Contains(d.Causes, cause) {
		return nil
	}
	return job.Errorf(job.ErrRefused, "job %s may be started only by %v, not by %s", ref, d.Causes, cause)
}

// refuses returns why a job takes no run of that cause, or nil. The job may be nil.
func (j *jobState) refuses(cause job.Cause) error {
	if err := j.isClosed(); err != nil {
		return err
	}
	return CheckCause(j.plan.ref, j.plan.Definition, cause)
}

// refusesRepair is refuses for a rerun or a backfill. A job's causes can keep only people in a browser from those.
func (j *jobState) refusesRepair(by job.Cause) error {
	if by == job.CauseConsole {
		return j.refuses(by)
	}
	return j.isClosed()
}

func (j *jobState) isClosed() error {
	switch {
	case j == nil || j.Halt&store.Deleted != 0:
		return job.Errorf(job.ErrNotFound, "the job has been deleted")
	case j.plan.fault != nil:
		return j.plan.unavailable()
	case j.Halt&store.Retired != 0:
		return job.Errorf(job.ErrRefused, "job %s is retired: no instance declares it any more", j.plan.ref)
	}
	return nil
}

// withParams gives a run that brings no parameters the stored ones.
func (b *Batch) withParams(j *jobState, row store.Run, stored string) store.Run {
	if row.Verbatim {
		return row
	}
	return b.fillParams(j, row, stored, j.plan.VerbatimParams)
}

func (b *Batch) fillParams(j *jobState, row store.Run, stored string, verbatim bool) store.Run {
	row.Params, row.Verbatim = stored, verbatim
	if !verbatim {
		scheduled := time.UnixMilli(row.ScheduledAt).In(b.engine.zoneOf(j.plan, &row))
		row.Params, row.Verbatim = expandForRun(stored, runVariables(row.ID, scheduled))
	}
	return row
}
