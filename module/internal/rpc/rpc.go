// Package rpc serves a job.API over Connect, gRPC and gRPC-Web. It neither
// validates nor authorizes: the API that it calls does.
package rpc

import (
	"context"
	"math"
	"net/http"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/connect/v2/connectproto"
	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/api/belfry/v1/belfryv1connect"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/internal/hosting"
	"github.com/belfryhq/belfry/module/internal/items"
	"github.com/belfryhq/belfry/module/job"
)

// Authenticate returns the API as the sender of these headers may use it.
type Authenticate func(ctx context.Context, header http.Header) (job.API, error)

// Mount adds the services' routes to mux. A request's body is read only once
// authenticate has accepted its headers.
//
// No method is marked NO_SIDE_EFFECTS, since Connect would answer it on GET,
// which any site can make a signed-in browser send.
func Mount(mux *http.ServeMux, authenticate Authenticate, log logrus.FieldLogger) {
	server := connect.NewServer(convert.WordErrors(log), identify(authenticate))
	belfryv1connect.RegisterRunServiceHandler(server, runs{})
	belfryv1connect.RegisterBackfillServiceHandler(server, backfills{})
	belfryv1connect.RegisterOverviewServiceHandler(server, overview{})
	belfryv1connect.RegisterJobServiceHandler(server, jobs{})
	belfryv1connect.RegisterExecutorServiceHandler(server, executors{})
	belfryv1connect.RegisterCalendarServiceHandler(server, calendars{})
	belfryv1connect.RegisterAccessServiceHandler(server, access{})
	belfryv1connect.RegisterImportServiceHandler(server, imports{})
	registerReflection(server)

	// Ignoring a misspelt "idempotencyKey" would run a job twice.
	strictJSON := connectproto.NewJSONCodec()
	strictJSON.UnmarshalOptions.DiscardUnknown = false
	connecthttp.Mount(&hosting.Mux{ServeMux: mux, Limit: requestLimit}, server,
		items.Limits(requestLimit, strictJSON),
		// Replies are left to the host or a proxy to compress, since some middleware would do it a second time.
		connecthttp.WithCompressMinBytes(math.MaxInt),
	)
}

type caller struct {
	api job.API
	// again checks the credential anew, for a stream that may outlive it.
	again func() (job.API, error)
}

type callerKey struct{}

func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

func identify(authenticate Authenticate) connect.ServerInterceptor {
	return func(next connect.ServerFunc) connect.ServerFunc {
		return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
			again := func() (job.API, error) { return authenticate(ctx, hosting.Of(ctx).Request.Header) }
			api, err := again()
			if err != nil {
				return err
			}
			return next(context.WithValue(ctx, callerKey{}, caller{api, again}), spec, stream)
		}
	}
}

// api returns the caller's API. The handlers pass its results on beside its
// error, since Connect sends no response with an error.
func api(ctx context.Context) job.API { return callerOf(ctx).api }
