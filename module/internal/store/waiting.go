package store

import (
	"fmt"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// QueuedDueIDs returns the ids of a job's n Queued runs that schedules have made, newest first.
// That order lets the search end at the oldest, however many triggers have waited for longer.
func (c *Conn) QueuedDueIDs(jobID, n int64) ([]int64, error) {
	isDue := "cause = 'schedule' AND redo = 0"
	if c.traits.liveTable != nil {
		isDue = "(SELECT " + isDue + " FROM ~runs WHERE id = ~live.id)"
	}
	return all[int64](c, fmt.Sprintf("SELECT id FROM %s AND state_id = %d AND %s ORDER BY due_at DESC, id DESC LIMIT %d", c.live(rules.Queued.Only()), jobID, isDue, n))
}

// UnstartedIDs returns the ids of some of a job's Ready rows that have had no attempt yet.
func (c *Conn) UnstartedIDs(jobID int64, limit int) ([]int64, error) {
	return all[int64](c, "SELECT id FROM "+c.liveRuns(rules.Ready.Only())+" AND state_id = ? AND number = 1 LIMIT ?", jobID, limit)
}
