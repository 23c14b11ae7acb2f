package store

import (
	"github.com/belfryhq/belfry/module/internal/rules"
)

// WriteOutput stores what the rules have decided. It returns ErrRace if a job has changed since it was read.
func (c *Conn) WriteOutput(out *rules.Output) error {
	var states changes[rules.JobState]
	var runs changes[rules.Run]
	var backfills changes[rules.Backfill]
	for _, j := range out.Jobs {
		states.add(j.Change)
		for _, r := range j.Runs {
			if r.Differs() {
				setIndexColumns(r.Now)
				runs.add(r)
			}
		}
	}
	for _, f := range out.Backfills {
		backfills.add(f)
	}
	return inOrder(
		// The states go first: their update is what detects a rival on a database that ignores locking reads.
		func() error { return c.writeStates(states) },
		func() error { return c.writeRuns(runs) },
		func() error { return c.writeLive(runs.added, runs.changed) },
		func() error { return insertRows(c, c.attempts, out.PastAttempts) },
		func() error { return c.noteLateResults(out.LateResults) },
		func() error { return backfills.write(c, c.backfills, nil) },
		func() error { return c.writeTriggerKeys(out.Keys, out.ExpiredKeys) },
		func() error { return c.Post(out.Messages...) },
		func() error { return c.AddAlerts(out.Alerts) },
		func() error { return c.AddAudit(out.Audit) },
	)
}

func (c *Conn) writeStates(states changes[rules.JobState]) error {
	return states.write(c, c.states, c.states.column("version"))
}

// writeRuns writes every column of a row that was converted as it was read, since its Was is not what is stored.
func (c *Conn) writeRuns(runs changes[rules.Run]) error {
	var current, old []Edit[rules.Run]
	for _, e := range runs.changed {
		if e.Was.PartitionNo == 0 {
			old = append(old, e)
		} else {
			current = append(current, e)
		}
	}
	return inOrder(
		func() error { return updateRows(c, c.runs, current, nil) },
		func() error { return overwriteRows(c, c.runs, old) },
		func() error { return insertRows(c, c.runs, runs.added) },
	)
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// changes are a table's rows to insert and to update.
type changes[T comparable] struct {
	added   []*T
	changed []Edit[T]
}

func (t *changes[T]) add(change rules.Change[T]) {
	switch {
	case change.Was == nil:
		t.added = append(t.added, change.Now)
	case change.Differs():
		t.changed = append(t.changed, Edit[T](change))
	}
}

func (t *changes[T]) write(c *Conn, l *layout, guard *column) error {
	if err := updateRows(c, l, t.changed, guard); err != nil {
		return err
	}
	return insertRows(c, l, t.added)
}

// noteLateResults records the first result that comes for a replaced attempt which had none of its own.
func (c *Conn) noteLateResults(results []rules.LateResult) error {
	for _, r := range results {
		err := c.do("UPDATE ~attempts SET late_result = ? WHERE id = ? AND outcome IN ('lost', 'timed_out') AND late_result = ''", r.Text, r.AttemptID)
		if err != nil {
			return err
		}
	}
	return nil
}
