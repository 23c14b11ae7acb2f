package transport

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
)

// streamQueue is the Destination of an in-process or Go executor instance. It is this
// node's account of what the instance holds and, if the instance is attached
// here, the way to it. For one attached elsewhere Send only takes note: that
// node finds the attempt in the database.
type streamQueue struct {
	node Node
	// onRoom is called when a full instance has room again.
	onRoom func()

	mu       sync.Mutex
	capacity int
	entries  map[int64]entry
	load     int
	// round counts the calls of mark.
	round   int64
	session *session
}

type entry struct {
	stage stage
	round int64
	// vacated attempts go on after they were told to stop, and no longer count against the capacity.
	vacated bool
}

func (e entry) loads() bool { return e.stage != absent && e.stage != settled && !e.vacated }

type stage int8

const (
	absent stage = iota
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
	wake   wait.Signal
	end    context.CancelCauseFunc
}

func (q *streamQueue) set(id int64, to stage) {
	q.replace(id, entry{to, q.round, q.entries[id].vacated})
}

func (q *streamQueue) replace(id int64, to entry) {
	from := q.entries[id]
	if to.stage == absent {
		delete(q.entries, id)
	} else {
		q.entries[id] = to
	}
	switch {
	case to.loads() && !from.loads():
		q.load++
	case from.loads() && !to.loads():
		q.load--
		if q.load == q.capacity-1 {
			q.onRoom()
		}
	}
}

func (q *streamQueue) Status() Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	return Status{Load: q.load, Room: max(0, q.capacity-q.load), Remote: q.session == nil}
}

// attachedWithin reports whether the instance has attached to this node less than d ago, and still is.
func (q *streamQueue) attachedWithin(d time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.session != nil && time.Since(q.session.began) < d
}

func (q *streamQueue) Reserve(id int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.load >= q.capacity {
		return false
	}
	q.set(id, reserved)
	return true
}

func (q *streamQueue) Release(id int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.entries[id].stage == reserved {
		q.set(id, absent)
	}
}

func (q *streamQueue) Settle(id int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.set(id, settled)
}

func (q *streamQueue) Send(assignments []Assignment) {
	lease := q.node.Lease()
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, a := range assignments {
		now := q.entries[a.AttemptID].stage
		switch {
		case now != reserved && now != assigned:
		case q.session != nil && lease == a.NodeID:
			q.set(a.AttemptID, sent)
			q.session.orders.Start = append(q.session.orders.Start, a.Task)
			q.session.wake.Raise()
		default:
			q.set(a.AttemptID, assigned)
		}
	}
}

func (s *session) stop(id int64) {
	s.orders.Stop = append(s.orders.Stop, id)
	s.wake.Raise()
}

// mark must be called before the database is read for sync.
func (q *streamQueue) mark() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.round++
}

// sync squares the account with the database, which shows the given attempts
// as open on the instance. It stops those that should, and returns those that the instance does not have.
func (q *streamQueue) sync(open []*rules.OpenAttempt) (unsent []*rules.OpenAttempt) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dropClosed(open)
	for _, o := range open {
		id := o.AttemptID
		if o.Awaits&rules.Overstayed != 0 { // so that a handler which will not stop holds up only its own job
			e := q.entries[id]
			e.vacated = true
			q.replace(id, e)
		}
		if q.entries[id].stage == absent {
			q.set(id, assigned)
		}
		now := q.entries[id].stage
		if q.session != nil && now == assigned {
			unsent = append(unsent, o)
		}
		if q.session != nil && o.Phase == rules.Stopping && (now == assigned || now == sent) {
			q.set(id, stopSent)
			q.session.stop(id)
		}
	}
	return unsent
}

// dropClosed forgets the attempts that are no longer open.
func (q *streamQueue) dropClosed(open []*rules.OpenAttempt) {
	isOpen := make(map[int64]bool, len(open))
	for _, o := range open {
		isOpen[o.AttemptID] = true
	}
	for id, e := range q.entries {
		// An entry made since mark may be newer than the reading.
		if isOpen[id] || e.stage == reserved || e.round == q.round {
			continue
		}
		if e.stage == sent && q.session != nil {
			q.session.stop(id) // it may have been given up for lost while it was at work
		}
		q.set(id, absent)
	}
}

// errDetached ends an attachment that the instance should make again.
var errDetached = errors.New("the instance must attach again")

// Close ends the instance's attachment to this node, if it has one.
func (q *streamQueue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.session != nil {
		q.session.end(errDetached)
		q.session = nil
	}
}

// attach passes orders to receive, and empty ones when there are none for a
// while, until ctx ends or receive fails. attached is called once orders can be taken.
func (q *streamQueue) attach(ctx context.Context, held []int64, attached func(), receive func(work.Orders) error) error {
	ctx, end := context.WithCancelCause(ctx)
	s := &session{began: time.Now(), wake: wait.NewSignal(), end: end}
	q.open(s, held)
	defer q.close(s)
	attached()

	for orders := (work.Orders{}); ; orders = q.takeOrders(s) {
		if err := receive(orders); err != nil {
			return err
		}
		wait.For(ctx, s.wake, work.BeatEvery)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if q.node.Lease() == 0 {
			return errDetached
		}
	}
}

func (q *streamQueue) open(s *session, held []int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.session != nil {
		q.session.end(errDetached)
	}
	q.session = s
	// What went into an earlier attachment counts as sent only if the instance says so.
	for id, e := range q.entries {
		switch e.stage {
		case sent, stopSent:
			q.set(id, assigned)
		case settled: // the database may have lost the result
			q.set(id, absent)
		case absent, reserved, assigned:
		}
	}
	for _, id := range held {
		q.set(id, sent)
	}
}

func (q *streamQueue) close(s *session) {
	s.end(nil)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.session == s {
		q.session = nil
	}
}

// takeOrders keeps a message well below the request limit.
func (q *streamQueue) takeOrders(s *session) work.Orders {
	q.mu.Lock()
	defer q.mu.Unlock()
	size := 0
	for i, task := range s.orders.Start {
		size += len(task.Params) + len(task.ShardParam) + 500
		if task.Script != nil {
			size += len(task.Script.Source)
		}
		if size > 3<<20 {
			first := s.orders.Start[:i:i]
			s.orders.Start = s.orders.Start[i:]
			s.wake.Raise()
			return work.Orders{Start: first}
		}
	}
	orders := s.orders
	s.orders = work.Orders{}
	slices.Sort(orders.Stop) // some were found in a map
	return orders
}
