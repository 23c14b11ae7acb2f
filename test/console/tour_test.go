package console_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
	"github.com/belfryhq/belfry/test/internal/browser"
)

type channel struct{ err error }

func (c channel) Send(context.Context, []job.Alert) error { return c.err }

// works logs, takes a little while, and fails as its parameters say: always, or only for a shard.
func works(ctx context.Context, run *job.Run) error {
	for i := range 4 {
		run.Log.Info("batch done", "batch", i+1, "rows", 1200+37*i)
	}
	time.Sleep(time.Duration(10+run.ID*7%40) * time.Millisecond)
	run.SetProgress(job.Progress{Succeeded: 4, Total: 4})
	switch {
	case run.Params == "hold":
		<-ctx.Done()
		return ctx.Err()
	case run.Params == "fail", run.Params == fmt.Sprint("fail shard ", run.Shard):
		run.Log.Warn("the connection is slow", "peer", "ledger-db:5432")
		run.Log.Error("giving up", "after", "3 tries")
		return errors.New("write ledger entries: dial tcp ledger-db:5432: connection refused")
	}
	run.SetResult("4,874 rows written")
	return nil
}

func working(name, description string, options ...job.Option) job.Definition {
	d := job.Declare(name, append(options, job.Describe(description), job.SharedHandler())...).Definition
	d.Handler = "work"
	return d
}

// shop is a site with some of everything.
type shop struct {
	site
	failed, sharded, flow, running, waiting int64
}

func newShop(t *testing.T) shop {
	s := shop{site: newSite(t, map[string]job.Handler{"work": works, "sendInvoices": works}, func(c *module.Config) {
		c.Channels = map[string]job.Channel{"on-call": channel{}, "mail": channel{errors.New("dial tcp smtp.shop.example:587: i/o timeout")}}
		c.Access = rbac.New(rbac.Config{Bindings: []job.Binding{{Subject: "group:platform", Role: rbac.Admin}}})
	})}
	ctx, yearly := t.Context(), job.Cron("0 0 3 29 2 ?")
	script := func(source string) job.Definition {
		return job.Definition{Name: "rotate-logs", Description: "Compresses last week's logs", Script: &job.Script{Language: job.Shell, Source: source}, Schedules: []job.Schedule{yearly}}
	}
	must(s.Apply(ctx, job.Manifest{
		Calendars: []job.Calendar{{Name: "workdays", Description: "国务院节假日安排", ExcludeWeekdays: []string{"sat", "Sunday"}, ExcludeDates: []string{"01-01", "2027-10-01..2027-10-07"}, IncludeDates: []string{"2027-09-26"}}},
		Executors: []job.Executor{{Name: "billing", Description: "Invoices and the ledger", Token: "billing-token", Alerts: job.Alerts{SlowAfter: job.Duration(time.Hour), Channels: []string{"on-call"}}, Jobs: []job.Definition{
			{Name: "send-invoices", Description: "发送月度账单", Handler: "sendInvoices", Schedules: []job.Schedule{job.Cron("0 0 18 LW * ?").In("Asia/Shanghai")}},
			{Name: "refund", Description: "Called by the payment service", Handler: "refund", Causes: []job.Cause{job.CauseAPI}},
		}}},
	}))
	s.create("shop",
		working("close-ledger", "Closes yesterday's ledger", job.Schedule{Cron: "0 30 2 * * ?", Zone: "Europe/Berlin", Calendar: "workdays"}, job.Retries(1, 10*time.Millisecond), job.Timeout(10*time.Minute)),
		working("count-orders", "Counts the open orders", job.Cron("0 */15 9-17 ? * MON-FRI"), job.Every(6*time.Hour)),
		working("reindex", "Rebuilds the search index", job.Every(time.Hour), job.Shards{Count: 6}),
		working("sync-warehouse-inventory-with-the-eastern-distribution-centre", "同步华东仓库的库存数据，失败时通知值班同事", job.Delay(20*time.Minute), job.Params("hold")),
		working("export", ""), working("settle", "", job.Params("fail")), working("stock", ""), working("notify", ""),
		job.Definition{Name: "nightly", Description: "Everything that follows the close of business", Schedules: []job.Schedule{job.Cron("0 0 1 * * ?")}, Steps: []job.Step{
			{Job: "export"}, {Job: "settle", After: []string{"export"}}, {Job: "stock", After: []string{"export"}},
			{Name: "publish", Job: "export", After: []string{"settle", "stock"}}, {Job: "notify", After: []string{"export", "publish"}, When: job.Always},
		}},
		job.Definition{Name: "ping-partner", HTTP: &job.HTTPRequest{URL: "https://partner.invalid/ping", Headers: map[string]string{"Authorization": "Bearer secret"}}, Schedules: []job.Schedule{yearly}},
		script("#!/bin/sh\nset -e\ncd /var/log/shop\ngzip *.log\n"),
	)
	must(s.UpdateJob(ctx, "shop", script("#!/bin/sh\nset -eu\ncd /var/log/shop\nfind . -name '*.log' -mtime +7 -exec gzip {} +\n"), job.AnyVersion))
	s.ok(s.PauseJob(ctx, ref("ping-partner")))

	run := func(name, params string) int64 {
		return must(s.WaitRun(ctx, must(s.Trigger(ctx, job.Trigger{Job: ref(name), Params: &params})).ID)).ID
	}
	backfill := must(s.StartBackfill(ctx, job.Backfill{Job: ref("close-ledger"), From: "2026-10-01", To: "2026-11-01"}))
	for !must(s.GetBackfill(ctx, backfill.ID)).State.Final() {
		run("count-orders", "")
	}
	run("close-ledger", "fail")
	s.failed, s.sharded, s.flow = run("close-ledger", "fail"), run("reindex", "fail shard 4"), s.finish("nightly").ID
	s.running, s.waiting = s.start("sync-warehouse-inventory-with-the-eastern-distribution-centre"), s.start("billing/send-invoices")
	for must(s.GetRun(ctx, s.running)).State != job.Running {
		time.Sleep(10 * time.Millisecond)
	}
	s.age()
	s.addAccount("robin", rbac.Operator)
	s.ok(s.SaveRole(ctx, job.Role{Name: "night-shift", Description: "Repairs what failed overnight", Permissions: []job.Permission{job.MayRead, job.MayRerun}}))
	_, _, err := s.CreateToken(ctx, job.TokenRequest{Name: "payments", Role: rbac.Caller, Scope: job.Scope{Executor: "billing", Job: "refund"}})
	s.ok(err)
	return s
}

