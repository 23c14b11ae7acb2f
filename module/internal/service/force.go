package service

import (
	"context"
	"strconv"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

func (a api) ForceCancelRun(ctx context.Context, id int64) (job.RunInfo, error) {
	return get(ctx, a, func(c *call) (job.RunInfo, error) {
		run, scope, err := c.openRun(ctx, id, job.MayCancel)
		if err == nil && run.Phase != store.Done {
			entry := c.entry("run.force_cancel", strconv.FormatInt(id, 10), scope, "", "")
			err = c.force(ctx, run.JobID, id, &entry)
		}
		if err != nil {
			return job.RunInfo{}, err
		}
		return c.showActedOn(ctx, id)
	})
}

// force goes on to a workflow's steps, each in a transaction of its own, since none takes the gates of two jobs.
func (c *call) force(ctx context.Context, jobID, runID int64, entry *store.Audit) error {
	var steps []store.Run
	err := c.engine.Edit(ctx, func(b *engine.Batch) (err error) {
		if entry != nil {
			b.Audit(*entry)
		}
		steps, err = b.Force(jobID, runID, "cancelled by "+c.name())
		return err
	})
	for _, step := range steps {
		if err == nil {
			err = c.force(ctx, engine.StepOf(&step).JobID, step.AttemptID, nil)
		}
	}
	return err
}
