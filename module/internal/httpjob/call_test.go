package httpjob

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func loopback() []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")} }

func newCaller(t *testing.T, host *http.Client, allow []netip.Prefix) *Caller {
	c := New(host, allow)
	t.Cleanup(c.Close)
	return c
}

func serve(t *testing.T, h http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

func get(url string) Call { return Call{Request: job.HTTPRequest{URL: url}} }

func expect(t *testing.T, c *Caller, call Call, state job.State, text string) work.Result {
	t.Helper()
	r, accepted := c.Do(t.Context(), call)
	if r.State != state || !strings.Contains(r.Text, text) || accepted != (state == job.Running) || r.AttemptID != call.Task.AttemptID {
		t.Errorf("got %s with %.200q (accepted: %v), want %s with %q", r.State, r.Text, accepted, state, text)
	}
	return r
}

func TestRequest(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s <%s> %s\n", r.Method, r.RequestURI, r.Header.Get("Content-Type"), body, r.Host)
		_ = r.Header.Write(w)
	})
	c := newCaller(t, nil, loopback())
	task := work.Task{
		AttemptID: 9, RunID: 7, Job: job.Ref{Executor: "商店", Job: "a b"}, Attempt: 2, Shard: 1, Shards: 3,
		ScheduledAt: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), Params: `{"a":1}`,
	}
	for want, r := range map[string]job.HTTPRequest{
		"GET /%E7%95%8C?q=%E7%95%8C%20b&r=%2B  <>": {URL: "/界?q=界 b&r=%2B"},
		`POST / application/json <{"a":1}>`:        {Method: "post"},
		"PUT / text/plain; charset=utf-8 <hi>":     {Method: "PUT", Body: "hi"},
		"text/csv <a,b>":                           {Method: "PATCH", Body: "a,b", Headers: map[string]string{"content-type": "text/csv"}},
		"Belfry-Attempt: 2\r\nBelfry-Job: %E5%95%86%E5%BA%97/a%20b\r\nBelfry-Run-Id: 7\r\n" +
			"Belfry-Scheduled-At: 2027-01-02T03:04:05Z\r\nBelfry-Shard: 1\r\nBelfry-Shards: 3\r\n": {},
		"Belfry-Report-Url: http://belfry.example/r\r\n": {Async: true},
		"Authorization: <hidden>\r\n":                    {Headers: map[string]string{"Authorization": "Bearer 0123456789"}},
	} {
		r.URL = server.URL + r.URL
		expect(t, c, Call{Request: r, Task: task, ReportURL: "http://belfry.example/r"}, job.Succeeded, want)
	}
}

func TestReply(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cookie") != "" {
			t.Error("a cookie came back")
		}
		w.Header().Set("Set-Cookie", "a=b")
		switch r.URL.Path {
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, "界\x00\xff")
			}
		case "/broken":
			w.Header().Set("Content-Length", "100")
		case "/moved":
			http.Redirect(w, r, "/200", http.StatusTemporaryRedirect)
		default:
			var status int
			_, _ = fmt.Sscanf(r.URL.Path, "/%d", &status)
			w.WriteHeader(status)
			fmt.Fprint(w, "said")
		}
	})
	c := newCaller(t, nil, loopback())
	for _, tc := range []struct {
		request job.HTTPRequest
		state   job.State
		text    string
	}{
		{job.HTTPRequest{URL: "/202"}, job.Succeeded, "said"},
		{job.HTTPRequest{URL: "/200", Method: "HEAD"}, job.Succeeded, ""},
		{job.HTTPRequest{URL: "/500"}, job.Failed, "HTTP 500: said"},
		{job.HTTPRequest{URL: "/404", Success: []int{404}}, job.Succeeded, "said"},
		{job.HTTPRequest{URL: "/200", Success: []int{404}}, job.Failed, "HTTP 200"},
		{job.HTTPRequest{URL: "/202", Async: true}, job.Running, "said"},
		{job.HTTPRequest{URL: "/200", Async: true}, job.Succeeded, "said"},
		{job.HTTPRequest{URL: "/moved"}, job.Failed, "HTTP 307: redirects are not followed"},
		{job.HTTPRequest{URL: "/broken"}, job.Succeeded, "broke off"},
		{job.HTTPRequest{URL: "/endless"}, job.Succeeded, "[cut: over the size limit]"},
	} {
		tc.request.URL = server.URL + tc.request.URL
		if r := expect(t, c, Call{Request: tc.request}, tc.state, tc.text); len(r.Text) > job.MaxResultBytes {
			t.Errorf("%d bytes", len(r.Text))
		}
	}
}

