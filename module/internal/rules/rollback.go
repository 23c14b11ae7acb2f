package rules

import "github.com/belfryhq/belfry/module/job"

// A database that has been rolled back, or restored from a backup, shows as still to be done what has been done.

// RandomIDs is where the ids begin that a trigger in the host's transaction may get, which say nothing of its age.
const RandomIDs = 1 << 52

// SkipRepeats records as skipped the due times that have fired already, though the jobs' states do not show it.
type SkipRepeats struct{}

func (SkipRepeats) apply(b *batch) error {
	b.skipRepeats()
	return nil
}

func (b *batch) skipRepeats() {
	for _, j := range b.jobList {
		skipped := b.skipFired(j, max(j.lostFiringAt, b.Node.FiredUntil))
		if skipped && j.lostFiringAt > b.Node.RolledBackAt {
			b.out.RolledBack = true
		}
		b.skipRewound(j)
	}
}

// skipFired skips the due times that fire by a given time, and reports whether there were any.
func (b *batch) skipFired(j *batchJob, by int64) (skipped bool) {
	for i, t := range j.plan.Tables {
		c, until := &j.cursors[i], by
		if c.due <= 0 || c.due > by {
			continue
		}
		last := t.Skip(c.due, c.count(t, by)-1, by)
		if t.FiresAt(j.JobID, last) > by { // its jitter had kept it back
			until = last - 1
		}
		skipped = b.skipThrough(j, i, until, firedReason) || skipped
	}
	return skipped
}

// skipRewound skips the due times that come for a second time because the clock went back.
func (b *batch) skipRewound(j *batchJob) {
	from := Never
	for _, c := range j.cursors {
		if 0 < c.due && c.due <= min(b.Now, b.Node.RewoundFrom) {
			from = min(from, c.due)
		}
	}
	if from == Never {
		return
	}
	last, _ := b.ask(LastRewoundRun{j.JobID, from, b.Now})
	for i := range j.plan.Tables {
		b.skipThrough(j, i, last.Number, rewoundReason)
	}
}

// skipThrough skips a schedule's due times up to and including until, and reports whether there were any.
func (b *batch) skipThrough(j *batchJob, schedule int, until int64, reason Reason) bool {
	t, c := j.plan.Tables[schedule], &j.cursors[schedule]
	if c.due > until || j.Halt != 0 || j.plan.Fault != nil {
		return false
	}
	n := c.count(t, until)
	if n > 0 {
		b.passOver(j, t, c, n, until, job.Skipped, reason)
	}
	return n > 0
}

// Unstarted is a row that waits to start an attempt.
type Unstarted struct{ ID, JobID, ParentID, AttemptID int64 }

// EndStarted ends rows that wait to start although they have.
type EndStarted []Unstarted

func (rows EndStarted) apply(b *batch) error {
	for _, row := range rows {
		b.loadByID(row.ID)
	}
	for _, row := range rows {
		r := b.runs[row.ID]
		if r != nil && r.State == job.Waiting && r.Phase != Stopping && r.AttemptID == row.AttemptID {
			b.finishAs(r, job.Lost, startedReason)
		}
	}
	return nil
}

// Restored gives up all of a job's work that may have run since the backup was taken: it skips overdue times, and
// cancels backfills and runs. It fills Replies.Cancelled with the runs that an operator may want to rerun.
type Restored struct {
	// NewIDs is the first id of what was made after the restore, and is spared.
	NewIDs int64
}

func (e Restored) applyTo(b *batch, j *batchJob) error {
	if j.Halt == 0 { // otherwise resuming records them
		b.skipAllOverdue(j, restoredReason)
	}
	b.load(RunsIn{j.JobID, LivePhases})
	mayHaveRun := func(r *run) bool {
		notDue := r.Phase == Deferred && r.DueAt > b.Now
		isNew := e.NewIDs <= r.ID && r.ID < RandomIDs
		return r.parent == nil && !r.State.Final() && !notDue && !isNew
	}
	for _, r := range j.runs {
		if mayHaveRun(r) && r.ReplyTo == 0 { // a step is rerun through its workflow
			b.out.Cancelled = append(b.out.Cancelled, r.ID)
		}
	}
	b.cancelLoaded(j, restoredReason, mayHaveRun)
	backfills, _ := b.ask(RunningBackfills{j.JobID})
	for _, id := range backfills.IDs {
		if id < e.NewIDs {
			b.cancelBackfill(j, id, restoredReason)
		}
	}
	return nil
}
