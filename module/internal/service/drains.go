package service

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// maxAbsentDrains is how many drains of absent instances an executor keeps. Many addresses never come back.
const maxAbsentDrains = 1000

func (a api) DrainInstance(ctx context.Context, id int64, drain bool) error {
	return a.do(ctx, func(c *call) error {
		d, err := c.findDrain(ctx, id)
		if err != nil {
			return err
		}
		none := job.Errorf(job.ErrNotFound, "there is no instance %d", id)
		x := c.engine.Fleet().Executor(d.ExecutorID)
		if x == nil {
			return none
		}
		allowed, err := c.may(ctx, executorScope(x.Name), job.MayPause)
		if !allowed {
			return cmp.Or(err, c.lacks(job.MayPause, "instance", id))
		}
		return c.edit(ctx, func(e *edit) error {
			if err := e.changeFleet(); err != nil {
				return err
			}
			stored, err := e.Executor(x.NameKey)
			if err != nil || stored.ID != x.ID {
				return cmp.Or(err, none)
			}
			d.DrainedAt = e.Now()
			if err := e.setDrain(stored, d, drain, "instance.drain"); err != nil {
				return err
			}
			return e.forgetOldDrains(stored)
		})
	})
}

// findDrain returns the drain for a live instance, or the one that was made for an instance that has gone since, or the zero value.
func (c *call) findDrain(ctx context.Context, instanceID int64) (store.Drain, error) {
	if err := c.refresh(ctx); err != nil {
		return store.Drain{}, err
	}
	i := c.engine.Fleet().Instance(instanceID)
	if i != nil && !i.Gone {
		return store.Drain{ExecutorID: i.ExecutorID, Address: i.DrainAddress(), InstanceID: i.ID}, nil
	}
	return store.Get(ctx, c.engine.Store, func(db *store.Conn) (store.Drain, error) { return db.DrainOf(instanceID) })
}

func (e *edit) setDrain(x store.Executor, d store.Drain, drained bool, action string) error {
	was, err := e.SetDrain(d, drained)
	state := func(drained bool) string { return fmt.Sprintf(`{"draining":%t}`, drained) }
	e.Audit(e.c.entry(action, d.Address, executorScope(x.Name), state(was), state(drained)))
	return err
}

func (e *edit) forgetOldDrains(x store.Executor) error {
	absent, err := absentDrains(e.Conn)
	if err != nil || len(absent[x.ID]) <= maxAbsentDrains {
		return err
	}
	for _, d := range absent[x.ID][maxAbsentDrains:] {
		if err := e.setDrain(x, d, false, "instance.forget_drain"); err != nil {
			return err
		}
	}
	return nil
}

// absentDrains returns them by executor, newest first.
func absentDrains(db *store.Conn) (map[int64][]store.Drain, error) {
	drains, err := db.AbsentDrains()
	byExecutor := map[int64][]store.Drain{}
	for _, d := range drains {
		byExecutor[d.ExecutorID] = append(byExecutor[d.ExecutorID], d)
	}
	return byExecutor, err
}

func describeDrains(drains []store.Drain) (infos []job.Drain) {
	for _, d := range drains {
		infos = append(infos, job.Drain{InstanceID: d.InstanceID, Address: d.Address, DrainedAt: instant(d.DrainedAt)})
	}
	return infos
}
