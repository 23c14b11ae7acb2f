package rules

import (
	"slices"

	"github.com/belfryhq/belfry/module/job"
)

// A run that has been promised, and whose caller can no longer be refused, may wait beyond the job's max_waiting.
type queueLimit bool

const (
	withinLimit queueLimit = true
	beyondLimit queueLimit = false
)

// applyOverlapPolicy makes room for a new run, or returns why there is none.
// Backfilled runs are in nobody's way: a new run waits for one at most.
func (b *batch) applyOverlapPolicy(j *batchJob, cause job.Cause, limit queueLimit) (refusal Reason) {
	p := j.plan
	if p.perInstance() && p.Overlap == job.OverlapSkip && b.isBusy(j) {
		b.load(RunsIn{j.JobID, OpenPhases}) // some of them may be on instances that take no work
	}
	switch {
	case p.queues() || !b.isBusy(j):
	case p.Overlap == job.OverlapSkip && p.perInstance():
		return allBusyReason
	case p.Overlap == job.OverlapSkip:
		return overlapReason
	case !p.perInstance():
		b.load(RunsIn{j.JobID, AdmittedPhases})
		b.cancelLoaded(j, replacedReason, func(r *run) bool { return !r.IsBackfill && r.Phase != Deferred })
	}
	if limit == beyondLimit {
		return ""
	}
	return b.checkQueue(j, cause)
}

func (p *Plan) queues() bool { return p.Overlap != job.OverlapSkip && p.Overlap != job.OverlapReplace }

// isBusy reports whether a new run would find no place.
func (b *batch) isBusy(j *batchJob) bool {
	unfinished := j.AdmittedRuns() - j.BackfillRuns
	switch {
	case !j.plan.perInstance():
		return unfinished > 0
	case j.plan.sharded():
		return false
	}
	unfinished -= b.countOutOfTheWay(j)
	return unfinished > 0 && unfinished >= b.countInstances(j.plan, unfinished+1)
}

// checkQueue returns a refusal if max_waiting is reached.
func (b *batch) checkQueue(j *batchJob, cause job.Cause) (refusal Reason) {
	limit := j.plan.maxWaiting(cause)
	if j.waitingAhead(cause) >= limit && j.hasPlace() && j.unserved {
		b.dispatch([]*batchJob{j}) // runs that this batch can start are not waiting
	}
	if j.waitingAhead(cause) < limit {
		return ""
	}
	refusal = queueFullReason.With(j.waitingAhead(cause), limit)
	b.alert(j, job.AlertQueueFull, 0, 1, refusal.String())
	return refusal
}

// waitingAhead counts the runs that are held against a new one. Callers cannot crowd out the job's own due times.
func (j *batchJob) waitingAhead(cause job.Cause) int64 {
	if cause == job.CauseSchedule {
		return j.QueuedDueTimes
	}
	return j.QueuedRuns - j.QueuedBackfillRuns
}

// enqueue has a run wait for a place. position orders the queue, and is normally the present time.
func (b *batch) enqueue(r *run, position int64) {
	r.State = job.Waiting
	if r.Number == 0 {
		r.AttemptID = r.ID
		r.Number = 1
	}
	if position > r.ScheduledAt && !r.IsBackfill {
		r.EligibleAt = position
	}
	b.move(r, Queued, position)
	b.setDeadlines(r)
	if r.job.StalledOn == 0 {
		r.job.unserved = true
	}
}

// postpone has a run wait for its scheduled time.
func (b *batch) postpone(r *run) {
	r.State = job.Waiting
	b.move(r, Deferred, r.ScheduledAt)
}

// admitOrSkip is for a run that exists whatever the overlap rule says.
func (b *batch) admitOrSkip(r *run, position int64, limit queueLimit) {
	if r.job.IsDeleted() {
		b.cancel(r, deletedReason)
		return
	}
	r.EligibleAt = max(position, r.ScheduledAt)
	if r.startBy() < b.Now { // it must not replace another
		b.drop(r, job.Missed, r.job.plan.tooLate())
		return
	}
	refusal := b.applyOverlapPolicy(r.job, r.Cause, limit)
	if refusal != "" {
		b.finishAs(r, job.Skipped, refusal)
		return
	}
	b.enqueue(r, position)
}

// CheckCause returns why a job will not be started by a cause, or nil.
func CheckCause(ref job.Ref, d *job.Definition, cause job.Cause) error {
	if len(d.Causes) == 0 || slices.Contains(d.Causes, cause) {
		return nil
	}
	return job.Errorf(job.ErrRefused, "job %s may be started only by %v, not by %s", ref, d.Causes, cause)
}

// refuses returns why a job takes no run of that cause, or nil. The job may be nil.
func (j *batchJob) refuses(cause job.Cause) error {
	if err := j.refusesAll(); err != nil {
		return err
	}
	return CheckCause(j.plan.Ref, j.plan.Definition, cause)
}

// refusesRepair is refuses for a rerun or a backfill. A job's causes can keep only people in a browser from those.
func (j *batchJob) refusesRepair(by job.Cause) error {
	if by == job.CauseConsole {
		return j.refuses(by)
	}
	return j.refusesAll()
}

func (j *batchJob) refusesAll() error {
	switch {
	case j == nil || j.IsDeleted():
		return ErrJobDeleted()
	case j.plan.Fault != nil:
		return j.plan.unavailable()
	case j.Halt&Retired != 0:
		return job.Errorf(job.ErrRefused, "job %s is retired: no instance declares it any more", j.plan.Ref)
	}
	return nil
}
