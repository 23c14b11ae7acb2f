package timetable

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belfryhq/belfry/module/cron"
	"github.com/belfryhq/belfry/module/job"
)

const maxDays = 36_500

// days is a rhythm of whole days at one local time.
type days struct {
	// daily has that time, so cron's rule for skipped and repeated times holds.
	daily *cron.Expr
	// millis is the part of the time that is less than a second.
	millis int64
	// step is the number of days, and first one of the dates, counted from 1970.
	step, first int64
}

// countDays gives the table a rhythm of whole days, from the schedule's start or its anchor.
func (t *Table) countDays(s job.Schedule) error {
	wall, err := cmp.Or(s.Start, s.Anchor, "1970-01-01").Wall(t.Zone)
	if err != nil {
		return job.Invalid("anchor", "%v", err) // the start has been read before
	}
	daily, err := cron.Parse(fmt.Sprintf("%d %d %d * * ?", wall.Second(), wall.Minute(), wall.Hour()))
	t.days = &days{daily: daily, millis: int64(wall.Nanosecond()) / 1e6, step: int64(s.EveryDays), first: dateNumber(wall)}
	if s.Start != "" && dateNumber(t.in(t.start)) > t.days.first {
		t.start -= 1000 // the clocks skip the rest of the start's day, so it is due just before
	}
	t.rhythm = fmt.Sprintln(s.EveryDays, wall.UnixMilli(), s.Zone)
	return err
}

// dateNumber counts the days from 1970 to the date that a time has in its zone.
func dateNumber(t time.Time) int64 {
	_, offset := t.Zone()
	return floorDiv(t.UnixMilli()+int64(offset)*1000, dayMillis)
}

// nextDay returns the first due time of a rhythm of days after an instant.
func (t *Table) nextDay(after int64) int64 {
	if after < t.start && t.start > 0 {
		return t.start // even if it is the second of a repeated time
	}
	at := t.in(after - t.days.millis)
	for {
		next, ok := t.days.daily.Next(at)
		if !ok {
			return 0
		}
		behind := dateNumber(next) - t.days.first
		ahead := (t.days.step - behind%t.days.step) % t.days.step
		if ahead == 0 {
			return next.UnixMilli() + t.days.millis
		}
		// The leap is two days short, so that no change of the clocks makes it too long.
		at = next.Add(time.Duration(max(0, ahead-2)) * 24 * time.Hour)
	}
}

// countDaysBetween returns the number of due times in (after, until], without the calendar.
func (t *Table) countDaysBetween(after, until int64) (n int64) {
	for due := t.nextDay(after); due != 0 && due <= until; due = t.nextDay(due) {
		n++
	}
	return n
}
