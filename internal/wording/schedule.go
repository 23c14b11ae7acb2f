package wording

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/cron"
	"github.com/belfryhq/belfry/module/job"
)

// Rhythm says when a schedule fires, without its zone and its bounds.
func (l Phrases) Rhythm(s job.Schedule) string {
	switch every := time.Duration(s.Every); {
	case every == time.Second:
		return Capital(l.T("every second"))
	case every == time.Minute:
		return Capital(l.T("every minute"))
	case every == time.Hour:
		return Capital(l.T("every hour"))
	case s.EveryDays != 0:
		return l.wholeDays(s)
	case every != 0 && every%day == 0: // a day would be one on the calendar
		return l.T("Every %s", l.unit(int64(every/time.Hour), time.Hour))
	case every != 0:
		return l.T("Every %s", l.Exact(every))
	case s.Delay != 0:
		return l.T("%s after each run ends", l.Exact(time.Duration(s.Delay)))
	case s.At != "":
		return l.T("Once, at %s", strings.Replace(string(s.At), "T", " ", 1))
	}
	expr, err := cron.ParseDialect(s.Cron, cron.Dialect(s.Dialect))
	if err != nil {
		return s.Cron
	}
	f := expr.Fields()
	days := l.days(f)
	times, daily := l.times(f)
	if len(days) == 0 && daily {
		days = []string{l.T("every day")}
	}
	return l.sentence(slices.Concat(l.months(f), days, times))
}

func (l Phrases) wholeDays(s job.Schedule) string {
	clauses := []string{l.T("every %d days", s.EveryDays)}
	if s.EveryDays == 1 {
		clauses[0] = l.T("every day")
	}
	zone, err := time.LoadLocation(s.Zone)
	if err != nil {
		return l.sentence(clauses)
	}
	wall, err := cmp.Or(s.Start, s.Anchor).Wall(zone)
	if err == nil {
		clauses = append(clauses, l.T("at %s", strings.TrimSuffix(wall.Format(time.TimeOnly), ":00")))
	}
	return l.sentence(clauses)
}

// Schedules says each of a job's schedules in a line of English, with its zone.
func Schedules(schedules ...job.Schedule) string {
	var sentences []string
	for _, s := range schedules {
		sentences = append(sentences, fmt.Sprintf("%s (%s)", English.Schedule(s), s.Zone))
	}
	return strings.Join(sentences, "\n")
}

// Schedule is Rhythm with all that narrows or shifts it.
func (l Phrases) Schedule(s job.Schedule) string {
	clauses := []string{l.Rhythm(s)}
	add := func(applies bool, clause string) {
		if applies {
			clauses = append(clauses, clause)
		}
	}
	add(s.Start != "", l.T("from %s", s.Start))
	add(s.End != "", l.T("until %s", s.End))
	add(s.Times > 0, l.N(int64(s.Times), "%s time", "%s times"))
	add(s.Calendar != "", l.T("by calendar %s", s.Calendar))
	add(s.Jitter > 0, l.T("up to %s later", l.Exact(time.Duration(s.Jitter))))
	return l.sentence(clauses)
}

func (l Phrases) sentence(clauses []string) string {
	sentence := clauses[0]
	for _, clause := range clauses[1:] {
		sentence = l.T("%s, %s", sentence, clause)
	}
	return Capital(sentence)
}

func (l Phrases) months(f cron.Fields) (clauses []string) {
	if n := len(f.Years); n > 0 {
		shown, more := n, ""
		if n > 4 && f.Years[n-1]-f.Years[0] >= n { // they are not one range
			shown, more = 3, "…"
		}
		clauses = append(clauses, l.T("in the year %s", l.ranges(f.Years[:shown], strconv.Itoa)+more))
	}
	if len(f.Months) < 12 {
		clauses = append(clauses, l.T("during %s", l.ranges(f.Months, l.month)))
	}
	return clauses
}

// days returns nothing for every day.
func (l Phrases) days(f cron.Fields) []string {
	dates, weekdays := l.dates(f), l.weekdays(f)
	switch {
	case dates != "" && weekdays != "" && f.EitherDay:
		return []string{l.T("%s or %s", dates, weekdays)}
	case dates != "" && weekdays != "":
		return []string{l.T("%s, but only %s", dates, weekdays)}
	case f.EitherDay || dates+weekdays == "":
		return nil
	}
	return []string{dates + weekdays}
}

