package module_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func TestADiamondFansOutAndIn(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode()
		n.save("a c d after", workJob("b", job.Shards{Count: 2}), workflow("flow", diamond(), job.Then("after")))
		releaseB, releaseC, id := c.hold("b#1"), c.hold("c"), n.trigger("flow")
		c.hasDone("a b#0 b#1 c")
		releaseC()
		steps := n.hasSteps(id, "succeeded running succeeded waiting")
		wantEqual(s, "the last step", steps[3], job.StepInfo{Name: "d", Job: "shop/d", After: []string{"b", "c"}, State: job.Waiting})
		b := n.run(steps[1].RunID)
		wantEqual(s, "a step's run", fmt.Sprint(b.Job, " ", b.Cause, b.Origin), fmt.Sprint("b step", id))
		releaseB()
		wantSame(s, "the result", n.reaches(id, job.Succeeded).Result, "d done")
		s.settles()
		c.hasDone("d after")
		n.hasRuns("flow", "0s succeeded")
		wantSame(s, "the workflow's own log", n.logSoFar(id), "")
	})
}

func TestStepsReadEarlierResults(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode()
		n.save("", workJob("echo", job.Params("stored ${belfry.date}")), workflow("flow", []job.Step{
			stepWith("a=echo", "${belfry.params}"), step("b=echo a"), stepWith("c=echo b", `${belfry.steps.A.result_json}|${belfry.steps.b.result}|${belfry.run_id}`),
		}), workflow("big", []job.Step{
			stepWith("a=echo", strings.Repeat("<", job.MaxParamsBytes)), stepWith("b=echo a", "${belfry.steps.a.result}"),
			stepWith("c=echo b", "${belfry.steps.b.result}!"), step("d=echo c"),
		}))
		const text = `"${belfry.date}" ${belfry.shard}` + "\n订单"
		id := n.triggered(job.Trigger{Job: ref("flow"), Params: new(text)}).ID
		wantSame(s, "the result", n.reaches(id, job.Succeeded).Result, fmt.Sprintf("%q|stored 2030-03-01|%d", text, id))
		wantSame(s, "the first step's parameters", c.hasDone("echo echo echo")[0].Params, text)

		id = n.trigger("big")
		s.wantText("the result", n.reaches(id, job.Failed).Result, "step c", "over the limit")
		n.hasSteps(id, "succeeded succeeded failed skipped")
		c.hasDone("echo echo")
	})
}

func TestStepsRunOnFailureOrAlways(t *testing.T) {
	s := onSQLite(t)
	n, c := s.crewNode()
	alert := stepWith("alert c", "${belfry.steps.a.result}|${belfry.steps.c.result}")
	alert.When = job.OnFailure
	n.save("a b c alert page tidy", workflow("flow", []job.Step{
		step("a"), step("b a a"), step("c b"), alert, step("page alert"), stepIf(job.OnFailure, "again=page page"), stepIf(job.Always, "tidy c page"),
	}))
	n.hasSteps(n.reaches(n.trigger("flow"), job.Succeeded).ID, "succeeded succeeded succeeded skipped skipped skipped succeeded")
	c.hasDone("a b c tidy")

	c.fail("a")
	run := n.reaches(n.trigger("flow"), job.Failed)
	n.hasSteps(run.ID, "failed skipped skipped succeeded succeeded skipped succeeded")
	wantSame(s, "the result", run.Result, "step a: out of paper")
	wantSame(s, "the alert's parameters", c.hasDone("a alert page tidy")[1].Params, "out of paper|")
	s.settles()
}

