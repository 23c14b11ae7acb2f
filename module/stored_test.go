package module_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

const (
	storedRowsMark = "-- The rows.\n"
	// storedTarget stands for the address of an HTTP job's target.
	storedTarget = "target.invalid"
	storedText   = "it's \"对账\" \\ 🔔?\nline two"
	storedSecret = "Bearer secret-of-the-target"
)

func storedConfig(c *module.Config) {
	for _, change := range []func(*module.Config){withRoles(), withAccounts, mayHaveScripts, mayCallLoopback} {
		change(c)
	}
}

func storedTrigger() job.Trigger {
	return job.Trigger{Job: ref("report"), Params: new(storedText), IdempotencyKey: "once"}
}

func storedImport() job.XXLImport {
	in := xxlFleet(xxlJob(7, "sum", inReports))
	in.Groups = in.Groups[1:]
	return in
}

func storedManifest(target, script string) job.Manifest {
	weekdays := daily().In("Europe/Berlin")
	weekdays.Calendar = "weekdays"
	return job.Manifest{
		Calendars: []job.Calendar{{Name: "weekdays", ExcludeWeekdays: []string{"sat", "sun"}}},
		Executors: []job.Executor{
			billingWith(
				job.Definition{Name: "clean", Script: &job.Script{Language: job.Shell, Source: script}},
				job.Definition{Name: "ping", HTTP: &job.HTTPRequest{URL: target, Headers: map[string]string{"Authorization": storedSecret}}},
			),
			shopWith(
				workJob("extract"), workJob("flaky", job.Retries(1, 0)), workflow("flow", []job.Step{{Job: "extract"}, step("load extract")}),
				workJob("later"), workJob("load", job.Failover()), workJob("long"), workJob("nightly", weekdays, job.Failover()), workJob("posted"),
				workJob("report", job.Describe(storedText)), workJob("sharded", job.Shards{Count: 3}, job.Failover()),
			),
		},
	}
}

// storedSite is a database that has been loaded from a file.
type storedSite struct {
	node
	text, target string
	// authorizations has that header of each request to the target.
	authorizations chan string
}

func (s site) loadStored(folder string) *storedSite {
	stored := &storedSite{authorizations: make(chan string, 1)}
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { stored.authorizations <- r.Header.Get("Authorization") }))
	s.Cleanup(target.Close)
	db := testdb.Open(s, s.url)
	pool, err := db.DB()
	s.ok(err)
	file, err := os.ReadFile(filepath.Join(folder, db.Name()+".sql"))
	s.ok(err)
	stored.text, stored.target = strings.ReplaceAll(string(file), storedTarget, target.Listener.Addr().String()), target.URL

	current, err := module.SchemaSQL(db.Name(), "")
	s.ok(err)
	_, body, _ := strings.Cut(stored.text, "\n\n")
	schema, _, _ := strings.Cut(body, ";\n\n"+storedRowsMark)
	if slices.ContainsFunc(strings.Split(schema, ";\n\n"), func(statement string) bool { return !strings.Contains(current, statement) }) {
		s.Fatalf("a migration has changed since %s was made. If it has been released, add another instead; if not, run\n%s", folder, remakeCommand)
	}
	for statement := range strings.SplitSeq(strings.TrimSpace(body), ";\n\n") {
		s.ok(second(pool.Exec(statement)))
	}
	return stored
}

func (s *storedSite) secret(name string) string {
	return regexp.MustCompile(`(?m)^-- ` + name + `: (.*)$`).FindStringSubmatch(s.text)[1]
}

func (s *storedSite) hasItsDefinitions() {
	want := storedManifest(s.target, "echo second")
	changes, err := s.Apply(s.Context(), want, job.DryRun, job.Prune)
	s.ok(err)
	wantSame(s.site, "the changes that the same file would make", len(changes), 0)
	wantSame(s.site, "the description", s.job("report").Definition.Description, storedText)
	wantSame(s.site, "paused", s.job("billing/clean").Paused, true)
	s.isNextDue("nightly", "2030-03-01T11:00:00Z")
	wantSame(s.site, "the imported job's id", s.job("reports/sum").ID, 7)
	wantSame(s.site, "what the same import does", s.imports(storedImport()).Jobs[0].Outcome, job.ImportUnchanged)
	versions, err := s.ListScriptVersions(s.Context(), ref("billing/clean"))
	s.ok(err)
	wantSame(s.site, "the earlier script", versions[1].Script.Source, "echo first")
}

