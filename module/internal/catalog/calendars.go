package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

func checkCalendars(calendars []job.Calendar) ([]job.Calendar, error) {
	calendars, seen := slices.Clone(calendars), map[string]bool{}
	for i := range calendars {
		c := &calendars[i]
		c.Name = strings.TrimSpace(c.Name)
		_, err := timetable.CompileCalendar(*c)
		err = cmp.Or(check.Name("name", c.Name), check.Description(c.Description), err)
		if err == nil && seen[canonical.Key(c.Name)] {
			err = check.Taken("name", "calendar %q is defined twice", c.Name)
		}
		if err != nil {
			return nil, job.Within(fmt.Sprintf("calendars[%d]", i), err)
		}
		seen[canonical.Key(c.Name)] = true
	}
	return calendars, nil
}

// saveCalendars returns the keys of those that existed and have changed.
func (e *Edit) saveCalendars(calendars []job.Calendar) (changed []string, err error) {
	for i, c := range calendars {
		row := store.Calendar{NameKey: canonical.Key(c.Name), Spec: service.JSON(c)}
		was, err := e.Calendar(row.NameKey)
		if err != nil {
			return nil, err
		}
		if was == row {
			continue
		}
		if err := e.require(job.Scope{}, job.MayEdit); err != nil {
			return nil, job.Within(fmt.Sprintf("calendars[%d]", i), err)
		}
		if _, err := calendarOf(was); err != nil {
			return nil, err
		}
		if err := e.SaveCalendar(row); err != nil {
			return nil, err
		}
		e.recordChange("calendar", c.Name, job.Scope{}, was.Spec, row.Spec)
		if was.Spec != "" {
			changed = append(changed, row.NameKey)
		}
	}
	return changed, nil
}

// rescheduleCalendarUsers has the due times worked out again for the jobs that name the calendars.
func (e *Edit) rescheduleCalendarUsers(keys []string) error {
	users, err := e.calendarUsers(keys)
	saved := byID(e.changedJobs())
	for _, row := range users {
		if saved[row.ID] == nil {
			e.changed = append(e.changed, store.Edit[store.Job]{Was: row, Now: row})
		}
	}
	return err
}

func (e *Edit) calendarUsers(keys []string) (users []*store.Job, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	rows, err := e.CalendarJobs()
	for _, row := range rows {
		d, err := RedactedDefinition(row)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(d.Schedules, func(s job.Schedule) bool { return slices.Contains(keys, canonical.Key(s.Calendar)) }) {
			users = append(users, row)
		}
	}
	return users, err
}

func (a API) ListCalendars(ctx context.Context) ([]job.Calendar, error) {
	return access.Query(ctx, a.Caller, func(c *access.Call) ([]job.Calendar, error) {
		if err := c.RequireAnywhere(ctx, job.MayRead); err != nil {
			return nil, err
		}
		rows, err := store.Get(ctx, c.Engine.Store, (*store.Conn).Calendars)
		calendars := make([]job.Calendar, len(rows))
		for i, row := range rows {
			calendar, unreadable := calendarOf(row)
			calendar.Name, calendar.Unreadable = cmp.Or(calendar.Name, row.NameKey), messageOf(unreadable)
			calendars[i] = calendar
		}
		return calendars, err
	})
}

// calendarOf decodes a calendar's row, which may be the zero value.
func calendarOf(row store.Calendar) (job.Calendar, error) {
	return service.Decode[job.Calendar]("calendar "+row.NameKey, row.Spec)
}

func (a API) DeleteCalendar(ctx context.Context, name string) error {
	return access.Exec(ctx, a.Caller, func(c *access.Call) error {
		key, err := check.Key("name", name)
		if err = cmp.Or(c.Require(ctx, job.Scope{}, job.MayEdit), err); err != nil {
			return err
		}
		return Transact(ctx, c, func(e *Edit) error {
			row, err := e.Calendar(key)
			if err != nil || row.Spec == "" {
				return cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no calendar %q", name))
			}
			users, err := e.calendarUsers([]string{key})
			if err != nil {
				return err
			}
			if len(users) > 0 {
				return job.Errorf(job.ErrRefused, "calendar %q is in use by job %s", name, RefOf(users[0]))
			}
			e.recordChange("calendar", strings.TrimSpace(name), job.Scope{}, row.Spec, "")
			return e.DeleteCalendar(key)
		})
	})
}