func TestAScheduledWorkflowLendsItsTimeAndZoneToNestedSteps(t *testing.T) {
	s := onSQLite(t)
	n, c := s.crewNode()
	n.apply(job.Executor{Name: "shop", MaxRunning: 1}) // workflows take none of its places
	n.save("", workJob("a", job.Params("${belfry.date}")), workflow("inner", []job.Step{step("a")}))
	n.apply(billingWith(workflow("outer", []job.Step{step("shop/inner"), stepWith("shop/a inner", "${belfry.steps.inner.result} ${belfry.scheduled}")},
		job.Every(time.Second).In("Pacific/Honolulu"), job.OverlapSkip)))
	release := c.hold("a")
	s.advance(time.Second)
	wantSame(s, "the handler's time", c.hasDone("a")[0].ScheduledAt.Format(time.RFC3339), "2030-02-28T23:00:01-10:00")
	s.advance(time.Second)
	n.hasRuns("billing/outer", "1s running", "2s skipped")
	release()
	wantSame(s, "the result", n.reaches(n.runs("billing/outer")[0].ID, job.Succeeded).Result, "2030-02-28 2030-02-28T23:00:01-10:00")
	s.settles()
}

func TestEndingAWorkflowStopsItsSteps(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode()
		n.save("a tidy", workJob("b", job.Shards{Count: 2}), workflow("inner", []job.Step{step("b")}))
		c.hold("b#1")
		for _, end := range []struct {
			state job.State
			by    func(id int64)
		}{
			{job.Cancelled, func(id int64) { n.cancelRun(id) }},
			{job.TimedOut, func(int64) { s.advance(2 * time.Second) }},
			{job.Cancelled, func(int64) {
				n.save("", workflow("flow", []job.Step{step("a")}, job.OverlapReplace))
				n.trigger("flow")
				c.hasDone("a")
			}},
			{job.Cancelled, func(int64) { s.ok(n.DeleteJob(s.Context(), ref("flow"))) }},
		} {
			n.save("", workflow("flow", []job.Step{step("a"), step("inner a"), stepIf(job.Always, "tidy inner")}, job.Timeout(2*time.Second), job.Then("tidy")))
			id := n.trigger("flow")
			b := c.hasDone("a b#0 b#1")[1].ID
			n.hasAttempts(b, "succeeded running")
			end.by(id)
			n.reaches(b, job.Cancelled)
			s.settles()
			// The run of the deleted job may have been purged.
			wantSame(s, "runs that ended otherwise", s.rowCounter()("belfry_runs WHERE id = ? AND state <> ?", id, end.state), 0)
			c.hasDone("")
		}
	})
}

func TestAWorkflowKeepsItsPlaceUntilItsStepsHaveStopped(t *testing.T) {
	s := onSQLite(t)
	p := s.puppet()
	n := s.workNode(p.handle)
	n.save("", workJob("a", job.OverlapAllow), workflow("flow", []job.Step{step("a")}))
	first, next := n.trigger("flow"), n.trigger("flow")
	call := p.next()
	n.cancelRun(first)
	p.isToldToStop(call)
	n.waitsBecause(next, "an earlier run")
	s.fails(second(n.Rerun(s.Context(), first, job.RerunWhole)), job.ErrRefused, "not stopped")
	call.end(nil)
	p.next().end(nil)
	n.reaches(next, job.Succeeded)
}

func TestAStepThatItsOwnJobEndsFailsTheWorkflow(t *testing.T) {
	s := onSQLite(t)
	n, c := s.crewNode()
	n.save("b", workJob("a", job.OverlapSkip), workflow("flow", []job.Step{step("a"), step("b a")}))
	c.hold("a")
	first := n.trigger("flow")
	a := c.hasDone("a")[0].ID
	n.save("", workflow("other", []job.Step{step("a"), step("b a")}))
	s.wantText("the result", n.reaches(n.trigger("other"), job.Failed).Result, "step a", "overlap rule is skip")
	n.cancelRun(a)
	n.hasSteps(n.reaches(first, job.Cancelled).ID, "cancelled skipped")
	s.settles()
}

func TestARunKeepsTheStepsThatItStartedWith(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode()
		n.save("a b c d", workflow("flow", diamond()))
		release, first, queued := c.hold("a"), n.trigger("flow"), n.trigger("flow")
		c.hasDone("a")
		n.save("flow")
		s.ok(n.DeleteJob(s.Context(), ref("c")))
		release()
		s.wantText("the result", n.reaches(first, job.Failed).Result, "step c", "deleted")
		n.hasSteps(first, "succeeded succeeded failed skipped")
		n.reaches(queued, job.Succeeded)
		s.settles()
		c.hasDone("b flow")
		s.fails(second(n.Rerun(s.Context(), first, job.RerunWhole)), job.ErrRefused, "workflow")
	})
}

