package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

// These are the statements on jobs. Package store describes each.

func (c *conn) claim(name string, candidates func() []entry, limit int, wanted func(*rules.JobState) bool) ([]*rules.JobState, error) {
	return query(c, name, func() (states []*rules.JobState) {
		for _, e := range candidates() {
			state := c.db.State(e.id)
			if len(states) < limit && wanted(state) && c.tryLock(c.db.states.row(e.id)) {
				states = append(states, state)
			}
		}
		return states
	})
}

func (c *conn) ClaimDue(now, unreadableBy int64, after store.Position, share store.Share, limit int) ([]*rules.JobState, error) {
	due := func() []entry {
		upTo, _ := split(c.db.jobs[byWakeAt], now)
		return upTo
	}
	return c.claim("ClaimDue", due, limit, func(j *rules.JobState) bool {
		switch {
		case compareEntries(entry{j.WakeAt, j.JobID}, entry{after.WakeAt, after.JobID}) <= 0:
			return false
		case j.Stall == rules.Unreadable:
			return j.WakeAt <= unreadableBy
		}
		return share.Of <= 1 || j.JobID%int64(share.Of) == int64(share.N)
	})
}

func (c *conn) ClaimStalled(executorID, lastTriedBy int64, limit int) ([]*rules.JobState, error) {
	stalled := func() []entry { return c.db.stalled[executorID] }
	return c.claim("ClaimStalled", stalled, limit, func(j *rules.JobState) bool { return j.StalledAt <= lastTriedBy })
}

func (c *conn) LockJobStates(jobIDs []int64, mode store.LockMode) (states []*rules.JobState, _ error) {
	if err := c.send("LockJobStates", jobIDs...); err != nil {
		return nil, err
	}
	for _, id := range sortedSet(jobIDs) {
		locked, err := c.lock(c.db.states.row(id), mode)
		if err != nil {
			return nil, err
		}
		if locked && c.db.State(id) != nil {
			states = append(states, c.db.State(id))
		}
	}
	return states, nil
}

func (c *conn) LockRunning(executorID int64, mode store.LockMode) (open int64, locked bool, err error) {
	name := store.Counter(fmt.Sprint("limit:", executorID))
	if err := c.send("LockRunning", executorID); err != nil {
		return 0, false, err
	}
	locked, err = c.lock(c.db.counters.row(name), mode)
	if !locked {
		return 0, false, err
	}
	if err := c.Bump(name, 1); err != nil {
		return 0, false, err
	}
	open, err = query(c, "CountOpen", func() int64 { return int64(len(c.db.openOnExecutor[executorID])) })
	return open, true, err
}

// Seize does nothing: it only helps a large batch against small ones.
func (c *conn) Seize([]int64) error { return nil }

func (c *conn) JobStates(jobIDs []int64) ([]*rules.JobState, error) {
	return queryEach(c, "JobStates", jobIDs, c.db.State)
}

func (c *conn) StalledExecutors() ([]rules.JobState, error) {
	return query(c, "StalledExecutors", func() (stalls []rules.JobState) {
		for _, executorID := range slices.Sorted(maps.Keys(c.db.stalled)) {
			highest := rules.JobState{StalledOn: executorID}
			for _, e := range c.db.stalled[executorID] {
				highest.Stall = max(highest.Stall, c.db.State(e.id).Stall)
			}
			stalls = append(stalls, highest)
		}
		return stalls
	})
}

// Jobs shows a node of an older version a field that it does not know, in place of a job's owner.
func (c *conn) Jobs(ids []int64) ([]*store.Job, error) {
	rows, err := queryEach(c, "Jobs", ids, func(id int64) *store.Job { return copyOf(c.db.jobRows.rows[id]) })
	for _, row := range rows {
		if c.host.older {
			row.Spec = strings.Replace(row.Spec, `"owner"`, `"newer_setting"`, 1)
		}
	}
	return rows, err
}

func copyOf[Row any](row *Row) *Row {
	if row == nil {
		return nil
	}
	return new(*row)
}

func (db *database) jobNamed(executorKey, key string) *store.Job {
	for _, row := range db.jobRows.rows {
		if row.NameKey == key && row.ExecutorKey == executorKey {
			return row
		}
	}
	return nil
}

func (c *conn) FindJobs(executorKey string, keys []string) ([]*store.Job, error) {
	return query(c, "FindJobs", func() (rows []*store.Job) {
		for _, key := range slices.Sorted(slices.Values(keys)) {
			row := c.db.jobNamed(executorKey, key)
			if row != nil {
				rows = append(rows, row)
			}
		}
		return rows
	})
}

func (c *conn) WriteJobs(added []*store.Job, changed []store.Edit[store.Job]) error {
	return c.exec("WriteJobs", nil, func() error {
		for _, edit := range changed {
			c.db.jobRows.put(edit.Now.ID, *edit.Now)
		}
		for _, row := range added {
			if c.db.jobNamed(row.ExecutorKey, row.NameKey) != nil {
				return store.ErrRace
			}
			c.db.jobRows.put(row.ID, *row)
		}
		return nil
	})
}

func (c *conn) Calendar(string) (store.Calendar, error) { return store.Calendar{}, c.send("Calendar") }
