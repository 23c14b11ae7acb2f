// Package runs has the use cases for runs: triggering, reading, cancelling and rerunning them, backfills and the overview.
package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/paging"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// API is the part of job.API that works on runs. The methods are documented there.
type API struct{ Caller access.Caller }

// findRun returns an error if there is none. Shards have rows too, but are not runs.
func findRun(db *store.Conn, id int64) (*rules.Run, error) {
	rows, err := db.Runs([]int64{id})
	if err != nil || len(rows) == 0 || rows[0].ParentID != 0 {
		return nil, cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no run %d; it may have been purged", id))
	}
	return rows[0], nil
}

// findOrReceiveRun is findRun that also finds a run which the host has committed, and no node has made yet.
func findOrReceiveRun(ctx context.Context, c *access.Call, id int64) (run *rules.Run, scope job.Scope, _ error) {
	for {
		addressee, err := store.Get(ctx, c.Engine.Store, func(db *store.Conn) (addressee int64, err error) {
			run, err = findRun(db, id)
			if errors.Is(err, job.ErrNotFound) {
				addressee, err = db.Addressee(id)
				if addressee != 0 || err != nil {
					return addressee, err
				}
				run, err = findRun(db, id) // it may have been made between the two queries
			}
			if err != nil {
				return 0, err
			}
			ref, err := nameOf(db, run.JobID)
			scope = job.Scope(ref)
			return 0, err
		})
		if err != nil || addressee == 0 {
			return run, scope, err
		}
		taken, err := c.Engine.Receive(ctx, addressee)
		if err != nil {
			return nil, scope, err
		}
		if taken == 0 { // another node is at it, or only another can read the job
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// nameOf returns the zero Ref for a job that has just been purged, which only the widest scope covers.
func nameOf(db *store.Conn, jobID int64) (job.Ref, error) {
	names, err := db.JobNames([]int64{jobID})
	if len(names) == 0 {
		return job.Ref{}, err
	}
	return catalog.RefOf(names[0]), nil
}

// authorizeRun returns a run and its job's scope, if the caller has the permission.
// For MayRead, having started the run and still being allowed to will do.
func authorizeRun(ctx context.Context, c *access.Call, id int64, p job.Permission) (*rules.Run, job.Scope, error) {
	run, scope, err := findOrReceiveRun(ctx, c, id)
	if err != nil {
		return nil, scope, err
	}
	allowed, err := c.Allowed(ctx, scope, p)
	if !allowed && err == nil && p == job.MayRead && run.Actor == c.User.Subject() {
		allowed, err = c.Allowed(ctx, scope, job.MayTrigger)
	}
	if !allowed {
		return nil, scope, cmp.Or(err, c.DeniedByID(p, "run", id))
	}
	return run, scope, nil
}

func (a API) GetRun(ctx context.Context, id int64) (job.RunInfo, error) {
	return access.Query(ctx, a.Caller, func(c *access.Call) (job.RunInfo, error) { return getRun(ctx, c, id) })
}

func getRun(ctx context.Context, c *access.Call, id int64) (job.RunInfo, error) {
	run, _, err := authorizeRun(ctx, c, id, job.MayRead)
	if err != nil {
		return job.RunInfo{}, err
	}
	return store.Get(ctx, c.Engine.Store, func(db *store.Conn) (job.RunInfo, error) { return describeInFull(db, run) })
}

// WaitRun asks the database, as the run may end on any node. It asks less often as time goes by.
func (a API) WaitRun(ctx context.Context, id int64) (job.RunInfo, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) (job.RunInfo, error) {
		run, _, err := authorizeRun(ctx, c, id, job.MayRead)
		for began := time.Now(); err == nil && !run.State.Final(); {
			select {
			case <-ctx.Done():
				return job.RunInfo{}, ctx.Err()
			case <-time.After(min(2*time.Millisecond+time.Since(began)/4, 200*time.Millisecond)):
			}
			if !c.Running() {
				return job.RunInfo{}, service.ErrNotRunning()
			}
			run, err = store.Get(ctx, c.Engine.Store, func(db *store.Conn) (*rules.Run, error) { return findRun(db, id) })
		}
		if err != nil {
			return job.RunInfo{}, err
		}
		return a.GetRun(ctx, id) // the caller's roles may have changed meanwhile
	})
}

// changeRun acts on a run, and then returns it: all of it if the caller may read it, and otherwise only its state.
func (a API) changeRun(ctx context.Context, id int64, p job.Permission, change func(*access.Call, *rules.Run, job.Scope) error) (job.RunInfo, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) (info job.RunInfo, _ error) {
		run, scope, err := authorizeRun(ctx, c, id, p)
		if err != nil {
			return info, err
		}
		if err := change(c, run, scope); err != nil {
			return info, err
		}
		info, err = budget.Reply(ctx, func() (job.RunInfo, error) { return getRun(ctx, c, id) })
		if !errors.Is(err, job.ErrDenied) {
			return info, err
		}
		run, _, err = findOrReceiveRun(ctx, c, id)
		if err != nil {
			return info, err
		}
		return job.RunInfo{ID: id, State: run.State}, nil
	})
}

