package module_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/executor"
	"github.com/belfryhq/belfry/module/job"
)

// The scheduler's clock stands still here, so it is the instance that keeps the time.
func TestATimeoutEndsTheHandlersContext(t *testing.T) {
	s := onSQLite(t)
	p := s.puppet()
	n := s.workNode(p.handle)
	n.define("slow", job.Timeout(20*time.Millisecond))
	call := p.nextOf(n.trigger("slow"))
	p.isToldToStop(call)
	s.fails(call.ctx.Err(), context.DeadlineExceeded)
	call.end(nil)
	wantSame(s, "the result", n.reaches(call.ID, job.TimedOut).Result, "timed out after 20ms")
}

func TestTheSchedulerTimesOutAHandlerThatIgnoresItsContext(t *testing.T) {
	onEachDB(t, func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle)
		n.define("stuck", job.Timeout(time.Hour))
		stuck, next := p.nextOf(n.trigger("stuck")), n.trigger("stuck")
		n.passTo(time.Hour - time.Millisecond)
		n.hasRuns("stuck", "0s running", "0s waiting")
		n.passTo(time.Hour)
		wantSame(s, "the result", n.reaches(stuck.ID, job.TimedOut).Result, "no result within 1h")
		p.isToldToStop(stuck)

		// It keeps its place until it has returned. The time that the next has waited is not held against that.
		n.passTo(time.Hour + 30*time.Second)
		n.hasRuns("stuck", "0s timed_out", "0s waiting")
		stuck.end(nil)
		call := p.nextOf(next)
		n.passTo(2 * time.Hour)
		call.end(nil)
		n.hasRuns("stuck", "0s timed_out", "0s succeeded")
	})
}

func TestATimedOutAttemptIsRetriedOnceItHasStopped(t *testing.T) {
	onEachDB(t, func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle)
		n.define("slow", job.Timeout(time.Hour), job.Retries(1, 0))
		first := p.nextOf(n.trigger("slow"))
		n.passTo(time.Hour)
		p.isToldToStop(first)
		n.waitsBecause(first.ID, "once its last attempt has stopped")
		first.end(nil)

		p.nextOf(first.ID)
		n.passTo(2*time.Hour - time.Millisecond)
		n.hasAttempts(first.ID, "timed_out running")
		n.passTo(2 * time.Hour)
		n.reaches(first.ID, job.TimedOut)
	})
}

func TestATimeoutKillsTheJobOnAnXXLJobInstance(t *testing.T) {
	s := onSQLite(t)
	n, p := s.bareNode(), s.puppet()
	n.enterAddresses(n.xxlInstance(p.handle).Address())
	n.define("slow", job.Timeout(time.Hour))
	first, second := p.nextOf(n.trigger("slow")), n.trigger("slow")
	n.passTo(time.Hour)
	n.reaches(first.ID, job.TimedOut)
	p.isToldToStop(first)
	first.end(nil)
	p.nextOf(second).end(nil)
	n.hasRuns("slow", "0s timed_out", "0s succeeded")
}

// outages are the ways in which a site loses its only node. One that has crashed stays listed for a while.
var outages = map[string]func(node, *sql.DB){
	"a stop":  func(n node, _ *sql.DB) { n.ok(n.Stop(n.Context())) },
	"a crash": func(n node, pool *sql.DB) { n.ok(pool.Close()) },
}

func TestATimeoutWaitsForResultsThatAnOutageHeldUp(t *testing.T) {
	t.Parallel()
	for kind, hold := range map[job.InstanceKind]time.Duration{job.InstanceGo: 15 * time.Second, job.InstanceXXLJob: 35 * time.Second} {
		for how, outage := range outages {
			t.Run(fmt.Sprint(kind, " after ", how), func(t *testing.T) {
				s := onSQLite(t)
				var pool *sql.DB
				first, p := s.bareNode(func(c *module.Config) { pool, _ = c.DB.DB() }), s.puppet()
				next := s.node(func(c *module.Config) { c.Executor = "" })
				if kind == job.InstanceXXLJob {
					first.enterAddresses(first.xxlInstance(p.handle).Address())
				} else {
					first.goInstance("a", p.handle, func(c *executor.Config) { c.DrainTimeout = time.Millisecond })
				}
				var calls []puppetCall
				for _, name := range []string{"ended", "stuck"} {
					first.define(name, job.Timeout(time.Hour), job.Retries(1, 0))
					first.trigger(name)
					calls = append(calls, p.next())
				}
				outage(first, pool)
				calls[0].end(nil)
				s.advance(2 * time.Hour)

				next.start().passTo(2*time.Hour + hold - time.Millisecond)
				ended, stuck := next.runs("ended")[0].ID, next.runs("stuck")[0].ID
				next.hasAttempts(stuck, "running")
				first.server.CloseClientConnections()
				first.behind.Store(next.Scheduler)
				next.hasAttempts(ended, "succeeded")
				next.passTo(2*time.Hour + hold)
				s.eventually("the attempt without a result times out", func() bool { return next.run(stuck).Attempts[0].State == job.TimedOut })
				calls[1].end(nil)
			})
		}
	}
}
