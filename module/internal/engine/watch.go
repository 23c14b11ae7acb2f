package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/transport"
)

const watchEvery = time.Second

// watch compares the open attempts with the world. It is how an attempt or a
// cancel reaches an instance on another node, and how work left by a dead node
// or instance is noticed. It depends on no message having arrived.
func (e *Engine) watch(ctx context.Context) error {
	reconcilers := map[rules.Via]func(context.Context, transport.Reading) error{}
	for via, t := range e.transports {
		reconcilers[via] = t.Watch()
	}
	began := time.Now()
	open, nodes, err := e.readOpen(ctx)
	if err != nil {
		return err
	}
	e.nodes.Store(&nodes)
	e.endForgotten(open, began)
	reading := transport.Reading{
		LiveNodes: nodes.ids(), NodeID: e.nodeID(), HasLease: e.Lease() != 0, APIOnly: e.APIOnly,
		MayRepeat: e.mayRepeat(), RolledBackAt: e.lastPoll.Load().RolledBackAt,
	}
	for _, via := range slices.Sorted(maps.Keys(reconcilers)) {
		reading.Open = slices.DeleteFunc(slices.Clone(open), func(o rules.OpenAttempt) bool { return o.Via != via })
		err = errors.Join(err, reconcilers[via](ctx, reading))
	}
	if err != nil || !reading.HasLease {
		return err
	}
	if err := e.removeRevoked(ctx, open, began); err != nil {
		return err
	}
	if err := e.findStalled(ctx); err != nil {
		return err
	}
	// A step of its own, so that a watch with nobody to remove does not pass for its recovery.
	e.try(ctx, stepReap, func(ctx context.Context) error { return e.reap(ctx, nodes) })
	return nil
}

// readOpen reads again the nodes or instances that an attempt names and it lacks, so that one which is still missing has really gone.
func (e *Engine) readOpen(ctx context.Context) (open []rules.OpenAttempt, nodes roster, _ error) {
	err := e.db.Read(ctx, func(c Conn) error {
		rows, err := c.Nodes()
		nodes = rosterOf(rows)
		if err != nil || len(rows) > 0 && !rows[0].AnyOpen {
			return err
		}
		open, err = c.OpenAttempts()
		isOfUnknownNode := func(o rules.OpenAttempt) bool { return o.NodeID != 0 && nodes[o.NodeID].ID == 0 }
		if err != nil || !slices.ContainsFunc(open, isOfUnknownNode) {
			return err
		}
		rows, err = c.Nodes()
		nodes = rosterOf(rows)
		return err
	})
	fleet := e.Fleet()
	unknown := func(o rules.OpenAttempt) bool { return o.Via.Attaches() && fleet.Instance(o.InstanceID) == nil }
	if err == nil && slices.ContainsFunc(open, unknown) {
		err = e.Refresh(ctx)
	}
	return open, nodes, err
}

// Starved returns the ids of the executors whose runs wait for want of any instance.
func (e *Engine) Starved(ctx context.Context) (ids []int64, _ error) {
	if e.lastPoll.Load().Stalled == 0 {
		return nil, nil
	}
	stalled, err := get(ctx, e.db, Conn.StalledExecutors)
	for _, s := range stalled {
		if s.Stall == rules.NoInstance {
			ids = append(ids, s.StalledOn)
		}
	}
	return ids, err
}

// findStalled has the claim loop try the stalled jobs that this node could help.
func (e *Engine) findStalled(ctx context.Context) error {
	changed := e.wakeUps.takeChanged()
	if !e.firing.Load() || !changed && e.lastPoll.Load().Stalled == 0 {
		return nil
	}
	stalled, err := get(ctx, e.db, Conn.StalledExecutors)
	now := e.Now()
	for _, s := range stalled {
		x := e.Fleet().Executor(s.StalledOn)
		if x != nil && (changed || s.Stall > rules.NoInstance || e.room(x) > 0) {
			e.wakeUps.recheck(x.ID, recheck{since: now, thorough: changed})
		}
	}
	return err
}
