package store

import (
	"github.com/belfryhq/belfry/module/job"
)

// Phase is where a row of the runs table stands in the engine.
type Phase int64

// The phases. Those from Deferred on may have a timer in DueAt.
const (
	// Done rows are history.
	Done Phase = iota
	// Queued runs wait for a place under the overlap rule.
	Queued
	// Ready rows have a place and wait for an instance.
	Ready
	// Deferred runs wait for their scheduled time, and have not met the overlap rule yet.
	Deferred
	// BackingOff rows wait for their retry or, with an Outcome, for a node that can read their job.
	BackingOff
	// Running rows have an assigned attempt.
	Running
	// Stopping rows have an attempt that has ended but may still be at work.
	Stopping
	// Joining runs wait for their shards or steps, and Joining steps for earlier steps or their own runs.
	Joining
)

// Via is the way an attempt was delivered.
type Via int64

// The ways.
const (
	ViaLink Via = iota + 1
	ViaXXLJob
	ViaHTTP
)

// Awaits is the set of things that must happen before a Stopping row frees its place early.
type Awaits int64

// The things.
const (
	AwaitsResult Awaits = 1 << iota
	// AwaitsKill keeps the successor back until an XXL-JOB kill, which names only the job, can no longer hit it.
	AwaitsKill
	// AwaitsIdle says that an XXL-JOB instance has answered, since the stop, that it is still busy with the job.
	AwaitsIdle
	// Overstayed is no thing to wait for. It marks an attempt that is still at work after its grace.
	Overstayed
	// Forced marks one that an operator has given up, so that only its kill is waited for.
	Forced
)

// Redo says that a run has been asked to run again, and how much of it.
type Redo int64

// The parts.
const (
	RedoWhole Redo = iota + 1
	RedoFailed
)

// Run is a row of the runs table: a run, or one shard of a run, together with
// its current attempt. So the common run costs one insert and one update.
//
// A workflow's steps are rows like shards. Such a row has no attempt: its Params
// describe the step, its AttemptID is the id of the run that it has started, and
// its Pending counts the steps that it waits for.
type Run struct {
	ID         int64
	JobID      int64
	ExecutorID int64
	// ParentID is a shard's run.
	ParentID    int64
	ScheduledAt int64
	// EligibleAt is when a run could first have started, if that was after ScheduledAt.
	EligibleAt int64
	// Slot identifies the schedule of a scheduled run, and is the row's id
	// otherwise. With the job and ScheduledAt it is a unique key.
	Slot  int64
	Cause job.Cause
	Actor job.Subject
	State job.State
	Phase Phase
	// LiveJob is JobID until the row is Done, which keeps history in one corner of the live index.
	LiveJob int64
	// DueAt orders Queued and Ready rows, and is the timer of the others.
	DueAt int64
	// Shelf sorts the row into the index that lists runs by state.
	Shelf int64
	// Dues is the number of due times that a skipped or missed run stands for.
	Dues   int64
	Params string
	// Verbatim parameters are final: they came from a caller, or have no variable left to fill in.
	Verbatim bool
	Shard    int64
	Shards   int64
	// Pending counts a Joining run's unfinished shards.
	Pending   int64
	Retries   int64
	Failovers int64
	StartedAt int64

	// AttemptID is ID for the first attempt.
	AttemptID int64
	Number    int64
	// Outcome is how the attempt ended, or a Joining run's worst shard so far.
	Outcome job.State
	Via     Via
	// InstanceID is, until the attempt is assigned, the instance allocated to a shard.
	InstanceID int64
	Address    string
	// NodeID is the node that answers for the attempt.
	NodeID int64
	// Stamp is that of the transaction that assigned the attempt.
	Stamp     int64
	AttemptAt int64
	EndedAt   int64
	Awaits    Awaits
	// RetryAt is when a Stopping row is to be tried again.
	RetryAt    int64
	Result     string
	LateResult string
	// Progress is the job.Progress as JSON, or empty.
	Progress string

	// Zone is set for a run that has its scheduled time from elsewhere.
	Zone string
	// OriginID is the run that it follows or is a step of, or its backfill.
	OriginID int64
	// ReplyTo is the step that waits for its end, and ReplyJob that step's workflow.
	ReplyJob, ReplyTo int64
	Redo              Redo
	// Yields says that it is a backfill's run, or was started by one, and so gives way to all others.
	Yields bool
	// Flow says that its Shards are steps.
	Flow bool
	// Followed says that its success has started the job's dependants, which happens once.
	Followed bool
	// Trace is a traceparent and, after a space, a tracestate.
	Trace string
}

// Attempt is a row of the attempts table: an attempt that a later one has replaced in its Run row.
type Attempt struct {
	ID int64
	// NextID is the attempt that replaced it, which is found through this.
	NextID     int64
	RunID      int64
	Number     int64
	Outcome    job.State
	Via        Via
	Address    string
	AttemptAt  int64
	EndedAt    int64
	Result     string
	LateResult string
	Progress   string
}

// Current returns the row's current attempt.
func (r *Run) Current() Attempt {
	return Attempt{
		ID: r.AttemptID, RunID: r.ID, Number: r.Number, Outcome: r.Outcome, Via: r.Via, Address: r.Address,
		AttemptAt: r.AttemptAt, EndedAt: r.EndedAt, Result: r.Result, LateResult: r.LateResult, Progress: r.Progress,
	}
}
