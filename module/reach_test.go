package module_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func flowOver(name string, jobs ...string) job.Definition {
	d := job.Definition{Name: name}
	for _, step := range jobs {
		d.Steps = append(d.Steps, job.Step{Job: step})
	}
	return d
}

// chains has jobs in billing that lead to each kind of job, in billing and in payroll.
func chains(s site, changes ...func(*module.Config)) node {
	n := s.node(append(changes, mayHaveScripts)...).start()
	n.apply(job.Executor{Name: "payroll", Jobs: []job.Definition{plainJob("pay")}}, billingWith(
		plainJob("leaf"),
		plainJob("middle"),
		flowOver("inside", "leaf"),
		flowOver("outside", "leaf", "payroll/pay"),
		flowOver("nested", "before-outside"),
		plainJob("before-outside", job.Then("outside")),
		job.Definition{Name: "call", HTTP: &job.HTTPRequest{URL: "http://billing.invalid/"}},
		job.Definition{Name: "tidy", Script: &job.Script{Language: job.Shell, Source: "true"}},
		flowOver("calls", "call"),
		plainJob("before-tidy", job.Then("tidy")),
	))
	return n
}

// declaring returns an instance of billing that declares one job.
func (n node) declaring(name string, options ...job.Option) billingGo {
	x := n.billingGo()
	n.ok(x.Handle(name, succeed, options...))
	return x
}

func (x billingGo) soonRefused() error {
	ctx, cancel := context.WithTimeout(x.Context(), 10*time.Second)
	defer cancel()
	return x.Run(ctx)
}

func TestAnExecutorsTokenStartsOnlyItsOwnHandlersAtAnyDepth(t *testing.T) {
	s := onSQLite(t)
	n := chains(s)
	for then, reached := range map[string]string{
		"outside": "payroll/pay", "nested": "payroll/pay", "call": "billing/call", "calls": "billing/call", "tidy": "billing/tidy", "before-tidy": "billing/tidy",
	} {
		s.fails(n.declaring("first", job.Then(then)).soonRefused(), job.ErrDenied, reached)
		s.fails(second(n.GetJob(s.Context(), ref("billing/first"))), job.ErrNotFound)
	}
	n.declaring("first", job.Then("inside")).launch()
	n.awaitDeclared("billing/first")
}

func TestAnExecutorsTokenCannotTakeOverAChainByDeclaringItsName(t *testing.T) {
	s := onSQLite(t)
	host := s.node(func(c *module.Config) { c.Executor = "billing" })
	s.ok(host.Handle("first", succeed))
	host.start().apply(job.Executor{Name: "payroll", Jobs: []job.Definition{plainJob("pay")}}, billingWith(flowOver("outside", "payroll/pay")))
	n := s.node(func(c *module.Config) { c.Executor = "billing" })
	s.ok(n.Handle("first", succeed, job.Then("outside")))
	n.start()
	s.fails(n.declaring("first", job.Then("outside")).soonRefused(), job.ErrDenied, "payroll/pay")
	s.fails(n.declaring("first", job.Then("outside"), job.Params("mine")).soonRefused(), job.ErrDenied, "payroll/pay")
}

func TestAChainIsNotExtendedPastTheExecutorThatBeganIt(t *testing.T) {
	onEachDB(t, func(s site) {
		n := chains(s)
		n.declaring("first", job.Then("middle")).launch()
		n.awaitDeclared("billing/first")
		change := func(d job.Definition) error { return second(n.UpdateJob(s.Context(), "billing", d, job.AnyVersion)) }
		s.fails(change(plainJob("middle", job.Then("outside"))), job.ErrRefused, "billing/first", "payroll/pay")
		s.fails(change(job.Definition{Name: "middle", HTTP: &job.HTTPRequest{URL: "http://billing.invalid/"}}), job.ErrRefused, "billing/first")
		s.ok(change(plainJob("middle", job.Then("inside"))))
		s.fails(change(flowOver("inside", "leaf", "tidy")), job.ErrRefused, "billing/first", "billing/tidy")
	})
}

func TestAUserLinksOnlyToWhatTheyMayTriggerAtAnyDepth(t *testing.T) {
	s := onSQLite(t)
	ctx, n := s.Context(), chains(s, withRoles(grant("group:billing", rbac.Editor, "billing"), grant("user:root", rbac.Admin, "")))
	ann, root := n.user("ann", "billing"), n.user("root")
	for _, api := range []job.API{ann, n.bearer(n.newToken(n, "ci", rbac.Editor, "billing"))} {
		s.fails(second(api.CreateJob(ctx, "billing", plainJob("first", job.Then("nested")))), job.ErrDenied, "then[0]", "payroll/pay")
		s.fails(second(api.CreateJob(ctx, "billing", flowOver("first", "leaf", "outside"))), job.ErrDenied, "steps[1].job", "payroll/pay")
		s.fails(second(api.UpdateJob(ctx, "billing", plainJob("before-outside", job.Then("outside"), job.Params("mine")), job.AnyVersion)), job.ErrDenied)
	}
	// What an admin has linked may still be triggered, and applied as it is.
	s.ok(second(ann.Trigger(ctx, job.Trigger{Job: ref("billing/nested")})))
	s.ok(second(ann.Apply(ctx, job.Manifest{Executors: []job.Executor{{Name: "billing", Jobs: []job.Definition{flowOver("nested", "before-outside")}}}})))

	first, extended := plainJob("first", job.Then("middle", "calls")), plainJob("middle", job.Then("outside"))
	s.ok(second(ann.CreateJob(ctx, "billing", first)))
	s.fails(second(root.UpdateJob(ctx, "billing", extended, job.AnyVersion)), job.ErrRefused, "billing/first", "user:ann", "payroll/pay")
	s.ok(second(root.UpdateJob(ctx, "billing", plainJob("middle", job.Then("leaf")), job.AnyVersion)))
	// Whoever saves a job, even as it is, answers for it from then on.
	s.ok(second(root.UpdateJob(ctx, "billing", first, job.AnyVersion)))
	s.ok(second(root.UpdateJob(ctx, "billing", extended, job.AnyVersion)))
}

