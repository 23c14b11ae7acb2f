package module_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func TestATriggerCanBePutOff(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode()
		n.define("mail", job.Params("${belfry.scheduled}"))
		later := func(delay time.Duration) int64 { return n.triggered(job.Trigger{Job: ref("mail"), Delay: delay}).ID }
		n.triggered(job.Trigger{Job: ref("mail"), At: s.now().Add(3 * time.Second)})
		first, dropped := later(time.Second), later(2*time.Second)
		later(5 * time.Second)
		n.waitsBecause(first, "its time has not come")
		wantSame(s, "the cancelled run", n.cancelRun(dropped).State, job.Cancelled)
		n.triggered(job.Trigger{Job: ref("mail"), At: s.now().Add(-time.Hour)})

		n.passTo(999 * time.Millisecond)
		n.hasRuns("mail", "-1h succeeded", "1s waiting", "2s cancelled", "3s waiting", "5s waiting")
		n.passTo(3 * time.Second)
		n.hasRuns("mail", "-1h succeeded", "1s succeeded", "2s cancelled", "3s succeeded", "5s waiting")
		wantSame(s, "the parameters", c.hasDone("mail mail mail")[2].Params, "2030-03-01T09:00:03Z")

		// No late rule applies: it runs however long no node was there.
		s.ok(n.Stop(s.Context()))
		s.advance(48 * time.Hour)
		s.workNode(c.handle).hasRuns("mail", "-1h succeeded", "1s succeeded", "2s cancelled", "3s succeeded", "5s succeeded")
		s.countersMatch(s.rowCounter())
	})
}

func TestADeferredRunMeetsTheOverlapRuleAtItsTime(t *testing.T) {
	s := onSQLite(t)
	n, c := s.crewNode()
	want := map[job.Overlap][]string{
		job.OverlapSkip:    {"0s running", "1s skipped", "2s skipped"},
		job.OverlapQueue:   {"0s running", "1s waiting", "2s waiting"},
		job.OverlapReplace: {"0s cancelled", "1s cancelled", "2s running"},
		job.OverlapAllow:   {"0s running", "1s running", "2s running"},
	}
	for rule := range want {
		name := string(rule)
		n.define(name, rule, waitingAtMost(1))
		c.hold(name)
		n.triggered(job.Trigger{Job: ref(name), Delay: time.Second})
		n.reaches(n.trigger(name), job.Running)
		n.triggered(job.Trigger{Job: ref(name), Delay: 2 * time.Second})
		n.hasRuns(name, "0s running", "1s waiting", "2s waiting")
	}
	n.passTo(2 * time.Second)
	for rule, runs := range want {
		n.hasRuns(string(rule), runs...)
	}
	s.countersMatch(s.rowCounter())
}

func TestThousandsOfDeferredRunsFallDueTogether(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.workNode(succeed)
		n.define("mail", job.OverlapAllow)
		for range 3 { // more than one transaction admits
			answers, err := n.TriggerMany(s.Context(), slices.Repeat([]job.Trigger{{Job: ref("mail"), Delay: time.Second}}, 700))
			s.ok(err)
			s.ok(answers[699].Err)
		}
		last := n.triggered(job.Trigger{Job: ref("mail"), Delay: 2 * time.Second}).ID
		s.advance(time.Second)
		rows := s.rowCounter()
		s.eventually("all have run", func() bool { return rows("belfry_runs WHERE state = 'succeeded'") == 2100 })
		n.waitsBecause(last, "its time has not come")
		s.advance(time.Second)
		n.reaches(last, job.Succeeded)
		s.settles()
	})
}

func TestAJobTakes100000DeferredRunsAndNoMore(t *testing.T) {
	s := alone(t)
	n := s.deployed(job.Declare("report"))
	later := job.Trigger{Job: ref("report"), Delay: time.Hour}
	for range 100 {
		answers, err := n.TriggerMany(s.Context(), slices.Repeat([]job.Trigger{later}, job.MaxTriggers))
		s.ok(err)
		s.ok(answers[len(answers)-1].Err)
	}
	s.fails(second(n.Trigger(s.Context(), later)), job.ErrRefused, "100000 runs are waiting for a later time")
	n.reaches(n.trigger("report"), job.Succeeded)
}

