package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
	"github.com/belfryhq/belfry/test/internal/browser"
)

// travel goes through the tab's history, and waits until the page there is shown.
func (p person) travel(steps int) {
	p.Helper()
	browser.Eval[bool](p.Browser, fmt.Sprintf(`window.leaving = true;
		addEventListener('pagehide', () => window.leaving = false);
		setTimeout(() => history.go(%d)), true`, steps))
	p.Until("!window.leaving && document.querySelector('h1') && !document.querySelector('.htmx-request')")
}

func (p person) valueOf(name string) string {
	p.Helper()
	return browser.Eval[string](p.Browser, fmt.Sprintf("document.getElementsByName(%q)[0].value", name))
}

// cannotFind looks in the page, its inputs and the browser's storage.
func (p person) cannotFind(secret string) {
	p.Helper()
	all := browser.Eval[string](p.Browser, `JSON.stringify([document.documentElement.outerHTML, sessionStorage, localStorage,
		[...document.querySelectorAll('input, textarea')].map(input => input.value)])`)
	if strings.Contains(all, secret) {
		p.Errorf("%s holds %q", p.Location(), secret)
	}
}

func (p person) ticked() string {
	p.Helper()
	return browser.Eval[string](p.Browser, "[...document.querySelectorAll('[data-select]:checked')].map(box => box.value).join(' ')")
}

// storable drops the header that keeps pages out of the browser's caches, as a host's middleware may.
type storable struct{ http.ResponseWriter }

func (w storable) WriteHeader(status int) {
	w.Header().Set("Cache-Control", "no-cache")
	w.ResponseWriter.WriteHeader(status)
}

// withAndWithoutPageCache runs a test where Back loads the page anew, and where it may bring back the living page.
func withAndWithoutPageCache(t *testing.T, test func(*testing.T, site)) {
	t.Parallel()
	t.Run("loaded anew", func(t *testing.T) { test(t, newPlainSite(t)) })
	t.Run("kept alive", func(t *testing.T) {
		s := newPlainSite(t)
		s.intercept(func(w http.ResponseWriter, r *http.Request) bool {
			s.ServeHTTP(storable{w}, r)
			return true
		})
		test(t, s)
	})
}

func TestBackShowsNoSecret(t *testing.T) {
	withAndWithoutPageCache(t, func(_ *testing.T, s site) {
		s.create("shop", job.Definition{Name: "call", HTTP: &job.HTTPRequest{URL: "https://a.example/"}})
		s.addAccount("kim", rbac.Admin)
		p := s.signedIn("sam", rbac.Admin)
		p.travel(-1)
		p.cannotFind(password)

		p.goTo("/access/tokens")
		p.Click("New token")
		p.Fill("name", "deploy")
		p.Click("Create token")
		p.Sees("bft_")
		p.goTo("/job/edit?name=shop/call")
		p.travel(-1)
		p.cannotFind("bft_")

		p.travel(1)
		p.Fill("http.headers", "X-Key: hunter2")
		p.Click("Save")
		p.Sees("Saved")
		p.travel(-1)
		p.cannotFind("hunter2")

		p.Fill("http.headers", "X-Key: hunter3")
		p.Click("Save")
		p.Sees("Saved")
		p.Click("Sign out")
		p.IsAt(p.base + "/signin")
		p.Fill("name", "kim")
		p.Fill("password", password)
		p.ClickOn("form .primary")
		p.IsAt(p.base + "/")
		p.travel(-3)
		p.IsAt(p.base + "/job/edit?name=shop/call")
		p.cannotFind("hunter")
	})
}

func TestAReloadDoesNotSendAPasswordAgain(t *testing.T) {
	s := newPlainSite(t)
	p := s.newPerson()
	p.goTo("/calendars")
	p.Fill("name", "sam")
	p.Fill("password", password)
	p.ClickOn("form .primary")
	p.Until("document.querySelector('.banner.bad')")
	p.wasRefused(http.StatusUnauthorized)

	s.addAccount("sam", rbac.Admin)
	p.travel(0)
	wantEqual(t, "the logins", len(must(s.ListLogins(t.Context()))), 0)
	p.Fill("name", "sam")
	p.Fill("password", password)
	p.ClickOn("form .primary")
	p.IsAt(p.base + "/calendars")
}

