package engine

import (
	"cmp"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// answer reads what the rules have asked for. The store answers the queries that need no lock and no plan.
func (b *batch) answer(needs []rules.Query) error {
	if err := b.answerByID(rules.OfType[rules.RunByID](needs)); err != nil {
		return err
	}
	if err := b.answerOtherJobs(rules.OfType[rules.OtherJob](needs)); err != nil {
		return err
	}
	if err := b.answerOpen(rules.OfType[rules.CountOpen](needs)); err != nil {
		return err
	}
	for _, q := range needs {
		if err := b.answerCompiled(q); err != nil {
			return err
		}
	}
	return b.db.Answer(needs, b.input.Answers, b.readRuns)
}

// answerCompiled answers a query whose rows must be compiled, and passes over any other.
func (b *batch) answerCompiled(q rules.Query) (err error) {
	var answer rules.Answer
	switch q := q.(type) {
	case rules.StalledJobs:
		answer.Jobs, err = b.claimStalled(q)
	case rules.BackfillByID:
		answer.Backfill, err = b.readBackfill(q.ID)
	case rules.SchedulesOf:
		answer.Schedules, err = b.readSchedules(q.JobID)
	default:
		return nil
	}
	b.input.Answers[q] = answer
	return err
}

// readRuns returns rows of the locked jobs, each shard and step with its run. It reads only those that the node does not know.
func (b *batch) readRuns(ids []int64) (rows []*rules.Run, _ error) {
	unread := slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return b.rows[id] != nil })
	known, unknown := b.engine.rowCache.recall(unread, b.locked)
	stored, err := b.db.Runs(unknown)
	if err != nil {
		return nil, err
	}
	for _, row := range append(known, stored...) {
		if b.locked[row.JobID] != nil {
			b.rows[row.ID] = row
		}
	}
	var parentIDs []int64
	for _, id := range ids {
		row := b.rows[id]
		if row != nil {
			rows = append(rows, row)
		}
		if row != nil && row.ParentID != 0 {
			parentIDs = append(parentIDs, row.ParentID)
		}
	}
	if len(parentIDs) == 0 {
		return rows, nil
	}
	slices.Sort(parentIDs)
	parents, err := b.readRuns(slices.Compact(parentIDs))
	return append(rows, parents...), err
}

func (b *batch) answerByID(queries []rules.RunByID) error {
	ids := make([]int64, len(queries))
	for n, q := range queries {
		ids[n] = q.ID
	}
	_, err := b.readRuns(ids)
	for _, q := range queries {
		var found []*rules.Run
		for row := b.rows[q.ID]; row != nil; row = b.rows[row.ParentID] {
			found = append(found, row)
		}
		b.input.Answers[q] = rules.Answer{Runs: found}
	}
	return err
}

// answerOtherJobs takes no lock.
func (b *batch) answerOtherJobs(queries []rules.OtherJob) error {
	jobIDs := make([]int64, len(queries))
	for n, q := range queries {
		jobIDs[n] = q.JobID
		b.input.Answers[q] = rules.Answer{}
	}
	states, err := b.db.JobStates(jobIDs)
	if err != nil {
		return err
	}
	plans, err := b.plansOf(states, false)
	for _, state := range states {
		j := rules.StoredJob(state, plans[state.JobID], nil, true)
		b.input.Answers[rules.OtherJob{JobID: state.JobID}] = rules.Answer{Jobs: []*rules.Job{j}}
	}
	return err
}

// answerOpen locks the executors' limits in the order of their ids.
func (b *batch) answerOpen(queries []rules.CountOpen) error {
	slices.SortFunc(queries, func(x, y rules.CountOpen) int { return cmp.Compare(x.ExecutorID, y.ExecutorID) })
	for _, q := range queries {
		answer, err := b.lockLimit(q.ExecutorID)
		if err != nil {
			return err
		}
		b.input.Answers[q] = answer
	}
	return nil
}

func (b *batch) claimStalled(q rules.StalledJobs) (jobs []*rules.Job, _ error) {
	states, err := b.db.ClaimStalled(q.ExecutorID, rules.Never, q.Limit)
	if err != nil {
		return nil, err
	}
	b.engine.wakeUps.crowd(q.ExecutorID, false)
	if _, err := b.readLocked(slices.Clone(states)); err != nil {
		return nil, err
	}
	for _, state := range states {
		jobs = append(jobs, b.locked[state.JobID])
	}
	return jobs, nil
}

func (b *batch) readBackfill(id int64) (*rules.StoredBackfill, error) {
	rows, err := b.db.Backfills([]int64{id})
	if len(rows) == 0 {
		return nil, err
	}
	f, err := b.engine.ReadBackfill(rows[0], b.calendar)
	if err != nil {
		return nil, err
	}
	f.KnownMade = b.engine.history.runsMadeBy(id)
	return f, nil
}
