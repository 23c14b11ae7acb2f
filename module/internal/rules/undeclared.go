package rules

import (
	"slices"

	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

// droppedFromCode tells a job that a deploy has removed from one whose executor is merely down.
func (b *batch) droppedFromCode(p *Plan) bool {
	if p.UndeclaredAt == 0 {
		return false
	}
	instances := b.instancesOf(p)
	staying := func(i *Instance) bool { return !i.Stopping }
	return slices.ContainsFunc(instances, staying) && !slices.ContainsFunc(instances, p.suits)
}

// retiredForGood is false while the whole executor is down, since the job may come back with it.
func (b *batch) retiredForGood(j *batchJob) bool {
	return j.Halt&Retired != 0 && b.droppedFromCode(j.plan)
}

// mayAwaitReturn lets a due time wait for a replica that may only be restarting, if no other would pile up behind it.
// The cursor has passed that due time.
func (b *batch) mayAwaitReturn(p *Plan, c *cursor) bool {
	nextComesSoon := 0 < c.due && c.due <= b.Now+lateAfter
	return b.Now <= p.UndeclaredAt+lateAfter && !nextComesSoon
}

// missUndeclared records a due time of a job that was dropped, which would otherwise run at a rollback. Only the first in a row alerts.
func (b *batch) missUndeclared(j *batchJob, t *timetable.Table, c *cursor, due int64) {
	record := b.runs[c.skipped]
	if record != nil && record.Reason == undeclaredReason {
		b.addDueTime(record)
	} else {
		c.skipped = b.record(j, t.Slot, due, 1, job.Missed, undeclaredReason)
		b.alert(j, job.AlertMissed, c.skipped, 1, undeclaredReason.String())
	}
	b.startDelay(j, t.Slot)
}
