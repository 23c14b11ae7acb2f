package sim

import (
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// execution is one call of a handler.
type execution struct {
	*attempt
	on      *process
	beganAt time.Duration
	// ending is empty while it is at work, and if its process has died.
	ending job.State
}

// execute is every job's handler. It ends as Cancelled once stop is raised.
func (w *world) execute(on *process, attemptID int64, timeout time.Duration, stop wait.Signal) work.Result {
	w.event(on, "starts attempt", attemptID)
	a := w.attempts[attemptID]
	if a == nil {
		w.accuse(misrecorded, []int64{attemptID}, "attempt %d has started, and its assignment was never committed", attemptID)
		return work.Result{AttemptID: attemptID, State: job.Failed}
	}
	x := &execution{attempt: a, on: on, beganAt: w.now}
	w.checkStart(x)
	a.executions = append(a.executions, x)
	a.subject.atWork = append(a.subject.atWork, x)
	defer func() { a.subject.atWork = without(a.subject.atWork, x) }()

	x.ending = x.work(timeout, stop)
	w.event(on, "ends as "+string(x.ending)+" attempt", attemptID)
	return work.Result{AttemptID: attemptID, State: x.ending}
}

func (x *execution) work(timeout time.Duration, stop wait.Signal) job.State {
	p, s := x.on, x.subject
	ending, takes := job.Succeeded, p.between(0, s.longest)
	if p.random.IntN(100) < s.failing {
		ending = job.Failed
	}
	if timeout != 0 && takes > timeout {
		ending, takes = job.TimedOut, timeout
	}
	if wait.For(p.ctx, stop, takes) {
		ending = job.Cancelled
	}
	wasStopped := ending == job.Cancelled || ending == job.TimedOut
	if wasStopped && s.stubborn && s.executor.via.Attaches() && p.oneIn(20) {
		p.sleep(p.between(0, 45*time.Second))
	}
	return ending
}

// deliverResult calls send, on some seeds late. On some it also tells any node the result once more.
func (w *world) deliverResult(from *process, x *executor, result work.Result, send func()) {
	a := w.attempts[result.AttemptID]
	if w.lateResults && a != nil && w.oneIn(100) {
		w.countFault("late result", from.name)
		a.heldUp = true
		from.sleep(w.between(0, 15*time.Second))
	}
	send()
	if w.repeatedResults && w.oneIn(30) {
		w.countFault("repeated result", from.name)
		from.sleep(w.between(0, pick(w.scheduler, []time.Duration{0, time.Second, time.Minute})))
		_ = pick(w.scheduler, w.hosts).report(from, x, 10*time.Second, result) // the first counts
	}
}