// manySteps returns the most that a workflow may have, each after those that after names.
func manySteps(after func(i int) []string) (steps []job.Step) {
	for i := range job.MaxSteps {
		steps = append(steps, job.Step{Name: fmt.Sprint(i), Job: "a", After: after(i)})
	}
	return steps
}

func TestAFanOfAThousandSteps(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode()
		var blades []string
		n.save("", workJob("a", job.OverlapAllow, waitingAtMost(1)), workflow("fan", manySteps(func(i int) []string {
			switch i {
			case 0:
				return nil
			case job.MaxSteps - 1:
				return blades
			}
			blades = append(blades, fmt.Sprint(i))
			return []string{"0"}
		})))
		id := n.trigger("fan")
		s.settles()
		steps, calls := n.reaches(id, job.Succeeded).Steps, c.hasDone(strings.Repeat("a ", job.MaxSteps))
		wantEqual(s, "the first and last to run", []int64{calls[0].ID, calls[999].ID}, []int64{steps[0].RunID, steps[999].RunID})
	})
}

func TestAChainOfAThousandSteps(t *testing.T) {
	s := alone(t)
	n, c := s.crewNode()
	n.save("a", workflow("chain", manySteps(func(i int) []string { return slices.Repeat([]string{fmt.Sprint(i - 1)}, min(i, 1)) })))
	c.fail("a")
	id := n.reaches(n.trigger("chain"), job.Failed).ID
	n.hasSteps(id, "failed"+strings.Repeat(" skipped", job.MaxSteps-1))
	c.hasDone("a")
	c.fail()
	run, err := n.WaitRun(s.Context(), n.rerun(id, job.RerunFailed))
	s.ok(err)
	for i, call := range c.hasDone(strings.Repeat("a ", job.MaxSteps)) {
		wantSame(s, "the run that came next", call.ID, run.Steps[i].RunID)
	}
}

func TestAFaultyWorkflowIsRefusedByField(t *testing.T) {
	s := onSQLite(t)
	n, _ := s.crewNode()
	n.save("a b")
	refused := func(field string, d job.Definition) {
		s.Helper()
		s.wantFault(second(n.CreateJob(s.Context(), "shop", d)), job.ErrInvalid, field)
	}
	for _, c := range []struct {
		field string
		steps []job.Step
	}{
		{"steps", append(manySteps(func(int) []string { return nil }), step("b"))},
		{"steps[0].job", []job.Step{{}}},
		{"steps[1].job", []job.Step{step("a"), step("nobody")}},
		{"steps[0].name", []job.Step{step("x/y=a")}},
		{"steps[0].when", []job.Step{stepIf("sometimes", "a")}},
		{"steps[0].when", []job.Step{stepIf(job.OnFailure, "a")}},
		{"steps[1].after[1]", []job.Step{step("a"), step("b a c")}},
		{"steps[0].after", []job.Step{step("a a")}},
		{"steps[0].after", []job.Step{step("a b"), step("b a")}},
		{"steps[1].params", []job.Step{step("a"), stepWith("b", "${belfry.steps.a.result}")}},
		{"steps[0].params", []job.Step{stepWith("a", "${belfry.steps.a.result}")}},
		{"steps[0].params", []job.Step{stepWith("a", "${belfry.shard}")}},
		{"steps[0].params", []job.Step{stepWith("a", strings.Repeat("x", job.MaxParamsBytes+1))}},
	} {
		refused(c.field, workflow("flow", c.steps))
	}
	for field, option := range map[string]job.Option{"retry": job.Retries(1, 0), "failover": job.Failover(), "routing": job.RouteFirst, "shards": job.Shards{Count: 2}} {
		refused(field, workflow("flow", []job.Step{step("a")}, option))
	}
	s.wantFault(n.trySave(workflow("flow", []job.Step{step("a"), step("shop/A")})), job.ErrTaken, "executors[0].jobs[0].steps[1].name")
}
