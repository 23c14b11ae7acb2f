package rules

import (
	"cmp"
	"slices"

	"github.com/belfryhq/belfry/module/job"
)

// A run that has been made may still not start: if it waits beyond start_within or,
// being a due time, if its job is paused, is gone from the code or has had no instance for too long.

// recheckAfter is the least time, in milliseconds, between two uses of the late rule on the same queue.
const recheckAfter = 10_000

// startBy returns the last instant at which the run may start. Backfills give way, and so have no limit.
func (r *run) startBy() int64 {
	if r.job.plan.StartWithin == 0 || r.IsBackfill {
		return Never
	}
	return r.eligibleAt() + r.job.plan.StartWithin.Milliseconds()
}

// lateAt returns when the late rule reaches a due time whose job has no instance.
func (r *run) lateAt() int64 { return max(r.job.NoInstanceSince, r.eligibleAt()) + lateAfter + 1 }

func (p *Plan) tooLate() Reason {
	return startWithinReason.With(p.StartWithin)
}

// checkBy has the job's waiting runs looked at no later than a time.
func (j *batchJob) checkBy(at int64) {
	if at < Never {
		j.DeadlineAt = min(cmp.Or(j.DeadlineAt, at), at)
	}
}

func (j *batchJob) needsCheck(now int64) bool { return j.DeadlineAt != 0 && j.DeadlineAt <= now }

// setDeadlines is for a run that has begun to wait for its start.
func (b *batch) setDeadlines(r *run) {
	j := r.job
	j.checkBy(r.startBy() + 1)
	switch {
	case !r.isDueTime():
	case j.Halt != 0:
		j.checkBy(b.Now)
	case j.NoInstanceSince != 0:
		j.checkBy(r.lateAt())
	}
}

func (b *batch) dropAllOverdue() {
	for _, j := range b.jobList {
		b.dropOverdue(j)
	}
}

// dropOverdue ends the job's waiting runs that may no longer start. If the batch has no space for that, the job still needsCheck.
func (b *batch) dropOverdue(j *batchJob) {
	if j.QueuedRuns+j.ReadyRuns == 0 || j.plan.Fault != nil || j.IsDeleted() {
		return
	}
	lacking := b.lacksInstance(j)
	if lacking && j.NoInstanceSince == 0 {
		j.NoInstanceSince = b.oldestFired(j)
		j.checkBy(j.NoInstanceSince + lateAfter + 1)
	}
	if !lacking && b.isLateRuleInForce(j) {
		j.checkBy(b.Now) // once more, before the instance gets the queue
	}
	if j.QueuedDueTimes > 0 && b.retiredForGood(j) {
		j.checkBy(b.Now)
	}
	if j.needsCheck(b.Now) {
		b.checkWaiting(j)
	}
	if !lacking && !j.needsCheck(b.Now) {
		j.NoInstanceSince = 0
	}
}

// isLateRuleInForce spares a backlog the short gap of a deploy.
func (b *batch) isLateRuleInForce(j *batchJob) bool {
	return j.NoInstanceSince != 0 && j.NoInstanceSince+lateAfter < b.Now
}

// oldestFired returns the earliest due time that this batch has made a run of, or the present time.
func (b *batch) oldestFired(j *batchJob) int64 {
	oldest := b.Now
	for _, r := range j.runs {
		if r.was == nil && r.Phase == Queued && r.isDueTime() {
			oldest = min(oldest, r.eligibleAt())
		}
	}
	return oldest
}

// lacksInstance reports whether an instance is all that the job needs, and there is none.
func (b *batch) lacksInstance(j *batchJob) bool {
	return b.stepWithoutInstance(j) != nil || j.hasWork() && b.lacksInstanceFor(j.plan)
}

func (b *batch) checkWaiting(j *batchJob) {
	if b.checkedRows >= RowsPerBatch {
		j.DeadlineAt = b.Now
		return
	}
	var more bool
	if !b.complete(func() { more = b.loadWaiting(j) }) {
		return
	}
	j.DeadlineAt = 0
	waited := j.QueuedRuns + j.ReadyRuns
	var late []*run
	for _, r := range j.unstarted() {
		switch {
		case r.startBy() < b.Now:
			b.drop(r, job.Missed, j.plan.tooLate())
		case !r.isDueTime():
		case j.Halt&^Retired != 0:
			b.drop(r, job.Skipped, pausedReason)
		case b.retiredForGood(j):
			b.drop(r, job.Missed, undeclaredReason)
		case b.isLateRuleInForce(j) && r.eligibleAt()+lateAfter < b.Now:
			late = append(late, r)
		}
	}
	b.applyLateRule(j, late)
	b.setNextCheck(j)
	if more && j.QueuedRuns+j.ReadyRuns < waited { // or the next batch would load the same runs
		j.checkBy(b.Now)
	}
}

