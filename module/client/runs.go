package client

import (
	"context"
	"errors"
	"slices"
	"time"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/job"
)

// Trigger implements [job.API]. Only with an idempotency key is it sent again
// when its answer is lost.
func (c *Client) Trigger(ctx context.Context, t job.Trigger) (job.RunInfo, error) {
	res, err := call(ctx, c, t.IdempotencyKey != "", (*node).Trigger, convert.TriggerRequestToProto(t))
	return convert.RunFromProto(res.GetRun()), err
}

// TriggerMany implements [job.API]. Only if every trigger has an idempotency
// key is it sent again when its answer is lost.
func (c *Client) TriggerMany(ctx context.Context, triggers []job.Trigger) ([]job.Triggered, error) {
	keyed := !slices.ContainsFunc(triggers, func(t job.Trigger) bool { return t.IdempotencyKey == "" })
	res, err := call(ctx, c, keyed, (*node).TriggerMany, &belfryv1.TriggerManyRequest{Triggers: convert.Each(triggers, convert.TriggerToProto)})
	return convert.Each(res.GetResults(), convert.TriggeredFromProto), err
}

// GetRun implements [job.API].
func (c *Client) GetRun(ctx context.Context, id int64) (job.RunInfo, error) {
	res, err := call(ctx, c, repeatable, (*node).GetRun, &belfryv1.GetRunRequest{Id: id})
	return convert.RunFromProto(res.GetRun()), err
}

// WaitRun implements [job.API]. It waits through an outage of up to a minute,
// such as a restart of the only node.
func (c *Client) WaitRun(ctx context.Context, id int64) (job.RunInfo, error) {
	answered := time.Now()
	for {
		res, err := call(ctx, c, repeatable, (*node).WaitRun, &belfryv1.WaitRunRequest{Id: id})
		run := convert.RunFromProto(res.GetRun())
		switch {
		case errors.Is(err, job.ErrUnavailable) && time.Since(answered) < time.Minute:
		case err != nil || run.State.Final():
			return run, err
		default:
			answered = time.Now()
		}
	}
}

// ListRuns implements [job.API].
func (c *Client) ListRuns(ctx context.Context, q job.RunQuery) ([]job.RunInfo, string, error) {
	res, err := call(ctx, c, repeatable, (*node).ListRuns, convert.RunQueryToProto(q))
	return convert.Each(res.GetRuns(), convert.RunFromProto), res.GetNextPageToken(), err
}

// ListAttempts implements [job.API].
func (c *Client) ListAttempts(ctx context.Context, runID int64, p job.Page) ([]job.AttemptInfo, string, error) {
	res, err := call(ctx, c, repeatable, (*node).ListAttempts, &belfryv1.ListAttemptsRequest{RunId: runID, PageSize: convert.Int32(p.Size), PageToken: p.Token})
	return convert.Each(res.GetAttempts(), convert.AttemptFromProto), res.GetNextPageToken(), err
}

// CancelRun implements [job.API].
func (c *Client) CancelRun(ctx context.Context, id int64) (job.RunInfo, error) {
	res, err := call(ctx, c, repeatable, (*node).CancelRun, &belfryv1.CancelRunRequest{Id: id})
	return convert.RunFromProto(res.GetRun()), err
}

// CancelRuns implements [job.API]. It is not sent again, as it would then take newer runs too.
func (c *Client) CancelRuns(ctx context.Context, q job.CancelQuery) (int64, error) {
	res, err := call(ctx, c, once, (*node).CancelRuns, convert.CancelQueryToProto(q))
	return res.GetCount(), err
}

// ForceCancelRun implements [job.API].
func (c *Client) ForceCancelRun(ctx context.Context, id int64) (job.RunInfo, error) {
	res, err := call(ctx, c, repeatable, (*node).CancelRun, &belfryv1.CancelRunRequest{Id: id, Force: true})
	return convert.RunFromProto(res.GetRun()), err
}

// ReadLog implements [job.API].
func (c *Client) ReadLog(ctx context.Context, q job.LogQuery) (job.LogPage, error) {
	res, err := call(ctx, c, repeatable, (*node).ReadLog, convert.LogQueryToProto(q))
	return convert.LogPageFromProto(res), err
}

// Rerun implements [job.API].
func (c *Client) Rerun(ctx context.Context, id int64, part job.RerunPart) (job.RunInfo, error) {
	res, err := call(ctx, c, once, (*node).Rerun, &belfryv1.RerunRequest{Id: id, Part: string(part)})
	return convert.RunFromProto(res.GetRun()), err
}
