package worker

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// pool holds attempts from their arrival until their results are acknowledged,
// and runs as many at once as the capacity allows.
type pool struct {
	cfg      Config
	handlers *sync.Map
	zones    sync.Map // name to *time.Location
	// wake tells the report loop that a result is ready.
	wake chan struct{}
	// stopping is closed with the pool.
	stopping chan struct{}
	// idle is closed once the pool is closed and nothing runs.
	idle chan struct{}

	mu       sync.Mutex
	attempts map[int64]*attempt
	// waiting may still list attempts that were cancelled as they waited.
	waiting          []*attempt
	running, vacated int
	// ended have a result that is in no report yet.
	ended []*attempt
	// heldBack have a result that the database has refused.
	heldBack  []*attempt
	past      recentIDs
	unsentLog int
	closed    bool
}

func newPool(cfg Config, handlers *sync.Map) *pool {
	return &pool{
		cfg:      cfg,
		handlers: handlers,
		wake:     make(chan struct{}, 1),
		stopping: make(chan struct{}),
		idle:     make(chan struct{}),
		attempts: map[int64]*attempt{},
	}
}

func (p *pool) held() []int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.attempts))
}

func (p *pool) take(orders work.Orders) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, task := range orders.Start {
		a := p.admit(task)
		if a != nil {
			p.waiting = append(p.waiting, a)
		} else if p.attempts[task.AttemptID] == nil {
			p.reportLost(task)
		}
	}
	for _, id := range orders.Stop {
		// Holding an unknown id keeps its task from starting, should it still come.
		p.admit(work.Task{AttemptID: id})
		switch a := p.attempts[id]; {
		case a == nil:
			p.reportLost(work.Task{AttemptID: id})
		case a.stage == waiting:
			p.end(a, work.Result{State: job.Cancelled, Text: "cancelled before it started"})
		case a.stage == running:
			a.interrupt(errCancelled)
		}
	}
	p.dispatch()
}

// reportLost answers an order about an attempt whose result has been acknowledged. If the
// order was only late, the answer changes nothing. Otherwise the scheduler would wait for ever.
func (p *pool) reportLost(task work.Task) {
	a := &attempt{pool: p, task: task}
	p.attempts[task.AttemptID] = a
	p.end(a, work.Result{State: job.Lost, Text: "the instance has run the attempt already, and the database has lost its result", NoRetry: true})
}

// admit returns nil for an attempt that has come before.
func (p *pool) admit(task work.Task) *attempt {
	if p.attempts[task.AttemptID] != nil || p.past.has(task.AttemptID) {
		return nil
	}
	a := &attempt{pool: p, task: task}
	p.attempts[task.AttemptID] = a
	return a
}

func (p *pool) dispatch() {
	for !p.closed && p.running-p.vacated < p.cfg.Capacity && len(p.waiting) > 0 {
		a := p.waiting[0]
		p.waiting[0] = nil
		p.waiting = p.waiting[1:]
		if a.stage == waiting {
			p.running++
			a.start()
		}
	}
}

func (p *pool) vacate(a *attempt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.stage == running && !a.vacated {
		a.vacated = true
		p.vacated++
		p.cfg.Log.WithField("job", a.task.Job.Job).WithField("run", a.task.RunID).Warn("a handler ignores its context, and goes on after it was told to stop")
		p.dispatch()
	}
}

// finish takes the result of an attempt whose handler has returned.
func (p *pool) finish(a *attempt, r work.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.stage == running {
		p.end(a, r)
	}
	p.running--
	if a.vacated {
		p.vacated--
	}
	p.dispatch()
	if p.closed && p.running == 0 {
		close(p.idle)
	}
}

func (p *pool) end(a *attempt, r work.Result) {
	r.AttemptID = a.task.AttemptID
	_, r.Progress = a.run.Reported()
	a.stage, a.result = ended, r
	for _, timer := range a.timers {
		timer.Stop()
	}
	p.unsentLog += a.log.close()
	p.ended = append(p.ended, a)
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// close starts nothing more. What waits stays held and unreported, for Leave to hand on.
func (p *pool) close() (idle <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return p.idle
	}
	p.closed = true
	close(p.stopping)
	if p.running == 0 {
		close(p.idle)
	}
	return p.idle
}

func (p *pool) isStopping() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.closed
}

// interrupt closes the pool and cancels what runs.
func (p *pool) interrupt() {
	p.close()
	p.eachIn(running, func(a *attempt) { a.interrupt(errInterrupted) })
}

// abandon gives up on the handlers that have not returned.
func (p *pool) abandon() {
	var jobs []string
	p.eachIn(running, func(a *attempt) {
		jobs = append(jobs, a.task.Job.Job)
		p.end(a, work.Result{State: job.Lost, Text: "the instance stopped, and the handler had not returned", StillRunning: true})
	})
	slices.Sort(jobs)
	p.cfg.Log.WithField("jobs", slices.Compact(jobs)).Warn("stopping without handlers that ignore their context")
}

func (p *pool) unacknowledged() (n int) {
	p.eachIn(ended, func(*attempt) { n++ })
	return n
}

func (p *pool) eachIn(s stage, do func(*attempt)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range p.attempts {
		if a.stage == s {
			do(a)
		}
	}
}

const (
	rememberFor = 5 * time.Minute
	// rememberMost keeps recentIDs under about 10 MiB at any rate.
	rememberMost = 200_000
)

// recentIDs remembers acknowledged attempts, because an order that the
// scheduler read before the result was committed may still be on its way.
type recentIDs struct {
	newer, older map[int64]struct{}
	since        time.Time
}

func (r *recentIDs) add(id int64, now time.Time) {
	if len(r.newer) >= rememberMost || now.Sub(r.since) > rememberFor {
		r.newer, r.older, r.since = map[int64]struct{}{}, r.newer, now
	}
	r.newer[id] = struct{}{}
}

func (r *recentIDs) has(id int64) bool {
	_, newer := r.newer[id]
	_, older := r.older[id]
	return newer || older
}
