package module_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// pageLimit is what a gRPC client takes by default.
const pageLimit = 4 << 20

var bulky = strings.Repeat("x", 60_000)

func (s site) wantAtMostAPage(what string, reply any) {
	s.Helper()
	text, err := json.Marshal(reply)
	s.ok(err)
	if len(text) > pageLimit {
		s.Fatalf("%s takes %d bytes", what, len(text))
	}
}

// followPages returns a whole list, having asked for the largest pages.
func followPages[T any](s site, what string, list func(job.Page) ([]T, string, error)) (all []T) {
	s.Helper()
	for page := (job.Page{Size: 1000}); ; {
		items, next, err := list(page)
		s.ok(err)
		s.wantAtMostAPage("a page of "+what, items)
		all = append(all, items...)
		if next == "" {
			return all
		}
		page.Token = next
	}
}

func (n node) asXXLAdmin(path string) string {
	_, reply := n.send(http.MethodPost, n.server.URL+path, "", "Authorization", "Bearer "+adminToken)
	return reply
}

func TestPagesOfRunsAreBoundedInBytes(t *testing.T) {
	onEachDB(t, func(s site) {
		ctx, n := s.Context(), s.node(withXXLAdmin).start()
		n.apply(billingWith(plainJob("close", job.OverlapAllow, job.Params(bulky))))
		const count = 300
		triggers := make([]job.Trigger, count)
		for i := range triggers {
			triggers[i] = job.Trigger{Job: ref("billing/close"), Delay: patience * 60}
		}
		answers, err := n.bearer(adminToken).TriggerMany(ctx, triggers)
		s.ok(err)
		s.wantAtMostAPage("the answer to many triggers", answers)

		seen := map[int64]bool{}
		for _, run := range followPages(s, "runs", func(p job.Page) ([]job.RunInfo, string, error) { return n.ListRuns(ctx, job.RunQuery{Page: p}) }) {
			wantEqual(s, "a run's parameters", run.Params, bulky)
			seen[run.ID] = true
		}
		wantEqual(s, "runs", len(seen), count)

		// Those clients page by position, so they would take a short page for the last.
		s.wantText("a page that is too large", n.asXXLAdmin("/joblog/pageList?length=1000"), `"code":500`, "16 MiB")
		wantEqual(s, "runs on the last page", strings.Count(n.asXXLAdmin("/joblog/pageList?start=295&length=10"), bulky), 5)
	})
}

func TestPagesOfJobsAndChangesAreBoundedInBytes(t *testing.T) {
	onEachDB(t, func(s site) {
		ctx, n := s.Context(), s.node().start()
		n.apply(billingWith(plainJob("leaf")))
		const count = 6
		for i := range count {
			d := job.Declare(fmt.Sprint("flow-", i), daily()).Definition
			d.Handler = ""
			for step := range 15 {
				d.Steps = append(d.Steps, job.Step{Name: fmt.Sprint("step-", step), Job: "leaf", Params: &bulky})
			}
			s.ok(second(n.CreateJob(ctx, "billing", d)))
		}
		jobs := followPages(s, "jobs", func(p job.Page) ([]job.Info, string, error) { return n.ListJobs(ctx, job.Query{Page: p}) })
		wantEqual(s, "jobs", len(jobs), count+1)
		entries := followPages(s, "audit entries", func(p job.Page) ([]job.AuditEntry, string, error) {
			return n.ListAudit(ctx, job.AuditQuery{Scope: job.Scope{Executor: "billing"}, Page: p})
		})
		wantEqual(s, "audit entries", len(entries), count+3)
		overview, err := n.GetOverview(ctx, job.OverviewQuery{})
		s.ok(err)
		s.wantAtMostAPage("the overview", overview)
	})
}

// manyResults returns a run of shards, each of which fails once and then succeeds, with a large text each time.
func manyResults(s site, shards int) (node, job.RunInfo) {
	n := s.node()
	s.ok(n.Handle("wide", func(_ context.Context, run *job.Run) error {
		if run.Attempt == 1 {
			return errors.New(bulky)
		}
		run.SetResult(bulky)
		return nil
	}, job.Shards{Count: shards}, job.Retries(1, time.Millisecond)))
	return n, n.start().reaches(n.trigger("wide"), job.Succeeded)
}

func TestARunWithManyLargeResultsIsBoundedInBytes(t *testing.T) {
	onEachDB(t, func(s site) {
		const count = 80
		n, run := manyResults(s, count/2)
		s.wantAtMostAPage("a run with shards", run)
		wantEqual(s, "attempts", len(run.Attempts), count)

		flow := job.Definition{Name: "flow"}
		for step := range count {
			flow.Steps = append(flow.Steps, job.Step{Name: fmt.Sprint("step-", step), Job: "say"})
		}
		x := n.billingGo()
		s.ok(x.Handle("say", func(_ context.Context, run *job.Run) error {
			run.SetResult(bulky)
			return nil
		}, job.HandlerOnly()))
		n.apply(billingWith(flow, plainJob("say", job.OverlapAllow)))
		x.launch()
		run = n.reaches(n.trigger("billing/flow"), job.Succeeded)
		s.wantAtMostAPage("a run with steps", run)
		wantEqual(s, "the result of the last step's own run", n.run(run.Steps[count-1].RunID).Result, bulky)
	})
}

func TestListAttemptsHasWhatARunLeavesOut(t *testing.T) {
	onEachDB(t, func(s site) {
		n, run := manyResults(s, 40)
		wantEqual(s, "the run says that it is shortened", run.Shortened, true)
		s.wantText("a shortened result", run.Attempts[0].Result, "[cut")
		api := n.bearer(adminToken)
		for _, size := range []int{3, 1000} {
			attempts := followPages(s, "attempts", func(p job.Page) ([]job.AttemptInfo, string, error) {
				p.Size = size
				return api.ListAttempts(s.Context(), run.ID, p)
			})
			wantEqual(s, "attempts", len(attempts), len(run.Attempts))
			for i, a := range run.Attempts {
				a.Result, a.CutReason = bulky, ""
				wantEqual(s, "an attempt", attempts[i], a)
			}
		}
	})
}

func TestScriptVersionsComeInPages(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.node(mayHaveScripts).start()
		const count = 5
		for i := range count {
			source := strings.Repeat(fmt.Sprint(i), job.MaxScriptBytes)
			n.apply(billingWith(job.Definition{Name: "tidy", Script: &job.Script{Language: job.Shell, Source: source}}))
		}
		_, reply := s.send(http.MethodPost, n.server.URL+"/belfry.v1.JobService/ListScriptVersions", `{"executor":"billing","job":"tidy"}`, "Authorization", "Bearer "+adminToken)
		s.wantAtMostAPage("a page of scripts", reply)
		for _, api := range []job.API{n, n.bearer(adminToken)} {
			versions, err := api.ListScriptVersions(s.Context(), ref("billing/tidy"))
			s.ok(err)
			var firsts string
			for _, v := range versions {
				firsts += v.Script.Source[:1]
			}
			wantEqual(s, "the versions", firsts, "43210")
		}
	})
}
