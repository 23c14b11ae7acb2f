package console_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
	"github.com/belfryhq/belfry/test/internal/browser"
)

func wantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// isToldAt waits for an error beside an input, which then has the keyboard.
func (p person) isToldAt(name, text string) {
	p.Helper()
	p.Until(fmt.Sprintf("document.activeElement.name === %q && document.activeElement.closest('.field').querySelector('#problem')?.innerText.includes(%q)", name, text))
}

func TestTheFirstAdminCreatesAJobRunsItAndFollowsItsLog(t *testing.T) {
	goOn := make(chan struct{})
	s := newSite(t, map[string]job.Handler{"sendReport": func(ctx context.Context, run *job.Run) error {
		run.Log.Info("sending to " + run.Params)
		select {
		case <-goOn:
		case <-ctx.Done():
		}
		run.Log.Warn("one address (of 3) bounced")
		run.SetResult("2 sent")
		return nil
	}})
	p := s.newPerson()
	p.Open(s.setUpLink)
	p.isAccessible()
	p.Photograph("setup")
	p.Fill("name", "root")
	p.Fill("password", password)
	p.Fill("again", password)
	p.Click("Create account")
	p.Sees("No jobs yet")
	p.Photograph("overview-empty")

	p.Click("New job")
	p.Until("document.querySelector('#handlers option')?.value === 'sendReport'")
	p.Fill("name", "report")
	p.Fill("handler", "sendReport")
	p.Fill("params", "everyone")
	p.Fill("schedules[0].cron", "0 30 25 29 2 ?")
	p.Sees(`Hour "25"`)
	p.Fill("schedules[0].cron", "0 30 2 29 2 ?")
	p.Fill("schedules[0].zone", "Asia/Shanghai")
	p.Sees("During Feb, on day 29 of the month, at 02:30", "-02-29 02:30:00 CST")

	// The first of two more schedules is removed again, so the error must follow the numbering.
	p.Click("Add a schedule")
	p.Click("Add a schedule")
	p.Fill("schedules[2].kind", "every")
	p.Fill("schedules[2].every", "1ms")
	p.ClickOn(`[data-field="schedules[1]"] [data-remove]`)
	p.Click("Timeout and retries")
	p.Fill("timeout", "soon")
	p.Click("Timeout and retries")
	p.Click("Create job")
	p.isToldAt("timeout", "not a duration")
	p.Photograph("editor-error")
	p.isAccessible()
	p.Fill("timeout", "10 m")
	p.Click("Create job")
	p.isToldAt("schedules[1].every", "too short")
	p.wasRefused(http.StatusBadRequest)
	p.Fill("schedules[1].every", "168h")
	p.Click("Create job")
	p.IsAt(s.Belfry + "/job?name=shop/report")
	p.Sees("Saved", "It has not run yet", "Every 168 h")
	wantEqual(t, "the job", s.definition("report"), job.Definition{
		Name: "report", Handler: "sendReport", Params: "everyone", Timeout: job.Duration(600e9),
		Schedules: []job.Schedule{{Cron: "0 30 2 29 2 ?", Zone: "Asia/Shanghai"}, {Every: job.Duration(7 * 86400e9), Zone: "UTC"}},
	})

	p.Click("Run now")
	p.Fill("params", "the board")
	p.Click("Run")
	p.Sees("sending to the board", "Following the log", "Running", "account:root")
	p.isAccessible()
	close(goOn)
	p.Sees("bounced", "Succeeded", "2 sent", "Lines: 2")
	browser.Do(p.Browser, chromedp.KeyEvent("/"))
	p.FillIn("#log input:focus", "(OF 3")
	p.Sees("Matching lines: 1")
	wantEqual(t, "what is marked", browser.Eval[string](p.Browser, "document.querySelector('mark').innerText"), "(of 3")
	if log := browser.Eval[string](p.Browser, "fetch(document.querySelector('[download]').href).then(reply => reply.text())"); strings.Count(log, "\n") != 2 || !strings.Contains(log, "bounced") {
		t.Errorf("the download is %q", log)
	}
}

