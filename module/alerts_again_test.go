package module_test

import (
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

// awhile moves the controlled clock on, a little at a time, until something holds. It fails once the limit has passed on that clock.
func (s site) awhile(limit time.Duration, what string, holds func() bool) {
	s.Helper()
	for end := s.now().Add(limit); !holds(); time.Sleep(10 * time.Millisecond) {
		if s.now().After(end) {
			s.Fatalf("waited %s in vain until %s", limit, what)
		}
		s.advance(50 * time.Millisecond)
	}
}

// idle lets time pass on the controlled clock, slowly enough for what is due to be sent.
func (s site) idle(d time.Duration) {
	end := s.now().Add(d)
	s.awhile(2*d, "the time has passed", func() bool { return !s.now().Before(end) })
}

func (i *inbox) count(kind job.AlertKind) int {
	return len(slices.DeleteFunc(i.alerts(), func(a job.Alert) bool { return a.Kind != kind }))
}

func TestEachFailureAfterASuccessIsToldAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		rules        job.Alerts
		bad          string
		kind         job.AlertKind
		withRecovery bool
	}{
		"by default":     {bad: "fail", kind: job.AlertFailed},
		"with recovered": {rules: job.Alerts{On: []job.AlertKind{job.AlertFailed, job.AlertRecovered}}, bad: "fail", kind: job.AlertFailed, withRecovery: true},
		"too few items":  {rules: job.Alerts{MinItems: 1}, bad: "0 0", kind: job.AlertItems},
	} {
		t.Run(name, func(t *testing.T) {
			onEachDBQuickly(t, func(s site) {
				ops := &inbox{site: s}
				n := s.workNode(byParams, ops.as("ops")).unplugged()
				n.define("print", c.rules)
				for round := 1; round <= 3; round++ {
					n.runWith("print", c.bad)
					s.awhile(2*time.Minute, "the failure is told", func() bool { return ops.count(c.kind) == round })
					n.runWith("print", "1 0")
					if c.withRecovery {
						s.awhile(2*time.Minute, "the recovery is told", func() bool { return ops.count(job.AlertRecovered) == round })
					}
				}
				wantSame(s, "recoveries were told", ops.count(job.AlertRecovered) > 0, c.withRecovery)
			})
		})
	}
}

func TestASuccessCountsThoughTheFailureBeforeItIsToldLater(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		ops := &inbox{site: s}
		ops.down.Store(true)
		n := s.workNode(byParams, ops.as("ops")).unplugged()
		n.define("print")
		n.runWith("print", "fail")
		n.runWith("print", "0 0")
		s.awhile(time.Minute, "the channel is tried", func() bool { return ops.tries.Load() > 0 })
		ops.down.Store(false)
		s.awhile(time.Minute, "the first failure is told", func() bool { return ops.count(job.AlertFailed) == 1 })
		n.runWith("print", "fail")
		s.awhile(time.Minute, "the second is told", func() bool { return ops.count(job.AlertFailed) == 2 })
	})
}

func TestAJobThatFailsAndSucceedsByTurnsDoesNotFloodAChannel(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		ops := &inbox{site: s}
		n := s.workNode(byParams, ops.as("ops")).unplugged()
		n.define("print")
		const failures = 20
		for range failures {
			n.runWith("print", "fail")
			n.runWith("print", "0 0")
			s.idle(6 * time.Second)
		}
		s.awhile(3*time.Minute, "all are counted", func() bool {
			var told int64
			for _, a := range ops.alerts() {
				told += a.Count
			}
			return told == failures
		})
		wantSame(s, "half as many alerts are enough", len(ops.alerts()) <= failures/2, true)
	})
}

func TestAnExecutorThatLosesItsInstanceAgainIsToldOfAtOnce(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		ops := &inbox{site: s}
		s.stopClock()
		n := s.node(ops.as("ops"), func(c *module.Config) { c.Executor = "" }).unplugged().start()
		n.apply(job.Executor{Name: "shop", Alerts: job.Alerts{On: []job.AlertKind{job.AlertNoInstance}}})
		s.awhile(2*time.Minute, "the first alert comes", func() bool { return len(ops.alerts()) == 1 })
		instance := s.workNode(succeed).unplugged()
		s.idle(20 * time.Second)
		s.ok(instance.Stop(s.Context()))
		s.awhile(3*time.Minute, "the second comes", func() bool { return ops.count(job.AlertNoInstance) == 2 })
		wantSame(s, "alerts", len(ops.alerts()), 2)
	})
}
