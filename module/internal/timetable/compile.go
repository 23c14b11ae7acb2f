package timetable

import (
	"errors"
	"fmt"
	"hash/fnv"
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // private sites and slim images often have no zone database

	"github.com/belfryhq/belfry/module/cron"
	"github.com/belfryhq/belfry/module/job"
)

// shortestInterval keeps a schedule from flooding the database by a slip of the unit.
const shortestInterval = job.Duration(100 * time.Millisecond)

// ianaName leaves out what only some nodes would find among their files, such as localtime or right/UTC.
var ianaName = regexp.MustCompile(`^([A-Z][\w+-]*(/[A-Z][\w+-]*)*)?$`)

// Compiler compiles schedules. It remembers zones, which are slow to load and large.
type Compiler struct {
	zones sync.Map
}

// Zone returns the zone with that IANA name.
func (c *Compiler) Zone(name string) (*time.Location, error) {
	if known, ok := c.zones.Load(name); ok {
		return known.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" || !ianaName.MatchString(name) {
		return nil, job.Invalid("zone", "%q is not a known zone; write an IANA name such as UTC, Asia/Shanghai or Europe/Berlin", name)
	}
	c.zones.Store(name, zone)
	return zone, nil
}

// Compile checks a job's schedules. Its errors name the field. calendar returns nil for an unknown name.
func (c *Compiler) Compile(schedules []job.Schedule, calendar func(name string) (*Calendar, error)) ([]*Table, error) {
	tables := make([]*Table, len(schedules))
	seen := map[int64]bool{}
	for i, s := range schedules {
		t, err := c.compile(s)
		if err == nil && s.Calendar != "" {
			if t.calendar, err = calendar(s.Calendar); err == nil && t.calendar == nil {
				err = job.Invalid("calendar", "there is no calendar %q; add it under calendars", s.Calendar)
			}
		}
		if err != nil {
			return nil, job.Within(fmt.Sprintf("schedules[%d]", i), err)
		}
		for seen[t.Slot] { // the same rhythm with other parameters
			t.Slot--
		}
		tables[i], seen[t.Slot] = t, true
	}
	return tables, nil
}

func (c *Compiler) compile(s job.Schedule) (*Table, error) {
	kinds := 0
	for _, set := range []bool{s.Cron != "", s.Every != 0, s.EveryDays != 0, s.Delay != 0, s.At != ""} {
		if set {
			kinds++
		}
	}
	switch {
	case kinds != 1:
		return nil, job.Invalid("", "a schedule needs exactly one of cron, every, delay and at")
	case s.Every != 0 && s.Every < shortestInterval:
		return nil, job.Invalid("every", "%s is too short; the least is %s", s.Every, shortestInterval)
	case s.EveryDays < 0 || s.EveryDays > maxDays:
		return nil, job.Invalid("every", "%d days is not between 1 and %d", s.EveryDays, maxDays)
	case s.Dialect != "" && s.Cron == "":
		return nil, job.Invalid("dialect", "only a cron expression has one; leave it out")
	case s.Delay != 0 && s.Delay < shortestInterval:
		return nil, job.Invalid("delay", "%s is too short; the least is %s", s.Delay, shortestInterval)
	case s.Times < 0:
		return nil, job.Invalid("times", "%d is negative; leave it out for no limit", s.Times)
	case s.Jitter < 0 || time.Duration(s.Jitter) > 24*time.Hour:
		return nil, job.Invalid("jitter", "%s is not between 0s and 1d", s.Jitter)
	}
	t := &Table{
		Params: s.Params, Times: int64(s.Times), Delay: s.Delay.Milliseconds(), MaxJitter: s.Jitter.Milliseconds(),
		every: s.Every.Milliseconds(), start: noStart, end: horizon,
	}
	var err error
	if t.Zone, err = c.Zone(s.Zone); err != nil {
		return nil, err
	}
	if s.Cron != "" {
		err = t.readCron(s)
		if err != nil {
			return nil, err
		}
	}
	for _, m := range []struct {
		field  string
		moment job.Moment
		into   *int64
	}{{"at", s.At, &t.at}, {"start", s.Start, &t.start}, {"end", s.End, &t.end}} {
		if m.moment == "" {
			continue
		}
		if *m.into, err = instantOf(m.moment, t.Zone, m.field == "end"); err != nil {
			return nil, job.Invalid(m.field, "%v", err)
		}
		if *m.into > horizon && m.field != "end" {
			return nil, job.Invalid(m.field, "%q is after 2099, where schedules end", m.moment)
		}
	}
	if t.end = min(t.end, horizon); t.end < t.start {
		return nil, job.Invalid("end", "the schedule ends before it starts")
	}
	if s.EveryDays != 0 {
		err = t.countDays(s)
		if err != nil {
			return nil, err
		}
	}

	// Slots are stored, so this must never change.
	rhythm := fnv.New64a()
	_, _ = fmt.Fprintln(rhythm, s.Cron, t.every, t.Delay, t.at, t.start)
	_, _ = fmt.Fprint(rhythm, t.rhythm)
	t.Slot = -1 - int64(rhythm.Sum64()>>24)
	t.firstSlot = t.Slot
	return t, nil
}

func (t *Table) readCron(s job.Schedule) error {
	dialect := cron.Dialect(s.Dialect)
	err := dialect.Validate()
	if err != nil {
		return job.Invalid("dialect", "%v", err)
	}
	t.cron, err = cron.ParseDialect(s.Cron, dialect)
	if err != nil {
		return job.Invalid("cron", "%v", errors.Unwrap(err)) // without its "cron: "
	}
	t.rhythm = fmt.Sprintln(s.Zone)
	// To name the dialect in which it has been read all along does not change the rhythm.
	plain, err := cron.Parse(s.Cron)
	if err != nil || !plain.Equal(t.cron) {
		t.rhythm += string(dialect)
	}
	return nil
}

// DialectOf returns a schedule's dialect. If it has none and its expression is
// ambiguous, that is the one in which it is read, with an error that says so.
func DialectOf(s job.Schedule) (job.Dialect, error) {
	if s.Dialect != "" || s.Cron == "" {
		return s.Dialect, nil
	}
	expr, err := cron.Parse(s.Cron)
	if err != nil || expr.Ambiguity() == nil {
		return "", nil //nolint:nilerr // Compile reports what cannot be read
	}
	return job.Dialect(expr.Dialect()), job.Invalid("cron", "%v", expr.Ambiguity())
}
