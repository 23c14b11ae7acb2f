package engine

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/belfryhq/belfry/module/internal/delivery"
	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// reportWait is how long an HTTP job without a timeout has to report.
	reportWait = httpjob.LongestWait
	// maxFailovers keeps a job that crashes its instance from going round the whole fleet for ever.
	maxFailovers = 5
)

// hear applies news to an attempt's row, and reports whether it changed how the attempt ended.
func (b *Batch) hear(r *run, n *delivery.News) (decisive bool, err error) {
	open := r.Phase == store.Running || r.Phase == store.Stopping
	switch {
	case n.Event == delivery.Ended && r.AttemptID != n.Result.AttemptID:
		if n.Result.State == job.Succeeded || n.Result.State == job.Failed {
			err = b.NoteLateResult(n.Result.AttemptID, lateText(n.Result))
		}
		return false, err
	case n.Event == delivery.Ended:
		return b.takeResult(r, n.Result), nil
	case n.Event == delivery.Progressed && r.Phase == store.Running && r.AttemptID == n.Result.AttemptID:
		r.Progress = encodeProgress(n.Result.Progress)
		return false, nil
	case !open || r.AttemptID != n.Result.AttemptID || r.Stamp != n.Stamp:
		return false, nil
	}
	switch running := r.Phase == store.Running; {
	case n.Event == delivery.Undelivered && running:
		b.unassign(r)
	case n.Event == delivery.Undelivered:
		b.release(r)
	case n.Event == delivery.Vanished && running:
		b.end(r, n.Result)
	case n.Event == delivery.Accepted && running:
		r.NodeID = 0 // it no longer depends on any node
		if r.DueAt == store.Never {
			b.move(r, store.Running, b.now+reportWait.Milliseconds())
		}
	case n.Event == delivery.Killed && !running:
		b.confirm(r, store.AwaitsKill)
	case n.Event == delivery.Busy && !running && r.Awaits&store.AwaitsResult != 0:
		r.Awaits |= store.AwaitsIdle
	case n.Event == delivery.NotBusy && !running:
		r.Awaits &^= store.AwaitsIdle
	case n.Event == delivery.Orphaned && r.NodeID == n.NodeID:
		r.NodeID = b.engine.nodeID()
		b.nudges = append(b.nudges, r.NodeID)
	}
	return false, nil
}

// takeResult lets the first result win.
func (b *Batch) takeResult(r *run, result work.Result) (first bool) {
	if instance := b.fleet.Instance(r.InstanceID); r.Via == store.ViaLink && instance != nil {
		if instance.Ledger.Settle(r.AttemptID); !instance.Ledger.Attached() {
			b.nudges = append(b.nudges, instance.NodeID)
		}
	}
	if r.Phase == store.Running {
		switch {
		case r.Via == store.ViaXXLJob && r.DueAt <= b.now && b.engine.inDoubtUntil(&r.Run) <= b.now:
			result.State = job.TimedOut // some executors report a run that they cut short as a success
		case result.State == job.Cancelled:
			// We did not cancel it, so its instance had been given up for dead.
			result.State, result.Text = job.Lost, "the instance lost touch with the scheduler, and stopped the attempt"
		}
		result.ByStop = result.State == job.Lost && result.StillRunning // only an instance that is leaving says that
		b.end(r, result)
		return true
	}
	cutShort := r.Outcome == job.Lost || r.Outcome == job.TimedOut || r.Outcome == job.Cancelled
	if cutShort && r.LateResult == "" && (result.State == job.Succeeded || r.Outcome == job.Lost && result.State == job.Failed) {
		r.LateResult = lateText(result)
	}
	if r.Phase == store.Stopping && !result.StillRunning {
		r.setProgress(result.Progress)
		b.confirm(r, store.AwaitsResult|store.AwaitsIdle)
	}
	return false
}

func lateText(result work.Result) string {
	if result.Text == "" {
		return string(result.State)
	}
	return work.Clip(string(result.State)+": "+result.Text, job.MaxResultBytes)
}

func encodeProgress(p job.Progress) string {
	if p == (job.Progress{}) {
		return ""
	}
	text, _ := json.Marshal(p) // three numbers
	return string(text)
}

// DecodeProgress reads the stored form of a progress.
func DecodeProgress(text string) (p job.Progress) {
	if text != "" {
		_ = json.Unmarshal([]byte(text), &p) // we wrote it
	}
	return p
}

