// Package timetable works out a schedule's due times. It is pure: instants go
// in and out as milliseconds since the epoch, and zero means none.
package timetable

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/cron"
)

const (
	// horizon is the end of 2099, where cron expressions end too.
	horizon int64 = 4102444799999
	// noStart is not zero, because the epoch is a natural start for a fixed rate.
	noStart int64 = -1 << 62
)

// Table is a job.Schedule, ready to be asked.
type Table struct {
	// Slot identifies the schedule within its job, across edits that leave its rhythm alone. It is negative.
	Slot   int64
	Zone   *time.Location
	Params *string
	// Times limits the number of due times, which the caller counts.
	Times int64
	// Delay is set for a schedule whose next due time follows from the end of its last run.
	Delay     int64
	MaxJitter int64

	// rhythm is what tells rhythms of cron or days apart, beside their text and bounds. Schedules of one rhythm share firstSlot.
	rhythm    string
	firstSlot int64

	cron       *cron.Expr
	days       *days
	every, at  int64
	start, end int64
	calendar   *Calendar
}

// First returns the first due time of a schedule that begins now. For a Delay
// schedule that is also the due time after a run that ends now.
func (t *Table) First(now int64) int64 {
	switch {
	case t.Delay > 0 && t.start > now:
		return t.firstOpen(0, now)
	case t.Delay > 0:
		return t.firstOpen(0, now+t.Delay-1)
	case t.start != noStart:
		return t.firstOpen(t.start, now)
	case t.every%1000 == 0:
		return t.firstOpen(now-now%1000, now)
	}
	return t.firstOpen(now, now)
}

// Next returns the due time after the given one.
func (t *Table) Next(due int64) int64 { return t.firstOpen(due, due) }

// Resume returns the first due time after now, in the rhythm of an earlier or later due time.
func (t *Table) Resume(due, now int64) int64 {
	switch {
	case due == 0 || t.Delay > 0 && due <= now:
		return t.First(now)
	case t.Delay > 0:
		return t.firstOpen(0, due-1)
	}
	return t.firstOpen(due, now)
}

// Holds reports whether a due time worked out earlier is still one.
func (t *Table) Holds(due int64) bool {
	open, _ := t.stretch(due)
	return open && due >= t.start && t.candidate(due, due-1) == due
}

// stretch says whether the calendar allows an instant, and the first instant for which that may differ.
func (t *Table) stretch(at int64) (open bool, until int64) {
	if t.calendar == nil {
		return true, horizon + 1
	}
	return t.calendar.stretch(t.calendar.dateOf(at, t.Zone), at)
}

// firstOpen returns the first due time after an instant. A fixed rate is counted from beat.
func (t *Table) firstOpen(beat, after int64) int64 {
	due := t.candidate(beat, max(after, t.start-1))
	if t.calendar == nil {
		return due
	}
	// Days whose first candidates share a clock time share the rest. So once the
	// excluded hours have swallowed one such day, the others take a step each.
	barren := int64(-1)
	for due != 0 {
		d := t.calendar.dateOf(due, t.Zone)
		clock := due - d.midnight
		if !d.open || clock == barren {
			due = t.candidate(beat, d.end-1)
			continue
		}
		for due != 0 && due < d.end {
			open, until := t.calendar.stretch(d, due)
			if open {
				return due
			}
			due = t.candidate(beat, until-1)
		}
		if d.plain {
			barren = clock
		}
	}
	return 0
}

// candidate is firstOpen without the start and the calendar.
func (t *Table) candidate(beat, after int64) (due int64) {
	switch {
	case t.cron != nil:
		if next, ok := t.cron.Next(t.in(after)); ok {
			due = next.UnixMilli()
		}
	case t.days != nil:
		due = t.nextDay(after)
	case t.every > 0:
		due = beat + (floorDiv(after-beat, t.every)+1)*t.every
	case t.Delay > 0:
		due = after + 1
	case t.at > after:
		due = t.at
	}
	if due > t.end {
		return 0
	}
	return due
}

func (t *Table) in(at int64) time.Time { return time.UnixMilli(at).In(t.Zone) }

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// Count returns the number of due times from one of them up to and including
// until. Its cost grows with the days between them, not with the count.
func (t *Table) Count(due, until int64) int64 {
	switch {
	case due > until:
		return 0
	case t.cron == nil && t.days == nil && t.every == 0:
		return 1
	}
	return 1 + t.countBetween(due, due, until)
}

func (t *Table) countBetween(beat, after, until int64) (n int64) {
	for until = min(until, t.end); after < until; {
		open, edge := t.stretch(after + 1)
		last := min(edge-1, until)
		switch {
		case open && t.cron != nil:
			n += t.cron.Count(t.in(after), t.in(last))
		case open && t.days != nil:
			n += t.countDaysBetween(after, last)
		case open:
			n += floorDiv(last-beat, t.every) - floorDiv(after-beat, t.every)
		}
		after = last
	}
	return n
}

// Skip returns the due time n steps after the given one, which the caller knows to be no later than until.
func (t *Table) Skip(due, n, until int64) int64 {
	if n == 0 {
		return due
	}
	after := due
	for n > 1 && until-after > 1 {
		middle := after + (until-after)/2
		if passed := t.countBetween(due, after, middle); passed < n {
			after, n = middle, n-passed
		} else {
			until = middle
		}
	}
	return t.firstOpen(due, after)
}

// FiresAt returns when a due time of the given job should fire: a jitter
// later, which is the same on every node and for every retry of the claim.
func (t *Table) FiresAt(jobID, due int64) int64 {
	if t.MaxJitter == 0 {
		return due
	}
	return due + int64(rand.NewPCG(uint64(jobID), uint64(due)).Uint64()%uint64(t.jitterRoom(due)))
}

// jitterRoom returns how much of the jitter lies before the schedule's end, and before the next time that its calendar excludes.
func (t *Table) jitterRoom(due int64) int64 {
	limit := min(due+t.MaxJitter, t.end+1)
	for at := due; at < limit; {
		open, until := t.stretch(at)
		if !open {
			limit = at
		}
		at = until
	}
	return max(1, limit-due)
}

// Before returns an instant before a due time, and not before the one that precedes it. It is on the beat of a fixed rate.
func (t *Table) Before(due int64) int64 { return max(0, due-max(1, t.every)) }

// Last returns the last of n due times, of which the first is given.
func (t *Table) Last(first, n int64) int64 { return t.Skip(first, max(0, n-1), t.end) }

// Successors returns, for each of a job's former schedules, the index of the one that
// carries on from it, or -1. That has the same rhythm and, if there are several, the same settings.
func Successors(former, now []*Table) []int {
	successors, taken := slices.Repeat([]int{-1}, len(former)), make([]bool, len(now))
	for _, alike := range []func(a, b *Table) bool{sameSettings, sameParams, sameRhythm} {
		for i, was := range former {
			for n, t := range now {
				if successors[i] < 0 && !taken[n] && alike(was, t) {
					successors[i], taken[n] = n, true
				}
			}
		}
	}
	return successors
}

func sameRhythm(a, b *Table) bool { return a.firstSlot == b.firstSlot }

func sameParams(a, b *Table) bool { return sameRhythm(a, b) && reflect.DeepEqual(a.Params, b.Params) }

func sameSettings(a, b *Table) bool { return sameParams(a, b) && a.Times == b.Times && a.end == b.end }
