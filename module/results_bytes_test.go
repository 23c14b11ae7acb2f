package module_test

import (
	"context"
	"io"
	"net/http"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

func TestOutputThatIsNotTextFailsTheStepThatUsesIt(t *testing.T) {
	const gbk, untouched = "\xb6\xa9\xb5\xa5 42", "订单 \uFFFD 42"
	s := onSQLite(t)
	url, _ := s.httpTarget(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, gbk) })
	outputs := map[string]string{"gbk": gbk, "nul": "a\x00b", "untouched": untouched}
	n := s.workNode(func(_ context.Context, run *job.Run) error {
		run.SetResult(outputs[run.Job.Job] + run.Params)
		return nil
	}, mayCallLoopback)
	for name := range outputs {
		n.define(name)
	}
	n.save("", job.Definition{Name: "reply", HTTP: &job.HTTPRequest{URL: url}})
	for _, name := range []string{"gbk", "nul", "reply"} {
		n.cannotUse(name, "UTF-8")
		s.wantText("why it is not whole", n.reaches(n.trigger(name), job.Succeeded).CutReason, "UTF-8")
	}

	n.save("echo", workflow("flow", []job.Step{step("untouched"), stepWith("echo untouched", "${belfry.steps.untouched.result}")}))
	wantSame(s, "a result that has the replacement character itself", n.reaches(n.trigger("flow"), job.Succeeded).Result, untouched)
}
