package store

import (
	"fmt"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// The live index has the unfinished rows of runs, so that no loop touches history.

// liveTable is the SQL of a database on which the live index is a table of its own.
type liveTable struct {
	// joinRuns turns %s, the FROM and WHERE of a query of the live table, into those of a query of runs.
	joinRuns string
	// idAmong is a condition that id is among what "SELECT %s" finds in the live table.
	idAmong string
	// remove deletes the rows whose ids are in its one argument, an array.
	remove string
}

// liveRow is a row of the live table.
type liveRow struct {
	ID             int64
	PartitionNo    rules.Partition
	Phase          rules.Phase
	StateID, DueAt int64
}

func liveRowOf(r *rules.Run) *liveRow {
	return &liveRow{r.ID, r.PartitionNo, r.Phase, r.StateID, r.DueAt}
}

// live is the FROM and WHERE of a query that needs only the columns of a liveRow.
func (c *Conn) live(phases rules.Phases) string {
	table := "~runs" + c.using("runs_live")
	if c.traits.liveTable != nil {
		table = "~live"
	}
	return fmt.Sprintf("%s WHERE phase > 0 AND phase IN (%s)", table, appendInts(nil, each(phases.List(), func(p rules.Phase) int64 { return int64(p) })))
}

// liveRuns is live for a query that needs other columns too.
func (c *Conn) liveRuns(phases rules.Phases) string {
	if c.traits.liveTable == nil {
		return c.live(phases)
	}
	return fmt.Sprintf(c.traits.liveTable.joinRuns, c.live(phases))
}

// hasLiveRuns is a condition on the jobs table.
func (c *Conn) hasLiveRuns(phases rules.Phases) string {
	jobs := "state_id FROM " + c.live(phases)
	if c.traits.liveTable == nil {
		return "id IN (SELECT " + jobs + ")"
	}
	return fmt.Sprintf(c.traits.liveTable.idAmong, jobs)
}

func (c *Conn) writeLive(added []*rules.Run, changed []Edit[rules.Run]) error {
	if c.traits.liveTable == nil {
		return nil
	}
	var begun []*liveRow
	var moved []Edit[liveRow]
	var ended []int64
	for _, r := range added {
		if r.Phase != rules.Done {
			begun = append(begun, liveRowOf(r))
		}
	}
	for _, e := range changed {
		switch {
		case e.Was.Phase == rules.Done && e.Now.Phase == rules.Done:
		case *liveRowOf(e.Was) == *liveRowOf(e.Now):
		case e.Was.Phase == rules.Done:
			begun = append(begun, liveRowOf(e.Now))
		case e.Now.Phase == rules.Done:
			ended = append(ended, e.Now.ID)
		default:
			moved = append(moved, Edit[liveRow]{liveRowOf(e.Was), liveRowOf(e.Now)})
		}
	}
	if err := insertRows(c, c.liveRows, begun); err != nil {
		return err
	}
	if err := updateRows(c, c.liveRows, moved, nil); err != nil {
		return err
	}
	if len(ended) == 0 {
		return nil
	}
	return c.exec(&statement{text: []byte(c.sql(c.traits.liveTable.remove)), args: []any{intArray(ended)}})
}
