package engine

import (
	"cmp"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// lateAfter is how old a due time may be and still simply run, in milliseconds.
	lateAfter = 60_000
	// catchUpLimit bounds the runs that job.LateAll makes for one gap.
	catchUpLimit = 100
	// rowsPerBatch is about where a batch stops making or loading rows, and leaves the rest to the next.
	rowsPerBatch = 2000
)

// fireAll fires what is due. On a node that is behind, each job gets one due time in its turn, so that its runs do not queue behind one another.
func (b *Batch) fireAll() error {
	b.rewindRecovered()
	dues := store.Never
	if b.engine.behind() {
		if dues = 1; !b.claiming && !b.trying {
			return nil
		}
	}
	var records []int64
	for _, j := range b.locked {
		for _, c := range j.cursors {
			if c.skipped != 0 && c.due <= b.now {
				records = append(records, c.skipped)
			}
		}
	}
	err := b.load(records, nil)
	for _, j := range b.locked {
		if err == nil && j.plan.fault == nil {
			err = b.fire(j, dues)
		}
	}
	return err
}

// fire turns some of the job's due times into runs or records, oldest first.
func (b *Batch) fire(j *jobState, dues int64) error {
	for ; dues > 0 && b.added < rowsPerBatch; dues-- {
		i, firesAt := j.next()
		if firesAt > b.now {
			return nil
		}
		t, c := j.plan.tables[i], &j.cursors[i]
		if b.miss(j, t, c) {
			continue
		}
		due := c.due
		j.pass(t, c, due, 1)
		if t.Delay > 0 && c.due != ended {
			c.due = afterRun
		}
		if b.droppedFromCode(j.plan) && !b.mayAwaitReturn(j.plan, c) {
			b.missUndeclared(j, t, c, due)
			continue
		}
		if err := b.supersede(j); err != nil {
			return err
		}
		refusal, err := b.makeWay(j, job.CauseSchedule, withinLimit)
		if err != nil {
			return err
		}
		if refusal == "" {
			row := store.Run{ID: b.newID(), Slot: t.Slot, ScheduledAt: due, Cause: job.CauseSchedule}
			if firesAt > due {
				row.EligibleAt = firesAt
			}
			b.enqueue(b.add(j, b.withParams(j, row, *cmp.Or(t.Params, &j.plan.params))), due)
			c.skipped = 0
			continue
		}
		if record := b.runs[c.skipped]; record != nil && record.State == job.Skipped {
			record.Dues, record.EndedAt = record.Dues+1, b.now
		} else {
			c.skipped = b.record(j, t.Slot, due, 1, job.Skipped, refusal)
		}
		b.rearm(j, t.Slot)
	}
	return nil
}

// lateRuns is how many of a schedule's late due times still run.
func (p *plan) lateRuns() int64 {
	switch p.Late {
	case job.LateSkip:
		return 0
	case job.LateAll:
		return catchUpLimit
	}
	return 1
}

// countMissed returns how many due times from the cursor on will not run, and why.
func (b *Batch) countMissed(p *plan, t *timetable.Table, c *cursor) (missed int64, reason string) {
	olderThan := func(age int64) int64 {
		until := b.now - age - t.MaxJitter - 1
		if c.due > until {
			return 0
		}
		return c.count(t, until)
	}
	missed = olderThan(lateAfter) - p.lateRuns()
	if p.StartWithin > 0 {
		expired := olderThan(p.StartWithin.Milliseconds())
		if expired > 0 && expired >= missed {
			return expired, p.tooLate()
		}
	}
	reason = "no node got to it within a minute"
	switch {
	case missed <= 0 || p.Late == job.LateSkip:
	case p.Late == job.LateAll:
		reason += "; the latest 100 due times were run"
	default:
		reason += "; the latest due time was run"
	}
	return missed, reason
}

// miss records the due times that are too late to run, and reports whether there were any.
func (b *Batch) miss(j *jobState, t *timetable.Table, c *cursor) bool {
	missed, reason := b.countMissed(j.plan, t, c)
	if missed <= 0 {
		return false
	}
	first := c.due
	c.skipped = 0
	b.alert(j, job.AlertMissed, b.record(j, t.Slot, first, missed, job.Missed, reason), missed, reason)
	j.pass(t, c, t.Skip(first, missed-1, b.now), missed)
	if t.Delay > 0 && c.due != ended {
		c.due = t.First(b.now)
	}
	log := b.engine.jobLog(j.plan)
	b.OnCommit(func() { log.Warnf("%d due times were missed, from %s on", missed, time.UnixMilli(first).In(t.Zone)) })
	return true
}

// rearm starts a fixed delay, now that its run is over.
func (b *Batch) rearm(j *jobState, slot int64) {
	if i := j.plan.schedule(slot); i >= 0 && j.cursors[i].due == afterRun {
		j.cursors[i].due = j.plan.tables[i].First(max(b.now, j.FiredAt))
	}
}
