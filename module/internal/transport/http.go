package transport

import (
	"context"
	"maps"
	"sync"

	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// callsPerHost bounds the requests that this node has open to one target.
const callsPerHost = 256

// HTTPCaller is an [httpjob.Caller], or the simulation's.
type HTTPCaller interface {
	Do(ctx context.Context, call httpjob.Call) (result work.Result, accepted bool)
	Close()
}

// httpJobs makes the requests of HTTP jobs.
type httpJobs struct {
	sendsLogs
	ctx    context.Context
	node   Node
	caller HTTPCaller

	mu   sync.Mutex
	load map[string]int
	// hangUps has a way to end each open request, by attempt.
	hangUps map[int64]context.CancelFunc
}

// NewHTTP returns the transport of rules.ViaHTTP. Its requests end with ctx.
func NewHTTP(ctx context.Context, node Node, caller HTTPCaller) Transport {
	return &httpJobs{ctx: ctx, node: node, caller: caller, load: map[string]int{}, hangUps: map[int64]context.CancelFunc{}}
}

func (h *httpJobs) Connect(to *Endpoint, onRoom func()) Destination {
	return &httpHost{h, to.Address, onRoom}
}

func (h *httpJobs) Forget(Disruption) {}

// Watch looks only at the requests from before the reading, which then has each one's assignment.
func (h *httpJobs) Watch() func(context.Context, Reading) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	requests := maps.Clone(h.hangUps)
	return func(_ context.Context, r Reading) error {
		for _, o := range r.Open {
			if o.Phase == rules.Running {
				h.check(&o, requests[o.AttemptID] != nil, r)
				delete(requests, o.AttemptID)
			}
		}
		for _, hangUp := range requests { // a node that was frozen may never see an attempt stopping
			hangUp()
		}
		return nil
	}
}

// check tells the node if nobody is making a running attempt's request.
func (h *httpJobs) check(o *rules.OpenAttempt, isOpenHere bool, r Reading) {
	switch {
	case o.NodeID == r.NodeID && o.AttemptAt <= r.RolledBackAt && !isOpenHere && !r.MayRepeat:
		h.node.Tell(o.Forgotten())
	case o.NodeID != 0 && !r.LiveNodes[o.NodeID] && r.HasLease:
		h.node.Tell(o.Lost(rules.NodeStoppedReason))
	}
}

func (h *httpJobs) call(ctx context.Context, a *Assignment) rules.AttemptEvent {
	if h.node.Lease() != a.NodeID || ctx.Err() != nil {
		return a.event(rules.Undelivered)
	}
	var lease leaseCheck
	result, accepted := h.caller.Do(lease.watch(ctx, h.node, a), httpjob.Call{Request: *a.Request, Task: a.Task, ReportURL: a.ReportURL})
	switch {
	case lease.failed.Load():
		return a.event(rules.Undelivered)
	case accepted:
		return a.event(rules.Accepted)
	case result.State == job.TimedOut: // hanging up does not show that the target has stopped
		result.StillRunning = true
	case result.State == job.Cancelled:
		result.State = job.Lost
		result.Text = "the node stopped before the target answered"
		result.ByStop = true
		fallthrough
	case result.State == job.Lost:
		result.StillRunning = true
		return rules.AttemptEvent{Kind: rules.Vanished, Version: a.Version, Result: result}
	}
	return rules.AttemptEvent{Result: result}
}

// httpHost is the Destination of one target.
type httpHost struct {
	*httpJobs
	name   string
	onRoom func()
}

func (h *httpHost) Status() Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	return Status{Load: h.load[h.name], Room: callsPerHost - h.load[h.name]}
}

func (h *httpHost) Reserve(int64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.load[h.name] >= callsPerHost {
		return false
	}
	h.load[h.name]++
	return true
}

func (h *httpHost) Release(int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.load[h.name]--
	switch h.load[h.name] {
	case callsPerHost - 1:
		h.onRoom()
	case 0:
		delete(h.load, h.name)
	}
}

func (h *httpHost) Send(assignments []Assignment) {
	for _, a := range assignments {
		ctx, hangUp := context.WithCancel(h.ctx)
		h.mu.Lock()
		h.hangUps[a.AttemptID] = hangUp
		h.mu.Unlock()
		h.node.Go(func() {
			defer hangUp()
			defer h.Release(a.AttemptID)
			event := h.call(ctx, &a)
			h.mu.Lock()
			delete(h.hangUps, a.AttemptID)
			h.mu.Unlock()
			h.node.Tell(event)
		})
	}
}

// A request frees its place when it ends, and nothing waits to be sent.
func (h *httpHost) Settle(int64) {}
func (h *httpHost) Close()       {}
