package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// These are the limits of packages remote and worker.
const (
	callLimit    = 3 * time.Second
	reportLimit  = 10 * time.Second
	silenceLimit = 3 * work.BeatEvery
	joinLimit    = 30 * time.Second
)

// streamInstance is one start of a Go executor, or of a host's own handlers. It behaves as package worker does.
type streamInstance struct {
	*process
	world    *world
	executor *executor
	row      store.Instance
	// home is the host that it is a part of, or nil. Otherwise it tries the preferred node first.
	home      *host
	preferred int
	// session ends its loops.
	session context.Context
	end     context.CancelFunc

	// held has the attempts whose result has not been acknowledged, with the signal that stops each. past has the others.
	held map[int64]wait.Signal
	past map[int64]bool
	// running counts its handlers, and owed the results that have not been acknowledged.
	running, owed int
	results       []work.Result
	hasResults    wait.Signal
	// closed says that it starts nothing more, and interrupted that it has stopped its handlers.
	closed, interrupted bool
}

func (w *world) startGoInstance(number int) *streamInstance {
	i := w.startStreamInstance(w.newProcess(fmt.Sprint("go-", number)), w.executors[goExecutor], job.InstanceGo)
	i.preferred = w.random.IntN(nodeCount)
	i.Go(i.keepBeating)
	return i
}

func (w *world) startInProcess(h *host) *streamInstance {
	i := w.startStreamInstance(h.process, w.executors[inProcess], job.InstanceInProcess)
	i.home = h
	return i
}

func (w *world) startStreamInstance(p *process, x *executor, kind job.InstanceKind) *streamInstance {
	offer := work.Offer{Address: p.name, Handlers: []string{"work"}, Capacity: pick(w.scheduler, []int{4, 100})}
	i := &streamInstance{
		process: p, world: w, executor: x, held: map[int64]wait.Signal{}, past: map[int64]bool{}, hasResults: wait.NewSignal(),
		row: store.Instance{ExecutorID: x.id, Kind: kind, Identity: fmt.Sprint(p.name, "@", w.now), Address: p.name, Offer: asJSON(offer)},
	}
	i.session, i.end = context.WithCancel(p.ctx)
	i.Go(i.keepAttached)
	i.Go(i.keepReporting)
	return i
}

// eachNode tries the nodes in turn, until one answers.
func (i *streamInstance) eachNode(try func(*host) error) (err error) {
	if i.home != nil {
		return try(i.home)
	}
	first := i.preferred
	for n := range nodeCount {
		at := (first + n) % nodeCount
		err = try(i.world.hosts[at])
		if err == nil {
			return nil
		}
		if i.preferred == at {
			i.preferred = (at + 1) % nodeCount
		}
	}
	return err
}

func (i *streamInstance) backOff() error {
	return wait.Sleep(i.session, i.between(25*time.Millisecond, time.Second))
}

func (i *streamInstance) keepBeating() {
	for wait.Sleep(i.session, work.BeatEvery) == nil {
		_ = i.eachNode(func(h *host) error { // the next may do better
			return h.ask(i.process, "Beat", nil, callLimit, func(ctx context.Context) error {
				_, err := h.beat(ctx, i.executor, i.row.Identity)
				return err
			})
		})
	}
}

func (i *streamInstance) keepAttached() {
	for i.session.Err() == nil {
		_ = i.eachNode(i.attach) // it always ends in an error
		_ = i.backOff()
	}
}

// stream is an attachment's orders on their way.
type stream struct {
	orders  []work.Orders
	arrived wait.Signal
	// ended is the node's doing, and abandoned the instance's.
	ended, abandoned bool
}

func (i *streamInstance) attach(h *host) error {
	net := i.world.net
	if err := h.ask(i.process, "Probe", nil, silenceLimit, func(context.Context) error { return i.session.Err() }); err != nil {
		return err
	}
	s, held := &stream{arrived: wait.NewSignal()}, slices.Sorted(maps.Keys(i.held))
	ctx, hangUp := context.WithCancel(h.ctx)
	h.Go(func() {
		defer i.raise(s.arrived)
		defer func() { s.ended = true }()
		defer hangUp()
		net.event(h.process, "Attach "+i.name+", which holds", held...)
		_ = h.attach(ctx, i, held, func(orders work.Orders) error { // the instance sees only that it ends
			if s.abandoned && !net.isCut(h.process, i.process) {
				return errBroken
			}
			s.orders = append(s.orders, orders)
			i.raise(s.arrived)
			return nil
		})
	})
	defer func() {
		s.abandoned = true
		if !net.isCut(h.process, i.process) {
			hangUp()
			h.notice()
		}
	}()
	return i.receive(h, s)
}