// age gives the site a past, which a test cannot wait for.
func (s shop) age() {
	s.ok(s.db.Exec("UPDATE belfry_runs SET scheduled_at = scheduled_at - 4000000, started_at = started_at - 4000000 WHERE id = ?", s.running).Error,
		s.db.Exec("UPDATE belfry_runs SET scheduled_at = scheduled_at - 300000, due_at = due_at - 300000 WHERE id = ?", s.waiting).Error)
	for i := range int64(60) {
		runs := 40 + int64(15*math.Sin(float64(i)/5)) + i*7%9
		s.ok(s.db.Exec("INSERT INTO belfry_tallies (id, span, begins_at, succeeded, failed, dropped, started, late_sum, late_max, expires_at) VALUES (?, 60000, ?, ?, ?, ?, ?, ?, ?, ?)",
			i, time.Now().Truncate(time.Minute).UnixMilli()-i*60000, runs, max(0, 6-i), i%17/16*3, runs, runs*(4+i%3), 9+i*i%23, int64(math.MaxInt64)).Error)
	}
}

// stop is a screen: a path, and what to do there before looking.
type stop struct {
	name, path string
	prepare    func(person)
}

func opening(selector string) func(person) { return func(p person) { p.ClickOn(selector) } }

func awaiting(selector string) func(person) {
	return func(p person) { p.Until(fmt.Sprintf("document.querySelector(%q)", selector)) }
}

