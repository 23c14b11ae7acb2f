package module_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/executor"
	"github.com/belfryhq/belfry/module/job"
)

const deploys = 7

// untilCancelled says that it has begun, and works until its context ends.
func untilCancelled(began chan<- int64) job.Handler {
	return func(ctx context.Context, run *job.Run) error {
		began <- run.ID
		<-ctx.Done()
		return ctx.Err()
	}
}

func (n node) stopAtOnce() {
	ctx, cancel := context.WithCancel(n.Context())
	cancel()
	n.ok(n.Stop(ctx))
}

func TestNoNumberOfDeploysEndsALongJob(t *testing.T) {
	t.Parallel()
	for name, option := range map[string]job.Option{"failover": job.Failover(), "retry": job.Retries(1, time.Hour)} {
		t.Run(name, func(t *testing.T) {
			s := onSQLite(t)
			n, began := s.bareNode(), make(chan int64, 1)
			n.define("long", option)
			id := n.trigger("long")
			for i := range deploys {
				stop := n.goInstance(fmt.Sprint("version-", i), untilCancelled(began), func(c *executor.Config) { c.DrainTimeout = time.Millisecond })
				nextOf(s, "the next attempt", began)
				stop()
			}
			n.goInstance("last", succeed)
			n.hasAttempts(id, strings.Repeat("interrupted ", deploys)+"succeeded")
		})
	}
}

func TestAnInterruptedRunWithoutFailoverFailsAndSaysWhy(t *testing.T) {
	onEachDB(t, func(s site) {
		began := make(chan int64, 1)
		n := s.workNode(untilCancelled(began))
		n.define("long")
		id := n.trigger("long")
		nextOf(s, "the start", began)
		n.stopAtOnce()

		n = s.workNode(succeed)
		s.wantText("the error", n.reaches(id, job.Failed).Result, "interrupted", "stopped")
		n.hasAttempts(id, "interrupted")
	})
}

func TestAHandlerSeesAStopBegin(t *testing.T) {
	s := onSQLite(t)
	began := make(chan int64, 2)
	n := s.workNode(func(ctx context.Context, run *job.Run) error {
		began <- run.ID
		<-run.Stopping
		if ctx.Err() != nil || run.Job.Job == "broken" {
			return errOutOfPaper
		}
		return fmt.Errorf("after 10 rows: %w", job.ErrInterrupted)
	})
	n.define("careful", job.Failover())
	n.define("broken", job.Failover())
	careful, broken := n.trigger("careful"), n.trigger("broken")
	nextOf(s, "a start", began)
	nextOf(s, "a start", began)
	s.ok(n.Stop(s.Context()))

	n = s.workNode(succeed)
	n.hasAttempts(careful, "interrupted succeeded")
	s.wantText("the first attempt's result", n.run(careful).Attempts[0].Result, "after 10 rows")
	n.hasAttempts(broken, "failed")
}

func TestARequestThatAStopCutsShortUsesNoFailover(t *testing.T) {
	s := onSQLite(t)
	began := make(chan int64, 1)
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		began <- 0
		<-r.Context().Done()
	}))
	s.Cleanup(target.Close)
	n := s.bareNode(mayCallLoopback)
	n.save("", job.Definition{Name: "long", HTTP: &job.HTTPRequest{URL: target.URL}, Failover: true})
	id := n.trigger("long")
	for range deploys {
		nextOf(s, "the next request", began)
		n.stopAtOnce()
		s.advance(time.Minute)
		n = s.bareNode(mayCallLoopback)
	}
	n.hasAttempts(id, strings.Repeat("lost ", deploys)+"running")
}
