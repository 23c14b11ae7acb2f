package store

import (
	"fmt"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// Share is the jobs whose partitions leave N when divided by Of, and those that some node could not read. The zero value is all of them.
type Share struct{ N, Of int }

// Position is where a job stands in the order of claiming.
type Position struct{ WakeAt, JobID int64 }

// ClaimDue locks the jobs that most need a node, from after a position on, passing over those that others hold.
// Unreadable ones must have been due by a time of their own.
func (c *Conn) ClaimDue(now, unreadableBy int64, after Position, share Share, limit int) ([]*rules.JobState, error) {
	var ours string
	if share.Of > 1 {
		ours = fmt.Sprintf(" AND (partition_no %% %d = %d OR stall = %d)", share.Of, share.N, rules.Unreadable)
	}
	args := []any{after.WakeAt, after.JobID, now}
	if unreadableBy < now {
		ours += fmt.Sprintf(" AND (stall <> %d OR wake_at <= ?)", rules.Unreadable)
		args = append(args, unreadableBy)
	}
	later := "(wake_at, id) > (?, ?)"
	if !c.traits.seeksToPair {
		later = fmt.Sprintf("(wake_at > ? OR wake_at = %d AND id > ?)", after.WakeAt)
	}
	return all[*rules.JobState](c, "SELECT * FROM ~states"+c.using("states_wake")+" WHERE "+later+" AND wake_at <= ?"+ours+" ORDER BY wake_at, id LIMIT ?"+
		c.forUpdateSkipLocked(), append(args, limit)...)
}

// ClaimStalled locks the jobs that have waited longest for an instance of the executor.
func (c *Conn) ClaimStalled(executorID, lastTriedBy int64, limit int) ([]*rules.JobState, error) {
	return all[*rules.JobState](c, "SELECT * FROM ~states"+c.using("states_stalled")+
		" WHERE stalled_on > 0 AND stalled_on = ? AND stalled_at <= ? ORDER BY stalled_at LIMIT ?"+
		c.forUpdateSkipLocked(), executorID, lastTriedBy, limit)
}

// StalledExecutors returns a StalledOn and its highest Stall for each executor that has stalled jobs.
func (c *Conn) StalledExecutors() ([]rules.JobState, error) {
	return all[rules.JobState](c, "SELECT stalled_on, MAX(stall) AS stall FROM ~states WHERE stalled_on > 0 GROUP BY stalled_on")
}

// JobStates reads the jobs' states without locking them.
func (c *Conn) JobStates(jobIDs []int64) ([]*rules.JobState, error) {
	return allIn[*rules.JobState](c, "SELECT * FROM ~states WHERE {id}", jobIDs)
}
