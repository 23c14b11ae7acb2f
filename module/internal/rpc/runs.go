package rpc

import (
	"context"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/job"
)

type runs struct{}

func (runs) Trigger(ctx context.Context, req *belfryv1.TriggerRequest) (*belfryv1.TriggerResponse, error) {
	run, err := api(ctx).Trigger(ctx, convert.TriggerRequestFromProto(req))
	if wait := req.GetWait().AsDuration(); err == nil && wait > 0 {
		// The wait may be long, so it holds neither the parameters nor their share of the budget.
		req.Reset()
		run.Params, run.Result, run.Shortened = "", "", true
		budget.Of(ctx).Release()
		// The run exists, so the caller must get its id however the waiting goes.
		if later, err := await(ctx, run.ID, min(wait, longestWait)); err == nil {
			run = later
		}
	}
	return &belfryv1.TriggerResponse{Run: convert.RunToProto(run)}, err
}

func (runs) TriggerMany(ctx context.Context, req *belfryv1.TriggerManyRequest) (*belfryv1.TriggerManyResponse, error) {
	results, err := api(ctx).TriggerMany(ctx, convert.Each(req.GetTriggers(), convert.TriggerFromProto))
	return &belfryv1.TriggerManyResponse{Results: convert.Each(results, convert.TriggeredToProto)}, err
}

func (runs) GetRun(ctx context.Context, req *belfryv1.GetRunRequest) (*belfryv1.GetRunResponse, error) {
	run, err := api(ctx).GetRun(ctx, req.GetId())
	return &belfryv1.GetRunResponse{Run: convert.RunToProto(run)}, err
}

func (runs) WaitRun(ctx context.Context, req *belfryv1.WaitRunRequest) (*belfryv1.WaitRunResponse, error) {
	run, err := await(ctx, req.GetId(), pollingWait)
	return &belfryv1.WaitRunResponse{Run: convert.RunToProto(run)}, err
}

func (runs) ListRuns(ctx context.Context, req *belfryv1.ListRunsRequest) (*belfryv1.ListRunsResponse, error) {
	page, next, err := api(ctx).ListRuns(ctx, convert.RunQueryFromProto(req))
	return &belfryv1.ListRunsResponse{Runs: convert.Each(page, convert.RunToProto), NextPageToken: next}, err
}

func (runs) ListAttempts(ctx context.Context, req *belfryv1.ListAttemptsRequest) (*belfryv1.ListAttemptsResponse, error) {
	page, next, err := api(ctx).ListAttempts(ctx, req.GetRunId(), job.Page{Size: int(req.GetPageSize()), Token: req.GetPageToken()})
	return &belfryv1.ListAttemptsResponse{Attempts: convert.Each(page, convert.AttemptToProto), NextPageToken: next}, err
}

func (runs) CancelRun(ctx context.Context, req *belfryv1.CancelRunRequest) (*belfryv1.CancelRunResponse, error) {
	cancel := api(ctx).CancelRun
	if req.GetForce() {
		cancel = api(ctx).ForceCancelRun
	}
	run, err := cancel(ctx, req.GetId())
	return &belfryv1.CancelRunResponse{Run: convert.RunToProto(run)}, err
}

func (runs) CancelRuns(ctx context.Context, req *belfryv1.CancelRunsRequest) (*belfryv1.CancelRunsResponse, error) {
	count, err := api(ctx).CancelRuns(ctx, convert.CancelQueryFromProto(req))
	return &belfryv1.CancelRunsResponse{Count: count}, err
}

func (runs) ReadLog(ctx context.Context, req *belfryv1.ReadLogRequest) (*belfryv1.ReadLogResponse, error) {
	page, err := api(ctx).ReadLog(ctx, convert.LogQueryFromProto(req))
	return convert.LogPageToProto(page), err
}

func (runs) Rerun(ctx context.Context, req *belfryv1.RerunRequest) (*belfryv1.RerunResponse, error) {
	run, err := api(ctx).Rerun(ctx, req.GetId(), job.RerunPart(req.GetPart()))
	return &belfryv1.RerunResponse{Run: convert.RunToProto(run)}, err
}
