package rules

import (
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// cancelsPerBatch bounds how long a job is locked, and how many parameters are in memory.
const cancelsPerBatch = 250

// CancelRun ends a run for good, unless it has ended.
type CancelRun struct {
	RunID  int64
	Reason Reason
	// Force also frees the places of attempts that have not stopped.
	// It fills Replies.OpenSteps with a workflow's steps, whose own runs must be forced too.
	Force bool
}

func (e CancelRun) applyTo(b *batch, j *batchJob) error {
	if err := j.checkCancellable(); err != nil {
		return err
	}
	b.loadByID(e.RunID)
	r := b.runs[e.RunID]
	if r == nil || !b.loadOpenParts(r) {
		return nil
	}
	b.cancel(r, e.Reason)
	if e.Force {
		b.force(r)
	}
	return nil
}

func (b *batch) force(root *run) {
	for _, r := range root.job.runs {
		switch {
		case r.root() != root:
		case r.Phase == Stopping:
			r.Awaits |= Forced
			b.stopAwaiting(r, 0)
		case r.Phase == Joining && r.parent != nil:
			b.out.OpenSteps = append(b.out.OpenSteps, r.Run)
		}
	}
}

// CancelRuns cancels the unfinished runs among the first of some rows. It fills Replies.Cancelled and Replies.Remaining.
type CancelRuns struct {
	RowIDs []int64
	// State, if set, spares the runs in another.
	State  job.State
	Reason Reason
}

func (e CancelRuns) applyTo(b *batch, j *batchJob) error {
	if err := j.checkCancellable(); err != nil {
		return err
	}
	some := e.RowIDs[:min(len(e.RowIDs), cancelsPerBatch)]
	b.loadByID(some...)
	b.out.Remaining = e.RowIDs[len(some):]
	rows := int64(len(some))
	for n, id := range some {
		r := b.runs[id]
		if r == nil || r.ParentID != 0 || r.State.Final() || e.State != "" && r.State != e.State {
			continue
		}
		rows += r.Pending
		b.loadOpenParts(r)
		b.cancel(r, e.Reason)
		b.out.Cancelled = append(b.out.Cancelled, id)
		if rows > RowsPerBatch {
			b.out.Remaining = e.RowIDs[n+1:]
			break
		}
	}
	return nil
}

func (j *batchJob) checkCancellable() error {
	if j.plan.Fault != nil && j.BackfillRuns > 0 { // a backfill would make its next run
		return j.plan.unavailable()
	}
	return nil
}

// loadOpenParts loads a run's unfinished shards or steps.
func (b *batch) loadOpenParts(r *run) (answered bool) {
	hasStoredParts := r.was != nil && r.was.Phase == Joining && r.parent == nil
	return !hasStoredParts || b.load(Parts{JobID: r.JobID, RunID: r.ID, OnlyUnfinished: true})
}

// cancel ends a row for good. A run's unfinished shards and steps must be loaded.
func (b *batch) cancel(r *run, reason Reason) {
	switch {
	case r.State.Final():
	case r.Phase == Running:
		b.endAttempt(r, work.Result{State: job.Cancelled, StillRunning: true}, reason)
	case r.Phase == Stopping:
		r.State = job.Cancelled
	case r.Phase == Joining && r.parent == nil:
		b.abort(r, job.Cancelled, reason)
	case r.Phase == Joining && r.State == job.Running: // the step ends when its run has
		b.post(Message{JobID: StepOf(&r.Run).JobID, Kind: CancelMessage, RunID: r.StepRunID, Reason: reason, PostedAt: r.StartedAt})
	default:
		b.finishAs(r, job.Cancelled, reason)
	}
}

// abort ends a run that has shards or steps. It keeps its place until they have stopped.
func (b *batch) abort(r *run, state job.State, reason Reason) {
	r.State = state
	r.setReason(reason)
	r.EndedAt = b.Now
	b.move(r, Joining, Never)
	for _, part := range r.job.runs {
		if part.parent == r {
			b.cancel(part, reason)
		}
	}
}

// cancelLoaded cancels the chosen ones of a job's loaded runs.
func (b *batch) cancelLoaded(j *batchJob, reason Reason, chosen func(*run) bool) {
	for _, r := range j.runs {
		if r.parent == nil && chosen(r) {
			b.cancel(r, reason)
		}
	}
}
