package module_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/module/job"
)

// pair is an imported job on two XXL-JOB instances. One never ends a run by itself, and the other ends each at once.
type pair struct {
	node
	busy, idle *fakexxl.Executor
	idleRuns   *atomic.Int64
}

func (s site) importedPair(route, block string) pair {
	s.stopClock()
	p := pair{node: s.movingIn(), idleRuns: new(atomic.Int64)}
	in := xxlFleet(xxlJob(7, "sync", func(x *job.XXLInfo) {
		x.Route, x.Block, x.ScheduleType, x.ScheduleConf = route, block, "FIX_RATE", "1"
	}))
	p.imports(in)
	p.busy = p.billingXXL(xxlHeldUntil(nil))
	p.idle = p.billingXXL(func(context.Context, fakexxl.Trigger) (int, string) {
		p.idleRuns.Add(1)
		return 200, ""
	})
	s.eventually("both have registered", func() bool { return len(p.instancesOf("billing")) == 2 })
	s.ok(p.ResumeJob(s.Context(), ref("billing/sync")))
	return p
}

// fire passes due times, each once the idle instance has no attempt open.
func (p pair) fire(times int) {
	p.Helper()
	for n := range times {
		p.passTo(time.Duration(n+1) * time.Second)
		p.eventually("it has fired", func() bool { return len(p.runs("billing/sync")) > n })
		p.eventually("the idle instance is idle", func() bool {
			for _, i := range p.instancesOf("billing") {
				if i.Address == p.idle.Address() {
					return i.Running == 0
				}
			}
			return false
		})
	}
}

func TestAnImportedBroadcastReachesTheIdleInstanceEveryTime(t *testing.T) {
	t.Parallel()
	for _, block := range []string{"DISCARD_LATER", "SERIAL_EXECUTION", "COVER_EARLY"} {
		t.Run(block, func(t *testing.T) {
			s := onSQLite(t)
			p := s.importedPair("SHARDING_BROADCAST", block)
			p.fire(12)
			s.eventually("the idle instance has had every shard", func() bool { return p.idleRuns.Load() == 12 })
			runs := p.runs("billing/sync")
			if block == "COVER_EARLY" {
				p.reaches(runs[10].ID, job.Cancelled)
				return
			}
			wantSame(s, "what the busy instance was sent", p.busy.Triggers(), 1)
			p.reaches(runs[11].ID, map[string]job.State{"DISCARD_LATER": job.Succeeded, "SERIAL_EXECUTION": job.Running}[block])
		})
	}
}

func TestAnImportedSpreadJobIsBlockedOnEachInstanceAlone(t *testing.T) {
	t.Parallel()
	for block, idleRuns := range map[string]int64{"DISCARD_LATER": 5, "COVER_EARLY": 3} {
		t.Run(block, func(t *testing.T) {
			s := onSQLite(t)
			p := s.importedPair("ROUND", block)
			p.fire(6)
			s.eventually("the idle instance has had its runs", func() bool { return p.idleRuns.Load() == idleRuns })
			covered := 0
			for _, run := range p.runs("billing/sync") {
				if run.State == job.Cancelled {
					covered++
				}
			}
			wantSame(s, "the runs that were covered", covered, map[string]int{"COVER_EARLY": 2}[block])
		})
	}
}

