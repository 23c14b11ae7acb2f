package module_test

import (
	"testing"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

func TestAForcedCancelFreesThePlaceOfWorkThatDoesNotStop(t *testing.T) {
	onEachDB(t, func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle)
		n.save("plain step", workJob("sharded", job.Shards{Count: 2}), workflow("flow", []job.Step{step("step")}))
		remote := s.adminClient(n.server.URL)
		for name, attempts := range map[string]int{"plain": 1, "sharded": 2, "flow": 1} {
			stuck := n.trigger(name)
			calls := p.nextShards(attempts)
			next := n.trigger(name)
			wantSame(s, "stopping after a cancel", n.cancelRun(stuck).Stopping, true)
			p.isToldToStop(calls[0])
			s.ok(second(remote.ForceCancelRun(s.Context(), stuck)))
			for _, call := range p.nextShards(attempts) {
				call.end(nil)
			}
			n.reaches(next, job.Succeeded)
			wantSame(s, "stopping after a forced cancel", n.reaches(stuck, job.Cancelled).Stopping, false)
		}
		s.settles()
	})
}

func TestAForcedCancelStillTellsTheWorkToStop(t *testing.T) {
	t.Parallel()
	for kind, start := range map[string]func(node, job.Handler){
		"Go":      func(n node, h job.Handler) { n.goInstance("a", h) },
		"XXL-JOB": func(n node, h job.Handler) { n.enterAddresses(n.xxlInstance(h).Address()) },
	} {
		t.Run(kind, func(t *testing.T) {
			s := onSQLite(t)
			n, p := s.bareNode(), s.puppet()
			start(n, p.handle)
			n.define("stuck")
			stuck, next := p.nextOf(n.trigger("stuck")), n.trigger("stuck")
			s.ok(second(n.ForceCancelRun(s.Context(), stuck.ID)))
			p.isToldToStop(stuck)
			call := p.nextOf(next)
			s.ok(call.ctx.Err())
			call.end(nil)
			stuck.end(nil)
			n.hasRuns("stuck", "0s cancelled", "0s succeeded")
		})
	}
}

func TestAHandlerThatDoesNotStopHoldsUpOnlyItsOwnJob(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle, func(c *module.Config) { c.Capacity = 1 }).unplugged()
		n.save("stuck other")
		stuck := p.nextOf(n.trigger("stuck"))
		n.cancelRun(stuck.ID)
		n.passTo(time.Minute)
		p.nextOf(n.trigger("other")).end(nil)
		stuck.end(nil)
	})
}