func TestTheJobAPIStartsNothingOutsideItsExecutor(t *testing.T) {
	s := onSQLite(t)
	n := chains(s, func(c *module.Config) { c.XXLJob.JobAPI = true })
	body := `{"id":` + strconv.FormatInt(n.job("billing/before-outside").ID, 10) +
		`,"jobDesc":"mine","author":"me","scheduleType":"NONE","glueType":"BEAN",` +
		`"executorRouteStrategy":"FIRST","executorBlockStrategy":"SERIAL_EXECUTION","misfireStrategy":"DO_NOTHING","executorHandler":"before-outside","executorParam":"mine"}`
	_, reply := s.send("POST", n.server.URL+"/api/updateJob", body, "XXL-JOB-ACCESS-TOKEN", billingToken, "XXL-JOB-APPNAME", "billing")
	s.wantText("the reply", reply, `"code":500`, "payroll/pay")
}

// hostOfBilling starts a version of a host that shares its executor with the holders of billing's token.
func hostOfBilling(s site, mail *inbox, jobs map[string][]job.Option) node {
	n := s.node(mail.as("mail"), func(c *module.Config) { c.Executor = "billing" })
	for name, options := range jobs {
		s.ok(n.Handle(name, succeed, options...))
	}
	return n.start()
}

func TestTheHostsCodeDoesNotExtendAChainThatAnExecutorsTokenBegan(t *testing.T) {
	onEachDB(t, func(s site) {
		mail := &inbox{site: s}
		n := hostOfBilling(s, mail, map[string][]job.Option{"middle": nil, "last": nil})
		n.apply(job.Executor{Name: "payroll", Jobs: []job.Definition{plainJob("pay")}}, billingWith())
		x := n.declaring("first", job.Then("middle"))
		s.ok(x.Handle("earlier", succeed, job.Then("first")))
		s.ok(x.Handle("middle", succeed, job.HandlerOnly()))
		x.launch()
		n.awaitDeclared("billing/earlier")
		hostOfBilling(s, mail, map[string][]job.Option{"middle": {job.Then("last")}, "last": nil})
		wantEqual(s, "paused while the chain stays inside", n.job("billing/first").Paused, false)

		hostOfBilling(s, mail, map[string][]job.Option{"middle": {job.Then("last")}, "last": {job.Then("payroll/pay")}})
		for name, paused := range map[string]bool{"earlier": true, "first": true, "middle": false, "last": false} {
			wantEqual(s, name+" is paused", n.job("billing/"+name).Paused, paused)
		}
		s.eventually("an alert is sent", func() bool { return len(mail.alerts()) > 0 })
		s.wantText("the alert", mail.alerts()[0].Text, "paused", "payroll/pay")
	})
}

// A job that an earlier release has stored has no author either, and gets one in the same way.
func TestAChainWithoutAnAuthorIsJudgedOnceOnlyATokenDeclaresIt(t *testing.T) {
	s := onSQLite(t)
	ctx, mail := s.Context(), &inbox{site: s}
	chain := map[string][]job.Option{"first": {job.Then("middle")}, "middle": nil}
	old := hostOfBilling(s, mail, chain)
	n := s.node().start()
	n.apply(job.Executor{Name: "payroll", Jobs: []job.Definition{plainJob("pay")}}, billingWith())
	x := n.declaring("first", job.Then("middle"))
	s.ok(x.Handle("sign", succeed))
	x.launch()
	n.awaitDeclared("billing/sign")

	chain["middle"] = []job.Option{job.Then("payroll/pay")}
	extended := hostOfBilling(s, mail, chain)
	s.ok(old.Stop(ctx))
	hostOfBilling(s, mail, map[string][]job.Option{"middle": chain["middle"], "sign": nil})
	wantEqual(s, "paused while the host declares it too", n.job("billing/first").Paused, false)
	s.ok(extended.Stop(ctx))
	s.eventually("the job is paused", func() bool { return n.job("billing/first").Paused })

	s.ok(n.ResumeJob(ctx, ref("billing/first")))
	hostOfBilling(s, mail, map[string][]job.Option{"middle": chain["middle"], "sign": nil})
	wantEqual(s, "paused again by the next start", n.job("billing/first").Paused, false)
}

func TestTheHostsCodeGivesAUsersChainNothingThatTheUserCouldNotTrigger(t *testing.T) {
	s := onSQLite(t)
	ctx, roles := s.Context(), withRoles(grant("user:ann", rbac.Editor, "shop"))
	n := s.node(roles)
	s.ok(n.Handle("middle", succeed))
	n.start().apply(job.Executor{Name: "payroll", Jobs: []job.Definition{plainJob("pay")}})
	s.ok(second(n.user("ann").CreateJob(ctx, "shop", flowOver("first", "middle"))))

	next := s.node(roles)
	s.ok(next.Handle("middle", succeed, job.Then("payroll/pay")))
	next.start()
	wantEqual(s, "paused", n.job("first").Paused, false)
	s.ok(second(n.user("ann").Trigger(ctx, job.Trigger{Job: ref("middle")})))
	s.eventually("her own trigger reaches as far", func() bool { return len(n.runs("payroll/pay")) == 1 })
}
