package transport

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/belfryhq/belfry/module/internal/rules"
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

// XXLClient is an [xxljob.Client], or the simulation's.
type XXLClient interface {
	Run(ctx context.Context, to xxljob.Target, t xxljob.Trigger) (modern bool, err error)
	Kill(ctx context.Context, to xxljob.Target, jobID int64) error
	Idle(ctx context.Context, to xxljob.Target, jobID int64) (bool, error)
	KeepsStateByHandler(ctx context.Context, to xxljob.Target) (bool, error)
	Log(ctx context.Context, to xxljob.Target, logID, logTime int64, fromLine int) (xxljob.LogPage, error)
	HasEnded(ctx context.Context, to xxljob.Target, logID, logTime int64) bool
	Beat(ctx context.Context, to xxljob.Target) error
}

// xxlJob calls XXL-JOB's executors.
type xxlJob struct {
	ctx    context.Context
	node   Node
	client XXLClient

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

// question is an attempt that this node answers for.
type question struct {
	rules.OpenAttempt
	*probe
	instance *Endpoint
}

// NewXXLJob returns the transport of rules.ViaXXLJob. Its calls end with ctx.
func NewXXLJob(ctx context.Context, node Node, client XXLClient) Transport {
	return &xxlJob{ctx: ctx, node: node, client: client, asking: map[string]bool{}}
}

func (x *xxlJob) Connect(to *Endpoint, onRoom func()) Destination {
	queue, connected := to.Destination.(*xxlQueue)
	if !connected {
		queue = &xxlQueue{ctx: x.ctx, node: x.node, client: x.client, onRoom: onRoom, held: map[int64]int{}}
	}
	queue.retarget(to.Target)
	return queue
}

func (x *xxlJob) ReadLog(ctx context.Context, from *Endpoint, attempt rules.Attempt, line int) (xxljob.LogPage, error) {
	return x.client.Log(ctx, from.Target, attempt.ID, attempt.AttemptAt, line)
}

func (x *xxlJob) Forget(after Disruption) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch after {
	case Outage: // the wait for a result that is sent again must not run out before one can be stored
		for _, p := range x.probes {
			p.idleSince = 0
		}
	case ClockSetBack:
		x.probes = nil
	case Rollback:
	}
}

func (x *xxlJob) Watch() func(context.Context, Reading) error {
	return func(_ context.Context, r Reading) error {
		if !r.HasLease {
			return nil
		}
		var ours []rules.OpenAttempt
		for _, o := range r.Open {
			switch {
			case !r.LiveNodes[o.NodeID] && !r.APIOnly:
				x.node.Tell(o.Event(rules.Orphaned))
			case o.NodeID == r.NodeID:
				ours = append(ours, o)
			}
		}
		if !x.node.Stopping() {
			x.lookAfter(ours)
		}
		return nil
	}
}

// lookAfter sends the kills and the probes that are due.
func (x *xxlJob) lookAfter(open []rules.OpenAttempt) {
	x.mu.Lock()
	defer x.mu.Unlock()
	known, now := x.probes, x.node.Now()
	x.probes = map[int64]*probe{}
	due := map[string][]question{}
	for _, o := range open {
		if o.Phase == rules.Running && now < o.AttemptAt+probeAfter {
			continue
		}
		q := question{o, known[o.AttemptID], x.node.EndpointAt(o.ExecutorID, o.Address)}
		if q.instance == nil {
			continue
		}
		if q.probe == nil || q.version != o.AssignedVersion {
			q.probe = &probe{version: o.AssignedVersion}
		}
		x.probes[o.AttemptID] = q.probe
		x.stopIfAsked(q)
		if !q.isUnsent() && q.isDue(now) && !x.asking[o.Address] {
			due[o.Address] = append(due[o.Address], q)
		}
	}
	for _, address := range slices.Sorted(maps.Keys(due)) {
		x.asking[address] = true
		x.node.Go(func() {
			x.ask(due[address])
			x.mu.Lock()
			defer x.mu.Unlock()
			delete(x.asking, address)
		})
	}
}

// isUnsent reports whether the attempt's trigger may still be sent.
func (q question) isUnsent() bool {
	queue, connected := q.instance.Destination.(*xxlQueue)
	return connected && queue.holds(q.AttemptID)
}

func (q question) isDue(now int64) bool {
	if q.Phase == rules.Running {
		return now >= q.nextAt
	}
	killHasHadTime := now >= q.DueAt-rules.StopGrace.Milliseconds()+probeAfter
	return q.Awaits&rules.AwaitsResult != 0 && killHasHadTime && now >= q.askedAt+probeAfter
}

