package store

import (
	"fmt"
	"strconv"

	"github.com/belfryhq/belfry/module/internal/rules"
)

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
	states, err := allIn[*rules.JobState](c, c.locking("SELECT * FROM ~states"+c.using("")+" WHERE {id} ORDER BY id", mode), jobIDs)
	return states, lockError(err)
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
