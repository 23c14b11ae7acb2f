package delivery

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/internal/work"
)

// Ledger is the Port of an in-process or Go executor instance. It is this
// node's account of what the instance holds and, if the instance is attached
// here, the way to it. For one attached elsewhere Send only takes note: that
// node finds the attempt in the database.
type Ledger struct {
	owner Owner
	// onRoom is called when a full instance has room again.
	onRoom func()

	mu       sync.Mutex
	capacity int
	entries  map[int64]entry
	load     int
	// round counts the calls of Mark.
	round   int64
	session *session
}

type entry struct {
	standing standing
	round    int64
	// vacated attempts go on after they were told to stop, and no longer count against the capacity.
	vacated bool
}

func (e entry) loads() bool { return e.standing != absent && e.standing != settled && !e.vacated }

type standing int8

const (
	absent standing = iota
	// reserved attempts belong to a transaction of this node that has not ended.
	reserved
	// assigned attempts have not been sent from here.
	assigned
	sent
	stopSent
	// settled attempts are remembered until no reading of the database can still show them open.
	settled
)

type session struct {
	began  time.Time
	orders work.Orders
	wake   chan struct{}
	end    context.CancelCauseFunc
}

// NewLedger returns the ledger of an instance that is not yet attached.
func NewLedger(owner Owner, capacity int, onRoom func()) *Ledger {
	return &Ledger{owner: owner, capacity: capacity, onRoom: onRoom, entries: map[int64]entry{}}
}

func (l *Ledger) set(id int64, to standing) {
	l.replace(id, entry{to, l.round, l.entries[id].vacated})
}

func (l *Ledger) replace(id int64, to entry) {
	from := l.entries[id]
	if to.standing == absent {
		delete(l.entries, id)
	} else {
		l.entries[id] = to
	}
	switch {
	case to.loads() && !from.loads():
		l.load++
	case from.loads() && !to.loads():
		if l.load--; l.load == l.capacity-1 {
			l.onRoom()
		}
	}
}

// Room implements Port.
func (l *Ledger) Room() int { return max(0, l.capacity-l.Load()) }

// Load implements Port.
func (l *Ledger) Load() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.load
}

// Attached reports whether the instance is attached to this node.
func (l *Ledger) Attached() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session != nil
}

// AttachedWithin reports whether the instance has attached to this node less than d ago, and still is.
func (l *Ledger) AttachedWithin(d time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session != nil && time.Since(l.session.began) < d
}

// Reserve implements Port.
func (l *Ledger) Reserve(id int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.load >= l.capacity {
		return false
	}
	l.set(id, reserved)
	return true
}

// Release implements Port.
func (l *Ledger) Release(id int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries[id].standing == reserved {
		l.set(id, absent)
	}
}

// Settle frees the place of an attempt whose result is in hand.
func (l *Ledger) Settle(id int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.set(id, settled)
}

// Vacate stops counting an attempt against the capacity, so that a handler which will not stop holds up only its own job.
func (l *Ledger) Vacate(id int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[id]
	e.vacated = true
	l.replace(id, e)
}

// Send implements Port.
func (l *Ledger) Send(assignments []Assignment) {
	lease := l.owner.Lease()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range assignments {
		switch now := l.entries[p.AttemptID].standing; {
		case now != reserved && now != assigned:
		case l.session != nil && lease == p.NodeID:
			l.set(p.AttemptID, sent)
			l.session.orders.Start = append(l.session.orders.Start, p.Task)
			l.session.signal()
		default:
			l.set(p.AttemptID, assigned)
		}
	}
}

func (s *session) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Mark must be called before the database is read for Sync.
func (l *Ledger) Mark() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.round++
}

// Sync squares the account with the database, in which open maps the instance's
// open attempts to whether they should stop. It returns those that the instance does not have.
func (l *Ledger) Sync(open map[int64]bool) (unsent []int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	stop := func(id int64) {
		l.session.orders.Stop = append(l.session.orders.Stop, id)
		l.session.signal()
	}
	for id, e := range l.entries {
		// An entry made since Mark may be newer than the reading.
		if _, isOpen := open[id]; isOpen || e.standing == reserved || e.round == l.round {
			continue
		}
		if e.standing == sent && l.session != nil {
			stop(id) // it may have been given up for lost while it was at work
		}
		l.set(id, absent)
	}
	for id, stopping := range open {
		if l.entries[id].standing == absent {
			l.set(id, assigned)
		}
		now := l.entries[id].standing
		if l.session != nil && now == assigned {
			unsent = append(unsent, id)
		}
		if l.session != nil && stopping && (now == assigned || now == sent) {
			l.set(id, stopSent)
			stop(id)
		}
	}
	return unsent
}

// errDetached ends an attachment that the instance should make again.
var errDetached = errors.New("the instance must attach again")

// Detach ends the instance's attachment to this node, if it has one.
func (l *Ledger) Detach() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil {
		l.session.end(errDetached)
		l.session = nil
	}
}

// Attach passes orders to receive, and empty ones when there are none for a
// while, until ctx ends or receive fails. attached is called once orders can be taken.
func (l *Ledger) Attach(ctx context.Context, held []int64, attached func(), receive func(work.Orders) error) error {
	ctx, end := context.WithCancelCause(ctx)
	s := &session{began: time.Now(), wake: make(chan struct{}, 1), end: end}
	l.open(s, held)
	defer l.close(s)
	attached()

	beat := time.NewTicker(work.BeatEvery)
	defer beat.Stop()
	for orders := (work.Orders{}); ; orders = l.takeOrders(s) {
		if err := receive(orders); err != nil {
			return err
		}
		select {
		case <-s.wake:
		case <-beat.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if l.owner.Lease() == 0 {
			return errDetached
		}
	}
}

func (l *Ledger) open(s *session, held []int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil {
		l.session.end(errDetached)
	}
	l.session = s
	// What went into an earlier attachment counts as sent only if the instance says so.
	for id, e := range l.entries {
		switch e.standing {
		case sent, stopSent:
			l.set(id, assigned)
		case settled: // the database may have lost the result
			l.set(id, absent)
		}
	}
	for _, id := range held {
		l.set(id, sent)
	}
}

func (l *Ledger) close(s *session) {
	s.end(nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == s {
		l.session = nil
	}
}

// takeOrders keeps a message well below the request limit.
func (l *Ledger) takeOrders(s *session) work.Orders {
	l.mu.Lock()
	defer l.mu.Unlock()
	size := 0
	for i, task := range s.orders.Start {
		if size += len(task.Params) + len(task.ShardParam) + 500; task.Script != nil {
			size += len(task.Script.Source)
		}
		if size > 3<<20 {
			first := s.orders.Start[:i:i]
			s.orders.Start = s.orders.Start[i:]
			s.signal()
			return work.Orders{Start: first}
		}
	}
	orders := s.orders
	s.orders = work.Orders{}
	return orders
}
