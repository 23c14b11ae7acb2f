package transport

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

type fakeNode struct {
	Node
	lease atomic.Int64
	told  chan rules.AttemptEvent
}

func (o *fakeNode) Lease() int64                                            { return o.lease.Load() }
func (o *fakeNode) Tell(events ...rules.AttemptEvent)                       { o.told <- events[0] }
func (o *fakeNode) NoteStateByHandler(context.Context, xxljob.Target) error { return nil }
func (o *fakeNode) Go(fn func())                                            { go fn() }

func TestANodeThatFreezesWhileItConnectsSendsNothingWhenItWakes(t *testing.T) {
	for name, connect := range map[string]func(context.Context, Node, string) Destination{
		"XXL-JOB": func(ctx context.Context, node Node, url string) Destination {
			client := xxljob.NewClient(&http.Client{Transport: xxljob.NewTransport()})
			return NewXXLJob(ctx, node, client).Connect(&Endpoint{Target: xxljob.Target{Address: url}}, func() {})
		},
		"HTTP job": func(ctx context.Context, node Node, url string) Destination {
			caller := httpjob.New(&http.Client{Transport: &http.Transport{}}, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")})
			return NewHTTP(ctx, node, caller).Connect(&Endpoint{Target: xxljob.Target{Address: url}}, func() {})
		},
	} {
		t.Run(name, func(t *testing.T) {
			node := &fakeNode{told: make(chan rules.AttemptEvent, 1)}
			node.lease.Store(1)
			target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				t.Error("the request has arrived")
				_, _ = io.WriteString(w, `{"code":500}`)
			}))
			defer target.Close()
			freeze := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { node.lease.Store(0) }}
			destination := connect(httptrace.WithClientTrace(t.Context(), freeze), node, target.URL)

			assignment := Assignment{NodeID: 1, Request: &job.HTTPRequest{Method: http.MethodGet, URL: target.URL}}
			destination.Reserve(assignment.AttemptID)
			destination.Send([]Assignment{assignment})
			if event := <-node.told; event.Kind != rules.Undelivered {
				t.Errorf("the attempt was not handed back: %+v", event)
			}
		})
	}
}
