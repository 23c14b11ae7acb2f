package store

import "github.com/belfryhq/belfry/module/internal/rules"

// PartsOf returns a run's shards or steps, with at most limit characters of each result. A shard comes without its parameters.
func (c *Conn) PartsOf(run *rules.Run, limit int) ([]*rules.Run, error) {
	cut, args := []string{"output", "error", "late_result"}, []any{limit, limit, limit}
	if !run.IsWorkflow { // a step in the old form has its definition there
		cut, args = append(cut, "params"), append([]any{0}, args...)
	}
	return converted(all[*rules.Run](c, "SELECT "+cutColumns[rules.Run](cut...)+" FROM ~runs WHERE job_id = ? AND parent_id = ? ORDER BY shard",
		append(args, run.JobID, run.ID)...))
}

// EarlierAttempts returns those that the rows' current ones have replaced, with at most limit characters of each result.
func (c *Conn) EarlierAttempts(rowIDs []int64, limit int) ([]*rules.Attempt, error) {
	columns := cutColumns[rules.Attempt]("output", "error", "late_result")
	return converted(allIn[*rules.Attempt](c, "SELECT "+columns+" FROM ~attempts WHERE {run_id}", rowIDs, limit, limit, limit))
}

// AttemptKey is an attempt's place among those of its run, with the row of its shard and its size.
type AttemptKey struct{ RowID, Shard, Number, Bytes int64 }

// attemptKeys is a FROM with the AttemptKey of each of a run's attempts or steps. The columns of a current attempt's row that count are given.
func (c *Conn) attemptKeys(run *rules.Run, counted ...string) condition {
	rows := condition{"r.id = ?", []any{run.ID}}
	if run.Shards > 0 {
		rows = condition{"r.job_id = ? AND r.parent_id = ?", []any{run.JobID, run.ID}}
	}
	return condition{
		"(SELECT r.id AS row_id, r.shard, r.number, " + c.bytesOf(counted...) + " AS bytes FROM ~runs r WHERE " + rows.text +
			" UNION ALL SELECT r.id, r.shard, a.number, " + c.bytesOf("a.output", "a.error", "a.late_result") +
			" FROM ~runs r JOIN ~attempts a ON a.run_id = r.id WHERE a.number < r.number AND " + rows.text + ") AS k",
		append(rows.args, rows.args...),
	}
}

// Extent is a number of attempts or steps, and the bytes of their results.
type Extent struct{ Items, Bytes int64 }

// ExtentOf returns a run's.
func (c *Conn) ExtentOf(run *rules.Run) (Extent, error) {
	from := c.attemptKeys(run, "r.output", "r.error", "r.late_result")
	return one[Extent](c, "SELECT COUNT(*) AS items, SUM(bytes) AS bytes FROM "+from.text, from.args...)
}

// AttemptKeys returns the first of a run's attempts from a shard and a number on.
func (c *Conn) AttemptKeys(run *rules.Run, shard, number int64, limit int) ([]AttemptKey, error) {
	from := c.attemptKeys(run, "r.params", "r.output", "r.error", "r.late_result")
	return all[AttemptKey](c, "SELECT * FROM "+from.text+" WHERE shard > ? OR shard = ? AND number >= ? ORDER BY shard, number LIMIT ?",
		append(from.args, shard, shard, number, limit)...)
}

// AttemptsBetween returns the earlier attempts of some rows, from one key to another.
func (c *Conn) AttemptsBetween(rowIDs []int64, first, last AttemptKey) ([]*rules.Attempt, error) {
	return converted(allIn[*rules.Attempt](c, "SELECT * FROM ~attempts WHERE (run_id <> ? OR number >= ?) AND (run_id <> ? OR number <= ?) AND {run_id}",
		rowIDs, first.RowID, first.Number, last.RowID, last.Number))
}
