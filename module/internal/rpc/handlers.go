package rpc

import (
	"context"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/convert"
)

// These handlers do more than pass a call on, so they are not generated.

func (jobService) Apply(ctx context.Context, req *belfryv1.ApplyRequest) (*belfryv1.ApplyResponse, error) {
	manifest, options := convert.ApplyFromProto(req)
	changes, err := api(ctx).Apply(ctx, manifest, options...)
	return &belfryv1.ApplyResponse{Changes: convert.Each(changes, convert.ChangeToProto)}, err
}

func (runService) Trigger(ctx context.Context, req *belfryv1.TriggerRequest) (*belfryv1.TriggerResponse, error) {
	run, err := api(ctx).Trigger(ctx, convert.TriggerRequestFromProto(req))
	wait := req.GetWait().AsDuration()
	if err == nil && wait > 0 {
		// The wait may be long, so it holds neither the parameters nor their share of the budget.
		req.Reset()
		run.Params = ""
		run.Result = ""
		run.ResultPhrase = nil
		run.Shortened = true
		budget.Of(ctx).Release()
		// The run exists, so the caller must get its id however the waiting goes.
		later, err := await(ctx, run.ID, min(wait, longestWait))
		if err == nil {
			run = later
		}
	}
	return &belfryv1.TriggerResponse{Run: convert.RunToProto(run)}, err
}

func (runService) WaitRun(ctx context.Context, req *belfryv1.WaitRunRequest) (*belfryv1.WaitRunResponse, error) {
	run, err := await(ctx, req.GetId(), pollingWait)
	return &belfryv1.WaitRunResponse{Run: convert.RunToProto(run)}, err
}

func (runService) CancelRun(ctx context.Context, req *belfryv1.CancelRunRequest) (*belfryv1.CancelRunResponse, error) {
	cancel := api(ctx).CancelRun
	if req.GetForce() {
		cancel = api(ctx).ForceCancelRun
	}
	run, err := cancel(ctx, req.GetId())
	return &belfryv1.CancelRunResponse{Run: convert.RunToProto(run)}, err
}
