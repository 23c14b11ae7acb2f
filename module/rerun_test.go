package module_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func TestARerunKeepsItsIDTimeAttemptsAndLogs(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode()
		n.define("mail", job.Retries(1, 0), job.At(s.now().Add(time.Second)).With("${belfry.scheduled}"))
		c.fail("mail")
		s.advance(time.Second)
		id := c.hasDone("mail mail")[0].ID
		n.reaches(id, job.Failed)
		s.advance(time.Second)
		n.reaches(n.rerun(id, job.RerunFailed), job.Failed) // it has its retries afresh
		c.hasDone("mail mail")
		c.fail()
		run := n.reaches(n.rerun(id, job.RerunWhole), job.Succeeded)
		call := c.hasDone("mail")[0]
		wantEqual(s, "the handler's id, attempt and time", []int64{call.ID, int64(call.Attempt), call.ScheduledAt.Unix()}, []int64{id, 5, s.now().Unix() - 1})
		wantSame(s, "the result", run.Result, "2030-03-01T09:00:01Z")
		n.hasAttempts(id, "failed failed failed failed succeeded")
		n.hasRuns("mail", "1s succeeded")
		s.wantText("the log", n.logSoFar(id), "try 1 ", "try 2 ", "try 3 ", "try 4 ", "try 5 ")
		failed, _, err := n.ListRuns(s.Context(), job.RunQuery{State: job.Failed})
		s.ok(err)
		wantSame(s, "the runs listed as failed", len(failed), 0)
		s.settles()
	})
}

func TestFailedShardsRunAgainWhereTheyCan(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.bareNode(), &crew{site: s}
		stop := n.goInstance("a", c.handle)
		n.define("split", job.Shards{Count: 3, Params: []string{"x", "y", "z"}})
		c.fail("split#1")
		id := n.reaches(n.trigger("split"), job.Failed).ID
		c.hasDone("split#0 split#1 split#2")
		stop()
		n.goInstance("b", c.handle)
		n.redefine("split", job.Shards{Count: 2}) // the run keeps the shards that it had
		c.fail()
		wantSame(s, "the instances", n.ranOn(n.rerun(id, job.RerunFailed)), "a a b a")
		wantSame(s, "the shard's parameter", c.hasDone("split#1")[0].ShardParam, "y")
		wantSame(s, "the result", n.run(id).Result, "")
		wantSame(s, "the instances", n.ranOn(n.rerun(id, job.RerunWhole)), "a b a b b a b")
		s.wantText("the log", n.logSoFar(id), "try 1 of split#0", "try 1 of split#1", "try 3 of split#1")
		s.settles()
	})
}

func TestARerunKeepsItsAttemptsThoughTheJobHasShardsNow(t *testing.T) {
	s := onSQLite(t)
	n, c := s.crewNode()
	n.define("mail")
	c.fail("mail")
	id := n.reaches(n.trigger("mail"), job.Failed).ID
	c.fail()
	n.redefine("mail", job.Shards{Count: 2})
	wantSame(s, "the first attempt", n.reaches(n.rerun(id, job.RerunWhole), job.Succeeded).Attempts[0].State, job.Failed)
	s.wantText("the log", n.logSoFar(id), `try 1 of mail`+"\n")
}

func TestAWorkflowRunsAgainFromItsFailedSteps(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode()
		n.save("a c d x alert", workJob("y", job.Shards{Count: 2}), workflow("b", []job.Step{step("x"), step("y x")}), workflow("flow", []job.Step{
			step("a"), step("b a"), step("c a"), stepIf(job.OnFailure, "alert b c"), stepWith("d b c", "${belfry.steps.a.result}, ${belfry.steps.c.result}"),
		}))
		c.fail("y#1", "c")
		id := n.reaches(n.trigger("flow"), job.Failed).ID
		c.hasDone("a x y#0 y#1 c alert")
		before := n.hasSteps(id, "succeeded failed failed succeeded skipped")
		s.fails(second(n.Rerun(s.Context(), before[2].RunID, job.RerunWhole)), job.ErrRefused, "is a step")

		c.fail("c")
		wantSame(s, "the result", n.reaches(n.rerun(id, job.RerunFailed), job.Failed).Result, "step c: out of paper")
		c.hasDone("y#1 c")
		c.fail()
		wantSame(s, "the result", n.reaches(n.rerun(id, job.RerunFailed), job.Succeeded).Result, "a done, c done")
		c.hasDone("c d")
		n.hasAttempts(before[2].RunID, "failed failed succeeded")

		n.reaches(n.rerun(id, job.RerunWhole), job.Succeeded)
		c.hasDone("a x y#0 y#1 c d")
		n.hasSteps(id, "succeeded succeeded succeeded skipped succeeded")
		n.hasRuns("y", "0s succeeded")
		s.settles()
	})
}

func TestAWholeRerunThatFailedIsFinishedInFull(t *testing.T) {
	s := onSQLite(t)
	n, c := s.crewNode()
	n.save("a", workJob("b", job.Shards{Count: 2}), workflow("flow", []job.Step{step("a"), step("b a")}))
	id := n.reaches(n.trigger("flow"), job.Succeeded).ID
	c.fail("a")
	n.reaches(n.rerun(id, job.RerunWhole), job.Failed)
	c.hasDone("a b#0 b#1 a")
	c.fail()
	n.reaches(n.rerun(id, job.RerunFailed), job.Succeeded)
	wantSame(s, "the attempts of b, whose first two came before the rerun of a", len(n.run(n.runs("b")[0].ID).Attempts), 4)
}

