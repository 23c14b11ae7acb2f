package engine

import (
	"slices"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

const undeclaredReason = "no running instance declares the job or has its handler"

// droppedFromCode tells a job that a deploy has removed from one whose executor is merely down.
func (b *Batch) droppedFromCode(p *plan) bool {
	if p.undeclaredAt == 0 {
		return false
	}
	x := b.fleet.Executor(p.executorID)
	if x == nil {
		return false
	}
	staying := func(i *Instance) bool { return !i.Stopping }
	return slices.ContainsFunc(x.Instances, staying) && !slices.ContainsFunc(x.Instances, p.suits)
}

// retiredForGood is false while the whole executor is down, since the job may come back with it.
func (b *Batch) retiredForGood(j *jobState) bool {
	return j.Halt&store.Retired != 0 && b.droppedFromCode(j.plan)
}

// mayAwaitReturn lets a due time wait for a replica that may only be restarting, if no other would pile up behind it.
// The cursor has passed that due time.
func (b *Batch) mayAwaitReturn(p *plan, c *cursor) bool {
	nextComesSoon := 0 < c.due && c.due <= b.now+lateAfter
	return b.now <= p.undeclaredAt+lateAfter && !nextComesSoon
}

// missUndeclared records a due time of a job that was dropped, which would otherwise run at a rollback. Only the first in a row alerts.
func (b *Batch) missUndeclared(j *jobState, t *timetable.Table, c *cursor, due int64) {
	record := b.runs[c.skipped]
	if record != nil && record.Result == undeclaredReason {
		record.Dues, record.EndedAt = record.Dues+1, b.now
	} else {
		c.skipped = b.record(j, t.Slot, due, 1, job.Missed, undeclaredReason)
		b.alert(j, job.AlertMissed, c.skipped, 1, undeclaredReason)
	}
	b.rearm(j, t.Slot)
}
