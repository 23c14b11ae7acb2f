package cron_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/belfryhq/belfry/module/cron"
)

// The seed is fixed so that runs agree. Explore with -rapid.seed=0 -rapid.checks=10000.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A rule is a field's text with its meaning, stated without the package's help.
type rule struct {
	text    string
	matches func(wall time.Time) bool
}

func drawClock(t *rapid.T, size int, read func(time.Time) int) (r rule, wholeRange bool) {
	// Small values and the largest are where clocks change.
	value := rapid.OneOf(rapid.IntRange(0, 3), rapid.Just(size-1), rapid.IntRange(0, size-1))
	a, b, step := value.Draw(t, "a"), value.Draw(t, "b"), rapid.IntRange(1, size-1).Draw(t, "step")
	switch rapid.IntRange(0, 2).Draw(t, "form") {
	case 0:
		return rule{fmt.Sprintf("*/%d", step), func(w time.Time) bool { return read(w)%step == 0 }}, true
	case 1:
		return rule{fmt.Sprintf("%d,%d", a, b), func(w time.Time) bool { return read(w) == a || read(w) == b }}, false
	default:
		return rule{fmt.Sprintf("%d-%d/%d", a, b, step), func(w time.Time) bool {
			distance := (read(w) - a + size) % size
			return distance <= (b-a+size)%size && distance%step == 0
		}}, a == 0 && b == size-1
	}
}

// drawDays returns the day-of-month, month and day-of-week fields as one rule.
func drawDays(t *rapid.T) rule {
	date, weekday, nth := rapid.IntRange(1, 31).Draw(t, "date"), rapid.IntRange(0, 6).Draw(t, "weekday"), rapid.IntRange(1, 5).Draw(t, "nth")
	length := func(w time.Time) int { return w.AddDate(0, 1, 1-w.Day()).AddDate(0, 0, -1).Day() }
	onWeekday := func(w time.Time) bool { return int(w.Weekday()) == weekday }
	nearest := func(w time.Time, target int) bool {
		for _, shift := range []int{0, -1, 1, -2, 2} {
			d := w.AddDate(0, 0, target+shift-w.Day())
			if d.Month() == w.Month() && d.Weekday() != time.Saturday && d.Weekday() != time.Sunday {
				return d.Day() == w.Day() && target >= 1 && target <= length(w)
			}
		}
		return false
	}
	rules := []rule{
		{fmt.Sprintf("%d/2 * ?", date), func(w time.Time) bool { return w.Day() >= date && (w.Day()-date)%2 == 0 }},
		{fmt.Sprintf("L-%d 2/2 ?", date-1), func(w time.Time) bool { return w.Day() == length(w)-date+1 && w.Month()%2 == 0 }},
		{fmt.Sprintf("%dW * ?", date), func(w time.Time) bool { return nearest(w, date) }},
		{fmt.Sprintf("L-%dW * ?", date-1), func(w time.Time) bool { return nearest(w, length(w)-date+1) }},
		{fmt.Sprintf("? * %d", weekday+1), onWeekday},
		{fmt.Sprintf("? * %d#%d", weekday+1, nth), func(w time.Time) bool { return onWeekday(w) && (w.Day()+6)/7 == nth }},
		{fmt.Sprintf("? * %dL", weekday+1), func(w time.Time) bool { return onWeekday(w) && w.Day()+7 > length(w) }},
	}
	return rules[rapid.IntRange(0, len(rules)-1).Draw(t, "days")]
}

// drawNearClockChange returns a time up to a day before a zone's offset changes, or a little after.
func drawNearClockChange(t *rapid.T) time.Time {
	loc := zone(t, rapid.SampledFrom([]string{
		"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Antarctica/Troll", "Pacific/Apia",
		"America/Nuuk",
	}).Draw(t, "zone"))
	at := time.Date(rapid.IntRange(2005, 2060).Draw(t, "year"), time.Month(rapid.IntRange(1, 12).Draw(t, "month")), 1, 0, 0, 0, 0, loc)
	if _, change := at.ZoneBounds(); !change.IsZero() {
		at = change
	}
	return at.Add(time.Duration(rapid.IntRange(-24*60, 120).Draw(t, "minutes"))*time.Minute + time.Duration(rapid.IntRange(-1, 1).Draw(t, "seconds"))*time.Second)
}

