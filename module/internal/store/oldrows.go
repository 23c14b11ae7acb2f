package store

import (
	"fmt"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// The rows that schema version 1 has left in runs and attempts are converted whenever they are read, until they have been
// stored in today's form. Its logs have "spared" in the column that now says "counted". All three have their ids from one counter.

// LastOldID is the highest id whose rows may still be as version 1 left them. It falls to zero.
const LastOldID Counter = "last_old_id"

func (s *Store) markOldRows() string {
	return s.ignoringDuplicates(s.sql(fmt.Sprintf("INSERT INTO ~counters (name, value) SELECT '%s', value - 1 FROM ~counters WHERE name = '%s'", LastOldID, RunIDs)))
}

// converted goes round each read of whole runs or attempts.
func converted[Row interface{ Convert() }](rows []Row, err error) ([]Row, error) {
	for _, row := range rows {
		row.Convert()
	}
	return rows, err
}

// ConvertOldRows stores about limit rows of each table in today's form, the newest first, and reports whether there may be more.
// It locks no job, and loses a race to a batch that changes one of the rows.
func (c *Conn) ConvertOldRows(limit int) (more bool, err error) {
	last, err := c.TakeIDs(LastOldID, 0)
	if err != nil || last == 0 {
		return false, err
	}
	first := int64(1)
	for _, ids := range [][2]string{{"runs", "id"}, {"attempts", "id"}, {"logs", "attempt_id"}} {
		id, err := one[int64](c, fmt.Sprintf("SELECT %[2]s FROM ~%[1]s WHERE %[2]s <= ? ORDER BY %[2]s DESC LIMIT 1 OFFSET %[3]d", ids[0], ids[1], limit-1), last)
		if err != nil {
			return false, err
		}
		first = max(first, id)
	}
	return first > 1, inOrder(
		func() error { return c.convertRuns(first, last) },
		func() error { return c.convertAttempts(first, last) },
		// This does no harm to a stretch that has been counted since: it is counted again.
		func() error {
			return c.do("UPDATE ~logs"+c.using("")+" SET counted = FALSE WHERE attempt_id BETWEEN ? AND ? AND counted", first, last)
		},
		func() error { return c.AddToCount(LastOldID, first-1-last) },
	)
}

func (c *Conn) convertRuns(first, last int64) error {
	rows, err := all[*rules.Run](c, "SELECT * FROM ~runs WHERE id BETWEEN ? AND ? AND partition_no = 0", first, last)
	if err != nil {
		return err
	}
	edits := each(rows, func(was *rules.Run) Edit[rules.Run] {
		now := *was
		now.Convert()
		now.PartitionNo = rules.PartitionOf(was.JobID)
		return Edit[rules.Run]{was, &now}
	})
	if err := updateRows(c, c.runs, edits, c.runs.column("partition_no")); err != nil {
		return err
	}
	return c.writeLive(nil, edits)
}

func (c *Conn) convertAttempts(first, last int64) error {
	rows, err := all[*rules.Attempt](c, "SELECT * FROM ~attempts WHERE id BETWEEN ? AND ? AND partition_no = 0", first, last)
	if err != nil {
		return err
	}
	runIDs := each(rows, func(a *rules.Attempt) int64 { return a.RunID })
	jobIDs, err := numbersByID(allIn[numberOfID](c, "SELECT id, job_id AS number FROM ~runs WHERE {id}", runIDs))
	if err != nil {
		return err
	}
	edits := each(rows, func(was *rules.Attempt) Edit[rules.Attempt] {
		now := *was
		now.Convert()
		now.PartitionNo = rules.PartitionOf(jobIDs[was.RunID])
		return Edit[rules.Attempt]{was, &now}
	})
	return updateRows(c, c.attempts, edits, c.attempts.column("partition_no"))
}
