package engine

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/transport"
)

const (
	leaseTerm  = 10 * time.Second
	renewEvery = 2 * time.Second
	// leaseMargin is how much sooner a node stops sending than others may take over.
	leaseMargin = time.Second
	// A node with less than this left of its lease gets no more work from others.
	leaseDoubt = 5 * time.Second
)

type lease struct {
	held atomic.Pointer[term]

	mu  sync.Mutex
	row store.Node
	// steadyFrom is when the node last began to reach the database without a break.
	steadyFrom time.Time
	// seen is the clock's reading at the last look for dead nodes.
	seen reading
}

// noteLeap gives everyone time to renew after the clock has leapt past their leases.
func (l *lease) noteLeap(now int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := time.Now()
	if !l.seen.at.IsZero() && now*1000 > l.seen.microsAt(at)+clockTolerance.Microseconds() {
		l.steadyFrom = at
	}
	l.seen = reading{now * 1000, at}
}

type term struct {
	nodeID int64
	until  time.Time
}

// Lease implements transport.Node.
func (e *Engine) Lease() int64 {
	if t := e.lease.held.Load(); t != nil && time.Now().Before(t.until) {
		return t.nodeID
	}
	return 0
}

// nodeID is the id that the node last had, whether or not its lease still holds.
func (e *Engine) nodeID() int64 {
	if t := e.lease.held.Load(); t != nil {
		return t.nodeID
	}
	return 0
}

// noteOutage notes that the database failed us. Others may have had the same
// trouble, so nobody is declared dead until they have had time to renew.
func (e *Engine) noteOutage() {
	e.lease.mu.Lock()
	defer e.lease.mu.Unlock()
	e.lease.steadyFrom, e.lease.row.SteadySince = time.Now(), e.Now()
}

// SteadyFor reports whether the node has been in touch with the database for that long.
func (e *Engine) SteadyFor(d time.Duration) bool {
	e.lease.mu.Lock()
	defer e.lease.mu.Unlock()
	return e.Lease() != 0 && time.Since(e.lease.steadyFrom) >= d
}

// join takes a new node id. The poll comes first, for the clock, and so that
// a node that was declared dead has let go of its old instance.
func (e *Engine) join(ctx context.Context) error {
	if err := e.poll(ctx); err != nil {
		return err
	}
	if e.history.unsettled() {
		return errors.New("the database has been rolled back, and its next node id may be in use")
	}
	asked, now := time.Now(), e.Now()
	row := store.Node{Name: e.Name, APIOnly: e.APIOnly, Plugins: e.Plugins(),
		StartedAt: now, SteadySince: now, LeaseUntil: now + leaseTerm.Milliseconds()}
	if err := e.tx(ctx, func(c Conn) error { return c.AddNode(&row) }); err != nil {
		return err
	}
	e.lease.mu.Lock()
	defer e.lease.mu.Unlock()
	e.lease.row = row
	e.lease.steadyFrom = time.Now()
	e.lease.held.Store(&term{row.ID, asked.Add(leaseTerm - leaseMargin)})
	return nil
}

func (e *Engine) renew(ctx context.Context) error {
	asked := time.Now()
	if held := e.lease.held.Load(); held.until.Sub(asked) < leaseDoubt {
		e.noteOutage() // we were frozen, or cut off
		e.forget(transport.Outage)
	}
	e.lease.mu.Lock()
	row := e.lease.row
	e.lease.mu.Unlock()
	row.LeaseUntil = e.Now() + leaseTerm.Milliseconds()
	row.OutOfReach = strings.Join(e.Fleet().unreachable(), "\n")
	row.Plugins = e.Plugins()
	if e.Lease() != 0 { // or it would store a loss that this renewal ends
		row.Problems = encodeProblems(e.Problems())
	}

	ctx, cancel := context.WithTimeout(ctx, leaseDoubt)
	defer cancel()
	var exists bool
	err := e.retry(ctx, store.Retryable, func() error { // above READ COMMITTED, PostgreSQL lets it lose to a nudge
		return e.db.Lease(ctx, func(c Conn) (err error) {
			exists, err = c.RenewNode(row)
			return err
		})
	})
	if err != nil || time.Since(asked) > renewEvery {
		e.noteOutage()
	}
	switch {
	case err != nil:
		return err
	case !exists:
		e.lease.held.Store(&term{nodeID: row.ID})
		e.Log.Warn("this node's lease ran out and others took over its work; it is joining again")
		return e.join(ctx)
	}
	e.lease.held.Store(&term{row.ID, asked.Add(leaseTerm - leaseMargin)})
	return nil
}

// leave ends the lease, so that others take over at once.
func (e *Engine) leave(ctx context.Context) error {
	id := e.nodeID()
	if id == 0 {
		return nil
	}
	e.lease.held.Store(&term{nodeID: id})
	return e.tx(ctx, func(c Conn) error {
		_, err := c.RemoveNode(id, rules.Never)
		return err
	})
}
