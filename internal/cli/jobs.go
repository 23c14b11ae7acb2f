package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/belfryhq/belfry/internal/listing"
	"github.com/belfryhq/belfry/internal/wording"
	"github.com/belfryhq/belfry/module/job"
)

type jobsCommand struct {
	Executor nonEmpty `placeholder:"NAME" help:"List only this executor's jobs."`
	jsonFlag
}

func (c jobsCommand) Run(ctx context.Context, api job.API, s Streams) error {
	jobs, err := allJobs(ctx, api, string(c.Executor))
	if err != nil {
		return err
	}
	return list(s, c.jsonFlag, jobs, "JOB STATE KIND NEXT RUNNING WAITING SOURCE SCHEDULES", func(j job.Info) [][]string {
		return [][]string{{
			j.Executor + "/" + j.Definition.Name, jobState(j), jobKind(j.Definition), formatTime(j.NextAt),
			number(j.Running), number(j.Waiting), string(j.Source), describeSchedules(j.Definition),
		}}
	})
}

func allJobs(ctx context.Context, api job.API, executor string) ([]job.Info, error) {
	return listing.All(func(page job.Page) ([]job.Info, string, error) {
		return api.ListJobs(ctx, job.Query{Executor: executor, Page: page})
	})
}

func jobState(j job.Info) string {
	switch {
	case j.Retired:
		return "retired"
	case j.Paused && j.PauseReason != "":
		return "paused: " + truncate(j.PauseReason)
	}
	return choose(j.Paused, "paused", "active")
}

func jobKind(d job.Definition) string {
	switch {
	case len(d.Steps) > 0:
		return "workflow"
	case d.HTTP != nil:
		return "http"
	}
	return choose(d.Script != nil, "script", "handler")
}

func describeSchedules(d job.Definition) string {
	if len(d.Schedules) == 0 && len(d.Causes) > 0 {
		return "only by " + commas(d.Causes)
	}
	var all []string
	for _, s := range d.Schedules {
		switch {
		case s.EveryDays != 0:
			all = append(all, fmt.Sprintf("every %s (%s)", wording.EveryText(s), s.Zone))
		case s.Every != 0:
			all = append(all, "every "+wording.EveryText(s))
		case s.Dialect != "":
			all = append(all, fmt.Sprintf("%s (%s, %s)", s.Cron, s.Dialect, s.Zone))
		case s.Delay != 0:
			all = append(all, "delay "+s.Delay.String())
		default:
			all = append(all, fmt.Sprintf("%s%s (%s)", s.Cron, s.At, s.Zone))
		}
	}
	return truncate(strings.Join(all, "; "))
}

type pauseCommand struct{ jobArgument }

func (c pauseCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.PauseJob(ctx, c.Job.ref), "paused %s", c.Job.ref)
}

type resumeCommand struct{ jobArgument }

func (c resumeCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.ResumeJob(ctx, c.Job.ref), "resumed %s", c.Job.ref)
}

type scriptsCommand struct {
	jobArgument
	Show int64 `placeholder:"VERSION" xor:"format" help:"Print this version's source."`
	JSON bool  `xor:"format" help:"Print one JSON object a line."`
}

func (scriptsCommand) Help() string {
	return `For example:

    belfry scripts ops/backup
    belfry scripts ops/backup --show 3 > backup.sh`
}

func (c scriptsCommand) Run(ctx context.Context, api job.API, s Streams) error {
	versions, err := api.ListScriptVersions(ctx, c.Job.ref)
	if err != nil {
		return err
	}
	if c.Show == 0 {
		return list(s, jsonFlag{c.JSON}, versions, "VERSION SAVED LANGUAGE SOURCE", func(v job.ScriptVersion) [][]string {
			return [][]string{{number(v.Version), formatTime(v.SavedAt), string(v.Script.Language), truncate(v.Script.Source)}}
		})
	}
	for _, v := range versions {
		if v.Version == c.Show {
			return s.text(v.Script.Source)
		}
	}
	return fmt.Errorf("%s has no script of version %d", c.Job.ref, c.Show)
}

type deleteCommand struct {
	Job      deleteJobCommand      `cmd:"" help:"Cancel a job's runs and remove it with its history."`
	Executor deleteExecutorCommand `cmd:"" help:"Remove an executor that has no jobs."`
	Calendar deleteCalendarCommand `cmd:"" help:"Remove a calendar that no schedule names."`
}

type deleteJobCommand struct{ jobArgument }

func (c deleteJobCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.DeleteJob(ctx, c.Job.ref), "deleted job %s", c.Job.ref)
}

type deleteExecutorCommand struct {
	Name string `arg:"" help:"The executor."`
}

func (c deleteExecutorCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.DeleteExecutor(ctx, c.Name), "deleted executor %s", c.Name)
}

type deleteCalendarCommand struct {
	Name string `arg:"" help:"The calendar."`
}

func (c deleteCalendarCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.DeleteCalendar(ctx, c.Name), "deleted calendar %s", c.Name)
}
