package client

import (
	"context"
	"time"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/job"
)

// CreateExecutor implements [job.API].
func (c *Client) CreateExecutor(ctx context.Context, e job.Executor) error {
	_, err := call(ctx, c, once, (*node).CreateExecutor, &belfryv1.CreateExecutorRequest{Executor: convert.ExecutorToProto(e)})
	return err
}

// UpdateExecutor implements [job.API].
func (c *Client) UpdateExecutor(ctx context.Context, e job.Executor) error {
	_, err := call(ctx, c, repeatable, (*node).UpdateExecutor, &belfryv1.UpdateExecutorRequest{Executor: convert.ExecutorToProto(e)})
	return err
}

// DeleteExecutor implements [job.API].
func (c *Client) DeleteExecutor(ctx context.Context, name string) error {
	_, err := call(ctx, c, once, (*node).DeleteExecutor, &belfryv1.DeleteExecutorRequest{Name: name})
	return err
}

// ListExecutors implements [job.API].
func (c *Client) ListExecutors(ctx context.Context) ([]job.ExecutorInfo, error) {
	res, err := call(ctx, c, repeatable, (*node).ListExecutors, &belfryv1.ListExecutorsRequest{})
	return convert.Each(res.GetExecutors(), convert.ExecutorInfoFromProto), err
}

// DrainInstance implements [job.API].
func (c *Client) DrainInstance(ctx context.Context, instanceID int64, drain bool) error {
	_, err := call(ctx, c, repeatable, (*node).DrainInstance, &belfryv1.DrainInstanceRequest{InstanceId: instanceID, Drain: drain})
	return err
}

// ListNodes implements [job.API].
func (c *Client) ListNodes(ctx context.Context) ([]job.NodeInfo, error) {
	res, err := call(ctx, c, repeatable, (*node).ListNodes, &belfryv1.ListNodesRequest{})
	return convert.Each(res.GetNodes(), convert.NodeFromProto), err
}

// SendTestAlert implements [job.API].
func (c *Client) SendTestAlert(ctx context.Context, channel string) error {
	_, err := call(ctx, c, once, (*node).SendTestAlert, &belfryv1.SendTestAlertRequest{Channel: channel})
	return err
}

// AcceptClock implements [job.API].
func (c *Client) AcceptClock(ctx context.Context) (time.Duration, error) {
	res, err := call(ctx, c, repeatable, (*node).AcceptClock, &belfryv1.AcceptClockRequest{})
	return res.GetLeap().AsDuration(), err
}