func (r *run) setProgress(p job.Progress) { r.Progress = cmp.Or(encodeProgress(p), r.Progress) }

// end gives a running attempt its outcome. If it may still be at work, it keeps its place for now.
func (b *Batch) end(r *run, result work.Result) {
	r.Outcome, r.EndedAt = result.State, b.now
	r.Result = result.Storable().Text
	r.setProgress(result.Progress)
	b.decideRetry(r, result)
	if result.State == job.Lost {
		log, reason := b.engine.jobLog(r.job.plan).WithField("run", r.whole().ID).WithField("attempt", r.AttemptID), r.Result
		b.OnCommit(func() { log.Warn("an attempt was lost: " + reason) })
	}
	if result.StillRunning {
		b.awaitStop(r)
	} else {
		b.release(r)
	}
}

// decideRetry gives a row whose attempt has ended its state. A node that cannot read the job leaves it Running, unless no retry is possible.
func (b *Batch) decideRetry(r *run, result work.Result) {
	r.State = result.State
	if result.State == job.Interrupted {
		r.State = job.Failed
	}
	if result.State == job.Succeeded || result.State == job.Cancelled || result.NoRetry {
		return
	}
	if r.job.plan.fault != nil {
		r.State, r.RetryAt = job.Running, r.EndedAt+result.RetryAfter.Milliseconds()
		return
	}
	wait, again := r.retry(result)
	if again {
		r.State, r.RetryAt = job.Waiting, r.EndedAt+wait.Milliseconds()
	}
}

// retry uses up one of the row's tries, if the result calls for another attempt.
func (r *run) retry(result work.Result) (wait time.Duration, again bool) {
	policy := r.job.plan.Retry
	switch {
	case result.State == job.Interrupted && (r.job.plan.Failover || policy.Times > 0):
		return result.RetryAfter, true // a stop is not the job's fault, and so costs it nothing
	case result.ByStop && r.job.plan.Failover:
		return 0, true
	case result.State == job.Lost && r.job.plan.Failover && r.Failovers < maxFailovers:
		r.Failovers++
		return 0, true
	case result.RetryAfter > 0 && r.Retries < int64(cmp.Or(policy.Times, job.MaxRetries)):
		r.Retries++
		return result.RetryAfter, true
	case r.Retries >= int64(policy.Times):
		return 0, false
	}
	wait = time.Duration(policy.Backoff)
	longest := cmp.Or(time.Duration(policy.MaxBackoff), max(time.Hour, wait))
	for range r.Retries {
		wait = min(2*wait, longest)
	}
	r.Retries++
	return min(wait, longest), true
}

// release lets go of an attempt that has ended and stopped, and goes on to the next or finishes the row.
func (b *Batch) release(r *run) {
	r.Awaits = 0
	if attempt, executorID := r.Current(), r.ExecutorID; r.Via == store.ViaXXLJob {
		b.OnCommit(func() { b.engine.CollectLog(executorID, attempt) })
	}
	if r.job.plan.fault != nil { // what follows needs the definition
		b.move(r, store.BackingOff, b.now)
		return
	}
	if r.State == job.Running {
		b.decideRetry(r, work.Result{State: r.Outcome, RetryAfter: time.Duration(r.RetryAt-r.EndedAt) * time.Millisecond})
	}
	if r.State != job.Waiting {
		b.finish(r)
		return
	}
	b.archive(r)
	retryAt := r.RetryAt
	if b.unassign(r); retryAt > b.now {
		b.move(r, store.BackingOff, retryAt)
	}
}

// archive gives a row a new attempt. Result stays, so that a waiting run shows why it is being tried again.
func (b *Batch) archive(r *run) {
	replaced := r.Current()
	replaced.NextID = b.newID()
	b.replaced = append(b.replaced, &replaced)
	r.AttemptID, r.Number, r.Outcome, r.EndedAt, r.LateResult, r.Progress = replaced.NextID, r.Number+1, "", 0, "", ""
	r.Via, r.Address, r.AttemptAt = 0, "", 0
}

// unassign makes a row wait for an instance, with the place it has.
func (b *Batch) unassign(r *run) {
	r.State, r.Via, r.Address, r.NodeID, r.Stamp, r.AttemptAt, r.RetryAt = job.Waiting, 0, "", 0, 0, 0, 0
	if r.Number == 1 {
		r.StartedAt = 0
	}
	b.move(r, store.Ready, r.ScheduledAt)
	if r.Number == 1 {
		b.setDeadlines(r.whole())
	}
}
