package catalog

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// maxAbsentDrains is how many drains of absent instances an executor keeps. Many addresses never come back.
const maxAbsentDrains = 1000

func (a API) DrainInstance(ctx context.Context, id int64, drain bool) error {
	return access.Exec(ctx, a.Caller, func(c *access.Call) error {
		d, err := findDrain(ctx, c, id)
		if err != nil {
			return err
		}
		none := job.Errorf(job.ErrNotFound, "there is no instance %d", id)
		x := c.Engine.Fleet().Executor(d.ExecutorID)
		if x == nil {
			return none
		}
		allowed, err := c.Allowed(ctx, job.Scope{Executor: x.Name}, job.MayPause)
		if !allowed {
			return cmp.Or(err, c.DeniedByID(job.MayPause, "instance", id))
		}
		return Transact(ctx, c, func(e *Edit) error {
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
func findDrain(ctx context.Context, c *access.Call, instanceID int64) (store.Drain, error) {
	if err := c.RefreshFleet(ctx); err != nil {
		return store.Drain{}, err
	}
	i := c.Engine.Fleet().Instance(instanceID)
	if i != nil && !i.Gone {
		return store.Drain{ExecutorID: i.ExecutorID, Address: i.DrainAddress(), InstanceID: i.ID}, nil
	}
	return store.Get(ctx, c.Engine.Store, func(db *store.Conn) (store.Drain, error) { return db.DrainOf(instanceID) })
}

func (e *Edit) setDrain(x store.Executor, d store.Drain, drained bool, action string) error {
	was, err := e.SetDrain(d, drained)
	state := func(drained bool) string { return fmt.Sprintf(`{"draining":%t}`, drained) }
	e.Audit(e.c.AuditEntry(action, d.Address, job.Scope{Executor: x.Name}, state(was), state(drained)))
	return err
}

func (e *Edit) forgetOldDrains(x store.Executor) error {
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
