package engine

import (
	"context"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/delivery"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const watchEvery = time.Second

// watch compares the open attempts with the world. It is how an attempt or a
// cancel reaches an instance on another node, and how work left by a dead node
// or instance is noticed. It depends on no message having arrived.
func (e *Engine) watch(ctx context.Context) error {
	fleet := e.Fleet()
	for _, i := range fleet.instances {
		if i.Ledger != nil {
			i.Ledger.Mark()
		}
	}
	began := time.Now()
	requests := e.calls.Open() // before the reading, which then has each one's assignment
	// Attempts are read first, so that a node or instance missing afterwards has really gone.
	var open []store.Open
	nodes := roster{}
	err := e.Store.Read(ctx, func(c *store.Conn) (err error) {
		if open, err = c.OpenAttempts(); err != nil {
			return err
		}
		rows, err := c.Nodes()
		for _, row := range rows {
			nodes[row.ID] = row
		}
		return err
	})
	unknown := func(o store.Open) bool { return o.Via == rules.ViaStream && fleet.Instance(o.InstanceID) == nil }
	if err == nil && slices.ContainsFunc(open, unknown) {
		err = e.Refresh(ctx)
		fleet = e.Fleet()
	}
	if err != nil {
		return err
	}
	e.nodes.Store(&nodes)
	e.endForgotten(open, began, requests)
	hangUpOnEnded(requests, open)
	me := e.Lease()
	if me == 0 {
		return nil
	}

	held := map[int64]map[int64]bool{}
	byAttempt := map[int64]store.Open{}
	var onXXL []store.Open
	for _, o := range open {
		_, nodeLives := nodes[o.NodeID]
		switch i, running := fleet.Instance(o.InstanceID), o.Phase == rules.Running; {
		case o.Via == rules.ViaStream && i != nil && !i.Gone:
			if o.Awaits&rules.Overstayed != 0 {
				i.Ledger.Vacate(o.AttemptID)
			}
			if held[i.ID] == nil {
				held[i.ID] = map[int64]bool{}
			}
			held[i.ID][o.AttemptID], byAttempt[o.AttemptID] = !running, o
		case o.Via == rules.ViaStream && running && i != nil:
			e.Tell(eventOf(o, rules.Undelivered))
		case o.Via == rules.ViaStream && running:
			e.Tell(vanished(o, true, "instance "+o.Address+" stopped answering"))
		case o.Via == rules.ViaHTTP && running && o.NodeID != 0 && !nodeLives:
			e.Tell(vanished(o, true, "the node that was making the request stopped"))
		case o.Via == rules.ViaXXLJob && !nodeLives && !e.APIOnly:
			e.Tell(eventOf(o, rules.Orphaned))
		case o.Via == rules.ViaXXLJob && o.NodeID == me:
			onXXL = append(onXXL, o)
		}
	}
	if !e.stopping.Load() {
		e.probe(fleet, onXXL)
	}
	if err := e.syncLedgers(ctx, fleet, held, byAttempt); err != nil {
		return err
	}
	if err := e.removeRevoked(ctx, fleet, open, began); err != nil {
		return err
	}
	if err := e.findStalled(ctx); err != nil {
		return err
	}
	// A step of its own, so that a watch with nobody to remove does not pass for its recovery.
	e.try(ctx, stepReap, func(ctx context.Context) error { return e.reap(ctx, nodes) })
	return nil
}

// hangUpOnEnded goes by what still runs, since a node that was frozen may never see an attempt stopping.
func hangUpOnEnded(requests map[int64]context.CancelFunc, open []store.Open) {
	for _, o := range open {
		if o.Phase == rules.Running {
			delete(requests, o.AttemptID)
		}
	}
	for _, hangUp := range requests {
		hangUp()
	}
}

func eventOf(o store.Open, kind rules.EventKind) rules.AttemptEvent {
	return rules.AttemptEvent{Kind: kind, Version: o.AssignedVersion, NodeID: o.NodeID, Result: work.Result{AttemptID: o.AttemptID}}
}

func vanished(o store.Open, stillRunning bool, reason string) rules.AttemptEvent {
	n := eventOf(o, rules.Vanished)
	n.Result.State, n.Result.Text, n.Result.StillRunning = job.Lost, reason, stillRunning
	return n
}

// Attach passes an instance's orders to receive, as work.Link describes.
func (e *Engine) Attach(ctx context.Context, i *Instance, held []int64, receive func(work.Orders) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.sending, cancel)()
	return i.Ledger.Attach(ctx, held, func() {
		e.alarm.roomIn(i.ExecutorID, e.Now())
		e.watchNow.raise()
	}, receive)
}

// syncLedgers sends the instances attached here what other nodes have assigned to them.
func (e *Engine) syncLedgers(ctx context.Context, fleet *Fleet, held map[int64]map[int64]bool, byAttempt map[int64]store.Open) error {
	var unsent []int64
	for _, i := range fleet.instances {
		if i.Ledger == nil {
			continue
		}
		if i.NodeID != e.nodeID() && fleet == e.Fleet() {
			i.Ledger.Detach() // it has moved on, and its old connection here is dead
		}
		for _, id := range i.Ledger.Sync(held[i.ID]) {
			if e.maySend(byAttempt[id]) {
				unsent = append(unsent, byAttempt[id].ID)
			}
		}
	}
	for ids := range slices.Chunk(unsent, rules.JobsPerBatch) {
		var assignments map[int64][]delivery.Assignment
		err := e.Store.Read(ctx, func(c *store.Conn) (err error) {
			assignments, err = (&reader{Conn: c, engine: e}).readAssignments(ids)
			return err
		})
		if err != nil {
			return err
		}
		for instanceID, some := range assignments {
			if i := fleet.Instance(instanceID); i != nil && i.Ledger != nil {
				i.Ledger.Send(some)
			}
		}
	}
	return nil
}

// Starved returns the ids of the executors whose runs wait for want of any instance.
func (e *Engine) Starved(ctx context.Context) (ids []int64, _ error) {
	if e.lastPulse.Load().Stalled == 0 {
		return nil, nil
	}
	stalled, err := store.Get(ctx, e.Store, (*store.Conn).StalledExecutors)
	for _, s := range stalled {
		if s.Stall == rules.NoInstance {
			ids = append(ids, s.StalledOn)
		}
	}
	return ids, err
}

// findStalled has the claim loop try the stalled jobs that this node could help.
func (e *Engine) findStalled(ctx context.Context) error {
	changed := e.alarm.takeChanged()
	if !e.firing.Load() || !changed && e.lastPulse.Load().Stalled == 0 {
		return nil
	}
	stalled, err := store.Get(ctx, e.Store, (*store.Conn).StalledExecutors)
	now := e.Now()
	for _, s := range stalled {
		if x := e.Fleet().Executor(s.StalledOn); x != nil && (changed || s.Stall > rules.NoInstance || e.room(x, now) > 0) {
			e.alarm.visit(x.ID, visit{since: now, thorough: changed})
		}
	}
	return err
}
