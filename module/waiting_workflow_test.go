package module_test

import (
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/executor"
	"github.com/belfryhq/belfry/module/job"
)

// onGPU makes a job that only an instance withGPU can run.
func onGPU(name string) job.Definition {
	return workJob(name, job.Edit(func(d *job.Definition) { d.Labels = map[string]string{"gpu": "yes"} }))
}

func withGPU(c *executor.Config) { c.Labels = map[string]string{"gpu": "yes"} }

func TestTheLateRuleGovernsAWorkflowWhoseFirstStepHasNoInstance(t *testing.T) {
	onEachDB(t, func(s site) {
		n, hourly, load := s.bareNode(), job.Every(time.Hour), []job.Step{step("load")}
		n.save("load", workflow("inner", load),
			workflow("skip", load, hourly, job.LateSkip),
			workflow("nested", []job.Step{step("inner")}, hourly, job.LateSkip),
			workflow("once", load, hourly),
			workflow("one at a time", load, hourly, job.OverlapSkip),
			workflow("paused", load, hourly),
			workflow("soon", load, job.StartWithin(time.Minute)))
		soon := n.trigger("soon")
		n.passTo(time.Hour)
		n.hasRuns("skip", "1h waiting")
		n.waitsBecause(n.runs("skip")[0].ID, "no live instance")
		s.ok(n.PauseJob(s.Context(), ref("paused")))
		n.passTo(2 * time.Hour)
		n.passTo(2*time.Hour + 2*time.Minute)

		n.goInstance("a", succeed)
		n.hasRuns("skip", "1h missed", "2h missed")
		n.hasRuns("nested", "1h missed", "2h missed")
		n.hasRuns("once", "1h missed", "2h succeeded")
		n.hasRuns("one at a time", "1h skipped", "2h succeeded")
		n.hasRuns("paused", "1h skipped")
		n.reaches(soon, job.Missed)
		n.hasRuns("load", "2h succeeded", "2h succeeded")
		s.countersMatch(s.rowCounter())
	})
}

func TestAWorkflowStartsWhenAnotherExecutorHasAnInstanceForItsStep(t *testing.T) {
	s := onSQLite(t)
	n, flow := s.bareNode(), ref("billing/flow")
	n.apply(shopWith(workJob("load")), billingWith(workflow("flow", []job.Step{{Job: "shop/load"}}, job.Every(time.Hour))))
	n.passTo(time.Hour)
	n.hasRuns(flow.String(), "1h waiting")
	n.waitsBecause(n.runs(flow.String())[0].ID, "the executor of a step has no live instance")
	n.goInstance("a", succeed)
	n.hasRuns(flow.String(), "1h succeeded")
}

func TestTheLateRuleGovernsWhatWaitsBehindAWorkflowWhoseLaterStepHasNoInstance(t *testing.T) {
	s := onSQLite(t)
	n, hourly := s.bareNode(), job.Every(time.Hour)
	n.goInstance("a", succeed)
	steps := []job.Step{step("load"), step("train load")}
	n.save("load", onGPU("train"), workflow("inner", steps),
		workflow("flow", steps, hourly, job.LateSkip),
		workflow("nested", []job.Step{step("inner")}, hourly, job.LateSkip))
	n.passTo(time.Hour)
	n.hasRuns("train", "1h waiting", "1h waiting")
	n.passTo(2 * time.Hour)
	n.passTo(2*time.Hour + 2*time.Minute)
	n.hasRuns("flow", "1h running", "2h missed")
	n.hasRuns("nested", "1h running", "2h missed")

	n.goInstance("b", succeed, withGPU)
	n.hasRuns("flow", "1h succeeded", "2h missed")
	n.hasRuns("nested", "1h succeeded", "2h missed")
}

func TestAWorkflowThatMayOverlapPilesUpNoStepsWithoutAnInstance(t *testing.T) {
	s := onSQLite(t)
	n := s.bareNode()
	n.goInstance("a", succeed)
	n.save("load", onGPU("train"), workflow("flow", []job.Step{step("load"), step("train load")}, job.Every(time.Hour), job.LateSkip, job.OverlapAllow))
	n.passTo(time.Hour)
	n.hasRuns("train", "1h waiting")
	n.passTo(2 * time.Hour)
	n.passTo(3 * time.Hour)
	n.hasRuns("flow", "1h running", "2h missed", "3h waiting")

	s.ok(n.DrainInstance(s.Context(), n.instanceID("a"), true))
	p := s.puppet()
	n.goInstance("b", p.handle, withGPU)
	n.hasRuns("flow", "1h running", "2h missed", "3h running")
	for range 3 {
		p.next().end(nil)
	}
	n.hasRuns("flow", "1h succeeded", "2h missed", "3h succeeded")
	s.countersMatch(s.rowCounter())
}
