package store

import "github.com/belfryhq/belfry/module/internal/rules"

// Backfills reads backfills by id.
func (c *Conn) Backfills(ids []int64) ([]*rules.Backfill, error) {
	return allIn[*rules.Backfill](c, "SELECT * FROM ~backfills WHERE {id}", ids)
}

// BackfillsOf returns a job's latest backfills.
func (c *Conn) BackfillsOf(jobID int64, limit int) ([]*rules.Backfill, error) {
	return all[*rules.Backfill](c, "SELECT * FROM ~backfills WHERE job_id = ? ORDER BY created_at DESC, id DESC LIMIT ?", jobID, limit)
}

// BackfilledIDs returns the ids of a backfill's unfinished runs, and of their shards and steps.
func (c *Conn) BackfilledIDs(jobID, backfillID int64) ([]int64, error) {
	live := c.liveRuns(rules.AdmittedPhases) + " AND state_id = ?"
	return all[int64](c, "SELECT id FROM "+live+" AND cause = 'backfill' AND origin_id = ?", jobID, backfillID)
}
