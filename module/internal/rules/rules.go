// Package rules decides what happens to jobs and their runs. It is pure: [Apply] takes the stored
// state, some events and the time, and returns the changes to store and the effects that follow.
// It never reads a database or a clock. If it needs more rows it says which, and is called again.
//
// Instants are milliseconds since the epoch. The files in testdata show the rules by example.
package rules

import (
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// Never is an instant that does not come, and a limit that is not reached.
const Never int64 = 1 << 62

// Input is all that the rules may know. [Apply] does not change it.
type Input struct {
	Now int64
	// Version is given to the jobs that change. It is random, and so also decides what is left to chance.
	Version int64
	// NewID returns the nth unused id, and the same one whenever it is asked.
	NewID func(n int) int64
	Node  Node
	Fleet Fleet
	// Jobs are those that the events concern. Nobody else may change them meanwhile.
	Jobs []*Job
	// Answers has the rows that earlier calls have asked for.
	Answers map[Query]Answer
}

// Node is what the rules know of the node that applies them.
type Node struct {
	ID int64
	// Firing says that it may fire due times and assign attempts. Otherwise it leaves that to others.
	Firing bool
	// Behind says that more jobs are due than a batch holds.
	Behind bool
	// Alerting says that some node has a channel for alerts.
	Alerting bool
	// AuditAge is how long audit entries are kept.
	AuditAge time.Duration
	// OutageAt is the last time that a result may have found no node to take it.
	OutageAt int64
	// Steady says that this node could have taken any result for the last [ResendWait].
	Steady bool
	// RolledBackAt is when the database was last found rolled back. Due times up to FiredUntil had fired by then.
	RolledBackAt, FiredUntil int64
	// RewoundFrom is the time from which the database's clock was last set back.
	RewoundFrom int64
}

// An Event is something that happens to jobs.
type Event interface {
	apply(*batch) error
}

// An Action is something that is done to one job.
type Action interface {
	applyTo(*batch, *batchJob) error
}

// OnJob is the event of an action.
type OnJob struct {
	JobID  int64
	Action Action
}

func (e OnJob) apply(b *batch) error {
	j := b.jobs[e.JobID]
	if j == nil {
		return ErrJobDeleted()
	}
	return e.Action.applyTo(b, j)
}

// Change is a row as it is stored, and as it shall be. Was is nil for a new row.
type Change[T comparable] struct{ Was, Now *T }

// Differs reports whether there is anything to store.
func (c Change[T]) Differs() bool { return c.Was == nil || *c.Was != *c.Now }

// JobChange is a job with all its rows that the rules have looked at, changed or not.
type JobChange struct {
	Change[JobState]
	Plan *Plan
	Runs []Change[Run]
}

// Output is what the rules have decided.
type Output struct {
	// Needs are the rows that were missing. If there are any, nothing has been decided.
	Needs []Query

	// These are to be stored, in one transaction.
	Jobs         []JobChange
	PastAttempts []*Attempt
	LateResults  []LateResult
	Backfills    []Change[Backfill]
	Messages     []*Message
	Keys         []*TriggerKey
	ExpiredKeys  []string
	Alerts       []*Alert
	Audit        []*Audit

	// These are to be done once that has committed.
	Assignments []Assignment
	// WakeNodes are the nodes that have something to pass on to an instance.
	WakeNodes []int64
	// LogsToCollect are the attempts that are over, and whose logs are still on their instances.
	LogsToCollect []RemoteLog
	Warnings      []Warning
	// Crowded are the executors that have jobs waiting for room.
	Crowded []int64
	// RolledBack says that the stored state lacks what this node has committed.
	RolledBack bool

	Replies
}

// Replies answer the events and actions that ask for something. Each says which it fills.
type Replies struct {
	Triggers []TriggerReply
	// Decisive says, for each reported event, whether it was its attempt's first result.
	Decisive []bool
	// Cancelled are the ids of runs, and Remaining those that are left for another batch.
	Cancelled, Remaining []int64
	OpenSteps            []Run
	Backfill             *Backfill
	DueTimes             []time.Time
}

// Warning is a line for the node's log. The ids may be zero.
type Warning struct {
	Job              job.Ref
	RunID, AttemptID int64
	Text             string
}

// Apply works out what follows from the events. An error refuses them all.
func Apply(in *Input, events ...Event) (*Output, error) {
	b := newBatch(in)
	for _, event := range events {
		err := event.apply(b)
		if err != nil && !b.lacksRows() {
			return nil, err
		}
	}
	b.inTurn(b.followUp)
	if b.lacksRows() {
		return &Output{Needs: b.out.Needs}, nil
	}
	if b.err != nil {
		return nil, b.err
	}
	return b.output(), nil
}

// Advance does everything that is due for the jobs, and makes runs for the triggers. It fills Replies.Triggers.
type Advance struct {
	Triggers []Trigger
	// Claimed says that the node has taken the jobs because they are due.
	Claimed bool
	// Alone keeps other jobs out of the batch, and Retry says that it is there to try these again after a failure.
	Alone, Retry bool
}

func (a Advance) apply(b *batch) error {
	b.advance = a
	b.assigning = b.Node.Firing
	b.loadEarlierRuns(a.Triggers)
	if b.Node.Firing {
		b.inTurn(b.dropAllOverdue, b.runTimers, b.raiseTimedAlerts, b.skipRepeats, b.fireAll)
	}
	b.inTurn(b.admitTriggers, b.followUp, b.addStalledJobs, b.dispatchAll)
	if b.Node.Firing { // last, so that it takes no space from other jobs
		b.inTurn(b.continueDeletions)
	}
	return nil
}
