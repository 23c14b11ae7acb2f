package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/wording"
	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

// withDialects names the dialect of each stored expression that would be refused without one.
// So what is read from a job can be saved as another, or in another installation.
func withDialects(schedules []job.Schedule) []job.Schedule {
	schedules = slices.Clone(schedules)
	for i, s := range schedules {
		schedules[i].Dialect, _ = timetable.DialectOf(s)
	}
	return schedules
}

// resolveSchedules returns a draft's schedules as they are to be stored. They keep the meaning of those
// that the job has now, which come with their dialects. spec is the job as it is stored, or empty.
func (e *Edit) resolveSchedules(d Draft, old []job.Schedule, spec string) ([]job.Schedule, error) {
	schedules := slices.Clone(d.Schedules)
	for i, s := range schedules {
		var ambiguity error
		s.Dialect, ambiguity = timetable.DialectOf(s)
		stored := slices.ContainsFunc(old, func(o job.Schedule) bool { return o.Cron == s.Cron && o.Dialect == s.Dialect })
		if ambiguity != nil && !stored && !d.returning {
			return nil, job.Within(fmt.Sprintf("schedules[%d]", i), ambiguity)
		}
		if d.applied && wasFixedDays(s, spec) {
			s = asFixedDays(s)
		}
		schedules[i] = anchored(e.c, s, old)
	}
	return schedules, nil
}

// anchored gives whole days without a start the time from which they count: the one that they have had, or the present.
func anchored(c *access.Call, s job.Schedule, old []job.Schedule) job.Schedule {
	zone, err := c.Engine.Schedules.Zone(s.Zone)
	if s.EveryDays == 0 || s.Start != "" || err != nil {
		s.Anchor = ""
		return s
	}
	// Of several with the same days, one that has not changed at all finds its own.
	for _, o := range old {
		same := s
		same.Anchor = o.Anchor
		if service.JSON(same) == service.JSON(o) {
			s.Anchor = cmp.Or(s.Anchor, o.Anchor)
		}
	}
	for _, o := range old {
		if o.EveryDays == s.EveryDays {
			s.Anchor = cmp.Or(s.Anchor, o.Anchor)
		}
	}
	s.Anchor = cmp.Or(s.Anchor, job.Moment(service.Time(c.Engine.Now()).In(zone).Format(time.DateTime)))
	return s
}

// Release 0.1.0 read "1d" in a file as 24 hours, and stored it as "1d". Such a file must not change its
// job when it is applied again. To tell those schedules from newer ones, these are stored as "24h".

func asFixedDays(s job.Schedule) job.Schedule {
	s.Every, s.EveryDays = job.Duration(time.Duration(s.EveryDays)*24*time.Hour), 0
	return s
}

// wasFixedDays reports whether a schedule of whole days is stored as release 0.1.0 read it.
func wasFixedDays(s job.Schedule, spec string) bool {
	return s.EveryDays > 0 && strings.Contains(spec, service.JSON(asFixedDays(s)))
}

// spellInHours rewrites the fixed rates in a job's new spec, except those that its former one has in days.
func spellInHours(spec, former string, schedules []job.Schedule) string {
	for _, s := range schedules {
		inDays := service.JSON(s)
		if s.Every != 0 && !strings.Contains(former, inDays) {
			inHours := strings.Replace(inDays, service.JSON(s.Every), service.JSON(wording.EveryText(s)), 1)
			spec = strings.Replace(spec, inDays, inHours, 1)
		}
	}
	return spec
}

const dueTimesShown = 10

func (a API) ListDueTimes(ctx context.Context, ref job.Ref) ([]time.Time, error) {
	return QueryJob(ctx, a.Caller, ref, func(c *access.Call, db *store.Conn, row *store.Job) ([]time.Time, error) {
		d, badSpec := RedactedDefinition(row)
		states, err := StatesOf(db, []int64{row.ID})
		if err = cmp.Or(badSpec, err); err != nil {
			return nil, err
		}
		return c.Engine.DueTimes(db, d.Schedules, new(states[row.ID]), dueTimesShown)
	})
}

func (a API) PreviewSchedule(ctx context.Context, s job.Schedule) ([]time.Time, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) ([]time.Time, error) {
		if err := cmp.Or(c.RequireAnywhere(ctx, job.MayRead), check.Text("calendar", s.Calendar, job.MaxNameBytes)); err != nil {
			return nil, err
		}
		s = Normalize(c, job.Definition{Schedules: []job.Schedule{s}}).Schedules[0]
		if _, err := timetable.DialectOf(s); err != nil {
			return nil, err
		}
		schedules := []job.Schedule{anchored(c, s, nil)}
		times, err := store.Get(ctx, c.Engine.Store, func(db *store.Conn) ([]time.Time, error) { return c.Engine.DueTimes(db, schedules, nil, dueTimesShown) })
		if fault, ok := errors.AsType[*job.Error](err); ok {
			_, fault.Field, _ = strings.Cut(fault.Field, ".") // it is not one of a list
		}
		return times, err
	})
}
