package service

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// changeFleet commits a change of instances, and returns once this node acts on it.
func (s *Service) changeFleet(ctx context.Context, fn func(*store.Conn) error) error {
	err := s.engine.Tx(ctx, func(db *store.Conn) error {
		if err := db.Bump(store.Fleet, 1); err != nil {
			return err
		}
		return fn(db)
	})
	if err != nil {
		return err
	}
	return s.refresh(ctx)
}

func (a api) ListExecutors(ctx context.Context) ([]job.ExecutorInfo, error) {
	return show(ctx, a, func(c *call) (infos []job.ExecutorInfo, err error) {
		within, err := c.needWithin(ctx, job.Scope{}, job.MayRead)
		if err != nil {
			return nil, err
		}
		if err := c.refresh(ctx); err != nil {
			return nil, err
		}
		absent, err := store.Get(ctx, c.engine.Store, absentDrains)
		if err != nil {
			return nil, err
		}
		open, err := store.Get(ctx, c.engine.Store, (*store.Conn).OpenAttempts)
		running := map[int64]int{}
		for _, o := range open {
			running[o.InstanceID]++
		}
		for _, x := range c.engine.Fleet().Executors {
			if scope := executorScope(x.NameKey); !within.Covers(scope) {
				if len(within.Narrow(scope)) > 0 { // one who may read some of its jobs gets only its name
					infos = append(infos, job.ExecutorInfo{Executor: job.Executor{Name: x.Name}})
				}
				continue
			}
			info := job.ExecutorInfo{HasToken: x.TokenHash != "", Rotating: x.OldHash != "", AbsentDrains: describeDrains(absent[x.ID])}
			// The fleet's picture is shared, and the caller may change what it gets.
			settings, unreadable := settingsOf(x.Executor)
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

func (a api) ListNodes(ctx context.Context) ([]job.NodeInfo, error) {
	return show(ctx, a, func(c *call) (infos []job.NodeInfo, err error) {
		if err := c.need(ctx, job.Scope{}, job.MayRead); err != nil {
			return nil, err
		}
		nodes, err := store.Get(ctx, c.engine.Store, (*store.Conn).Nodes)
		for _, n := range nodes {
			info := job.NodeInfo{ID: n.ID, Name: n.Name, APIOnly: n.APIOnly, StartedAt: instant(n.StartedAt), Problems: c.engine.ProblemsOf(n)}
			if n.Unreachable != "" {
				info.Unreachable = strings.Split(n.Unreachable, "\n")
			}
			err = cmp.Or(err, json.Unmarshal([]byte(n.Plugins), &info.Plugins))
			if n.LeaseUntil >= c.engine.Now() {
				infos = append(infos, info)
			}
		}
		return infos, err
	})
}
