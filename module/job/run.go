package job

import "time"

// State is where a run or an attempt stands.
type State string

// The states of a run. All but Waiting and Running are final.
const (
	Waiting   State = "waiting"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	TimedOut  State = "timed_out"
	Cancelled State = "cancelled"
	// Lost means that nobody can know how the attempt went.
	Lost State = "lost"
	// Skipped means that a rule of the job kept a due time from running.
	Skipped State = "skipped"
	// Missed means that a run could not start soon enough.
	Missed State = "missed"
)

// Interrupted is the state of an attempt whose handler gave up because its instance was stopping.
// Its run is tried again or has Failed.
const Interrupted State = "interrupted"

// Final reports whether a run in this state has ended.
func (s State) Final() bool { return s != Waiting && s != Running }

// Bad reports whether a run in this state has failed, timed out or been lost.
func (s State) Bad() bool { return s == Failed || s == TimedOut || s == Lost }

// Cause says what made a run.
type Cause string

// The causes of a run.
const (
	CauseSchedule Cause = "schedule"
	// CauseAPI is a trigger by a program: the host's code, or whatever has a token.
	CauseAPI Cause = "api"
	// CauseConsole is a trigger by a person in a browser.
	CauseConsole Cause = "console"
	// CauseThen follows the success of another job's run.
	CauseThen Cause = "then"
	// CauseStep is a step of a workflow.
	CauseStep     Cause = "step"
	CauseBackfill Cause = "backfill"
)

// RerunPart says how much of a run is run again.
type RerunPart string

const (
	// RerunWhole is every shard or step.
	RerunWhole RerunPart = "whole"
	// RerunFailed leaves out the shards and steps that have succeeded.
	RerunFailed RerunPart = "failed"
)

// RunInfo is the record of one firing.
type RunInfo struct {
	ID       int64  `json:"id"`
	Executor string `json:"executor"`
	Job      string `json:"job"`
	Cause    Cause  `json:"cause"`
	// Actor is who triggered it. It is empty for a scheduled run.
	Actor Subject `json:"actor,omitempty"`
	State State   `json:"state"`
	// Origin is the id of the run that it follows or is a step of, or of its backfill.
	Origin int64 `json:"origin,omitempty"`
	// Reason says why a run is waiting, was skipped or missed, or does not stop.
	Reason string `json:"reason,omitempty"`
	// ReasonPhrase is Reason with its code and arguments, if it has a code.
	ReasonPhrase *Phrase `json:"reason_phrase,omitempty"`
	// Stopping says that its work has been told to stop and may still go on, so that it keeps its place.
	Stopping bool `json:"stopping,omitempty"`
	// Count is the number of due times that a skipped or missed run stands for, from ScheduledAt on.
	Count  int64  `json:"count,omitempty"`
	Params string `json:"params,omitempty"`
	// Result is the handler's result or error.
	Result string `json:"result,omitempty"`
	// ResultPhrase is set if Result is a reason that the scheduler gives in the handler's place.
	ResultPhrase *Phrase `json:"result_phrase,omitempty"`
	// CutReason says why Result is not all that the job put out, and names the limit. It is empty for a whole result.
	CutReason   string    `json:"cut_reason,omitempty"`
	Progress    Progress  `json:"progress,omitzero"`
	ScheduledAt time.Time `json:"scheduled_at"`
	StartedAt   time.Time `json:"started_at,omitzero"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	// Shards is zero for a run without shards.
	Shards int `json:"shards,omitempty"`
	// Attempts are ordered by shard and number. Lists of runs leave them out.
	Attempts []AttemptInfo `json:"attempts,omitempty"`
	// Steps are those of a workflow that has started. Lists of runs leave them out.
	Steps []StepInfo `json:"steps,omitempty"`
	// Shortened says that texts have been cut, or earlier attempts left out, to keep the reply small. ListAttempts has
	// the attempts whole, a step's own run has its result, and GetRun has what an answer to TriggerMany lacks.
	Shortened bool `json:"shortened,omitempty"`
}

// AttemptInfo is the record of one delivery of one shard of a run.
type AttemptInfo struct {
	// ID is the logId that an XXL-JOB executor sees.
	ID    int64 `json:"id"`
	Shard int   `json:"shard"`
	// Number counts from 1 within the shard.
	Number int   `json:"number"`
	State  State `json:"state"`
	// Instance is the address of the instance, or the host of an HTTP job.
	Instance string `json:"instance,omitempty"`
	Result   string `json:"result,omitempty"`
	// ResultPhrase is as in [RunInfo].
	ResultPhrase *Phrase `json:"result_phrase,omitempty"`
	// CutReason is as in [RunInfo].
	CutReason string `json:"cut_reason,omitempty"`
	// LateResult is a result that came after the attempt had ended another way. It changed nothing.
	LateResult string    `json:"late_result,omitempty"`
	Progress   Progress  `json:"progress,omitzero"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
}

// Trigger asks for a run.
type Trigger struct {
	Job Ref
	// Params are passed on untouched. Nil means the job's stored parameters.
	Params *string
	// IdempotencyKey makes repeats of this call, by the same caller within 24
	// hours, return the first call's run. If that was cancelled, skipped or missed, they are refused.
	IdempotencyKey string
	// Delay or At puts the run off, by ten years at most; the overlap rule then applies at that time. With an At in the past it runs now, and has that scheduled time.
	Delay time.Duration
	At    time.Time
	// Trace is passed on to the handler or the HTTP request, and to dependants and steps.
	// Over HTTP it is taken from the headers. One that is malformed is ignored.
	Trace Trace
}

// Triggered is the answer to one of many triggers.
type Triggered struct {
	Run RunInfo
	// Err is what Trigger would have returned for it.
	Err error
}

// RunQuery selects runs, newest scheduled time first. Zero fields select all.
type RunQuery struct {
	Executor string
	// Job needs Executor.
	Job   string
	State State
	// From is the earliest scheduled time, and To the first that is too late.
	From, To time.Time
	Page     Page
}

// CancelQuery selects a job's unfinished runs.
type CancelQuery struct {
	Job Ref
	// State is [Waiting] or [Running], or empty for both.
	State State
}

// Page selects part of a list.
type Page struct {
	// Size defaults to 100 and is at most 1,000. A page of large items has fewer, so only an empty token says that a list has ended.
	Size int
	// Token is the one that came with the previous page.
	Token string
}

// LogQuery selects what a run has logged.
type LogQuery struct {
	RunID int64
	// Token is that of an earlier page, to get only what has come since.
	Token string
}

// LogPage is the next part of a run's log.
type LogPage struct {
	Parts []LogPart
	// Token continues after this page.
	Token string
	// Complete says that the run has ended and no page follows.
	Complete bool
}

// LogPart is a stretch of one attempt's log.
type LogPart struct {
	Shard   int
	Attempt int
	Text    string
}
