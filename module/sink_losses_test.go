package module_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

func TestASinkThatHasJustLostEventsIsNotShownAsWorking(t *testing.T) {
	s := onSQLite(t)
	var refused, writesSince atomic.Int64
	picky := job.SinkFunc(func(_ context.Context, events []job.Event) error {
		if slices.ContainsFunc(events, func(e job.Event) bool { return e.State == job.Failed }) {
			refused.Add(1)
			return job.Invalid("", "no failures here")
		}
		writesSince.Add(refused.Load())
		return nil
	})
	n := s.workNode(byParams, func(c *module.Config) { c.Sinks = map[string]job.Sink{"picky": picky} })
	n.define("print", job.Params("1 0"))
	n.runWith("print", "fail")
	s.eventually("later writes have succeeded", func() bool {
		n.reaches(n.trigger("print"), job.Succeeded)
		return writesSince.Load() >= 2
	})
	s.wantText("the metrics", n.metrics(), `belfry_plugin_up{kind="sink",name="picky"} 0`)
	s.eventually("the node gives the cause", func() bool {
		nodes, err := n.ListNodes(s.Context())
		return err == nil && strings.Contains(nodes[0].Plugins[0].Problem, "no failures here")
	})
}

func TestOnlyTheRejectedEventsOfABatchCountAsLost(t *testing.T) {
	s := onSQLite(t)
	var rejected atomic.Bool
	picky := job.SinkFunc(func(_ context.Context, events []job.Event) error {
		if len(events) < 2 || rejected.Swap(true) {
			return nil
		}
		return &job.RejectedError{Count: 1, Cause: errors.New("too long")}
	})
	n := s.workNode(succeed, func(c *module.Config) { c.Sinks = map[string]job.Sink{"picky": picky} })
	n.apply(billingWith(plainJob("open"), plainJob("close")))
	s.eventually("one is counted", func() bool { return strings.Contains(n.metrics(), `belfry_sink_dropped_total{name="picky"} 1`+"\n") })
}

// Prometheus's increase() does not count the first value of a series.
func TestCountersAreZeroBeforeTheFirstRun(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(succeed)
	n.apply(billingWith(plainJob("close")))
	s.eventually("the executor is known", func() bool { return strings.Contains(n.metrics(), `belfry_instances{executor="billing"}`) })
	text := n.metrics()
	for _, executor := range []string{"shop", "billing"} {
		for _, state := range []job.State{job.Succeeded, job.Failed, job.TimedOut, job.Cancelled, job.Lost, job.Skipped, job.Missed} {
			s.wantText("the metrics", text, fmt.Sprintf("belfry_runs_total{executor=%q,state=%q} 0\n", executor, state))
		}
		for _, histogram := range []string{"lateness", "duration"} {
			s.wantText("the metrics", text, fmt.Sprintf("belfry_run_%s_seconds_count{executor=%q} 0\n", histogram, executor))
		}
	}
}
