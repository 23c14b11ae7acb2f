package adminui

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func showCalendars(v *view) error {
	calendars, err := v.API.ListCalendars(v.ctx)
	if err != nil {
		return err
	}
	return v.render(v.calendarsPage(calendars))
}

func (v *view) getCalendar(name string) (job.Calendar, error) {
	all, err := v.API.ListCalendars(v.ctx)
	if i := slices.IndexFunc(all, func(c job.Calendar) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return all[i], nil
	}
	return job.Calendar{}, cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no calendar %q", name))
}

func calendarForm(c *job.Calendar) form {
	return form{
		"name": word(&c.Name), "description": text(&c.Description),
		"exclude_dates": list(&c.ExcludeDates, byComma), "exclude_weekdays": weekdayTicks(&c.ExcludeWeekdays),
		"exclude_hours": list(&c.ExcludeHours, byComma), "include_dates": list(&c.IncludeDates, byComma),
	}
}

// weekdayTicks is like ticks, for checkboxes that know each weekday by one spelling.
func weekdayTicks(field *[]string) tie {
	get := func() string { return strings.Join(each(*field, weekdayKey), "\n") }
	return tie{get, func(text string) error {
		if !sameItems(text, get()) {
			*field = items(text, byLine)
		}
		return nil
	}}
}

func weekdayKey(name string) string { return fold(name)[:min(3, len(fold(name)))] }

func (v *view) weekdays() []choice {
	days := make([]choice, 7)
	for i := range days {
		day := time.Weekday((i + 1) % 7)
		days[i] = choice{weekdayKey(day.String()), v.Weekday(day)}
	}
	return days
}

func (v *view) calendarFacts(c job.Calendar) []fact {
	return known(
		fact{v.T("Excluded weekdays"), v.List(labelsOf(v.weekdays(), each(c.ExcludeWeekdays, weekdayKey)))},
		fact{v.T("Excluded dates"), clip(v.List(c.ExcludeDates), 400)}, fact{v.T("Excluded hours"), v.List(c.ExcludeHours)},
		fact{v.T("Working days added back"), clip(v.List(c.IncludeDates), 400)},
	)
}

func showCalendarEditor(v *view) error {
	var c job.Calendar
	err := v.need(job.MayEdit, job.Scope{})
	if name := v.param("name"); name != "" && err == nil {
		c, err = v.getCalendar(name)
	}
	if err != nil {
		return err
	}
	return v.render(v.calendarEditorPage(c))
}

func saveCalendar(v *view) error {
	var c job.Calendar
	if base := v.param("base"); base != "" {
		stored, err := v.getCalendar(base)
		if err = cmp.Or(err, unchanged(v, stored)); err != nil {
			return err
		}
		c = stored
	}
	if err := calendarForm(&c).read(v.r.PostForm); err != nil {
		return err
	}
	manifest := job.Manifest{Calendars: []job.Calendar{c}}
	changes, err := v.API.Apply(v.ctx, manifest, job.DryRun)
	if err == nil && v.param("base") == "" && (len(changes) == 0 || !changes[0].Created) {
		return job.Within("name", job.Errorf(job.ErrTaken, "%s", v.T("Another calendar has that name.")))
	}
	if err == nil {
		_, err = v.API.Apply(v.ctx, manifest)
	}
	if fault, ok := errors.AsType[*job.Error](err); ok {
		fault.Field = strings.TrimPrefix(fault.Field, "calendars[0].")
	}
	return v.done(err, v.url("/calendars"), v.T("Saved"))
}

func deleteCalendar(v *view) error {
	return v.done(v.API.DeleteCalendar(v.ctx, v.param("name")), "", v.T("Deleted"))
}
