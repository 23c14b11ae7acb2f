package delivery

import (
	"context"
	"maps"
	"sync"

	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// callsPerHost bounds the requests that this node has open to one target.
const callsPerHost = 256

// Calls makes the requests of HTTP jobs.
type Calls struct {
	ctx    context.Context
	owner  Owner
	caller *httpjob.Caller
	// onRoom is called when a host that was full has room again.
	onRoom func()

	mu     sync.Mutex
	load   map[string]int
	cancel map[int64]context.CancelFunc
}

// NewCalls returns Calls whose requests end with ctx.
func NewCalls(ctx context.Context, owner Owner, caller *httpjob.Caller, onRoom func()) *Calls {
	return &Calls{ctx: ctx, owner: owner, caller: caller, onRoom: onRoom, load: map[string]int{}, cancel: map[int64]context.CancelFunc{}}
}

// To returns the Port of a host.
func (c *Calls) To(host string) Port { return hostPort{c, host} }

// Open returns a way to hang up on each open request, by attempt.
func (c *Calls) Open() map[int64]context.CancelFunc {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.cancel)
}

type hostPort struct {
	*Calls
	host string
}

func (h hostPort) Room() int { return callsPerHost - h.Load() }

func (h hostPort) Load() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.load[h.host]
}

func (h hostPort) Reserve(int64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.load[h.host] >= callsPerHost {
		return false
	}
	h.load[h.host]++
	return true
}

func (h hostPort) Release(int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch h.load[h.host]--; h.load[h.host] {
	case callsPerHost - 1:
		h.onRoom()
	case 0:
		delete(h.load, h.host)
	}
}

func (h hostPort) Send(assignments []Assignment) {
	for _, p := range assignments {
		ctx, cancel := context.WithCancel(h.ctx)
		h.mu.Lock()
		h.cancel[p.AttemptID] = cancel
		h.mu.Unlock()
		h.owner.Go(func() {
			defer cancel()
			defer h.Release(p.AttemptID)
			event := h.call(ctx, &p)
			h.mu.Lock()
			delete(h.cancel, p.AttemptID)
			h.mu.Unlock()
			h.owner.Tell(event)
		})
	}
}

func (c *Calls) call(ctx context.Context, p *Assignment) rules.AttemptEvent {
	if c.owner.Lease() != p.NodeID || ctx.Err() != nil {
		return p.event(rules.Undelivered)
	}
	var lease leaseCheck
	result, accepted := c.caller.Do(lease.watch(ctx, c.owner, p), httpjob.Call{Request: *p.Request, Task: p.Task, ReportURL: p.ReportURL})
	switch {
	case lease.failed.Load():
		return p.event(rules.Undelivered)
	case accepted:
		return p.event(rules.Accepted)
	case result.State == job.Cancelled:
		// Hanging up does not show that the target has stopped.
		result.State, result.Text = job.Lost, "the node stopped before the target answered"
		result.ByStop = true
		fallthrough
	case result.State == job.Lost:
		result.StillRunning = true
		return rules.AttemptEvent{Kind: rules.Vanished, Version: p.Version, Result: result}
	}
	return rules.AttemptEvent{Result: result}
}
