package module_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/executor"
	"github.com/belfryhq/belfry/module/job"
)

// passLive is passTo for tests with Go executors, which have to beat on the way or expire.
func (n node) passLive(offset time.Duration) {
	n.Helper()
	for n.now().Sub(n.time(origin)) < offset {
		n.passTo(min(offset, n.now().Sub(n.time(origin))+10*time.Second))
	}
}

func (i *inbox) getsKind(kind job.AlertKind) (alert job.Alert) {
	i.Helper()
	i.eventually("an alert of kind "+string(kind)+" is sent", func() bool {
		i.advance(25 * time.Millisecond) // a channel is paced
		n := slices.IndexFunc(i.alerts(), func(a job.Alert) bool { return a.Kind == kind })
		if n >= 0 {
			alert = i.alerts()[n]
		}
		return n >= 0
	})
	return alert
}

func TestAHandlerThatIgnoresItsContextKeepsItsPlace(t *testing.T) {
	onEachDB(t, func(s site) {
		p, mail := s.puppet(), &inbox{site: s}
		n := s.workNode(p.handle, mail.as("mail"))
		n.define("stuck", job.Timeout(time.Hour), job.Alerts{On: []job.AlertKind{job.AlertFailed}})
		stuck, next := p.nextOf(n.trigger("stuck")), n.trigger("stuck")
		n.passTo(time.Hour)
		p.isToldToStop(stuck)
		n.passTo(time.Hour + time.Minute)
		n.passTo(3 * time.Hour)
		n.hasRuns("stuck", "0s timed_out", "0s waiting")
		s.fails(second(n.Rerun(s.Context(), stuck.ID, job.RerunWhole)), job.ErrRefused, "not stopped")
		s.wantText("the run's reason", n.run(stuck.ID).Reason, "still at work", "--force")
		alert := mail.getsKind(job.AlertStuck)
		wantSame(s, "the alert's run", alert.Run, stuck.ID)
		s.wantText("the alert", alert.Text, "--force")

		stuck.end(nil)
		p.nextOf(next).end(nil)
		s.countersMatch(s.rowCounter())
	})
}

func TestAnXXLJobInstanceThatSaysItIsBusyKeepsThePlace(t *testing.T) {
	s := onSQLite(t)
	n, p := s.bareNode(), s.puppet()
	behind, err := url.Parse(n.xxlInstance(p.handle).Address())
	s.ok(err)
	asked := make(chan int64, 100)
	cannotKill := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/kill" {
			_, _ = io.WriteString(w, `{"code":500,"msg":"not supported"}`)
			return
		}
		httputil.NewSingleHostReverseProxy(behind).ServeHTTP(w, r)
		if r.URL.Path == "/idleBeat" {
			asked <- 0
		}
	}))
	s.Cleanup(cannotKill.Close)
	n.enterAddresses(cannotKill.URL)
	n.define("stuck")
	stuck, next := p.nextOf(n.trigger("stuck")), n.trigger("stuck")
	n.cancelRun(stuck.ID)
	for _, offset := range []time.Duration{10 * time.Second, 20 * time.Second} {
		n.passTo(offset)
		nextOf(s, "a question", asked)
	}
	n.passTo(time.Minute)
	n.passTo(2 * time.Minute)
	n.hasRuns("stuck", "0s cancelled", "0s waiting")

	stuck.end(nil)
	s.eventually("the next run starts", func() bool {
		s.advance(time.Second)
		return len(p.calls) > 0
	})
	p.next().end(nil)
	n.reaches(next, job.Succeeded)
}

func TestAnAttemptOutlivesItsInstancesToken(t *testing.T) {
	endings := map[string]func(node){
		"a rotation": func(n node) {
			n.ok(second(n.RotateExecutorToken(n.Context(), "shop", "new-token")))
			n.ok(n.FinishRotation(n.Context(), "shop"))
		},
		"a new token": func(n node) { n.apply(job.Executor{Name: "shop", Token: "new-token"}) },
	}
	t.Parallel()
	for how, endToken := range endings {
		t.Run(how, func(t *testing.T) {
			onEachDB(t, func(s site) {
				n, p := s.bareNode(), s.puppet()
				n.goInstance("old", p.handle)
				n.define("long")
				n.define("cancelled")
				long, next, cancelled := p.nextOf(n.trigger("long")), n.trigger("long"), p.nextOf(n.trigger("cancelled"))
				endToken(n)
				n.goInstance("new", p.handle, func(c *executor.Config) { c.Token = "new-token" })
				n.passLive(10 * time.Second)
				n.hasRuns("long", "0s running", "0s waiting")

				// The old token is good for nothing else.
				stranger, err := executor.New(executor.Config{URLs: []string{n.server.URL}, Name: "shop", Token: workToken, Logger: quiet()})
				s.ok(err)
				s.ok(stranger.Handle(workHandler, succeed, job.HandlerOnly()))
				s.fails(stranger.Run(s.Context()), job.ErrUnauthenticated)

				n.cancelRun(cancelled.ID)
				p.isToldToStop(cancelled)
				cancelled.end(nil)
				long.end(nil)
				n.reaches(long.ID, job.Succeeded)
				p.nextOf(next).end(nil)
				wantSame(s, "the next run's instance", n.ranOn(next), "new")
			})
		})
	}
}

func TestAnXXLJobAttemptOutlivesItsInstancesToken(t *testing.T) {
	s := onSQLite(t)
	s.stopClock()
	n, release := s.node(func(c *module.Config) { c.Executor = "" }).start(), make(chan struct{})
	n.apply(billingWith(plainJob("long")))
	old := n.billingXXL(xxlHeldUntil(release))
	id := n.trigger("billing/long")
	s.eventually("it has begun", func() bool { return old.Triggers() == 1 })
	s.ok(second(n.RotateExecutorToken(s.Context(), "billing", "new-token")))
	s.ok(n.FinishRotation(context.Background(), "billing"))
	s.wantText("the reply to a registration", s.sendAsXXL(n.server.URL+"/api/registry", billingToken, xxlRegistration("billing", old.Address())), "token is not that of")
	for offset := 10 * time.Second; offset <= 30*time.Second; offset += 10 * time.Second {
		n.passTo(offset)
		time.Sleep(1100 * time.Millisecond) // for a probe
	}
	close(release)
	n.reaches(id, job.Succeeded)
	n.waitsBecause(n.trigger("billing/long"), "no live instance")
}