func (i *streamInstance) receive(h *host, s *stream) error {
	for limit := joinLimit; wait.For(i.session, s.arrived, limit); limit = silenceLimit {
		orders, ended := s.orders, s.ended
		s.orders = nil
		if i.home == nil && i.world.net.crossWithin(i.ctx, silenceLimit, h.process, i.process) != nil {
			break
		}
		for _, o := range orders {
			i.take(o)
		}
		if ended {
			break
		}
	}
	return errBroken
}

func (i *streamInstance) take(orders work.Orders) {
	i.world.event(i.process, "gets orders, and is to stop", orders.Stop...)
	for _, task := range orders.Start {
		if i.admit(task.AttemptID) && !i.closed {
			i.start(task)
		}
	}
	for _, id := range orders.Stop {
		if i.admit(id) {
			i.owe(work.Result{AttemptID: id, State: job.Cancelled})
		}
		i.held[id].Raise()
	}
}

// admit reports whether an attempt is new. One whose result has been acknowledged is answered as lost.
func (i *streamInstance) admit(attemptID int64) bool {
	if i.held[attemptID] != nil {
		return false
	}
	i.held[attemptID] = wait.NewSignal()
	if i.past[attemptID] {
		i.owe(work.Result{AttemptID: attemptID, State: job.Lost, NoRetry: true})
	}
	return !i.past[attemptID]
}

func (i *streamInstance) start(task work.Task) {
	stop := i.held[task.AttemptID]
	i.running++
	i.Go(func() {
		result := i.world.execute(i.process, task.AttemptID, task.Timeout, stop)
		if result.State == job.Cancelled && i.interrupted {
			result.State = job.Interrupted
		}
		i.world.deliverResult(i.process, i.executor, result, func() {
			i.running--
			i.owe(result)
		})
	})
}

func (i *streamInstance) owe(results ...work.Result) {
	i.owed += len(results)
	i.results = append(i.results, results...)
	i.hasResults.Raise()
}

func (i *streamInstance) keepReporting() {
	for wait.For(i.session, i.hasResults, wait.Forever) {
		results := i.results
		i.results = nil
		for len(results) > 0 && i.session.Err() == nil {
			results = i.report(results)
		}
	}
}

// report returns the results that must be sent again at once.
func (i *streamInstance) report(results []work.Result) []work.Result {
	err := i.eachNode(func(h *host) error { return h.report(i.process, i.executor, reportLimit, results...) })
	id, refused := work.UnstoredAttempt(err)
	switch {
	case refused:
		return i.holdBack(results, id)
	case err != nil:
		_ = i.backOff()
		return results
	}
	i.owed -= len(results)
	for _, result := range results {
		delete(i.held, result.AttemptID)
		i.past[result.AttemptID] = true
	}
	return nil
}

// holdBack keeps the results of an attempt's job for later, and returns the others.
func (i *streamInstance) holdBack(results []work.Result, attemptID int64) (others []work.Result) {
	var theirs []work.Result
	for _, result := range results {
		if i.world.attempts[result.AttemptID].subject == i.world.attempts[attemptID].subject {
			theirs = append(theirs, result)
		} else {
			others = append(others, result)
		}
	}
	i.Go(func() {
		i.sleep(400 * time.Millisecond)
		i.owed -= len(theirs)
		i.owe(theirs...)
	})
	return others
}

// stop lets the handlers finish until ctx ends. The instance leaves only if all its results have been taken.
func (i *streamInstance) stop(ctx context.Context) {
	i.change("Drain", func(row *store.Instance) { row.Stopping = true })
	i.closed = true
	for i.running > 0 && wait.Sleep(ctx, 50*time.Millisecond) == nil {
	}
	i.interrupted = true
	for _, stop := range i.held {
		stop.Raise()
	}
	i.world.await(5*time.Second, func() bool { return i.running+i.owed == 0 })
	i.end()
	if i.running+i.owed == 0 {
		i.change("Leave", func(row *store.Instance) {
			row.Gone, row.NodeID, row.ExpiresAt = true, 0, i.world.db.clock().Add(time.Minute).UnixMilli()
		})
	}
}

func (i *streamInstance) change(name string, change func(*store.Instance)) {
	_ = i.eachNode(func(h *host) error { // without it, the instance expires
		return h.ask(i.process, name, nil, callLimit, func(ctx context.Context) error { return h.changeInstance(ctx, i.row.Identity, change) })
	})
}
