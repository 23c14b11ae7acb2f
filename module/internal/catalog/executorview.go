package catalog

import (
	"context"
	"maps"
	"slices"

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

// messageOf is empty for nil.
func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
