package service

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const maxParallel = 100

// onBackfill checks a request, and runs fn with its job.
func (c *call) onBackfill(ctx context.Context, request job.Backfill, fn func(*engine.Batch, *store.Job) error) error {
	if err := cmp.Or(c.needOnJob(ctx, request.Job, job.MayRerun), checkCount("parallel", request.Parallel, maxParallel)); err != nil {
		return err
	}
	return c.engine.Edit(ctx, func(b *engine.Batch) error {
		row, err := findJob(b.Conn, request.Job)
		if err != nil {
			return err
		}
		return fn(b, row)
	})
}

func (a api) PreviewBackfill(ctx context.Context, request job.Backfill) ([]time.Time, error) {
	return show(ctx, a, func(c *call) (times []time.Time, err error) {
		err = c.onBackfill(ctx, request, func(b *engine.Batch, row *store.Job) error {
			times, err = b.PreviewBackfill(row.ID, request, c.cause())
			return err
		})
		return times, err
	})
}

func (a api) StartBackfill(ctx context.Context, request job.Backfill) (job.BackfillInfo, error) {
	return get(ctx, a, func(c *call) (info job.BackfillInfo, err error) {
		err = c.onBackfill(ctx, request, func(b *engine.Batch, row *store.Job) error {
			made, err := b.StartBackfill(row.ID, request, c.cause(), c.User.Subject())
			if err == nil {
				info = describeBackfill(made, refOf(row))
				b.Audit(c.entry("backfill.create", strconv.FormatInt(info.ID, 10), job.Scope(refOf(row)), "", encode(info)))
			}
			return err
		})
		return info, err
	})
}

func describeBackfill(f *store.Backfill, ref job.Ref) job.BackfillInfo {
	return job.BackfillInfo{
		ID: f.ID, Executor: ref.Executor, Job: ref.Job, Actor: f.Actor, State: f.State, First: instant(f.FirstAt), Last: instant(f.LastAt),
		Parallel: int(f.Width), Progress: job.Progress{Succeeded: f.Succeeded, Failed: f.Failed, Total: f.Total},
		CreatedAt: instant(f.CreatedAt), EndedAt: instant(f.EndedAt),
	}
}

// openBackfill returns a backfill and its job's name, if the caller has one of the permissions.
func (c *call) openBackfill(ctx context.Context, id int64, anyOf ...job.Permission) (f *store.Backfill, ref job.Ref, err error) {
	err = c.read(ctx, func(db *store.Conn) error {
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
			allowed, err = c.may(ctx, job.Scope(ref), p)
		}
		if allowed {
			return f, ref, nil
		}
	}
	return nil, ref, cmp.Or(err, c.lacks(anyOf[0], "backfill", id))
}

func (a api) GetBackfill(ctx context.Context, id int64) (job.BackfillInfo, error) {
	return show(ctx, a, func(c *call) (job.BackfillInfo, error) { return c.getBackfill(ctx, id) })
}

func (c *call) getBackfill(ctx context.Context, id int64) (job.BackfillInfo, error) {
	f, ref, err := c.openBackfill(ctx, id, job.MayRead, job.MayRerun)
	if err != nil {
		return job.BackfillInfo{}, err
	}
	return describeBackfill(f, ref), nil
}

func (a api) ListBackfills(ctx context.Context, ref job.Ref) ([]job.BackfillInfo, error) {
	return show(ctx, a, func(c *call) (infos []job.BackfillInfo, err error) {
		if err := c.needOnJob(ctx, ref, job.MayRead); err != nil {
			return nil, err
		}
		err = c.read(ctx, func(db *store.Conn) error {
			row, err := findJob(db, ref)
			if err != nil {
				return err
			}
			backfills, err := db.BackfillsOf(row.ID, 100)
			for _, f := range backfills {
				infos = append(infos, describeBackfill(f, refOf(row)))
			}
			return err
		})
		return infos, err
	})
}

func (a api) CancelBackfill(ctx context.Context, id int64) (job.BackfillInfo, error) {
	return get(ctx, a, func(c *call) (job.BackfillInfo, error) {
		f, ref, err := c.openBackfill(ctx, id, job.MayRerun)
		if err == nil && f.State == job.Running {
			err = c.engine.Edit(ctx, func(b *engine.Batch) error {
				b.Audit(c.entry("backfill.cancel", strconv.FormatInt(id, 10), job.Scope(ref), "", ""))
				return b.CancelBackfill(f.JobID, id, "its backfill was cancelled by "+c.name())
			})
		}
		if err != nil {
			return job.BackfillInfo{}, err
		}
		return c.getBackfill(ctx, id)
	})
}
