package service

import (
	"cmp"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/runlog"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

type attempt = runlog.Attempt

func describeRun(r *store.Run, ref job.Ref, gate *store.Gate) job.RunInfo {
	info := job.RunInfo{
		ID: r.ID, Executor: ref.Executor, Job: ref.Job, Cause: r.Cause, Actor: r.Actor, Origin: r.OriginID, State: r.State, Count: r.Dues,
		Params: r.Params, Result: engine.ShownResult(r.Result), Progress: engine.DecodeProgress(r.Progress), Shards: int(r.Shards),
		ScheduledAt: instant(r.ScheduledAt), StartedAt: instant(r.StartedAt),
	}
	info.CutReason = work.WhyCut(r.Result)
	if r.Flow {
		info.Shards = 0
	}
	switch r.State {
	case job.Waiting:
		info.Reason = whyWaiting(r, gate)
	case job.Skipped, job.Missed:
		info.Reason, info.Result = r.Result, ""
	}
	info.Stopping = r.Phase == store.Stopping || r.Phase == store.Joining && r.State.Final()
	if r.Awaits&store.Overstayed != 0 {
		info.Reason = engine.OverstayReason(r.ID, r.Address)
	}
	if r.State.Final() {
		info.EndedAt = instant(r.EndedAt)
	}
	return info
}

// outcomeOf is describeRun for a row of which only the id, the state and the times have been read.
func outcomeOf(r *store.Run) job.RunInfo {
	info := describeRun(r, job.Ref{}, &store.Gate{})
	info.Reason = ""
	return info
}

func whyWaiting(r *store.Run, gate *store.Gate) string {
	switch {
	case r.Phase == store.Deferred:
		return "its time has not come"
	case r.Phase == store.BackingOff:
		return "it will be tried again at " + instant(r.DueAt).Format(time.RFC3339)
	case r.Phase == store.Stopping:
		return "it will be tried again once its last attempt has stopped"
	case gate.Stall == store.NoInstance:
		return "the executor has no live instance that can run it: one must be reachable, not draining, and have its handler and labels"
	case gate.Stall == store.NoRoom:
		return "the instances that could run it are busy"
	case gate.Stall == store.ExecutorFull:
		return "the executor is at its max_running"
	case gate.Stall == store.Unreadable:
		return "a node cannot read the job; its log says why"
	case gate.Stall == store.SetAside:
		return "the job is set aside, since its work cannot be stored; the overview says why"
	case r.Phase == store.Queued && gate.Holding > 0:
		return "an earlier run of the job has not ended"
	}
	return "no node has started it yet"
}

// describeRuns leaves out the runs of deleted jobs, unless told otherwise.
func describeRuns(db *store.Conn, rows []*store.Run, evenDeleted bool) (infos []job.RunInfo, err error) {
	var jobIDs, waitingJobIDs []int64
	for _, r := range rows {
		if jobIDs = append(jobIDs, r.JobID); r.State == job.Waiting {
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
			refs[row.ID] = refOf(row)
		}
	}
	gates, err := gatesOf(db, waitingJobIDs)
	for _, r := range rows {
		if ref, shown := refs[r.JobID]; shown || evenDeleted {
			infos = append(infos, describeRun(r, ref, new(gates[r.JobID])))
		}
	}
	return infos, err
}

func describeInFull(db *store.Conn, run *store.Run) (job.RunInfo, error) {
	infos, err := describeRuns(db, []*store.Run{run}, true)
	if err != nil {
		return job.RunInfo{}, err
	}
	info := infos[0]
	if run.Flow {
		info.Steps, err = stepsOf(db, run)
		return info, err
	}
	if run.Shards > 0 { // its row counts only the shards that have ended
		info.Progress = job.Progress{}
	}
	attempts, err := attemptsOf(db, run)
	for i, a := range attempts {
		p := engine.DecodeProgress(a.Progress)
		info.Attempts = append(info.Attempts, job.AttemptInfo{
			ID: a.ID, Shard: int(a.Shard), Number: int(a.Number), State: a.Outcome, Instance: a.Address,
			Result: a.Result, CutReason: work.WhyCut(a.Result), LateResult: a.LateResult, Progress: p,
			StartedAt: instant(a.AttemptAt), EndedAt: instant(a.EndedAt),
		})
		if latest := i == len(attempts)-1 || attempts[i+1].Shard != a.Shard; latest && run.Shards > 0 {
			sum := &info.Progress
			sum.Succeeded, sum.Failed, sum.Total = sum.Succeeded+p.Succeeded, sum.Failed+p.Failed, sum.Total+p.Total
		}
	}
	return info, err
}

func stepsOf(db *store.Conn, run *store.Run) (steps []job.StepInfo, err error) {
	rows, err := db.Shards(run.JobID, run.ID)
	for _, row := range rows {
		step := engine.StepOf(row)
		info := job.StepInfo{Name: step.Name, Job: step.Job, After: step.After, State: row.State, Result: engine.ShownResult(row.Result)}
		info.CutReason = work.WhyCut(row.Result)
		if row.StartedAt != 0 {
			info.RunID = row.AttemptID
		}
		steps = append(steps, info)
	}
	return steps, err
}

// attemptsOf returns a run's attempts by shard and number, each with its state
// in Outcome. A shard that has not started counts as one, so that all are shown.
func attemptsOf(db *store.Conn, run *store.Run) (attempts []attempt, err error) {
	rows := []*store.Run{run}
	if run.Shards > 0 && !run.Flow {
		if rows, err = db.Shards(run.JobID, run.ID); err != nil {
			return nil, err
		}
	}
	var retried []int64
	rowOf := map[int64]*store.Run{}
	for _, r := range rows {
		if r.Number > 1 {
			retried, rowOf[r.ID] = append(retried, r.ID), r
		}
		a := attempt{Attempt: r.Current(), Shard: r.Shard, Open: r.Phase != store.Done}
		if a.Outcome = cmp.Or(a.Outcome, r.State); a.Outcome == job.Waiting {
			a.Result = "" // it is the previous attempt's
		}
		if r.AttemptAt != 0 || r.ParentID != 0 {
			attempts = append(attempts, a)
		}
	}
	earlier, err := db.EarlierAttempts(retried)
	for _, a := range earlier {
		if r := rowOf[a.RunID]; a.Number < r.Number { // the row may have moved on since it was read
			attempts = append(attempts, attempt{Attempt: a, Shard: r.Shard})
		}
	}
	slices.SortFunc(attempts, func(a, b attempt) int { return cmp.Or(cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Number, b.Number)) })
	return attempts, err
}