// loadWaiting loads the runs that checkWaiting may end, and the one that has the next deadline. more says that it has left some out.
func (b *batch) loadWaiting(j *batchJob) (more bool) {
	b.loadUnstarted(j)
	b.checkedRows += j.was.ReadyRuns
	if j.Halt != 0 || j.NoInstanceSince != 0 {
		b.loadQueuedDueTimes(j)
		b.checkedRows += j.was.QueuedDueTimes
		more = j.was.QueuedDueTimes > RowsPerBatch
	}
	if j.plan.StartWithin == 0 || j.was.QueuedRuns == 0 {
		return more
	}
	overdue, answered := b.ask(CountDue{j.JobID, Queued, b.Now - j.plan.StartWithin.Milliseconds() - 1, RowsPerBatch})
	if answered {
		b.loadFirst(j, Queued, j.was.QueuedRuns, overdue.Number+1)
		b.checkedRows += overdue.Number
	}
	return more || overdue.Number == RowsPerBatch
}

func (b *batch) loadUnstarted(j *batchJob) {
	if j.was.ReadyRuns > 0 {
		b.load(UnstartedRuns{j.JobID})
	}
}

func (b *batch) loadQueuedDueTimes(j *batchJob) {
	if j.was.QueuedDueTimes > 0 {
		b.load(QueuedDueTimes{j.JobID, j.was.QueuedDueTimes})
	}
}

// unstarted returns the job's loaded runs of which no instance has had any part, oldest first.
func (j *batchJob) unstarted() (runs []*run) {
	freshShards := map[*run]int64{}
	for _, r := range j.runs {
		fresh := r.Phase == Ready && r.Number == 1
		switch {
		case fresh && r.parent != nil:
			freshShards[r.parent]++
		case fresh || r.Phase == Queued:
			runs = append(runs, r)
		}
	}
	for r, n := range freshShards {
		if n == r.Shards {
			runs = append(runs, r)
		}
	}
	slices.SortFunc(runs, func(x, y *run) int { return cmp.Or(cmp.Compare(x.ScheduledAt, y.ScheduledAt), cmp.Compare(x.ID, y.ID)) })
	return runs
}

// applyLateRule misses all of each schedule's late runs but the latest that the rule keeps.
func (b *batch) applyLateRule(j *batchJob, late []*run) {
	later := map[int64]int64{}
	for _, r := range late {
		later[r.Slot]++
	}
	for _, r := range late {
		later[r.Slot]--
		if later[r.Slot] >= j.plan.lateRuns() {
			b.drop(r, job.Missed, noInstanceReason)
		}
	}
}

func (b *batch) setNextCheck(j *batchJob) {
	within := j.plan.StartWithin.Milliseconds()
	for _, r := range j.unstarted() {
		j.checkBy(r.startBy() + 1)
		// The runs behind it are not loaded, and may have less jitter.
		if within > 0 && r.Phase == Queued && !r.IsBackfill && r.DueAt+within >= b.Now {
			j.checkBy(r.DueAt + within + 1)
		}
		if r.isDueTime() && j.NoInstanceSince != 0 && r.lateAt() > b.Now {
			j.checkBy(max(r.lateAt(), b.Now+recheckAfter))
		}
	}
}

// supersede lets a new due time take the place of the oldest that waits, if the job has no instance
// and no room for both. Otherwise the instance would come back to the oldest, with the latest skipped.
func (b *batch) supersede(j *batchJob) {
	keepsOne := j.plan.Overlap == job.OverlapSkip || j.plan.Overlap == job.OverlapReplace && j.plan.perInstance()
	full := keepsOne || j.QueuedDueTimes >= j.plan.maxWaiting(job.CauseSchedule)
	if !full || !j.hasWork() || !b.lacksInstance(j) {
		return
	}
	b.loadUnstarted(j)
	b.loadQueuedDueTimes(j)
	waiting := j.unstarted()
	oldest := slices.IndexFunc(waiting, func(r *run) bool { return r.isDueTime() && (r.Phase == Queued || j.QueuedRuns == 0) })
	if oldest >= 0 {
		b.drop(waiting[oldest], job.Skipped, supersededReason)
	}
}

// drop ends a run that has not started. Its shards must be loaded.
func (b *batch) drop(r *run, state job.State, reason Reason) {
	r.StartedAt = 0
	if r.isDueTime() {
		r.DueTimes = 1
	}
	if r.Phase == Joining {
		b.abort(r, state, reason)
	} else {
		b.finishAs(r, state, reason)
	}
	if state == job.Missed {
		b.alert(r.job, job.AlertMissed, r.ID, 1, reason.String())
	}
}
