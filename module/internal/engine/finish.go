package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// finish makes history of a row whose state is final, and does what follows from that.
func (b *Batch) finish(r *run) {
	r.EndedAt = cmp.Or(r.EndedAt, b.now)
	b.move(r, store.Done, 0)
	if r.parent != nil {
		b.join(r.parent, r)
		return
	}
	if b.alertOfEnd(r); r.ReplyTo != 0 {
		b.reply(r.ReplyJob, r.ReplyTo, r.ID, r.State, r.Result)
	}
	if r.State == job.Succeeded && !r.Followed {
		for _, jobID := range r.job.plan.then {
			r.Followed = true
			b.post(b.startOf(r, jobID, b.newID(), job.CauseThen))
		}
	}
	switch {
	case r.fills():
		b.filled = append(b.filled, r)
	case r.Redo == 0 && !r.Yields: // repairing the past says nothing of how the job does now
		b.rearm(r.job, r.Slot)
		b.countFailure(r.job, r.State)
		r.job.remember(r)
	case r.State == job.Succeeded && r.ID == r.job.FailedRun: // unless it mends the latest failure
		r.job.remember(r)
	}
}

// remember keeps what tells whether the job is failing, and whether a later run is stuck.
func (j *jobState) remember(r *run) {
	switch {
	case r.State.Bad() && j.Halt&store.Deleted == 0:
		j.Streak, j.FailedRun, j.FailedAt = j.Streak+1, r.ID, r.EndedAt
	case r.State == job.Succeeded:
		j.Usual = max(store.ShortRun, r.EndedAt-r.StartedAt, j.Usual-j.Usual/8)
		if j.Halt&store.PausedByFailures == 0 { // or it would never fire again, and nothing would say so
			j.forgetFailures()
		}
	}
}

func (j *jobState) forgetFailures() { j.Streak, j.FailedRun, j.FailedAt = 0, 0, 0 }

func (b *Batch) countFailure(j *jobState, state job.State) {
	switch {
	case state == job.Succeeded:
		j.Failures = 0
	case state.Bad() && j.plan.PauseAfter > 0:
		if j.Failures++; j.Failures >= int64(j.plan.PauseAfter) && j.Halt&store.PausedByFailures == 0 {
			j.Halt |= store.PausedByFailures
			j.checkBy(b.now)
			b.Audit(store.Audit{
				Actor: job.KindSystem.Subject("belfry"), Action: "job.pause", Target: j.plan.ref.String(),
				ExecutorKey: store.Key(j.plan.ref.Executor), JobKey: store.Key(j.plan.ref.Job),
				Became: fmt.Sprintf(`{"paused":true,"failures":%d}`, j.Failures),
			})
			log, failures := b.engine.jobLog(j.plan), j.Failures
			b.OnCommit(func() { log.Warnf("the job was paused after %d failed runs in a row", failures) })
		}
	}
}

// badness ranks the states in which a shard or a step ends. It is positive for the bad ones.
func badness(s job.State) int {
	return slices.Index([]job.State{job.Succeeded, job.Cancelled, job.Lost, job.TimedOut, job.Failed}, s)
}

// join ends a run with its last shard or step, as badly as the worst of them.
func (b *Batch) join(parent, child *run) {
	if parent.note(child); parent.Flow {
		b.passed = append(b.passed, child)
	}
	if parent.Pending--; parent.Pending == 0 {
		b.close(parent)
	}
}

func (b *Batch) close(parent *run) {
	if parent.State == job.Running {
		parent.State = parent.Outcome
	}
	if parent.State == "" { // every shard was skipped
		parent.State, parent.Result = job.Skipped, allBusyReason
	}
	b.finish(parent)
}

// note takes account of a shard or step that has ended. A workflow that goes well has the result of its last step.
func (r *run) note(child *run) {
	worse := badness(child.State) > badness(r.Outcome)
	if worse {
		r.Outcome = child.State
	}
	if child.Progress != "" {
		sum, part := DecodeProgress(r.Progress), DecodeProgress(child.Progress)
		r.setProgress(job.Progress{Succeeded: sum.Succeeded + part.Succeeded, Failed: sum.Failed + part.Failed, Total: sum.Total + part.Total})
	}
	switch {
	case r.State != job.Running:
	case worse && child.State != job.Succeeded:
		name := fmt.Sprint("shard ", child.Shard)
		if r.Flow {
			name = "step " + StepOf(&child.Run).Name
		}
		r.Result = work.Clip(name+": "+cmp.Or(child.Result, string(child.State)), job.MaxResultBytes)
	case r.Flow && r.Outcome == job.Succeeded && child.State == job.Succeeded && child.Shard == r.Shards-1:
		r.Result = child.Result
	}
}

// cancel ends a row for good. A run's unfinished shards and steps must be loaded.
func (b *Batch) cancel(r *run, reason string) {
	switch {
	case r.State.Final():
	case r.Phase == store.Running:
		b.end(r, work.Result{State: job.Cancelled, Text: reason, StillRunning: true})
	case r.Phase == store.Stopping:
		r.State = job.Cancelled
	case r.Phase == store.Joining && r.parent == nil:
		b.abort(r, job.Cancelled, reason)
	case r.Phase == store.Joining && r.State == job.Running: // the step ends when its run has
		b.post(store.Message{JobID: StepOf(&r.Run).JobID, Kind: store.Cancel, RunID: r.AttemptID, Text: reason, PostedAt: r.StartedAt})
	default:
		r.State, r.Result = job.Cancelled, reason
		b.finish(r)
	}
}

// abort ends a run that has shards or steps. It keeps its place until they have stopped.
func (b *Batch) abort(r *run, state job.State, reason string) {
	r.State, r.Result, r.EndedAt = state, reason, b.now
	b.move(r, store.Joining, store.Never)
	for _, child := range r.job.runs {
		if child.parent == r {
			b.cancel(child, reason)
		}
	}
}

// cancelAll cancels those of a job's runs that are chosen. Deferred ones count only if they are loaded.
func (b *Batch) cancelAll(j *jobState, reason string, chosen func(*run) bool) error {
	if !j.allLoaded {
		err := b.load(b.LiveIDs([]int64{j.JobID}, store.Queued, store.Ready, store.BackingOff, store.Running, store.Stopping, store.Joining))
		if err != nil {
			return err
		}
		j.allLoaded = true
	}
	for _, r := range j.runs {
		if r.parent == nil && chosen(r) {
			b.cancel(r, reason)
		}
	}
	return nil
}
