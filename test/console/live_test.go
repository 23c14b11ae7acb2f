package console_test

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
	"github.com/belfryhq/belfry/test/internal/browser"
)

// intercept puts a function in front of the scheduler, as a host's middleware would be. It reports whether it has answered.
func (s site) intercept(middleware func(http.ResponseWriter, *http.Request) bool) {
	s.middleware.Store(&middleware)
}

func (p person) refresh() {
	p.Until("document.getElementById('live').dispatchEvent(new Event('refresh'))")
}

func TestARefreshOnItsWayTakesNoButtonFromUnderAQuestion(t *testing.T) {
	s := newPlainSite(t)
	run := must(s.Trigger(t.Context(), job.Trigger{Job: ref("plain"), Params: new("hold")}))
	p := s.signedIn("robin", rbac.Operator)
	p.goTo("/runs/%d", run.ID)
	goOn := make(chan struct{})
	s.intercept(func(http.ResponseWriter, *http.Request) bool { <-goOn; return false })
	p.refresh()
	p.Until("document.querySelector('#live.htmx-request') && (document.querySelector('main .danger').click(), true)")
	close(goOn)
	p.ClickOn("#confirm .primary")
	wantEqual(t, "the state", must(s.WaitRun(t.Context(), run.ID)).State, job.Cancelled)
	p.Sees("cancelled by robin")
}

func TestAHostsSignInPageIsNotTakenForAnAnswer(t *testing.T) {
	s := newPlainSite(t)
	p := s.signedIn("robin", rbac.Editor)
	var signedOut atomic.Bool
	s.intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if !signedOut.Load() {
			return false
		}
		_, _ = io.WriteString(w, "<h1>Please sign in</h1>")
		return true
	})
	p.goTo("/job/edit?name=shop/plain")
	p.Fill("description", "typed")
	signedOut.Store(true)
	p.Click("Save")
	p.Sees("You are signed out.")
	signedOut.Store(false)
	p.Click("Save")
	p.Sees("Saved", "typed")

	signedOut.Store(true)
	p.refresh()
	p.Sees("This page is out of date.", "typed")
	signedOut.Store(false)
	p.refresh()
	p.Until("document.getElementById('stale').hidden")
}

func TestFormsDoNotUndoWhatHasChangedSinceTheyWereDrawn(t *testing.T) {
	s := newPlainSite(t)
	p := s.signedIn("sam", rbac.Admin)
	for path, change := range map[string]func(){
		"/executor/edit?name=shop": func() { s.ok(s.UpdateExecutor(t.Context(), job.Executor{Name: "shop", MaxRunning: 5})) },
		"/calendar/edit?name=days": func() {
			must(s.Apply(t.Context(), job.Manifest{Calendars: []job.Calendar{{Name: "days", ExcludeDates: []string{"12-25"}}}}))
		},
		"/job/edit?name=shop/plain": func() { s.ok(s.DeleteJob(t.Context(), ref("plain"))); s.create("shop", working("plain", "another")) },
	} {
		p.goTo(path)
		change()
		before := s.changes()
		p.Fill("description", "mine")
		p.Click("Save")
		p.Sees("Someone has changed this")
		wantEqual(t, "the changes", s.changes(), before)
		p.goTo(path)
		p.Fill("description", "mine")
		p.Click("Save")
		p.Sees("Saved")
	}
	p.wasRefused(http.StatusConflict)

	must(s.UpdateJob(t.Context(), "shop", working("plain", "", job.Params("old\r\n${belfry.run_id}")), job.AnyVersion))
	p.goTo("/job?name=shop/plain")
	must(s.UpdateJob(t.Context(), "shop", working("plain", "", job.Params("new ${belfry.run_id}")), job.AnyVersion))
	p.Click("Run now")
	p.Click("Run")
	p.Until("document.querySelector('.facts pre')?.innerText === 'new ' + location.pathname.split('/').pop()")
}

func TestACallerStartsARunByNameAndFollowsIt(t *testing.T) {
	s := newPlainSite(t)
	other := s.finish("plain")
	p := s.signedIn("cal", rbac.Caller)
	p.Click("Runs")
	p.Sees("No runs yet")
	p.Click("Run now")
	p.Fill("name", "shop/plain")
	p.Click("Run")
	p.Sees("Succeeded", "batch done")
	p.goTo("/runs")
	wantEqual(t, "the runs listed", browser.Eval[int](p.Browser, "document.querySelectorAll('tbody tr').length"), 1)
	p.goTo("/runs/%d", other.ID)
	p.Sees("You may not see this")
	p.wasRefused(http.StatusForbidden)
}
