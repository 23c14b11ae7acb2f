package job

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Schedule says when a job fires. It has exactly one of Cron, Every, EveryDays, Delay and At.
type Schedule struct {
	// Cron is a cron expression.
	Cron string `json:"cron,omitempty"`
	// Dialect names the scheduler that Cron was written for. Without it five fields are
	// Unix's and more are Quartz's, and an expression that is likely to be misread is refused.
	Dialect Dialect `json:"dialect,omitempty"`
	// Every fires at a fixed rate, counted from Start or from when it was saved.
	Every Duration `json:"every,omitempty"`
	// EveryDays fires every so many days at the local time of Start, or of Anchor.
	EveryDays int `json:"every_days,omitempty"`
	// Anchor is the time from which EveryDays counts if there is no Start. It bounds nothing. Empty is filled in on saving.
	Anchor Moment `json:"anchor,omitempty"`
	// Delay fires this long after the schedule's previous run has ended.
	Delay Duration `json:"delay,omitempty"`
	// At fires once.
	At Moment `json:"at,omitempty"`

	// Zone is an IANA zone name. Empty is replaced by the scheduler's zone on saving.
	Zone string `json:"zone,omitempty"`
	// Params replaces the job's parameters for this schedule's runs.
	Params *string `json:"params,omitempty"`

	// Start and End bound the due times, both inclusively. An End that is a date includes that whole day.
	Start Moment `json:"start,omitempty"`
	End   Moment `json:"end,omitempty"`
	// Times ends the schedule after this many due times. Zero is no limit.
	Times int `json:"times,omitempty"`
	// Jitter delays each firing by up to this long. It never passes End or enters a time that the calendar excludes.
	Jitter Duration `json:"jitter,omitempty"`
	// Calendar names a [Calendar] whose excluded times are never due.
	Calendar string `json:"calendar,omitempty"`
}

// Dialect names the scheduler that a cron expression was written for.
type Dialect string

// The dialects differ in their fields, their weekday numbers, and how the two day fields combine.
const (
	DialectQuartz     Dialect = "quartz"
	DialectSpring     Dialect = "spring"
	DialectUnix       Dialect = "unix"
	DialectKubernetes Dialect = "kubernetes"
)

// Cron returns a schedule that fires as the expression says.
func Cron(expr string) Schedule { return Schedule{Cron: expr} }

// Every returns a schedule that fires at a fixed rate.
func Every(d time.Duration) Schedule { return Schedule{Every: Duration(d)} }

// Delay returns a schedule that fires d after its previous run has ended.
func Delay(d time.Duration) Schedule { return Schedule{Delay: Duration(d)} }

// At returns a schedule that fires once.
func At(t time.Time) Schedule { return Schedule{At: Moment(t.Format(time.RFC3339Nano))} }

// In returns the schedule with its zone set.
func (s Schedule) In(zone string) Schedule {
	s.Zone = zone
	return s
}

// As returns the schedule with its dialect set.
func (s Schedule) As(dialect Dialect) Schedule {
	s.Dialect = dialect
	return s
}

// With returns the schedule with parameters of its own.
func (s Schedule) With(params string) Schedule {
	s.Params = &params
	return s
}

// Calendar excludes times from the schedules that name it, judged in each schedule's zone.
type Calendar struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// ExcludeDates holds dates ("2027-10-01"), ranges ("2027-10-01..2027-10-07")
	// and days of every year ("12-25").
	ExcludeDates []string `json:"exclude_dates,omitempty"`
	// ExcludeWeekdays holds English names, such as "sat" or "Sunday".
	ExcludeWeekdays []string `json:"exclude_weekdays,omitempty"`
	// ExcludeHours holds spans of every day, such as "22:00-06:00". The end is not excluded.
	ExcludeHours []string `json:"exclude_hours,omitempty"`
	// IncludeDates adds working days back, written like ExcludeDates. ExcludeHours still holds on them.
	IncludeDates []string `json:"include_dates,omitempty"`
	// Unreadable is set in lists. It is why the calendar may lack something, as when a later version has saved it.
	Unreadable string `json:"-"`
}

// Moment is an RFC 3339 time, or a date or wall-clock time ("2027-03-01",
// "2027-03-01 09:30") that is read in a zone given elsewhere.
type Moment string

// In returns the instant that m means in the zone. A date means the start of its day.
func (m Moment) In(zone *time.Location) (time.Time, error) {
	text := m.text()
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t.In(zone), nil
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if wall, err := time.Parse(layout, text); err == nil {
			return reach(wall, zone).In(zone), nil
		}
	}
	return time.Time{}, Phrasef("%q is not a time; write 2027-03-01, 2027-03-01 09:30 or 2027-03-01T09:30:00+08:00", string(m))
}

// reach returns when a zone's clocks first read a wall time or later. That is
// cron's rule for skipped and repeated times; the time package's varies by zone.
func reach(wall time.Time, zone *time.Location) time.Time {
	for t := wall.Add(-24 * time.Hour).In(zone); ; {
		_, offset := t.Zone()
		_, change := t.ZoneBounds()
		switch at := wall.Add(-time.Duration(offset) * time.Second); {
		case at.Before(t):
			return t
		case at.Before(change) || !change.After(t):
			return at
		}
		t = change
	}
}

// Duration is a time.Duration written as text: "90s", "1h30m", "7d" or "2w". A day has 24 hours.
type Duration time.Duration

const day = 24 * time.Hour

func (d Duration) String() string {
	if d > 0 && time.Duration(d)%day == 0 {
		return fmt.Sprintf("%dd", time.Duration(d)/day)
	}
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Milliseconds returns the duration in whole milliseconds.
func (d Duration) Milliseconds() int64 { return time.Duration(d).Milliseconds() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	bad := func() error {
		return Phrasef("%q is not a duration; write a number and a unit, such as 30s, 10m, 1h30m or 7d", text)
	}
	rest := strings.ReplaceAll(string(text), " ", "")
	var total time.Duration
	for _, unit := range []struct {
		letter string
		length time.Duration
	}{{"w", 7 * day}, {"d", day}} {
		number, after, found := strings.Cut(rest, unit.letter)
		if !found {
			continue
		}
		count, err := strconv.ParseUint(number, 10, 32)
		if err != nil || count > uint64((math.MaxInt64-total)/unit.length) {
			return bad()
		}
		total, rest = total+time.Duration(count)*unit.length, after
	}
	if rest != "" {
		part, err := time.ParseDuration(rest)
		if err != nil || part > math.MaxInt64-total {
			return bad()
		}
		total += part
	}
	*d = Duration(total)
	return nil
}
