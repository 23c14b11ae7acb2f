package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/belfryhq/belfry/module/internal/delivery"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/xxljob"
)

// Several XXL-JOB executors never send a result twice, and their restart looks
// like a heartbeat. So the node that answers for an attempt asks after it.
// These are milliseconds.
const (
	// probeAfter is the first wait, and the wait between the two idle answers that make an attempt lost.
	probeAfter = 5_000
	// probeAtLeastEvery bounds the wait, which grows with the attempt's age.
	probeAtLeastEvery = 30_000
	// knownResultWait is for a result that is known to exist. It allows for two rounds past frozen nodes.
	knownResultWait = 75_000
	// An attempt on an instance that cannot be reached is lost after silentLimit
	// if the instance sends no heartbeats, and after deafLimit if it does.
	silentLimit = 90_000
	deafLimit   = 600_000
)

type prober struct {
	mu     sync.Mutex
	probes map[int64]*probe
	// asking has the addresses that a goroutine is working through.
	asking map[string]bool
}

// probe is what is known about one assignment.
type probe struct {
	version                 int64
	askedAt, nextAt         int64
	idleSince, failingSince int64
	killing                 bool
	// ended says that the instance's log shows a result. Only the goroutine that is asking uses it.
	ended bool
}

func (p *probe) isDue(o store.Open, now int64) bool {
	if o.Phase == rules.Running {
		return now >= p.nextAt
	}
	killHasHadTime := now >= o.DueAt-rules.StopGrace.Milliseconds()+probeAfter
	return o.Awaits&rules.AwaitsResult != 0 && killHasHadTime && now >= p.askedAt+probeAfter
}

// forgetIdleness is for an outage. The wait for a result that is sent again must not run out before one can be stored.
func (p *prober) forgetIdleness() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, known := range p.probes {
		known.idleSince = 0
	}
}

// probe looks after this node's open attempts on XXL-JOB instances.
func (e *Engine) probe(fleet *Fleet, open []store.Open) {
	e.prober.mu.Lock()
	defer e.prober.mu.Unlock()
	known, now := e.prober.probes, e.Now()
	e.prober.probes = map[int64]*probe{}
	due := map[string][]question{}
	for _, o := range open {
		x := fleet.Executor(o.ExecutorID)
		if x == nil || o.Phase == rules.Running && now < o.AttemptAt+probeAfter {
			continue
		}
		p := known[o.AttemptID]
		if p == nil || p.version != o.AssignedVersion {
			p = &probe{version: o.AssignedVersion}
		}
		e.prober.probes[o.AttemptID] = p
		instance := x.Instance(rules.AddressIdentity(o.Address))
		switch {
		case instance != nil && instance.lane != nil && instance.lane.Holds(o.AttemptID):
			if o.Phase == rules.Stopping {
				instance.lane.Withdraw(o.AttemptID) // a kill must not overtake its trigger
			}
		case o.Awaits&rules.AwaitsKill != 0 && !p.killing:
			p.killing = true
			e.Go(func() { e.kill(x.Target(o.Address), o, p) })
		}
		sent := instance == nil || instance.lane == nil || !instance.lane.Holds(o.AttemptID)
		if sent && p.isDue(o, now) && !e.prober.asking[o.Address] {
			due[o.Address] = append(due[o.Address], question{o, p, x, instance})
		}
	}
	for address, questions := range due {
		if e.prober.asking == nil {
			e.prober.asking = map[string]bool{}
		}
		e.prober.asking[address] = true
		e.Go(func() {
			e.ask(questions)
			e.prober.mu.Lock()
			defer e.prober.mu.Unlock()
			delete(e.prober.asking, address)
		})
	}
}

// kill stops whatever the instance runs for the job. It is sent only while the
// attempt is sure to hold its place until the call is over, so it cannot hit a successor.
func (e *Engine) kill(target xxljob.Target, o store.Open, p *probe) {
	if o.Awaits&rules.AwaitsResult != 0 {
		if e.Lease() != o.NodeID || e.Now()+2*delivery.CallTimeout.Milliseconds() > o.DueAt {
			return
		}
		ctx, cancel := context.WithTimeout(e.sending, delivery.CallTimeout)
		defer cancel()
		if err := e.XXL.Kill(ctx, target, o.JobID); err != nil {
			e.prober.mu.Lock()
			defer e.prober.mu.Unlock()
			p.killing = false
			return
		}
	}
	e.Tell(eventOf(o, rules.Killed))
}

// question is an attempt that is due for a probe. instance is nil once it has left the fleet.
type question struct {
	store.Open
	*probe
	executor *Executor
	instance *Instance
}

// ask puts questions to one address. If it fails to answer one, that stands for the rest.
func (e *Engine) ask(questions []question) {
	var idle bool
	var err error
	for _, q := range questions {
		askedAt := e.Now()
		if _, refused := errors.AsType[*xxljob.Refusal](err); err == nil || refused {
			ctx, cancel := context.WithTimeout(e.sending, delivery.CallTimeout)
			target := q.executor.Target(q.Address)
			idle, err = e.XXL.Idle(ctx, target, q.JobID)
			q.ended = q.ended || err == nil && idle && q.Phase == rules.Running && e.XXL.HasEnded(ctx, target, q.AttemptID, q.AttemptAt)
			cancel()
		}
		if e.sending.Err() != nil || e.stopping.Load() {
			return
		}
		e.judge(q, askedAt, idle, err == nil)
	}
}

func (e *Engine) judge(q question, askedAt int64, idle, answered bool) {
	now := e.Now()
	e.prober.mu.Lock()
	defer e.prober.mu.Unlock()
	q.askedAt, q.nextAt = askedAt, now+probeAfter
	switch {
	case q.Phase == rules.Stopping:
		e.judgeStop(q, idle, answered)
	case answered && !idle:
		q.idleSince, q.failingSince = 0, 0
		q.nextAt = now + min(max(probeAfter, (now-q.AttemptAt)/4), probeAtLeastEvery)
		e.CollectLog(q.ExecutorID, rules.Attempt{ID: q.AttemptID, Address: q.Address, AttemptAt: q.AttemptAt})
	case answered && q.idleSince == 0:
		q.idleSince, q.failingSince = now, 0
	case answered:
		disturbedAt := e.disturbedAt()
		resending := q.AttemptAt < disturbedAt && now < min(disturbedAt, q.idleSince)+rules.ResendWait.Milliseconds()
		if heldUp := q.ended && now < q.idleSince+knownResultWait; !resending && !heldUp {
			e.Tell(vanished(q.Open, false, "instance "+q.Address+" is not running it and sent no result"))
		}
	case q.failingSince == 0:
		q.failingSince = now
	case q.instance == nil || q.instance.ExpiresAt == rules.Never && now > q.failingSince+silentLimit || now > q.failingSince+deafLimit:
		e.Tell(vanished(q.Open, true, "instance "+q.Address+" cannot be reached"))
	}
}

// judgeStop passes on whether an instance that was told to stop an attempt says that it is still busy.
func (e *Engine) judgeStop(q question, idle, answered bool) {
	if answered {
		q.failingSince = 0
	} else if q.failingSince == 0 {
		q.failingSince = q.askedAt
	}
	saidBusy := q.Awaits&rules.AwaitsIdle != 0
	silent := !answered && q.askedAt >= q.failingSince+rules.StopGrace.Milliseconds()
	switch {
	case answered && !idle && !saidBusy:
		e.Tell(eventOf(q.Open, rules.Busy))
	case saidBusy && (answered && idle || silent):
		e.Tell(eventOf(q.Open, rules.NotBusy))
	}
}
