package engine

import (
	"cmp"
	"slices"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// A run that has been made may still not start: if it waits beyond start_within or,
// being a due time, if its job is paused, is gone from the code or has had no instance for too long.

// recheckAfter is the least time, in milliseconds, between two uses of the late rule on the same queue.
const recheckAfter = 10_000

// isDueTime reports whether the row is a run that nobody but a schedule has asked for.
func (r *run) isDueTime() bool { return r.Cause == job.CauseSchedule && r.ParentID == 0 && r.Redo == 0 }

func (r *run) eligibleAt() int64 { return max(r.EligibleAt, r.ScheduledAt) }

// startBy returns the last instant at which the run may start. Backfills give way, and so have no limit.
func (r *run) startBy() int64 {
	if r.job.plan.StartWithin == 0 || r.Yields {
		return store.Never
	}
	return r.eligibleAt() + r.job.plan.StartWithin.Milliseconds()
}

func (p *plan) tooLate() string {
	return "it did not start within " + p.StartWithin.String() + ", the job's start_within"
}

// checkBy has the job's waiting runs looked at no later than a time.
func (j *jobState) checkBy(at int64) {
	if at < store.Never {
		j.DeadlineAt = min(cmp.Or(j.DeadlineAt, at), at)
	}
}

func (j *jobState) needsCheck(now int64) bool { return j.DeadlineAt != 0 && j.DeadlineAt <= now }

// setDeadlines is for a run that has begun to wait for its start.
func (b *Batch) setDeadlines(r *run) {
	j := r.job
	j.checkBy(r.startBy() + 1)
	switch {
	case !r.isDueTime():
	case j.Halt != 0:
		j.checkBy(b.now)
	case j.NoInstanceSince != 0:
		j.checkBy(max(j.NoInstanceSince, r.eligibleAt()) + lateAfter + 1)
	}
}

// dropOverdue ends the job's waiting runs that may no longer start. If the batch has no space for that, the job still needsCheck.
func (b *Batch) dropOverdue(j *jobState) error {
	readable := j.plan.fault == nil
	if j.Queued+j.Ready == 0 || !readable {
		return nil
	}
	lacking, err := b.lacksInstance(j)
	if err != nil {
		return err
	}
	if lacking && j.NoInstanceSince == 0 {
		j.NoInstanceSince = b.oldestFired(j)
		j.checkBy(j.NoInstanceSince + lateAfter + 1)
	}
	if !lacking && b.isLateRuleInForce(j) {
		j.checkBy(b.now) // once more, before the instance gets the queue
	}
	if j.QueuedDues > 0 && b.retiredForGood(j) {
		j.checkBy(b.now)
	}
	if j.needsCheck(b.now) {
		err = b.checkWaiting(j)
	}
	if !lacking && !j.needsCheck(b.now) {
		j.NoInstanceSince = 0
	}
	return err
}

// isLateRuleInForce spares a backlog the short gap of a deploy.
func (b *Batch) isLateRuleInForce(j *jobState) bool {
	return j.NoInstanceSince != 0 && j.NoInstanceSince+lateAfter < b.now
}

// oldestFired returns the earliest due time that this batch has made a run of, or the present time.
func (b *Batch) oldestFired(j *jobState) int64 {
	oldest := b.now
	for _, r := range j.runs {
		if r.was == nil && r.Phase == store.Queued && r.isDueTime() {
			oldest = min(oldest, r.eligibleAt())
		}
	}
	return oldest
}

// lacksInstance reports whether an instance is all that the job needs, and there is none.
func (b *Batch) lacksInstance(j *jobState) (bool, error) {
	if j.plan.flows() {
		step, err := b.stepWithoutInstance(j)
		return step != nil, err
	}
	return j.plan.needsInstance() && j.hasWork() && b.countInstances(j, 1) == 0, nil
}

func (b *Batch) checkWaiting(j *jobState) error {
	if len(b.runs)-b.added >= rowsPerBatch && j.was != nil && j != b.locked[0] {
		j.DeadlineAt = b.now
		return nil
	}
	more, err := b.loadWaiting(j)
	if err != nil {
		return err
	}
	j.DeadlineAt = 0
	waited := j.Queued + j.Ready
	var late []*run
	for _, r := range j.unstarted() {
		switch {
		case r.startBy() < b.now:
			b.drop(r, job.Missed, j.plan.tooLate())
		case r.isDueTime() && j.Halt&^store.Retired != 0:
			b.drop(r, job.Skipped, pausedReason)
		case r.isDueTime() && b.retiredForGood(j):
			b.drop(r, job.Missed, undeclaredReason)
		case r.isDueTime() && b.isLateRuleInForce(j) && r.eligibleAt()+lateAfter < b.now:
			late = append(late, r)
		}
	}
	b.applyLateRule(j, late)
	b.setNextCheck(j)
	if more && j.Queued+j.Ready < waited { // or the next batch would load the same runs
		j.checkBy(b.now)
	}
	return nil
}

// loadWaiting loads the runs that checkWaiting may end, and the one that has the next deadline. more says that it has left some out.
func (b *Batch) loadWaiting(j *jobState) (more bool, err error) {
	if j.Halt != 0 || j.NoInstanceSince != 0 {
		more, err = b.loadDueTimes(j)
	} else {
		err = b.loadUnstarted(j)
	}
	if err != nil || j.plan.StartWithin == 0 || j.was.Queued == 0 {
		return more, err
	}
	overdue, err := b.CountDue(j.JobID, store.Queued, b.now-j.plan.StartWithin.Milliseconds()-1, rowsPerBatch)
	if err != nil {
		return false, err
	}
	head := store.Head{N: j.toLoad(store.Queued, j.was.Queued, overdue+1), Of: j.was.Queued}
	return more || overdue == rowsPerBatch, b.load(b.FirstIDs(store.Queued, map[int64]store.Head{j.JobID: head}))
}

func (b *Batch) loadUnstarted(j *jobState) error {
	if j.was.Ready == 0 {
		return nil
	}
	return b.load(b.UnstartedIDs(j.JobID, rowsPerBatch))
}

// loadDueTimes loads the oldest due times that wait to start.
func (b *Batch) loadDueTimes(j *jobState) (more bool, err error) {
	err = b.loadUnstarted(j)
	if err != nil || j.was.QueuedDues == 0 {
		return false, err
	}
	ids, err := b.QueuedDueIDs(j.JobID, j.was.QueuedDues)
	left := max(0, len(ids)-rowsPerBatch)
	return left > 0, b.load(ids[left:], err)
}

// unstarted returns the job's loaded runs of which no instance has had any part, oldest first.
func (j *jobState) unstarted() (runs []*run) {
	freshShards := map[*run]int64{}
	for _, r := range j.runs {
		fresh := r.Phase == store.Ready && r.Number == 1
		switch {
		case fresh && r.parent != nil:
			freshShards[r.parent]++
		case fresh || r.Phase == store.Queued:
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
func (b *Batch) applyLateRule(j *jobState, late []*run) {
	later := map[int64]int64{}
	for _, r := range late {
		later[r.Slot]++
	}
	for _, r := range late {
		later[r.Slot]--
		if later[r.Slot] >= j.plan.lateRuns() {
			b.drop(r, job.Missed, "the job had no instance for over a minute")
		}
	}
}

func (b *Batch) setNextCheck(j *jobState) {
	within := j.plan.StartWithin.Milliseconds()
	for _, r := range j.unstarted() {
		j.checkBy(r.startBy() + 1)
		// The runs behind it are not loaded, and may have less jitter.
		if within > 0 && r.Phase == store.Queued && !r.Yields && r.DueAt+within >= b.now {
			j.checkBy(r.DueAt + within + 1)
		}
		lateAt := max(j.NoInstanceSince, r.eligibleAt()) + lateAfter + 1
		if r.isDueTime() && j.NoInstanceSince != 0 && lateAt > b.now {
			j.checkBy(max(lateAt, b.now+recheckAfter))
		}
	}
}

// supersede lets a new due time take the place of the oldest that waits, if the job has no instance
// and no room for both. Otherwise the instance would come back to the oldest, with the latest skipped.
func (b *Batch) supersede(j *jobState) error {
	keepsOne := j.plan.Overlap == job.OverlapSkip || j.plan.Overlap == job.OverlapReplace && j.plan.perInstance()
	full := keepsOne || j.QueuedDues >= j.plan.maxWaiting(job.CauseSchedule)
	if !full || !j.hasWork() {
		return nil
	}
	lacking, err := b.lacksInstance(j)
	if err != nil || !lacking {
		return err
	}
	if !j.duesLoaded {
		if _, err := b.loadDueTimes(j); err != nil {
			return err
		}
		j.duesLoaded = true
	}
	waiting := j.unstarted()
	oldest := slices.IndexFunc(waiting, func(r *run) bool { return r.isDueTime() && (r.Phase == store.Queued || j.Queued == 0) })
	if oldest >= 0 {
		b.drop(waiting[oldest], job.Skipped, "the job had no instance, and a later due time took its place")
	}
	return nil
}

// drop ends a run that has not started. Its shards must be loaded.
func (b *Batch) drop(r *run, state job.State, reason string) {
	r.StartedAt = 0
	if r.isDueTime() {
		r.Dues = 1
	}
	if r.Phase == store.Joining {
		b.abort(r, state, reason)
	} else {
		r.State, r.Result = state, reason
		b.finish(r)
	}
	if state == job.Missed {
		b.alert(r.job, job.AlertMissed, r.ID, 1, reason)
	}
}
