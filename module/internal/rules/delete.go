package rules

import "github.com/belfryhq/belfry/module/job"

// A deleted job may have more runs than a batch can cancel. None of them starts,
// and its DeadlineAt keeps the job due until later batches have cancelled them all.

// deletedPerBatch is how many waiting runs a batch cancels for all its deleted jobs together. Other jobs wait for that batch.
const deletedPerBatch = 1000

// cancelForDeletion cancels a job's backfills, every run that has started, and the first of those that wait.
func (b *batch) cancelForDeletion(j *batchJob) {
	if j.BackfillRuns > 0 {
		b.endBackfills(j)
	}
	b.loadUnassigned(j)
	if j.ActiveRuns > 0 {
		b.load(RunsIn{j.JobID, LivePhases &^ UnassignedPhases})
	}
	b.cancelAllLoaded(j)
}

func (b *batch) endBackfills(j *batchJob) {
	running, _ := b.ask(RunningBackfills{j.JobID})
	for _, id := range running.IDs {
		f := b.loadBackfill(id)
		if f != nil {
			b.endBackfill(f, job.Cancelled)
		}
	}
}

// continueDeletions cancels more of the runs that deleted jobs have left.
func (b *batch) continueDeletions() {
	for _, j := range b.jobList {
		if j.IsDeleted() && j.DeadlineAt != 0 && j.plan.Fault == nil {
			b.loadUnassigned(j)
			b.cancelAllLoaded(j)
		}
	}
}

// loadUnassigned loads as many of the job's waiting rows as the batch has space for. The job stays due if there may be more.
func (b *batch) loadUnassigned(j *batchJob) {
	j.DeadlineAt = 0
	j.NoInstanceSince = 0
	for _, phase := range UnassignedPhases.List() {
		stored := j.was.atMostIn(phase)
		if stored == 0 {
			continue
		}
		wanted := min(stored+1, deletedPerBatch-b.deletedRows) // the extra one shows whether that was all
		b.deletedRows += wanted
		first := FirstRuns{j.JobID, phase, wanted, stored}
		if wanted == 0 || b.load(first) && int64(len(b.Answers[first].Runs)) >= wanted {
			j.DeadlineAt = b.Now
		}
	}
}

// atMostIn bounds the job's runs in a phase that waits. Not every phase has a count of its own.
func (j *JobState) atMostIn(phase Phase) int64 {
	switch phase {
	case Queued:
		return j.QueuedRuns
	case Ready:
		return j.ReadyRuns
	case Deferred:
		return j.DeferredRuns
	default:
		return j.AdmittedRuns() - j.QueuedRuns
	}
}

func (b *batch) cancelAllLoaded(j *batchJob) {
	for _, r := range j.runs {
		if !r.State.Final() && !r.IsWorkflow { // a workflow's steps are all in one phase, and come together
			b.loadOpenParts(r)
		}
	}
	b.cancelLoaded(j, deletedReason, func(*run) bool { return true })
}