func TestAFailedStepIsFoundFromTheOverviewAndRunAgain(t *testing.T) {
	var mended atomic.Bool
	var exports atomic.Int64
	s := newSite(t, map[string]job.Handler{
		"export": func(context.Context, *job.Run) error { exports.Add(1); return nil },
		"load": func(_ context.Context, run *job.Run) error {
			if !mended.Load() {
				run.Log.Error("no space left")
				return errors.New("the disk is full")
			}
			return nil
		},
	})
	s.create("shop", job.Definition{Name: "export", Handler: "export"}, job.Definition{Name: "load", Handler: "load"})
	p := s.signedIn("robin", rbac.Editor)
	p.goTo("/job/new")
	p.Fill("name", "nightly")
	p.Click("Workflow")
	p.ClickOn(`[data-field="schedules[0]"] [data-remove]`)
	for i, name := range []string{"export", "shop/load"} {
		p.Click("Add a step")
		p.Fill(fmt.Sprintf("steps[%d].job", i), name)
	}
	p.Fill("steps[1].after", "export")
	p.Until("document.querySelectorAll('.sketch .edge').length === 1")
	p.Click("Create job")
	p.Click("Run now")
	p.Click("Run")
	p.Sees("step load: the disk is full")
	flow := p.Location()

	p.goTo("/")
	p.Sees("2 jobs are failing")
	p.Click("step load: the disk is full")
	p.IsAt(flow)
	p.ClickOn(".graph .bad")
	p.Sees("no space left", "Workflow step")
	mended.Store(true)
	p.confirm("Rerun failed steps")
	p.IsAt(flow)
	p.Until("document.querySelectorAll('.graph .good').length === 2 && document.querySelector('h1 .good')")
	p.isAccessible()
	wantEqual(t, "the runs of the step that had succeeded", exports.Load(), 1)
	p.goTo("/")
	p.Sees("All is well.")
}

func TestAnAdminGrantsARoleWhichThenHolds(t *testing.T) {
	s := newSite(t, map[string]job.Handler{"work": works})
	s.create("shop", working("mine", "", job.Cron("0 0 3 29 2 ?")), working("theirs", ""))
	admin := s.signedIn("sam", rbac.Admin)
	admin.goTo("/access/users")
	admin.Click("New account")
	admin.Fill("name", "kim")
	admin.Fill("password", password)
	admin.Fill("again", password+"!")
	admin.Click("Create account")
	admin.isToldAt("again", "differ")
	admin.wasRefused(http.StatusBadRequest)
	admin.Fill("again", password)
	admin.Click("Create account")
	admin.Sees("Set a password")

	kim := s.newPerson()
	kim.signIn("kim")
	kim.Sees("have no role yet", "account:kim")
	kim.Photograph("no-role")
	kim.goTo("/all-jobs")
	kim.Sees("You may not see this")
	kim.Photograph("forbidden")
	kim.isAccessible()

	admin.Click("Bindings")
	admin.Click("Grant a role")
	admin.Fill("subject", "account:kim")
	admin.Fill("role", rbac.Operator)
	admin.Fill("scope.executor", "shop")
	admin.Fill("scope.job", "mine")
	admin.Click("Grant")
	admin.Sees("Granted", "job shop/mine")

	kim.goTo("/all-jobs")
	kim.Sees("shop/mine")
	if text := kim.Text(); strings.Contains(text, "theirs") || strings.Contains(text, "New job") || strings.Contains(text, "Access") {
		t.Errorf("an operator of one job sees:\n%s", text)
	}
	// By keyboard, which keeps its place when the list is drawn anew.
	browser.Do(kim.Browser, chromedp.Focus(chromedp.CSS(".switch")))
	browser.Do(kim.Browser, chromedp.KeyEvent(kb.Enter))
	kim.Until("document.activeElement.ariaChecked === 'false'")
	wantEqual(t, "paused", must(s.GetJob(t.Context(), ref("mine"))).Paused, true)

	admin.Click("Users")
	admin.ClickOn(`[hx-post*="signout?subject=account%3Akim"]`)
	admin.ClickOn("#confirm .primary")
	kim.Sees("This page is out of date.", "You are signed out.")
	kim.Photograph("stale")
	kim.wasRefused(http.StatusUnauthorized, http.StatusForbidden)
	kim.Click("Reload")
	kim.IsAt(s.Belfry + "/signin?next=%2Fops%2Fjobs%2Fall-jobs")
}

