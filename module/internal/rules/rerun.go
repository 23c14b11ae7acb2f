package rules

import "github.com/belfryhq/belfry/module/job"

// Rerun has a run that has ended wait for a place again, like a new run of that cause.
type Rerun struct {
	RunID int64
	Redo  Redo
	Cause job.Cause
}

func (e Rerun) applyTo(b *batch, j *batchJob) error {
	if err := j.refusesRepair(e.Cause); err != nil {
		return err
	}
	b.loadByID(e.RunID)
	r := b.runs[e.RunID]
	var refusal string
	switch {
	case r == nil:
		return job.Errorf(job.ErrNotFound, "run %d has been purged", e.RunID)
	case r.Phase != Done:
		refusal = "it has not ended, or has not stopped yet"
	case r.ReplyTo != 0:
		return job.Errorf(job.ErrRefused, "run %d is a step of run %d; rerun that one", r.ID, r.OriginID)
	case r.DueTimes > 0:
		refusal = "it records due times that did not run; backfill them"
	case r.State == job.Succeeded && e.Redo == RedoFailed:
		refusal = "no part of it failed"
	case r.StartedAt != 0 && r.IsWorkflow != j.plan.isWorkflow():
		refusal = "its job has changed to or from a workflow since; trigger a new run"
	default:
		refusal = b.applyOverlapPolicy(j, e.Cause, withinLimit).String()
	}
	if refusal != "" {
		return job.Errorf(job.ErrRefused, "run %d cannot run again: %s", r.ID, refusal)
	}
	b.reset(r, e.Redo)
	b.enqueue(r, b.Now)
	return nil
}

// reset makes a row that is Done ready to start afresh. Its attempts so far are kept.
func (b *batch) reset(r *run, redo Redo) {
	if r.AttemptAt != 0 {
		b.archiveAttempt(r)
	}
	r.askAgain(redo)
	r.clearResult()
	r.EligibleAt = 0
	r.StartedAt = 0
	r.EndedAt = 0
	r.Retries = 0
	r.Failovers = 0
	r.IsBackfill = false
}

// askAgain lets a request for the whole stand until it has started, or parts from before it would count as done.
func (r *run) askAgain(redo Redo) {
	if r.Redo != RedoWhole || r.StartedAt != 0 {
		r.Redo = redo
	}
}

// startParts starts a run whose shards or steps exist and are loaded: all of them, or those that have not succeeded.
func (b *batch) startParts(r *run) {
	r.State = job.Running
	r.WorstPart = ""
	r.Progress = ""
	r.StartedAt = b.Now
	var parts []*run
	for _, part := range r.job.runs {
		switch {
		case part.parent != r:
		case r.Redo == RedoFailed && part.State == job.Succeeded:
			r.addOutcome(part)
		default:
			parts = append(parts, part)
		}
	}
	r.Pending = int64(len(parts))
	switch {
	case r.Pending == 0:
		b.finishParent(r)
	case r.IsWorkflow:
		b.move(r, Joining, r.job.plan.timeoutAt(b.Now))
		b.openSteps(r, parts)
	default:
		b.move(r, Joining, Never)
		for _, shard := range parts {
			b.reset(shard, r.Redo)
			b.awaitInstance(shard)
		}
	}
}
