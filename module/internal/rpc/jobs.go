package rpc

import (
	"context"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/job"
)

type jobs struct{}

func (jobs) Apply(ctx context.Context, req *belfryv1.ApplyRequest) (*belfryv1.ApplyResponse, error) {
	manifest, options := convert.ApplyFromProto(req)
	changes, err := api(ctx).Apply(ctx, manifest, options...)
	return &belfryv1.ApplyResponse{Changes: convert.Each(changes, convert.ChangeToProto)}, err
}

func (jobs) CreateJob(ctx context.Context, req *belfryv1.CreateJobRequest) (*belfryv1.CreateJobResponse, error) {
	info, err := api(ctx).CreateJob(ctx, req.GetExecutor(), convert.DefinitionFromProto(req.GetDefinition()))
	return &belfryv1.CreateJobResponse{Job: convert.JobToProto(info)}, err
}

func (jobs) UpdateJob(ctx context.Context, req *belfryv1.UpdateJobRequest) (*belfryv1.UpdateJobResponse, error) {
	info, err := api(ctx).UpdateJob(ctx, req.GetExecutor(), convert.DefinitionFromProto(req.GetDefinition()), req.GetVersion())
	return &belfryv1.UpdateJobResponse{Job: convert.JobToProto(info)}, err
}

func (jobs) DeleteJob(ctx context.Context, req *belfryv1.DeleteJobRequest) (*belfryv1.DeleteJobResponse, error) {
	return &belfryv1.DeleteJobResponse{}, api(ctx).DeleteJob(ctx, convert.RefFromProto(req))
}

func (jobs) GetJob(ctx context.Context, req *belfryv1.GetJobRequest) (*belfryv1.GetJobResponse, error) {
	info, err := api(ctx).GetJob(ctx, convert.RefFromProto(req))
	return &belfryv1.GetJobResponse{Job: convert.JobToProto(info)}, err
}

func (jobs) ListJobs(ctx context.Context, req *belfryv1.ListJobsRequest) (*belfryv1.ListJobsResponse, error) {
	page, next, err := api(ctx).ListJobs(ctx, convert.QueryFromProto(req))
	return &belfryv1.ListJobsResponse{Jobs: convert.Each(page, convert.JobToProto), NextPageToken: next}, err
}

func (jobs) PauseJob(ctx context.Context, req *belfryv1.PauseJobRequest) (*belfryv1.PauseJobResponse, error) {
	return &belfryv1.PauseJobResponse{}, api(ctx).PauseJob(ctx, convert.RefFromProto(req))
}

func (jobs) ResumeJob(ctx context.Context, req *belfryv1.ResumeJobRequest) (*belfryv1.ResumeJobResponse, error) {
	return &belfryv1.ResumeJobResponse{}, api(ctx).ResumeJob(ctx, convert.RefFromProto(req))
}

func (jobs) ListScriptVersions(ctx context.Context, req *belfryv1.ListScriptVersionsRequest) (*belfryv1.ListScriptVersionsResponse, error) {
	versions, next, err := api(ctx).ListScriptVersionsPage(ctx, convert.RefFromProto(req), job.Page{Size: int(req.GetPageSize()), Token: req.GetPageToken()})
	return &belfryv1.ListScriptVersionsResponse{Versions: convert.Each(versions, convert.ScriptVersionToProto), NextPageToken: next}, err
}

func (jobs) ListDueTimes(ctx context.Context, req *belfryv1.ListDueTimesRequest) (*belfryv1.ListDueTimesResponse, error) {
	times, err := api(ctx).ListDueTimes(ctx, convert.RefFromProto(req))
	return &belfryv1.ListDueTimesResponse{Times: convert.DueTimesToProto(times)}, err
}

func (jobs) PreviewSchedule(ctx context.Context, req *belfryv1.PreviewScheduleRequest) (*belfryv1.PreviewScheduleResponse, error) {
	times, err := api(ctx).PreviewSchedule(ctx, convert.ScheduleFromProto(req.GetSchedule()))
	return &belfryv1.PreviewScheduleResponse{Times: convert.DueTimesToProto(times)}, err
}

type overview struct{}

func (overview) GetOverview(ctx context.Context, req *belfryv1.GetOverviewRequest) (*belfryv1.GetOverviewResponse, error) {
	o, err := api(ctx).GetOverview(ctx, job.OverviewQuery{Executor: req.GetExecutor(), Period: convert.DurationFromProto(req.GetPeriod())})
	return convert.OverviewToProto(o), err
}

type calendars struct{}

func (calendars) ListCalendars(ctx context.Context, _ *belfryv1.ListCalendarsRequest) (*belfryv1.ListCalendarsResponse, error) {
	all, err := api(ctx).ListCalendars(ctx)
	return &belfryv1.ListCalendarsResponse{Calendars: convert.Each(all, convert.CalendarToProto)}, err
}

func (calendars) DeleteCalendar(ctx context.Context, req *belfryv1.DeleteCalendarRequest) (*belfryv1.DeleteCalendarResponse, error) {
	return &belfryv1.DeleteCalendarResponse{}, api(ctx).DeleteCalendar(ctx, req.GetName())
}