func (x *xxlJob) stopIfAsked(q question) {
	switch {
	case q.Phase != rules.Stopping:
	case q.isUnsent(): // a kill must not overtake its trigger
		q.instance.Destination.(*xxlQueue).withdraw(q.AttemptID)
	case q.Awaits&rules.AwaitsKill != 0 && !q.killing:
		q.killing = true
		x.node.Go(func() { x.kill(q) })
	}
}

// kill stops whatever the instance runs for the job. It is sent only while the
// attempt is sure to hold its place until the call is over, so it cannot hit a successor.
func (x *xxlJob) kill(q question) {
	if q.Awaits&rules.AwaitsResult != 0 {
		if x.node.Lease() != q.NodeID || x.node.Now()+2*CallTimeout.Milliseconds() > q.DueAt {
			return
		}
		ctx, cancel := context.WithTimeout(x.ctx, CallTimeout)
		defer cancel()
		if err := x.client.Kill(ctx, q.instance.Target, q.JobID); err != nil {
			x.mu.Lock()
			defer x.mu.Unlock()
			q.killing = false
			return
		}
	}
	x.node.Tell(q.Event(rules.Killed))
}

// ask puts questions to one address. If it fails to answer one, that stands for the rest.
func (x *xxlJob) ask(questions []question) {
	var idle bool
	var err error
	for _, q := range questions {
		askedAt := x.node.Now()
		if isAnswer(err) {
			idle, err = x.askIfIdle(q)
		}
		if x.ctx.Err() != nil || x.node.Stopping() {
			return
		}
		x.judge(q, askedAt, idle, err == nil)
	}
}

func (x *xxlJob) askIfIdle(q question) (bool, error) {
	ctx, cancel := context.WithTimeout(x.ctx, CallTimeout)
	defer cancel()
	idle, err := x.client.Idle(ctx, q.instance.Target, q.JobID)
	if err == nil && idle && q.Phase == rules.Running && !q.ended {
		q.ended = x.client.HasEnded(ctx, q.instance.Target, q.AttemptID, q.AttemptAt)
	}
	return idle, err
}

// isAnswer counts a refusal as an answer too, since a refused run will show its reason.
func isAnswer(err error) bool {
	_, refused := errors.AsType[*xxljob.Refusal](err)
	return err == nil || refused
}

func (x *xxlJob) judge(q question, askedAt int64, idle, answered bool) {
	now := x.node.Now()
	x.mu.Lock()
	defer x.mu.Unlock()
	q.askedAt = askedAt
	q.nextAt = now + probeAfter
	if answered {
		q.failingSince = 0
	}
	switch {
	case q.Phase == rules.Stopping:
		x.judgeStop(q, idle, answered)
	case answered && idle:
		x.judgeIdle(q, now)
	case answered:
		q.idleSince = 0
		q.nextAt = now + min(max(probeAfter, (now-q.AttemptAt)/4), probeAtLeastEvery)
		x.node.NoteLog(rules.RemoteLog{ExecutorID: q.ExecutorID, Attempt: rules.Attempt{ID: q.AttemptID, Via: q.Via, Address: q.Address, AttemptAt: q.AttemptAt}})
	case q.failingSince == 0:
		q.failingSince = now
	case q.instance.Gone || q.instance.Permanent && now > q.failingSince+silentLimit || now > q.failingSince+deafLimit:
		x.node.Tell(q.Lost(rules.UnreachableReason.With(q.Address)))
	}
}

// judgeIdle gives up on a running attempt whose instance says for the second time that it has nothing to do, unless its result may be on its way.
func (x *xxlJob) judgeIdle(q question, now int64) {
	if q.idleSince == 0 {
		q.idleSince = now
		return
	}
	outageAt := x.node.OutageAt()
	resending := q.AttemptAt < outageAt && now < min(outageAt, q.idleSince)+rules.ResendWait.Milliseconds()
	heldUp := q.ended && now < q.idleSince+knownResultWait
	if !resending && !heldUp {
		x.node.Tell(q.Absent(rules.NotRunningReason.With(q.Address)))
	}
}

// judgeStop passes on whether an instance that was told to stop an attempt says that it is still busy.
func (x *xxlJob) judgeStop(q question, idle, answered bool) {
	if !answered && q.failingSince == 0 {
		q.failingSince = q.askedAt
	}
	saidBusy := q.Awaits&rules.AwaitsIdle != 0
	silent := !answered && q.askedAt >= q.failingSince+rules.StopGrace.Milliseconds()
	switch {
	case answered && !idle && !saidBusy:
		x.node.Tell(q.Event(rules.Busy))
	case saidBusy && (answered && idle || silent):
		x.node.Tell(q.Event(rules.NotBusy))
	}
}
