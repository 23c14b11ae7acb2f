package module_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

// inbox is a channel that keeps what it is sent.
type inbox struct {
	site
	down  atomic.Bool
	tries atomic.Int64

	mu       sync.Mutex
	messages [][]job.Alert
}

func (i *inbox) Send(_ context.Context, alerts []job.Alert) error {
	if i.tries.Add(1); i.down.Load() {
		return errors.New("the mail server is down")
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.messages = append(i.messages, alerts)
	return nil
}

func (i *inbox) as(name string) func(*module.Config) {
	return func(c *module.Config) {
		if c.Channels == nil {
			c.Channels = map[string]job.Channel{}
		}
		c.Channels[name] = i
	}
}

func (i *inbox) alerts() []job.Alert {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Concat(i.messages...)
}

// gets waits for the titles of all alerts so far, in any order. It moves a controlled clock on, slowly, as a channel is paced.
func (i *inbox) gets(titles ...string) {
	i.Helper()
	slices.Sort(titles)
	i.becomes("the alerts", func() (got []string) {
		for _, a := range i.alerts() {
			got = append(got, a.Title)
		}
		if slices.Sort(got); len(got) < len(titles) && i.millis.Load() != 0 {
			i.advance(25 * time.Millisecond)
		}
		return got
	}, titles...)
}

// byParams ends as its parameters say.
func byParams(_ context.Context, run *job.Run) error {
	var p job.Progress
	if _, err := fmt.Sscan(run.Params, &p.Succeeded, &p.Failed); err != nil {
		return errOutOfPaper
	}
	run.SetProgress(p)
	return nil
}

func (n node) runWith(name, params string) job.RunInfo {
	n.Helper()
	run, err := n.Trigger(n.Context(), job.Trigger{Job: ref(name), Params: &params})
	n.ok(err)
	run, err = n.WaitRun(n.Context(), run.ID)
	n.ok(err)
	return run
}

func TestFailuresAreToldOnceAndThenGrouped(t *testing.T) {
	onEachDBQuickly(t, func(s site) {
		ops := &inbox{site: s}
		a, b := s.workNode(byParams, ops.as("ops")).unplugged(), s.workNode(byParams, ops.as("ops")).unplugged()
		a.define("print", job.Retry{Times: 1})
		a.define("quiet", job.Alerts{Off: true})
		a.runWith("quiet", "fail")
		first := a.runWith("print", "fail")
		ops.gets("shop/print failed")
		if got := ops.alerts()[0]; got.Run != first.ID || got.Text != "out of paper" || !strings.HasSuffix(got.URL, fmt.Sprint("/runs/", first.ID)) {
			s.Fatalf("got %+v", got)
		}

		for i := range 20 {
			[]node{a, b}[i%2].runWith("print", "fail")
		}
		last := b.runWith("print", "fail")
		a.runWith("print", "0 0") // recovery is not among the defaults
		a.define("other")
		a.runWith("other", "fail")
		ops.gets("shop/print failed", "shop/other failed")
		// A leap of the clock during a send would look like the sender's death, and the other node would send it again.
		rows := s.rowCounter()
		s.eventually("the send has been noted", func() bool { return rows("belfry_alerts WHERE job = ? AND times = 0", "other") == 1 })
		s.advance(15 * time.Minute)
		ops.gets("shop/print failed", "shop/other failed", "shop/print failed (21 times)")
		wantSame(s, "the run that it names", ops.alerts()[2].Run, last.ID)
	})
}

func TestTheLastWordIsTrue(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		ops := &inbox{site: s}
		n := s.workNode(byParams, ops.as("ops")).unplugged()
		n.define("print", job.Alerts{On: []job.AlertKind{job.AlertFailed, job.AlertRecovered}})
		const failed, recovered = "shop/print failed", "shop/print has recovered"
		n.runWith("print", "fail")
		ops.gets(failed)
		n.runWith("print", "fail")
		n.runWith("print", "0 0")
		ops.gets(failed, failed, recovered)
		n.runWith("print", "fail")
		ops.gets(failed, failed, recovered, failed)
		wantSame(s, "the third alert", ops.alerts()[2].Title, recovered)
		wantSame(s, "it was told at once", s.now().Sub(s.time(origin)) < 15*time.Minute, true)
	})
}

