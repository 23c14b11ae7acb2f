package module_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/module/job"
)

func TestDependantsStartOnceAfterTheLastShard(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode()
		n.save("last", workJob("next", job.Then("last"), job.Params("${belfry.scheduled}")),
			workJob("split", job.Shards{Count: 3}, job.Then("next"), job.Cron("0 0 12 * * ?").In("Asia/Tokyo")))
		release, id := c.hold("split#1"), n.trigger("split")
		n.hasAttempts(id, "succeeded running succeeded")
		n.passTo(time.Second)
		n.cancelRun(n.runs("clock/mark")[0].ID)
		n.hasRuns("next")
		release()
		s.settles()
		c.hasDone("split#0 split#1 split#2 next last")
		next := n.runs("next")[0]
		wantEqual(s, "the dependant", next, job.RunInfo{
			ID: next.ID, Executor: "shop", Job: "next", Cause: job.CauseThen, Origin: id, State: job.Succeeded, Params: "2030-03-01T18:00:00+09:00",
			Result: next.Params, ScheduledAt: n.run(id).ScheduledAt, StartedAt: next.StartedAt, EndedAt: next.EndedAt,
		})

		n.rerun(id, job.RerunWhole)
		s.settles()
		c.hasDone("split#0 split#1 split#2")

		c.fail("split#2")
		id = n.reaches(n.trigger("split"), job.Failed).ID
		s.settles()
		c.hasDone("split#0 split#1 split#2")
		c.fail()
		n.rerun(id, job.RerunFailed)
		s.settles()
		c.hasDone("split#2 next last")
	})
}

func TestAResultAtTwoNodesStartsAnotherExecutorsJobOnce(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode()
		nodes := []node{n, s.workNode(c.handle)}
		n.apply(billingWith(plainJob("close", job.Then("Shop/Next"))), shopWith(workJob("next")))
		attempts := make(chan int64, 1)
		n.billingXXL(func(ctx context.Context, t fakexxl.Trigger) (int, string) {
			attempts <- t.LogID
			return xxlHeldUntil(nil)(ctx, t)
		})
		n.trigger("billing/close")
		result := xxlCallback(nextOf(s, "the attempt", attempts), 200, "closed")
		allAtOnce(8, func(i int) error {
			s.wantText("the reply", s.sendAsXXL(nodes[i%2].server.URL+"/api/callback", billingToken, result), xxlAccepted)
			return nil
		})
		s.settles()
		c.hasDone("next")
	})
}

func TestADependantThatWillNotRunIsRecorded(t *testing.T) {
	s := onSQLite(t)
	n, c := s.crewNode()
	n.save("other", workJob("first", job.Then("full", "single")), workJob("full", waitingAtMost(1)), workJob("single", job.OverlapSkip))
	for _, name := range []string{"full", "single"} {
		c.hold(name)
		n.reaches(n.trigger(name), job.Running)
	}
	n.trigger("full")
	n.trigger("first")
	n.hasRuns("full", "0s running", "0s waiting", "0s skipped")
	n.hasRuns("single", "0s running", "0s skipped")
	s.wantText("the reason", n.runs("full")[2].Reason, "queue is full")
}

func TestLinksBetweenJobsAreCheckedOnSaving(t *testing.T) {
	onEachDB(t, func(s site) {
		n, _ := s.crewNode()
		n.apply(shopWith(workJob("a", job.Then("billing/b")), workflow("flow", []job.Step{step("c")}), workJob("c")), billingWith(plainJob("b", job.Then("shop/flow"))))
		before := s.stored()
		s.fails(n.trySave(workJob("c", job.Then("a"))), job.ErrInvalid, "shop/c starts shop/a starts billing/b starts shop/flow starts shop/c")
		s.fails(n.trySave(workJob("c", job.Then("C"))), job.ErrInvalid, "for ever")
		s.fails(n.trySave(workflow("flow", []job.Step{step("flow")})), job.ErrInvalid, "for ever")
		s.fails(n.trySave(workJob("x", job.Then("y")), workJob("y", job.Then("x"))), job.ErrInvalid, "for ever")
		for _, bad := range []string{"nobody", "", "a/b/c", "shop/C"} {
			s.wantFault(n.trySave(workJob("x", job.Then("c", bad))), job.ErrInvalid, "executors[0].jobs[0].then[1]")
		}
		s.fails(n.DeleteJob(s.Context(), ref("c")), job.ErrRefused, "shop/flow")
		s.fails(n.DeleteJob(s.Context(), ref("billing/b")), job.ErrRefused, "shop/a")
		wantSame(s, "what is stored", s.stored(), before)

		n.save("a", workJob("c", job.Then("a"))) // one edit may turn a link round
		for _, name := range []string{"billing/b", "flow", "c", "a"} {
			s.ok(n.DeleteJob(s.Context(), ref(name)))
		}
	})
}