func TestOverlapOnEachInstance(t *testing.T) {
	onEachDB(t, func(s site) {
		n, p := s.bareNode(), s.puppet()
		n.goInstance("a", p.handle)
		n.goInstance("b", p.handle)
		n.define("skip", job.OverlapSkip, job.OverlapPerInstance)
		first, other := p.nextOf(n.trigger("skip")), p.nextOf(n.trigger("skip"))
		s.fails(second(n.Trigger(s.Context(), job.Trigger{Job: ref("skip")})), job.ErrRefused, "every instance")
		first.end(nil)
		other.end(nil)
		if n.ranOn(first.ID) == n.ranOn(other.ID) {
			s.Fatal("both ran on one instance")
		}

		n.define("each", job.OverlapSkip, job.OverlapPerInstance, job.Shards{PerInstance: true})
		n.trigger("each")
		calls := p.nextShards(2)
		n.reaches(n.trigger("each"), job.Skipped)
		calls[0].end(nil)
		n.hasAttempts(calls[0].ID, "succeeded running")
		partly := p.nextOf(n.trigger("each"))
		partly.end(nil)
		n.hasAttempts(partly.ID, "succeeded skipped")
		calls[1].end(nil)

		n.define("queue", job.OverlapPerInstance, job.Shards{PerInstance: true})
		n.trigger("queue")
		calls = p.nextShards(2)
		waiting := n.trigger("queue")
		calls[0].end(nil)
		p.nextOf(waiting).end(nil)
		calls[1].end(nil)
		p.nextOf(waiting).end(nil)
		s.settles()

		for _, bad := range []job.Option{job.OverlapAllow, job.RouteFirst, job.Shards{Count: 2}} {
			s.fails(n.trySave(workJob("bad", job.OverlapPerInstance, bad)), job.ErrInvalid, "overlap_per")
		}
	})
}

func TestARunThatWaitsForTheOneItReplacesUsesOneTurnOfItsInstance(t *testing.T) {
	for _, routing := range []job.Routing{job.RouteRoundRobin, job.RouteLeastRecent} {
		t.Run(string(routing), func(t *testing.T) {
			s := onSQLite(t)
			n, p := s.bareNode(), s.puppet()
			n.goInstance("a", p.handle)
			n.goInstance("b", p.handle)
			n.define("sync", job.OverlapReplace, job.OverlapPerInstance, routing)
			runOnTheOther := func() {
				call := p.nextOf(n.trigger("sync"))
				call.end(nil)
				n.reaches(call.ID, job.Succeeded)
			}
			replaced := p.nextOf(n.trigger("sync"))
			runOnTheOther()
			waiting := n.trigger("sync")
			p.isToldToStop(replaced)
			runOnTheOther()

			replaced.end(nil)
			p.nextOf(waiting).end(nil)
			n.reaches(waiting, job.Succeeded)
			next := p.nextOf(n.trigger("sync"))
			next.end(nil)
			wantSame(s, "the instance of the next run", n.ranOn(next.ID), n.run(replaced.ID).Attempts[0].Instance)
		})
	}
}

func TestARunOnADrainedInstanceLeavesTheOthersFree(t *testing.T) {
	s := onSQLite(t)
	n, p := s.bareNode(), s.puppet()
	n.goInstance("a", p.handle)
	n.define("skip", job.OverlapSkip, job.OverlapPerInstance)
	long := p.nextOf(n.trigger("skip"))
	n.goInstance("b", p.handle)
	s.ok(n.DrainInstance(s.Context(), n.instanceID("a"), true))
	other := p.nextOf(n.trigger("skip"))
	s.fails(second(n.Trigger(s.Context(), job.Trigger{Job: ref("skip")})), job.ErrRefused, "every instance")
	other.end(nil)
	long.end(nil)
	wantSame(s, "the instance of the second run", n.ranOn(other.ID), "b")
}

func TestABackfillIsInNobodysWayOnItsInstance(t *testing.T) {
	for name, options := range map[string][]job.Option{
		"replace":           {job.OverlapReplace},
		"replace broadcast": {job.OverlapReplace, job.Shards{PerInstance: true}},
		"skip broadcast":    {job.OverlapSkip, job.Shards{PerInstance: true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := onSQLite(t)
			n, p := s.bareNode(), s.puppet()
			n.goInstance("a", p.handle)
			n.define("daily", append(options, job.Cron("0 0 3 * * ?"), job.OverlapPerInstance)...)
			n.backfill(job.Backfill{Job: ref("daily"), From: "2030-02-01", To: "2030-02-02"})
			filling, trigger := p.next(), n.trigger("daily")
			filling.end(nil)
			n.reaches(filling.ID, job.Succeeded)
			p.nextOf(trigger).end(nil)
			n.reaches(trigger, job.Succeeded)
		})
	}
}
