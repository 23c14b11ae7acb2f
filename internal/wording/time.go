package wording

import (
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration says how long something took, in two units at most.
func (l Phrases) Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return l.T("%s ms", strconv.FormatInt(max(0, d.Milliseconds()), 10))
	case d < 10*time.Second:
		return l.T("%s s", strconv.FormatFloat(d.Truncate(100*time.Millisecond).Seconds(), 'f', -1, 64))
	}
	return l.units(d, 2)
}

// Exact is Duration for a setting, which must not be rounded.
func (l Phrases) Exact(d time.Duration) string { return l.units(d, 5) }

// units uses that many, from the largest that fits, and leaves out those that are zero.
func (l Phrases) units(d time.Duration, most int) string {
	var parts []string
	for _, unit := range [...]time.Duration{day, time.Hour, time.Minute, time.Second, time.Millisecond} {
		if n := int64(d / unit); n > 0 && most > 0 {
			parts = append(parts, l.unit(n, unit))
		}
		if d %= unit; len(parts) > 0 {
			most--
		}
	}
	if len(parts) == 0 {
		return l.unit(0, time.Second)
	}
	return strings.Join(parts, " ")
}

func (l Phrases) unit(n int64, unit time.Duration) string {
	switch unit {
	case day:
		return l.N(n, "%s day", "%s days")
	case time.Hour:
		return l.T("%s h", Number(n))
	case time.Minute:
		return l.T("%s min", Number(n))
	case time.Second:
		return l.T("%s s", Number(n))
	}
	return l.T("%s ms", Number(n))
}

// Relative says how far a time is from now.
func (l Phrases) Relative(t, now time.Time) string {
	d := t.Sub(now)
	for _, unit := range [...]time.Duration{day, time.Hour, time.Minute} {
		if d.Abs() >= unit {
			d = d.Round(unit)
			break
		}
	}
	switch {
	case d.Abs() < time.Second:
		return l.T("now")
	case d < 0:
		return l.T("%s ago", l.units(d.Abs(), 1))
	default:
		return l.T("in %s", l.units(d, 1))
	}
}

// Weekday is short.
func (l Phrases) Weekday(d time.Weekday) string {
	return strings.Fields(l.T("Sun Mon Tue Wed Thu Fri Sat"))[d]
}

func (l Phrases) month(m int) string {
	return strings.Fields(l.T("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"))[m-1]
}