func TestAJobNamesOnlyThoseThatItsAuthorMayTrigger(t *testing.T) {
	s := onSQLite(t)
	n, _ := s.crewNode(withRoles(grant("user:ann", "admin", "billing"), grant("user:ann", "admin", "shop/open")))
	n.apply(shopWith(workJobs("open secret")...), billingWith(plainJob("linked", job.Then("shop/secret"))))
	ann := n.user("ann")
	create := func(d job.Definition) error { return second(ann.CreateJob(s.Context(), "billing", d)) }
	s.wantFault(create(plainJob("a", job.Then("shop/open", "shop/secret"))), job.ErrDenied, "then[1]")
	s.wantFault(create(plainJob("a", job.Then("shop/nobody"))), job.ErrDenied, "then[0]")
	s.wantFault(create(workflow("a", []job.Step{step("shop/secret")})), job.ErrDenied, "steps[0].job")
	s.ok(create(plainJob("a", job.Then("shop/open"))))
	hourly := plainJob("linked", job.Then("shop/secret"), job.Every(time.Hour))
	s.wantFault(second(ann.UpdateJob(s.Context(), "billing", hourly, job.AnyVersion)), job.ErrDenied, "then[0]")

	reaching := n.billingGo()
	s.ok(reaching.Handle("close", succeed, job.Then("shop/open")))
	s.fails(reaching.refusal(), job.ErrInvalid, "only its own")
	own := n.billingGo()
	s.ok(errors.Join(own.Handle("close", succeed, job.Then("report")), own.Handle("report", succeed)))
	own.launch()
	n.awaitDeclared("billing/close")
	n.trigger("billing/close")
	n.hasRuns("billing/report", "0s succeeded")
}

func TestAnEditMayNotBreakOrMultiplyTheJobsThatNameIt(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(succeed)
	fan := func(name, of string, steps int) job.Definition {
		d := job.Definition{Name: name}
		for i := range steps {
			d.Steps = append(d.Steps, job.Step{Name: fmt.Sprint(i), Job: of})
		}
		return d
	}
	n.apply(job.Executor{Name: "shop", Jobs: []job.Definition{workJob("leaf"), fan("inner", "leaf", 99), fan("outer", "inner", 100)}})
	update := func(d job.Definition) error { return second(n.UpdateJob(s.Context(), "shop", d, job.AnyVersion)) }
	s.fails(update(fan("inner", "leaf", 100)), job.ErrInvalid, "shop/outer", "10100")
	s.fails(update(workJob("leaf", job.OnlyBy(job.CauseAPI))), job.ErrInvalid, "causes", "shop/inner")
	s.ok(update(workJob("leaf", job.OnlyBy(job.CauseStep))))
}

func TestABurstOfSuccessesLosesNoDependant(t *testing.T) {
	const burst = 300
	s := onSQLite(t)
	n, c := s.crewNode()
	n.save("child", workJob("parent", job.OverlapAllow, job.Then("child")))
	c.hold("child")
	s.ok(second(n.TriggerMany(s.Context(), slices.Repeat([]job.Trigger{{Job: ref("parent")}}, burst))))
	s.eventually("all but the first wait", func() bool { return n.job("child").Waiting == burst-1 })
}
