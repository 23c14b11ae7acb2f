package store

import (
	"fmt"
	"strconv"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// Share is the jobs whose ids leave N when divided by Of, and those that some node could not read. The zero value is all of them.
type Share struct{ N, Of int }

// Place is where a job stands in the order of claiming.
type Place struct{ WakeAt, JobID int64 }

// ClaimDue locks the jobs that most need a node, from after a place on, passing over those that others hold.
// Unreadable ones must have been due by a time of their own.
func (c *Conn) ClaimDue(now, unreadableBy int64, after Place, share Share, limit int) ([]*rules.JobState, error) {
	var ours string
	if share.Of > 1 {
		ours = fmt.Sprintf(" AND (job_id %% %d = %d OR stall = %d)", share.Of, share.N, rules.Unreadable)
	}
	args := []any{after.WakeAt, after.JobID, now}
	if unreadableBy < now {
		ours += fmt.Sprintf(" AND (stall <> %d OR wake_at <= ?)", rules.Unreadable)
		args = append(args, unreadableBy)
	}
	later := "(wake_at, job_id) > (?, ?)"
	if !c.traits.seeksToPair {
		later = fmt.Sprintf("(wake_at > ? OR wake_at = %d AND job_id > ?)", after.WakeAt)
	}
	return all[*rules.JobState](c, "SELECT * FROM ~gates"+c.using("gates_wake")+" WHERE "+later+" AND wake_at <= ?"+ours+" ORDER BY wake_at, job_id LIMIT ?"+
		c.forUpdateSkipLocked(), append(args, limit)...)
}

// ClaimStalled locks the jobs that have waited longest for an instance of the executor.
func (c *Conn) ClaimStalled(executorID, lastTriedBy int64, limit int) ([]*rules.JobState, error) {
	return all[*rules.JobState](c, "SELECT * FROM ~gates"+c.using("gates_stalled")+
		" WHERE stalled_on > 0 AND stalled_on = ? AND stalled_at <= ? ORDER BY stalled_at LIMIT ?"+
		c.forUpdateSkipLocked(), executorID, lastTriedBy, limit)
}

// StalledExecutors returns a StalledOn and its highest Stall for each executor that has stalled jobs.
func (c *Conn) StalledExecutors() ([]rules.JobState, error) {
	return all[rules.JobState](c, "SELECT stalled_on, MAX(stall) AS stall FROM ~gates WHERE stalled_on > 0 GROUP BY stalled_on")
}

// LockMode says what a locking read does about rows that another transaction has locked.
type LockMode int

// The modes. On a database that cannot skip rows, all wait.
const (
	Wait LockMode = iota
	// WaitBriefly fails with a lock timeout after briefWait.
	WaitBriefly
	SkipLocked
)

// briefWait is in milliseconds.
const briefWait = 100

// locking turns a SELECT into a locking read.
func (c *Conn) locking(query string, mode LockMode) string {
	switch {
	case mode == Wait || c.traits.skipLocked == "":
		return query + c.forUpdate()
	case mode == SkipLocked:
		return query + c.forUpdateSkipLocked()
	}
	return c.traits.briefly(c, query+c.forUpdate())
}

// lockError is for the error of a locking read, which runs out of time only by waiting.
func lockError(err error) error {
	if findError(err, statementTimeout) != nil {
		return fmt.Errorf("%w: %w", ErrLocked, err)
	}
	return err
}

// LockJobStates locks and returns the jobs' states.
func (c *Conn) LockJobStates(jobIDs []int64, mode LockMode) ([]*rules.JobState, error) {
	states, err := allIn[*rules.JobState](c, c.locking("SELECT * FROM ~gates"+c.using("")+" WHERE {job_id} ORDER BY job_id", mode), jobIDs)
	return states, lockError(err)
}

// JobStates reads the jobs' states without locking them.
func (c *Conn) JobStates(jobIDs []int64) ([]*rules.JobState, error) {
	return allIn[*rules.JobState](c, "SELECT * FROM ~gates WHERE {job_id}", jobIDs)
}

// LockRunning serializes the starts of an executor's attempts, and counts those it has open. It counts nothing if it has skipped the lock.
func (c *Conn) LockRunning(executorID int64, mode LockMode) (open int64, locked bool, _ error) {
	name := "limit:" + strconv.FormatInt(executorID, 10)
	// The counter is zero until it is first bumped, which makes its row.
	const read = "SELECT value FROM ~counters WHERE name = ?"
	value, err := one[int64](c, c.locking(read, mode), name)
	if err == nil && value == 0 && mode == SkipLocked {
		value, err = one[int64](c, read, name)
		if value != 0 {
			return 0, false, err
		}
	}
	if err != nil {
		return 0, false, lockError(err)
	}
	if err := c.Bump(Counter(name), 1); err != nil { // the write is what Galera's other members notice
		return 0, false, err
	}
	open, err = one[int64](c, "SELECT COUNT(*) FROM "+c.liveRuns(rules.OpenPhases)+" AND executor_id = ?", executorID)
	return open, true, err
}
