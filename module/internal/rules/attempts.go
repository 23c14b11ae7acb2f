package rules

import (
	"cmp"
	"time"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// LongestHTTPWait is the timeout of an HTTP job that has none, so that a hung target cannot block it for ever.
const LongestHTTPWait = 24 * time.Hour

// EventKind says what has become of an attempt.
type EventKind int

const (
	// Ended comes with the attempt's result.
	Ended EventKind = iota
	// Progressed says how far a running attempt has come.
	Progressed
	// Undelivered attempts certainly never started, and may go elsewhere.
	Undelivered
	// Accepted attempts belong to an HTTP target that will report later.
	Accepted
	// Killed says that no kill is on its way to an XXL-JOB instance any more.
	Killed
	// Busy and NotBusy say whether an XXL-JOB instance is still at work on an attempt that it was told to stop.
	Busy
	NotBusy
	// Vanished attempts are lost. Result.StillRunning says whether they may be at work still.
	Vanished
	// Orphaned attempts on XXL-JOB instances need a node in place of their dead one.
	Orphaned
)

// AttemptEvent is something that a node has learnt about an attempt.
type AttemptEvent struct {
	Kind EventKind
	// Result names the attempt, whatever the kind.
	Result work.Result
	// Reason, if a Vanished attempt has one, stands for the result's text.
	Reason Reason
	// Version is that of the assignment. All kinds but Ended and Progressed count only for that one.
	Version int64
	// NodeID is the dead node of an Orphaned attempt.
	NodeID int64
	// RowID is the run or shard that the attempt belongs to. It is filled in on the way to the rules.
	RowID int64
}

// LateResult is a result of an attempt that another has replaced. It is stored if that attempt was lost or timed out.
type LateResult struct {
	AttemptID int64
	Text      string
}

// RemoteLog is an attempt whose log is on its instance.
type RemoteLog struct {
	ExecutorID int64
	Attempt    Attempt
}

// Report applies attempts' events in their order. It fills Replies.Decisive.
type Report []AttemptEvent

func (events Report) apply(b *batch) error {
	for _, e := range events {
		b.loadByID(e.RowID)
	}
	if b.lacksRows() {
		return nil
	}
	b.out.Decisive = make([]bool, len(events))
	for n := range events {
		e := &events[n]
		r := b.runs[e.RowID]
		switch {
		case r == nil:
		case r.AttemptID != e.Result.AttemptID:
			b.noteLateResult(e)
		case e.Kind == Ended:
			b.out.Decisive[n] = r.Phase == Running
			b.takeResult(r, e.Result)
		case e.Kind == Progressed:
			r.showProgress(e.Result.Progress)
		case r.AssignedVersion != e.Version:
		case e.Kind == Orphaned:
			b.adopt(r, e.NodeID)
		case r.Phase == Running:
			b.updateRunning(r, e)
		case r.Phase == Stopping:
			b.updateStopping(r, e.Kind)
		}
	}
	return nil
}

func (b *batch) noteLateResult(e *AttemptEvent) {
	if e.Kind == Ended && (e.Result.State == job.Succeeded || e.Result.State == job.Failed) {
		b.out.LateResults = append(b.out.LateResults, LateResult{e.Result.AttemptID, lateText(e.Result)})
	}
}

func (r *run) showProgress(p job.Progress) {
	if r.Phase == Running {
		r.Progress = ""
		r.setProgress(p)
	}
}

// adopt has this node answer for an open attempt of a dead one.
func (b *batch) adopt(r *run, deadNodeID int64) {
	if r.Phase.In(OpenPhases) && r.NodeID == deadNodeID {
		r.NodeID = b.Node.ID
		b.wake(r.NodeID)
	}
}

func (b *batch) updateRunning(r *run, e *AttemptEvent) {
	switch e.Kind {
	case Undelivered:
		b.awaitInstance(r)
	case Vanished:
		b.endAttempt(r, e.Result, e.Reason)
	case Accepted:
		r.NodeID = 0 // it no longer depends on any node
		if r.DueAt == Never {
			b.move(r, Running, b.Now+LongestHTTPWait.Milliseconds())
		}
	default:
	}
}

// takeResult lets the first result win.
func (b *batch) takeResult(r *run, result work.Result) {
	instance := b.attachedInstance(r)
	if instance != nil && instance.Remote { // its node does not know yet that it has room
		b.wake(instance.NodeID)
	}
	if r.Phase == Running {
		meant, reason := b.interpret(r, result)
		b.endAttempt(r, meant, reason)
		return
	}
	cutShort := r.Outcome == job.Lost || r.Outcome == job.TimedOut || r.Outcome == job.Cancelled
	isNews := result.State == job.Succeeded || r.Outcome == job.Lost && result.State == job.Failed
	if cutShort && isNews && r.LateResult == "" {
		r.LateResult = lateText(result)
	}
	if r.Phase == Stopping && !result.StillRunning {
		r.setProgress(result.Progress)
		b.stopAwaiting(r, AwaitsResult|AwaitsIdle)
	}
}

// interpret corrects what an instance says of a running attempt by what it cannot know.
func (b *batch) interpret(r *run, result work.Result) (_ work.Result, reason Reason) {
	switch {
	case r.Via.transport().hidesTimeouts && r.DueAt <= b.Now && b.resultExpectedUntil(r) <= b.Now:
		result.State = job.TimedOut
	case result.State == job.Cancelled: // we did not cancel it, so its instance had been given up for dead
		result.State = job.Lost
		reason = lostTouchReason
	}
	result.ByStop = result.State == job.Lost && result.StillRunning // only an instance that is leaving says that
	return result, reason
}

func lateText(result work.Result) string {
	if result.Text == "" {
		return string(result.State)
	}
	return work.Clip(string(result.State)+": "+result.Text, job.MaxResultBytes)
}

// endAttempt gives a running attempt its outcome, and the scheduler's reason if there is one. If it may still be at work, it keeps its place for now.
func (b *batch) endAttempt(r *run, result work.Result, reason Reason) {
	r.Outcome = result.State
	r.EndedAt = b.Now
	r.setResult(result.State, cmp.Or(reason.String(), result.Storable().Text), reason)
	r.setProgress(result.Progress)
	r.decideRetry(result)
	if result.State == job.Lost {
		b.warn(r.job, Warning{RunID: r.root().ID, AttemptID: r.AttemptID, Text: "an attempt was lost: " + r.Error})
	}
	if result.StillRunning {
		b.awaitStop(r)
	} else {
		b.release(r)
	}
}

// release lets go of an attempt that has ended and stopped, and goes on to the next or finishes the row.
func (b *batch) release(r *run) {
	r.Awaits = 0
	if r.Via.KeepsLogs() {
		b.out.LogsToCollect = append(b.out.LogsToCollect, RemoteLog{r.ExecutorID, r.CurrentAttempt()})
	}
	if r.job.plan.Fault != nil { // what follows needs the definition
		b.move(r, BackingOff, b.Now)
		return
	}
	if r.State == job.Running { // a node that could not read the job has left the decision
		r.decideRetry(work.Result{State: r.Outcome, RetryAfter: time.Duration(r.RetryAt-r.EndedAt) * time.Millisecond})
	}
	if r.State == job.Waiting {
		b.retry(r)
	} else {
		b.finish(r)
	}
}

// unassign takes an attempt away from its instance.
func (r *run) unassign() {
	r.State = job.Waiting
	r.Via = 0
	r.Address = ""
	r.NodeID = 0
	r.AssignedVersion = 0
	r.AttemptAt = 0
	r.RetryAt = 0
}

// awaitInstance makes a row wait for an instance, with the place that it has.
func (b *batch) awaitInstance(r *run) {
	r.unassign()
	b.move(r, Ready, r.ScheduledAt)
	if r.Number == 1 {
		r.StartedAt = 0
		b.setDeadlines(r.root())
	}
}
