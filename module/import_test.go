package module_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func TestResumingGoesOnFromTheFirstTimeThatXXLJobDidNotFire(t *testing.T) {
	onEachDB(t, func(s site) {
		s.stopClock()
		n := s.movingIn()
		every := func(seconds string, next time.Duration) func(*job.XXLInfo) {
			return func(x *job.XXLInfo) {
				x.ScheduleType, x.ScheduleConf, x.NextAt = "FIX_RATE", seconds, s.time(origin).Add(next)
			}
		}
		once := func(x *job.XXLInfo) { x.Misfire = "FIRE_ONCE_NOW" }
		n.imports(xxlFleet(xxlJob(1, "gap", every("30", 10*time.Second)), xxlJob(2, "ahead"), xxlJob(3, "skips"), xxlJob(4, "once"), xxlJob(5, "stopped"), xxlJob(6, "held")))
		n.billingXXL(nil)
		s.ok(n.PauseJob(s.Context(), ref("billing/held")))
		s.advance(10 * time.Minute)
		n.imports(resuming(xxlFleet(
			xxlJob(1, "gap", every("30", 9*time.Minute+10*time.Second)),
			xxlJob(2, "ahead", every("2", 10*time.Minute+5*time.Second)), // which it had read ahead, and fired
			xxlJob(3, "skips", every("200", 4*time.Minute)),
			xxlJob(4, "once", every("200", 4*time.Minute), once),
			xxlJob(5, "stopped", stoppedThere),
			xxlJob(6, "held"),
		)), "gap unchanged resumed", "ahead updated resumed", "skips updated resumed", "once updated resumed", "stopped unchanged paused", "held unchanged paused")
		n.hasRuns("billing/gap", "9m10s succeeded", "9m40s succeeded")
		n.hasRuns("billing/skips", "4m missed x2")
		n.hasRuns("billing/once", "4m missed", "7m20s succeeded")
		n.hasRuns("billing/ahead")
		wantEqual(s, "the next time", n.job("billing/ahead").NextAt, s.time(origin).Add(10*time.Minute+5*time.Second))
	})
}

func TestARepeatedImportCarriesChangesOverAndKeepsEdits(t *testing.T) {
	s := onSQLite(t)
	n := s.movingIn()
	in := xxlFleet(xxlJob(1, "close"), xxlJob(2, "send"), xxlJob(3, "gone"))
	n.imports(in, "close created to_resume", "send created to_resume", "gone created to_resume")
	wantEqual(s, "why it is paused", n.job("billing/close").PauseReason, "imported, and waiting for the move to end")
	d := n.job("billing/close").Definition
	d.Timeout, d.Params, d.PauseAfter = job.Duration(time.Minute), "ours", 3
	_, err := n.UpdateJob(s.Context(), "billing", d, job.AnyVersion)
	s.ok(err)
	s.ok(n.UpdateExecutor(s.Context(), job.Executor{Name: "billing", Description: "ours", MaxRunning: 7}))

	in.Groups[0].Manual, in.Groups[0].Addresses = true, n.server.URL+"/by-hand"
	in.Jobs = []job.XXLInfo{xxlJob(1, "close", func(x *job.XXLInfo) { x.Params, x.Retries = "theirs", 2 }), xxlJob(2, "renamed"), xxlJob(4, "close")}
	report := n.imports(resuming(in), "close updated resumed", "send updated resumed", "about-close created resumed")
	s.wantText("the notes", notesOf(report), "keep those edits.\n    billing/close (1)\n", "no import resumes them.\n    billing/gone (3)\n")
	d = n.job("billing/close").Definition
	wantEqual(s, "the job", []any{d.Timeout.String(), d.PauseAfter, d.Params, d.Retry.Times, d.SharedHandler}, []any{"1m", 3, "theirs", 2, true})
	wantEqual(s, "the job that is gone is paused", n.job("billing/gone").Paused, true)
	executors, err := n.ListExecutors(s.Context())
	s.ok(err)
	wantEqual(s, "the executor", executors[0].Executor, job.Executor{Name: "billing", Description: "ours", MaxRunning: 7, Addresses: []string{n.server.URL + "/by-hand"}})

	// From now on the old database no longer says what is paused.
	s.ok(n.PauseJob(s.Context(), ref("billing/send")))
	in.Jobs[2].Started = false
	report = n.imports(resuming(in), "close unchanged active", "send unchanged paused", "about-close unchanged active")
	s.wantText("the notes", notesOf(report), "Resume them yourself if they are to run.\n    billing/send (2)\n")
	s.wantText("the notes", notesOf(n.imports(in)), "both fire them.\n    billing/close (1)\n")
}