func (l Phrases) dates(f cron.Fields) string {
	if len(f.Days) == 31 {
		return ""
	}
	var dates []string
	if len(f.Days) > 0 {
		dates = append(dates, l.T("day %s", l.ranges(f.Days, strconv.Itoa)))
	}
	for _, n := range f.DaysFromEnd {
		dates = append(dates, l.fromEnd(n))
	}
	for _, n := range f.Workdays {
		dates = append(dates, l.T("the weekday nearest %s", l.T("day %s", strconv.Itoa(n))))
	}
	for _, n := range f.WorkdaysFromEnd {
		if n == 0 {
			dates = append(dates, l.T("the last weekday"))
		} else {
			dates = append(dates, l.T("the weekday nearest %s", l.fromEnd(n)))
		}
	}
	return l.T("on %s of the month", l.List(dates))
}

func (l Phrases) fromEnd(n int) string {
	if n == 0 {
		return l.T("the last day")
	}
	return l.T("the day %d before the last", n)
}

func (l Phrases) weekdays(f cron.Fields) string {
	// Weeks are read from Monday on, so that a weekend is one stretch.
	days := make([]int, len(f.Weekdays))
	for i, d := range f.Weekdays {
		days[i] = (d+6)%7 + 1
	}
	slices.Sort(days)
	names := l.ranges(days, func(d int) string { return l.Weekday(time.Weekday(d % 7)) })
	switch {
	case f.Nth < 0:
		return l.T("on the last %s of the month", names)
	case f.Nth > 0:
		return l.T("on the %s %s of the month", strings.Fields(l.T("1st 2nd 3rd 4th 5th"))[f.Nth-1], names)
	case len(days) == 7:
		return ""
	}
	return l.T("on %s", names)
}

// times also reports whether they are a few times of the day.
func (l Phrases) times(f cron.Fields) (clauses []string, few bool) {
	hours, minutes, seconds := stepOf(f.Hours, 24), stepOf(f.Minutes, 60), stepOf(f.Seconds, 60)
	if len(f.Hours)*len(f.Minutes)*len(f.Seconds) <= 4 {
		return []string{l.T("at %s", l.List(clockTimes(f)))}, true
	}
	onTheMinute := slices.Equal(f.Seconds, []int{0})
	switch first, last := f.Hours[0], f.Hours[len(f.Hours)-1]; {
	case hours == 1 && minutes > 0:
	case hours == 1:
		clauses = append(clauses, l.T("every hour"))
	case hours > 1 && minutes == 0:
		clauses = append(clauses, l.T("every %d hours", hours))
	case last-first+1 == len(f.Hours) && minutes == 0 && first != last:
		clauses = append(clauses, l.T("every hour from %d to %d", first, last))
	case last-first+1 == len(f.Hours):
		clauses = append(clauses, fmt.Sprintf("%02d:00–%02d:59", first, last))
	default:
		clauses = append(clauses, l.T("in hour %s", l.ranges(f.Hours, strconv.Itoa)))
	}
	switch {
	case minutes == 1 && seconds > 0, onTheMinute && slices.Equal(f.Minutes, []int{0}) && hours > 0:
	case minutes == 1:
		clauses = append(clauses, l.T("every minute"))
	case minutes > 1 && seconds == 0:
		clauses = append(clauses, l.T("every %d minutes", minutes))
	default:
		clauses = append(clauses, l.T("at minute %s", l.ranges(f.Minutes, strconv.Itoa)))
	}
	switch {
	case seconds == 1:
		clauses = append(clauses, l.T("every second"))
	case seconds > 1:
		clauses = append(clauses, l.T("every %d seconds", seconds))
	case !onTheMinute:
		clauses = append(clauses, l.T("at second %s", l.ranges(f.Seconds, strconv.Itoa)))
	}
	return clauses, false
}

func clockTimes(f cron.Fields) (times []string) {
	for _, h := range f.Hours {
		for _, m := range f.Minutes {
			for _, s := range f.Seconds {
				times = append(times, strings.TrimSuffix(fmt.Sprintf("%02d:%02d:%02d", h, m, s), ":00"))
			}
		}
	}
	return times
}

// stepOf returns the interval of values that divide a period evenly from zero on, or zero. "*/7" is no such rhythm.
func stepOf(values []int, period int) int {
	if len(values) < 2 || period%len(values) != 0 {
		return 0
	}
	step := period / len(values)
	for i, value := range values {
		if value != i*step {
			return 0
		}
	}
	return step
}

// ranges lists ascending values, with three or more in a row as a range.
func (l Phrases) ranges(values []int, name func(int) string) string {
	var items []string
	for i := 0; i < len(values); i++ {
		end := i
		for end+1 < len(values) && values[end+1] == values[end]+1 {
			end++
		}
		if end-i < 2 {
			items = append(items, name(values[i]))
			continue
		}
		items, i = append(items, name(values[i])+"–"+name(values[end])), end
	}
	return l.List(items)
}
