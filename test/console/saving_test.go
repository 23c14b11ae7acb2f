package console_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func (p person) save() {
	p.Helper()
	p.Click("Save")
	p.Sees("Saved")
}

func TestSaveChangesOnlyWhatWasEditedInAJob(t *testing.T) {
	s := newPlainSite(t)
	s.create("shop", job.Definition{
		Name: "call", Owner: "ops\nor dev", Routing: job.RouteAny,
		HTTP:   &job.HTTPRequest{Method: "POST", URL: "https://a.example/", Body: "--x\r\nName: a\r\n\r\none\ntwo\r\n--x--"},
		Causes: []job.Cause{job.CauseAPI, job.CauseConsole, job.CauseSchedule},
		Alerts: job.Alerts{On: []job.AlertKind{job.AlertLost, job.AlertFailed}},
		Shards: job.Shards{Count: 2, Params: []string{"a", ""}},
	})
	want := s.definition("call")
	p := s.signedIn("sam", rbac.Admin)
	p.goTo("/job/edit?name=shop/call")
	p.Fill("http.body", "--y\nName: a\nMore: b\n\none\ntwo\n--x--")
	p.save()
	want.HTTP.Body = "--y\r\nName: a\r\nMore: b\r\n\r\none\ntwo\r\n--x--"
	got := s.definition("call")
	wantEqual(t, "the body", got.HTTP.Body, want.HTTP.Body)
	wantEqual(t, "the job", got, want)

	p.goTo("/job/edit?name=shop/call")
	p.Fill("http.body", "all\nnew\n")
	p.Click("Routing and shards")
	p.Fill("shards.params", "b"+p.valueOf("shards.params"))
	p.save()
	got = s.definition("call")
	wantEqual(t, "a new body", got.HTTP.Body, "all\nnew\n")
	wantEqual(t, "the shards' parameters", got.Shards.Params, []string{"ba", ""})
}

func TestLabelsThatAFormWouldMisreadAreNotSaved(t *testing.T) {
	s := newPlainSite(t)
	s.create("shop", job.Definition{Name: "odd", Handler: "odd", Labels: map[string]string{"a=b": "c"}})
	s.ok(s.CreateExecutor(t.Context(), job.Executor{Name: "odd", Labels: map[string]map[string]string{"http://a.example": {"racks": "1,row=2"}}}))
	p := s.signedIn("sam", rbac.Admin)
	for page, section := range map[string]string{"/job/edit?name=shop/odd": "Routing and shards", "/executor/edit?name=odd": "XXL-JOB instances"} {
		p.goTo(page)
		p.Click(section)
		p.Fill("labels", p.valueOf("labels")+"x")
		p.Click("Save")
		p.isToldAt("labels", "cannot show exactly")
		p.Fill("labels", "")
		p.save()
	}
	p.wasRefused(http.StatusBadRequest)
}

func TestSaveChangesOnlyWhatWasEditedInACalendarOrRole(t *testing.T) {
	s := newPlainSite(t)
	must(s.Apply(t.Context(), job.Manifest{Calendars: []job.Calendar{{Name: "days", Description: "a\r\nb", ExcludeWeekdays: []string{"Sunday", "SAT"}}}}))
	s.ok(s.SaveRole(t.Context(), job.Role{Name: "mine", Description: " a\nb", Permissions: []job.Permission{job.MayRead}}))
	calendars, roles := must(s.ListCalendars(t.Context())), must(s.ListRoles(t.Context()))
	p := s.signedIn("sam", rbac.Admin)
	p.goTo("/calendar/edit?name=days")
	p.Fill("exclude_dates", "12-25")
	p.save()
	calendars[0].ExcludeDates = []string{"12-25"}
	wantEqual(t, "the calendars", must(s.ListCalendars(t.Context())), calendars)

	p.goTo("/access/roles")
	p.Click("Edit")
	p.save()
	wantEqual(t, "the roles", must(s.ListRoles(t.Context())), roles)

	p.Click("Edit")
	s.ok(s.DeleteRole(t.Context(), "mine"))
	p.Click("Save")
	p.Sees("Someone has changed this")
	p.wasRefused(http.StatusConflict)
	wantEqual(t, "whether the deleted role is back", slices.ContainsFunc(must(s.ListRoles(t.Context())), func(r job.Role) bool { return r.Name == "mine" }), false)
}
