// Package cron parses Quartz, Spring, Unix and Kubernetes cron expressions and
// computes their fire times. The grammar and the daylight-saving rule are described in
// docs/cron.md.
package cron

import (
	"iter"
	"time"
)

// Expr is a parsed expression. It is immutable and safe for concurrent use.
// It fires on whole seconds, from 1970 to the end of 2099.
type Expr struct {
	text    string
	dialect Dialect
	named   bool // the dialect was given, not inferred
	pattern
}

// A pattern is what an expression matches.
type pattern struct {
	seconds, minutes, hours, months set
	years                           yearSet
	monthDays                       monthDays
	weekdays                        weekdays

	eitherDay bool // a day needs to match only one of the two day fields
	realTime  bool // the hour field spans the day, so clock changes get no special care
}

// String returns the text that was parsed.
func (e *Expr) String() string { return e.text }

// Next returns the first fire time strictly after the given time, reading the
// expression in after's location. It reports false if there is none.
func (e *Expr) Next(after time.Time) (time.Time, bool) {
	for s := range e.spans(after, endOfTime) {
		wall, ok := e.firstFrom(s.from)
		if ok && wall < s.to {
			return time.Unix(min(max(wall, s.opens), s.closes)-s.offset, 0).In(after.Location()), true
		}
		if !ok && s.to-s.from > day {
			break // no clock is set back far enough to find another
		}
	}
	return time.Time{}, false
}

// Count returns the number of fire times in (after, until], as repeated calls
// of Next would find them. Its cost grows with the days, not with the count.
func (e *Expr) Count(after, until time.Time) int64 {
	var n int64
	for s := range e.spans(after, min(until.Unix(), endOfTime)) {
		// All the times that a gap skipped fire once, as the span opens or closes.
		if s.opens == s.closes {
			n += min(1, e.countBetween(s.from, s.to))
			continue
		}
		n += min(1, e.countBetween(s.from, s.opens+1))
		n += e.countBetween(max(s.from, s.opens+1), s.closes)
		n += min(1, e.countBetween(s.closes, s.to))
	}
	return n
}

// A span is a stretch of time with one UTC offset. Its bounds are wall times:
// seconds since the local clock read 1970-01-01 00:00.
type span struct {
	offset        int64
	opens, closes int64 // what the clock reads in the stretch's first and last second
	from, to      int64 // the matches in [from, to) fire in it, none before opens or after closes
}

// spans divides the instants in (after, until] at each change of offset. The
// whole daylight-saving rule is here: a fixed-hour expression resumes from the
// latest wall time yet reached, so it catches up after a gap and sits out the
// repeat of an overlap. But a time never moves to another date: one that is
// skipped at the end of its day fires just before the gap.
func (e *Expr) spans(after time.Time, until int64) iter.Seq[span] {
	return func(yield func(span) bool) {
		first := min(max(after.Unix(), -day), endOfTime) + 1
		// Starting a day early notices an overlap that is already under way.
		start, reached := first-day, int64(0)
		for start <= until {
			offset, end := zoneAt(start, after.Location())
			end = min(end, until+1)
			s := e.spanOf(start, end, offset, reached, after.Location())
			if start < first {
				s.from = max(s.from, first+offset)
			}
			if s.from < s.to && end > first && !yield(s) {
				return
			}
			start, reached = end, max(reached, s.to)
		}
	}
}

// spanOf returns the span of the instants in [start, end). reached is the wall time up to which earlier spans have fired.
func (e *Expr) spanOf(start, end, offset, reached int64, loc *time.Location) span {
	s := span{offset: offset, opens: start + offset, closes: end - 1 + offset, from: start + offset, to: end + offset}
	if !e.realTime {
		s.from = max(reached, s.opens-s.opens%day)
		s.to = skippedUntil(end, offset, loc)
	}
	return s
}

// skippedUntil returns the wall time at which an offset ends or, if the clocks then skip the rest of the day, that midnight.
func skippedUntil(end, offset int64, loc *time.Location) int64 {
	wall := end + offset
	if wall%day < day/2 { // no zone skips half a day, except from midnight on
		return wall
	}
	midnight := wall - wall%day + day
	nextOffset, _ := zoneAt(end, loc)
	if end+nextOffset < midnight {
		return wall
	}
	return midnight
}

// zoneAt returns the UTC offset at an instant, and a later instant before which it holds.
func zoneAt(instant int64, loc *time.Location) (offset, end int64) {
	t := time.Unix(instant, 0).In(loc)
	_, seconds := t.Zone()
	_, bound := t.ZoneBounds()
	switch {
	case bound.IsZero():
		end = endOfTime + 1
	case !bound.After(t):
		// Past a zone's table of transitions, the time package ends each year
		// after 365 days, which on a leap year's last day is behind us.
		end = bound.Unix() + day
	default:
		end = bound.Unix()
	}
	return int64(seconds), end
}
