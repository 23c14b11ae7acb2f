package store

import (
	"fmt"
	"slices"
	"strconv"
)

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

// Alerted is the set of things that a job has raised alerts of since its last success.
type Alerted int64

// The things.
const (
	AlertedAtAll Alerted = 1 << iota
	AlertedOverdue
)

// ShortRun is the duration below which runs count as alike, so that most successes leave Gate.Usual as it is.
const ShortRun = 20_000

// Gate is a job's scheduling state, and its lock: whatever admits, starts or
// ends a run of the job holds this row.
type Gate struct {
	JobID int64
	// Stamp is that of the last transaction to change the row. Updates compare
	// it, so they stay correct on a database whose locking reads do not lock.
	Stamp int64
	// Edition changes with the job's definition and calendars. Nodes cache by it.
	Edition int64
	Halt    Halt
	// WakeAt is the next time that the job needs a node.
	WakeAt int64
	// Cursors holds each schedule's next due time.
	Cursors string
	// FiredAt is the latest due time that has been accounted for.
	FiredAt int64
	// TimerAt is no later than the earliest timer of its runs.
	TimerAt int64
	// Holding counts the runs that hold a place under the overlap rule. Queued
	// and Ready count the rows in those phases.
	Holding int64
	Queued  int64
	Ready   int64
	// QueuedDues counts those of the Queued runs that a schedule has made.
	QueuedDues int64
	// DeferredRuns counts the Deferred rows.
	DeferredRuns int64
	// Filling counts the unfinished runs that yield, and FillingQueued those of them that are Queued.
	Filling, FillingQueued int64
	// StalledOn is the job's executor, or that of a workflow's step, while there is work that no instance can take.
	StalledOn int64
	StalledAt int64
	Stall     Stall
	// NoInstanceSince is since when the job has had work and no instance, or zero.
	NoInstanceSince int64
	// DeadlineAt is no later than when a waiting run will have waited too long, or zero.
	DeadlineAt int64
	// Failures counts failed runs in a row, for jobs that pause on them, since the job was last resumed.
	Failures int64
	// Streak counts them for all jobs, and FailedRun is the latest.
	Streak, FailedRun, FailedAt int64
	// Usual is about the longest that its recent successes took, but no less than ShortRun. It is zero until there is one.
	Usual int64
	// SlowAt is when a run will next have taken too long. SucceededAt is when
	// the wait for a success began. Each is zero unless the job has that alert.
	SlowAt, SucceededAt int64
	Alerted             Alerted
	// AlertExpiry is that of the latest alert raised.
	AlertExpiry int64
	// Routes is what the routing strategy remembers.
	Routes string
	// Kept counts the stored runs, and OldestAt is no later than their scheduled times.
	Kept     int64 `bulk:"delta"`
	OldestAt int64
}

// Share is the jobs whose ids leave N when divided by Of, and those that some node could not read. The zero value is all of them.
type Share struct{ N, Of int }

// Place is where a gate stands in the order of claiming.
type Place struct{ WakeAt, JobID int64 }

// ClaimDue locks the gates that most need a node, from after a place on, passing over those that others hold.
// Unreadable ones must have been due by a time of their own.
func (c *Conn) ClaimDue(now, unreadableBy int64, after Place, share Share, limit int) ([]*Gate, error) {
	var ours string
	if share.Of > 1 {
		ours = fmt.Sprintf(" AND (job_id %% %d = %d OR stall = %d)", share.Of, share.N, Unreadable)
	}
	args := []any{after.WakeAt, after.JobID, now}
	if unreadableBy < now {
		ours += fmt.Sprintf(" AND (stall <> %d OR wake_at <= ?)", Unreadable)
		args = append(args, unreadableBy)
	}
	later := "(wake_at, job_id) > (?, ?)"
	if !c.traits.seeksToPair {
		later = fmt.Sprintf("(wake_at > ? OR wake_at = %d AND job_id > ?)", after.WakeAt)
	}
	return all[*Gate](c, "SELECT * FROM ~gates"+c.using("gates_wake")+" WHERE "+later+" AND wake_at <= ?"+ours+" ORDER BY wake_at, job_id LIMIT ?"+
		c.forUpdateSkipLocked(), append(args, limit)...)
}

// ClaimStalled locks the gates that have waited longest for an instance of the executor.
func (c *Conn) ClaimStalled(executorID, lastTriedBy int64, limit int) ([]*Gate, error) {
	return all[*Gate](c, "SELECT * FROM ~gates"+c.using("gates_stalled")+
		" WHERE stalled_on > 0 AND stalled_on = ? AND stalled_at <= ? ORDER BY stalled_at LIMIT ?"+
		c.forUpdateSkipLocked(), executorID, lastTriedBy, limit)
}

// StalledExecutors returns a StalledOn and its highest Stall for each executor that has stalled jobs.
func (c *Conn) StalledExecutors() ([]Gate, error) {
	return all[Gate](c, "SELECT stalled_on, MAX(stall) AS stall FROM ~gates WHERE stalled_on > 0 GROUP BY stalled_on")
}

// LockGates waits for the jobs' gates.
func (c *Conn) LockGates(jobIDs []int64) ([]*Gate, error) {
	return allIn[*Gate](c, "SELECT * FROM ~gates"+c.using("")+" WHERE {job_id} ORDER BY job_id"+c.forUpdate(), jobIDs)
}

// Gates reads the jobs' gates without locking them.
func (c *Conn) Gates(jobIDs []int64) ([]*Gate, error) {
	return allIn[*Gate](c, "SELECT * FROM ~gates WHERE {job_id}", jobIDs)
}

// WriteGates stores new and changed gates. It returns errRace if one has changed since it was read.
func (c *Conn) WriteGates(added []*Gate, changed []Edit[Gate]) error {
	stamp := c.gates.columns[slices.IndexFunc(c.gates.columns, func(col column) bool { return col.name == "stamp" })]
	if err := updateRows(c, c.gates, changed, &stamp); err != nil {
		return err
	}
	return insertRows(c, c.gates, added, false)
}

// LockRunning serializes the starts of an executor's attempts, and counts those it has open.
func (c *Conn) LockRunning(executorID int64) (int64, error) {
	if err := c.Bump(Counter("limit:"+strconv.FormatInt(executorID, 10)), 1); err != nil {
		return 0, err
	}
	return one[int64](c, "SELECT COUNT(*) FROM "+c.liveRuns(Running, Stopping)+" AND executor_id = ?", executorID)
}