func (a API) Rerun(ctx context.Context, id int64, part job.RerunPart) (job.RunInfo, error) {
	return a.changeRun(ctx, id, job.MayRerun, func(c *access.Call, run *rules.Run, scope job.Scope) error {
		if err := check.Choice("part", cmp.Or(part, "(none)"), job.RerunWhole, job.RerunFailed); err != nil {
			return err
		}
		redo := map[job.RerunPart]rules.Redo{job.RerunWhole: rules.RedoWhole, job.RerunFailed: rules.RedoFailed}[part]
		return c.Engine.Edit(ctx, func(b *engine.Batch) error {
			b.Audit(c.AuditEntry("run.rerun", strconv.FormatInt(id, 10), scope, fmt.Sprintf(`{"state":%q}`, run.State), fmt.Sprintf(`{"part":%q}`, part)))
			return b.Add(run.JobID, rules.Rerun{RunID: id, Redo: redo, Cause: c.Cause()})
		})
	})
}

func (a API) ListRuns(ctx context.Context, q job.RunQuery) ([]job.RunInfo, string, error) {
	return access.QueryPage(ctx, a.Caller, func(c *access.Call) (p paging.Page[job.RunInfo], err error) {
		size, before, err := paging.Open[[2]int64](q.Page)
		if err != nil {
			return p, err
		}
		keys, err := Keys(ctx, c, q, before, size+1)
		if err != nil {
			return p, err
		}
		err = c.Read(ctx, func(db *store.Conn) error {
			split := func(k store.RunKey) (int64, [2]int64) { return k.ID, [2]int64{k.ScheduledAt, k.ID} }
			rows, next, err := paging.Rows(keys, size, 0, split, db.RunSizes, db.ListRuns)
			if err != nil {
				return err
			}
			p.Next = next
			p.Items, err = Describe(db, rows, false)
			return err
		})
		return p, err
	})
}

// Keys returns the keys of the runs that a query selects and the caller may see, from before a scheduled time and id.
func Keys(ctx context.Context, c *access.Call, q job.RunQuery, before [2]int64, limit int) (keys []store.RunKey, err error) {
	scope := job.Scope{Executor: q.Executor, Job: q.Job}
	err = cmp.Or(check.Scope(scope), check.Choice("state", q.State,
		job.Waiting, job.Running, job.Succeeded, job.Failed, job.TimedOut, job.Cancelled, job.Lost, job.Skipped, job.Missed))
	filter := store.RunFilter{Actor: c.User.Subject(), State: q.State, BeforeAt: before[0], BeforeID: before[1], Limit: limit}
	filter.From, filter.To = service.Millis(q.From), service.Millis(q.To)
	if err == nil {
		filter.All, err = c.AllowedScopes(ctx, scope, job.MayRead)
	}
	if err == nil && !filter.All.Covers(store.KeyScope(scope)) {
		filter.Own, err = c.AllowedScopes(ctx, scope, job.MayTrigger)
	}
	if err != nil || len(filter.All)+len(filter.Own) == 0 {
		return nil, cmp.Or(err, c.Require(ctx, scope, job.MayRead))
	}
	return store.Get(ctx, c.Engine.Store, func(db *store.Conn) ([]store.RunKey, error) {
		if err := catalog.CheckExists(db, scope); err != nil {
			return nil, err
		}
		return db.RunKeys(filter)
	})
}

func (a API) ReadLog(ctx context.Context, q job.LogQuery) (job.LogPage, error) {
	return access.Query(ctx, a.Caller, func(c *access.Call) (job.LogPage, error) {
		// The run is read before its log: whatever it logged came before its end.
		run, _, err := authorizeRun(ctx, c, q.RunID, job.MayRead)
		if err != nil {
			return job.LogPage{}, err
		}
		attempts, err := store.Get(ctx, c.Engine.Store, func(db *store.Conn) ([]attempt, error) { return attemptsOf(db, run, detail{}) })
		if err != nil {
			return job.LogPage{}, err
		}
		page, err := c.Logs.Read(ctx, run.ExecutorID, attempts, q.Token)
		page.Complete = page.Complete && run.Phase == rules.Done
		return page, err
	})
}
