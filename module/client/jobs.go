package client

import (
	"context"
	"time"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/job"
)

// GetOverview implements [job.API].
func (c *Client) GetOverview(ctx context.Context, q job.OverviewQuery) (job.Overview, error) {
	res, err := call(ctx, c, repeatable, (*node).GetOverview, &belfryv1.GetOverviewRequest{Executor: q.Executor, Period: convert.DurationToProto(q.Period)})
	return convert.OverviewFromProto(res), err
}

// Apply implements [job.API].
func (c *Client) Apply(ctx context.Context, m job.Manifest, options ...job.ApplyOption) ([]job.Change, error) {
	req, err := convert.ApplyToProto(m, options)
	if err != nil {
		return nil, err
	}
	res, err := call(ctx, c, repeatable, (*node).Apply, req)
	return convert.Each(res.GetChanges(), convert.ChangeFromProto), err
}

// ImportXXLJob implements [job.API].
func (c *Client) ImportXXLJob(ctx context.Context, in job.XXLImport) (job.ImportReport, error) {
	res, err := call(ctx, c, repeatable, (*node).ImportXXLJob, convert.ImportToProto(in))
	return convert.ImportReportFromProto(res), err
}

// CreateJob implements [job.API].
func (c *Client) CreateJob(ctx context.Context, executor string, d job.Definition) (job.Info, error) {
	res, err := call(ctx, c, once, (*node).CreateJob, &belfryv1.CreateJobRequest{Executor: executor, Definition: convert.DefinitionToProto(d)})
	return convert.JobFromProto(res.GetJob()), err
}

// UpdateJob implements [job.API].
func (c *Client) UpdateJob(ctx context.Context, executor string, d job.Definition, version int64) (job.Info, error) {
	res, err := call(ctx, c, once, (*node).UpdateJob, &belfryv1.UpdateJobRequest{Executor: executor, Definition: convert.DefinitionToProto(d), Version: version})
	return convert.JobFromProto(res.GetJob()), err
}

// DeleteJob implements [job.API].
func (c *Client) DeleteJob(ctx context.Context, ref job.Ref) error {
	_, err := call(ctx, c, once, (*node).DeleteJob, &belfryv1.DeleteJobRequest{Executor: ref.Executor, Job: ref.Job})
	return err
}

// GetJob implements [job.API].
func (c *Client) GetJob(ctx context.Context, ref job.Ref) (job.Info, error) {
	res, err := call(ctx, c, repeatable, (*node).GetJob, &belfryv1.GetJobRequest{Executor: ref.Executor, Job: ref.Job})
	return convert.JobFromProto(res.GetJob()), err
}

// ListJobs implements [job.API].
func (c *Client) ListJobs(ctx context.Context, q job.Query) ([]job.Info, string, error) {
	res, err := call(ctx, c, repeatable, (*node).ListJobs, convert.QueryToProto(q))
	return convert.Each(res.GetJobs(), convert.JobFromProto), res.GetNextPageToken(), err
}

// PauseJob implements [job.API].
func (c *Client) PauseJob(ctx context.Context, ref job.Ref) error {
	_, err := call(ctx, c, repeatable, (*node).PauseJob, &belfryv1.PauseJobRequest{Executor: ref.Executor, Job: ref.Job})
	return err
}

// ResumeJob implements [job.API].
func (c *Client) ResumeJob(ctx context.Context, ref job.Ref) error {
	_, err := call(ctx, c, repeatable, (*node).ResumeJob, &belfryv1.ResumeJobRequest{Executor: ref.Executor, Job: ref.Job})
	return err
}

// ListDueTimes implements [job.API]. The times have their zones' offsets, but not their names.
func (c *Client) ListDueTimes(ctx context.Context, ref job.Ref) ([]time.Time, error) {
	return dueTimes(call(ctx, c, repeatable, (*node).ListDueTimes, &belfryv1.ListDueTimesRequest{Executor: ref.Executor, Job: ref.Job}))
}

// PreviewSchedule implements [job.API]. The times have their zone's offsets, but not its name.
func (c *Client) PreviewSchedule(ctx context.Context, s job.Schedule) ([]time.Time, error) {
	return dueTimes(call(ctx, c, repeatable, (*node).PreviewSchedule, &belfryv1.PreviewScheduleRequest{Schedule: convert.ScheduleToProto(s)}))
}

func dueTimes(res interface{ GetTimes() []string }, err error) ([]time.Time, error) {
	if err != nil {
		return nil, err
	}
	return convert.DueTimesFromProto(res.GetTimes())
}

// ListScriptVersions implements [job.API].
func (c *Client) ListScriptVersions(ctx context.Context, ref job.Ref) ([]job.ScriptVersion, error) {
	return job.AllPages(func(p job.Page) ([]job.ScriptVersion, string, error) { return c.ListScriptVersionsPage(ctx, ref, p) })
}

// ListScriptVersionsPage implements [job.API].
func (c *Client) ListScriptVersionsPage(ctx context.Context, ref job.Ref, p job.Page) ([]job.ScriptVersion, string, error) {
	req := &belfryv1.ListScriptVersionsRequest{Executor: ref.Executor, Job: ref.Job, PageSize: convert.Int32(p.Size), PageToken: p.Token}
	res, err := call(ctx, c, repeatable, (*node).ListScriptVersions, req)
	return convert.Each(res.GetVersions(), convert.ScriptVersionFromProto), res.GetNextPageToken(), err
}

// ListCalendars implements [job.API].
func (c *Client) ListCalendars(ctx context.Context) ([]job.Calendar, error) {
	res, err := call(ctx, c, repeatable, (*node).ListCalendars, &belfryv1.ListCalendarsRequest{})
	return convert.Each(res.GetCalendars(), convert.CalendarFromProto), err
}

// DeleteCalendar implements [job.API].
func (c *Client) DeleteCalendar(ctx context.Context, name string) error {
	_, err := call(ctx, c, once, (*node).DeleteCalendar, &belfryv1.DeleteCalendarRequest{Name: name})
	return err
}