func TestManyTriggersAreAnsweredOneByOne(t *testing.T) {
	onEachDB(t, func(s site) {
		n, c := s.crewNode()
		n.save("mail", workJob("single", job.OverlapSkip))
		c.hold("single")
		mail, soon := ref("mail"), s.now().Add(time.Hour)
		cases := []struct {
			job.Trigger
			want error
		}{
			{job.Trigger{Job: mail, IdempotencyKey: "k", At: soon}, nil},
			{job.Trigger{Job: ref("SHOP/ Mail "), IdempotencyKey: "k", At: soon.In(time.FixedZone("", 3600))}, nil},
			{job.Trigger{Job: mail, IdempotencyKey: "k", At: soon.Add(time.Second)}, job.ErrInvalid},
			{job.Trigger{Job: mail, IdempotencyKey: "k"}, job.ErrInvalid},
			{job.Trigger{Job: mail, IdempotencyKey: "k", At: soon, Params: new("")}, job.ErrInvalid},
			{job.Trigger{Job: ref("nobody")}, job.ErrNotFound},
			{job.Trigger{Job: ref("single"), IdempotencyKey: "k"}, nil},
			{job.Trigger{Job: ref("single")}, job.ErrRefused},
			{job.Trigger{Job: mail, Delay: -time.Second}, job.ErrInvalid},
			{job.Trigger{Job: mail, Delay: time.Second, At: soon}, job.ErrInvalid},
			{job.Trigger{Job: mail, At: soon.AddDate(11, 0, 0)}, job.ErrInvalid},
			{job.Trigger{Job: mail, IdempotencyKey: "d", Delay: time.Hour}, nil},
		}
		var triggers []job.Trigger
		for _, c := range cases {
			triggers = append(triggers, c.Trigger)
		}
		var ids []int64
		for range 2 { // the second time, the keys are stored
			answers, err := n.TriggerMany(s.Context(), triggers)
			s.ok(err)
			for i, answer := range answers {
				s.fails(answer.Err, cases[i].want)
				ids = append(ids, answer.Run.ID)
			}
			s.advance(time.Second)
		}
		wantEqual(s, "the runs of the repeat", ids[len(cases):], ids[:len(cases)])
		wantSame(s, "the run of the same key", ids[1], ids[0])
		n.hasRuns("mail", "1h waiting", "1h waiting")
		s.wantFault(second(n.TriggerMany(s.Context(), make([]job.Trigger, job.MaxTriggers+1))), job.ErrInvalid, "triggers")
	})
}

func TestAnAPIOnlyJobIsRefusedToPeople(t *testing.T) {
	s := onSQLite(t)
	n, _ := s.crewNode(withRoles(grant("user:root", "admin", "")))
	n.save("open", workJob("charge", job.OnlyBy(job.CauseAPI)), workJob("manual", job.OnlyBy(job.CauseConsole)))
	root, charge := n.user("root"), job.Trigger{Job: ref("charge")}
	s.fails(second(root.Trigger(s.Context(), charge)), job.ErrRefused, "shop/charge", "console")
	s.fails(second(n.Trigger(s.Context(), job.Trigger{Job: ref("manual")})), job.ErrRefused, "api")
	browse := func(name string) (int, string) {
		return s.send(http.MethodPost, n.server.URL+"/belfry.v1.RunService/Trigger", fmt.Sprintf(`{"executor":"shop","job":%q}`, name),
			"X-User", "root", "Sec-Fetch-Site", "same-origin", "Origin", n.server.URL)
	}
	_, refusal := browse("charge")
	s.wantText("the answer to a browser", refusal, "may be started only by")
	status, _ := browse("manual")
	wantSame(s, "the status for a job that people may start", status, http.StatusOK)
	wantSame(s, "the cause", n.runs("manual")[0].Cause, job.CauseConsole)
	n.hasRuns("charge")

	run, err := n.bearer(n.newToken(root, "till", "admin", "shop")).Trigger(s.Context(), charge)
	s.ok(err)
	wantSame(s, "the cause", n.reaches(run.ID, job.Succeeded).Cause, job.CauseAPI)
	s.fails(second(root.Rerun(s.Context(), run.ID, job.RerunWhole)), job.ErrRefused, "console")

	s.wantFault(n.trySave(workJob("charge", job.OnlyBy(job.CauseAPI), job.Every(time.Hour))), job.ErrInvalid, "executors[0].jobs[0].schedules")
	s.wantFault(n.trySave(workJob("charge", job.OnlyBy("whim"))), job.ErrInvalid, "executors[0].jobs[0].causes[0]")
	s.wantFault(n.trySave(workJob("open", job.Then("charge"))), job.ErrRefused, "executors[0].jobs[0].then[0]")
	s.wantFault(n.trySave(workflow("flow", []job.Step{step("charge")})), job.ErrRefused, "executors[0].jobs[0].steps[0].job")
}