func TestAnAlertOutlivesItsNodeAndItsChannelsOutage(t *testing.T) {
	onEachDB(t, func(s site) {
		ops, other := &inbox{site: s}, &inbox{site: s}
		ops.down.Store(true)
		a := s.workNode(byParams, ops.as("ops"), other.as("other"))
		a.define("print")
		a.runWith("print", "fail")
		other.gets("shop/print failed")
		s.eventually("the node shows the failure", func() bool {
			nodes, err := a.ListNodes(s.Context())
			return err == nil && nodes[0].Plugins[0].Problem == "the mail server is down"
		})
		s.fails(a.SendTestAlert(s.Context(), "ops"), job.ErrRefused, "the mail server is down")
		s.fails(a.SendTestAlert(s.Context(), "typo"), job.ErrNotFound, "other")
		s.ok(a.Stop(s.Context()))

		ops.down.Store(false)
		s.advance(time.Hour)
		b := s.workNode(byParams, ops.as("ops"), other.as("other"))
		ops.gets("shop/print failed")
		s.ok(b.SendTestAlert(s.Context(), "other"))
		other.gets("shop/print failed", "A test from Belfry")
	})
}

func TestTheDefaultAlerts(t *testing.T) {
	s := onSQLite(t)
	ops, p := &inbox{site: s}, s.puppet()
	n := s.workNode(p.handle, ops.as("ops"))
	n.define("hung", job.Timeout(time.Minute), job.Edit(func(d *job.Definition) { d.MaxWaiting = 1 }))
	n.define("late", job.At(s.now().Add(time.Second)), job.LateSkip)
	call := p.nextOf(n.trigger("hung"))
	waiting := n.trigger("hung")
	s.fails(second(n.Trigger(s.Context(), job.Trigger{Job: ref("hung")})), job.ErrRefused)
	n.cancelRun(waiting)
	s.advance(2 * time.Minute)
	p.isToldToStop(call)
	call.end(nil)
	ops.gets("shop/hung had a full queue", "shop/hung timed out", "shop/late missed a due time")
}

func TestALostRunIsTold(t *testing.T) {
	s := onSQLite(t)
	ops := &inbox{site: s}
	s.stopClock()
	s.ok(s.node(ops.as("ops")).start().Stop(s.Context()))
	// This node has no channel, and raises the alert for the one that is restarting.
	p := s.puppet()
	n := s.workNode(p.handle)
	n.define("print")
	p.nextOf(n.trigger("print"))
	ended, cancel := context.WithCancel(s.Context())
	cancel()
	s.ok(n.Stop(ended))
	s.advance(5 * time.Second) // the handler had not returned
	s.node(ops.as("ops")).start()
	ops.gets("shop/print lost a run")
}

func TestSlowRunsAndLongGapsAreTold(t *testing.T) {
	onEachDB(t, func(s site) {
		ops, p := &inbox{site: s}, s.puppet()
		n := s.workNode(p.handle, ops.as("ops"))
		n.define("slow", job.OverlapAllow, job.Alerts{SlowAfter: job.Duration(time.Hour)})
		n.define("idle", job.Alerts{NoSuccessFor: job.Duration(3 * time.Hour), On: []job.AlertKind{job.AlertRecovered}})
		n.define("paused", job.Alerts{NoSuccessFor: job.Duration(time.Minute)})
		s.ok(n.PauseJob(s.Context(), ref("paused")))
		quick := p.nextOf(n.trigger("slow"))
		n.passTo(30 * time.Minute)
		slow := p.nextOf(n.trigger("slow"))
		quick.end(nil)
		n.reaches(quick.ID, job.Succeeded)
		n.passTo(89 * time.Minute)
		wantSame(s, "alerts raised too soon", s.rowCounter()("belfry_raised")+s.rowCounter()("belfry_alerts")+int64(len(ops.alerts())), 0)

		n.passTo(90 * time.Minute)
		ops.gets("shop/slow is taking too long")
		wantSame(s, "the slow run", ops.alerts()[0].Run, slow.ID)
		n.passTo(3 * time.Hour)
		ops.gets("shop/slow is taking too long", "shop/idle has not succeeded for too long")
		n.passTo(9 * time.Hour)
		p.nextOf(n.trigger("idle")).end(nil)
		ops.gets("shop/slow is taking too long", "shop/idle has not succeeded for too long", "shop/idle has recovered")
		n.redefine("slow", job.OverlapAllow, job.Alerts{SlowAfter: job.Duration(time.Minute)})
		s.eventually("a new rule holds for a run that is going on", func() bool { s.advance(time.Second); return len(ops.alerts()) == 4 })
	})
}

