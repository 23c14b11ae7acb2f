package service

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// CancelRuns takes the runs that there are when it begins, so that it ends however fast new ones come.
func (a api) CancelRuns(ctx context.Context, q job.CancelQuery) (int64, error) {
	return get(ctx, a, func(c *call) (total int64, err error) {
		err = cmp.Or(c.needOnJob(ctx, q.Job, job.MayCancel), checkChoice("state", q.State, job.Waiting, job.Running))
		if err != nil {
			return 0, err
		}
		row, err := store.Get(ctx, c.engine.Store, func(db *store.Conn) (*store.Job, error) { return findJob(db, q.Job) })
		if err != nil {
			return 0, err
		}
		ids, err := c.engine.Unfinished(ctx, row.ID)
		for err == nil && len(ids) > 0 {
			var cancelled int64
			var rest []int64
			err = c.engine.Edit(ctx, func(b *engine.Batch) (err error) {
				cancelled, rest, err = b.CancelSome(row.ID, ids, q.State, "cancelled by "+c.name())
				if cancelled > 0 {
					became := fmt.Sprintf(`{"cancelled":%d,"state":%q}`, cancelled, cmp.Or(q.State, "any"))
					b.Audit(c.entry("job.cancel_runs", refOf(row).String(), job.Scope(refOf(row)), "", became))
				}
				return err
			})
			total, ids = total+cancelled, rest
		}
		return total, err
	})
}
