package recovery_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

func failWithParams(_ context.Context, run *job.Run) error {
	if run.Params == "" {
		return nil
	}
	return errors.New(run.Params)
}

func TestTheLimitsOnAlertsFollowALeapBack(t *testing.T) {
	onEachClock(t, func(s *site, setAhead func(time.Duration)) {
		n := s.startNode(func(sched *module.Scheduler) { s.ok(sched.Handle("flaky", failWithParams)) })
		runWith := func(params string, want job.State) {
			run, err := n.Trigger(s.Context(), job.Trigger{Job: job.Ref{Executor: "app", Job: "flaky"}, Params: &params})
			s.ok(err)
			n.awaitState(run.ID, want)
		}
		s.ok(n.SendTestAlert(s.Context(), "test"))
		runWith("before the leap", job.Failed)
		s.awaitAlert("before the leap")

		setAhead(-400 * day)
		n.awaitHealth(false)
		_, err := n.belfry("clock", "accept")
		s.ok(err)
		runWith("", job.Succeeded)
		runWith("after the leap", job.Failed)
		s.ok(n.SendTestAlert(s.Context(), "test"))
		s.awaitAlert("after the leap")
	})
}
