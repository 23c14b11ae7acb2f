package delivery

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

type fakeOwner struct {
	lease atomic.Int64
	told  chan rules.AttemptEvent
}

func (o *fakeOwner) Lease() int64                                            { return o.lease.Load() }
func (o *fakeOwner) Tell(events ...rules.AttemptEvent)                       { o.told <- events[0] }
func (o *fakeOwner) NoteStateByHandler(context.Context, xxljob.Target) error { return nil }
func (o *fakeOwner) Go(fn func())                                            { go fn() }

func TestANodeThatFreezesWhileItConnectsSendsNothingWhenItWakes(t *testing.T) {
	for name, portTo := range map[string]func(context.Context, Owner, string) Port{
		"XXL-JOB": func(ctx context.Context, owner Owner, url string) Port {
			client := xxljob.NewClient(&http.Client{Transport: xxljob.NewTransport()})
			return NewLane(ctx, owner, client, xxljob.Target{Address: url}, func() {})
		},
		"HTTP job": func(ctx context.Context, owner Owner, url string) Port {
			caller := httpjob.New(&http.Client{Transport: &http.Transport{}}, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")})
			return NewCalls(ctx, owner, caller, func() {}).To(url)
		},
	} {
		t.Run(name, func(t *testing.T) {
			owner := &fakeOwner{told: make(chan rules.AttemptEvent, 1)}
			owner.lease.Store(1)
			target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				t.Error("the request has arrived")
				_, _ = io.WriteString(w, `{"code":500}`)
			}))
			defer target.Close()
			freeze := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { owner.lease.Store(0) }}
			port := portTo(httptrace.WithClientTrace(t.Context(), freeze), owner, target.URL)

			assignment := Assignment{NodeID: 1, Request: &job.HTTPRequest{Method: http.MethodGet, URL: target.URL}}
			port.Reserve(assignment.AttemptID)
			port.Send([]Assignment{assignment})
			if event := <-owner.told; event.Kind != rules.Undelivered {
				t.Errorf("the attempt was not handed back: %+v", event)
			}
		})
	}
}
