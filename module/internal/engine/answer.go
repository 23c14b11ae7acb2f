package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

// answer reads what the rules have asked for. Queries of one kind share their statements.
func (b *Batch) answer(needs []rules.Query) error {
	for _, q := range needs {
		_, answered := b.input.Answers[q]
		if answered {
			continue
		}
		if err := b.answerLike(q, needs); err != nil {
			return err
		}
	}
	return nil
}

// answerLike answers a query, and those of the others that one statement can answer with it.
func (b *Batch) answerLike(q rules.Query, needs []rules.Query) error {
	switch q := q.(type) {
	case rules.RunByID:
		return b.answerByID(ofType[rules.RunByID](needs))
	case rules.RunsIn:
		queries := byJob(b, needs, func(o rules.RunsIn) (int64, bool) { return o.JobID, o.Phases == q.Phases })
		ids, err := b.LiveIDs(slices.Collect(maps.Keys(queries)), q.Phases)
		return answerRuns(b, queries, ids, err)
	case rules.FirstRuns:
		return b.answerFirst(q.Phase, needs)
	case rules.ExpiredRuns:
		return b.answerExpired(q.By, needs)
	case rules.LastRewoundRun:
		return b.answerRewound(q.To, needs)
	case rules.KeyByDigest:
		return b.answerKeys(ofType[rules.KeyByDigest](needs))
	case rules.OtherJob:
		return b.answerOtherJobs(ofType[rules.OtherJob](needs))
	case rules.CountOpen:
		return b.answerOpen(ofType[rules.CountOpen](needs))
	}
	answer, err := b.answerAlone(q)
	b.input.Answers[q] = answer
	return err
}

func (b *Batch) answerAlone(q rules.Query) (answer rules.Answer, err error) {
	var ids []int64
	switch q := q.(type) {
	case rules.Parts:
		ids, err = b.PartIDs(q.JobID, q.RunID, q.OnlyUnfinished)
	case rules.UnstartedRuns:
		ids, err = b.UnstartedIDs(q.JobID, rules.RowsPerBatch)
	case rules.QueuedDueTimes:
		ids, err = b.QueuedDueIDs(q.JobID, q.Of)
		ids = ids[max(0, len(ids)-rules.RowsPerBatch):]
	case rules.BackfillRuns:
		ids, err = b.BackfilledIDs(q.JobID, q.BackfillID)
	case rules.CountDue:
		answer.Number, err = b.CountDue(q.JobID, q.Phase, q.By, q.Limit)
	case rules.RunningBackfills:
		answer.IDs, err = b.RunningBackfillIDs(q.JobID)
	case rules.OpenHandlers:
		answer.Handlers, err = b.OpenHandlers(q.ExecutorID)
	case rules.StalledJobs:
		answer.Jobs, err = b.claimStalled(q)
	case rules.BackfillByID:
		answer.Backfill, err = b.readBackfill(q.ID)
	case rules.SchedulesOf:
		answer.Schedules, err = b.readSchedules(q.JobID)
	default:
		err = fmt.Errorf("no answer to %#v", q)
	}
	if err != nil {
		return answer, err
	}
	answer.Runs, err = b.readRuns(ids)
	return answer, err
}

func ofType[Q rules.Query](needs []rules.Query) (queries []Q) {
	for _, need := range needs {
		q, is := need.(Q)
		if is {
			queries = append(queries, q)
		}
	}
	return queries
}

// byJob returns each job's first unanswered query of a type that is chosen.
func byJob[Q rules.Query](b *Batch, needs []rules.Query, choose func(Q) (jobID int64, chosen bool)) map[int64]Q {
	queries := map[int64]Q{}
	for _, q := range slices.Backward(ofType[Q](needs)) {
		_, answered := b.input.Answers[q]
		jobID, chosen := choose(q)
		if chosen && !answered {
			queries[jobID] = q
		}
	}
	return queries
}

