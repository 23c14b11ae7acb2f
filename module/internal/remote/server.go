package remote

import (
	"context"
	"math"
	"net/http"
	"path"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/connect/v2/connectproto"
	"github.com/sirupsen/logrus"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/api/belfry/v1/belfryv1connect"
	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/internal/hosting"
	"github.com/belfryhq/belfry/module/internal/items"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// Mount serves InstanceService on mux. authenticate gets each call's bearer
// token before its body is read, and returns the link that the caller may use.
func Mount(mux *http.ServeMux, authenticate func(ctx context.Context, token string) (work.Link, error), log logrus.FieldLogger) {
	rpc := connect.NewServer(convert.WordErrors(log), identify(authenticate))
	belfryv1connect.RegisterInstanceServiceHandler(rpc, server{})
	connecthttp.Mount(&hosting.Mux{ServeMux: mux, Limit: requestLimit}, rpc, items.Limits(requestLimit, connectproto.NewJSONCodec()),
		connecthttp.WithCompressMinBytes(math.MaxInt)) // compression would cost more time than these small messages save
}

// requestLimit returns the most bytes of a method's request. An instance keeps its reports under 1 MiB.
func requestLimit(procedure string) int {
	switch path.Base(procedure) {
	case "Attach":
		return job.MaxRequestBytes
	case "Report":
		return 8 << 20
	}
	return 64 << 10
}

type linkKey struct{}

func linkOf(ctx context.Context) work.Link { return ctx.Value(linkKey{}).(work.Link) }

func identify(authenticate func(context.Context, string) (work.Link, error)) connect.ServerInterceptor {
	return func(next connect.ServerFunc) connect.ServerFunc {
		return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
			token := hosting.BearerToken(hosting.Of(ctx).Request)
			if token == "" {
				return job.Errorf(job.ErrUnauthenticated, "send the executor's token as Authorization: Bearer TOKEN")
			}
			link, err := authenticate(ctx, token)
			if err != nil {
				return err
			}
			return next(context.WithValue(ctx, linkKey{}, link), spec, stream)
		}
	}
}

type server struct{}

func (server) Attach(ctx context.Context, req *belfryv1.AttachRequest, stream belfryv1connect.InstanceServiceAttachServerStream) error {
	x := hosting.Of(ctx)
	ctx, stop := x.UntilShutdown(ctx)
	defer stop()
	x.BeginStream()                  // if the host's timeouts end it, the instance attaches again
	defer x.AllowWrites(time.Second) // for the stream's last words
	send := func(messages ...*belfryv1.AttachResponse) error {
		for _, m := range messages {
			if err := x.Send(silenceLimit, func() error { return stream.Send(m) }); err != nil {
				return err
			}
		}
		return nil
	}

	if err := send(&belfryv1.AttachResponse{Joining: true}); err != nil {
		return err
	}
	if req.GetProbe() {
		req.Reset()
		budget.Of(ctx).Release()
		// It outlasts the instance's patience, since its end would make a proxy pass on what it has kept back.
		select {
		case <-ctx.Done():
		case <-time.After(2 * silenceLimit):
		}
		return nil
	}
	offer, held := offerFromProto(req), req.GetHeld()
	req.Reset()
	joined := sync.OnceFunc(budget.Of(ctx).Release) // the stream outlasts its request by far
	err := linkOf(ctx).Attach(ctx, offer, held, func(orders work.Orders) error {
		joined()
		return send(ordersToProto(orders)...)
	})
	if x.ShuttingDown() {
		return job.Errorf(job.ErrUnavailable, "the node is shutting down")
	}
	return err
}

func (server) Beat(ctx context.Context, req *belfryv1.BeatRequest) (*belfryv1.BeatResponse, error) {
	return &belfryv1.BeatResponse{}, linkOf(ctx).Beat(ctx, identityFromProto(req.GetIdentity()))
}

func (server) Report(ctx context.Context, req *belfryv1.ReportRequest) (*belfryv1.ReportResponse, error) {
	return &belfryv1.ReportResponse{}, linkOf(ctx).Report(ctx, identityFromProto(req.GetIdentity()), reportFromProto(req))
}

func (server) Drain(ctx context.Context, req *belfryv1.DrainRequest) (*belfryv1.DrainResponse, error) {
	return &belfryv1.DrainResponse{}, linkOf(ctx).Drain(ctx, identityFromProto(req.GetIdentity()))
}

func (server) Leave(ctx context.Context, req *belfryv1.LeaveRequest) (*belfryv1.LeaveResponse, error) {
	return &belfryv1.LeaveResponse{}, linkOf(ctx).Leave(ctx, identityFromProto(req.GetIdentity()))
}
