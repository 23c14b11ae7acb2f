package module_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/adminui"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

// storeLater adds a field to the JSON in a column as a later version might, and returns a way to take it out.
func (s site) storeLater(table, column, before string) (undo func()) {
	replace := func(old, changed string) {
		rows := storedJob{site: s}
		rows.exec("UPDATE belfry_"+table+" SET "+column+" = REPLACE("+column+", ?, ?)", old, changed)
		rows.exec("UPDATE belfry_counters SET value = value + 1 WHERE name IN ('fleet', 'access')")
		rows.exec("UPDATE belfry_states SET definition_version = definition_version + 1")
	}
	later := `"region":"eu",` + before
	replace(before, later)
	return func() { replace(later, before) }
}

func TestANodeNeitherIgnoresNorErasesAnExecutorsLaterSetting(t *testing.T) {
	s := onSQLite(t)
	n, _ := s.crewNode()
	n.define("send", job.Every(time.Hour))
	undo := s.storeLater("executors", "spec", `"name"`)

	executors, err := s.adminClient(n.server.URL).ListExecutors(s.Context())
	s.ok(err)
	wantSame(s, "the executor listed", executors[0].Executor.Name, "shop")
	n.passTo(time.Hour)
	s.wantText("the cause", n.reportsJob("send"), "executor's settings", "region")
	n.hasRuns("send")
	shop := job.Executor{Name: "shop", Description: "The shop"}
	s.fails(second(n.Apply(s.Context(), job.Manifest{Executors: []job.Executor{shop}})), job.ErrUnavailable, "region")
	s.fails(n.UpdateExecutor(s.Context(), shop), job.ErrUnavailable, "region")

	undo()
	s.ok(n.UpdateExecutor(s.Context(), shop))
	s.advance(5 * time.Second)
	n.hasRuns("send", "1h succeeded")
}

func TestNoJobIsMadeWithoutItsExecutorsLaterAlertRule(t *testing.T) {
	s := onSQLite(t)
	n := s.bareNode()
	n.apply(job.Executor{Name: "shop"})
	storedJob{site: s}.exec(`UPDATE belfry_executors SET spec = '{"name":"shop","alerts":{"region":"eu"}}'`)
	s.fails(second(n.CreateJob(s.Context(), "shop", job.Definition{Name: "send", Handler: "send"})), job.ErrUnavailable, "region")
}

func TestANodeNeitherIgnoresNorErasesACalendarsLaterField(t *testing.T) {
	s := onSQLite(t)
	n, _ := s.crewNode()
	holidays := job.Manifest{Calendars: []job.Calendar{{Name: "holidays", ExcludeDates: []string{"12-25"}}}}
	s.ok(second(n.Apply(s.Context(), holidays)))
	schedule := job.Every(time.Hour)
	schedule.Calendar = "holidays"
	n.define("send", schedule)
	undo := s.storeLater("calendars", "spec", `"name"`)

	calendars, err := n.ListCalendars(s.Context())
	s.ok(err)
	wantSame(s, "the calendar listed", calendars[0].Name, "holidays")
	n.passTo(time.Hour)
	s.wantText("the cause", n.reportsJob("send"), "region")
	n.hasRuns("send")
	s.fails(second(n.Apply(s.Context(), holidays)), job.ErrUnavailable, "region")

	undo()
	s.advance(5 * time.Second)
	n.hasRuns("send", "1h succeeded")
}

func TestARoleWithALaterFieldGrantsNothingAndIsKept(t *testing.T) {
	s := onSQLite(t)
	n := s.bareNode(withRoles())
	n.define("send")
	reader := job.Role{Name: "reader", Permissions: []job.Permission{job.MayRead}}
	s.ok(n.SaveRole(s.Context(), reader))
	s.ok(n.Bind(s.Context(), grant("user:li", "reader", "")))
	undo := s.storeLater("roles", "spec", `"name":"reader"`)
	s.ok(n.SaveRole(s.Context(), job.Role{Name: "granter", Permissions: []job.Permission{job.MayManageAccess}}))
	s.ok(n.Bind(s.Context(), grant("user:wu", "granter", "")))

	s.fails(second(n.user("li").GetJob(s.Context(), ref("send"))), job.ErrDenied)
	s.fails(n.user("wu").Bind(s.Context(), grant("user:wu", "reader", "")), job.ErrDenied)
	s.fails(n.SaveRole(s.Context(), reader), job.ErrUnavailable, "region")
	s.ok(second(n.ListRoles(s.Context())))
	s.eventually("the overview names the role", func() bool {
		overview, err := n.GetOverview(s.Context(), job.OverviewQuery{})
		s.ok(err)
		return len(overview.Problems) == 1 && strings.Contains(overview.Problems[0].Cause, "reader")
	})

	undo()
	s.eventually("the role holds again", func() bool { return second(n.user("li").GetJob(s.Context(), ref("send"))) == nil })
}

func TestABackfillWithALaterFieldMakesNoRunAndCanBeCancelled(t *testing.T) {
	s := onSQLite(t)
	p := s.puppet()
	n := s.workNode(p.handle)
	n.define("daily", job.Cron("0 0 3 * * ?"))
	id := n.backfill(job.Backfill{Job: ref("daily"), From: "2030-02-01", To: "2030-02-04"})
	first := p.next()
	s.storeLater("backfills", "schedules", `"first"`)
	first.end(nil)
	s.wantText("the cause", n.reportsJob("daily"), "region")
	wantSame(s, "the backfill's runs", len(n.runs("daily")), 1)
	s.ok(second(n.CancelBackfill(s.Context(), id)))
}

func TestTheConsoleNeitherExportsNorCopiesPartOfAJob(t *testing.T) {
	s := onSQLite(t)
	n := s.bareNode(withRoles(), withAccounts, func(c *module.Config) { c.Console = adminui.New(adminui.Config{}) })
	n.define("send")
	n.stored("send").rewrite(`{`, `{"region":"eu",`)
	for _, path := range []string{"/job/yaml?name=shop/send", "/job/new?copy=shop/send"} {
		status, page := s.send(http.MethodGet, n.server.URL+path, "", "Authorization", "Bearer "+adminToken)
		wantSame(s, "the status of "+path, status, http.StatusServiceUnavailable)
		s.wantText("the page", page, "region")
	}
}