func TestNeverReplayed(t *testing.T) {
	for _, secure := range []bool{false, true} {
		var drops atomic.Int64
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/drop" {
				drops.Add(1)
				panic(http.ErrAbortHandler)
			}
			fmt.Fprint(w, r.Proto, " ", r.RemoteAddr)
		}))
		if server.EnableHTTP2 = secure; secure {
			server.StartTLS()
		} else {
			server.Start()
		}
		defer server.Close()
		c := newCaller(t, server.Client(), loopback())
		c.transport.reuseWithin = time.Minute // so that a slow machine reuses connections too

		for i, method := range []string{"GET", "POST"} {
			first := expect(t, c, get(server.URL), job.Succeeded, "HTTP/1.1")
			expect(t, c, get(server.URL), job.Succeeded, first.Text)
			drop := job.HTTPRequest{URL: server.URL + "/drop", Method: method, Headers: map[string]string{"Idempotency-Key": "k"}}
			expect(t, c, Call{Request: drop}, job.Lost, "may have reached the target")
			if got := drops.Load(); got != int64(i+1) {
				t.Errorf("%d requests arrived for %d calls", got, i+1)
			}
		}
		if secure {
			resp, err := server.Client().Get(server.URL)
			if err != nil || resp.ProtoMajor != 2 {
				t.Fatalf("the host's client was changed: %v, %v", resp, err)
			}
			resp.Body.Close()
		}
	}
}

func TestAReplyWithoutABodySurvivesAPauseOfTheNode(t *testing.T) {
	t.Parallel()
	target := serve(t, func(http.ResponseWriter, *http.Request) {})
	// net/http calls this between giving the connection back and handing over the reply.
	pause := &httptrace.ClientTrace{PutIdleConn: func(error) { time.Sleep(2 * reuseWithin) }}
	result, _ := newCaller(t, nil, loopback()).Do(httptrace.WithClientTrace(t.Context(), pause), get(target.URL))
	if result.State != job.Succeeded {
		t.Errorf("got %+v", result)
	}
}

func TestConnectionsThatHaveBeenIdleAreNotUsed(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(http.Handler) *httptest.Server{"plain": httptest.NewServer, "TLS": httptest.NewTLSServer} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const atOnce = 4 * maxStaleTries
			var arrived atomic.Int64
			var peers sync.Map
			allHaveArrived := make(chan struct{})
			target := start(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				_, seen := peers.LoadOrStore(r.RemoteAddr, true)
				if seen {
					t.Error("a connection was used again")
				}
				if arrived.Add(1) == atOnce {
					close(allHaveArrived)
				}
				<-allHaveArrived
			}))
			defer target.Close()
			c := newCaller(t, target.Client(), loopback())
			post := Call{Request: job.HTTPRequest{Method: http.MethodPost, URL: target.URL, Body: "once"}}
			var calls sync.WaitGroup
			for range atOnce {
				calls.Go(func() { c.Do(t.Context(), post) })
			}
			calls.Wait()

			time.Sleep(2 * reuseWithin)
			expect(t, c, post, job.Succeeded, "")
			if arrived.Load() != atOnce+1 {
				t.Errorf("%d requests have arrived", arrived.Load())
			}
		})
	}
}

func TestClosedIdleConnectionIsReplaced(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	c := newCaller(t, nil, loopback())
	call := Call{Request: job.HTTPRequest{URL: server.URL, Method: "POST", Body: "body"}}
	expect(t, c, call, job.Succeeded, "body")

	// The connection dies at the last moment at which that can be known.
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if got.Reused {
			got.Conn.Close()
		}
	}})
	if r, _ := c.Do(ctx, call); r.State != job.Succeeded || r.Text != "body" {
		t.Errorf("%+v", r)
	}
}

func TestEndsWithoutReply(t *testing.T) {
	arrived := make(chan struct{}, 2)
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-r.Context().Done()
	})
	c, call := newCaller(t, nil, loopback()), get(server.URL)

	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-arrived; cancel() }()
	if r, _ := c.Do(ctx, call); r.State != job.Cancelled {
		t.Errorf("%+v", r)
	}
	call.Task.Timeout = 50 * time.Millisecond
	expect(t, c, call, job.TimedOut, "after 50ms")

	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	call = get(untrusted.URL + "?key=0123456789")
	if r := expect(t, c, call, job.Failed, "not sent: tls"); strings.Contains(r.Text, "0123456789") {
		t.Error(r.Text)
	}
}

func TestAHungTargetIsGivenUpOnWithoutATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, &http.Client{Transport: &http.Transport{}}, nil)
		c.transport.http.DialContext = func(context.Context, string, string) (net.Conn, error) {
			ours, theirs := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, theirs) }()
			return &countingConn{Conn: ours}, nil
		}
		expect(t, c, get("http://billing.example/"), job.TimedOut, "after "+job.Duration(24*time.Hour).String())
	})
}
