package sim

import (
	"fmt"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// A Reader adds to stored rows what only a node knows of them.
type Reader interface {
	// ReadJob returns nil for a job that does not exist.
	ReadJob(id int64) *rules.Job
	ReadBackfill(row *rules.Backfill) (*rules.StoredBackfill, error)
}

// Answer returns what a query finds. It fails on one that it does not know.
func (s *Store) Answer(q rules.Query, reader Reader) (answer rules.Answer, err error) {
	switch q := q.(type) {
	case rules.StalledJobs:
		answer.Jobs = readJobs(reader, idsOf(first(s.stalled[q.ExecutorID], q.Limit)))
	case rules.OtherJob:
		answer.Jobs = readJobs(reader, []int64{q.JobID})
	case rules.BackfillByID:
		if s.backfills.rows[q.ID] != nil {
			answer.Backfill, err = reader.ReadBackfill(s.backfills.rows[q.ID])
		}
	case rules.SchedulesOf:
		answer.Schedules = s.Definition(q.JobID).Schedules
	default:
		var ids []int64
		answer, ids, err = s.find(q)
		answer.Runs = s.withParents(ids)
	}
	return answer, err
}

// find answers a query that needs no node, with ids in place of the runs.
func (s *Store) find(q rules.Query) (answer rules.Answer, ids []int64, err error) {
	switch q := q.(type) {
	case rules.RunByID:
		ids = []int64{q.ID}
	case rules.RunsIn:
		ids = s.LiveIDs(q.JobID, q.Phases)
	case rules.FirstRuns:
		ids = idsOf(first(s.live[jobPhase{q.JobID, q.Phase}], int(q.N)))
	case rules.Parts:
		ids = s.where(idsOf(s.parts[q.RunID]), func(r *rules.Run) bool { return !q.OnlyUnfinished || r.Phase != rules.Done })
	case rules.ExpiredRuns:
		ids, answer.Number = s.expired(q)
	case rules.UnstartedRuns:
		ids = s.where(s.LiveIDs(q.JobID, rules.Ready.Only()), func(r *rules.Run) bool { return r.Number == 1 })
		ids = first(ids, rules.RowsPerBatch)
	case rules.QueuedDueTimes:
		ids = s.where(s.LiveIDs(q.JobID, rules.Queued.Only()), func(r *rules.Run) bool { return r.Cause == job.CauseSchedule && r.Redo == 0 })
		ids = first(ids, rules.RowsPerBatch)
	case rules.BackfillRuns:
		ids = s.where(s.LiveIDs(q.JobID, rules.AdmittedPhases), func(r *rules.Run) bool {
			return r.Cause == job.CauseBackfill && r.OriginID == q.BackfillID
		})
	case rules.CountDue:
		due, _ := split(s.live[jobPhase{q.JobID, q.Phase}], q.By)
		answer.Number = min(int64(len(due)), q.Limit)
	case rules.CountOpen:
		answer.Number = int64(len(s.openOnExecutor[q.ExecutorID]))
	case rules.LastRewoundRun:
		answer.Number = s.lastRewound(q)
	case rules.KeyByDigest:
		answer.Key = s.keys.rows[q.Digest]
	case rules.RunningBackfills:
		answer.IDs = idsOf(s.runningBackfills[q.JobID])
	case rules.OpenHandlers:
		answer.Handlers = s.openHandlers(q.ExecutorID)
	default:
		err = fmt.Errorf("no answer to %#v", q)
	}
	return answer, ids, err
}

func readJobs(reader Reader, ids []int64) (jobs []*rules.Job) {
	for _, id := range ids {
		j := reader.ReadJob(id)
		if j != nil {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (s *Store) where(ids []int64, keep func(*rules.Run) bool) []int64 {
	return slices.DeleteFunc(ids, func(id int64) bool { return !keep(s.Run(id)) })
}

// withParents returns the rows that exist, and then the runs that they are parts of.
func (s *Store) withParents(ids []int64) (rows []*rules.Run) {
	var parentIDs []int64
	for _, id := range ids {
		r := s.Run(id)
		if r != nil {
			rows = append(rows, r)
		}
		if r != nil && r.ParentID != 0 {
			parentIDs = append(parentIDs, r.ParentID)
		}
	}
	slices.Sort(parentIDs)
	for _, id := range slices.Compact(parentIDs) {
		rows = append(rows, s.Run(id))
	}
	return rows
}

func (s *Store) expired(q rules.ExpiredRuns) (ids []int64, nextTimer int64) {
	nextTimer = rules.Never
	for _, phase := range (rules.TimedPhases & rules.AdmittedPhases).List() {
		due, later := split(s.live[jobPhase{q.JobID, phase}], q.By)
		ids = append(ids, idsOf(due)...)
		if len(later) > 0 {
			nextTimer = min(nextTimer, later[0].order)
		}
	}
	if len(ids) > rules.RowsPerBatch {
		return ids[:rules.RowsPerBatch], q.By
	}
	return ids, nextTimer
}

// lastRewound looks for a run that freeDueTimes has freed.
func (s *Store) lastRewound(q rules.LastRewoundRun) int64 {
	upTo, _ := split(s.history[q.JobID], q.To)
	_, inRange := split(upTo, q.From-1)
	for _, e := range slices.Backward(inRange) {
		r := s.Run(e.id)
		if r.Cause == job.CauseSchedule && r.Slot == r.ID && r.DueTimes == 0 {
			return r.ScheduledAt
		}
	}
	return 0
}

func (s *Store) openHandlers(executorID int64) (handlers []rules.OpenHandler) {
	for _, e := range s.openOnExecutor[executorID] {
		r := s.Run(e.id)
		open := rules.OpenHandler{ID: r.ID, Address: r.Address}
		if !s.State(r.JobID).IsDeleted() {
			open.Handler = s.Definition(r.JobID).Plan.Handler
		}
		handlers = append(handlers, open)
	}
	return handlers
}