func TestBackShowsWhatIsStoredNow(t *testing.T) {
	withAndWithoutPageCache(t, func(t *testing.T, s site) {
		s.create("shop", working("daily", "", job.Cron("0 0 3 29 2 ?"), job.Schedule{Cron: "0 0 4 29 2 ?", Calendar: "days"}))
		p := s.signedIn("sam", rbac.Admin)
		p.goTo("/job/edit?name=shop/daily")
		p.Fill("description", "mine")
		p.ClickOn(`[data-field="schedules[0]"] [data-remove]`)
		p.Click("Save")
		p.Sees("Saved")
		theirs := s.definition("daily")
		theirs.Description = "theirs"
		must(s.UpdateJob(t.Context(), "shop", theirs, job.AnyVersion))

		p.travel(-1)
		p.Click("Save")
		p.Sees("Saved")
		wantEqual(t, "the job", s.definition("daily"), theirs)

		p.goTo("/calendar/edit?name=days")
		p.Fill("description", "mine")
		p.Click("Sun")
		p.Click("Save")
		p.Sees("Saved")
		calendars := []job.Calendar{{Name: "days", Description: "theirs"}}
		must(s.Apply(t.Context(), job.Manifest{Calendars: calendars}))
		p.travel(-1)
		p.Click("Save")
		p.Sees("Saved")
		wantEqual(t, "the calendars", must(s.ListCalendars(t.Context())), calendars)
	})
}

func TestBackTicksNoOtherJob(t *testing.T) {
	withAndWithoutPageCache(t, func(t *testing.T, s site) {
		p := s.signedIn("sam", rbac.Admin)
		p.goTo("/all-jobs")
		p.refresh() // after which a browser no longer keeps a page that says no-store
		p.Click("Select shop/plain")
		p.Click("Calendars")
		p.Sees("New calendar")
		s.create("shop", working("earlier", ""))
		p.travel(-1)
		p.Sees("shop/earlier")
		wantEqual(t, "the ticks", p.ticked(), "")
	})
}

func TestTicksStayOnTheirJobsWhenTheListIsDrawnAnew(t *testing.T) {
	s := newPlainSite(t)
	s.create("shop", working("daily", "", job.Cron("0 0 3 29 2 ?")))
	p := s.signedIn("sam", rbac.Admin)
	p.goTo("/all-jobs")
	p.Click("Select shop/plain")
	s.create("shop", working("earlier", ""))
	p.Click("Schedules of shop/daily")
	p.Sees("shop/earlier")
	wantEqual(t, "the ticks after an action", p.ticked(), "shop/plain")
	p.Fill("q", "plain")
	p.Until("document.querySelectorAll('tbody tr').length === 1")
	wantEqual(t, "the ticks after a search", p.ticked(), "shop/plain")
	p.Sees("1 selected")
}

func TestTheRefreshAfterAnActionWaitsForAnOpenDialog(t *testing.T) {
	s := newPlainSite(t)
	for _, name := range []string{"doomed", "kept"} {
		s.ok(s.SaveRole(t.Context(), job.Role{Name: name, Permissions: []job.Permission{job.MayRead}}))
	}
	p := s.signedIn("sam", rbac.Admin)
	p.goTo("/access/roles")
	goOn := make(chan struct{})
	s.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			<-goOn
		}
		return false
	})
	p.ClickOn(`[hx-post$="name=doomed"]`)
	p.ClickOn("#confirm .primary")
	p.Until(`document.querySelector('#live.htmx-request') && (document.querySelector('[hx-post$="name=kept"] + button').click(), true)`)
	p.Fill("description", "typed")
	close(goOn)
	p.Until("!document.querySelector('.htmx-request')")
	wantEqual(t, "what was typed", browser.Eval[string](p.Browser, "document.querySelector('dialog[open] [name=description]')?.value ?? 'gone'"), "typed")
	p.Click("Cancel")
	p.Until("!document.body.innerText.includes('doomed')")
}