func wallClock(at time.Time) time.Time {
	_, offset := at.Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

func firings(e *cron.Expr, after, until time.Time) []time.Time {
	var times []time.Time
	for at, ok := e.Next(after); ok && !at.After(until); at, ok = e.Next(at) {
		times = append(times, at)
	}
	return times
}

func expectFirings(t *rapid.T, text string, after, until time.Time, want []time.Time) {
	if got := firings(parse(t, text), after, until); !slices.EqualFunc(got, want, time.Time.Equal) {
		t.Fatalf("%q after %v:\ngot  %v\nwant %v", text, after, got, want)
	}
}

func TestNextMatchesAClockWatchedEveryMinute(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		minute, _ := drawClock(t, 60, time.Time.Minute)
		hour, realTime := drawClock(t, 24, time.Time.Hour)
		matches := func(wall time.Time) bool { return minute.matches(wall) && hour.matches(wall) }
		after := drawNearClockChange(t)
		until := after.Add(30 * time.Hour).Truncate(time.Minute)

		var want []time.Time
		at := after.Truncate(time.Minute).Add(-4 * time.Hour)
		for reached := wallClock(at); !at.After(until); at = at.Add(time.Minute) {
			fires := false
			firesBeforeGap := false
			for reached.Before(wallClock(at)) {
				reached = reached.Add(time.Minute)
				fires = fires || matches(reached) && reached.Day() == at.Day()
				firesBeforeGap = firesBeforeGap || matches(reached) && reached.Day() != at.Day() && reached.Day() == at.Add(-time.Second).Day()
			}
			if firesBeforeGap && !realTime && at.Add(-time.Second).After(after) {
				want = append(want, at.Add(-time.Second))
			}
			if realTime {
				fires = matches(wallClock(at))
			}
			if fires && at.After(after) {
				want = append(want, at)
			}
		}
		expectFirings(t, "0 "+minute.text+" "+hour.text+" * * ?", after, until, want)
	})
}

func TestNextMatchesACalendarReadEveryDay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		days := drawDays(t)
		after := time.Date(rapid.IntRange(1970, 2096).Draw(t, "year"), 1, rapid.IntRange(1, 365).Draw(t, "day"), 0, 0, 0, 0, time.UTC)
		until := after.AddDate(2, 0, 0)
		var want []time.Time
		for at := after.AddDate(0, 0, 1); !at.After(until); at = at.AddDate(0, 0, 1) {
			if days.matches(at) {
				want = append(want, at)
			}
		}
		expectFirings(t, "0 0 0 "+days.text, after, until, want)
	})
}

func TestCountMatchesNext(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		second, _ := drawClock(t, 60, time.Time.Second)
		minute, _ := drawClock(t, 60, time.Time.Minute)
		hour, _ := drawClock(t, 24, time.Time.Hour)
		days := rapid.SampledFrom([]string{"* * ?", "? * SUN", "*/2 * ?"}).Draw(t, "days")
		e := parse(t, strings.Join([]string{second.text, minute.text, hour.text, days}, " "))
		after := drawNearClockChange(t)
		until := after.Add(time.Duration(rapid.IntRange(-1, 36).Draw(t, "hours"))*time.Hour + time.Duration(rapid.IntRange(0, 3600).Draw(t, "rest"))*time.Second)

		times := firings(e, after, until)
		if got := e.Count(after, until); got != int64(len(times)) {
			t.Fatalf("%q in (%v, %v]: Count is %d, Next finds %d", e, after, until, got, len(times))
		}
		for i, at := range times {
			if got := e.Count(after, at); got != int64(i+1) {
				t.Fatalf("%q in (%v, %v]: Count is %d, Next finds %d", e, after, at, got, i+1)
			}
		}
	})
}
