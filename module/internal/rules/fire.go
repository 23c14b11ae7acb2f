package rules

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// lateAfter is how old a due time may be and still simply run, in milliseconds.
	lateAfter = 60_000
	// catchUpLimit bounds the runs that job.LateAll makes for one gap.
	catchUpLimit = 100
)

// fireAll fires what is due. On a node that is behind, each job gets one due time in its turn, so that its runs do not queue behind one another.
func (b *batch) fireAll() {
	b.rewindRecovered()
	most := Never
	if b.Node.Behind {
		most = 1
		if !b.advance.Claimed && !b.advance.Retry {
			return
		}
	}
	for _, j := range b.jobList {
		if b.loadSkipRecords(j) && j.plan.Fault == nil {
			b.fire(j, most)
		}
	}
}

// loadSkipRecords loads the records to which due times may be added.
func (b *batch) loadSkipRecords(j *batchJob) (answered bool) {
	var ids []int64
	for _, c := range j.cursors {
		if c.skipped != 0 && c.due <= b.Now {
			ids = append(ids, c.skipped)
		}
	}
	return b.loadByID(ids...)
}

// fire turns some of the job's due times into runs or records, oldest first.
func (b *batch) fire(j *batchJob, most int64) {
	for ; most > 0 && b.addedRows < RowsPerBatch; most-- {
		i, firesAt := j.nextFiring()
		if firesAt > b.Now {
			return
		}
		t, c := j.plan.Tables[i], &j.cursors[i]
		missed, reason := b.countMissed(j.plan, t, c)
		if missed > 0 {
			b.miss(j, t, c, missed, reason)
		} else {
			b.fireNext(j, t, c, firesAt)
		}
	}
}

// fireNext makes a run of a schedule's next due time, or records why not.
func (b *batch) fireNext(j *batchJob, t *timetable.Table, c *cursor, firesAt int64) {
	due := c.due
	j.pass(t, c, due, 1)
	if t.Delay > 0 && c.due != ended {
		c.due = afterRun
	}
	if b.droppedFromCode(j.plan) && !b.mayAwaitReturn(j.plan, c) {
		b.missUndeclared(j, t, c, due)
		return
	}
	b.supersede(j)
	refusal := b.applyOverlapPolicy(j, job.CauseSchedule, withinLimit)
	if refusal != "" {
		b.skipDueTime(j, t, c, due, refusal)
		return
	}
	r := b.add(j, Run{Slot: t.Slot, ScheduledAt: due, Cause: job.CauseSchedule})
	if firesAt > due {
		r.EligibleAt = firesAt
	}
	r.setParams(*cmp.Or(t.Params, &j.plan.params), j.plan.VerbatimParams)
	b.enqueue(r, due)
	c.skipped = 0
}

// skipDueTime lets the due times that are skipped in a row share one record.
func (b *batch) skipDueTime(j *batchJob, t *timetable.Table, c *cursor, due int64, reason Reason) {
	record := b.runs[c.skipped]
	if record != nil && record.State == job.Skipped {
		b.addDueTime(record)
	} else {
		c.skipped = b.record(j, t.Slot, due, 1, job.Skipped, reason)
	}
	b.startDelay(j, t.Slot)
}

func (b *batch) addDueTime(record *run) {
	record.DueTimes++
	record.EndedAt = b.Now
}

// lateRuns is how many of a schedule's late due times still run.
func (p *Plan) lateRuns() int64 {
	switch p.Late {
	case job.LateSkip:
		return 0
	case job.LateAll:
		return catchUpLimit
	default:
		return 1
	}
}

// countMissed returns how many due times from the cursor on will not run, and why.
func (b *batch) countMissed(p *Plan, t *timetable.Table, c *cursor) (missed int64, reason Reason) {
	olderThan := func(age int64) int64 {
		until := b.Now - age - t.MaxJitter - 1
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
	switch p.Late {
	case job.LateSkip:
		return missed, tooOldReason
	case job.LateAll:
		return missed, ranHundredReason
	default:
		return missed, ranLatestReason
	}
}

// miss records a schedule's next due times as too late to run.
func (b *batch) miss(j *batchJob, t *timetable.Table, c *cursor, missed int64, reason Reason) {
	first := time.UnixMilli(c.due).In(t.Zone)
	recordID := b.passOver(j, t, c, missed, b.Now, job.Missed, reason)
	b.alert(j, job.AlertMissed, recordID, missed, reason.String())
	b.warn(j, Warning{Text: fmt.Sprintf("%d due times were missed, from %s on", missed, first)})
}

// passOver records a schedule's next n due times, none of which is after until, and returns the record's id.
func (b *batch) passOver(j *batchJob, t *timetable.Table, c *cursor, n, until int64, state job.State, reason Reason) int64 {
	recordID := b.record(j, t.Slot, c.due, n, state, reason)
	c.skipped = 0
	j.pass(t, c, t.Skip(c.due, n-1, until), n)
	if t.Delay > 0 && c.due != ended {
		c.due = t.First(b.Now)
	}
	return recordID
}

// startDelay starts a fixed delay, now that its run is over.
func (b *batch) startDelay(j *batchJob, slot int64) {
	i := j.plan.schedule(slot)
	if i >= 0 && j.cursors[i].due == afterRun {
		j.cursors[i].due = j.plan.Tables[i].First(max(b.Now, j.FiredAt))
	}
}
