package module_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func TestAnEscapedVariableIsText(t *testing.T) {
	s := onSQLite(t)
	p := s.puppet()
	n := s.workNode(p.handle, mayCallLoopback)
	const (
		stored = "${belfry..title} ${belfry..date} ${belfry..shard} ${belfry...x} $${belfry.date} ${belfry..open"
		sent   = "${belfry.title} ${belfry.date} ${belfry.shard} ${belfry..x} $2030-03-01 ${belfry..open"
	)
	gets := func(what, want string) {
		s.Helper()
		call := p.next()
		wantSame(s, what, call.Params, want)
		call.end(nil)
		n.reaches(call.ID, job.Succeeded)
	}
	n.define("mail", job.Params(stored), job.At(s.now().Add(time.Second)).With("own "+stored))
	id := n.trigger("mail")
	gets("a job's parameters", sent)
	wantSame(s, "the run's record", n.run(id).Params, sent)
	n.rerun(id, job.RerunWhole)
	gets("a rerun's", sent)
	n.passTo(time.Second)
	gets("a schedule's", "own "+sent)

	n.define("split", job.Params("${belfry.shard} "+stored))
	n.trigger("split")
	gets("those with a shard's variable", "0 "+sent)

	n.save("", workflow("flow", []job.Step{stepWith("mail", "${belfry.params}|${belfry..params}")}, job.Params("${belfry..a}")))
	n.trigger("flow")
	gets("a step's", "${belfry.a}|${belfry.params}")

	url, calls := s.httpTarget(func(http.ResponseWriter, *http.Request) {})
	n.triggerHTTP(job.HTTPRequest{Method: "POST", URL: url + "/${belfry..a}?q=${belfry..date}", Body: stored})
	call := nextOf(s, "the request", calls)
	wantSame(s, "the request", call.URL.Path+" "+call.URL.Query().Get("q")+" "+call.body, "/${belfry.a} ${belfry.date} "+sent)

	s.fails(n.trySave(workJob("typo", job.Params("${belfry.title}"))), job.ErrInvalid, "${belfry..title}", "verbatim_params")
}

func TestVerbatimParamsAreNeverExpanded(t *testing.T) {
	onEachDB(t, func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle)
		const text = "${belfry.title} ${belfry.date} ${belfry.shard} ${belfry..x} ${belfry."
		d := s.written("mail", `verbatim_params: true, params: "`+text+`", schedules: [{at: "2030-03-01 09:00:01", params: "own `+text+`"}]`)
		_, err := s.adminClient(n.server.URL).CreateJob(s.Context(), "shop", d)
		s.ok(err)
		wantSame(s, "the stored parameters", n.job("mail").Definition.Params, text)
		gets := func(what, want string) {
			s.Helper()
			call := p.next()
			wantSame(s, what, call.Params, want)
			call.end(nil)
		}
		n.trigger("mail")
		gets("the job's", text)
		n.passTo(2 * time.Second)
		gets("the schedule's", "own "+text)
		_, err = n.StartBackfill(s.Context(), job.Backfill{Job: ref("mail"), From: "2030-03-01", To: "2030-03-02"})
		s.ok(err)
		gets("a backfill's", "own "+text)
	})
}

func TestXXLJobsParamsAreText(t *testing.T) {
	s := onSQLite(t)
	s.stopClock()
	const text = "${belfry.title} ${belfry.date}"
	c := s.xxlAdmin(xxlJob(1, "imported", func(x *job.XXLInfo) { x.Params = text }))
	id := c.call("/jobinfo/add", "%s", jobForm("jobGroup=1&executorParam=%s", text))
	wantSame(s, "an imported job's", c.run(c.trigger("billing/imported")).Params, text)
	wantSame(s, "an added job's", c.run(c.trigger("billing/testJob")).Params, text)
	for _, item := range c.list("/jobinfo/pageList", "jobGroup=1&triggerStatus=-1") {
		wantSame(s, "the listed parameters", item.ExecutorParam, text)
	}

	// Variables that were put in here stay variables through an update from there.
	d := c.job("billing/testJob").Definition
	own := job.Definition{Name: d.Name, Handler: d.Handler, Params: "${belfry.date}"}
	_, err := c.UpdateJob(s.Context(), "billing", own, job.AnyVersion)
	s.ok(err)
	c.call("/jobinfo/update", "%s", jobForm("id=%s&jobGroup=1&executorParam=on ${belfry.date}", id))
	wantSame(s, "an updated job's", c.run(c.trigger("billing/testJob")).Params, "on 2030-03-01")
}
