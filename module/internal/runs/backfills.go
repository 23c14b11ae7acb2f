package runs

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const maxParallel = 100

// withBackfillJob checks a request, and runs fn with its job.
func withBackfillJob(ctx context.Context, c *access.Call, request job.Backfill, fn func(*engine.Batch, *store.Job) error) error {
	if err := cmp.Or(c.RequireOnJob(ctx, request.Job, job.MayRerun), check.Count("parallel", request.Parallel, maxParallel)); err != nil {
		return err
	}
	return c.Engine.Edit(ctx, func(b *engine.Batch) error {
		row, err := catalog.FindJob(b.Conn, request.Job)
		if err != nil {
			return err
		}
		return fn(b, row)
	})
}

func (a API) PreviewBackfill(ctx context.Context, request job.Backfill) ([]time.Time, error) {
	return access.Query(ctx, a.Caller, func(c *access.Call) (times []time.Time, err error) {
		err = withBackfillJob(ctx, c, request, func(b *engine.Batch, row *store.Job) error {
			replies, err := b.Do(row.ID, rules.PreviewBackfill{Backfill: request, Cause: c.Cause()})
			times = replies.DueTimes
			return err
		})
		return times, err
	})
}

func (a API) StartBackfill(ctx context.Context, request job.Backfill) (job.BackfillInfo, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) (info job.BackfillInfo, err error) {
		err = withBackfillJob(ctx, c, request, func(b *engine.Batch, row *store.Job) error {
			replies, err := b.Do(row.ID, rules.StartBackfill{Backfill: request, Cause: c.Cause(), Actor: c.User.Subject()})
			if err == nil {
				info = describeBackfill(replies.Backfill, catalog.RefOf(row))
				b.Audit(c.AuditEntry("backfill.create", strconv.FormatInt(info.ID, 10), job.Scope(catalog.RefOf(row)), "", service.JSON(info)))
			}
			return err
		})
		return info, err
	})
}

func describeBackfill(f *rules.Backfill, ref job.Ref) job.BackfillInfo {
	return job.BackfillInfo{
		ID: f.ID, Executor: ref.Executor, Job: ref.Job, Actor: f.Actor, State: f.State, First: service.Time(f.FirstAt), Last: service.Time(f.LastAt),
		Parallel: int(f.Width), Progress: job.Progress{Succeeded: f.Succeeded, Failed: f.Failed, Total: f.Total},
		CreatedAt: service.Time(f.CreatedAt), EndedAt: service.Time(f.EndedAt),
	}
}

// authorizeBackfill returns a backfill and its job's name, if the caller has one of the permissions.
func authorizeBackfill(ctx context.Context, c *access.Call, id int64, anyOf ...job.Permission) (f *rules.Backfill, ref job.Ref, err error) {
	err = c.Read(ctx, func(db *store.Conn) error {
		rows, err := db.Backfills([]int64{id})
		if len(rows) == 0 {
			return cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no backfill %d", id))
		}
		f = rows[0]
		ref, err = nameOf(db, f.JobID)
		return err
	})
	for _, p := range anyOf {
		var allowed bool
		if err == nil {
			allowed, err = c.Allowed(ctx, job.Scope(ref), p)
		}
		if allowed {
			return f, ref, nil
		}
	}
	return nil, ref, cmp.Or(err, c.DeniedByID(anyOf[0], "backfill", id))
}

func (a API) GetBackfill(ctx context.Context, id int64) (job.BackfillInfo, error) {
	return access.Query(ctx, a.Caller, func(c *access.Call) (job.BackfillInfo, error) { return getBackfill(ctx, c, id) })
}

func getBackfill(ctx context.Context, c *access.Call, id int64) (job.BackfillInfo, error) {
	f, ref, err := authorizeBackfill(ctx, c, id, job.MayRead, job.MayRerun)
	if err != nil {
		return job.BackfillInfo{}, err
	}
	return describeBackfill(f, ref), nil
}

func (a API) ListBackfills(ctx context.Context, ref job.Ref) ([]job.BackfillInfo, error) {
	return catalog.QueryJob(ctx, a.Caller, ref, func(_ *access.Call, db *store.Conn, row *store.Job) (infos []job.BackfillInfo, _ error) {
		backfills, err := db.BackfillsOf(row.ID, 100)
		for _, f := range backfills {
			infos = append(infos, describeBackfill(f, catalog.RefOf(row)))
		}
		return infos, err
	})
}

func (a API) CancelBackfill(ctx context.Context, id int64) (job.BackfillInfo, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) (job.BackfillInfo, error) {
		f, ref, err := authorizeBackfill(ctx, c, id, job.MayRerun)
		if err == nil && f.State == job.Running {
			err = c.Engine.Edit(ctx, func(b *engine.Batch) error {
				b.Audit(c.AuditEntry("backfill.cancel", strconv.FormatInt(id, 10), job.Scope(ref), "", ""))
				return b.Add(f.JobID, rules.CancelBackfill{ID: id, Reason: rules.BackfillCancelledReason.With(c.DisplayName())})
			})
		}
		if err != nil {
			return job.BackfillInfo{}, err
		}
		return getBackfill(ctx, c, id)
	})
}
