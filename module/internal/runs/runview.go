package runs

import (
	"time"

	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

func describeRun(r *rules.Run, ref job.Ref, state *rules.JobState) job.RunInfo {
	info := job.RunInfo{
		ID: r.ID, Executor: ref.Executor, Job: ref.Job, Cause: r.Cause, Actor: r.Actor, Origin: r.OriginID, State: r.State, Count: r.DueTimes,
		Params: r.Params, Result: rules.ShownResult(r.Result()), Progress: rules.DecodeProgress(r.Progress), Shards: int(r.Shards),
		ScheduledAt: service.Time(r.ScheduledAt), StartedAt: service.Time(r.StartedAt),
	}
	info.CutReason = work.WhyCut(r.Result())
	info.ResultPhrase = r.Reason.Phrase()
	if r.IsWorkflow {
		info.Shards = 0
	}
	switch r.State {
	case job.Waiting:
		info.ReasonPhrase = whyWaiting(r, state)
	case job.Skipped, job.Missed:
		info.Reason, info.Result = r.Error, ""
		info.ReasonPhrase, info.ResultPhrase = info.ResultPhrase, nil
	default:
	}
	info.Stopping = r.Phase == rules.Stopping || r.Phase == rules.Joining && r.State.Final()
	if r.Awaits&rules.Overstayed != 0 {
		info.ReasonPhrase = rules.OverstayReason(r.ID, r.Address)
	}
	if info.ReasonPhrase != nil {
		info.Reason = info.ReasonPhrase.Text
	}
	if r.State.Final() {
		info.EndedAt = service.Time(r.EndedAt)
	}
	return info
}

func whyWaiting(r *rules.Run, state *rules.JobState) *job.Phrase {
	switch {
	case r.Phase == rules.Deferred:
		return job.Phrasef("its time has not come")
	case r.Phase == rules.BackingOff:
		return job.Phrasef("it will be tried again at %s", service.Time(r.DueAt).Format(time.RFC3339))
	case r.Phase == rules.Stopping:
		return job.Phrasef("it will be tried again once its last attempt has stopped")
	case state.Stall == rules.NoInstance && state.StalledOn != r.ExecutorID:
		return job.Phrasef("the executor of a step has no live instance that can run it")
	case state.Stall == rules.NoInstance:
		return job.Phrasef("the executor has no live instance that can run it: one must be reachable, not draining, and have its handler and labels")
	case state.Stall == rules.NoRoom:
		return job.Phrasef("the instances that could run it are busy")
	case state.Stall == rules.ExecutorFull:
		return job.Phrasef("the executor is at its max_running")
	case state.Stall == rules.Unreadable:
		return job.Phrasef("a node cannot read the job; its log says why")
	case state.Stall == rules.SetAside:
		return job.Phrasef("the job is set aside, since its work cannot be stored; the overview says why")
	case r.Phase == rules.Queued && state.ActiveRuns > 0:
		return job.Phrasef("an earlier run of the job has not ended")
	}
	return job.Phrasef("no node has started it yet")
}

// Describe leaves out the runs of deleted jobs, unless told otherwise.
func Describe(db *store.Conn, rows []*rules.Run, evenDeleted bool) (infos []job.RunInfo, err error) {
	var jobIDs, waitingJobIDs []int64
	for _, r := range rows {
		jobIDs = append(jobIDs, r.JobID)
		if r.State == job.Waiting {
			waitingJobIDs = append(waitingJobIDs, r.JobID)
		}
	}
	names, err := db.JobNames(jobIDs)
	if err != nil {
		return nil, err
	}
	refs := map[int64]job.Ref{}
	for _, row := range names {
		if !row.Deleted || evenDeleted {
			refs[row.ID] = catalog.RefOf(row)
		}
	}
	states, err := catalog.StatesOf(db, waitingJobIDs)
	for _, r := range rows {
		if ref, shown := refs[r.JobID]; shown || evenDeleted {
			infos = append(infos, describeRun(r, ref, new(states[r.JobID])))
		}
	}
	return infos, err
}

func describeInFull(db *store.Conn, run *rules.Run) (job.RunInfo, error) {
	infos, err := Describe(db, []*rules.Run{run}, true)
	if err != nil {
		return job.RunInfo{}, err
	}
	info := infos[0]
	d, err := detailOf(db, run)
	if err != nil {
		return info, err
	}
	info.Shortened = d != fullDetail
	if run.IsWorkflow {
		info.Steps, err = stepsOf(db, run, d)
		return info, err
	}
	if run.Shards > 0 { // its row counts only the shards that have ended
		info.Progress = job.Progress{}
	}
	attempts, err := attemptsOf(db, run, d)
	for i, a := range attempts {
		info.Attempts = append(info.Attempts, describeAttempt(a, d))
		latest := i == len(attempts)-1 || attempts[i+1].Shard != a.Shard
		if latest && run.Shards > 0 {
			sum, p := &info.Progress, info.Attempts[i].Progress
			sum.Succeeded, sum.Failed, sum.Total = sum.Succeeded+p.Succeeded, sum.Failed+p.Failed, sum.Total+p.Total
		}
	}
	return info, err
}

func stepsOf(db *store.Conn, run *rules.Run, d detail) (steps []job.StepInfo, err error) {
	rows, err := db.PartsOf(run, d.readLimit())
	for _, row := range rows {
		step := rules.StepOf(row)
		info := job.StepInfo{Name: step.Name, Job: step.Job, After: step.After, State: row.State, Result: d.cut(rules.ShownResult(row.Result()))}
		info.ResultPhrase = d.phrase(row.Reason)
		info.CutReason = d.whyCut(row.Result())
		if row.StartedAt != 0 {
			info.RunID = row.StepRunID
		}
		steps = append(steps, info)
	}
	return steps, err
}
