package cli

import (
	"context"
	"errors"

	"github.com/belfryhq/belfry/module/job"
)

type cancelCommand struct {
	ID    *int64    `arg:"" optional:"" name:"run" help:"The run's id."`
	Job   jobName   `placeholder:"EXECUTOR/JOB" help:"Cancel every unfinished run of this job, delayed ones too."`
	State job.State `placeholder:"STATE" help:"With --job, cancel only the runs that are waiting, or only those that are running."`
	Force bool      `help:"Also free the run's place, even if its work has not stopped. The next run may then overlap it."`
}

func (cancelCommand) Help() string {
	return `For example:

    belfry cancel 1042
    belfry cancel 1042 --force
    belfry cancel --job billing/remind --state waiting`
}

func (c cancelCommand) Validate() error {
	byJob := c.Job != jobName{}
	switch {
	case byJob == (c.ID != nil):
		return errors.New("give either a run's id or --job")
	case !byJob && c.State != "":
		return errors.New("--state needs --job")
	case byJob && c.Force:
		return errors.New("--force needs a run's id")
	}
	return nil
}

func (c cancelCommand) Run(ctx context.Context, api job.API, s Streams) error {
	if c.ID == nil {
		count, err := api.CancelRuns(ctx, job.CancelQuery{Job: c.Job.ref, State: c.State})
		return s.done(err, "cancelled %d %s of %s", count, choose(count == 1, "run", "runs"), c.Job.ref)
	}
	if c.Force {
		run, err := api.ForceCancelRun(ctx, *c.ID)
		return s.done(err, "run %d no longer holds up its job", run.ID)
	}
	run, err := api.CancelRun(ctx, *c.ID)
	if err == nil && run.State.Final() && run.State != job.Cancelled {
		return s.linef("run %d had already ended: %s", run.ID, run.State)
	}
	return s.done(err, "cancelled run %d", run.ID)
}
