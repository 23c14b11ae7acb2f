package console_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/adminui"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
	"github.com/belfryhq/belfry/test/internal/browser"
)

// send makes a request as htmx would, straight to the scheduler.
func (s site) send(method, path, form string, headers ...string) (status int, body string) {
	r := must(http.NewRequestWithContext(s.Context(), method, s.backend.URL+path, strings.NewReader(form)))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("HX-Request", "true")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultClient.Do(r)
	s.ok(err)
	defer reply.Body.Close()
	return reply.StatusCode, string(must(io.ReadAll(reply.Body)))
}

func (s site) bearer(name, role, executor string) []string {
	_, secret, err := s.CreateToken(s.Context(), job.TokenRequest{Name: name, Role: role, Scope: job.Scope{Executor: executor}})
	s.ok(err)
	return []string{"Authorization", "Bearer " + secret}
}

// changes counts the entries of the audit trail, which every change adds to.
func (s site) changes() (n int64) {
	s.ok(s.db.Table("belfry_audit").Count(&n).Error)
	return n
}

// forms has, for each route that takes a POST, a form that works for an admin.
func (s shop) forms() map[string]string {
	ctx := s.Context()
	s.ok(s.CreateExecutor(ctx, job.Executor{Name: "spare"}), s.CreateExecutor(ctx, job.Executor{Name: "rotating", Token: "old"}))
	must(s.RotateExecutorToken(ctx, "rotating", ""))
	must(s.Apply(ctx, job.Manifest{Calendars: []job.Calendar{{Name: "spare"}}}))
	s.ok(s.SaveRole(ctx, job.Role{Name: "spare", Permissions: []job.Permission{job.MayRead}}))
	s.addAccount("spare", "")
	_, _, err := s.CreateToken(ctx, job.TokenRequest{Name: "spare", Role: rbac.Viewer, Lifetime: job.Duration(time.Hour)})
	s.ok(err)
	backfill := must(s.StartBackfill(ctx, job.Backfill{Job: ref("billing/send-invoices"), From: "2026-01-01", To: "2026-06-01"}))
	var instance int64
	for _, x := range must(s.ListExecutors(ctx)) {
		for _, i := range x.Instances {
			instance = i.ID
		}
	}
	passwords := "&password=" + url.QueryEscape(password) + "&again=" + url.QueryEscape(password)
	return map[string]string{
		"/job/run": "name=shop/export", "/all-jobs/run": "name=shop/export", "/all-jobs/pause": "name=shop/export", "/all-jobs/resume": "name=shop/ping-partner",
		"/all-jobs/delete": "name=billing/refund", "/job/save": "executor=shop&name=new&target=handler&handler=new",
		"/job/script":    "name=shop/rotate-logs&version=1&over=2",
		"/job/backfills": "name=shop/reindex&from=2026-01-01&to=2026-01-02", "/job/backfills/cancel": fmt.Sprint("id=", backfill.ID),
		"/runs/{id}/cancel": "", "/runs/{id}/rerun": "part=whole",
		"/executor/save": "name=new", "/executor/delete": "name=spare", "/executor/drain": fmt.Sprint("drain=1&id=", instance),
		"/executor/rotate": "name=billing", "/executor/finish": "name=rotating",
		"/calendar/save": "name=new", "/calendar/delete": "name=spare", "/alerts/test": "name=on-call",
		"/access/bind": "subject=user:new&role=viewer", "/access/unbind": "subject=account:robin&role=operator",
		"/access/roles": "name=new&permissions=read", "/access/roles/delete": "name=spare",
		"/access/tokens": "name=new&role=viewer", "/access/tokens/revoke": "name=payments", "/access/tokens/take-over": "name=spare",
		"/access/users": "name=new" + passwords, "/access/users/delete": "name=spare", "/access/users/signout": "subject=account:vic",
		"/account/password": "name=robin" + passwords,
	}
}

func TestAViewerCanChangeNothing(t *testing.T) {
	s := newShop(t)
	p := s.signedIn("vic", rbac.Viewer)
	s.ok(s.CreateExecutor(t.Context(), job.Executor{Name: "other"}))
	viewer, outsider, admin := s.bearer("viewer", rbac.Viewer, ""), s.bearer("outsider", rbac.Admin, "other"), s.bearer("admin", rbac.Admin, "")
	forms := s.forms()

	for _, stop := range s.stops() {
		if stop.name == "signin" || stop.name == "account" {
			continue
		}
		p.goTo(stop.path)
		offered := browser.Eval[[]string](p.Browser, `[...document.querySelectorAll('main :is([hx-post], [method=post], [data-open], [data-select], [href*="/edit"], [href*="/new"])')].map(e => e.outerHTML)`)
		if len(offered) > 0 {
			t.Errorf("%s offers a viewer %.300q", stop.name, offered)
		}
	}
	p.wasRefused(http.StatusForbidden, http.StatusNotFound)

	for pattern := range adminui.New(adminui.Config{})(job.Site{}).Routes {
		method, path, _ := strings.Cut(pattern, " ")
		if path == "/preferences" || path == "/job/graph" || strings.HasPrefix(path, "/assets") { // They neither read nor change anything.
			continue
		}
		form, listed := forms[path]
		if method == http.MethodPost && !listed {
			t.Errorf("%s has no form in this test", pattern)
		}
		path = strings.NewReplacer("{$}", "", "{id}/cancel", fmt.Sprint(s.running, "/cancel"), "{id}", fmt.Sprint(s.failed)).Replace(path)
		if status, _ := s.send(method, path, form); status != http.StatusUnauthorized {
			t.Errorf("%s answers a stranger with %d", pattern, status)
		}
		if method == http.MethodGet {
			for _, query := range []string{"", "?name=shop/rotate-logs&copy=shop/rotate-logs&job=shop/close-ledger", "?name=billing&executor=billing"} {
				_, page := s.send(method, path+query, "", outsider...)
				for _, private := range []string{"Compresses", "gzip", "ledger-db", "batch done", "sendInvoices", "Invoices and", "account:robin"} {
					if strings.Contains(page, private) {
						t.Errorf("%s%s shows another executor's admin %q", path, query, private)
					}
				}
			}
			continue
		}
		before := s.changes()
		for _, headers := range [][]string{viewer, outsider} {
			if status, reply := s.send(method, path, form, headers...); status != http.StatusForbidden && status != http.StatusNotFound {
				t.Errorf("%s answers %d %s", pattern, status, reply)
			}
		}
		if status, _ := s.send(method, path, form, append([]string{"Sec-Fetch-Site", "cross-site"}, admin...)...); status != http.StatusForbidden {
			t.Errorf("%s answers another site with %d", pattern, status)
		}
		wantEqual(t, "the changes after refusals of "+path, s.changes(), before)
		if status, reply := s.send(method, path, form, admin...); status >= http.StatusMultipleChoices || s.changes() == before {
			t.Errorf("%s answers an admin with %d %s", pattern, status, reply)
		}
	}
}

