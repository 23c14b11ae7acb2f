package rpc

import (
	"context"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/job"
)

type executors struct{}

func (executors) CreateExecutor(ctx context.Context, req *belfryv1.CreateExecutorRequest) (*belfryv1.CreateExecutorResponse, error) {
	return &belfryv1.CreateExecutorResponse{}, api(ctx).CreateExecutor(ctx, convert.ExecutorFromProto(req.GetExecutor()))
}

func (executors) UpdateExecutor(ctx context.Context, req *belfryv1.UpdateExecutorRequest) (*belfryv1.UpdateExecutorResponse, error) {
	return &belfryv1.UpdateExecutorResponse{}, api(ctx).UpdateExecutor(ctx, convert.ExecutorFromProto(req.GetExecutor()))
}

func (executors) DeleteExecutor(ctx context.Context, req *belfryv1.DeleteExecutorRequest) (*belfryv1.DeleteExecutorResponse, error) {
	return &belfryv1.DeleteExecutorResponse{}, api(ctx).DeleteExecutor(ctx, req.GetName())
}

func (executors) ListExecutors(ctx context.Context, _ *belfryv1.ListExecutorsRequest) (*belfryv1.ListExecutorsResponse, error) {
	all, err := api(ctx).ListExecutors(ctx)
	return &belfryv1.ListExecutorsResponse{Executors: convert.Each(all, convert.ExecutorInfoToProto)}, err
}

func (executors) DrainInstance(ctx context.Context, req *belfryv1.DrainInstanceRequest) (*belfryv1.DrainInstanceResponse, error) {
	return &belfryv1.DrainInstanceResponse{}, api(ctx).DrainInstance(ctx, req.GetInstanceId(), req.GetDrain())
}

func (executors) ListNodes(ctx context.Context, _ *belfryv1.ListNodesRequest) (*belfryv1.ListNodesResponse, error) {
	all, err := api(ctx).ListNodes(ctx)
	return &belfryv1.ListNodesResponse{Nodes: convert.Each(all, convert.NodeToProto)}, err
}

func (executors) SendTestAlert(ctx context.Context, req *belfryv1.SendTestAlertRequest) (*belfryv1.SendTestAlertResponse, error) {
	return &belfryv1.SendTestAlertResponse{}, api(ctx).SendTestAlert(ctx, req.GetChannel())
}

func (executors) AcceptClock(ctx context.Context, _ *belfryv1.AcceptClockRequest) (*belfryv1.AcceptClockResponse, error) {
	leap, err := api(ctx).AcceptClock(ctx)
	return &belfryv1.AcceptClockResponse{Leap: convert.DurationToProto(job.Duration(leap))}, err
}