func (s *storedSite) hasItsHistory() {
	report := s.run(s.runs("report")[0].ID)
	wantEqual(s.site, "the run", []string{string(report.State), report.Params, report.Result}, []string{"succeeded", storedText, storedText})
	s.wantText("its log", s.logSoFar(report.ID), "try 1 of report")
	wantSame(s.site, "the run of its key", s.triggered(storedTrigger()).ID, report.ID)
	flaky := s.runs("flaky")[0].ID
	s.hasAttempts(flaky, "failed failed")
	s.wantText("the log of both tries", s.logSoFar(flaky), "try 1 of flaky", "try 2 of flaky")

	overview, err := s.GetOverview(s.Context(), job.OverviewQuery{})
	s.ok(err)
	wantSame(s.site, "the failing job", overview.Failing[0].Run.Job, "flaky")
	wantSame(s.site, "a tally of successes", slices.ContainsFunc(overview.History, func(t job.Tally) bool { return t.Succeeded > 0 }), true)
	entries, _, err := s.ListAudit(s.Context(), job.AuditQuery{Actor: "account:alice"})
	s.ok(err)
	wantSame(s.site, "what the account did", entries[0].Action, "login.create")
}

func (s *storedSite) finishesItsLiveWork(mail *inbox) {
	s.eventually("the stored alerts are sent", func() bool { return len(mail.alerts()) > 0 })
	wantSame(s.site, "the first alert", mail.alerts()[0].Title, "shop/flaky failed (2 times)")
	long := s.runs("long")
	if long[0].StartedAt.IsZero() {
		slices.Reverse(long)
	}
	s.reaches(long[0].ID, job.Lost)
	s.advance(s.time("2030-03-01T11:00:00Z").Sub(s.now()))
	s.reaches(long[1].ID, job.Succeeded)
	s.hasRuns("later", "1h succeeded")
	s.hasRuns("posted", "0s succeeded")
	s.hasRuns("flow", "0s succeeded", "0s succeeded")
	s.hasRuns("sharded", "0s succeeded", "0s succeeded")
	s.hasRuns("nightly", "-598h succeeded", "-574h succeeded", "-550h succeeded", "2h succeeded")
	s.settles()
}

func (s *storedSite) knowsItsSecretsAndUsers() {
	s.reaches(s.trigger("billing/ping"), job.Succeeded)
	wantSame(s.site, "the sealed header", <-s.authorizations, storedSecret)
	// The instance checks the token that it is sent, as the node checks the instance's.
	s.billingXXL(func(_ context.Context, t fakexxl.Trigger) (int, string) { return 200, t.GlueSource })
	wantSame(s.site, "the script that ran", s.reaches(s.trigger("billing/clean"), job.Succeeded).Result, "echo second")

	deploy := s.bearer(s.secret("token"))
	s.ok(second(deploy.Trigger(s.Context(), job.Trigger{Job: ref("report")})))
	s.fails(second(deploy.GetJob(s.Context(), ref("billing/ping"))), job.ErrDenied)
	wantSame(s.site, "signed in as before", s.isSignedIn([]string{"Cookie", s.secret("cookie")}), true)
	s.signIn("alice", goodPassword)
}

func TestAStoredDatabaseOfEachVersionIsWholeAndGoesOnWorking(t *testing.T) {
	t.Parallel()
	folders, _ := filepath.Glob("testdata/stored/[0-9]*")
	if len(folders) == 0 {
		t.Fatal("there is none; run " + remakeCommand)
	}
	for _, folder := range folders {
		t.Run("version "+filepath.Base(folder), func(t *testing.T) {
			onEachDB(t, func(s site) { s.checkStored(folder) })
		})
	}
}

func (s site) checkStored(folder string) {
	stored, mail := s.loadStored(folder), &inbox{site: s}
	s.setClock("2030-03-01T09:01:00Z") // a minute after the crash
	stored.node, _ = s.crewNode(storedConfig, mail.as("mail"))
	s.ok(stored.AfterMove(s.Context())) // or PostgreSQL's new tables would hold firing
	stored.hasItsDefinitions()
	stored.hasItsHistory()
	stored.knowsItsSecretsAndUsers()
	stored.finishesItsLiveWork(mail)
	s.ok(second(stored.CreateJob(s.Context(), "shop", workJob("new"))))
	stored.reaches(stored.trigger("new"), job.Succeeded)
}
