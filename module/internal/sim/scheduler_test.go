package sim

import (
	"cmp"
	"context"
	"iter"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"testing/synctest"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
)

// scheduler runs one task at a time, in an order drawn from the seed. When all
// wait, it moves the clock of its synctest bubble on to the first that is due.
type scheduler struct {
	random *rand.Rand
	// start is the bubble's time when the run began, and now how much has passed since.
	start time.Time
	now   time.Duration
	// onPanic is told of a panic that has left a task.
	onPanic func(p *process, value any, stack []byte)

	processes []*process
	current   *task
	ready     []*task
	// timers has the tasks that wait for a time, with the earliest last.
	timers []*task
	waits  int64
	// spare tasks have finished, and keep their stacks for others.
	spare []*task
}

// process is some tasks that freeze and die together. It is their [wait.Scheduler].
type process struct {
	*scheduler
	name string
	// ctx is the root of its tasks' contexts.
	ctx          context.Context
	tasks        []*task
	frozen, dead bool
	// suspended tasks have become ready while it was frozen.
	suspended []*task
}

// task is a goroutine, run as a coroutine.
type task struct {
	process *process
	fn      func()
	resume  func() (struct{}, bool)
	yield   func(struct{}) bool
	stop    func()
	// connected says that it has a connection to the database.
	connected bool

	// While it waits, ctx is set. serial orders the tasks that wait for the same time.
	ctx    context.Context
	signal wait.Signal
	until  time.Duration
	serial int64
}

func (s *scheduler) newProcess(name string) *process {
	p := &process{scheduler: s, name: name}
	p.ctx = wait.Under(context.Background(), p)
	s.processes = append(s.processes, p)
	return p
}

// Go implements [wait.Scheduler].
func (p *process) Go(fn func()) {
	if p.dead {
		return
	}
	t := p.spareTask()
	t.process = p
	t.fn = fn
	p.tasks = append(p.tasks, t)
	p.ready = append(p.ready, t)
}

func (s *scheduler) spareTask() *task {
	if len(s.spare) > 0 {
		return pop(&s.spare, len(s.spare)-1)
	}
	t := &task{}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			t.call()
			t.process.tasks = without(t.process.tasks, t)
			s.spare = append(s.spare, t)
		}
	})
	return t
}

func (t *task) call() {
	defer func() {
		if value := recover(); value != nil {
			t.process.onPanic(t.process, value, debug.Stack())
		}
	}()
	t.fn()
}

// For implements [wait.Scheduler].
func (p *process) For(ctx context.Context, signal wait.Signal, d time.Duration) (raised bool) {
	until := p.now + min(d, wait.Forever-p.now)
	deadline, limited := ctx.Deadline()
	if limited {
		until = min(until, deadline.Sub(p.start))
	}
	for len(signal) == 0 {
		if ctx.Err() != nil || p.now >= until {
			return false
		}
		p.park(ctx, signal, until)
	}
	<-signal
	return true
}

// sleep lets others run, even if d is zero.
func (s *scheduler) sleep(d time.Duration) { s.park(context.Background(), nil, s.now+d) }

func (s *scheduler) park(ctx context.Context, signal wait.Signal, until time.Duration) {
	t := s.current
	switch {
	case t.process.dead: // this is one of its deferred calls
	case until <= s.now:
		s.ready = append(s.ready, t)
	default:
		s.waits++
		t.ctx, t.signal, t.until, t.serial = ctx, signal, until, s.waits
		if until != wait.Forever {
			s.timers = slices.Insert(s.timers, s.placeOf(t), t)
		}
	}
	if !t.yield(struct{}{}) {
		runtime.Goexit() // a node would recover from a panic
	}
}

func (s *scheduler) placeOf(t *task) int {
	n, _ := slices.BinarySearchFunc(s.timers, t, func(a, b *task) int {
		if a.until != b.until {
			return cmp.Compare(b.until, a.until)
		}
		return cmp.Compare(b.serial, a.serial)
	})
	return n
}

func (s *scheduler) wake(t *task) {
	if t.until != wait.Forever {
		n := s.placeOf(t)
		s.timers = slices.Delete(s.timers, n, n+1)
	}
	t.ctx = nil
	s.ready = append(s.ready, t)
}

// notice wakes the tasks whose signal has been raised, or whose context has ended.
// It follows each turn of the process. Whoever does either from outside must call it.
func (p *process) notice() {
	for _, t := range p.tasks {
		if t.ctx != nil && (len(t.signal) > 0 || t.ctx.Err() != nil) {
			p.wake(t)
		}
	}
}

// raise raises a signal of the process from outside.
func (p *process) raise(signal wait.Signal) {
	signal.Raise()
	p.notice()
}

// run returns once main has, and ends all processes.
func (s *scheduler) run(p *process, main func()) {
	defer s.endAll()
	var done bool
	p.Go(func() {
		defer func() { done = true }()
		main()
	})
	for !done {
		if len(s.ready) == 0 {
			s.advance()
		}
		t := pop(&s.ready, s.random.IntN(len(s.ready)))
		p := t.process
		if p.frozen {
			p.suspended = append(p.suspended, t)
			continue
		}
		s.current = t
		t.resume()
		p.notice()
	}
}

func (s *scheduler) endAll() {
	for _, p := range s.processes {
		p.kill()
	}
	for _, t := range s.spare {
		t.stop()
	}
}

func (s *scheduler) advance() {
	next := s.timers[len(s.timers)-1].until
	time.Sleep(next - s.now)
	synctest.Wait() // for the timers of contexts that end at this very instant
	s.now = next
	for len(s.timers) > 0 && s.timers[len(s.timers)-1].until == next {
		t := pop(&s.timers, len(s.timers)-1)
		t.ctx = nil
		s.ready = append(s.ready, t)
	}
}

func (p *process) thaw() {
	p.frozen = false
	p.ready = append(p.ready, p.suspended...)
	p.suspended = nil
}

// kill ends the process from outside. Only the deferred calls of its tasks still run, and they cannot wait.
func (p *process) kill() {
	p.dead = true
	killer, tasks := p.current, p.tasks
	p.tasks = nil
	isOurs := func(t *task) bool { return t.process == p }
	p.ready = slices.DeleteFunc(p.ready, isOurs)
	p.timers = slices.DeleteFunc(p.timers, isOurs)
	for _, t := range tasks {
		p.current = t
		t.end()
	}
	p.current = killer
}

// end needs a goroutine of its own, since a coroutine's Goexit also ends the one that stops it.
func (t *task) end() {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		t.stop()
	}()
	<-ended
}

// pop removes an element, and puts the last in its place.
func pop[T any](list *[]T, n int) T {
	all := *list
	element := all[n]
	all[n] = all[len(all)-1]
	*list = all[:len(all)-1]
	return element
}

func without[T comparable](list []T, unwanted T) []T {
	return slices.DeleteFunc(list, func(element T) bool { return element == unwanted })
}

func (s *scheduler) oneIn(n int) bool { return s.random.IntN(n) == 0 }

// between returns a random duration, in whole milliseconds so that things often coincide.
func (s *scheduler) between(least, most time.Duration) time.Duration {
	return least + time.Duration(s.random.Int64N(int64(most-least)+1)).Truncate(time.Millisecond)
}

func pick[T any](s *scheduler, list []T) T { return list[s.random.IntN(len(list))] }
