package module_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

func TestAReplyWithAHiddenSecretFailsTheStepThatUsesIt(t *testing.T) {
	s := onSQLite(t)
	const tenant, untouched = "tenant-0042", `<input type=hidden> and <hidden>`
	url, _ := s.httpTarget(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/reply":
			_, _ = io.WriteString(w, "s3://"+tenant+"/orders")
		case "/report":
			report, _ := json.Marshal(map[string]string{"state": "succeeded", "result": "s3://" + tenant + "/orders"})
			resp, err := http.Post(r.Header.Get("Belfry-Report-Url"), "application/json", strings.NewReader(string(report)))
			if err == nil {
				resp.Body.Close()
			}
			w.WriteHeader(http.StatusAccepted)
		default:
			_, _ = io.WriteString(w, untouched)
		}
	})
	n := s.workNode(lister, mayCallLoopback)
	for _, name := range []string{"reply", "report", "untouched"} {
		request := job.HTTPRequest{URL: url + "/" + name, Async: name == "report", Headers: map[string]string{"X-Tenant": tenant}}
		n.save("", job.Definition{Name: name, HTTP: &request})
	}
	for _, name := range []string{"reply", "report"} {
		n.cannotUse(name, "header", job.Hidden)
		run := n.reaches(n.trigger(name), job.Succeeded)
		s.wantText("the result", run.Result, "s3://<hidden>/orders")
		s.wantText("why it is not whole", run.CutReason, "header")
	}

	n.save("echo", workflow("flow", []job.Step{step("untouched"), stepWith("echo untouched", "${belfry.steps.untouched.result}")}))
	wantSame(s, "a reply that has the word itself", n.reaches(n.trigger("flow"), job.Succeeded).Result, untouched)
}