func TestMarkupStaysText(t *testing.T) {
	// Names cannot hold a slash.
	const name = `"'><img src=x onerror=alert(1)>&amp;?#%2F%s..`
	const markup = `</textarea></pre></title></script><script>alert(2)</script>` + name
	s := newSite(t, map[string]job.Handler{name: func(_ context.Context, run *job.Run) error {
		run.Log.Error(markup)
		return errors.New(markup)
	}}, func(c *module.Config) {
		c.Executor, c.Labels, c.Channels = name, map[string]string{name: markup}, map[string]job.Channel{name: channel{errors.New(markup)}}
		c.Console = adminui.New(adminui.Config{Title: markup, HomeURL: "javascript:alert(3)", HomeLabel: markup})
	})
	ctx := t.Context()
	must(s.Apply(ctx, job.Manifest{Calendars: []job.Calendar{{Name: name, Description: markup}}, Executors: []job.Executor{{Name: name, Description: markup, Jobs: []job.Definition{
		{Name: name, Description: markup, Handler: name, Params: markup, Shards: job.Shards{Count: 2, Params: []string{markup, markup}}, Schedules: []job.Schedule{{Cron: "0 0 3 29 2 ?", Calendar: name, Params: new(markup)}}},
		{Name: "..", Steps: []job.Step{{Job: name}}},
		{Name: "script", Script: &job.Script{Language: job.Python, Source: markup}},
	}}}}))
	flow := s.finish(name + "/..")
	s.ok(s.SaveRole(ctx, job.Role{Name: name, Description: markup, Permissions: job.Permissions()}))
	s.bearer(name, name, name)
	p := s.signedIn(name, name)

	ofJob := "?name=" + url.QueryEscape(name+"/"+name)
	for _, path := range []string{
		"/", "/all-jobs", "/all-jobs?q=" + url.QueryEscape(name), "/runs", "/runs?job=" + url.QueryEscape(markup),
		"/job" + ofJob, "/job/yaml" + ofJob, "/job/changes" + ofJob, "/job/backfills" + ofJob, "/job/edit" + ofJob, "/job/new",
		"/job?name=" + url.QueryEscape(name+"/.."), "/job/edit?name=" + url.QueryEscape(name+"/.."), "/job/script?name=" + url.QueryEscape(name+"/script"),
		fmt.Sprint("/runs/", flow.ID), "/executors", "/executor?name=" + url.QueryEscape(name), "/executor/edit?name=" + url.QueryEscape(name),
		"/calendars", "/calendar/edit?name=" + url.QueryEscape(name), "/alerts", "/system", "/audit?triggers=1",
		"/access", "/access/users", "/access/roles", "/access/tokens", "/account",
	} {
		p.goTo(path)
		p.isUnharmed(name)
	}

	// The links lead there whatever the names hold, and scripts insert only text too.
	p.goTo("/runs/%d", flow.ID)
	p.ClickOn(".graph a")
	p.Until(fmt.Sprintf("document.querySelector('#log .lines').innerText.includes(%q)", markup))
	p.FillIn("#log input", "<script>")
	p.Sees("Matching lines: 1")
	p.isUnharmed(name)
	p.ClickOn("h1 a")
	p.Click("Delete")
	p.Sees("Delete " + name + "/" + name + "?")
	p.ClickOn("#confirm .primary")
	p.Until(fmt.Sprintf("document.getElementById('toast').innerText.includes(%q)", name))
	p.wasRefused(http.StatusConflict)
	p.isUnharmed(name)
}

// isUnharmed checks that the page's own part has the text, and that no element or attribute was made of it.
func (p person) isUnharmed(text string) {
	p.Helper()
	p.Until(fmt.Sprintf("!document.querySelector('.htmx-request') && [...document.querySelectorAll('main, main input')].some(e => (e.value ?? e.textContent).includes(%q))", text))
	if made := browser.Eval[[]string](p.Browser, `[...document.querySelectorAll('img, [onerror], body script, [href^="javascript:"]')].map(e => e.outerHTML)`); len(made) > 0 {
		p.Errorf("at %s, text became %q", p.Location(), made)
	}
}