// answerRuns reads the rows that a statement has found, unless it has failed, and gives each job's query its own.
func answerRuns[Q rules.Query](b *Batch, queries map[int64]Q, ids []int64, err error) error {
	if err != nil {
		return err
	}
	rows, err := b.readRuns(ids)
	found := map[int64][]*rules.Run{}
	for _, row := range rows {
		found[row.JobID] = append(found[row.JobID], row)
	}
	for jobID, q := range queries {
		b.input.Answers[q] = rules.Answer{Runs: found[jobID]}
	}
	return err
}

// readRuns returns rows of the locked jobs, each shard and step with its run. It reads only those that the node does not know.
func (b *Batch) readRuns(ids []int64) (rows []*rules.Run, _ error) {
	unread := slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return b.rows[id] != nil })
	known, unknown := b.engine.rowCache.recall(unread, b.locked)
	stored, err := b.Runs(unknown)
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

func (b *Batch) answerByID(queries []rules.RunByID) error {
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

func (b *Batch) answerFirst(phase rules.Phase, needs []rules.Query) error {
	queries := byJob(b, needs, func(q rules.FirstRuns) (int64, bool) { return q.JobID, q.Phase == phase })
	heads := map[int64]store.Head{}
	for jobID, q := range queries {
		heads[jobID] = store.Head{N: q.N, Of: q.Of}
	}
	ids, err := b.FirstIDs(phase, heads)
	return answerRuns(b, queries, ids, err)
}

func (b *Batch) answerExpired(by int64, needs []rules.Query) error {
	queries := byJob(b, needs, func(q rules.ExpiredRuns) (int64, bool) { return q.JobID, q.By == by })
	jobIDs := slices.Collect(maps.Keys(queries))
	ids, err := b.ExpiredIDs(jobIDs, by, rules.RowsPerBatch)
	if err := answerRuns(b, queries, ids, err); err != nil {
		return err
	}
	timers, err := b.NextTimers(jobIDs, by)
	for jobID, q := range queries {
		next := cmp.Or(timers[jobID], rules.Never)
		if len(ids) >= rules.RowsPerBatch {
			next = by
		}
		b.input.Answers[q] = rules.Answer{Runs: b.input.Answers[q].Runs, Number: next}
	}
	return err
}

func (b *Batch) answerRewound(to int64, needs []rules.Query) error {
	queries := byJob(b, needs, func(q rules.LastRewoundRun) (int64, bool) { return q.JobID, q.To == to })
	from := to
	for _, q := range queries {
		from = min(from, q.From)
	}
	last, err := b.LastFreedDueTimes(slices.Collect(maps.Keys(queries)), from, to)
	for jobID, q := range queries {
		b.input.Answers[q] = rules.Answer{Number: last[jobID]}
	}
	return err
}

func (b *Batch) answerKeys(queries []rules.KeyByDigest) error {
	digests := make([]string, len(queries))
	for n, q := range queries {
		digests[n] = q.Digest
		b.input.Answers[q] = rules.Answer{}
	}
	keys, err := b.TriggerKeys(digests)
	for _, key := range keys {
		b.input.Answers[rules.KeyByDigest{Digest: key.Digest}] = rules.Answer{Key: &key}
	}
	return err
}

// answerOtherJobs takes no lock.
func (b *Batch) answerOtherJobs(queries []rules.OtherJob) error {
	jobIDs := make([]int64, len(queries))
	for n, q := range queries {
		jobIDs[n] = q.JobID
		b.input.Answers[q] = rules.Answer{}
	}
	states, err := b.JobStates(jobIDs)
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
func (b *Batch) answerOpen(queries []rules.CountOpen) error {
	slices.SortFunc(queries, func(x, y rules.CountOpen) int { return cmp.Compare(x.ExecutorID, y.ExecutorID) })
	for _, q := range queries {
		open, err := b.LockRunning(q.ExecutorID)
		if err != nil {
			return err
		}
		b.input.Answers[q] = rules.Answer{Number: open}
	}
	return nil
}

func (b *Batch) claimStalled(q rules.StalledJobs) (jobs []*rules.Job, _ error) {
	states, err := b.ClaimStalled(q.ExecutorID, rules.Never, q.Limit)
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

func (b *Batch) readBackfill(id int64) (*rules.StoredBackfill, error) {
	rows, err := b.Backfills([]int64{id})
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
