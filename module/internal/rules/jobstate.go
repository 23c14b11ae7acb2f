package rules

import "github.com/belfryhq/belfry/module/job"

// Halt is a set of reasons why a job's schedules do not fire.
type Halt int64

// The reasons.
const (
	Paused Halt = 1 << iota
	PausedByFailures
	// StartedThere and StoppedThere hold an imported job back while XXL-JOB may still fire it.
	StartedThere
	StoppedThere
	Retired
	Deleted
)

// Stall says why a job's next attempt cannot be assigned.
type Stall int64

// The causes.
const (
	NoInstance Stall = iota + 1
	NoRoom
	ExecutorFull
	// Unreadable jobs are left to a node that can read them.
	Unreadable
	// SetAside jobs have failed a transaction on their own, and are tried apart from others until they work.
	SetAside
)

func (s Stall) isFault() bool { return s == Unreadable || s == SetAside }

// Alerted is the set of things that a job has raised alerts of since its last success.
type Alerted int64

// The things.
const (
	AlertedAtAll Alerted = 1 << iota
	AlertedOverdue
)

// ShortRun is the duration below which runs count as alike, so that most successes leave UsualDuration as it is.
const ShortRun = 20_000

// JobState is a job's row in the states table. Whatever changes one of the job's runs changes this row too.
type JobState struct {
	// ID is the JobID. The table has room for more rows of a job, each with an id of its own.
	ID          int64
	JobID       int64
	PartitionNo Partition
	// Version is that of the last batch to change the row. Updates compare
	// it, so they stay correct on a database whose locking reads do not lock.
	Version int64
	// DefinitionVersion changes with the job's definition and calendars. Nodes cache by it.
	DefinitionVersion int64
	Halt              Halt
	// WakeAt is the next time that the job needs a node.
	WakeAt int64
	// Cursors holds each schedule's next due time.
	Cursors string
	// FiredAt is the latest due time that has been accounted for.
	FiredAt int64
	// TimerAt is no later than the earliest timer of its runs.
	TimerAt int64

	// ActiveRuns counts the runs that hold a place under the overlap rule, and WaitingRuns those that it has admitted and that hold none.
	ActiveRuns, WaitingRuns int64
	// These count the rows in a phase.
	QueuedRuns   int64
	ReadyRuns    int64
	DeferredRuns int64
	// QueuedDueTimes counts those of the Queued runs that a schedule has made.
	QueuedDueTimes int64
	// BackfillRuns counts the unfinished runs that backfills have made or caused.
	BackfillRuns       int64
	QueuedBackfillRuns int64

	// StalledOn is the job's executor, or that of a workflow's step, while there is work that no instance can take.
	StalledOn int64
	StalledAt int64
	Stall     Stall
	// NoInstanceSince is since when the job has had work and no instance, or zero.
	NoInstanceSince int64
	// DeadlineAt is no later than when a waiting run will have waited too long, or zero. A deleted job has one while runs are left to cancel.
	DeadlineAt int64

	// Failures counts failed runs in a row, for jobs that pause on them, since the job was last resumed.
	Failures int64
	// Streak counts them for all jobs, and FailedRun is the latest.
	Streak, FailedRun, FailedAt int64
	// UsualDuration is about the longest that its recent successes took, but no less than ShortRun. It is zero until there is one.
	UsualDuration int64
	// SlowAt is when a run will next have taken too long. SucceededAt is when
	// the wait for a success began. Each is zero unless the job has that alert.
	SlowAt, SucceededAt int64
	Alerted             Alerted
	// AlertExpiry is that of the latest alert raised.
	AlertExpiry int64

	// Routes is what the routing strategy remembers.
	Routes string
	// StoredRuns counts all its runs, and OldestAt is no later than their scheduled times.
	StoredRuns int64 `bulk:"delta"`
	OldestAt   int64
}

// Count adds n to each count that a row belongs in.
func (j *JobState) Count(r *Run, n int64) {
	add := func(count *int64, belongs bool) {
		if belongs {
			*count += n
		}
	}
	add(&j.ActiveRuns, r.Phase.In(ActivePhases) && r.ParentID == 0)
	add(&j.WaitingRuns, r.Phase.In(AdmittedPhases&^ActivePhases) && r.ParentID == 0)
	add(&j.QueuedRuns, r.Phase == Queued)
	add(&j.ReadyRuns, r.Phase == Ready)
	add(&j.DeferredRuns, r.Phase == Deferred)
	add(&j.QueuedDueTimes, r.Phase == Queued && r.isDueTime())
	add(&j.BackfillRuns, r.Phase.In(LivePhases) && r.IsBackfill)
	add(&j.QueuedBackfillRuns, r.Phase == Queued && r.IsBackfill)
}

// AdmittedRuns counts the unfinished runs that have passed the overlap rule.
func (j *JobState) AdmittedRuns() int64 { return j.ActiveRuns + j.WaitingRuns }

// LiveRuns counts the runs that are not Done.
func (j *JobState) LiveRuns() int64 { return j.AdmittedRuns() + j.DeferredRuns }

// IsDeleted reports whether the job only waits for its history to be purged.
func (j *JobState) IsDeleted() bool { return j.Halt&Deleted != 0 }

func (j *JobState) clearStall() {
	j.Stall = 0
	j.StalledOn = 0
	j.StalledAt = 0
}

func (j *JobState) forgetFailures() {
	j.Streak = 0
	j.FailedRun = 0
	j.FailedAt = 0
}

// ErrJobDeleted is the error for a job that has no state, or a deleted one.
func ErrJobDeleted() error { return job.Errorf(job.ErrNotFound, "the job has been deleted") }
