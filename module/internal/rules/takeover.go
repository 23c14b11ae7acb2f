package rules

import "github.com/belfryhq/belfry/module/internal/timetable"

// TakeOver sets why a job that another scheduler has been firing is halted. Its schedule goes on from Due, the first time that
// the other has not fired, so that the late rule accounts for those between. Without such a time it goes on from now.
type TakeOver struct {
	Halt Halt
	Due  int64
}

func (e TakeOver) applyTo(b *batch, j *batchJob) error {
	j.Halt = e.Halt
	for i, t := range j.plan.Tables {
		c := &j.cursors[i]
		switch {
		case i == 0 && e.Due > j.FiredAt && t.Holds(e.Due):
			c.due = e.Due
		case c.due > 0:
			c.due = t.Resume(c.due, max(b.Now, j.FiredAt))
		}
	}
	return nil
}

// TakeOverStopped is TakeOver for a job that was stopped there to be moved, and so has no next time. Its cursor is at the last one
// that was seen there. The other's log shows that it fired nothing from QuietFrom on, or that is zero.
type TakeOverStopped struct {
	Halt      Halt
	QuietFrom int64
}

func (e TakeOverStopped) applyTo(b *batch, j *batchJob) error {
	j.Halt = e.Halt
	if j.Halt != 0 {
		return nil
	}
	for i, t := range j.plan.Tables {
		c := &j.cursors[i]
		switch {
		case i > 0: // it was added here
			b.skipOverdue(j, t, c, pausedReason)
		case b.fitsLastFiring(t, c.due, e.QuietFrom):
			c.due = t.Resume(c.due, max(e.QuietFrom-1, j.FiredAt))
		default:
			b.skipOverdue(j, t, c, movedReason)
		}
	}
	return nil
}

// fitsLastFiring reports whether a last firing just before quietFrom agrees with the schedule, the cursor and the
// clock. A log that was cleared, or read in the wrong zone, would otherwise have due times fire a second time.
func (b *batch) fitsLastFiring(t *timetable.Table, due, quietFrom int64) bool {
	if due <= 0 || quietFrom <= 0 || quietFrom > b.Now+lateAfter {
		return false
	}
	fired := t.Resume(due, quietFrom-lateAfter)
	next := t.Resume(due, quietFrom-1)
	return fired != ended && fired < quietFrom && (next >= due || next == ended)
}
