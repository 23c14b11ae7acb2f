package store

import (
	"fmt"
	"slices"
	"strings"
)

// Excess describes a job with more history than it wants.
type Excess struct {
	JobID      int64
	KeepRuns   int64
	KeepMillis int64
}

// ExcessHistories returns the jobs that have runs to purge, or that are deleted, from the states' counts alone.
// A hundredth of slack lets runs be purged in batches, not one by one.
func (c *Conn) ExcessHistories(now int64) ([]Excess, error) {
	return all[Excess](c, "SELECT job_id, keep_runs, keep_millis FROM ~states JOIN ~jobs USING (id) "+
		"WHERE deleted OR stored_runs > keep_runs + keep_runs / 100 OR stored_runs > 0 AND oldest_at + keep_millis + keep_millis / 100 < ?", now)
}

// Aged is a stored run, as retention sees it.
type Aged struct{ ID, JobID, ScheduledAt, Shards, Number int64 }

// Past is a job's runs from a scheduled time on. Unless Before is zero, it has only those that were scheduled, and ended, before then.
type Past struct{ JobID, From, Before int64 }

// OldestRuns returns the first runs of each, by job.
func (c *Conn) OldestRuns(pasts []Past, limit int) (map[int64][]Aged, error) {
	if len(pasts) == 0 {
		return nil, nil
	}
	heads := union(each(pasts, func(p Past) condition {
		where := condition{"~runs" + c.using("runs_due") + " WHERE job_id = ? AND parent_id = 0 AND scheduled_at >= ?", []any{p.JobID, p.From}}
		where.and(p.Before != 0, "phase = 0 AND scheduled_at < ? AND ended_at < ?", p.Before, p.Before)
		return where
	}), "id, job_id, scheduled_at, shards, number", fmt.Sprint("scheduled_at LIMIT ", limit))
	runs, err := all[Aged](c, heads.text+" ORDER BY scheduled_at", heads.args...)
	byJob := map[int64][]Aged{}
	for _, r := range runs {
		byJob[r.JobID] = append(byJob[r.JobID], r)
	}
	return byJob, err
}

// PurgeRuns deletes finished runs with their shards, attempts and logs.
func (c *Conn) PurgeRuns(runs []Aged) error {
	var rowIDs, shards, retried []int64
	sharded := map[int64][]int64{}
	for _, r := range runs {
		rowIDs = append(rowIDs, r.ID)
		if r.Shards > 0 {
			sharded[r.JobID] = append(sharded[r.JobID], r.ID)
		}
		if r.Number > 1 {
			retried = append(retried, r.ID)
		}
	}
	for jobID, parents := range sharded {
		some, err := allEach[int64](c, "SELECT id FROM ~runs WHERE job_id = ? AND {parent_id}", parents, jobID)
		shards = append(shards, some...)
		if err != nil {
			return err
		}
	}
	rowIDs = append(rowIDs, shards...)
	retried = append(retried, shards...)
	laterAttempts, err := allIn[int64](c, "SELECT next_id FROM ~attempts WHERE {run_id}", retried)
	if err != nil {
		return err
	}
	if err := c.doIn("DELETE FROM ~attempts WHERE {run_id}", retried); err != nil {
		return err
	}
	if err := c.doIn("DELETE FROM ~runs WHERE {id}", rowIDs); err != nil {
		return err
	}
	return c.DeleteLogs(slices.Concat(rowIDs, laterAttempts))
}

// PurgeJob removes what is left of a deleted job that has no runs.
func (c *Conn) PurgeJob(id int64) error {
	for _, statement := range []string{
		"DELETE FROM ~scripts WHERE job_id = ?", "DELETE FROM ~backfills WHERE job_id = ?",
		"DELETE FROM ~states WHERE id = ?", "DELETE FROM ~jobs WHERE id = ?",
	} {
		if err := c.do(statement, id); err != nil {
			return err
		}
	}
	return nil
}

// PurgeExpired deletes some of the rows that have expired, and reports whether there may be more.
func (c *Conn) PurgeExpired(now int64) (more bool, err error) {
	const limit = 500
	tables := []string{"~trigger_keys", "~audit", "~raised", "~backfills", "~logins", "~tries", "~tallies"}
	firsts := each(tables, func(table string) string { return "SELECT MIN(expires_at) AS at FROM " + table })
	if due, err := one[int64](c, "SELECT COUNT(*) FROM ("+strings.Join(firsts, " UNION ALL ")+") AS r WHERE at < ?", now); due == 0 {
		return false, err
	}
	for _, table := range tables {
		expiries, err := all[int64](c, "SELECT expires_at FROM "+table+" WHERE expires_at < ? ORDER BY expires_at LIMIT ?", now, limit)
		if len(expiries) > 0 {
			err = c.do("DELETE FROM "+table+" WHERE expires_at <= ?", expiries[len(expiries)-1])
		}
		more = more || len(expiries) == limit
		if err != nil {
			return false, err
		}
	}
	return more, nil
}
