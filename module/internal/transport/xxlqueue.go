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
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// CallTimeout bounds each call to an XXL-JOB instance.
	CallTimeout = 5 * time.Second
	// queueLength bounds what a crash of this node can lose for one instance.
	queueLength = 500
	maxSenders  = 16
	// A queue that has sent nothing for stuckAfter is not moving.
	stuckAfter = 100 * time.Millisecond
)

// xxlQueue is the Destination of an XXL-JOB instance. A trigger is not idempotent, so an
// attempt leaves the queue once, unless it is certain that nothing was written.
type xxlQueue struct {
	ctx    context.Context
	node   Node
	client XXLClient
	// onRoom is called when a full or unreachable instance can take work again.
	onRoom func()

	mu     sync.Mutex
	target xxljob.Target
	// held has every attempt from Reserve until its call has returned. It counts, since
	// a batch whose commit is in doubt may still have one that the next has assigned again.
	held    map[int64]int
	waiting []Assignment
	senders int
	movedAt time.Time
	wasFull bool
	// downSince is zero while the instance answers.
	downSince time.Time
	closed    bool
}

// retarget takes note of a new token or dialect.
func (q *xxlQueue) retarget(target xxljob.Target) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.target = target
}

func (q *xxlQueue) Status() Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	status := Status{Load: len(q.held), DownSince: q.downSince, Backlogged: len(q.waiting) > queueLength/4 && time.Since(q.movedAt) < stuckAfter}
	if q.isOpen() {
		status.Room = queueLength - len(q.held)
	}
	return status
}

func (q *xxlQueue) isOpen() bool { return q.downSince.IsZero() && !q.closed }

// Settle has nothing to do: an attempt leaves the queue once it has been sent.
func (q *xxlQueue) Settle(int64) {}

// holds reports whether the attempt's trigger may still be sent.
func (q *xxlQueue) holds(id int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	_, ok := q.held[id]
	return ok
}

func (q *xxlQueue) Reserve(id int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.isOpen() || len(q.held) >= queueLength {
		return false
	}
	q.held[id]++
	q.wasFull = q.wasFull || len(q.held) == queueLength
	return true
}

func (q *xxlQueue) Release(id int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.release(id)
}

func (q *xxlQueue) release(id int64) {
	q.held[id]--
	if q.held[id] <= 0 {
		delete(q.held, id)
	}
	if q.wasFull && len(q.held) <= queueLength/2 {
		q.wasFull = false
		q.onRoom()
	}
}

func (q *xxlQueue) Send(assignments []Assignment) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.senders == 0 {
		q.movedAt = time.Now()
	}
	q.waiting = append(q.waiting, assignments...)
	if !q.isOpen() {
		q.handBack()
	}
	for range min(len(q.waiting), maxSenders-q.senders) {
		q.senders++
		q.node.Go(q.drain)
	}
}

// withdraw hands an attempt back if it is still waiting its turn.
func (q *xxlQueue) withdraw(id int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.waiting, func(a Assignment) bool { return a.AttemptID == id })
	if i >= 0 {
		q.node.Tell(q.waiting[i].event(rules.Undelivered))
		q.waiting = slices.Delete(q.waiting, i, i+1)
		q.release(id)
	}
}

// Close hands back what is waiting, and takes nothing more.
func (q *xxlQueue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.handBack()
}

func (q *xxlQueue) handBack() {
	for _, a := range q.waiting {
		q.node.Tell(a.event(rules.Undelivered))
		q.release(a.AttemptID)
	}
	q.waiting = nil
}

func (q *xxlQueue) drain() {
	for {
		q.mu.Lock()
		if len(q.waiting) == 0 {
			q.senders--
			q.waiting = nil
			q.mu.Unlock()
			return
		}
		a, target := q.waiting[0], q.target
		q.waiting = q.waiting[1:]
		q.mu.Unlock()

		modern := q.deliver(&a, target)

		q.mu.Lock()
		if modern != target.Modern {
			q.target.Modern = modern
		}
		q.movedAt = time.Now()
		q.release(a.AttemptID)
		q.mu.Unlock()
	}
}

// deliver returns the dialect that the instance turned out to speak.
func (q *xxlQueue) deliver(a *Assignment, target xxljob.Target) (modern bool) {
	ctx, cancel := context.WithTimeout(q.ctx, CallTimeout)
	defer cancel()
	if !q.check(ctx, a, target) || q.node.Lease() != a.NodeID {
		q.node.Tell(a.event(rules.Undelivered))
		return target.Modern
	}
	var lease leaseCheck
	modern, err := q.client.Run(lease.watch(ctx, q.node, a), target, trigger(a))
	if lease.failed.Load() {
		q.node.Tell(a.event(rules.Undelivered))
		return modern
	}
	refusal, refused := errors.AsType[*xxljob.Refusal](err)
	if refused {
		q.node.Tell(rules.AttemptEvent{Result: work.Result{
			AttemptID: a.AttemptID, State: job.Failed, Text: "the instance refused the run: " + refusal.Message,
		}})
	} else if err != nil {
		q.markDown()
		// After any other failure it may be running: its result or a probe will tell.
		if errors.Is(err, xxljob.ErrNotSent) {
			q.node.Tell(a.event(rules.Undelivered))
		}
	}
	return modern
}

// check asks for a beat if the assignment needs one, and reports whether it may be sent.
func (q *xxlQueue) check(ctx context.Context, a *Assignment, target xxljob.Target) bool {
	if !a.CheckFirst && !a.Screen {
		return true
	}
	byHandler, err := q.client.KeepsStateByHandler(ctx, target)
	mustWait := byHandler && a.Screen
	if mustWait {
		err = q.node.NoteStateByHandler(ctx, target)
	}
	if !isAnswer(err) {
		q.markDown()
		return false
	}
	return !mustWait
}

func trigger(a *Assignment) xxljob.Trigger {
	t := xxljob.Trigger{
		JobID: a.JobID, Handler: a.Handler, Params: a.Params, LogID: a.AttemptID, LogTime: a.AssignedAt,
		TimeoutSeconds: int((a.Timeout + time.Second - 1) / time.Second),
		ShardIndex:     a.Shard, ShardTotal: a.Shards,
	}
	if a.Script != nil {
		t.GlueType = xxljob.GlueType(a.Script.Language)
		t.GlueSource = a.Script.Source
		t.GlueUpdated = a.ScriptAt
	}
	return t
}

// markDown sends the queue's work elsewhere until the instance answers a beat.
func (q *xxlQueue) markDown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.isOpen() {
		q.downSince = time.Now()
		q.handBack()
		q.node.Go(q.revive)
	}
}

func (q *xxlQueue) revive() {
	for pause := 100 * time.Millisecond; wait.Sleep(q.ctx, pause) == nil; pause = min(2*pause, time.Second) {
		q.mu.Lock()
		target, closed := q.target, q.closed
		q.mu.Unlock()
		if closed {
			return
		}
		ctx, cancel := context.WithTimeout(q.ctx, CallTimeout)
		answered := isAnswer(q.client.Beat(ctx, target))
		cancel()
		if answered {
			q.mu.Lock()
			q.downSince = time.Time{}
			q.mu.Unlock()
			q.onRoom()
			return
		}
	}
}
