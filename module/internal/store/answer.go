package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// Answer adds to answers what the rules have asked for. Queries of one kind share their statements.
// It finds only the ids of runs, and has readRuns read them, since the node may remember the rows.
func (c *Conn) Answer(needs []rules.Query, answers map[rules.Query]rules.Answer, readRuns func(ids []int64) ([]*rules.Run, error)) error {
	a := answering{c, answers, readRuns}
	for _, q := range needs {
		_, answered := answers[q]
		if answered {
			continue
		}
		if err := a.answerLike(q, needs); err != nil {
			return err
		}
	}
	return nil
}

type answering struct {
	*Conn
	answers  map[rules.Query]rules.Answer
	readRuns func(ids []int64) ([]*rules.Run, error)
}

// answerLike answers a query, and those of the others that one statement can answer with it.
func (a *answering) answerLike(q rules.Query, needs []rules.Query) error {
	switch q := q.(type) {
	case rules.RunsIn:
		queries := byJob(a, needs, func(o rules.RunsIn) (int64, bool) { return o.JobID, o.Phases == q.Phases })
		ids, err := a.LiveIDs(slices.Collect(maps.Keys(queries)), q.Phases)
		return answerRuns(a, queries, ids, err)
	case rules.FirstRuns:
		return a.answerFirst(q.Phase, needs)
	case rules.ExpiredRuns:
		return a.answerExpired(q.By, needs)
	case rules.LastRewoundRun:
		return a.answerRewound(q.To, needs)
	case rules.KeyByDigest:
		return a.answerKeys(rules.OfType[rules.KeyByDigest](needs))
	}
	answer, err := a.answerAlone(q)
	a.answers[q] = answer
	return err
}

func (a *answering) answerAlone(q rules.Query) (answer rules.Answer, err error) {
	var ids []int64
	switch q := q.(type) {
	case rules.Parts:
		ids, err = a.PartIDs(q.JobID, q.RunID, q.OnlyUnfinished)
	case rules.UnstartedRuns:
		ids, err = a.UnstartedIDs(q.JobID, rules.RowsPerBatch)
	case rules.QueuedDueTimes:
		ids, err = a.QueuedDueIDs(q.JobID, q.Of)
		ids = ids[max(0, len(ids)-rules.RowsPerBatch):]
	case rules.BackfillRuns:
		ids, err = a.BackfilledIDs(q.JobID, q.BackfillID)
	case rules.CountDue:
		answer.Number, err = a.CountDue(q.JobID, q.Phase, q.By, q.Limit)
	case rules.RunningBackfills:
		answer.IDs, err = a.RunningBackfillIDs(q.JobID)
	case rules.OpenHandlers:
		answer.Handlers, err = a.OpenHandlers(q.ExecutorID)
	default:
		err = fmt.Errorf("no answer to %#v", q)
	}
	if err != nil {
		return answer, err
	}
	answer.Runs, err = a.readRuns(ids)
	return answer, err
}

// byJob returns each job's first unanswered query of a type that is chosen.
func byJob[Q rules.Query](a *answering, needs []rules.Query, choose func(Q) (jobID int64, chosen bool)) map[int64]Q {
	queries := map[int64]Q{}
	for _, q := range slices.Backward(rules.OfType[Q](needs)) {
		_, answered := a.answers[q]
		jobID, chosen := choose(q)
		if chosen && !answered {
			queries[jobID] = q
		}
	}
	return queries
}

// answerRuns reads the rows that a statement has found, unless it has failed, and gives each job's query its own.
func answerRuns[Q rules.Query](a *answering, queries map[int64]Q, ids []int64, err error) error {
	if err != nil {
		return err
	}
	rows, err := a.readRuns(ids)
	found := map[int64][]*rules.Run{}
	for _, row := range rows {
		found[row.JobID] = append(found[row.JobID], row)
	}
	for jobID, q := range queries {
		a.answers[q] = rules.Answer{Runs: found[jobID]}
	}
	return err
}

func (a *answering) answerFirst(phase rules.Phase, needs []rules.Query) error {
	queries := byJob(a, needs, func(q rules.FirstRuns) (int64, bool) { return q.JobID, q.Phase == phase })
	heads := map[int64]Head{}
	for jobID, q := range queries {
		heads[jobID] = Head{N: q.N, Of: q.Of}
	}
	ids, err := a.FirstIDs(phase, heads)
	return answerRuns(a, queries, ids, err)
}

func (a *answering) answerExpired(by int64, needs []rules.Query) error {
	queries := byJob(a, needs, func(q rules.ExpiredRuns) (int64, bool) { return q.JobID, q.By == by })
	jobIDs := slices.Collect(maps.Keys(queries))
	ids, err := a.ExpiredIDs(jobIDs, by, rules.RowsPerBatch)
	if err := answerRuns(a, queries, ids, err); err != nil {
		return err
	}
	timers, err := a.NextTimers(jobIDs, by)
	for jobID, q := range queries {
		next := cmp.Or(timers[jobID], rules.Never)
		if len(ids) >= rules.RowsPerBatch {
			next = by
		}
		a.answers[q] = rules.Answer{Runs: a.answers[q].Runs, Number: next}
	}
	return err
}

func (a *answering) answerRewound(to int64, needs []rules.Query) error {
	queries := byJob(a, needs, func(q rules.LastRewoundRun) (int64, bool) { return q.JobID, q.To == to })
	from := to
	for _, q := range queries {
		from = min(from, q.From)
	}
	last, err := a.LastFreedDueTimes(slices.Collect(maps.Keys(queries)), from, to)
	for jobID, q := range queries {
		a.answers[q] = rules.Answer{Number: last[jobID]}
	}
	return err
}

func (a *answering) answerKeys(queries []rules.KeyByDigest) error {
	digests := make([]string, len(queries))
	for n, q := range queries {
		digests[n] = q.Digest
		a.answers[q] = rules.Answer{}
	}
	keys, err := a.TriggerKeys(digests)
	for _, key := range keys {
		a.answers[rules.KeyByDigest{Digest: key.Digest}] = rules.Answer{Key: &key}
	}
	return err
}
