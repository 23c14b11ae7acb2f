package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belfryhq/belfry/internal/listing"
	"github.com/belfryhq/belfry/module/job"
)

// wholeResult keeps a script that reads the output from taking part of a result for all of it.
func wholeResult(run job.RunInfo) string {
	if run.State == job.Succeeded && run.CutReason != "" {
		return "its result is not whole: " + run.CutReason
	}
	return run.Result
}

func outcome(run job.RunInfo) string {
	text := cmp.Or(run.Reason, wholeResult(run))
	if run.Count > 1 {
		return fmt.Sprintf("%d due times: %s", run.Count, text)
	}
	return text
}

type runsCommand struct {
	Job   jobName   `placeholder:"EXECUTOR/JOB" help:"List only this job's runs."`
	State job.State `placeholder:"STATE" help:"One of waiting, running, succeeded, failed, timed_out, cancelled, lost, skipped and missed."`
	pageFlags
}

func (runsCommand) Help() string {
	return `For example:

    belfry runs --state failed
    belfry runs --job billing/close-day --limit 5000 --json`
}

func (c runsCommand) Run(ctx context.Context, api job.API, s Streams) error {
	fetch := func(page job.Page) ([]job.RunInfo, string, error) {
		return api.ListRuns(ctx, job.RunQuery{Executor: c.Job.ref.Executor, Job: c.Job.ref.Job, State: c.State, Page: page})
	}
	return listPages(s, c.pageFlags, fetch, "RUN JOB STATE CAUSE SCHEDULED TOOK RESULT", func(r job.RunInfo) [][]string {
		return [][]string{{
			number(r.ID), r.Executor + "/" + r.Job, string(r.State), string(r.Cause),
			formatTime(r.ScheduledAt), elapsed(r.StartedAt, r.EndedAt), truncate(outcome(r)),
		}}
	})
}

type runCommand struct {
	runArgument
	jsonFlag
}

func (c runCommand) Run(ctx context.Context, api job.API, s Streams) error {
	run, err := api.GetRun(ctx, c.ID)
	if err == nil && run.Shortened && len(run.Steps) == 0 {
		run.Attempts, err = listing.All(func(p job.Page) ([]job.AttemptInfo, string, error) { return api.ListAttempts(ctx, c.ID, p) })
		run.Shortened = false
	}
	if err != nil {
		return err
	}
	if c.JSON {
		return jsonLines(s.Out, run)
	}
	err = keyValueTable(s.Out, [][]string{
		{"Run", number(run.ID)},
		{"Job", run.Executor + "/" + run.Job},
		{"State", string(run.State)},
		{"Reason", run.Reason},
		{"Due times", choose(run.Count > 1, number(run.Count), "")},
		{"Cause", string(run.Cause)},
		{"Origin", choose(run.Origin == 0, "", choose(run.Cause == job.CauseBackfill, "backfill ", "run ")+number(run.Origin))},
		{"Actor", string(run.Actor)},
		{"Scheduled", formatTime(run.ScheduledAt)},
		{"Started", formatTime(run.StartedAt)},
		{"Ended", formatTime(run.EndedAt)},
		{"Params", run.Params},
		{"Progress", describeProgress(run.Progress)},
		{"Result", wholeResult(run)},
	})
	if err != nil {
		return err
	}
	err = section(s, run.Steps, "STEP JOB AFTER STATE RUN RESULT", func(step job.StepInfo) [][]string {
		return [][]string{{step.Name, step.Job, truncate(commas(step.After)), string(step.State), choose(step.RunID == 0, "", number(step.RunID)), truncate(step.Result)}}
	})
	if err != nil {
		return err
	}
	return section(s, run.Attempts, "SHARD ATTEMPT STATE INSTANCE STARTED TOOK RESULT", func(a job.AttemptInfo) [][]string {
		result := truncate(a.Result)
		if a.LateResult != "" {
			result += " (late result: " + truncate(a.LateResult) + ")"
		}
		return [][]string{{number(a.Shard), number(a.Number), string(a.State), a.Instance, formatTime(a.StartedAt), elapsed(a.StartedAt, a.EndedAt), result}}
	})
}

func describeProgress(p job.Progress) string {
	if p == (job.Progress{}) {
		return ""
	}
	return fmt.Sprintf("%d succeeded, %d failed", p.Succeeded, p.Failed) + choose(p.Total > 0, " of "+number(p.Total), "")
}
