package store

import "fmt"

// The live index has the unfinished rows of runs, so that no loop touches history.

// liveTable is the SQL of a database on which the live index is a table of its own.
type liveTable struct {
	// joinRuns turns %s, the FROM and WHERE of a query of the live table, into those of a query of runs.
	joinRuns string
	// idAmong is a condition that id is among what "SELECT %s" finds in the live table.
	idAmong string
}

// liveRow is a row of the live table.
type liveRow struct {
	ID             int64
	Phase          Phase
	LiveJob, DueAt int64
}

func (r *Run) liveRow() *liveRow { return &liveRow{r.ID, r.Phase, r.LiveJob, r.DueAt} }

// live is the FROM and WHERE of a query that needs only the columns of a liveRow.
func (c *Conn) live(phases ...Phase) string {
	table := "~runs" + c.using("runs_live")
	if c.traits.liveTable != nil {
		table = "~live"
	}
	return fmt.Sprintf("%s WHERE phase > 0 AND phase IN (%s)", table, appendInts(nil, each(phases, func(p Phase) int64 { return int64(p) })))
}

// liveRuns is live for a query that needs other columns too.
func (c *Conn) liveRuns(phases ...Phase) string {
	if c.traits.liveTable == nil {
		return c.live(phases...)
	}
	return fmt.Sprintf(c.traits.liveTable.joinRuns, c.live(phases...))
}

// hasLiveRuns is a condition on the jobs table.
func (c *Conn) hasLiveRuns(phases ...Phase) string {
	jobs := "live_job FROM " + c.live(phases...)
	if c.traits.liveTable == nil {
		return "id IN (SELECT " + jobs + ")"
	}
	return fmt.Sprintf(c.traits.liveTable.idAmong, jobs)
}

func (c *Conn) writeLive(added []*Run, changed []Edit[Run]) error {
	if c.traits.liveTable == nil {
		return nil
	}
	var begun []*liveRow
	var moved []Edit[liveRow]
	var ended []int64
	for _, r := range added {
		if r.Phase != Done {
			begun = append(begun, r.liveRow())
		}
	}
	for _, e := range changed {
		switch {
		case e.Was.Phase == e.Now.Phase && e.Was.DueAt == e.Now.DueAt:
		case e.Was.Phase == Done:
			begun = append(begun, e.Now.liveRow())
		case e.Now.Phase == Done:
			ended = append(ended, e.Now.ID)
		default:
			moved = append(moved, Edit[liveRow]{e.Was.liveRow(), e.Now.liveRow()})
		}
	}
	if err := insertRows(c, c.liveRows, begun, false); err != nil {
		return err
	}
	if err := updateRows(c, c.liveRows, moved, nil); err != nil {
		return err
	}
	return c.doIn("DELETE FROM ~live WHERE {id}", ended)
}
