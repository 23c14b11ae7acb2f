package job

import "time"

// OverviewQuery selects what an [Overview] covers.
type OverviewQuery struct {
	// Executor is empty for all.
	Executor string
	// Period is how far History goes back. It defaults to a day, and is at most 30 days.
	Period Duration
}

// Overview is what needs attention among the jobs that the caller may read, and how their runs have gone.
// Failing, Late, Stuck and Next each hold the first ten.
type Overview struct {
	// At is the scheduler's time.
	At time.Time `json:"at"`
	// Problems are what keeps the scheduler itself from its work, the critical ones first.
	Problems []Problem `json:"problems,omitempty"`
	// Failing has the jobs whose latest run failed, timed out or was lost, the most recent first.
	// One that its failures have paused stays until it has been resumed and has succeeded.
	Failing     []Trouble `json:"failing,omitempty"`
	FailingJobs int       `json:"failing_jobs"`
	// Late has the jobs with a run that has waited over ten seconds to start, the longest first. Backfills do not count.
	Late     []Trouble `json:"late,omitempty"`
	LateJobs int       `json:"late_jobs"`
	// Stuck has the runs that have gone on for three times as long as is usual, or for an hour if their job has never succeeded.
	Stuck     []Trouble `json:"stuck,omitempty"`
	StuckRuns int       `json:"stuck_runs"`
	// Next has the jobs that fire soonest. A time that has passed means that no node is firing.
	Next []Info `json:"next,omitempty"`
	// History has a tally for each minute, or for each hour if the period is over two. It covers
	// the executors that the caller may read as a whole, and lags by a few seconds.
	History []Tally `json:"history,omitempty"`
}

// Trouble is a run that needs attention.
type Trouble struct {
	Run RunInfo `json:"run"`
	// Count is the job's failures in a row, or its late runs.
	Count int64 `json:"count,omitempty"`
	// Usual is, for a stuck run, about the longest of its job's recent successes, and at least 20 seconds.
	Usual Duration `json:"usual,omitempty"`
}

// Tally counts the runs that ended within a minute or an hour, from At on.
type Tally struct {
	At        time.Time `json:"at"`
	Succeeded int64     `json:"succeeded"`
	// Failed includes those that timed out or were lost.
	Failed int64 `json:"failed"`
	// Dropped counts cancelled runs, and due times that were skipped or missed.
	Dropped int64 `json:"dropped"`
	// Started counts the scheduled runs that began, whose lateness is the time from being due to that.
	Started      int64    `json:"started"`
	MeanLateness Duration `json:"mean_lateness"`
	MaxLateness  Duration `json:"max_lateness"`
}
