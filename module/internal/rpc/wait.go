package rpc

import (
	"context"
	"time"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/api/belfry/v1/belfryv1connect"
	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/internal/hosting"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// pollingWait is short enough for any proxy.
	pollingWait = 3 * time.Second
	longestWait = 10 * time.Minute
	// watchTerm is how often a stream checks its caller's credential, and shows a proxy that it is alive.
	watchTerm = 15 * time.Second
)

// await returns a run once it has ended, or as it stands while there is still
// time to answer before the host or the caller gives up.
func await(ctx context.Context, id int64, wait time.Duration) (job.RunInfo, error) {
	x := hosting.Of(ctx)
	if x.WriteTimeout > 0 {
		wait = min(wait, x.WriteTimeout/2)
		x.AllowWrites(wait + hosting.ClientTimeout) // our waiting must not cost a slow node its answer
	}
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	waiting, stop := x.UntilShutdown(ctx)
	defer stop()
	waiting, cancel := context.WithTimeout(waiting, wait)
	defer cancel()
	run, err := api(ctx).WaitRun(waiting, id)
	if err != nil && waiting.Err() != nil {
		return api(ctx).GetRun(ctx, id)
	}
	return run, err
}

func (runService) WatchRun(ctx context.Context, req *belfryv1.WatchRunRequest, stream belfryv1connect.RunServiceWatchRunServerStream) error {
	x := hosting.Of(ctx)
	watching, stop := x.UntilShutdown(ctx)
	defer stop()
	if endless := x.BeginStream(); !endless && x.WriteTimeout > 0 {
		// The stream ends while it can still say why.
		defer time.AfterFunc(x.WriteTimeout/2, stop).Stop()
	}
	defer x.AllowWrites(hosting.ClientTimeout) // for the stream's last words

	err := watch(watching, req.GetId(), req.GetToken(), func(update job.RunUpdate) error {
		return x.Send(hosting.ClientTimeout, func() error { return stream.Send(updateToProto(update)) })
	})
	if err != nil && watching.Err() != nil && ctx.Err() == nil {
		return job.Errorf(job.ErrUnavailable, "the node must end this stream; call again with the latest token")
	}
	return err
}

func updateToProto(update job.RunUpdate) *belfryv1.WatchRunResponse {
	return &belfryv1.WatchRunResponse{
		Run:   convert.OptionalToProto(update.Run, convert.RunToProto),
		Parts: convert.Each(update.Parts, convert.LogPartToProto),
		Token: update.Token,
	}
}

// polled gives a stream's share of the budget back before each look at its run, by which time the last has been sent.
type polled struct{ job.API }

func (p polled) GetRun(ctx context.Context, id int64) (job.RunInfo, error) {
	budget.Of(ctx).Release()
	return p.API.GetRun(ctx, id)
}

// watch sends a run's events, beginning anew from the latest token after each term.
func watch(ctx context.Context, id int64, token string, send func(job.RunUpdate) error) error {
	term := func(api job.API) (over bool, _ error) {
		during, cancel := context.WithTimeout(ctx, watchTerm)
		defer cancel()
		for event, err := range job.WatchFrom(during, polled{api}, id, token) {
			if err != nil {
				return during.Err() == nil || ctx.Err() != nil, err
			}
			if err := send(event); err != nil {
				return true, err
			}
			token = event.Token
		}
		return true, nil
	}
	for api := api(ctx); ; {
		over, err := term(api)
		if over {
			return err
		}
		api, err = callerOf(ctx).again()
		if err != nil {
			return err
		}
	}
}
