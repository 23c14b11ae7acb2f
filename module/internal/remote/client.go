package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/api/belfry/v1/belfryv1connect"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/internal/dialling"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/worker"
	"github.com/belfryhq/belfry/module/job"
)

// How long one node gets to answer, before the next is tried.
const (
	// callLimit lets a beat pass two frozen nodes before the instance is taken for dead.
	callLimit   = 3 * time.Second
	reportLimit = 10 * time.Second
	// joinLimit is for a node that has shown itself alive, and may have many jobs to save.
	joinLimit = 30 * time.Second
)

// Dial returns a link to the nodes at urls, which have passed dialling.URLs. It connects on first use.
func Dial(urls []string, token string, httpClient http.Client) work.Link {
	httpClient.Timeout = 0 // it would cut the stream
	c, caller := &client{}, dialling.WithToken(httpClient, token)
	for _, url := range urls {
		transport := connecthttp.NewTransport(caller, url, connecthttp.WithReadMaxBytes(job.MaxRequestBytes), connecthttp.WithCompressors())
		c.nodes = append(c.nodes, belfryv1connect.NewInstanceServiceClient(connect.NewClient(transport)))
	}
	c.current.Store(prefer(rand.IntN(len(urls))))
	return c
}

type node = belfryv1connect.InstanceServiceClient

type client struct {
	nodes   []node
	current atomic.Pointer[preferredNode]
}

// preferredNode is the node that calls try first. Its context ends when one of them has failed there.
type preferredNode struct {
	context.Context
	at   int
	drop context.CancelFunc
}

func prefer(at int) *preferredNode {
	ctx, drop := context.WithCancel(context.Background())
	return &preferredNode{ctx, at, drop}
}

// eachNode tries the nodes in turn, until one answers or try says that it is done.
func (c *client) eachNode(ctx context.Context, try func(n node, last bool) (done bool, err error)) (err error) {
	first, count := c.current.Load().at, len(c.nodes)
	for i := range count {
		at, done := (first+i)%count, false
		done, err = try(c.nodes[at], i == count-1)
		if err == nil || worker.IsRefusal(err) || ctx.Err() != nil {
			return err
		}
		if was := c.current.Load(); was.at == at && c.current.CompareAndSwap(was, prefer((at+1)%count)) {
			was.drop()
		}
		if done {
			break
		}
	}
	return err
}

func (c *client) Attach(ctx context.Context, offer work.Offer, held []int64, receive func(work.Orders) error) error {
	req := offerToProto(offer, held)
	return c.eachNode(ctx, func(n node, _ bool) (joined bool, err error) {
		// An instance that joined through a proxy which buffers would be given attempts, and never get them.
		if err := attach(ctx, n, &belfryv1.AttachRequest{Probe: true}, nil); err != nil {
			return false, err
		}
		// Once orders have come, held is out of date and the caller must attach anew.
		err = attach(ctx, n, req, func(orders work.Orders) error {
			joined = true
			return receive(orders)
		})
		return joined, err
	})
}

func attach(ctx context.Context, n node, req *belfryv1.AttachRequest, receive func(work.Orders) error) error {
	watched, giveUp := context.WithCancel(ctx)
	defer giveUp()
	silence := time.AfterFunc(silenceLimit, giveUp)
	defer silence.Stop()
	explain := func(err error) error {
		switch {
		case ctx.Err() == nil && watched.Err() != nil:
			return job.Errorf(job.ErrUnavailable, "the node has fallen silent; it is frozen, or a middleware or a proxy is buffering its stream")
		case ctx.Err() == nil && connect.CodeOf(err) == connect.CodeUnimplemented:
			return fmt.Errorf("%w; a gateway passes executors on only with expose_internal", convert.ErrorFromConnect(ctx, err))
		case ctx.Err() == nil && req.GetProbe() && errors.Is(err, io.ErrUnexpectedEOF):
			return job.Errorf(job.ErrUnavailable, "the stream ended before its first message; a middleware or a proxy may be buffering it")
		case ctx.Err() == nil && errors.Is(err, io.EOF):
			return job.Errorf(job.ErrUnavailable, "the node ended the stream")
		}
		return convert.ErrorFromConnect(ctx, err)
	}

	stream, err := n.Attach(watched, req)
	if err != nil {
		return explain(err)
	}
	defer stream.Close()
	for {
		m, err := stream.Receive()
		if err != nil {
			return explain(err)
		}
		if req.GetProbe() {
			giveUp() // or closing the stream would wait for its end
			return nil
		}
		if m.GetJoining() {
			silence.Reset(joinLimit)
			continue
		}
		silence.Stop()
		if err := receive(ordersFromProto(m)); err != nil {
			return err
		}
		silence.Reset(silenceLimit)
	}
}

// unary makes a call that is harmless to repeat.
func unary[Request, Response any](ctx context.Context, c *client, limit time.Duration,
	method func(node, context.Context, Request) (Response, error), req Request,
) error {
	return c.eachNode(ctx, func(n node, last bool) (bool, error) {
		limit := limit
		if deadline, ok := ctx.Deadline(); ok && !last {
			// A frozen node must leave time for the next.
			limit = min(limit, time.Until(deadline)/2)
		}
		limited, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		if chosen := c.current.Load(); c.nodes[chosen.at] == n && !last {
			// A beat finds a frozen node sooner than a report would.
			defer context.AfterFunc(chosen, cancel)()
		}
		_, err := method(n, limited, req)
		return false, convert.ErrorFromConnect(ctx, err)
	})
}

func (c *client) Beat(ctx context.Context, who work.Identity) error {
	return unary(ctx, c, callLimit, node.Beat, &belfryv1.BeatRequest{Identity: identityToProto(who)})
}

func (c *client) Report(ctx context.Context, who work.Identity, r work.Report) error {
	return unary(ctx, c, reportLimit, node.Report, reportToProto(who, r))
}

func (c *client) Drain(ctx context.Context, who work.Identity) error {
	return unary(ctx, c, callLimit, node.Drain, &belfryv1.DrainRequest{Identity: identityToProto(who)})
}

func (c *client) Leave(ctx context.Context, who work.Identity) error {
	return unary(ctx, c, callLimit, node.Leave, &belfryv1.LeaveRequest{Identity: identityToProto(who)})
}
