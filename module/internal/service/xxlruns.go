package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// maxXXLRuns is how far a list of runs can be paged by position, which means reading all that come before.
const maxXXLRuns = 10_000

// XXLRun is a run with what XXL-JOB would list beside it.
type XXLRun struct {
	job.RunInfo
	JobID, GroupID int64
	// Address is that of its latest attempt, unless it has shards.
	Address, Handler string
}

// XXLRunQuery selects runs. Zero fields select all.
type XXLRunQuery struct {
	GroupID, JobID int64
	States         []job.State
	// From is the earliest scheduled time, and To the first that is too late.
	From, To time.Time
	XXLPage
}

// Runs returns a page of runs, newest first. Nothing counts a whole history, so seen stops at one past the page's end.
func (a XXLAdmin) Runs(ctx context.Context, q XXLRunQuery) (runs []XXLRun, seen int, err error) {
	err = a.do(ctx, func(c *call) error {
		wanted := max(q.Offset, 0) + max(q.Size, 0) + 1
		scope, err := c.groupScope(ctx, q.GroupID)
		if q.JobID > 0 {
			var ref job.Ref
			ref, err = c.jobNumbered(ctx, q.JobID, job.MayRead)
			scope, q.GroupID = job.Scope(ref), 0
		}
		if len(q.States) == 0 {
			q.States = []job.State{""}
		}
		var keys []store.RunKey
		for _, state := range q.States {
			if err != nil {
				return err
			}
			var some []store.RunKey
			query := job.RunQuery{Executor: scope.Executor, Job: scope.Job, State: state, From: q.From, To: q.To}
			some, err = c.shownRunKeys(ctx, query, min(wanted, maxXXLRuns+1))
			keys = append(keys, some...)
		}
		seen = min(len(keys), wanted)
		if err = cmp.Or(err, refuseIf(seen > maxXXLRuns && wanted > maxXXLRuns+1, "", fmt.Sprintf("a list ends after %d runs; narrow it with filterTime", maxXXLRuns))); err != nil {
			return err
		}
		slices.SortFunc(keys, store.NewestFirst)
		runs, err = budget.Reply(ctx, func() ([]XXLRun, error) {
			return c.describeXXLRuns(ctx, cutAt(keys, q.XXLPage), c.groupIDs(ctx, q.GroupID))
		})
		return err
	})
	return runs, seen, err
}

// shownRunKeys returns the first n of a list, without the runs of deleted jobs.
func (c *call) shownRunKeys(ctx context.Context, q job.RunQuery, n int) (shown []store.RunKey, _ error) {
	var before [2]int64
	for len(shown) < n {
		limit := min(max(n-len(shown), 100), 1000)
		keys, err := c.runKeys(ctx, q, before, limit)
		if err != nil {
			return nil, err
		}
		gone, err := store.Get(ctx, c.engine.Store, func(db *store.Conn) ([]int64, error) { return db.RunsOfDeletedJobs(store.IDsOfRuns(keys)) })
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			before = [2]int64{key.ScheduledAt, key.ID}
			if !slices.Contains(gone, key.ID) {
				shown = append(shown, key)
			}
		}
		if len(keys) < limit {
			break
		}
	}
	return shown[:min(len(shown), n)], nil
}

func (c *call) describeXXLRuns(ctx context.Context, keys []store.RunKey, groupID func(int64) int64) (runs []XXLRun, err error) {
	sizes, err := store.Get(ctx, c.engine.Store, func(db *store.Conn) ([]store.Size, error) { return db.RunSizes(store.IDsOfRuns(keys)) })
	if err == nil {
		err = holdXXLPage(ctx, sizes)
	}
	if err != nil {
		return nil, err
	}
	var infos []job.RunInfo
	rowOf, handlers := map[int64]*store.Run{}, map[int64]string{}
	err = c.read(ctx, func(db *store.Conn) error {
		rows, err := db.ListRuns(store.IDs(sizes))
		if err != nil {
			return err
		}
		var jobIDs []int64
		for _, row := range rows {
			rowOf[row.ID] = row
			jobIDs = append(jobIDs, row.JobID)
		}
		names, err := db.JobNames(jobIDs)
		if err != nil {
			return err
		}
		for _, row := range names {
			handlers[row.ID] = row.Handler
		}
		infos, err = describeRuns(db, rows, false)
		return err
	})
	for _, info := range infos {
		row := rowOf[info.ID]
		runs = append(runs, XXLRun{RunInfo: info, JobID: row.JobID, GroupID: groupID(row.ExecutorID), Address: row.Address, Handler: handlers[row.JobID]})
	}
	return runs, err
}
