package store

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
)

// Log is a row of the logs table: a stretch of an attempt's log.
type Log struct {
	AttemptID int64
	// Start is the number of bytes before Content.
	Start int64
	Size  int64
	// NextLine is where an XXL-JOB instance's log goes on.
	NextLine int64
	StoredAt int64
	Content  string
}

// rowSpace is about what a row of the logs table costs beside its text.
const rowSpace = 100

// Space is what a stretch counts for in the budget.
func (l Log) Space() int64 { return l.Size + rowSpace }

// The total size of the logs is spread over several counters, so that writers seldom wait for one another.
func logBytesCounter() Counter { return Counter("log_bytes:" + strconv.Itoa(rand.IntN(16))) }

// LogBytes returns the space that logs take.
func (c *Conn) LogBytes() (int64, error) {
	parts, err := all[int64](c, "SELECT value FROM ~counters WHERE name LIKE 'log_bytes:%'")
	var total int64
	for _, part := range parts {
		total += part
	}
	return total, err
}

// LogEnd is how far an attempt's stored log goes.
type LogEnd struct {
	AttemptID int64
	// Extent is the offset after its last stretch.
	Extent   int64
	NextLine int64
}

// LogEnds returns the ends of those attempts' logs that exist.
func (c *Conn) LogEnds(attemptIDs []int64) (map[int64]LogEnd, error) {
	rows, err := allIn[LogEnd](c, "SELECT attempt_id, MAX(start + size) AS extent, MAX(next_line) AS next_line "+
		"FROM ~logs WHERE {attempt_id} GROUP BY attempt_id", attemptIDs)
	ends := make(map[int64]LogEnd, len(rows))
	for _, row := range rows {
		ends[row.AttemptID] = row
	}
	return ends, err
}

// LogExtents returns how far the attempts' logs go, or went before they were evicted.
func (c *Conn) LogExtents(attemptIDs []int64) (map[int64]int64, error) {
	// In this order, an eviction in between cannot hide a log from both.
	ends, err := c.LogEnds(attemptIDs)
	if err != nil {
		return nil, err
	}
	sizes, err := c.LogSizes(attemptIDs)
	extents := map[int64]int64{}
	for id, end := range ends {
		extents[id] = end.Extent
	}
	for id, size := range sizes {
		extents[id] = max(extents[id], size.Evicted)
	}
	return extents, err
}

// AppendLogs stores the stretches, which must be in order for each attempt,
// unless they are stored already. Those pulled from XXL-JOB instances must also
// leave no gap, which shows that another node has pulled a different page.
// It returns those that were new.
func (c *Conn) AppendLogs(stretches []Log) ([]*Log, error) {
	ids := make([]int64, len(stretches))
	for i, l := range stretches {
		ids[i] = l.AttemptID
	}
	ends, err := c.LogEnds(ids)
	if err != nil {
		return nil, err
	}
	var rows []*Log
	var added int64
	for _, l := range stretches {
		known := ends[l.AttemptID].Extent
		if l.Content == "" || l.Start < known || l.Start > known && l.NextLine > 0 {
			continue
		}
		l.Size = int64(len(l.Content))
		ends[l.AttemptID] = LogEnd{Extent: l.Start + l.Size}
		rows = append(rows, &l)
		added += l.Space()
	}
	if len(rows) == 0 {
		return nil, nil
	}
	if err := insertRows(c, c.logs, rows); err != nil {
		return nil, err
	}
	return rows, c.Bump(logBytesCounter(), added)
}

// ReadLog returns an attempt's stretches that start within limit bytes from an offset.
func (c *Conn) ReadLog(attemptID, from, limit int64) ([]Log, error) {
	first, err := one[int64](c, "SELECT start FROM ~logs WHERE attempt_id = ? AND start >= ? ORDER BY start LIMIT 1", attemptID, from)
	if err != nil {
		return nil, err
	}
	return all[Log](c, "SELECT start, size, content FROM ~logs WHERE attempt_id = ? AND start >= ? AND start < ? ORDER BY start",
		attemptID, from, max(first, from)+limit)
}

// DeleteLogs removes the attempts' logs without a trace.
func (c *Conn) DeleteLogs(attemptIDs []int64) error {
	_, err := c.deleteStretches("{attempt_id}", attemptIDs)
	if err != nil {
		return err
	}
	sizes, err := c.LogSizes(attemptIDs)
	if err != nil || len(sizes) == 0 {
		return err
	}
	err = c.doIn("DELETE FROM ~log_sizes WHERE {attempt_id}", attemptIDs)
	if err != nil {
		return err
	}
	return c.moveLogUsage(slices.Collect(maps.Values(sizes)), nil)
}

// deleteStretches returns, for each attempt, the offset after the last stretch that it has removed.
func (c *Conn) deleteStretches(where string, attemptIDs []int64) (map[int64]int64, error) {
	// Locking the rows keeps two nodes from both counting their space as freed.
	rows, err := allIn[Log](c, "SELECT attempt_id, start, size FROM ~logs"+c.using("")+" WHERE "+where+" ORDER BY attempt_id, start"+c.forUpdate(), attemptIDs)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	var freed int64
	extents := map[int64]int64{}
	for _, row := range rows {
		extents[row.AttemptID] = row.Start + row.Size
		freed += row.Space()
	}
	err = c.doIn("DELETE FROM ~logs WHERE "+where, slices.Collect(maps.Keys(extents)))
	if err != nil {
		return nil, err
	}
	return extents, c.Bump(logBytesCounter(), -freed)
}