func TestMovingOneExecutorAtATime(t *testing.T) {
	s := onSQLite(t)
	n := s.movingIn()
	in := xxlFleet(xxlJob(1, "close", func(x *job.XXLInfo) { x.Children = "3" }), xxlJob(2, "idle", stoppedThere), xxlJob(3, "send", inReports))
	in.Only, in.Users = []int64{1}, []job.XXLUser{xxlUser("li", "1,2"), xxlUser("wang", "2")}
	s.wantText("the notes", notesOf(n.imports(in, "close created to_resume", "idle created paused")), "import the parent's executor again.\n    billing/close (1): 3\n")
	wantEqual(s, "the bindings", n.allBindings(), []string{"account:li xxl-job-user executor billing"})
	stoppedThere(&in.Jobs[0])
	n.imports(resuming(in), "close unchanged resumed", "idle unchanged paused")

	// This one is stopped there too early.
	in.Only = []int64{2}
	stoppedThere(&in.Jobs[2])
	s.wantText("the notes", notesOf(n.imports(resuming(in), "send created paused")), "reports/send (3): parent 1", "No job has been resumed.")
	wantEqual(s, "the bindings", n.allBindings(), []string{"account:li xxl-job-user executor billing", "account:li xxl-job-user executor reports", "account:wang xxl-job-user executor reports"})
	in.Only = []int64{1}
	n.imports(in, "close updated active", "idle unchanged paused")
	wantEqual(s, "the children", n.job("billing/close").Definition.Then, []string{"reports/send"})
}

