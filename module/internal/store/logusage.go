package store

import (
	"maps"
	"slices"
)

// Who uses the log budget is counted afterwards, and only once space is short, so that storing a log locks nothing of its job's.
// The column counted of the logs table says that a stretch is included in log_sizes.

// LogEviction serializes the counting and eviction of logs.
const LogEviction Counter = "log_eviction"

// LogSize is a row of the log_sizes table: what one attempt's log takes, and what it has lost.
type LogSize struct {
	AttemptID int64
	// JobID is zero while there is nothing to evict.
	JobID    int64
	Space    int64
	StoredAt int64
	// Evicted is the offset up to which the log has been removed.
	Evicted int64
	// Spared says that the attempt had not succeeded when its job last had to give up space.
	Spared bool
}

// LogUsage is a row of the log_usage table: the sum of a job's log sizes.
type LogUsage struct {
	JobID int64
	Space int64
}

// LogSizes returns the rows of those attempts that have one.
func (c *Conn) LogSizes(attemptIDs []int64) (map[int64]*LogSize, error) {
	rows, err := allIn[*LogSize](c, "SELECT * FROM ~log_sizes WHERE {attempt_id}", attemptIDs)
	sizes := make(map[int64]*LogSize, len(rows))
	for _, row := range rows {
		sizes[row.AttemptID] = row
	}
	return sizes, err
}

// CountLogs adds up to limit new stretches to their jobs' usage, and reports whether there may be more.
// The caller has bumped LogEviction, as for all that follows.
func (c *Conn) CountLogs(limit int) (more bool, err error) {
	ids, err := all[int64](c, "SELECT attempt_id FROM ~logs WHERE counted = ? ORDER BY stored_at LIMIT ?", false, limit)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	err = c.doIn("UPDATE ~logs"+c.using("")+" SET counted = TRUE WHERE {attempt_id} AND NOT counted", ids)
	if err != nil {
		return false, err
	}
	sums, err := allIn[*LogSize](c, "SELECT attempt_id, SUM(size + ?) AS space, MIN(stored_at) AS stored_at FROM ~logs"+c.using("")+
		" WHERE {attempt_id} AND counted GROUP BY attempt_id", ids, rowSpace)
	if err != nil {
		return false, err
	}
	homes, err := c.FindAttempts(ids)
	if err != nil {
		return false, err
	}
	known, err := c.LogSizes(ids)
	if err != nil {
		return false, err
	}
	var added []*LogSize
	var changed []Edit[LogSize]
	var orphans []int64
	for _, size := range sums {
		size.JobID = homes[size.AttemptID].JobID
		was := known[size.AttemptID]
		switch {
		case size.JobID == 0: // it was stored while its run was being purged
			orphans = append(orphans, size.AttemptID)
		case was == nil:
			added = append(added, size)
		default:
			size.Evicted = was.Evicted
			changed = append(changed, Edit[LogSize]{was, size})
		}
	}
	err = c.DeleteLogs(orphans)
	if err != nil {
		return false, err
	}
	return len(ids) == limit, c.writeLogSizes(added, changed)
}

// CountedLogBytes returns the usage of all jobs together.
func (c *Conn) CountedLogBytes() (int64, error) {
	return one[int64](c, "SELECT COALESCE(SUM(space), 0) FROM ~log_usage")
}

// LargestLogUsers returns the jobs whose logs take the most space, largest first.
func (c *Conn) LargestLogUsers(limit int) ([]LogUsage, error) {
	return all[LogUsage](c, "SELECT * FROM ~log_usage ORDER BY space DESC LIMIT ?", limit)
}

// OldestLogs returns a job's oldest logs that have, or have not, been spared.
func (c *Conn) OldestLogs(jobID int64, spared bool, limit int) ([]LogSize, error) {
	return all[LogSize](c, "SELECT * FROM ~log_sizes WHERE job_id = ? AND spared = ? ORDER BY stored_at LIMIT ?", jobID, spared, limit)
}

// SucceededAttempts returns those of the attempts whose row has ended in success.
func (c *Conn) SucceededAttempts(attemptIDs []int64) ([]int64, error) {
	first, err := allIn[int64](c, "SELECT id FROM ~runs WHERE state = 'succeeded' AND {id}", attemptIDs)
	if err != nil {
		return nil, err
	}
	later, err := allIn[int64](c, "SELECT a.next_id FROM ~attempts a JOIN ~runs r ON r.id = a.run_id "+
		"WHERE r.state = 'succeeded' AND {a.next_id}", attemptIDs)
	return slices.Concat(first, later), err
}

// SpareLogs puts the attempts' logs behind their jobs' others in the order of eviction.
func (c *Conn) SpareLogs(attemptIDs []int64) error {
	return c.doIn("UPDATE ~log_sizes SET spared = TRUE WHERE {attempt_id}", attemptIDs)
}

// EvictLogs removes what has been counted of the attempts' logs, and notes how far that went.
func (c *Conn) EvictLogs(attemptIDs []int64) error {
	extents, err := c.deleteStretches("{attempt_id} AND counted", attemptIDs)
	if err != nil {
		return err
	}
	sizes, err := c.LogSizes(attemptIDs)
	if err != nil {
		return err
	}
	var changed []Edit[LogSize]
	for id, was := range sizes {
		changed = append(changed, Edit[LogSize]{was, &LogSize{AttemptID: id, Evicted: max(was.Evicted, extents[id])}})
	}
	return c.writeLogSizes(nil, changed)
}

func (c *Conn) writeLogSizes(added []*LogSize, changed []Edit[LogSize]) error {
	table := layoutOf[LogSize](c.prefix + "log_sizes")
	err := insertRows(c, table, added)
	if err != nil {
		return err
	}
	err = updateRows(c, table, changed, nil)
	if err != nil {
		return err
	}
	before := each(changed, func(e Edit[LogSize]) *LogSize { return e.Was })
	after := each(changed, func(e Edit[LogSize]) *LogSize { return e.Now })
	return c.moveLogUsage(before, slices.Concat(added, after))
}

// moveLogUsage takes some sizes off their jobs' usage, and adds others. A job that uses nothing has no row.
func (c *Conn) moveLogUsage(off, on []*LogSize) error {
	growth := map[int64]int64{}
	for _, size := range off {
		growth[size.JobID] -= size.Space
	}
	for _, size := range on {
		growth[size.JobID] += size.Space
	}
	delete(growth, 0)
	jobIDs := slices.Collect(maps.Keys(growth))
	known, err := allIn[*LogUsage](c, "SELECT * FROM ~log_usage"+c.using("")+" WHERE {job_id} ORDER BY job_id"+c.forUpdate(), jobIDs)
	if err != nil {
		return err
	}
	var changed []Edit[LogUsage]
	for _, was := range known {
		changed = append(changed, Edit[LogUsage]{was, &LogUsage{JobID: was.JobID, Space: was.Space + growth[was.JobID]}})
		delete(growth, was.JobID)
	}
	var added []*LogUsage
	for id, space := range growth {
		added = append(added, &LogUsage{JobID: id, Space: space})
	}
	table := layoutOf[LogUsage](c.prefix + "log_usage")
	err = insertRows(c, table, added)
	if err != nil {
		return err
	}
	err = updateRows(c, table, changed, nil)
	if err != nil {
		return err
	}
	return c.doIn("DELETE FROM ~log_usage WHERE {job_id} AND space <= 0", jobIDs)
}
