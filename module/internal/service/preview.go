package service

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

const dueTimesShown = 10

func (a api) ListDueTimes(ctx context.Context, ref job.Ref) ([]time.Time, error) {
	return show(ctx, a, func(c *call) ([]time.Time, error) {
		if err := c.needOnJob(ctx, ref, job.MayRead); err != nil {
			return nil, err
		}
		return store.Get(ctx, c.engine.Store, func(db *store.Conn) ([]time.Time, error) {
			row, err := findJob(db, ref)
			if err != nil {
				return nil, err
			}
			d, badSpec := shownDefinition(row)
			gates, err := gatesOf(db, []int64{row.ID})
			if err = cmp.Or(badSpec, err); err != nil {
				return nil, err
			}
			return c.engine.DueTimes(db, d.Schedules, new(gates[row.ID]), dueTimesShown)
		})
	})
}

func (a api) PreviewSchedule(ctx context.Context, s job.Schedule) ([]time.Time, error) {
	return get(ctx, a, func(c *call) ([]time.Time, error) {
		if err := cmp.Or(c.needSomewhere(ctx, job.MayRead), checkText("calendar", s.Calendar, job.MaxNameBytes)); err != nil {
			return nil, err
		}
		s = c.tidy(job.Definition{Schedules: []job.Schedule{s}}).Schedules[0]
		_, ambiguity := timetable.DialectOf(s)
		if ambiguity != nil {
			return nil, ambiguity
		}
		schedules := []job.Schedule{c.anchored(s, nil)}
		times, err := store.Get(ctx, c.engine.Store, func(db *store.Conn) ([]time.Time, error) { return c.engine.DueTimes(db, schedules, nil, dueTimesShown) })
		if fault, ok := errors.AsType[*job.Error](err); ok {
			_, fault.Field, _ = strings.Cut(fault.Field, ".") // it is not one of a list
		}
		return times, err
	})
}
