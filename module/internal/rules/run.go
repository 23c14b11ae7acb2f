package rules

import (
	"cmp"
	"encoding/json"

	"github.com/belfryhq/belfry/module/job"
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
// A workflow's steps are rows like shards, but have no attempt.
type Run struct {
	ID         int64
	JobID      int64
	ExecutorID int64
	// PartitionNo is set by the store. It is zero in a row that is still stored as schema version 1 left it.
	PartitionNo Partition
	// ParentID is the run of a shard or a step.
	ParentID    int64
	ScheduledAt int64
	// EligibleAt is when a run could first have started, or zero for its scheduled time.
	EligibleAt int64
	// Slot identifies the schedule of a scheduled run, and is the row's id
	// otherwise. With the job and ScheduledAt it is a unique key.
	Slot  int64
	Cause job.Cause
	Actor job.Subject
	State job.State
	Phase Phase
	// DueAt orders Queued and Ready rows, and is the timer of the others.
	DueAt int64
	// StateID and StateGroup exist only for the store's indexes, and the store sets them.
	StateID    int64
	StateGroup int64
	// DueTimes is the number of due times that a skipped or missed run stands for.
	DueTimes int64
	Params   string
	// Verbatim parameters are final: they came from a caller, or have no variable left to fill in.
	Verbatim bool
	Shard    int64
	Shards   int64
	// Pending counts a Joining run's unfinished shards or steps, and WorstPart is the state of the worst that has ended.
	Pending   int64
	WorstPart job.State
	Retries   int64
	Failovers int64
	StartedAt int64

	// AttemptID is ID for the first attempt.
	AttemptID int64
	Number    int64
	// Outcome is how the attempt ended.
	Outcome job.State
	Via     Via
	// InstanceID is, until the attempt is assigned, the instance allocated to a shard.
	InstanceID int64
	Address    string
	// NodeID is the node that answers for the attempt.
	NodeID int64
	// AssignedVersion is the version of the batch that assigned the attempt. It tells two assignments of one attempt apart.
	AssignedVersion int64
	AttemptAt       int64
	EndedAt         int64
	Awaits          Awaits
	// RetryAt is when a Stopping row is to be tried again.
	RetryAt int64
	// Output is what a success has returned. Error is a failure's text, or the Reason in words. A row has at most one of the two.
	Output, Error string
	Reason        Reason
	LateResult    string
	// Progress is the job.Progress as JSON, or empty.
	Progress string

	// Step is a step's definition, which [StepOf] reads.
	Step string
	// StepRunID is the run that a step has started.
	StepRunID int64
	// WaitsFor counts the steps that a step still waits for.
	WaitsFor int64
	// AfterFailure says that a step was skipped because of a failure, which it passes on.
	AfterFailure bool

	// Zone is set for a run that has its scheduled time from elsewhere.
	Zone string
	// OriginID is the run that it follows or is a step of, or its backfill.
	OriginID int64
	// ReplyTo is the step that waits for its end, and ReplyJob that step's workflow.
	ReplyJob, ReplyTo int64
	Redo              Redo
	// IsBackfill says that it is a backfill's run, or was started by one, and so gives way to all others.
	IsBackfill bool
	// IsWorkflow says that its Shards are steps.
	IsWorkflow bool
	// Followed says that its success has started the job's dependants, which happens once.
	Followed bool
	// Trace is a traceparent and, after a space, a tracestate.
	Trace string
}

// Attempt is a row of the attempts table: an attempt that a later one has replaced in its Run row.
type Attempt struct {
	ID int64
	// NextID is the attempt that replaced it, which is found through this.
	NextID        int64
	RunID         int64
	PartitionNo   Partition
	Number        int64
	Outcome       job.State
	Via           Via
	Address       string
	AttemptAt     int64
	EndedAt       int64
	Output, Error string
	Reason        Reason
	LateResult    string
	Progress      string
}

// CurrentAttempt returns the attempt that the row holds.
func (r *Run) CurrentAttempt() Attempt {
	return Attempt{
		ID: r.AttemptID, RunID: r.ID, PartitionNo: PartitionOf(r.JobID), Number: r.Number, Outcome: r.Outcome, Via: r.Via, Address: r.Address,
		AttemptAt: r.AttemptAt, EndedAt: r.EndedAt, Output: r.Output, Error: r.Error, Reason: r.Reason, LateResult: r.LateResult, Progress: r.Progress,
	}
}

// Result returns the row's output or its error.
func (r *Run) Result() string { return cmp.Or(r.Error, r.Output) }

// Result returns the attempt's output or its error.
func (a *Attempt) Result() string { return cmp.Or(a.Error, a.Output) }

// setResult keeps the text of something that has ended in a state. The reason is empty unless the text is the scheduler's.
func (r *Run) setResult(state job.State, text string, reason Reason) {
	r.clearResult()
	if state == job.Succeeded {
		r.Output = text
		return
	}
	r.Error = text
	r.Reason = reason
}

func (r *Run) setReason(reason Reason) {
	r.Output = ""
	r.Error = reason.String()
	r.Reason = reason
}

func (r *Run) clearResult() { r.setReason("") }

// isDueTime reports whether the row is a run that nobody but a schedule has asked for.
func (r *Run) isDueTime() bool { return r.Cause == job.CauseSchedule && r.ParentID == 0 && r.Redo == 0 }

func (r *Run) eligibleAt() int64 { return cmp.Or(r.EligibleAt, r.ScheduledAt) }

// setProgress keeps what is known if p says nothing.
func (r *Run) setProgress(p job.Progress) {
	if p != (job.Progress{}) {
		text, _ := json.Marshal(p) // three numbers
		r.Progress = string(text)
	}
}

// DecodeProgress reads the stored form of a progress.
func DecodeProgress(text string) (p job.Progress) {
	if text != "" {
		_ = json.Unmarshal([]byte(text), &p) // we wrote it
	}
	return p
}
