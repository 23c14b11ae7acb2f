package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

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
		err = cmp.Or(checkName("name", c.Name), checkText("description", c.Description, maxDescriptionBytes), err)
		if err == nil && seen[store.Key(c.Name)] {
			err = nameTaken("name", "calendar %q is defined twice", c.Name)
		}
		if err != nil {
			return nil, job.Within(fmt.Sprintf("calendars[%d]", i), err)
		}
		seen[store.Key(c.Name)] = true
	}
	return calendars, nil
}

// saveCalendars returns the keys of those that existed and have changed.
func (e *edit) saveCalendars(calendars []job.Calendar) (changed []string, err error) {
	for i, c := range calendars {
		row := store.Calendar{NameKey: store.Key(c.Name), Spec: encode(c)}
		was, err := e.Conn.Calendar(row.NameKey)
		if err != nil {
			return nil, err
		}
		if was == row {
			continue
		}
		if err := e.c.need(e.ctx, job.Scope{}, job.MayEdit); err != nil {
			return nil, job.Within(fmt.Sprintf("calendars[%d]", i), err)
		}
		if _, err := calendarOf(was); err != nil {
			return nil, err
		}
		if err := e.SaveCalendar(row); err != nil {
			return nil, err
		}
		e.note("calendar", c.Name, job.Scope{}, was.Spec, row.Spec)
		if was.Spec != "" {
			changed = append(changed, row.NameKey)
		}
	}
	return changed, nil
}

// followCalendars has the due times worked out again for the jobs that name the calendars.
func (e *edit) followCalendars(keys []string) error {
	users, err := e.calendarUsers(keys)
	saved := map[int64]bool{}
	for _, change := range e.changed {
		saved[change.Now.ID] = true
	}
	for _, row := range users {
		if !saved[row.ID] {
			e.changed = append(e.changed, store.Edit[store.Job]{Was: row, Now: row})
		}
	}
	return err
}

func (e *edit) calendarUsers(keys []string) (users []*store.Job, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	rows, err := e.CalendarJobs()
	for _, row := range rows {
		d, err := shownDefinition(row)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(d.Schedules, func(s job.Schedule) bool { return slices.Contains(keys, store.Key(s.Calendar)) }) {
			users = append(users, row)
		}
	}
	return users, err
}

func (a api) ListCalendars(ctx context.Context) ([]job.Calendar, error) {
	return show(ctx, a, func(c *call) ([]job.Calendar, error) {
		if err := c.needSomewhere(ctx, job.MayRead); err != nil {
			return nil, err
		}
		rows, err := store.Get(ctx, c.engine.Store, (*store.Conn).Calendars)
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
	return readWhole[job.Calendar]("calendar "+row.NameKey, row.Spec)
}

func (a api) DeleteCalendar(ctx context.Context, name string) error {
	return a.do(ctx, func(c *call) error {
		key, err := keyOf("name", name)
		if err = cmp.Or(c.need(ctx, job.Scope{}, job.MayEdit), err); err != nil {
			return err
		}
		return c.edit(ctx, func(e *edit) error {
			row, err := e.Conn.Calendar(key)
			if err != nil || row.Spec == "" {
				return cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no calendar %q", name))
			}
			users, err := e.calendarUsers([]string{key})
			if err != nil {
				return err
			}
			if len(users) > 0 {
				return job.Errorf(job.ErrRefused, "calendar %q is in use by job %s", name, refOf(users[0]))
			}
			e.note("calendar", strings.TrimSpace(name), job.Scope{}, row.Spec, "")
			return e.DeleteCalendar(key)
		})
	})
}