func TestAnExecutorsRulesAreItsJobsDefaults(t *testing.T) {
	s := onSQLite(t)
	ops, team := &inbox{site: s}, &inbox{site: s}
	n := s.workNode(byParams, ops.as("ops"), team.as("team"))
	n.define("few", job.Shards{Count: 2})
	n.define("own", job.Alerts{MinItems: 1, FailedItems: 2, Channels: []string{"ops"}})
	n.apply(job.Executor{Name: "shop", Alerts: job.Alerts{MinItems: 5, Channels: []string{"team"}, Emails: []string{"a@example.com"}}})
	n.runWith("few", "3 9") // its shards have six together
	n.runWith("own", "1 1")
	n.runWith("few", "2 0")
	n.runWith("own", "9 2")
	team.gets("shop/few had too few or failed items")
	ops.gets("shop/own had too few or failed items")
	wantEqual(s, "the alert", []string{team.alerts()[0].Text, team.alerts()[0].Emails[0]}, []string{"4 items succeeded and 0 failed", "a@example.com"})

	for field, rules := range map[string]job.Alerts{
		"alerts.channels[0]": {Channels: []string{"typo"}}, "alerts.on[0]": {On: []job.AlertKind{job.AlertNoInstance}},
		"alerts.emails[0]": {Emails: []string{"a@example.com, b@example.com"}}, "alerts.slow_after": {SlowAfter: -1},
	} {
		s.wantFault(second(n.CreateJob(s.Context(), "shop", workJob("bad", rules))), job.ErrInvalid, field)
	}
}

func TestAnExecutorWithoutAnInstanceIsToldOfOnce(t *testing.T) {
	s := onSQLite(t)
	ops := &inbox{site: s}
	n := s.bareNode(ops.as("ops"))
	s.bareNode(ops.as("ops"))
	n.apply(job.Executor{Name: "shop", Alerts: job.Alerts{On: []job.AlertKind{job.AlertNoInstance, job.AlertRecovered}}}, job.Executor{Name: "unwatched"})
	s.eventually("the alert comes", func() bool { s.advance(time.Second); return len(ops.alerts()) > 0 })
	n.goInstance("a", succeed)
	ops.gets("Executor shop has no instance", "Executor shop has recovered")
}

func TestByDefaultOnlyAnExecutorWhoseRunsWaitIsToldOf(t *testing.T) {
	s := onSQLite(t)
	ops := &inbox{site: s}
	n := s.bareNode(ops.as("ops"))
	n.apply(job.Executor{Name: "idle", Jobs: []job.Definition{plainJob("close")}}, billingWith(plainJob("close")))
	n.trigger("billing/close")
	s.eventually("the alert comes", func() bool { s.advance(time.Second); return len(ops.alerts()) > 0 })
	ops.gets("Executor billing has no instance")
}

func TestLosingTheDatabaseIsToldFromMemory(t *testing.T) {
	t.Parallel()
	server := testdb.Own(t, testdb.Postgres, testdb.Options{})
	url, err := server.NewDatabase()
	s := site{t, url, new(atomic.Int64)}
	s.ok(err)
	s.stopClock()
	ops := &inbox{site: s}
	n := s.node(ops.as("ops")).start()
	server.Kill()
	s.eventually("the alert comes", func() bool {
		s.advance(200 * time.Millisecond)
		return len(ops.alerts()) == 1
	})
	wantEqual(s, "it had waited", ops.alerts()[0].LastAt.Sub(ops.alerts()[0].FirstAt) >= 30*time.Second, true)
	s.eventually("the node is not ready", func() bool {
		status, _ := s.send(http.MethodGet, n.server.URL+"/readyz", "")
		return status == http.StatusServiceUnavailable
	})
	_, metrics := s.send(http.MethodGet, n.server.URL+"/metrics", "", "Authorization", "Bearer "+adminToken)
	s.wantText("the metrics", metrics, "belfry_ready 0")
	s.ok(server.Restart())
	s.eventually("the recovery comes", func() bool { return len(ops.alerts()) == 2 })
	wantEqual(s, "what was seen", fmt.Sprint(ops.alerts()[0].Kind, " ", ops.alerts()[1].Kind), "database recovered")
}

func TestAnAlertsLinkShowsTheRunAsText(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(func(context.Context, *job.Run) error { return errors.New("<script>") }, withRoles(grant("user:root", rbac.Viewer, "")))
	n.define("print")
	path := fmt.Sprint("/runs/", n.runWith("print", "").ID)
	s.wantText("the page", n.browse(path, nil, "X-User", "root").text, "shop/print", "Failed", "&lt;script&gt;")
	wantSame(s, "the status for another user", n.browse(path, nil, "X-User", "other").status, http.StatusForbidden)
}
