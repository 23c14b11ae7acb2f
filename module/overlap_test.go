package module_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func runningAtMost(runs int) job.Option {
	return job.Edit(func(d *job.Definition) { d.Overlap, d.MaxRunning = job.OverlapAllow, runs })
}

func TestOverlapQueueKeepsTheOrderAcrossNodesAndCauses(t *testing.T) {
	onEachDB(t, func(s site) {
		p := s.puppet()
		a, b := s.workNode(p.handle), s.workNode(p.handle)
		a.define("sync", job.At(s.now().Add(2*time.Second)))
		a.trigger("sync")
		a.passTo(time.Second)
		second := b.trigger("sync")
		b.passTo(3 * time.Second)
		a.trigger("sync")
		a.hasRuns("sync", "0s running", "1s waiting", "2s waiting", "3s waiting")
		a.waitsBecause(second, "an earlier run")

		for i, run := range a.runs("sync") {
			call := p.nextOf(run.ID)
			info := b.job("sync")
			wantSame(s, "running and waiting", [2]int{info.Running, info.Waiting}, [2]int{1, 3 - i})
			call.end(nil)
		}
	})
}

func TestOverlapSkipRecordsDueTimesAndRefusesCallers(t *testing.T) {
	onEachDB(t, func(s site) {
		p := s.puppet()
		a, b := s.workNode(p.handle), s.workNode(p.handle)
		a.define("sync", job.Every(time.Second), job.OverlapSkip)
		call := p.nextOf(a.trigger("sync"))
		_, err := b.Trigger(s.Context(), job.Trigger{Job: ref("sync")})
		s.fails(err, job.ErrRefused, "overlap rule is skip")
		b.passTo(time.Second)
		b.hasRuns("sync", "0s running", "1s skipped")
		if reason := b.runs("sync")[1].Reason; !strings.Contains(reason, "had not ended") {
			s.Fatalf("skipped because %q", reason)
		}

		call.end(nil)
		a.reaches(call.ID, job.Succeeded)
		b.passTo(2 * time.Second)
		b.hasRuns("sync", "0s succeeded", "1s skipped", "2s running")
	})
}

func TestOverlapReplaceStartsOnceTheOldRunHasStopped(t *testing.T) {
	onEachDB(t, func(s site) {
		p := s.puppet()
		a, b := s.workNode(p.handle), s.workNode(p.handle)
		a.define("sync", job.OverlapReplace, job.Retries(3, 0))
		old := p.nextOf(a.trigger("sync"))
		s.advance(time.Second)
		b.trigger("sync")
		p.isToldToStop(old)
		s.advance(time.Second)
		newest := b.trigger("sync")
		a.passTo(3 * time.Second)
		a.hasRuns("sync", "0s cancelled", "1s cancelled", "2s waiting")

		old.end(errOutOfPaper)
		p.nextOf(newest).end(nil)
		a.hasRuns("sync", "0s cancelled", "1s cancelled", "2s succeeded")
		wantSame(s, "the old run's result", a.run(old.ID).Result, "replaced by a newer run")
	})
}

func TestOverlapReplaceWaitsUntilTheOldRunHasStopped(t *testing.T) {
	s := onSQLite(t)
	p := s.puppet()
	n := s.workNode(p.handle)
	n.define("sync", job.At(s.now().Add(time.Second)), job.OverlapReplace)
	old := p.nextOf(n.trigger("sync"))
	n.passTo(time.Second)
	n.passTo(time.Minute)
	n.hasRuns("sync", "0s cancelled", "1s waiting")
	old.end(nil)
	n.hasRuns("sync", "0s cancelled", "1s running")
}

func TestOverlapAllowRunsSideBySideUpToItsLimit(t *testing.T) {
	onEachDB(t, func(s site) {
		p := s.puppet()
		a, b := s.workNode(p.handle), s.workNode(p.handle)
		a.define("free", job.OverlapAllow)
		for _, n := range []node{a, b, a} {
			p.nextOf(n.trigger("free"))
		}

		a.define("pair", runningAtMost(2))
		p.nextOf(a.trigger("pair"))
		second := p.nextOf(b.trigger("pair"))
		third := a.trigger("pair")
		a.waitsBecause(third, "an earlier run")
		second.end(nil)
		p.nextOf(third)

		fourth := b.trigger("pair")
		b.waitsBecause(fourth, "an earlier run")
		a.redefine("pair", runningAtMost(3))
		p.nextOf(fourth)
	})
}

func TestRacingCausesNeverOverlap(t *testing.T) {
	onEachDB(t, func(s site) {
		var running atomic.Int64
		failsOnce := func(_ context.Context, run *job.Run) error {
			defer running.Add(-1)
			if running.Add(1) > 1 {
				s.Errorf("run %d overlaps another", run.ID)
			}
			time.Sleep(2 * time.Millisecond) // the work, during which an overlap would show
			if run.Attempt == 1 {
				return errOutOfPaper
			}
			return nil
		}
		a, b := s.workNode(failsOnce), s.workNode(failsOnce)
		a.define("sync", job.Schedule{Every: job.Duration(100 * time.Millisecond), Times: 4}, job.Retries(1, 0))
		var callers sync.WaitGroup
		for _, n := range []node{a, b, a, b, a, b, a, b} {
			callers.Go(func() {
				s.advance(50 * time.Millisecond)
				if _, err := n.Trigger(s.Context(), job.Trigger{Job: ref("sync")}); err != nil {
					s.Error(err)
				}
			})
		}
		callers.Wait()
		s.eventually("there are 12 runs", func() bool { return len(a.runs("sync")) == 12 })
		for _, run := range a.runs("sync") {
			a.hasAttempts(run.ID, "failed succeeded")
		}
	})
}

func TestConsecutiveSkipsShareARecord(t *testing.T) {
	onEachDB(t, func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle)
		n.define("sync", job.Every(time.Second), job.OverlapSkip)
		call := p.nextOf(n.trigger("sync"))
		n.passTo(time.Second)
		n.passTo(3 * time.Second)
		n.hasRuns("sync", "0s running", "1s skipped x3")

		call.end(nil)
		n.reaches(call.ID, job.Succeeded)
		n.passTo(6 * time.Second)
		n.hasRuns("sync", "0s succeeded", "1s skipped x3", "4s running", "5s skipped x2")
	})
}
