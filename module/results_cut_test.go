package module_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/module/job"
)

// tooManyIDs is over the limit of a result.
var tooManyIDs = strings.Repeat("order-000000\n", 6000)

// lister answers with too many ids for job "list", fails for job "broken", and otherwise echoes its parameters.
func lister(_ context.Context, run *job.Run) error {
	switch run.Job.Job {
	case "list":
		run.SetResult(tooManyIDs)
	case "broken":
		return errOutOfPaper
	default:
		run.SetResult(run.Params)
	}
	return nil
}

// cannotUse checks that a step fails, without running, if it uses the result of the given job.
func (n node) cannotUse(source string, why ...string) {
	n.Helper()
	for _, variable := range []string{"result", "result_json"} {
		n.save("echo", workflow("flow", []job.Step{step("source=" + source), stepWith("echo source", "${belfry.steps.source."+variable+"}")}))
		id := n.trigger("flow")
		n.eventually("the workflow ends", func() bool { return n.run(id).State.Final() })
		wantSame(n.site, "the workflow's state", n.run(id).State, job.Failed)
		n.wantText("the workflow's error", n.run(id).Result, append(why, "step echo", "source")...)
		wantSame(n.site, "the run of the step that uses it", n.hasSteps(id, "succeeded failed")[1].RunID, 0)
	}
}

// saysCut reads a run, a step or an attempt as a script would, and reports whether it names the limit.
func (s site) saysCut(record any) bool {
	s.Helper()
	text, err := json.Marshal(record)
	s.ok(err)
	var fields struct {
		Reason string `json:"cut_reason"`
	}
	s.ok(json.Unmarshal(text, &fields))
	return strings.Contains(fields.Reason, "65536")
}

func TestACutResultFailsTheStepThatUsesIt(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.workNode(lister)
		n.save("list", workflow("inner", []job.Step{step("list")}))
		n.cannotUse("list", "65536")
		n.cannotUse("inner", "65536")

		flow := n.reaches(n.trigger("inner"), job.Succeeded) // nothing uses the result
		run := n.run(flow.Steps[0].RunID)
		wantEqual(s, "what says that it is cut", []bool{s.saysCut(flow), s.saysCut(flow.Steps[0]), s.saysCut(run), s.saysCut(run.Attempts[0])}, []bool{true, true, true, true})
	})
}

func TestAWholeResultIsPassedOnWhateverItEndsIn(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(lister)
	n.save("echo", workflow("flow", []job.Step{stepWith("a=echo", "${belfry.params}"), stepWith("b=echo a", "${belfry.steps.a.result}")}))
	for _, text := range []string{strings.Repeat("x", job.MaxResultBytes), "a quote\n[cut: over the size limit]", strings.Repeat("x", 50_001) + "...", ""} {
		run := n.runWith("flow", text)
		if run.State != job.Succeeded || run.Result != text || s.saysCut(run) {
			s.Errorf("%.30q came through as %s, %.200q", text, run.State, run.Result)
		}
	}
}

func TestAnIncompleteReplyFailsTheStepThatUsesIt(t *testing.T) {
	s := onSQLite(t)
	const secret = "0123456789abcdefghijklmnopqrstuvwxyz"
	url, _ := s.httpTarget(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/long":
			_, _ = io.WriteString(w, tooManyIDs)
		case "/quoting": // hiding the secret makes it shorter than the limit
			_, _ = io.WriteString(w, strings.Repeat(secret+" ", 100)+tooManyIDs)
		case "/broken":
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, "order-1\norder-")
		case "/report":
			report, _ := json.Marshal(map[string]string{"state": "succeeded", "result": tooManyIDs})
			if resp, err := http.Post(r.Header.Get("Belfry-Report-Url"), "application/json", strings.NewReader(string(report))); err == nil {
				resp.Body.Close()
			}
			w.WriteHeader(http.StatusAccepted)
		}
	})
	n := s.workNode(lister, mayCallLoopback)
	for name, why := range map[string]string{"long": "65536", "quoting": "65536", "broken": "broke off", "report": "65536"} {
		request := job.HTTPRequest{URL: url + "/" + name, Async: name == "report", Headers: map[string]string{"X-Key": secret}}
		n.save("", job.Definition{Name: name, HTTP: &request})
		n.cannotUse(name, why)
	}
}

