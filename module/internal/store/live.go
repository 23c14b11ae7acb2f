package store

import (
	"fmt"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// Runs reads rows by id.
func (c *Conn) Runs(ids []int64) ([]*rules.Run, error) {
	return converted(allIn[*rules.Run](c, "SELECT * FROM ~runs"+c.using("")+" WHERE {id}", ids))
}

// LiveIDs returns the ids of the jobs' rows in the given phases.
func (c *Conn) LiveIDs(jobIDs []int64, phases rules.Phases) ([]int64, error) {
	return allEach[int64](c, "SELECT id FROM "+c.live(phases)+" AND {state_id}", jobIDs)
}

// PartIDs returns the ids of a run's shards or steps.
func (c *Conn) PartIDs(jobID, runID int64, onlyUnfinished bool) ([]int64, error) {
	query := "SELECT id FROM ~runs WHERE job_id = ? AND parent_id = ?"
	if onlyUnfinished {
		query += " AND phase <> 0"
	}
	return all[int64](c, query, jobID, runID)
}

// Head is the first N of the Of rows that a job has in a phase.
type Head struct{ N, Of int64 }

// FirstIDs returns the ids of each job's first rows in a phase.
func (c *Conn) FirstIDs(phase rules.Phase, heads map[int64]Head) ([]int64, error) {
	// Reading a short line whole costs less than a query of its own that stops early.
	const short = 8
	var shortOnes []int64
	left, long := map[int64]int64{}, map[int64]int64{}
	for jobID, head := range heads {
		switch {
		case head.N == 0:
		case head.Of <= head.N+short:
			shortOnes = append(shortOnes, jobID)
			left[jobID] = head.N
		default:
			long[jobID] = head.N
		}
	}
	type place struct{ ID, StateID int64 }
	places, err := allEach[place](c, "SELECT id, state_id FROM "+c.live(phase.Only())+" AND {state_id} ORDER BY state_id, due_at, id", shortOnes)
	if err != nil {
		return nil, err
	}
	ids, err := c.firstOfLong(phase, long)
	for _, p := range places {
		left[p.StateID]--
		if left[p.StateID] >= 0 {
			ids = append(ids, p.ID)
		}
	}
	return ids, err
}

func (c *Conn) firstOfLong(phase rules.Phase, wanted map[int64]int64) (ids []int64, err error) {
	first := "SELECT id FROM " + c.live(phase.Only()) + " AND state_id = {id} ORDER BY due_at, id LIMIT {limit}"
	for jobIDs := range slices.Chunk(slices.Sorted(maps.Keys(wanted)), 250) {
		limits := each(jobIDs, func(id int64) int64 { return wanted[id] })
		query := c.traits.batcher.unionOfFirst(first, jobIDs, limits)
		some, err := all[int64](c, query.text, query.args...)
		if err != nil {
			return nil, err
		}
		ids = append(ids, some...)
	}
	return ids, nil
}

// ExpiredIDs returns the ids of some of the jobs' rows whose timers have run out. It leaves out Deferred rows, as NextTimers does.
func (c *Conn) ExpiredIDs(jobIDs []int64, now int64, limit int) ([]int64, error) {
	return allIn[int64](c, fmt.Sprintf("SELECT id FROM %s AND due_at <= ? AND {state_id} LIMIT %d",
		c.live(rules.TimedPhases&rules.AdmittedPhases), limit), jobIDs, now)
}

// CountDue counts a job's rows in a phase whose DueAt has come by a time, up to a limit.
func (c *Conn) CountDue(jobID int64, phase rules.Phase, by, limit int64) (int64, error) {
	return one[int64](c, "SELECT COUNT(*) FROM (SELECT id FROM "+c.live(phase.Only())+" AND state_id = ? AND due_at <= ? LIMIT ?) AS due", jobID, by, limit)
}

// NextTimers returns, by job, the earliest timer after now.
func (c *Conn) NextTimers(jobIDs []int64, now int64) (map[int64]int64, error) {
	return numbersByID(allEach[numberOfID](c, "SELECT state_id AS id, MIN(due_at) AS number FROM "+c.live(rules.TimedPhases&rules.AdmittedPhases)+
		" AND due_at > ? AND {state_id} GROUP BY state_id", jobIDs, now))
}

// OpenAttempts returns every open attempt in the cluster.
func (c *Conn) OpenAttempts() ([]rules.OpenAttempt, error) {
	return all[rules.OpenAttempt](c, "SELECT id, job_id, executor_id, attempt_id, instance_id, node_id, assigned_version, attempt_at, due_at, "+
		"phase, via, awaits, address FROM "+c.liveRuns(rules.OpenPhases))
}

// WaitingRuns counts, by executor, the runs that wait for a place or an instance.
func (c *Conn) WaitingRuns() (map[int64]int64, error) {
	return numbersByID(all[numberOfID](c, "SELECT executor_id AS id, COUNT(*) AS number FROM "+c.liveRuns(rules.WaitingPhases)+" AND parent_id = 0 GROUP BY executor_id"))
}

// AttemptRef is the row that an attempt belongs to.
type AttemptRef struct {
	AttemptID, RunID, ParentID, JobID, ExecutorID int64
	// Settled says that it is known to have ended by its own result, so that a repeat of that can change nothing.
	Settled bool
}

// FindAttempts finds attempts by id, leaving out those it does not know.
func (c *Conn) FindAttempts(attemptIDs []int64) (map[int64]AttemptRef, error) {
	found, err := allIn[AttemptRef](c, "SELECT id AS attempt_id, id AS run_id, parent_id, job_id, executor_id, "+
		"attempt_id = id AND outcome IN ('succeeded', 'failed') AS settled FROM ~runs"+
		c.using("")+" WHERE {id}", attemptIDs)
	if err != nil {
		return nil, err
	}
	refs := make(map[int64]AttemptRef, len(attemptIDs))
	for _, ref := range found {
		refs[ref.AttemptID] = ref
	}
	later := slices.DeleteFunc(slices.Clone(attemptIDs), func(id int64) bool { return refs[id].RunID != 0 })
	found, err = allIn[AttemptRef](c, "SELECT a.next_id AS attempt_id, a.run_id, r.parent_id, r.job_id, r.executor_id "+
		"FROM ~attempts a JOIN ~runs r ON r.id = a.run_id WHERE {a.next_id}", later)
	for _, ref := range found {
		refs[ref.AttemptID] = ref
	}
	return refs, err
}