func TestAnImportIsAllOrNothing(t *testing.T) {
	s := onSQLite(t)
	n := s.movingIn(func(c *module.Config) { c.Scripts = false }, withRoles(grant("user:ed", rbac.Editor, "")))
	n.imports(xxlFleet(xxlJob(1, "first")))
	before := s.stored()
	script := xxlJob(9, "", func(x *job.XXLInfo) { x.GlueType, x.GlueSource = "GLUE_SHELL", "true" })
	stock := job.XXLUser{Name: "admin", PasswordHash: "E10ADC3949BA59ABBE56E057F20F883E", Admin: true}
	for want, change := range map[string]func(*job.XXLImport){
		"zone: give":                       func(in *job.XXLImport) { in.Zone = "" },
		"not a known zone":                 func(in *job.XXLImport) { in.Zone = "CST+8" },
		"there is no group 7":              func(in *job.XXLImport) { in.Only = []int64{7} },
		"two have the same id":             func(in *job.XXLImport) { in.Jobs = append(in.Jobs, in.Jobs[0]) },
		"job 1 is billing/first here":      func(in *job.XXLImport) { in.Jobs[0].GroupID = 2 },
		"group 1 is executor billing here": func(in *job.XXLImport) { in.Groups[0].AppName = "renamed" },
		"1 of the jobs are GLUE scripts":   func(in *job.XXLImport) { in.Jobs = append(in.Jobs, script) },
		"or allow empty-token":             func(in *job.XXLImport) { in.Token, in.Allow = new(" "), []job.Weakness{job.WeakDefaultToken} },
		"or allow default-token":           func(in *job.XXLImport) { in.Groups[1].Token = "default_token" },
		"(user admin): change it first":    func(in *job.XXLImport) { in.Users = append(in.Users, stock) },
		"printable ASCII":                  func(in *job.XXLImport) { in.Token = new("令牌") },
	} {
		in := xxlFleet(xxlJob(1, "first"), xxlJob(2, "second"))
		in.Users = []job.XXLUser{xxlUser("li", "1")}
		change(&in)
		if _, err := n.ImportXXLJob(s.Context(), resuming(in)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
	_, err := n.user("ed").ImportXXLJob(s.Context(), xxlFleet(xxlJob(2, "second")))
	s.fails(err, job.ErrDenied)
	wantEqual(s, "the tables", s.stored(), before)

	in := xxlFleet(xxlJob(1, "first"), script)
	in.SkipScripts, in.Token, in.Users, in.Allow = true, new("default_token"), []job.XXLUser{stock}, []job.Weakness{job.WeakDefaultToken, job.WeakStockPassword}
	s.wantText("the notes", notesOf(n.imports(in, "first unchanged to_resume", "- left_out")), "Change this soon: default_token", "Change this soon: the stock password")
	n.signIn("admin", "123456")
}

func TestAFleetWithoutATokenWorksUntilItIsGivenOne(t *testing.T) {
	s := onSQLite(t)
	n := s.movingIn(func(c *module.Config) { c.XXLJob.JobAPI = true })
	in := xxlFleet(xxlJob(1, "close"))
	in.Token, in.Allow, in.Groups[1].Token = new(""), []job.Weakness{job.WeakEmptyToken}, "token-of-reports"
	n.imports(in)
	x, err := fakexxl.Start(fakexxl.Config{Centres: []string{n.server.URL + "/xxl-job-admin"}, AppName: "billing"})
	s.ok(err)
	defer x.Crash()
	n.reaches(n.trigger("billing/close"), job.Succeeded)

	register := func(app string) string {
		return s.sendAsXXL(n.server.URL+"/api/registry", "", xxlRegistration(app, x.Address()))
	}
	s.wantText("registering under another name", register("reports"), `"code":500`)
	_, reply := s.send(http.MethodPost, n.server.URL+"/api/stopJob", `{"id":1}`, "XXL-JOB-APPNAME", "billing")
	s.wantText("managing jobs", reply, "not that of executor")
	_, reply = s.send(http.MethodPost, n.server.URL+"/belfry.v1.InstanceService/Beat", `{"identity":{"executor":"billing","key":"k"}}`)
	s.wantText("a Go executor's call", reply, "unauthenticated")

	_, err = n.RotateExecutorToken(s.Context(), "billing", "")
	s.ok(err)
	n.reaches(n.trigger("billing/close"), job.Succeeded)
	s.ok(n.FinishRotation(s.Context(), "billing"))
	s.wantText("the notes", notesOf(n.imports(in)), "keep the token that they were given here")
	s.wantText("registering", register("billing"), `"code":500`)
}

func TestImportedJobsKeepWhatTheirExecutorsKnowThemBy(t *testing.T) {
	onEachDB(t, func(s site) {
		// This node has taken its block of run ids before the import.
		other := s.node()
		s.ok(other.Handle("own", succeed))
		other.start().reaches(other.trigger("own"), job.Succeeded)

		n, saved := s.movingIn(), s.time("2026-05-04T02:30:00Z")
		in := xxlFleet(xxlJob(7, "", func(x *job.XXLInfo) { x.GlueType, x.GlueSource, x.GlueUpdatedAt = "GLUE_PYTHON2", "print 1", saved }), xxlJob(1_500_000_000, "high"))
		in.NextLogID, in.Jobs[0].GlueUpdatedAt = 5_000_000_000, saved.Add(8*time.Hour) // as if read in the wrong zone
		n.imports(in)
		in.Jobs[0].GlueUpdatedAt = saved
		report := n.imports(in)
		arrived := make(chan fakexxl.Trigger, 1)
		n.billingXXL(func(_ context.Context, trigger fakexxl.Trigger) (int, string) {
			arrived <- trigger
			return 200, ""
		})
		other.trigger("billing/about")
		got := nextOf(s, "the trigger", arrived)
		wantEqual(s, "the trigger", []any{got.JobID, got.GlueType, got.GlueUpdated}, []any{int32(7), "GLUE_PYTHON2", saved.UnixMilli()})
		if got.LogID < report.FirstRunID || report.FirstRunID < in.NextLogID+100_000_000 {
			s.Errorf("the log id is %d, and the report promised %d", got.LogID, report.FirstRunID)
		}
		made, err := n.CreateJob(s.Context(), "billing", plainJob("new"))
		s.ok(err)
		wantEqual(s, "the next job's id", made.ID, 1_500_000_001)
	})
}

func TestASerialJobStaysAsParallelAsItWas(t *testing.T) {
	s := onSQLite(t)
	n := s.movingIn()
	n.imports(xxlFleet(xxlJob(1, "spread", func(x *job.XXLInfo) { x.Route = "ROUND" }), xxlJob(2, "first")))
	release := make(chan struct{})
	defer close(release)
	n.billingXXL(xxlHeldUntil(release))
	n.billingXXL(xxlHeldUntil(release))
	for name, parallel := range map[string]int{"billing/spread": 2, "billing/first": 1} {
		for range parallel {
			n.reaches(n.trigger(name), job.Running)
		}
		n.waitsBecause(n.trigger(name), map[int]string{2: "busy", 1: "earlier run"}[parallel])
	}
}

func TestNobodyGainsAccessByAnImport(t *testing.T) {
	s := onSQLite(t)
	n := s.movingIn(withRoles(grant("account:bound", rbac.Admin, "")))
	n.apply(job.Executor{Name: "Reports", Token: "ours", Jobs: []job.Definition{plainJob("ours"), plainJob("send")}})
	s.ok(n.CreateAccount(s.Context(), "taken", goodPassword))
	in := xxlFleet(xxlJob(1, "close"), xxlJob(2, "theirs", inReports), xxlJob(3, "send", inReports))
	in.Users = []job.XXLUser{xxlUser("root", ""), xxlUser("li", "1"), xxlUser("LI ", ""), xxlUser("wang", "2"), xxlUser("Taken", ""), xxlUser("bound", "1")}
	report := n.imports(in, "close created to_resume", "theirs created to_resume", "- left_out")
	s.wantText("the notes", notesOf(report), "someone else's.\n    Taken\n    bound\n", `job send has handler "send", and does not share it`, "keep the token")
	wantEqual(s, "the bindings", n.allBindings(), []string{
		"account:bound admin everything", "account:li xxl-job-user executor billing", "account:root admin executor billing",
		"account:root admin job Reports/theirs", "account:wang xxl-job-user job Reports/theirs",
	})
	for _, name := range []string{"Taken", "bound"} {
		wantEqual(s, "signing in as "+name, n.trySignIn(name, name+"-pw").status, http.StatusUnauthorized)
	}

	// Rights and passwords follow the old database, but for what has been changed here.
	n.signIn("wang", "wang-pw")
	s.ok(n.Unbind(s.Context(), grant("account:wang", "xxl-job-user", "reports/theirs")))
	s.ok(n.Bind(s.Context(), grant("account:li", rbac.Viewer, "")))
	in.Users = []job.XXLUser{xxlUser("li", "2"), xxlUser("wang", "2")}
	in.Users[0].PasswordHash, in.Users[1].PasswordHash = xxlUser("new", "").PasswordHash, xxlUser("new", "").PasswordHash
	n.imports(in)
	wantEqual(s, "the bindings", n.allBindings(), []string{"account:bound admin everything", "account:li viewer everything", "account:li xxl-job-user job Reports/theirs"})
	n.signIn("li", "new-pw")
	n.signIn("wang", "wang-pw")
}

func TestImportedUsersMayDoOnlyWhatTheyCould(t *testing.T) {
	s := onSQLite(t)
	ctx, n, in := s.Context(), s.movingIn(), xxlFleet(xxlJob(1, "close"))
	in.Users = []job.XXLUser{xxlUser("li", "1")}
	n.imports(in)
	li, call := n.bearer(n.newToken(n, "li", "xxl-job-user", "billing")), job.Definition{Name: "call", HTTP: &job.HTTPRequest{URL: n.server.URL}}
	s.ok(second(li.Apply(ctx, job.Manifest{Executors: []job.Executor{{Name: "billing", Jobs: []job.Definition{plainJob("new")}}}})))
	s.fails(li.UpdateExecutor(ctx, job.Executor{Name: "billing", Description: "mine"}), job.ErrDenied, `"executors"`)
	s.fails(second(li.CreateJob(ctx, "billing", call)), job.ErrDenied, `"http_jobs"`)

	s.ok(second(n.CreateJob(ctx, "billing", call)))
	call.Description = "all but its request may change"
	s.ok(second(li.UpdateJob(ctx, "billing", call, job.AnyVersion)))
	call.HTTP.Method = http.MethodDelete
	s.fails(second(li.UpdateJob(ctx, "billing", call, job.AnyVersion)), job.ErrDenied, `"http_jobs"`)
}

func TestAZoneThatTheRowsContradictRefusesTheImport(t *testing.T) {
	s := onSQLite(t)
	n := s.movingIn()
	at := func(cron, next string) func(*job.XXLInfo) {
		return func(x *job.XXLInfo) { x.ScheduleConf, x.NextAt = cron, s.time(next) }
	}
	in := xxlFleet(
		xxlJob(1, "hourly", at("0 0 * * * ?", "2030-03-01T10:00:00+08:00")),
		xxlJob(2, "close", at("0 30 2 * * ?", "2030-03-02T02:30:00+08:00")),
		xxlJob(3, "send", at("0 0 9 * * ?", "2030-03-02T09:00:00+08:00")),
		xxlJob(4, "edited", at("0 0 4 * * ?", "2030-03-02T03:00:00+08:00")),
	)
	s.fails(second(n.ImportXXLJob(s.Context(), in)), job.ErrInvalid, "zone: ", "UTC+08:00", "job 2")
	in.Zone = "Asia/Shanghai"
	in.Jobs = slices.Delete(in.Jobs, 1, 3) // the edited one alone would fit another zone better
	s.wantText("the notes", notesOf(n.imports(in)), "in this zone. Is the zone that of xxl-job-admin's JVM?\n    billing/edited (4)")
}

func TestAnImportedPasswordIsHashedAnewByWhicheverSignInComesFirst(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.movingIn()
		in := xxlFleet()
		in.Users = []job.XXLUser{xxlUser("li", "1")}
		n.imports(in)
		wantEqual(s, "signing in with the hash", n.trySignIn("li", in.Users[0].PasswordHash).status, http.StatusUnauthorized)
		statuses := make([]int, 2)
		allAtOnce(len(statuses), func(i int) error {
			statuses[i] = n.trySignIn("li", "li-pw").status
			return nil
		})
		wantEqual(s, "the statuses", statuses, slices.Repeat([]int{http.StatusSeeOther}, 2))
		wantEqual(s, "hashes of ours", s.rowCounter()("belfry_accounts WHERE password_hash LIKE '$argon2id%'"), 1)
	})
}