func TestARerunKeepsTheOrderOfStepsAcrossOneThatSucceeded(t *testing.T) {
	s := onSQLite(t)
	n, c := s.crewNode()
	n.save("a tidy report", workflow("flow", []job.Step{step("a"), stepIf(job.Always, "tidy a"), stepWith("report tidy", "got ${belfry.steps.a.result}")}))
	c.fail("a", "report")
	id := n.reaches(n.trigger("flow"), job.Failed).ID
	c.fail()
	wantSame(s, "the result", n.reaches(n.rerun(id, job.RerunFailed), job.Succeeded).Result, "got a done")
	c.hasDone("a tidy a report")
}

func TestARerunBeforeItsScheduledTimeDoesNotStopHalfway(t *testing.T) {
	s := onSQLite(t)
	n, c := s.crewNode()
	n.save("a b", workflow("flow", []job.Step{step("a")}, job.Then("b")))
	id := n.cancelRun(n.triggered(job.Trigger{Job: ref("flow"), Delay: time.Hour}).ID).ID
	n.rerun(id, job.RerunWhole)
	c.hasDone("a b")
}

func TestAStepWhoseRunWasPurgedRunsAgain(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		n, c := s.crewNode()
		n.unplugged()
		brief := job.Retention{Age: job.Duration(time.Hour)}
		n.save("", workJob("a", brief), workJob("b", brief, job.Shards{Count: 2}), workflow("flow", []job.Step{step("a"), step("b")}))
		c.fail("a", "b#1")
		id := n.reaches(n.trigger("flow"), job.Failed).ID
		c.hasDone("a b#0 b#1")
		c.fail()
		s.advance(2 * time.Hour)
		s.eventually("the steps' runs are purged", func() bool { return len(n.runs("a"))+len(n.runs("b")) == 0 })
		n.reaches(n.rerun(id, job.RerunFailed), job.Succeeded)
		c.hasDone("a b#0 b#1")
		s.settles()
	})
}

func TestARerunObeysTheOverlapRule(t *testing.T) {
	s := onSQLite(t)
	n, c := s.crewNode()
	busy := func(rule job.Overlap) (ended, running int64) {
		n.define(string(rule), rule, waitingAtMost(1))
		ended = n.reaches(n.trigger(string(rule)), job.Succeeded).ID
		c.hold(string(rule))
		return ended, n.reaches(n.trigger(string(rule)), job.Running).ID
	}
	ended, _ := busy(job.OverlapSkip)
	s.fails(second(n.Rerun(s.Context(), ended, job.RerunWhole)), job.ErrRefused, "skip")
	n.reaches(ended, job.Succeeded)

	ended, running := busy(job.OverlapReplace)
	n.reaches(n.rerun(ended, job.RerunWhole), job.Running)
	n.reaches(running, job.Cancelled)

	ended, running = busy(job.OverlapQueue)
	queued := n.trigger("queue")
	s.fails(second(n.Rerun(s.Context(), ended, job.RerunWhole)), job.ErrRefused, "queue is full")
	n.cancelRun(queued)
	n.waitsBecause(n.rerun(ended, job.RerunWhole), "an earlier run")
	n.cancelRun(running)
	n.hasAttempts(ended, "succeeded running")
}

func TestRerunsThatAreRefused(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode(withRoles(grant("user:ann", "viewer", "")))
		n.define("mail", job.OverlapSkip, job.At(s.now().Add(time.Second)))
		id := n.reaches(n.trigger("mail"), job.Succeeded).ID
		rerun := func(id int64, part job.RerunPart) error { return second(n.Rerun(s.Context(), id, part)) }
		s.fails(rerun(id, job.RerunFailed), job.ErrRefused, "no part of it failed")
		s.wantFault(rerun(id, ""), job.ErrInvalid, "part")
		s.fails(rerun(id+1000, job.RerunWhole), job.ErrNotFound)
		s.fails(second(n.user("ann").Rerun(s.Context(), id, job.RerunWhole)), job.ErrDenied)

		c.hold("mail")
		n.redefine("mail", job.OverlapAllow)
		errs := errors.Join(allAtOnce(8, func(int) error { return rerun(id, job.RerunWhole) })...)
		wantSame(s, "the refusals of eight at once", strings.Count(errs.Error(), "has not ended"), 7)
		wantSame(s, "the audited reruns", s.rowCounter()("belfry_audit WHERE action = 'run.rerun'"), 1)
		n.hasAttempts(id, "succeeded running")

		n.redefine("mail", job.OverlapSkip, job.At(s.now().Add(time.Second)))
		s.advance(time.Second)
		n.hasRuns("mail", "0s running", "1s skipped")
		s.fails(rerun(n.runs("mail")[1].ID, job.RerunWhole), job.ErrRefused, "backfill")
	})
}

func TestARerunThatFailsAgainIsListedAsFailed(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.workNode(func(context.Context, *job.Run) error { return errors.New("no") })
		n.define("sync")
		id := n.trigger("sync")
		n.reaches(id, job.Failed)
		_, err := n.Rerun(s.Context(), id, job.RerunWhole)
		s.ok(err)
		s.eventually("it has failed again", func() bool {
			run := n.run(id)
			return run.State == job.Failed && len(run.Attempts) == 2
		})
		failed, _, err := n.ListRuns(s.Context(), job.RunQuery{State: job.Failed})
		s.ok(err)
		wantSame(s, "failed runs", len(failed), 1)
	})
}
