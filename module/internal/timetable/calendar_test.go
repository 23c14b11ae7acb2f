package timetable_test

import (
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

func TestCalendars(t *testing.T) {
	daily, hourly := job.Cron("0 0 9 * * ?"), job.Cron("0 0 * * * ?")
	dates := func(entries ...string) *job.Calendar { return &job.Calendar{ExcludeDates: entries} }
	hours := func(entries ...string) *job.Calendar { return &job.Calendar{ExcludeHours: entries} }
	checkSequences(t, []sequence{
		{"date", daily, dates("2027-10-02"), "2027-10-01T00:00:00Z",
			[]string{"2027-10-01T09:00:00Z", "2027-10-03T09:00:00Z"}},
		{"a date holds for its own year", job.Cron("0 0 9 2 10 ?"), dates("2027-10-02"), "2027-01-01T00:00:00Z",
			[]string{"2028-10-02T09:00:00Z"}},
		{"ranges out of order and overlapping", daily, dates("2028-01-03", "2027-12-30 .. 2028-01-02", "2027-12-31"), "2027-12-29T00:00:00Z",
			[]string{"2027-12-29T09:00:00Z", "2028-01-04T09:00:00Z"}},
		{"yearly day", job.Cron("0 0 9 24,25 12 ?"), dates("12-25"), "2027-01-01T00:00:00Z",
			[]string{"2027-12-24T09:00:00Z", "2028-12-24T09:00:00Z", "2029-12-24T09:00:00Z"}},
		{"yearly range over new year", daily, dates("12-24..01-02"), "2027-12-23T00:00:00Z",
			[]string{"2027-12-23T09:00:00Z", "2028-01-03T09:00:00Z"}},
		{"leap day", daily, dates("02-29"), "2028-02-28T00:00:00Z",
			[]string{"2028-02-28T09:00:00Z", "2028-03-01T09:00:00Z"}},
		{"weekdays", daily, &job.Calendar{ExcludeWeekdays: []string{"SAT", " Sunday"}}, "2027-10-01T00:00:00Z",
			[]string{"2027-10-01T09:00:00Z", "2027-10-04T09:00:00Z"}},
		{"judged in the schedule's zone", job.Cron("0 0 1 * * ?").In("Asia/Shanghai"), dates("2027-10-02"), "2027-10-01T00:00:00+08:00",
			[]string{"2027-10-01T01:00:00+08:00", "2027-10-03T01:00:00+08:00"}},
		{"the end of a span is not excluded", hourly, hours("12:00-14:00"), "2027-10-01T10:30:00Z",
			[]string{"2027-10-01T11:00:00Z", "2027-10-01T14:00:00Z"}},
		{"hours over midnight", hourly, hours("22:00-06:00"), "2027-10-01T20:30:00Z",
			[]string{"2027-10-01T21:00:00Z", "2027-10-02T06:00:00Z"}},
		{"hours until midnight", hourly, hours("22:00-24:00", "21:00-00:00"), "2027-10-01T20:30:00Z",
			[]string{"2027-10-02T00:00:00Z"}},
		{"hours that end while the clocks go forward", job.Delay(time.Minute).In("Europe/Berlin"), hours("01:00-02:30"), "2027-03-28T01:10:00+01:00",
			[]string{"2027-03-28T03:00:00+02:00"}},
		{"hours that come twice", job.Every(30 * time.Minute).In("Europe/Berlin"), hours("02:00-02:30"), "2027-10-31T01:30:00+02:00",
			[]string{"2027-10-31T02:30:00+02:00", "2027-10-31T02:30:00+01:00", "2027-10-31T03:00:00+01:00"}},
		{"working days come back, but not their hours", job.Cron("0 0 9,12 * * ?"), &job.Calendar{
			ExcludeDates: []string{"2027-10-01..2027-10-07"}, ExcludeWeekdays: []string{"sat", "sun"},
			ExcludeHours: []string{"12:00-13:00"}, IncludeDates: []string{"2027-10-09", "10-05"},
		}, "2027-10-01T00:00:00Z",
			[]string{"2027-10-05T09:00:00Z", "2027-10-08T09:00:00Z", "2027-10-09T09:00:00Z", "2027-10-11T09:00:00Z"}},
		{"a rate keeps its rhythm", job.Every(7 * time.Hour), dates("2027-10-02"), "2027-10-01T10:00:00Z",
			[]string{"2027-10-01T17:00:00Z", "2027-10-03T04:00:00Z"}},
		{"a delay waits for the opening", job.Delay(time.Hour), hours("22:00-06:00"), "2027-10-01T21:30:00Z",
			[]string{"2027-10-02T06:00:00Z"}},
		{"an excluded moment is dropped", job.Schedule{At: "2027-10-02 09:00"}, dates("10-02"), "2027-10-01T00:00:00Z",
			[]string{"none"}},
		{"an opening decades away", job.Every(100 * time.Millisecond).In("Europe/Berlin"), dates("2027-01-01..2096-12-30"), "2027-10-01T00:00:00Z",
			[]string{"2096-12-31T00:00:00+01:00", "2096-12-31T00:00:00.1+01:00"}},
		{"only a change of the clocks escapes", job.Cron("0 30 2 * * ?").In("Europe/Berlin"), hours("02:00-03:00"), "2027-04-01T00:00:00Z",
			[]string{"2028-03-26T03:00:00+02:00", "2029-03-25T03:00:00+02:00"}},
		// In Nuuk, 23:00 on Saturday 27 March is skipped and fires at Sunday's midnight.
		{"a firing moved out of the hours by a gap", job.Cron("0 0 0,12,23 ? * SAT").In("America/Nuuk"), hours("23:00-01:00"), "2027-03-27T13:00:00-02:00",
			[]string{"2027-03-27T22:59:59-02:00", "2027-04-03T12:00:00-01:00"}},
		{"a rate drifts out of the hours", job.Every(30*time.Minute + time.Millisecond), halfHours(1), "2027-01-01T00:00:00Z",
			[]string{"2030-06-04T00:01:00Z"}},
		{"only summer time escapes", job.Every(24 * time.Hour).In("Europe/Berlin"), hours("09:00-10:00"), "2027-01-01T09:30:00+01:00",
			[]string{"2027-03-28T10:30:00+02:00"}},
	})
}

// These are the longest searches: each looks as far as 2099 and finds nothing.
var neverDue = []struct {
	name     string
	schedule job.Schedule
	calendar *job.Calendar
}{
	{"rate, all hours", job.Every(100 * time.Millisecond), halfHours(30)},
	{"cron, all hours", job.Cron("* * * * * ?"), halfHours(30)},
	{"delay, all hours", job.Delay(time.Second), halfHours(30)},
	{"cron, all weekdays", job.Cron("* * * * * ?"), &job.Calendar{ExcludeWeekdays: []string{"mon", "tue", "wed", "thu", "fri", "sat", "sun"}}},
	{"rate, all dates", job.Every(100 * time.Millisecond), &job.Calendar{ExcludeDates: []string{"01-01..12-31"}}},
	{"rate, just its minutes", job.Every(30 * time.Minute), halfHours(1)},
	{"rate that does not divide a day", job.Every(150 * time.Minute), halfHours(1)},
	{"cron, just its minutes", job.Cron("* 0,30 * * * ?"), halfHours(1)},
}

func TestNeverDue(t *testing.T) {
	for _, c := range neverDue {
		t.Run(c.name, func(t *testing.T) {
			table := compile(t, c.schedule.In("Europe/Berlin"), c.calendar)
			if due := table.First(instant(t, "2027-01-01T00:00:00Z")); due != 0 {
				t.Errorf("due at %s", show(table, due))
			}
		})
	}
}

func BenchmarkNeverDue(b *testing.B) {
	for _, c := range neverDue {
		b.Run(c.name, func(b *testing.B) {
			table, now := compile(b, c.schedule.In("Europe/Berlin"), c.calendar), instant(b, "2027-01-01T00:00:00Z")
			for b.Loop() {
				table.First(now)
			}
		})
	}
}

func TestCalendarErrors(t *testing.T) {
	check := func(c job.Calendar, field, text string) {
		t.Helper()
		_, err := timetable.CompileCalendar(c)
		wantInvalid(t, err, field, text)
	}
	for _, bad := range []string{"", "soon", "2027-02-29", "13-01", "2027-10-07..2027-10-01", "12-25..2027-12-26", "2027-10-01..", "01-01..02-02..03-03"} {
		check(job.Calendar{ExcludeDates: []string{"12-25", bad}}, "exclude_dates[1]", `"`+bad+`" is not a date`)
		check(job.Calendar{IncludeDates: []string{bad}}, "include_dates[0]", `"`+bad+`" is not a date`)
	}
	for _, bad := range []string{"", "12:00", "12-13", "12:00-12:00", "24:00-00:00", "12:00-24:01", "12:60-13:00"} {
		check(job.Calendar{ExcludeHours: []string{"01:00-02:00", bad}}, "exclude_hours[1]", `"`+bad+`" is not a span`)
	}
	check(job.Calendar{ExcludeWeekdays: []string{"sat", "7"}}, "exclude_weekdays[1]", `"7" is not a weekday`)
	check(job.Calendar{ExcludeHours: slices.Repeat([]string{"01:00-02:00"}, 49)}, "exclude_hours", "48 spans")
	check(job.Calendar{ExcludeDates: slices.Repeat([]string{"12-25"}, 5001)}, "", "5000 entries")
}
