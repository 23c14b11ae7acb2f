package rules

import (
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

// Define gives a job a new plan. A schedule whose rhythm is the same carries on where it was; others start from now.
type Define struct{ Plan *Plan }

func (e Define) applyTo(b *batch, j *batchJob) error {
	switch {
	case e.Plan.Fault == nil:
		b.repairCursors(j)
		b.replan(j, e.Plan)
	case j.plan.Fault != nil: // the nodes that can read it must see the change
		j.DefinitionVersion = e.Plan.Version
	default:
		return e.Plan.Fault
	}
	return nil
}

func (b *batch) replan(j *batchJob, p *Plan) {
	cursors := b.carryCursors(j, p)
	// No due time may come twice, even if this node's clock is a little behind the last one's.
	now := max(b.Now, j.FiredAt)
	for i, t := range p.Tables {
		cursors[i].fit(t, now)
	}
	if j.ActiveRuns > 0 && p.Alerts.SlowAfter != j.plan.Alerts.SlowAfter {
		j.SlowAt = 1 // so that every live run is looked at again
	}
	if p.StartWithin != j.plan.StartWithin || p.Late != j.plan.Late {
		j.checkBy(b.Now)
	}
	j.plan = p
	j.cursors = cursors
	j.DefinitionVersion = p.Version
}

// carryCursors returns a cursor for each of a new plan's schedules: that of the schedule which it continues, if any.
func (b *batch) carryCursors(j *batchJob, p *Plan) []cursor {
	cursors := make([]cursor, len(p.Tables))
	for i, n := range timetable.Successors(j.plan.Tables, p.Tables) {
		t, c := j.plan.Tables[i], &j.cursors[i]
		// In another slot, a past due time may have been taken, and no run's end would be heard of.
		moved := n < 0 || p.Tables[n].Slot != t.Slot
		if moved || c.due > 0 && !p.Tables[n].Holds(c.due) {
			b.skipOverdue(j, t, c, editedReason)
		}
		if moved && c.due == afterRun {
			c.due = ended
		}
		if n >= 0 {
			cursors[n] = *c
		}
	}
	return cursors
}

// skipOverdue records the due times up to now as skipped, and moves the cursor past them.
func (b *batch) skipOverdue(j *batchJob, t *timetable.Table, c *cursor, reason Reason) {
	if c.due <= 0 || c.due > b.Now {
		return
	}
	skipped := c.count(t, b.Now)
	b.record(j, t.Slot, c.due, skipped, job.Skipped, reason)
	j.FiredAt = max(j.FiredAt, b.Now)
	c.skipped = 0
	c.moveTo(t, t.Resume(c.due, b.Now), skipped)
}

func (b *batch) skipAllOverdue(j *batchJob, reason Reason) {
	for i, t := range j.plan.Tables {
		b.skipOverdue(j, t, &j.cursors[i], reason)
	}
}

// HaltJob stops a job's schedules for a reason, and has its due times that wait to start looked at. Deleting cancels its runs.
type HaltJob struct{ Reason Halt }

func (e HaltJob) applyTo(b *batch, j *batchJob) error {
	j.Halt |= e.Reason
	if e.Reason == Deleted {
		j.forgetFailures()
	}
	switch {
	case j.LiveRuns() == 0:
	case e.Reason == Deleted:
		b.cancelForDeletion(j)
	default:
		j.checkBy(b.Now)
		b.dropOverdue(j)
	}
	return nil
}

// ResumeJob takes reasons for a halt away. With none left, the schedules go on from now,
// except that nobody chose a retirement, so its due times are left to the late rule.
type ResumeJob struct{ Reasons Halt }

func (e ResumeJob) applyTo(b *batch, j *batchJob) error {
	if j.Halt&e.Reasons == 0 {
		return nil
	}
	b.repairCursors(j)
	if j.plan.Fault != nil && e.Reasons != Retired { // the due times of the pause would be run
		return j.plan.unavailable()
	}
	j.Halt &^= e.Reasons
	j.Failures = 0
	if j.Halt == 0 && e.Reasons != Retired {
		b.skipAllOverdue(j, pausedReason)
	}
	return nil
}
