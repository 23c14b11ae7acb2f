package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// finishAs ends a row that has no open attempt.
func (b *batch) finishAs(r *run, state job.State, reason Reason) {
	r.State = state
	r.setReason(reason)
	b.finish(r)
}

// finishWithError is finishAs for a cause that is no Reason.
func (b *batch) finishWithError(r *run, state job.State, err error) {
	r.State = state
	r.setResult(state, work.Clip(err.Error(), job.MaxResultBytes), "")
	b.finish(r)
}

// finish makes history of a row whose state is final, and does what follows from that.
func (b *batch) finish(r *run) {
	r.EndedAt = cmp.Or(r.EndedAt, b.Now)
	b.move(r, Done, 0)
	if r.parent != nil {
		b.finishPart(r)
		return
	}
	b.alertOfEnd(r)
	if r.ReplyTo != 0 {
		b.tellStep(r)
	}
	if r.State == job.Succeeded && !r.Followed {
		for _, jobID := range r.job.plan.thenJobs {
			r.Followed = true
			b.post(r.startMessage(jobID, b.newID(), job.CauseThen))
		}
	}
	switch {
	case r.countsForBackfill():
		b.endedBackfillRuns = append(b.endedBackfillRuns, r)
	case r.Redo == 0 && !r.IsBackfill: // repairing the past says nothing of how the job does now
		b.startDelay(r.job, r.Slot)
		b.pauseOnFailures(r.job, r.State)
		r.job.noteHealth(r)
	case r.State == job.Succeeded && r.ID == r.job.FailedRun: // unless it mends the latest failure
		r.job.noteHealth(r)
	}
}

// noteHealth keeps what tells whether the job is failing, and whether a later run is stuck.
func (j *batchJob) noteHealth(r *run) {
	switch {
	case r.State.Bad() && !j.IsDeleted():
		j.Streak++
		j.FailedRun = r.ID
		j.FailedAt = r.EndedAt
	case r.State == job.Succeeded:
		j.UsualDuration = max(ShortRun, r.EndedAt-r.StartedAt, j.UsualDuration-j.UsualDuration/8)
		if j.Halt&PausedByFailures == 0 { // or it would never fire again, and nothing would say so
			j.forgetFailures()
		}
	}
}

// pauseOnFailures counts a run's end towards the job's pause_after.
func (b *batch) pauseOnFailures(j *batchJob, state job.State) {
	if state == job.Succeeded {
		j.Failures = 0
	}
	if !state.Bad() || j.plan.PauseAfter <= 0 {
		return
	}
	j.Failures++
	if j.Failures < int64(j.plan.PauseAfter) || j.Halt&PausedByFailures != 0 {
		return
	}
	j.Halt |= PausedByFailures
	j.checkBy(b.Now)
	b.audit(b.Node.AuditAge, Audit{
		Actor: job.KindSystem.Subject("belfry"), Action: "job.pause", Target: j.plan.Ref.String(),
		ExecutorKey: canonical.Key(j.plan.Ref.Executor), JobKey: canonical.Key(j.plan.Ref.Job),
		Became: fmt.Sprintf(`{"paused":true,"failures":%d}`, j.Failures),
	})
	b.warn(j, Warning{Text: fmt.Sprintf("the job was paused after %d failed runs in a row", j.Failures)})
}

// badness ranks the states in which a shard or a step ends. It is positive for the bad ones.
func badness(s job.State) int {
	return slices.Index([]job.State{job.Succeeded, job.Cancelled, job.Lost, job.TimedOut, job.Failed}, s)
}

// finishPart ends a run with its last shard or step.
func (b *batch) finishPart(part *run) {
	parent := part.parent
	parent.addOutcome(part)
	if parent.IsWorkflow {
		b.endedSteps = append(b.endedSteps, part)
	}
	parent.Pending--
	if parent.Pending == 0 {
		b.finishParent(parent)
	}
}

// finishParent ends a run as badly as the worst of its parts.
func (b *batch) finishParent(r *run) {
	switch {
	case r.State != job.Running: // it was aborted
		b.finish(r)
	case r.WorstPart == "": // every shard was skipped
		b.finishAs(r, job.Skipped, allBusyReason)
	default:
		r.State = r.WorstPart
		b.finish(r)
	}
}

// addOutcome takes account of a shard or step that has ended. A workflow that goes well has the result of its last step.
func (r *run) addOutcome(part *run) {
	worse := badness(part.State) > badness(r.WorstPart)
	if worse {
		r.WorstPart = part.State
	}
	if part.Progress != "" {
		sum, more := DecodeProgress(r.Progress), DecodeProgress(part.Progress)
		r.setProgress(job.Progress{Succeeded: sum.Succeeded + more.Succeeded, Failed: sum.Failed + more.Failed, Total: sum.Total + more.Total})
	}
	switch {
	case r.State != job.Running:
	case worse && part.State != job.Succeeded:
		name := fmt.Sprint("shard ", part.Shard)
		if r.IsWorkflow {
			name = "step " + StepOf(&part.Run).Name
		}
		r.setResult(part.State, work.Clip(name+": "+cmp.Or(part.Error, string(part.State)), job.MaxResultBytes), "")
	case r.IsWorkflow && r.WorstPart == job.Succeeded && part.State == job.Succeeded && part.Shard == r.Shards-1:
		r.Output = part.Output
	}
}
