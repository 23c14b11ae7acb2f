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
	"github.com/belfryhq/belfry/module/internal/rules"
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
			var replies rules.Replies
			err = c.Engine.Edit(ctx, func(b *engine.Batch) (err error) {
				replies, err = b.Do(row.ID, rules.CancelRuns{RowIDs: ids, State: q.State, Reason: rules.CancelledReason.With(c.DisplayName())})
				if len(replies.Cancelled) > 0 {
					became := fmt.Sprintf(`{"cancelled":%d,"state":%q}`, len(replies.Cancelled), cmp.Or(q.State, "any"))
					b.Audit(c.AuditEntry("job.cancel_runs", catalog.RefOf(row).String(), job.Scope(catalog.RefOf(row)), "", became))
				}
				return err
			})
			total += int64(len(replies.Cancelled))
			ids = replies.Remaining
		}
		return total, err
	})
}

func (a API) CancelRun(ctx context.Context, id int64) (job.RunInfo, error) {
	return a.changeRun(ctx, id, job.MayCancel, func(c *access.Call, run *rules.Run, scope job.Scope) error {
		if run.State.Final() {
			return nil
		}
		return c.Engine.Edit(ctx, func(b *engine.Batch) error {
			b.Audit(c.AuditEntry("run.cancel", strconv.FormatInt(id, 10), scope, "", ""))
			return b.Add(run.JobID, rules.CancelRun{RunID: id, Reason: rules.CancelledReason.With(c.DisplayName())})
		})
	})
}

func (a API) ForceCancelRun(ctx context.Context, id int64) (job.RunInfo, error) {
	return a.changeRun(ctx, id, job.MayCancel, func(c *access.Call, run *rules.Run, scope job.Scope) error {
		if run.Phase == rules.Done {
			return nil
		}
		entry := c.AuditEntry("run.force_cancel", strconv.FormatInt(id, 10), scope, "", "")
		return forceCancel(ctx, c, run.JobID, id, &entry)
	})
}

// forceCancel goes on to a workflow's steps, each in a transaction of its own, since none locks two jobs.
func forceCancel(ctx context.Context, c *access.Call, jobID, runID int64, entry *rules.Audit) error {
	var replies rules.Replies
	err := c.Engine.Edit(ctx, func(b *engine.Batch) (err error) {
		if entry != nil {
			b.Audit(*entry)
		}
		replies, err = b.Do(jobID, rules.CancelRun{RunID: runID, Reason: rules.CancelledReason.With(c.DisplayName()), Force: true})
		return err
	})
	for _, step := range replies.OpenSteps {
		if err == nil {
			err = forceCancel(ctx, c, rules.StepOf(&step).JobID, step.StepRunID, nil)
		}
	}
	return err
}
