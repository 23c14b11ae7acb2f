package store

import (
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// JobIDs returns the id of every job.
func (c *Conn) JobIDs() ([]int64, error) {
	return all[int64](c, "SELECT id FROM ~states ORDER BY id")
}

// RunningBackfillIDs returns the ids of a job's backfills that have not ended.
func (c *Conn) RunningBackfillIDs(jobID int64) ([]int64, error) {
	return all[int64](c, "SELECT id FROM ~backfills WHERE job_id = ? AND state = ?", jobID, string(job.Running))
}

// UnstartedRows returns the rows that wait to start, in all of the cluster.
func (c *Conn) UnstartedRows() ([]rules.Unstarted, error) {
	return all[rules.Unstarted](c, "SELECT id, job_id, parent_id, attempt_id FROM "+c.liveRuns(rules.UnassignedPhases))
}
