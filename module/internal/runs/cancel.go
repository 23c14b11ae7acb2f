package runs

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// CancelRuns takes the runs that there are when it begins, so that it ends however fast new ones come.
func (a API) CancelRuns(ctx context.Context, q job.CancelQuery) (int64, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) (total int64, err error) {
		if err := cmp.Or(c.RequireOnJob(ctx, q.Job, job.MayCancel), check.Choice("state", q.State, job.Waiting, job.Running)); err != nil {
			return 0, err
		}
		row, err := store.Get(ctx, c.Engine.Store, func(db *store.Conn) (*store.Job, error) { return catalog.FindJob(db, q.Job) })
		if err != nil {
			return 0, err
		}
		ids, err := c.Engine.Unfinished(ctx, row.ID)
		for err == nil && len(ids) > 0 {
			var cancelled int64
			var rest []int64
			err = c.Engine.Edit(ctx, func(b *engine.Batch) (err error) {
				cancelled, rest, err = b.CancelSome(row.ID, ids, q.State, "cancelled by "+c.DisplayName())
				if cancelled > 0 {
					became := fmt.Sprintf(`{"cancelled":%d,"state":%q}`, cancelled, cmp.Or(q.State, "any"))
					b.Audit(c.AuditEntry("job.cancel_runs", catalog.RefOf(row).String(), job.Scope(catalog.RefOf(row)), "", became))
				}
				return err
			})
			total, ids = total+cancelled, rest
		}
		return total, err
	})
}

func (a API) CancelRun(ctx context.Context, id int64) (job.RunInfo, error) {
	return a.changeRun(ctx, id, job.MayCancel, func(c *access.Call, run *store.Run, scope job.Scope) error {
		if run.State.Final() {
			return nil
		}
		return c.Engine.Edit(ctx, func(b *engine.Batch) error {
			b.Audit(c.AuditEntry("run.cancel", strconv.FormatInt(id, 10), scope, "", ""))
			return b.Cancel(run.JobID, id, "cancelled by "+c.DisplayName())
		})
	})
}

func (a API) ForceCancelRun(ctx context.Context, id int64) (job.RunInfo, error) {
	return a.changeRun(ctx, id, job.MayCancel, func(c *access.Call, run *store.Run, scope job.Scope) error {
		if run.Phase == store.Done {
			return nil
		}
		entry := c.AuditEntry("run.force_cancel", strconv.FormatInt(id, 10), scope, "", "")
		return forceCancel(ctx, c, run.JobID, id, &entry)
	})
}

// forceCancel goes on to a workflow's steps, each in a transaction of its own, since none takes the gates of two jobs.
func forceCancel(ctx context.Context, c *access.Call, jobID, runID int64, entry *store.Audit) error {
	var steps []store.Run
	err := c.Engine.Edit(ctx, func(b *engine.Batch) (err error) {
		if entry != nil {
			b.Audit(*entry)
		}
		steps, err = b.Force(jobID, runID, "cancelled by "+c.DisplayName())
		return err
	})
	for _, step := range steps {
		if err == nil {
			err = forceCancel(ctx, c, engine.StepOf(&step).JobID, step.AttemptID, nil)
		}
	}
	return err
}
