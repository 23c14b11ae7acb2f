package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/timetable"
)

// cursor is how far a schedule has come. A job has one for each, in the schedules' order.
type cursor struct {
	// due is the next due time, or ended, or afterRun.
	due int64
	// fired is counted only for a schedule with a limit.
	fired int64
	// skipped is the record of the latest due time, if that was skipped. Those that follow it are added to it.
	skipped int64
	// last is kept for a schedule that has ended. No due time came after it, and a fixed rate can be counted from it.
	last int64
}

const (
	ended = 0
	// afterRun is a fixed delay's cursor while its run goes on.
	afterRun = -1
)

// parseCursors returns none if the text is damaged.
func parseCursors(text string) (cursors []cursor) {
	for part := range strings.FieldsSeq(text) {
		var c cursor
		for _, field := range []*int64{&c.due, &c.fired, &c.skipped, &c.last} {
			number, rest, more := strings.Cut(part, ":")
			value, err := strconv.ParseInt(number, 10, 64)
			if err != nil || value < afterRun {
				return nil
			}
			*field = value
			part = rest
			if !more {
				break
			}
		}
		cursors = append(cursors, c)
	}
	return cursors
}

func formatCursors(cursors []cursor) string {
	var text []byte
	for i, c := range cursors {
		if i > 0 {
			text = append(text, ' ')
		}
		text = strconv.AppendInt(text, c.due, 10)
		switch {
		case c.due == ended && c.last != 0:
			text = fmt.Appendf(text, ":%d:%d:%d", c.fired, c.skipped, c.last)
		case c.fired != 0 || c.skipped != 0:
			text = fmt.Appendf(text, ":%d:%d", c.fired, c.skipped)
		}
	}
	return string(text)
}

// NextDue returns the job's next due time, or zero.
func (j *JobState) NextDue() (next int64) {
	for _, c := range parseCursors(j.Cursors) {
		if j.Halt == 0 && c.due > 0 && (next == 0 || c.due < next) {
			next = c.due
		}
	}
	return next
}

// NextDueTimes returns the next n due times of a job's schedules, each in its zone. Without a state, the schedules begin now.
// A fixed delay has at most one, since the rest depend on its runs.
func NextDueTimes(tables []*timetable.Table, state *JobState, now int64, n int) (times []time.Time) {
	var cursors []cursor
	if state != nil {
		if state.Halt != 0 {
			return nil
		}
		cursors = parseCursors(state.Cursors)
	}
	for i, t := range tables {
		from := cursor{due: t.First(now)}
		if len(cursors) == len(tables) { // or the job was edited between the two reads
			from = cursors[i]
		}
		times = append(times, from.dueTimes(t, n)...)
	}
	slices.SortStableFunc(times, time.Time.Compare)
	return times[:min(n, len(times))]
}

func (c cursor) dueTimes(t *timetable.Table, n int) (times []time.Time) {
	if t.Delay > 0 {
		n = 1
	}
	for c.due > 0 && len(times) < n {
		times = append(times, time.UnixMilli(c.due).In(t.Zone))
		c.moveTo(t, t.Next(c.due), 1)
	}
	return times
}

// nextFiring returns the schedule that fires first, and when.
func (j *batchJob) nextFiring() (schedule int, firesAt int64) {
	firesAt = Never
	for i, t := range j.plan.Tables {
		due := j.cursors[i].due
		if j.Halt == 0 && due > 0 && t.FiresAt(j.JobID, due) < firesAt {
			schedule, firesAt = i, t.FiresAt(j.JobID, due)
		}
	}
	return schedule, firesAt
}

// count returns the number of due times from the cursor up to until.
func (c *cursor) count(t *timetable.Table, until int64) int64 {
	if c.due <= 0 {
		return 0
	}
	n := t.Count(c.due, until)
	if t.Times > 0 {
		n = min(n, t.Times-c.fired)
	}
	return n
}

// pass moves a cursor beyond n due times, the last of which is given.
func (j *batchJob) pass(t *timetable.Table, c *cursor, last, n int64) {
	j.FiredAt = max(j.FiredAt, last)
	c.moveTo(t, t.Next(last), n)
}

func (c *cursor) moveTo(t *timetable.Table, due, passed int64) {
	if t.Times > 0 {
		c.fired += passed
	}
	if due == ended || c.spent(t) {
		c.last = t.Last(c.due, passed)
		due = ended
	}
	c.due = due
}

// fit adapts the cursor to its schedule's new bounds.
func (c *cursor) fit(t *timetable.Table, now int64) {
	due := c.due
	switch {
	case c.spent(t):
		due = ended
	case c.due == ended || c.due > now:
		due = t.Resume(c.anchor(), now)
	}
	if due == ended && c.due > 0 {
		c.last = t.Before(c.due)
	}
	c.due = due
}

// spent reports whether the schedule has had all its times.
func (c *cursor) spent(t *timetable.Table) bool { return t.Times > 0 && c.fired >= t.Times }

// anchor returns a time from which a fixed rate is counted, or zero.
func (c *cursor) anchor() int64 {
	if c.due > 0 {
		return c.due
	}
	return c.last
}