func TestListsKeepTheirFiltersInTheURLAndActOnASelection(t *testing.T) {
	s := newSite(t, map[string]job.Handler{"work": works})
	s.create("shop", working("mail-daily", "日报", job.Cron("0 0 3 29 2 ?")), working("mail-weekly", "", job.Cron("0 0 3 29 2 ?"), job.Params("fail")), working("other", ""))
	p := s.signedIn("robin", rbac.Editor)
	p.Click("Jobs")
	p.Fill("q", "MAIL")
	p.IsAt(s.Belfry + "/all-jobs?q=MAIL")
	for _, c := range [][2]string{{"Pause", "Paused 2 jobs"}, {"Run now", "Started 2 runs"}} {
		p.Click("Select all")
		p.Sees("2 selected")
		if p.ClickOn(fmt.Sprintf(`#selection [hx-post$="/%s"]`, strings.ToLower(strings.Fields(c[0])[0]))); c[0] == "Run now" {
			p.ClickOn("#confirm .primary")
		}
		p.Sees(c[1])
	}
	p.Click("Failing")
	p.IsAt(s.Belfry + "/all-jobs?q=MAIL&status=failing")
	browser.Do(p.Browser, chromedp.Reload())
	p.Until("document.querySelectorAll('tbody tr').length === 1 && document.querySelector('tbody').innerText.includes('mail-weekly')")

	p.Click("Runs")
	p.ClickOn("[value=succeeded]")
	p.Until("document.querySelectorAll('tbody tr').length === 1 && document.querySelector('tbody').innerText.includes('mail-daily')")
	p.Fill("since", "custom")
	p.Fill("to", "2020-01-01T00:00")
	p.Sees("Nothing matches")
	p.Fill("job", "shop/nobody")
	p.Sees("There is no job shop/nobody")

	p.goTo("/all-jobs?q=%s", "日报")
	p.Click("Select shop/mail-daily")
	p.confirm("Delete")
	p.Sees("Deleted 1 job", "Nothing matches")
	wantEqual(t, "another job", must(s.GetJob(t.Context(), ref("other"))).Paused, false)
}

func TestScriptsBackfillsCalendarsExecutorsAndTokens(t *testing.T) {
	s := newSite(t, map[string]job.Handler{"work": works})
	s.create("shop", working("daily", "", job.Schedule{Cron: "0 0 3 * * ?", End: "2099-01-01"}),
		job.Definition{Name: "clean", Script: &job.Script{Language: job.Shell, Source: "echo one\n"}})
	s.ok(s.PauseJob(t.Context(), ref("daily")))
	p := s.signedIn("sam", rbac.Admin)

	p.goTo("/job/edit?name=shop/clean")
	p.Fill("script.source", "echo two\n")
	p.Click("Save")
	p.Sees("Saved")
	p.Click("Script")
	p.Sees("- echo one", "+ echo two")
	p.Click("Version 1")
	p.confirm("Restore")
	p.Sees("Restored", "Version 3")
	wantEqual(t, "the script", s.definition("clean").Script.Source, "echo one\n")

	p.goTo("/job/backfills?name=shop/daily")
	p.Click("Start a backfill")
	p.Fill("from", "2026-03-01T00:00")
	p.Fill("to", "2026-03-04T00:00")
	p.Sees("3 runs", "Tue 2026-03-03 03:00:00")
	p.Click("Start")
	p.Sees("3 of 3")

	p.goTo("/calendars")
	p.Click("New calendar")
	p.Fill("name", "holidays")
	p.Click("Sun")
	p.Fill("exclude_dates", "12-25，12-32")
	p.Click("Save")
	p.isToldAt("exclude_dates", "12-32")
	p.wasRefused(http.StatusBadRequest)
	p.Fill("exclude_dates", "12-25，12-26\n")
	p.Click("Save")
	p.Sees("12-25, 12-26")
	wantEqual(t, "the calendars", must(s.ListCalendars(t.Context())), []job.Calendar{{Name: "holidays", ExcludeWeekdays: []string{"sun"}, ExcludeDates: []string{"12-25", "12-26"}}})

	p.goTo("/executor?name=shop")
	p.confirm("Drain")
	p.Sees("Draining")
	p.Click("Make a token")
	p.Click("Set the token")
	p.Sees("Copy the token now")
	p.Photograph("secret")
	p.Click("Done")
	p.Sees("Rotate the token")
	p.Until("!document.querySelector('.secret')")

	p.goTo("/access/tokens")
	p.Click("New token")
	p.Fill("name", "deploy")
	p.Click("Create token")
	p.Sees("bft_")
	token := browser.Eval[string](p.Browser, "document.querySelector('.secret code').innerText")
	status, _ := s.send(http.MethodGet, "/all-jobs", "", "Authorization", "Bearer "+token)
	wantEqual(t, "the status for the token", status, http.StatusOK)
}

