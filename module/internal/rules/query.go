package rules

import "github.com/belfryhq/belfry/module/job"

// A Query names rows that the rules need. It is one of the types below, which can be compared.
type Query interface{ isQuery() }

// Answer is what a query has found. Each query says which fields it fills.
type Answer struct {
	// Runs has, with each shard or step, the run that it is a part of.
	Runs      []*Run
	Number    int64
	Jobs      []*Job
	Key       *TriggerKey
	Backfill  *StoredBackfill
	IDs       []int64
	Handlers  []OpenHandler
	Schedules []job.Schedule
	// Locked says that another transaction holds what CountOpen would lock.
	Locked bool
}

// These queries fill Runs.
type (
	// RunByID finds one row.
	RunByID struct{ ID int64 }

	// RunsIn finds a job's rows in some phases.
	RunsIn struct {
		JobID  int64
		Phases Phases
	}

	// FirstRuns finds the first N, by DueAt and then by id, of the Of rows that a job has in a phase.
	FirstRuns struct {
		JobID int64
		Phase Phase
		N, Of int64
	}

	// Parts finds a run's shards or steps.
	Parts struct {
		JobID, RunID   int64
		OnlyUnfinished bool
	}

	// ExpiredRuns finds a job's admitted rows whose timers have run out by a time. Number is the next timer of
	// the others, or Never. If the answer leaves some out, Number is that time itself.
	ExpiredRuns struct{ JobID, By int64 }

	// UnstartedRuns finds up to RowsPerBatch of a job's Ready rows that have had no attempt.
	UnstartedRuns struct{ JobID int64 }

	// QueuedDueTimes finds the oldest RowsPerBatch of the Of Queued runs that a job's schedules have made.
	QueuedDueTimes struct{ JobID, Of int64 }

	// BackfillRuns finds a backfill's unfinished runs, with their unfinished parts.
	BackfillRuns struct{ JobID, BackfillID int64 }
)

// These queries fill Number.
type (
	// CountDue counts, up to a limit, a job's rows in a phase whose DueAt has come by a time.
	CountDue struct {
		JobID     int64
		Phase     Phase
		By, Limit int64
	}

	// CountOpen counts an executor's open attempts. Nobody else may start one until the batch ends.
	CountOpen struct{ ExecutorID int64 }

	// LastRewoundRun is the latest due time in a range that a job had fired before the clock went back.
	// If there is none, it is zero or some time before the range.
	LastRewoundRun struct{ JobID, From, To int64 }
)

type (
	// StalledJobs fills Jobs with those that have waited longest for an executor. They join the batch.
	StalledJobs struct {
		ExecutorID int64
		Limit      int
	}

	// OtherJob fills Jobs with one that the batch only looks at, if it exists.
	OtherJob struct{ JobID int64 }

	// KeyByDigest fills Key, even with one that has expired.
	KeyByDigest struct{ Digest string }

	// BackfillByID fills Backfill.
	BackfillByID struct{ ID int64 }

	// RunningBackfills fills IDs.
	RunningBackfills struct{ JobID int64 }

	// SchedulesOf fills Schedules with those of a job's definition, which its plan does not keep.
	SchedulesOf struct{ JobID int64 }

	// OpenHandlers fills Handlers with those of an executor's open attempts.
	OpenHandlers struct{ ExecutorID int64 }
)

func (RunByID) isQuery()          {}
func (RunsIn) isQuery()           {}
func (FirstRuns) isQuery()        {}
func (Parts) isQuery()            {}
func (ExpiredRuns) isQuery()      {}
func (UnstartedRuns) isQuery()    {}
func (QueuedDueTimes) isQuery()   {}
func (BackfillRuns) isQuery()     {}
func (CountDue) isQuery()         {}
func (CountOpen) isQuery()        {}
func (LastRewoundRun) isQuery()   {}
func (StalledJobs) isQuery()      {}
func (OtherJob) isQuery()         {}
func (KeyByDigest) isQuery()      {}
func (BackfillByID) isQuery()     {}
func (RunningBackfills) isQuery() {}
func (SchedulesOf) isQuery()      {}
func (OpenHandlers) isQuery()     {}

// OfType returns the queries of one type.
func OfType[Q Query](needs []Query) (queries []Q) {
	for _, need := range needs {
		q, is := need.(Q)
		if is {
			queries = append(queries, q)
		}
	}
	return queries
}

// A rule that lacks an answer may go on with an empty one, or return. Either way the call's
// decisions are thrown away, and only its needs count. Going on to the other jobs collects
// theirs too, so that the node can read for all of them at once.

// ask returns a query's answer, or notes that it is needed.
func (b *batch) ask(q Query) (_ Answer, answered bool) {
	answer, answered := b.Answers[q]
	if answered {
		return answer, true
	}
	b.misses++
	if !b.needed[q] {
		b.needed[q] = true
		b.out.Needs = append(b.out.Needs, q)
	}
	return Answer{}, false
}

func (b *batch) lacksRows() bool { return b.misses > 0 }

// inTurn takes the steps in order, as long as no row is missing.
func (b *batch) inTurn(steps ...func()) {
	for _, step := range steps {
		if !b.lacksRows() {
			step()
		}
	}
}

// complete takes a step, and reports whether that had all the rows that it needed.
func (b *batch) complete(step func()) bool {
	before := b.misses
	step()
	return b.misses == before
}

// load takes the rows that a query finds into the batch. A row that it has already keeps its changes.
func (b *batch) load(q Query) (answered bool) {
	answer, answered := b.ask(q)
	if len(answer.Runs) > 1 {
		if b.loaded[q] {
			return true
		}
		b.loaded[q] = true
	}
	for _, row := range answer.Runs {
		j := b.jobs[row.JobID]
		if j != nil && b.runs[row.ID] == nil {
			b.track(&run{Run: *row, was: row, job: j})
		}
	}
	for _, row := range answer.Runs {
		if row.ParentID != 0 && b.runs[row.ID] != nil {
			b.runs[row.ID].parent = b.runs[row.ParentID]
		}
	}
	return answered
}

// loadByID reports whether all the rows have been looked for.
func (b *batch) loadByID(ids ...int64) (answered bool) {
	return b.complete(func() {
		for _, id := range ids {
			if id != 0 && b.runs[id] == nil {
				b.load(RunByID{id})
			}
		}
	})
}

// loadFirst loads enough of a job's first rows in a phase to have n that are still in it.
func (b *batch) loadFirst(j *batchJob, phase Phase, stored, n int64) (answered bool) {
	wanted := j.toLoad(phase, stored, n)
	return wanted == 0 || b.load(FirstRuns{j.JobID, phase, wanted, stored})
}

// toLoad adds to n the rows that the batch has already, since it may have moved them on.
// It adds them twice, so that a batch which takes rows one by one asks only a few times.
func (j *batchJob) toLoad(phase Phase, stored, n int64) int64 {
	var known int64
	for _, r := range j.runs {
		if r.was != nil && r.was.Phase == phase {
			known++
		}
	}
	if n == 0 || known >= stored {
		return 0
	}
	return min(stored, n+2*known)
}
