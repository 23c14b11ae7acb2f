package faults

import (
	"fmt"

	"gorm.io/gorm"
)

// attempt and row are read from the tables with plain SQL, so that a fault of the API cannot hide one of the engine.
type attempt struct {
	AttemptID          int64
	Number             int
	Outcome, Address   string
	AttemptAt, EndedAt int64

	row        *row
	executions []*execution
}

// row is a run, or a shard or a step of one, with its latest attempt.
type row struct {
	ID, ParentID, OriginID, JobID int64
	ScheduledAt, Dues, Phase      int64
	Shard, Shards                 int
	Cause, State, Params, Result  string
	attempt

	subject *subject
	// run is the row itself, or its parent.
	run      *row
	children []*row
}

func (r *row) String() string {
	return fmt.Sprintf("row %d of run %d of %s (%s, due %s, %s %q)", r.ID, r.run.ID, r.subject.Job, r.Cause, clock(r.ScheduledAt), r.State, r.Result)
}

func (a *attempt) String() string {
	return fmt.Sprintf("attempt %d (id %d, on %s from %s, %s at %s) of %s", a.Number, a.AttemptID, a.Address, clock(a.AttemptAt), a.Outcome, clock(a.EndedAt), a.row)
}

type stored struct {
	rows     []*row
	byID     map[int64]*row
	attempts []*attempt
}

// countOpen returns the number of rows, messages and places that show unfinished work.
func countOpen(db *gorm.DB) (open int64, err error) {
	err = db.Raw(`SELECT (SELECT COUNT(*) FROM belfry_runs WHERE phase > 0) + (SELECT COUNT(*) FROM belfry_inbox) +
		(SELECT COUNT(*) FROM belfry_states WHERE active_runs <> 0 OR queued_runs <> 0 OR ready_runs <> 0)`).Scan(&open).Error
	return open, err
}

// latestStartedDueTimes returns, by job name, the latest due time whose run has started.
func latestStartedDueTimes(db *gorm.DB) (map[string]int64, error) {
	var jobs []struct {
		Name string
		Due  int64
	}
	err := db.Raw(`SELECT name, (SELECT scheduled_at FROM belfry_runs r
		WHERE r.job_id = j.id AND parent_id = 0 AND cause = 'schedule' AND started_at > 0
		ORDER BY scheduled_at DESC LIMIT 1) AS due FROM belfry_jobs j`).Scan(&jobs).Error
	latest := map[string]int64{}
	for _, j := range jobs {
		latest[j.Name] = j.Due
	}
	return latest, err
}

func readStored(db *gorm.DB, subjects []*subject) *stored {
	s := &stored{byID: map[int64]*row{}}
	byName, byID := map[string]*subject{}, map[int64]*subject{}
	for _, subject := range subjects {
		byName[subject.Job] = subject
	}
	var id int64
	var name string
	scanAll(db, "SELECT id, name FROM belfry_jobs", func() []any { return []any{&id, &name} }, func() { byID[id] = byName[name] })

	var r *row
	scanAll(db, `SELECT id, parent_id, origin_id, job_id, scheduled_at, due_times, phase, shard, shards, cause, state, params, CASE WHEN error = '' THEN output ELSE error END,
		attempt_id, number, outcome, address, attempt_at, ended_at FROM belfry_runs`, func() []any {
		r = &row{}
		return []any{&r.ID, &r.ParentID, &r.OriginID, &r.JobID, &r.ScheduledAt, &r.Dues, &r.Phase, &r.Shard, &r.Shards, &r.Cause, &r.State, &r.Params, &r.Result,
			&r.AttemptID, &r.Number, &r.Outcome, &r.Address, &r.AttemptAt, &r.EndedAt}
	}, func() {
		r.subject, r.run, r.row = byID[r.JobID], r, r
		if s.rows, s.byID[r.ID] = append(s.rows, r), r; r.AttemptAt != 0 {
			s.attempts = append(s.attempts, &r.attempt)
		}
	})
	for _, r := range s.rows {
		if r.ParentID != 0 {
			r.run = s.byID[r.ParentID]
			r.run.children = append(r.run.children, r)
		}
	}

	var a *attempt
	scanAll(db, "SELECT id, run_id, number, outcome, address, attempt_at, ended_at FROM belfry_attempts", func() []any {
		a = &attempt{}
		return []any{&a.AttemptID, &id, &a.Number, &a.Outcome, &a.Address, &a.AttemptAt, &a.EndedAt}
	}, func() { a.row, s.attempts = s.byID[id], append(s.attempts, a) })
	return s
}

// scanAll scans each row of a query into what into returns, and then calls scanned.
func scanAll(db *gorm.DB, query string, into func() []any, scanned func()) {
	rows := must(db.Raw(query).Rows())
	defer rows.Close()
	for rows.Next() {
		check(rows.Scan(into()...))
		scanned()
	}
	check(rows.Err())
}
