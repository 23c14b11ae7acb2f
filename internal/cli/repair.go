package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/job"
)

type rerunCommand struct {
	runArgument
	Failed bool `help:"Leave out the shards and steps that have succeeded."`
	waitFlag
}

func (rerunCommand) Help() string {
	return `The run keeps its id, its scheduled time and its earlier attempts.

    belfry rerun 1042 --failed --wait`
}

func (c rerunCommand) Run(ctx context.Context, api job.API, s Streams) error {
	part := job.RerunWhole
	if c.Failed {
		part = job.RerunFailed
	}
	run, err := api.Rerun(ctx, c.ID, part)
	if err := s.done(err, "%d", run.ID); err != nil || !c.Wait {
		return err
	}
	return awaitRun(ctx, api, s, run.ID)
}

type backfillCommand struct {
	jobArgument
	From     job.Moment `required:"" placeholder:"TIME" help:"The start of the range."`
	To       job.Moment `required:"" placeholder:"TIME" help:"The end of the range, which is left out."`
	Parallel int        `default:"1" help:"The most runs at once, as far as the job's overlap rule lets them."`
	DryRun   bool       `xor:"wait" help:"Print the due times, and run nothing."`
	Wait     bool       `xor:"wait" help:"Show progress until the end, and exit 0 only if every run succeeded."`
}

func (backfillCommand) Help() string {
	return `Times are RFC 3339, or dates or times of day in each schedule's zone. The backfill goes on if --wait is interrupted.

    belfry backfill billing/close-day --from 2026-03-01 --to 2026-04-01 --dry-run
    belfry backfill billing/close-day --from 2026-03-01 --to 2026-04-01 --parallel 4 --wait`
}

func (c backfillCommand) Run(ctx context.Context, api job.API, s Streams) error {
	request := job.Backfill{Job: c.Job.ref, From: c.From, To: c.To, Parallel: c.Parallel}
	if c.DryRun {
		return preview(ctx, api, s, request)
	}
	b, err := api.StartBackfill(ctx, request)
	if err := s.done(err, "%d", b.ID); err != nil || !c.Wait {
		return err
	}
	if b, err = awaitBackfill(ctx, api, s, b); err != nil {
		return fmt.Errorf("backfill %d may still go on: %w", b.ID, err)
	}
	if b.State != job.Succeeded {
		return errors.New(describeBackfill(b))
	}
	s.notef("%s", describeBackfill(b))
	return nil
}

func preview(ctx context.Context, api job.API, s Streams, request job.Backfill) error {
	times, err := api.PreviewBackfill(ctx, request)
	if err != nil {
		return err
	}
	for _, t := range times {
		if err := s.linef("%s", t.Format(time.RFC3339Nano)); err != nil {
			return err
		}
	}
	s.notef("runs that would be made: %d", len(times))
	return nil
}

// awaitBackfill notes each change of progress. Like waiting for a run, it outlasts an outage of up to a minute.
func awaitBackfill(ctx context.Context, api job.API, s Streams, b job.BackfillInfo) (job.BackfillInfo, error) {
	began := time.Now()
	for noted, answered := "", time.Now(); !b.State.Final(); {
		if line := describeBackfill(b); line != noted {
			noted = line
			s.notef("%s", line)
		}
		pause := min(10*time.Millisecond+time.Since(began)/2, 500*time.Millisecond)
		if err := wait.Sleep(ctx, pause); err != nil {
			return b, err
		}
		if latest, err := api.GetBackfill(ctx, b.ID); err == nil {
			b, answered = latest, time.Now()
		} else if !errors.Is(err, job.ErrUnavailable) || time.Since(answered) > time.Minute {
			return b, err
		}
	}
	return b, nil
}

func describeBackfill(b job.BackfillInfo) string {
	return fmt.Sprintf("backfill %d %s: %s", b.ID, b.State, describeProgress(b.Progress))
}

type backfillsCommand struct {
	List   listBackfillsCommand  `cmd:"" default:"withargs" help:"List a job's backfills, newest first."`
	Cancel cancelBackfillCommand `cmd:"" help:"Make no more of a backfill's runs, and cancel those that have not ended."`
}

type listBackfillsCommand struct {
	jobArgument
	jsonFlag
}

func (c listBackfillsCommand) Run(ctx context.Context, api job.API, s Streams) error {
	all, err := api.ListBackfills(ctx, c.Job.ref)
	if err != nil {
		return err
	}
	return list(s, c.jsonFlag, all, "BACKFILL STATE FIRST LAST PARALLEL ACTOR PROGRESS", func(b job.BackfillInfo) [][]string {
		return [][]string{{number(b.ID), string(b.State), formatTime(b.First), formatTime(b.Last), number(b.Parallel), string(b.Actor), describeProgress(b.Progress)}}
	})
}

type cancelBackfillCommand struct {
	ID int64 `arg:"" name:"backfill" help:"The backfill's id."`
}

func (c cancelBackfillCommand) Run(ctx context.Context, api job.API, s Streams) error {
	b, err := api.CancelBackfill(ctx, c.ID)
	if err == nil && b.State.Final() && b.State != job.Cancelled {
		return s.linef("backfill %d had already ended: %s", b.ID, b.State)
	}
	return s.done(err, "cancelled backfill %d", b.ID)
}