// XXL-JOB's Java executor keeps 50,000 UTF-16 units of a message, and adds three dots.
func TestAMessageThatAnXXLJobExecutorHasCutFailsTheStepThatUsesIt(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(lister)
	x, err := fakexxl.Start(fakexxl.Config{
		Centres: []string{n.server.URL}, AppName: "java", Token: workToken, Faults: fakexxl.Faults{NeverRegister: true},
		OnRun: func(context.Context, fakexxl.Trigger) (int, string) {
			return 200, "订😀" + tooManyIDs[:50_000-3] + "..."
		},
	})
	s.ok(err)
	s.Cleanup(x.Crash)
	n.apply(job.Executor{Name: "java", Token: workToken, Addresses: []string{x.Address()}, Jobs: workJobs("list")})
	n.cannotUse("java/list", "50000")
}

func TestAStepCannotUseTheResultOfARunWithShards(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(lister)
	n.save("", workJob("list", job.Shards{Count: 2}), workflow("inner", []job.Step{step("list")}))
	n.cannotUse("list", "shards")
	n.cannotUse("inner", "shards")
	flow := n.reaches(n.trigger("inner"), job.Succeeded)
	wantEqual(s, "the results", []string{flow.Result, flow.Steps[0].Result}, []string{"", ""})
}

func TestAnErrorPassesForAResultOnlyInAStepThatRunsOnFailure(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(lister)
	when := func(w job.When, text, params string) job.Step {
		s := stepWith(text, params)
		s.When = w
		return s
	}
	n.save("broken echo", workflow("flow", []job.Step{
		step("broken"),
		when(job.OnFailure, "page=echo broken", "${belfry.steps.broken.result}"),
		when(job.Always, "load=echo broken", "${belfry.steps.broken.result}"),
		stepWith("late=echo page", "${belfry.steps.broken.result_json}"),
	}))
	steps := n.hasSteps(n.reaches(n.trigger("flow"), job.Failed).ID, "failed succeeded failed failed")
	wantSame(s, "what the step for a failure got", steps[1].Result, "out of paper")
	s.wantText("the error", steps[2].Result, "broken", "failed", "${belfry.steps.broken.message}")

	n.save("list", workflow("flow", []job.Step{
		step("broken"), stepWith("good=echo", "fine"),
		when(job.Always, "echo broken good", "${belfry.steps.broken.state}: ${belfry.steps.broken.message_json}, ${belfry.steps.good.state}: ${belfry.steps.good.message}"),
		step("list"), when(job.OnFailure, "cut=echo broken list", "${belfry.steps.list.result}"),
	}))
	steps = n.hasSteps(n.reaches(n.trigger("flow"), job.Failed).ID, "failed succeeded succeeded succeeded failed")
	wantSame(s, "the report", steps[2].Result, `failed: "out of paper", succeeded: fine`)
}

func TestAStepThatAFailureHasSkippedGivesNoEmptyResult(t *testing.T) {
	s := onSQLite(t)
	n, c := s.crewNode()
	using := func(when job.When, text, earlier string) job.Step {
		next := stepWith(text, "${belfry.steps."+earlier+".result}")
		next.When = when
		return next
	}
	n.save("list filter replace report unneeded summary", workflow("flow", []job.Step{
		step("list"), step("filter list"), using(job.Always, "replace filter", "filter"), using(job.OnFailure, "report filter", "filter"),
		stepIf(job.OnFailure, "unneeded report"), using(job.Always, "summary unneeded", "unneeded"),
	}))
	c.fail("list")
	id := n.reaches(n.trigger("flow"), job.Failed).ID
	steps := n.hasSteps(id, "failed skipped failed succeeded skipped succeeded")
	s.wantText("why the step failed", steps[2].Result, "filter", "skipped", "no result")
}
