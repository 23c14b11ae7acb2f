package module_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/module/job"
)

// goExecutorAgent is how xxl-job-executor-go names itself.
const goExecutorAgent = "Go-http-client/1.1"

// sharedHandlers has jobs a, b and c on one handler, d on another, and one instance. Each run ends when it gets a value from end.
type sharedHandlers struct {
	node
	end chan struct{}
	// overlapped says that two runs of the first handler were there at once.
	overlapped *atomic.Bool
}

func (s site) sharedHandlers(userAgent string) sharedHandlers {
	h := sharedHandlers{node: s.workNode(lister), end: make(chan struct{}), overlapped: new(atomic.Bool)}
	jobs := []job.Definition{workJob("a", job.OverlapAllow), workJob("b"), workJob("c"), workJob("d")}
	jobs[3].Handler = "other"
	h.apply(job.Executor{Name: "billing", Token: billingToken, Jobs: jobs})
	var running atomic.Int64
	x, err := fakexxl.Start(fakexxl.Config{
		Centres: []string{h.server.URL}, AppName: "billing", Token: billingToken, UserAgent: userAgent,
		OnRun: func(ctx context.Context, t fakexxl.Trigger) (int, string) {
			if t.Handler != workHandler {
				return 200, ""
			}
			defer running.Add(-1)
			if running.Add(1) > 1 {
				h.overlapped.Store(true)
			}
			return xxlHeldUntil(h.end)(ctx, t)
		},
	})
	s.ok(err)
	s.Cleanup(x.Crash)
	s.eventually("the instance has registered", func() bool { return len(h.instancesOf("billing")) == 1 })
	return h
}

func TestTheGoExecutorOfXXLJobGetsOneAttemptOfAHandlerAtATime(t *testing.T) {
	onEachDB(t, func(s site) {
		h := s.sharedHandlers(goExecutorAgent)
		other := s.workNode(lister)
		var ids []int64
		for i, name := range []string{"a", "c", "b", "a"} {
			ids = append(ids, []node{h.node, other}[i%2].trigger("billing/"+name))
			h.reaches(ids[0], job.Running)
			s.advance(time.Millisecond)
		}
		h.reaches(h.trigger("billing/d"), job.Succeeded)
		for _, id := range ids { // in the order in which they came
			h.reaches(id, job.Running)
			h.end <- struct{}{}
			h.reaches(id, job.Succeeded)
		}
		wantSame(s, "whether runs of the handler overlapped", h.overlapped.Load(), false)
	})
}

func TestOtherXXLJobExecutorsRunASharedHandlerSideBySide(t *testing.T) {
	s := onSQLite(t)
	h := s.sharedHandlers("Java/17")
	h.trigger("billing/a")
	h.trigger("billing/b")
	s.eventually("both run at once", h.overlapped.Load)
}
