package delivery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// CallTimeout bounds each call to an XXL-JOB instance.
	CallTimeout = 5 * time.Second
	// laneLength bounds what a crash of this node can lose for one instance.
	laneLength  = 500
	laneSenders = 16
	// A lane that has sent nothing for laneStuck is not moving.
	laneStuck = 100 * time.Millisecond
)

// Lane is the Port of an XXL-JOB instance. A trigger is not idempotent, so an
// attempt leaves the lane once, unless it is certain that nothing was written.
type Lane struct {
	ctx    context.Context
	owner  Owner
	client *xxljob.Client
	// onRoom is called when a full or unreachable instance can take work again.
	onRoom func()

	mu     sync.Mutex
	target xxljob.Target
	// held has every attempt from Reserve until its call has returned. It counts, since
	// a batch whose commit is in doubt may still have one that the next has assigned again.
	held    map[int64]int
	queue   []Assignment
	senders int
	movedAt time.Time
	wasFull bool
	down    bool
	downAt  time.Time
	closed  bool
}

// NewLane returns a lane whose calls end with ctx.
func NewLane(ctx context.Context, owner Owner, client *xxljob.Client, target xxljob.Target, onRoom func()) *Lane {
	return &Lane{ctx: ctx, owner: owner, client: client, target: target, onRoom: onRoom, held: map[int64]int{}}
}

// Retarget takes note of a new token or dialect.
func (l *Lane) Retarget(target xxljob.Target) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.target = target
}

// Down reports whether the instance has failed to answer, and has not answered since.
func (l *Lane) Down() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.down
}

// DownFor reports whether it has been Down for that long.
func (l *Lane) DownFor(d time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.down && time.Since(l.downAt) >= d
}

// Room implements Port.
func (l *Lane) Room() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down || l.closed {
		return 0
	}
	return laneLength - len(l.held)
}

// Load implements Port.
func (l *Lane) Load() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.held)
}

// Backlogged reports whether the lane is well filled but moving.
func (l *Lane) Backlogged() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue) > laneLength/4 && time.Since(l.movedAt) < laneStuck
}

// Holds reports whether the attempt's trigger may still be sent.
func (l *Lane) Holds(id int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, ok := l.held[id]
	return ok
}

// Reserve implements Port.
func (l *Lane) Reserve(id int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down || l.closed || len(l.held) >= laneLength {
		return false
	}
	l.held[id]++
	l.wasFull = l.wasFull || len(l.held) == laneLength
	return true
}

// Release implements Port.
func (l *Lane) Release(id int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.release(id)
}

func (l *Lane) release(id int64) {
	if l.held[id]--; l.held[id] <= 0 {
		delete(l.held, id)
	}
	if l.wasFull && len(l.held) <= laneLength/2 {
		l.wasFull = false
		l.onRoom()
	}
}

// Send implements Port.
func (l *Lane) Send(assignments []Assignment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.senders == 0 {
		l.movedAt = time.Now()
	}
	if l.queue = append(l.queue, assignments...); l.down || l.closed {
		l.handBack()
	}
	for range min(len(l.queue), laneSenders-l.senders) {
		l.senders++
		l.owner.Go(l.drain)
	}
}

// Withdraw hands an attempt back if it is still waiting its turn.
func (l *Lane) Withdraw(id int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.queue, func(p Assignment) bool { return p.AttemptID == id }); i >= 0 {
		l.owner.Tell(l.queue[i].event(rules.Undelivered))
		l.queue = slices.Delete(l.queue, i, i+1)
		l.release(id)
	}
}

// Close hands back what is waiting, and takes nothing more.
func (l *Lane) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.handBack()
}

func (l *Lane) handBack() {
	for _, p := range l.queue {
		l.owner.Tell(p.event(rules.Undelivered))
		l.release(p.AttemptID)
	}
	l.queue = nil
}

func (l *Lane) drain() {
	for {
		l.mu.Lock()
		if len(l.queue) == 0 {
			l.senders--
			l.queue = nil
			l.mu.Unlock()
			return
		}
		p, target := l.queue[0], l.target
		l.queue = l.queue[1:]
		l.mu.Unlock()

		modern := l.deliver(&p, target)

		l.mu.Lock()
		if modern != target.Modern {
			l.target.Modern = modern
		}
		l.movedAt = time.Now()
		l.release(p.AttemptID)
		l.mu.Unlock()
	}
}

// deliver returns the dialect that the instance turned out to speak.
func (l *Lane) deliver(p *Assignment, target xxljob.Target) (modern bool) {
	ctx, cancel := context.WithTimeout(l.ctx, CallTimeout)
	defer cancel()
	if !l.check(ctx, p, target) || l.owner.Lease() != p.NodeID {
		l.owner.Tell(p.event(rules.Undelivered))
		return target.Modern
	}
	var lease leaseCheck
	modern, err := l.client.Run(lease.watch(ctx, l.owner, p), target, trigger(p))
	if lease.failed.Load() {
		l.owner.Tell(p.event(rules.Undelivered))
		return modern
	}
	if refusal, refused := errors.AsType[*xxljob.Refusal](err); refused {
		l.owner.Tell(rules.AttemptEvent{Result: work.Result{
			AttemptID: p.AttemptID, State: job.Failed, Text: "the instance refused the run: " + refusal.Message,
		}})
	} else if err != nil {
		l.markDown()
		// After any other failure it may be running: its result or a probe will tell.
		if errors.Is(err, xxljob.ErrNotSent) {
			l.owner.Tell(p.event(rules.Undelivered))
		}
	}
	return modern
}

// check asks for a beat if the assignment needs one, and reports whether it may be sent.
func (l *Lane) check(ctx context.Context, p *Assignment, target xxljob.Target) bool {
	if !p.CheckFirst && !p.Screen {
		return true
	}
	byHandler, err := l.client.KeepsStateByHandler(ctx, target)
	mustWait := byHandler && p.Screen
	if mustWait {
		err = l.owner.NoteStateByHandler(ctx, target)
	}
	if !isAnswer(err) {
		l.markDown()
		return false
	}
	return !mustWait
}

// isAnswer counts a refusal as an answer too, since a refused run will show its reason.
func isAnswer(err error) bool {
	_, refused := errors.AsType[*xxljob.Refusal](err)
	return err == nil || refused
}

func trigger(p *Assignment) xxljob.Trigger {
	t := xxljob.Trigger{
		JobID: p.JobID, Handler: p.Handler, Params: p.Params, LogID: p.AttemptID, LogTime: p.AssignedAt,
		TimeoutSeconds: int((p.Timeout + time.Second - 1) / time.Second),
		ShardIndex:     p.Shard, ShardTotal: p.Shards,
	}
	if p.Script != nil {
		t.GlueType, t.GlueSource, t.GlueUpdated = xxljob.GlueType(p.Script.Language), p.Script.Source, p.ScriptAt
	}
	return t
}

// markDown sends the lane's work elsewhere until the instance answers a beat.
func (l *Lane) markDown() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.down && !l.closed {
		l.down, l.downAt = true, time.Now()
		l.handBack()
		l.owner.Go(l.revive)
	}
}

func (l *Lane) revive() {
	for wait := 100 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		time.Sleep(wait)
		l.mu.Lock()
		target, closed := l.target, l.closed
		l.mu.Unlock()
		if closed {
			return
		}
		ctx, cancel := context.WithTimeout(l.ctx, CallTimeout)
		answered := isAnswer(l.client.Beat(ctx, target))
		cancel()
		if answered {
			l.mu.Lock()
			l.down = false
			l.mu.Unlock()
			l.onRoom()
			return
		}
	}
}
