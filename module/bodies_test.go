package module_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

func TestEachMethodHasABodyLimitThatFitsIt(t *testing.T) {
	s := onSQLite(t)
	n := s.facesNode()
	json, _, _, _, _ := faces()
	call := func(method string) face {
		json.path = "/belfry.v1." + method
		return json
	}
	padded := func(body string, size int) string { return body + strings.Repeat(" ", size-len(body)) }
	for method, limit := range map[string]int{"RunService/Trigger": 512 << 10, "RunService/GetRun": 64 << 10, "JobService/CreateJob": 10 << 20} {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		s.ok(second(io.WriteString(w, padded("{}", limit+1))))
		s.ok(w.Close())
		s.wantText(method+" with gzip", n.post(call(method).with("Content-Encoding", "gzip"), &packed), "resource_exhausted")
		s.wantText(method, n.post(call(method), strings.NewReader(padded("{}", limit+1))), "resource_exhausted")
	}
	escaped := `{"executor":"billing","job":"close","params":"` + strings.Repeat(`\u0001`, job.MaxParamsBytes) + `"}`
	s.wantText("the largest trigger", n.post(call("RunService/Trigger"), strings.NewReader(escaped)), `"waiting"`)
}

// stalling is the start of a body, after which its sender waits until it is told to go on.
type stalling struct {
	start  io.Reader
	read   *atomic.Int64
	goOn   <-chan struct{}
	stalls func()
}

func (b stalling) Read(p []byte) (int, error) {
	n, _ := b.start.Read(p)
	b.read.Add(int64(n))
	if n > 0 {
		return n, nil
	}
	b.stalls()
	<-b.goOn
	return 0, io.EOF
}

func TestLargeAndSlowCallersKeepToTheBudgetAndStarveNobody(t *testing.T) {
	s := onSQLite(t)
	const budget, senders, size = 64 << 20, 12, 8 << 20
	n := s.node(func(c *module.Config) { c.BodyBudget = budget }).start()
	n.apply(billingWith(plainJob("echo")))
	x := n.billingGo()
	s.ok(x.Handle("echo", func(_ context.Context, run *job.Run) error {
		run.SetResult(run.Params)
		return nil
	}, job.HandlerOnly()))

	var read, stalled, answered atomic.Int64
	var requests sync.WaitGroup
	goOn, body := make(chan struct{}), "{}"+strings.Repeat(" ", size)
	finish := sync.OnceFunc(func() { close(goOn) })
	defer finish()
	for range senders {
		requests.Go(func() {
			start := stalling{strings.NewReader(body), &read, goOn, func() { stalled.Add(1) }}
			req, reply := httptest.NewRequest(http.MethodPost, "/belfry.v1.RunService/TriggerMany", start), httptest.NewRecorder()
			req.Header.Set("Content-Type", "application/json")
			req.Header.Set("Authorization", "Bearer "+adminToken)
			n.ServeHTTP(reply, req)
			// On a slow machine a sender may have waited for too long.
			if reply.Code == http.StatusOK || strings.Contains(reply.Body.String(), "budget") {
				answered.Add(1)
			}
		})
	}
	s.eventually("the budget is used up", func() bool { return stalled.Load() > 0 && read.Load() > 20<<20 })

	x.launch()
	api := n.bearer(adminToken)
	run, err := api.Trigger(s.Context(), job.Trigger{Job: ref("billing/echo"), Params: &bulky})
	s.ok(err)
	run, err = api.WaitRun(s.Context(), run.ID)
	s.ok(err)
	wantEqual(s, "the result", run.Result, bulky)
	status, _ := s.send(http.MethodGet, n.server.URL+"/healthz", "")
	wantEqual(s, "health", status, http.StatusOK)
	if read.Load() > budget {
		s.Errorf("%d bytes of bodies are in flight", read.Load())
	}

	finish()
	requests.Wait()
	wantEqual(s, "large calls that were answered", answered.Load(), senders)
}
