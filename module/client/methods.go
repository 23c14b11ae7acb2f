package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/listing"
	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/job"
)

// These methods are more than one plain call, so they are not generated.

// Apply implements [job.API].
func (c *Client) Apply(ctx context.Context, m job.Manifest, options ...job.ApplyOption) ([]job.Change, error) {
	req, err := convert.ApplyToProto(m, options)
	if err != nil {
		return nil, err
	}
	res, err := call(ctx, c, repeatable, (*node).Apply, req)
	return convert.Each(res.GetChanges(), convert.ChangeFromProto), err
}

// ListScriptVersions implements [job.API].
func (c *Client) ListScriptVersions(ctx context.Context, ref job.Ref) ([]job.ScriptVersion, error) {
	return listing.All(func(p job.Page) ([]job.ScriptVersion, string, error) { return c.ListScriptVersionsPage(ctx, ref, p) })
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

// ForceCancelRun implements [job.API].
func (c *Client) ForceCancelRun(ctx context.Context, id int64) (job.RunInfo, error) {
	res, err := call(ctx, c, repeatable, (*node).CancelRun, &belfryv1.CancelRunRequest{Id: id, Force: true})
	return convert.RunFromProto(res.GetRun()), err
}

// haveKeys reports whether sending the triggers again would make no second run.
func haveKeys(triggers ...job.Trigger) bool {
	return !slices.ContainsFunc(triggers, func(t job.Trigger) bool { return t.IdempotencyKey == "" })
}

func dueTimes(texts []string, err error) ([]time.Time, error) {
	if err != nil {
		return nil, err
	}
	return convert.DueTimesFromProto(texts)
}
