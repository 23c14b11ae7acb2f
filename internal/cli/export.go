package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/module/jobfile"
)

type exportCommand struct{}

func (exportCommand) Help() string {
	return `Tokens, secret headers and jobs declared in code are left out. Applying the result to the same installation changes nothing. In another, paused jobs start paused. Jobs that it would treat differently are named on standard error.

    belfry export > jobs.yaml`
}

func (exportCommand) Run(ctx context.Context, api job.API, s Streams) error {
	// Jobs are read first, so that the executors and calendars that they need exist by the later reads.
	jobs, err := allJobs(ctx, api, "")
	if err != nil {
		return err
	}
	definitions, inCode := map[string][]job.Definition{}, 0
	for _, j := range jobs {
		if j.Source == job.SourceCode {
			inCode++
			continue
		}
		counts := slices.ContainsFunc(j.Definition.Schedules, func(s job.Schedule) bool { return s.Times > 0 })
		d, err := j.Export()
		if err != nil {
			return err
		}
		definitions[j.Executor] = append(definitions[j.Executor], d)
		if slices.ContainsFunc(j.Definition.Schedules, isOver) {
			s.notef(`%s/%s: in another installation, a schedule whose "at" or "end" has passed would refuse the whole file`, j.Executor, j.Definition.Name)
		} else if counts {
			s.notef(`%s/%s: in another installation it starts paused, as its "times" would count from zero again`, j.Executor, j.Definition.Name)
		}
	}
	var manifest job.Manifest
	if manifest.Calendars, err = api.ListCalendars(ctx); err != nil {
		return err
	}
	for _, c := range manifest.Calendars {
		if c.Unreadable != "" {
			return errors.New(c.Unreadable)
		}
	}
	executors, err := api.ListExecutors(ctx)
	if err != nil {
		return err
	}
	for _, e := range executors {
		if e.Unreadable != "" {
			return errors.New(e.Unreadable)
		}
		e.Executor.Jobs = definitions[e.Executor.Name]
		manifest.Executors = append(manifest.Executors, e.Executor)
	}
	data, err := jobfile.Format(manifest)
	if err != nil {
		return err
	}
	if inCode > 0 {
		s.notef("jobs declared in code are left out: %d", inCode)
	}
	_, err = s.Out.Write(data)
	return err
}

func isOver(s job.Schedule) bool {
	zone, err := time.LoadLocation(s.Zone)
	if err != nil {
		zone = time.UTC
	}
	last, err := cmp.Or(s.At, s.End).In(zone)
	if wholeDay := s.At == "" && len(s.End) == len(time.DateOnly); wholeDay {
		last = last.AddDate(0, 0, 1)
	}
	return err == nil && last.Before(time.Now())
}