func TestAnEditThatChangesNothingKeepsEveryFieldAndAStaleOneIsRefused(t *testing.T) {
	s := newPlainSite(t)
	all := job.Definition{
		Name: "all", Owner: "ops", Description: "\ntwo\r\nlines ", Handler: "work", SharedHandler: true, Params: "\n a\r\nb\r", Late: job.LateOnce,
		Schedules: []job.Schedule{
			{Cron: "0 0 3 29 2 ?", Zone: "Asia/Shanghai", Params: new(""), Start: "2027-01-01", End: "2090-01-01", Times: 9, Jitter: job.Duration(5e9), Calendar: "DAYS"},
			{Delay: job.Duration(36e12), Zone: "UTC", Params: new("x\r\ny")}, {At: "2090-01-01 10:00", Zone: "UTC"},
		},
		Causes: []job.Cause{job.CauseSchedule, job.CauseConsole}, Then: []string{"plain"}, Overlap: job.OverlapAllow, MaxRunning: 2, MaxWaiting: 3,
		Labels: map[string]string{"zone": "a=b"}, Shards: job.Shards{Count: 3, Params: []string{"a\nb", "", ""}, Allocation: job.AllocateRotate},
		Timeout: job.Duration(1500e6), Retry: job.Retry{Times: 2, Backoff: job.Duration(1e9), MaxBackoff: job.Duration(9e9)}, Failover: true, PauseAfter: 4,
		Retention: job.Retention{Age: job.Duration(86400e9), Runs: 7},
		Alerts:    job.Alerts{On: []job.AlertKind{job.AlertLost}, SlowAfter: job.Duration(6e10), MinItems: 1, Channels: []string{"elsewhere"}, Emails: []string{"a@shop.example"}},
	}
	s.create("shop", all, job.Definition{
		Name: "call", HTTP: &job.HTTPRequest{Method: "OPTIONS", URL: "https://a.example/x", Headers: map[string]string{"X-Key": "secret", "Accept": "a/b"}, Body: "{}\r\n", Success: []int{200, 404}, Async: true},
	}, job.Definition{Name: "flow", Steps: []job.Step{{Job: "plain"}, {Name: "again", Job: "plain", After: []string{"plain"}, When: job.OnFailure, Params: new("")}}})
	p := s.signedIn("sam", rbac.Admin)
	for _, name := range []string{"all", "call", "flow"} {
		before := must(s.GetJob(t.Context(), ref(name)))
		p.goTo("/job/edit?name=shop/%s", name)
		p.Click("Save")
		p.Sees("Saved")
		after := must(s.GetJob(t.Context(), ref(name)))
		wantEqual(t, "the job", after.Definition, before.Definition)
		wantEqual(t, "the version of "+name, after.Version, before.Version)
	}

	p.goTo("/job/edit?name=shop/plain")
	p.Fill("description", "mine")
	must(s.UpdateJob(t.Context(), "shop", working("plain", "theirs"), job.AnyVersion))
	p.Click("Save")
	p.Sees("Someone has changed this")
	p.wasRefused(http.StatusConflict)
	wantEqual(t, "what was typed", browser.Eval[string](p.Browser, "document.querySelector('[name=description]').value"), "mine")
	wantEqual(t, "what is stored", s.definition("plain").Description, "theirs")
}

func newPlainSite(t *testing.T) site {
	s := newSite(t, map[string]job.Handler{"work": works})
	must(s.Apply(t.Context(), job.Manifest{Calendars: []job.Calendar{{Name: "days"}}}))
	s.create("shop", working("plain", ""))
	return s
}

func TestPreferencesHoldAndTheConsoleWorksInAFrame(t *testing.T) {
	s := newPlainSite(t)
	run := s.finish("plain")
	p := s.signedIn("vic", rbac.Viewer)
	p.goTo("/runs/%d", run.ID)
	p.ClickOn("[data-open=preferences]")
	p.Fill("language", "zh-CN")
	p.Fill("theme", "dark")
	p.Fill("zone", "Mars/Olympus")
	p.Click("Save")
	p.isToldAt("zone", "Asia/Shanghai")
	p.wasRefused(http.StatusBadRequest)
	p.Fill("zone", "Asia/Kathmandu")
	p.Click("Save")
	p.Sees("运行记录", "Asia/Kathmandu")
	p.Until("document.querySelector('.timeline time').title.endsWith('+05:45') && getComputedStyle(document.body).backgroundColor === 'rgb(17, 17, 20)'")

	p.Open(s.URL + "/frame")
	p.Until("frames[0].document.querySelector('h1')?.innerText === '概览' && frames[0].document.querySelector('canvas')")
}