func (s shop) stops() []stop {
	run := func(id int64) string { return fmt.Sprint("/runs/", id) }
	logged := awaiting("#log .lines div")
	return []stop{
		{"overview", "/", awaiting("canvas")},
		{"jobs", "/all-jobs", opening("[data-select]")},
		{"jobs-none", "/all-jobs?q=nothing", nil},
		{"job", "/job?name=shop/close-ledger", nil},
		{"job-run", "/job?name=shop/close-ledger", opening("[data-open=run]")},
		{"job-workflow", "/job?name=shop/nightly", nil},
		{"job-backfills", "/job/backfills?name=shop/close-ledger", nil},
		{"job-backfill", "/job/backfills?name=shop/close-ledger", func(p person) {
			p.ClickOn("[data-open=backfill]")
			p.Fill("from", "2026-11-01T00:00")
			p.Fill("to", "2026-12-01T00:00")
			awaiting("dialog .due")(p)
		}},
		{"job-script", "/job/script?name=shop/rotate-logs", nil},
		{"job-changes", "/job/changes?name=shop/rotate-logs", opening("main summary")},
		{"job-yaml", "/job/yaml?name=shop/close-ledger", nil},
		{"editor-new", "/job/new", awaiting(".preview p")},
		{"editor", "/job/edit?name=shop/close-ledger", func(p person) {
			awaiting(".preview .due")(p)
			p.Until("document.querySelectorAll('details').forEach(fold => fold.open = true), true")
		}},
		{"editor-http", "/job/edit?name=shop/ping-partner", awaiting(".preview .due")},
		{"editor-script", "/job/edit?name=shop/rotate-logs", awaiting(".preview .due")},
		{"editor-workflow", "/job/edit?name=shop/nightly", awaiting(".preview .due")},
		{"runs", "/runs", nil},
		{"runs-between", "/runs?since=custom&state=failed", nil},
		{"run-failed", run(s.failed), logged},
		{"run-sharded", run(s.sharded), logged},
		{"run-workflow", run(s.flow), nil},
		{"run-running", run(s.running), logged},
		{"run-waiting", run(s.waiting), opening("main .danger")},
		{"executors", "/executors", nil},
		{"executor", "/executor?name=shop", nil},
		{"executor-empty", "/executor?name=billing", opening("[data-open=token]")},
		{"executor-editor", "/executor/edit?name=billing#alerts", nil},
		{"calendars", "/calendars", nil},
		{"calendar-editor", "/calendar/edit?name=workdays", nil},
		{"alerts", "/alerts", nil},
		{"access", "/access", nil},
		{"access-grant", "/access", opening("[data-open=bind]")},
		{"access-users", "/access/users", nil},
		{"access-roles", "/access/roles", nil},
		{"access-role", "/access/roles", opening("[data-open=role]")},
		{"access-tokens", "/access/tokens", nil},
		{"audit", "/audit", nil},
		{"system", "/system", nil},
		{"account", "/account", nil},
		{"not-found", "/nowhere", nil},
		{"signin", "/signin", nil},
	}
}

// look is a way of seeing the console.
type look struct {
	language, theme string
	width           int64
}

func (p person) adopt(l look) {
	browser.Do(p.Browser, chromedp.EmulateViewport(l.width, 860))
	status := browser.Eval[int](p.Browser, fmt.Sprintf(
		"fetch('%s/preferences?language=%s&theme=%s', {method: 'POST', headers: {'HX-Request': 'true'}}).then(reply => reply.status)", p.base, l.language, l.theme))
	if status != http.StatusNoContent {
		p.Fatalf("saving the preferences gave %d", status)
	}
}

// With BELFRY_TEST_SCREENSHOTS set to a folder, it photographs every screen in four looks.
func TestEveryScreenIsAccessibleAndFitsItsWindow(t *testing.T) {
	s := newShop(t)
	p := s.signedIn("sam", rbac.Admin)
	looks := []look{{"en", "light", 1360}, {"zh-CN", "dark", 390}}
	if os.Getenv("BELFRY_TEST_SCREENSHOTS") != "" {
		looks = append(looks, look{"zh-CN", "dark", 1360}, look{"en", "light", 390})
	}
	for i, l := range looks {
		p.adopt(l)
		for _, stop := range s.stops() {
			if p.goTo(stop.path); stop.prepare != nil {
				stop.prepare(p)
			}
			p.Until(fmt.Sprintf("document.documentElement.lang === %q && (scrollTo(0, 0), true)", l.language))
			if width := browser.Eval[int64](p.Browser, "document.documentElement.scrollWidth"); width > l.width {
				t.Errorf("%s is %d wide in a window of %d", stop.name, width, l.width)
			}
			if text := p.Text(); strings.Contains(text, "%!") {
				t.Errorf("%s has a broken phrase:\n%s", stop.name, text)
			}
			if p.Photograph(fmt.Sprint(stop.name, "-", l.language, "-", l.width)); i < 2 {
				p.isAccessible()
			}
		}
	}
	p.wasRefused(http.StatusNotFound)
}
