package engine

import (
	"context"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/transport"
)

// A node that finds the database rolled back says so in it. All nodes then hold for a while, in which each stores what it
// remembers: the ids that it has seen taken, the due times that it has seen fired, and the attempts that it has started.

const (
	// rollbackHold outlasts a call to a server that has gone, so that every node has come back.
	rollbackHold = leaseTerm
	// The margins cover the ids that were taken after a node's last poll.
	runIDMargin, otherIDMargin = 1_000_000, 10_000
)

// LastRollback returns when the database was last found rolled back, or zero, and whether that still counts as a problem.
func (e *Engine) LastRollback() (at int64, recent bool) {
	at = e.lastPoll.Load().RolledBackAt
	return at, e.Now() < at+rollbackShown.Milliseconds()
}

// recoverFromRollback stores what this node remembers, if the database has been rolled back.
func (e *Engine) recoverFromRollback(ctx context.Context) error {
	h := &e.history
	h.mu.Lock()
	noticed, seen, firedUntil := h.signs, h.counts, h.firedUntil
	h.mu.Unlock()
	if noticed == (signs{}) {
		return nil
	}
	var found bool
	err := e.tx(ctx, func(c Conn) error {
		now, err := writableCounts(c)
		found = noticed.committed || now.anyBelow(seen)
		if err != nil || !found && !noticed.told {
			return err
		}
		return e.restoreCounts(c, found, seen, firedUntil)
	})
	if err != nil {
		return err
	}
	if !found && !noticed.told {
		// Another node may have raised the counts since the last poll, and the next then says so.
		err = e.poll(ctx)
		h.settle(noticed)
		return err
	}
	e.noteOutage() // the leases have gone back too
	e.ids.raiseFloor(seen.runs)
	err = e.poll(ctx)
	if err != nil {
		return err
	}
	err = e.dropRepeats(ctx, firedUntil, nil)
	if err != nil {
		return err
	}
	e.forget(transport.Rollback)
	h.forgetUnnoted()
	h.settle(noticed)
	return nil
}

// writableCounts fails on a server that takes no writes, whose counts may only be late.
func writableCounts(c Conn) (counts, error) {
	err := c.AddToCount(store.Progress, 0)
	if err != nil {
		return counts{}, err
	}
	p, err := c.Poll(0)
	return countsOf(&p), err
}

// restoreCounts raises each counter past the value that this node has seen.
func (e *Engine) restoreCounts(c Conn, announce bool, seen counts, firedUntil int64) error {
	// Nodes cache the fleet by its counter, so no value of it may come twice.
	err := c.RaiseCount(store.Fleet, seen.fleet+otherIDMargin)
	if err != nil {
		return err
	}
	err = c.RaiseIDs(seen.runs+runIDMargin, seen.jobs+otherIDMargin, seen.others+otherIDMargin)
	if err != nil {
		return err
	}
	err = c.EnsureCount(store.Progress, seen.progress)
	if err != nil {
		return err
	}
	err = c.EnsureCount(store.FiredUntil, firedUntil)
	if err != nil || !announce {
		return err
	}
	return c.EnsureCount(store.RolledBackAt, e.Now())
}

// endForgotten ends the attempts that a reading begun at a time shows as running, though this node had ended them before.
func (e *Engine) endForgotten(open []rules.OpenAttempt, began time.Time) {
	for _, o := range open {
		if o.Phase == rules.Running && e.history.endedBefore(o.AttemptID, began) {
			e.history.noteOldReading() // or its end would start the next run in its queue, which may have run as well
			e.Tell(o.Forgotten())
		}
	}
}
