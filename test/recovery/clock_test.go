package recovery_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

const day = 24 * time.Hour

func onEachClock(t *testing.T, run func(s *site, setAhead func(time.Duration))) {
	onEach(t, []testdb.Kind{testdb.Postgres, testdb.MariaDB}, func(t *testing.T, kind testdb.Kind) {
		s, server := onOwnServer(t, kind)
		run(s, server.FakeClock(t))
	})
}

func (n *node) audited(action string) bool {
	entries, _, err := n.ListAudit(n.s.Context(), job.AuditQuery{})
	n.s.ok(err)
	return slices.ContainsFunc(entries, func(e job.AuditEntry) bool { return e.Action == action })
}

func TestALeapOfTheDatabasesClockIsNotActedOn(t *testing.T) {
	for name, leap := range map[string]time.Duration{"ahead": 400 * day, "back": -6 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			onEachClock(t, func(s *site, setAhead func(time.Duration)) {
				released := make(chan struct{})
				declare := func(sched *module.Scheduler) {
					s.ok(sched.Handle("tomorrow", s.note, job.Every(day)))
					s.ok(sched.Handle("long", s.until(released), job.Timeout(time.Hour)))
				}
				first := s.startNode(declare)
				long := first.trigger("app", "long")
				s.awaitMore("tick", 2)
				history := s.startsOf("tick")[0].run

				setAhead(leap)
				first.wantHeld("belfry clock accept")
				s.awaitAlert("belfry clock accept")
				second := s.startNode(declare)
				second.wantHeld("belfry clock accept")
				during := second.trigger("app", "tick")
				s.wantNoStarts()

				setAhead(0)
				first.awaitState(during, job.Succeeded)
				s.awaitMore("tick", 3)
				first.awaitHealth(true)
				second.awaitHealth(true)
				close(released)
				first.awaitState(long, job.Succeeded)
				first.awaitState(history, job.Succeeded)
				if len(first.runs("tomorrow")) > 0 || !first.audited("job.create") {
					s.Errorf("tomorrow's job has the runs %+v, or the audit trail is gone", first.runs("tomorrow"))
				}
				s.wantNothingTwice()
			})
		})
	}
}

func TestALeapWhileNoNodeRunsIsNotActedOn(t *testing.T) {
	onEachClock(t, func(s *site, setAhead func(time.Duration)) {
		old := s.startNode()
		s.awaitMore("tick", 1)
		old.stop()
		setAhead(400 * day)
		n := s.startNode()
		n.wantHeld("belfry clock accept")

		// The hold must not outlast its cause, though no node saw that end.
		n.stop()
		setAhead(0)
		s.startNode().awaitHealth(true)
		s.awaitMore("tick", 3)
		s.wantNothingTwice()
	})
}

func TestEverythingWorksAfterAnAcceptedLeap(t *testing.T) {
	onEachClock(t, func(s *site, setAhead func(time.Duration)) {
		declare := func(sched *module.Scheduler) {
			s.ok(sched.Handle("delay", s.note, job.Schedule{Delay: job.Duration(time.Second)}))
			s.ok(sched.Handle("fail", func(_ context.Context, run *job.Run) error { return errors.New(run.Params) }, job.Retries(1, time.Second)))
		}
		first, second := s.startNode(declare), s.startNode(declare)
		s.awaitMore("tick", 2)

		for _, leap := range []time.Duration{400 * day, 0} {
			setAhead(leap)
			second.wantHeld("belfry clock accept")
			_, err := first.belfry("clock", "accept")
			s.ok(err)

			s.awaitMore("tick", 3)
			s.awaitMore("delay", 2)
			first.awaitHealth(true)
			second.awaitHealth(true)
			off := time.Until(s.lastDue("tick")) - leap
			if off.Abs() > 4*time.Minute {
				s.Errorf("the latest due time is %s off the database's clock", off)
			}
			if !first.audited("clock.accept") {
				s.Error("the audit trail does not say who accepted it")
			}
		}
		_, err := second.Trigger(s.Context(), job.Trigger{Job: job.Ref{Executor: "app", Job: "fail"}, Params: new("after the leaps")})
		s.ok(err)
		s.awaitAlert("after the leaps")
		s.wantNothingTwice()
	})
}

func TestDueTimesThatComeAgainAfterALeapBackRunOnce(t *testing.T) {
	onEachClock(t, func(s *site, setAhead func(time.Duration)) {
		n := s.startNode()
		s.awaitMore("tick", 3)
		ran := s.startsOf("tick")
		setAhead(-6 * time.Minute)
		n.awaitHealth(false)
		_, err := n.belfry("clock", "accept")
		s.ok(err)
		s.awaitMore("tick", 2)

		// Two jumps that are no leaps bring the clock to just before the first runs.
		for _, to := range []time.Time{ran[0].due.Add(-3 * time.Minute), ran[0].due.Add(-3 * time.Second)} {
			setAhead(time.Until(to))
			s.await("a run after the jump", func() bool { return s.lastDue("tick").After(to) })
		}
		s.await("a run after the first ones", func() bool { return s.lastDue("tick").After(ran[2].due) })
		s.wantNothingTwice()
	})
}

func (s *site) lastDue(name string) time.Time {
	starts := s.startsOf(name)
	return starts[len(starts)-1].due
}

func TestTimersAndAlertsFollowALeapBack(t *testing.T) {
	onEachClock(t, func(s *site, setAhead func(time.Duration)) {
		n := s.startNode(func(sched *module.Scheduler) {
			s.ok(sched.Handle("fail", func(context.Context, *job.Run) error { return errors.New("it broke") }))
		})
		retried := s.httpJob("retried", s.until(nil))
		retried.Timeout, retried.Retry = job.Duration(time.Second), job.Retry{Times: 1, Backoff: job.Duration(15 * time.Second)}
		n.applyRemote(retried)
		n.trigger("app", "fail")
		s.awaitAlert("it broke")
		id := n.trigger("remote", "retried")
		s.await("the first attempt", func() bool { return len(s.startsOf("retried")) > 0 })
		n.awaitState(id, job.Waiting)

		setAhead(-400 * day)
		n.awaitHealth(false)
		_, err := n.belfry("clock", "accept")
		s.ok(err)
		n.awaitState(id, job.TimedOut)
		s.awaitAlert("timed out")
	})
}

func TestNodesFollowADatabaseThatTheirOwnClocksDisagreeWith(t *testing.T) {
	onEachClock(t, func(s *site, setAhead func(time.Duration)) {
		setAhead(day)
		s.startNode().stop()
		n := s.startNode()
		s.awaitMore("tick", 2)
		setAhead(day + 4*time.Minute)
		s.await("a due time after the small jump", func() bool { return time.Until(s.lastDue("tick")) > day+3*time.Minute })
		n.awaitHealth(true)
	})
}
