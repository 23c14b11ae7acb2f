package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

func (a API) ListExecutors(ctx context.Context) ([]job.ExecutorInfo, error) {
	return access.Query(ctx, a.Caller, func(c *access.Call) (infos []job.ExecutorInfo, err error) {
		within, err := c.RequireScopes(ctx, job.Scope{}, job.MayRead)
		if err != nil {
			return nil, err
		}
		if err := c.RefreshFleet(ctx); err != nil {
			return nil, err
		}
		absent, err := store.Get(ctx, c.Engine.Store, absentDrains)
		if err != nil {
			return nil, err
		}
		open, err := store.Get(ctx, c.Engine.Store, (*store.Conn).OpenAttempts)
		running := map[int64]int{}
		for _, o := range open {
			running[o.InstanceID]++
		}
		for _, x := range c.Engine.Fleet().Executors {
			scope := job.Scope{Executor: x.NameKey}
			if !within.Covers(scope) {
				if len(within.Narrow(scope)) > 0 { // one who may read some of its jobs gets only its name
					infos = append(infos, job.ExecutorInfo{Executor: job.Executor{Name: x.Name}})
				}
				continue
			}
			info := job.ExecutorInfo{HasToken: x.TokenHash != "", Rotating: x.OldHash != ""}
			for _, d := range absent[x.ID] {
				info.AbsentDrains = append(info.AbsentDrains, job.Drain{InstanceID: d.InstanceID, Address: d.Address, DrainedAt: service.Time(d.DrainedAt)})
			}
			// The node's copy of the fleet is shared, and the caller may change what it gets.
			settings, unreadable := SettingsOf(x.Executor)
			settings.Name = x.Name
			info.Executor, info.Unreadable = settings, messageOf(unreadable)
			for _, i := range x.Instances {
				info.Instances = append(info.Instances, job.InstanceInfo{
					ID: i.ID, Kind: i.Kind, Address: i.Address, Handlers: slices.Clone(i.Announced.Handlers), Labels: maps.Clone(i.Announced.Labels),
					Capacity: i.Announced.Capacity, Running: running[i.ID], Draining: i.Drained || i.Stopping, OldToken: x.HasOldToken(&i.Instance),
				})
			}
			infos = append(infos, info)
		}
		return infos, err
	})
}

// AcceptClock takes the right to manage access, since a leap can end every token and purge the audit trail.
func (a API) AcceptClock(ctx context.Context) (time.Duration, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) (leap time.Duration, err error) {
		if err := c.Require(ctx, job.Scope{}, job.MayManageAccess); err != nil {
			return 0, err
		}
		err = Transact(ctx, c, func(e *Edit) (err error) {
			leap, err = e.AcceptClock()
			leap = leap.Round(time.Second)
			if leap != 0 {
				e.Audit(c.AuditEntry("clock.accept", "database", job.Scope{}, "", fmt.Sprintf(`{"leap_seconds":%d}`, leap/time.Second)))
			}
			return err
		})
		return leap, err
	})
}

func (a API) ListNodes(ctx context.Context) ([]job.NodeInfo, error) {
	return access.Query(ctx, a.Caller, func(c *access.Call) (infos []job.NodeInfo, err error) {
		if err := c.Require(ctx, job.Scope{}, job.MayRead); err != nil {
			return nil, err
		}
		nodes, err := store.Get(ctx, c.Engine.Store, (*store.Conn).Nodes)
		for _, n := range nodes {
			info := job.NodeInfo{ID: n.ID, Name: n.Name, APIOnly: n.APIOnly, StartedAt: service.Time(n.StartedAt), Problems: c.Engine.ProblemsOf(n)}
			if n.OutOfReach != "" {
				info.Unreachable = strings.Split(n.OutOfReach, "\n")
			}
			err = cmp.Or(err, json.Unmarshal([]byte(n.Plugins), &info.Plugins))
			if n.LeaseUntil >= c.Engine.Now() {
				infos = append(infos, info)
			}
		}
		return infos, err
	})
}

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
		return TransactOn(ctx, c, x.Name, func(e *Edit) error {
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
