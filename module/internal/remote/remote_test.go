package remote

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"go.uber.org/goleak"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/worker"
	"github.com/belfryhq/belfry/module/job"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// far is the scheduler's end of a link. It sends its orders, and passes on what it is told.
type far struct {
	orders chan work.Orders
	told   chan []any
	// detached gets the reason why each Attach ended.
	detached chan error
}

func (f far) Attach(ctx context.Context, offer work.Offer, held []int64, receive func(work.Orders) error) error {
	f.told <- []any{offer, held}
	err := receive(work.Orders{})
	for err == nil {
		select {
		case orders := <-f.orders:
			err = receive(orders)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	f.detached <- err
	return err
}

func (f far) tell(who work.Identity, what any) error {
	switch who.Key {
	case "panic":
		panic("secret")
	case "invalid":
		return job.Invalid("key", "is bad")
	}
	f.told <- []any{who, what}
	return nil
}

func (f far) Beat(_ context.Context, who work.Identity) error  { return f.tell(who, "beat") }
func (f far) Drain(_ context.Context, who work.Identity) error { return f.tell(who, "drain") }
func (f far) Leave(_ context.Context, who work.Identity) error { return f.tell(who, "leave") }
func (f far) Report(_ context.Context, who work.Identity, r work.Report) error {
	return f.tell(who, r)
}

type testNode struct {
	far
	*httptest.Server
	logged *logtest.Hook
}

// newNode serves a link under /jobs, once prepare has had its say.
func newNode(t *testing.T, prepare func(*httptest.Server)) testNode {
	f := far{orders: make(chan work.Orders), told: make(chan []any, 100), detached: make(chan error, 100)}
	log, logged := logtest.NewNullLogger()
	mux := http.NewServeMux()
	Mount(mux, func(_ context.Context, token string) (work.Link, error) {
		if token != "good" {
			return nil, job.Errorf(job.ErrUnauthenticated, "wrong token")
		}
		return f, nil
	}, log)
	server := httptest.NewUnstartedServer(http.StripPrefix("/jobs", mux))
	if prepare != nil {
		prepare(server)
	}
	if server.EnableHTTP2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return testNode{f, server, logged}
}

// pipes is a listener for a synctest bubble, where seconds pass at once. Its connections buffer nothing.
type pipes struct {
	net.Listener // for its address
	accepted     chan net.Conn
	closed       chan struct{}
	closing      sync.Once
}

func onPipes(s *httptest.Server) {
	s.Listener = &pipes{Listener: s.Listener, accepted: make(chan net.Conn), closed: make(chan struct{})}
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// connect may come after Close, since a transport dials in the background.
func (p *pipes) connect() (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case p.accepted <- theirs:
		return ours, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.closing.Do(func() { close(p.closed) })
	return p.Listener.Close()
}

// dial starts at the first node.
func dial(token string, nodes ...testNode) work.Link {
	var urls []string
	for _, n := range nodes {
		urls = append(urls, n.URL+"/jobs")
	}
	if _, piped := nodes[0].Listener.(*pipes); piped {
		nodes[0].Client().Transport = &http.Transport{DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			return nodes[slices.IndexFunc(nodes, func(n testNode) bool { return n.Listener.Addr().String() == address })].Listener.(*pipes).connect()
		}}
	}
	link := Dial(urls, token, *nodes[0].Client())
	link.(*client).current.Store(prefer(0))
	return link
}

// attachTo returns once the link has joined.
func attachTo(t *testing.T, link work.Link, offer work.Offer, held ...int64) (orders chan work.Orders, ended chan error) {
	t.Helper()
	orders, ended = make(chan work.Orders), make(chan error, 1)
	go func() {
		ended <- link.Attach(t.Context(), offer, held, func(o work.Orders) error {
			select {
			case orders <- o:
			case <-t.Context().Done():
			}
			return nil
		})
	}()
	select {
	case first := <-orders:
		same(t, first, work.Orders{})
	case err := <-ended:
		t.Fatal(err)
	}
	return orders, ended
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func TestEverythingArrives(t *testing.T) {
	n := newNode(t, nil)
	link, who := dial("good", n), work.Identity{Executor: "商店", Key: "k"}
	offer := work.Offer{
		Identity: who, Address: "a", Handlers: []string{"h"}, Languages: []job.Language{job.PHP}, Labels: map[string]string{"a": "b"},
		Capacity: 3, Jobs: []job.Definition{job.Declare("h", job.Every(time.Hour)).Definition},
	}
	orders, _ := attachTo(t, link, offer, 4, 5)
	same(t, <-n.told, []any{offer, []int64{4, 5}})

	sent := work.Orders{Stop: []int64{9}, Start: []work.Task{{AttemptID: 1}, {
		AttemptID: 1 << 52, RunID: 2, JobID: 3, Job: job.Ref{Executor: "e", Job: "j"}, ScheduledAt: time.UnixMilli(4).UTC(), Zone: "z",
		Attempt: 5, Shard: 6, Shards: 7, ShardParam: "s", Params: "p", Timeout: 8, Handler: "h", Script: &job.Script{Language: job.PHP, Source: "x"},
		Trace: job.Trace{Parent: "tp", State: "ts"},
	}}}
	n.orders <- sent
	same(t, <-orders, sent)

	progress := job.Progress{Succeeded: 1, Failed: 2, Total: 3}
	report := work.Report{
		Logs:    []work.LogChunk{{AttemptID: 1, Offset: 2, Text: "界"}},
		Updates: []work.Update{{AttemptID: 3, Progress: progress}},
		Results: []work.Result{{AttemptID: 4, State: job.Lost, Text: "t", Progress: progress, StillRunning: true, NoRetry: true, RetryAfter: 5}},
	}
	ctx := t.Context()
	if err := errors.Join(link.Report(ctx, who, report), link.Beat(ctx, who), link.Drain(ctx, who), link.Leave(ctx, who)); err != nil {
		t.Fatal(err)
	}
	for _, what := range []any{report, "beat", "drain", "leave"} {
		same(t, <-n.told, []any{who, what})
	}
}

func bigOrders(tasks int) work.Orders {
	o := work.Orders{Start: make([]work.Task, tasks)}
	script := &job.Script{Source: strings.Repeat("x", job.MaxScriptBytes)}
	for i := range o.Start {
		o.Start[i].Script = script
	}
	return o
}

func TestOrdersPastTheMessageLimit(t *testing.T) {
	t.Parallel()
	n := newNode(t, nil)
	orders, ended := attachTo(t, dial("good", n), work.Offer{})
	n.orders <- bigOrders(40)
	for left := 40; left > 0; {
		select {
		case o := <-orders:
			left -= len(o.Start)
		case err := <-ended:
			t.Fatal(err)
		}
	}
}

func TestErrors(t *testing.T) {
	t.Parallel()
	n, spare := newNode(t, nil), newNode(t, nil)
	ctx, ignore := t.Context(), func(work.Orders) error { return nil }
	wantError(t, dial("bad", n).Attach(ctx, work.Offer{}, nil, ignore), job.ErrUnauthenticated, "wrong token")
	wantError(t, dial("", n).Beat(ctx, work.Identity{}), job.ErrUnauthenticated, "Bearer")
	same(t, dial("good", n, spare).Beat(ctx, work.Identity{Key: "invalid"}), job.Invalid("key", "is bad"))
	huge := work.Report{Logs: []work.LogChunk{{Text: strings.Repeat("x", job.MaxRequestBytes)}}}
	if err := dial("good", n).Report(ctx, work.Identity{}, huge); err == nil || len(n.told) > 0 {
		t.Errorf("an oversized report: %v", err)
	}

	same(t, len(n.logged.AllEntries()), 0)
	if err := dial("good", n).Beat(ctx, work.Identity{Key: "panic"}); err == nil || worker.IsRefusal(err) || strings.Contains(err.Error(), "secret") {
		t.Errorf("a panic: %v", err)
	}
	same(t, len(n.logged.AllEntries()), 1)

	resp, err := n.Client().Post(n.URL+"/jobs/belfry.v1.InstanceService/Report", "application/json", strings.NewReader("not JSON"))
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	same(t, resp.StatusCode, http.StatusUnauthorized)

	redirector := newNode(t, func(s *httptest.Server) {
		s.Config.Handler = http.RedirectHandler(spare.URL+"/jobs/belfry.v1.InstanceService/Beat", http.StatusTemporaryRedirect)
	})
	wantError(t, dial("good", redirector).Beat(ctx, work.Identity{}), job.ErrUnavailable, "307")
	same(t, len(spare.told), 0)
}

type hidingWriter struct{ http.ResponseWriter }

type unwrappingWriter struct{ http.ResponseWriter }

func (w unwrappingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func behind(wrap func(http.ResponseWriter) http.ResponseWriter) func(*httptest.Server) {
	return func(s *httptest.Server) {
		next := s.Config.Handler
		s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(wrap(w), r) })
	}
}

func TestStreamInAHost(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	for name, http2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, func(s *httptest.Server) {
				s.EnableHTTP2, s.Config.ReadTimeout, s.Config.WriteTimeout = http2, timeout, timeout
				behind(func(w http.ResponseWriter) http.ResponseWriter { return unwrappingWriter{w} })(s)
			})
			n.Client().Timeout = timeout
			orders, ended := attachTo(t, dial("good", n), work.Offer{})
			select {
			case err := <-ended:
				t.Fatalf("a timeout cut the stream: %v", err)
			case <-time.After(timeout * 3 / 2):
			}
			n.orders <- work.Orders{Stop: []int64{1}}
			same(t, (<-orders).Stop, []int64{1})

			if err := n.Config.Shutdown(t.Context()); err != nil {
				t.Error(err)
			}
			wantError(t, <-ended, job.ErrUnavailable, "shutting down")
			same(t, n.Client().Timeout, timeout)
		})
	}
	t.Run("that cannot flush", func(t *testing.T) {
		n := newNode(t, behind(func(w http.ResponseWriter) http.ResponseWriter { return hidingWriter{w} }))
		wantError(t, dial("good", n).Attach(t.Context(), work.Offer{}, nil, nil), job.ErrRefused, "middleware")
		same(t, len(n.told), 0)
	})
}

func TestPassesOverNodesThatFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		failing := newNode(t, func(s *httptest.Server) {
			onPipes(s)
			s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				calls.Add(1)
				w.WriteHeader(http.StatusBadGateway)
			})
		})
		live := newNode(t, onPipes)
		link := dial("good", failing, live)
		attachTo(t, link, work.Offer{})
		same(t, link.Beat(t.Context(), work.Identity{}), nil)
		same(t, calls.Load(), 1)

		frozen := newNode(t, func(s *httptest.Server) {
			onPipes(s)
			s.Config.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
		})
		link, began, reported := dial("good", frozen, live), time.Now(), make(chan error)
		go func() { reported <- link.Report(t.Context(), work.Identity{}, work.Report{}) }()
		same(t, link.Beat(t.Context(), work.Identity{}), nil)
		if same(t, <-reported, nil); time.Since(began) >= reportLimit {
			t.Error("a report went on waiting for a node that a beat had given up")
		}
	})
}

func TestBothEndsGiveUpOnAFrozenPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent, next := newNode(t, onPipes), newNode(t, onPipes)
		link := dial("good", silent, next)
		_, ended := attachTo(t, link, work.Offer{})

		// Nobody reads these orders.
		unread := newNode(t, onPipes)
		attachTo(t, dial("good", unread), work.Offer{})
		unread.orders <- bigOrders(2)

		wantError(t, <-ended, job.ErrUnavailable, "silent")
		attachTo(t, link, work.Offer{})
		same(t, len(next.told), 1)
		wantError(t, <-unread.detached, job.ErrUnavailable, "does not take its messages")
	})
}

// bufferingWriter passes on the headers and a flush, but keeps the body back.
type bufferingWriter struct{ unwrappingWriter }

func (bufferingWriter) Write(data []byte) (int, error) { return len(data), nil }

func TestNobodyJoinsThroughSomethingThatBuffers(t *testing.T) {
	for _, timeout := range []time.Duration{time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			n := newNode(t, func(s *httptest.Server) {
				onPipes(s)
				next := s.Config.Handler
				s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					ctx, cancel := context.WithTimeout(r.Context(), timeout)
					defer cancel()
					next.ServeHTTP(bufferingWriter{unwrappingWriter{w}}, r.WithContext(ctx))
				})
			})
			wantError(t, dial("good", n).Attach(t.Context(), work.Offer{}, nil, nil), job.ErrUnavailable, "buffering")
			same(t, len(n.told), 0)
		})
	}
}