func TestWhatHasBeenDeletedHereDoesNotComeBack(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.movingIn()
		in := xxlFleet(xxlJob(1, "close"), xxlJob(2, "unwanted"), xxlJob(3, "send", inReports))
		in.Users = []job.XXLUser{xxlUser("li", "1,2"), xxlUser("Leaver", "")}
		n.imports(in)
		s.ok(n.DeleteJob(s.Context(), ref("billing/unwanted")))
		s.ok(n.DeleteJob(s.Context(), ref("reports/send")))
		s.ok(n.DeleteExecutor(s.Context(), "reports"))
		s.ok(n.DeleteAccount(s.Context(), "leaver"))

		// It makes no difference whether retention has removed their rows yet.
		n.imports(in, "close unchanged to_resume", "- left_out")
		db := testdb.Open(s, s.url)
		s.ok(db.Exec("DELETE FROM belfry_states WHERE job_id > 1").Error)
		s.ok(db.Exec("DELETE FROM belfry_jobs WHERE id > 1").Error)
		report := n.imports(resuming(in), "close unchanged resumed", "- left_out")
		s.wantText("the notes", notesOf(report), "do not come back.\n    job 2 of billing\n", "do not come back.\n    Leaver\n", "bring it back.\n    reports: 1 jobs\n")
		wantEqual(s, "what it covers", fmt.Sprint(report.Executors, report.Accounts), "[billing] [li]")
		wantEqual(s, "the bindings", n.allBindings(), []string{"account:li xxl-job-user executor billing"})
		wantEqual(s, "signing in", n.trySignIn("Leaver", "Leaver-pw").status, http.StatusUnauthorized)

		in.Only = []int64{2}
		n.imports(in, "send created to_resume")
	})
}
