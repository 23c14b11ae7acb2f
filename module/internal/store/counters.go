package store

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/canonical"
)

// Counter names a row of the counters table.
type Counter string

// The counters. Those that serve as locks are taken in the order Catalog, executors' edits,
// Fleet, Access, states, an executor's limit. An edit that holds all executors may take Access before Fleet.
const (
	// RunIDs numbers runs, shards and attempts.
	RunIDs Counter = "runs"
	// RunFloor is the lowest of those that an imported job may be given.
	RunFloor Counter = "run_floor"
	// JobIDs starts at 10^9, leaving the low range to imported jobs.
	JobIDs Counter = "jobs"
	// otherIDs numbers executors, instances and nodes.
	otherIDs Counter = "others"
	// Catalog serializes the edits that span executors. Firing never takes it.
	Catalog Counter = "catalog"
	// editsOf begins the name of a counter for each executor, which serializes the edits of it and its jobs.
	editsOf Counter = "edits:"
	// Fleet rises with each change of executors or instances, so that nodes reload them.
	Fleet Counter = "fleet"
	// Access rises with each change of roles, bindings or API tokens, and serializes those and changes of accounts.
	Access Counter = "access"
	// Alerts is until when alerts are raised, as a node with a channel has been seen. It serializes their gathering and sending.
	Alerts Counter = "alerts"
	// SecretKey is the fingerprint of the key that secrets are sealed with.
	SecretKey Counter = "secret_key"

	// Progress rises soon after each batch, so that a database which has lost the batch shows a lower value.
	Progress Counter = "progress"
	// RolledBackAt is when a node last found that the database had lost commits.
	RolledBackAt Counter = "rolled_back_at"
	// FiredUntil is the time up to which all jobs had been fired before that.
	FiredUntil Counter = "fired_until"
	// HeldFloor is the lowest id of the runs that were made in new tables, while those waited for the operator.
	HeldFloor Counter = "held_floor"

	// ClockSeen is the time as a node last believed it to be, and the lock of the next three.
	ClockSeen Counter = "clock_seen"
	// ClockLeap is how far the database's clock was ahead of that, if it had leapt.
	ClockLeap Counter = "clock_leap"
	// ClockSkew is how far the database's clock was ahead of that node's wall clock, before any leap.
	ClockSkew Counter = "clock_skew"
	// ClockGapAt is the latest time that has come over a day after the ClockSeen before it.
	ClockGapAt Counter = "clock_gap_at"
	// RewoundFrom is the latest time from which the clock has been accepted to go back.
	RewoundFrom Counter = "rewound_from"
)

// ErrNoCounters says that the table lacks even the counters that the first migration makes.
var ErrNoCounters = errors.New("the table of counters is empty; a backup may be being loaded")

// Bump adds to a counter, which stays locked until the transaction ends.
func (c *Conn) Bump(name Counter, by int64) error {
	updated := c.db.Exec(c.sql(addToCount), by, string(name))
	if updated.Error != nil || updated.RowsAffected > 0 {
		return updated.Error
	}
	// A new row in an empty table would clash with the dump's, and end its loading.
	runs, err := c.Count(RunIDs)
	if runs == 0 {
		return cmp.Or(err, ErrNoCounters)
	}
	return c.do("INSERT INTO ~counters (name, value) VALUES (?, ?) "+c.orAdd("counters", "name", "value"), string(name), by, by)
}

const addToCount = "UPDATE ~counters SET value = value + ? WHERE name = ?"

// LockCatalog keeps all other edits out. Like LockExecutor it writes, since on Galera only writes conflict.
func (c *Conn) LockCatalog() error {
	if err := c.Bump(Catalog, 1); err != nil {
		return err
	}
	return c.do("UPDATE ~counters SET value = value + 1 WHERE name LIKE ?", string(editsOf+"%"))
}

// LockExecutor keeps out the other edits of an executor, which need not exist, and those that span executors.
func (c *Conn) LockExecutor(key string) error {
	name := editsOf + Counter(canonical.Digest(key))
	edits, err := c.Count(name)
	if err == nil && edits == 0 { // LockCatalog would miss a counter that is new
		err = c.Bump(Catalog, 1)
	}
	if err != nil {
		return err
	}
	return c.Bump(name, 1)
}

// AddToCount is Bump that leaves a missing counter missing.
func (c *Conn) AddToCount(name Counter, by int64) error {
	return c.do(addToCount, by, string(name))
}

// Count returns a counter's value, or zero if it has never been bumped.
func (c *Conn) Count(name Counter) (int64, error) {
	return one[int64](c, "SELECT value FROM ~counters WHERE name = ?", string(name))
}

// SetCount gives a counter a value. It must be locked, or guarded by another that is.
func (c *Conn) SetCount(name Counter, value int64) error {
	was, err := c.Count(name)
	if err != nil {
		return err
	}
	return c.Bump(name, value-was)
}

// RaiseCount makes a counter at least a value.
func (c *Conn) RaiseCount(name Counter, value int64) error {
	return c.do("UPDATE ~counters SET value = ? WHERE name = ? AND value < ?", value, string(name), value)
}

// TakeIDs returns the first of n ids that are ours once the transaction commits.
func (c *Conn) TakeIDs(name Counter, n int64) (int64, error) {
	if err := c.Bump(name, n); err != nil {
		return 0, err
	}
	end, err := c.Count(name)
	return end - n, err
}

// SetCounts is SetCount for several counters.
func (c *Conn) SetCounts(values map[Counter]int64) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		err := c.SetCount(name, values[name])
		if err != nil {
			return err
		}
	}
	return nil
}

// EnsureCount is RaiseCount for a counter that may not exist yet.
func (c *Conn) EnsureCount(name Counter, value int64) error {
	err := c.Bump(name, 0)
	if err != nil {
		return err
	}
	return c.RaiseCount(name, value)
}

// RaiseIDs makes the counters of ids at least these values.
func (c *Conn) RaiseIDs(runs, jobs, others int64) error {
	err := c.RaiseCount(JobIDs, jobs)
	if err != nil {
		return err
	}
	err = c.RaiseCount(otherIDs, others)
	if err != nil {
		return err
	}
	return c.RaiseCount(RunIDs, runs)
}
