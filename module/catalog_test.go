package module_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func TestApplyIsAllOrNothingAndIdempotent(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.node().start()
		manifest := func(params string, last job.Definition) job.Manifest {
			ping := job.Definition{Name: "ping", HTTP: &job.HTTPRequest{URL: n.server.URL, Headers: map[string]string{"X-Key": "key"}}}
			return job.Manifest{
				Calendars: []job.Calendar{{Name: "workdays", ExcludeWeekdays: []string{"sun"}}},
				Executors: []job.Executor{
					billingWith(plainJob("close", job.Params(params), job.Schedule{Every: job.Duration(time.Hour), Calendar: "workdays"}), ping),
					{Name: "mail", Jobs: []job.Definition{last}},
				},
			}
		}
		// Only the database can show this one to be wrong, after the rest has been written.
		good, bad := plainJob("send"), plainJob("send", job.Schedule{Every: job.Duration(time.Hour), Calendar: "absent"})
		apply := func(m job.Manifest, want ...job.Change) {
			s.Helper()
			changes, err := n.Apply(s.Context(), m)
			s.ok(err)
			for i := range changes {
				changes[i].SchedulesInWords = "" // they have a test of their own
			}
			wantEqual(s, "the changes", changes, want)
		}

		_, err := n.Apply(s.Context(), manifest("first", bad))
		s.wantFault(err, job.ErrInvalid, "executors[1].jobs[0].schedules[0].calendar")
		rows := s.rowCounter()
		wantEqual(s, "rows left", rows("belfry_calendars")+rows("belfry_executors")+rows("belfry_jobs")+rows("belfry_states"), 0)

		created := func(kind, name string) job.Change { return job.Change{Kind: kind, Name: name, Created: true} }
		apply(manifest("first", good), created("calendar", "workdays"), created("executor", "billing"),
			created("job", "billing/close"), created("job", "billing/ping"), created("executor", "mail"), created("job", "mail/send"))
		before := n.job("billing/close")
		apply(manifest("first", good))
		_, err = n.Apply(s.Context(), manifest("second", bad))
		s.fails(err, job.ErrInvalid)
		wantEqual(s, "the job", n.job("billing/close"), before)

		apply(manifest("second", good), job.Change{Kind: "job", Name: "billing/close"})
		after := n.job("billing/close")
		if after.Version != 2 || after.ID != before.ID || after.Source != job.SourceFile || !after.NextAt.Equal(before.NextAt) {
			s.Fatalf("%+v became %+v", before, after)
		}
	})
}

func TestAnUpdateOfAStaleVersionIsRefused(t *testing.T) {
	onEachDB(t, func(s site) {
		nodes := []node{s.node().start(), s.node().start()}
		n := nodes[0]
		s.ok(n.CreateExecutor(s.Context(), billingWith(plainJob("close"))))
		errs := allAtOnce(10, func(i int) error {
			_, err := nodes[i%2].UpdateJob(s.Context(), "billing", plainJob("close", job.Params(fmt.Sprint(i))), 1)
			return err
		})
		winner := slices.Index(errs, nil)
		wantEqual(s, "the parameters", n.job("billing/close").Definition.Params, fmt.Sprint(winner))
		for _, err := range slices.Delete(errs, winner, winner+1) {
			s.fails(err, job.ErrStale, "version 2, not 1")
		}
		info, err := n.UpdateJob(s.Context(), "billing", plainJob("Close"), job.AnyVersion)
		s.ok(err)
		if info.Version != 3 || info.Definition.Name != "Close" || info.Source != job.SourceAPI {
			s.Fatalf("updated to %+v", info)
		}
		_, err = n.UpdateJob(s.Context(), "billing", plainJob("absent"), job.AnyVersion)
		s.fails(err, job.ErrNotFound, "billing/absent")
		_, err = n.CreateJob(s.Context(), "absent", plainJob("close"))
		s.fails(err, job.ErrNotFound, "absent")
	})
}

func TestDeletingAJobCancelsItsRunsAndFreesItsNames(t *testing.T) {
	onEachDB(t, func(s site) {
		n, cancelled := s.node(), make(chan error, 1)
		s.ok(n.Handle("report", func(ctx context.Context, run *job.Run) error {
			cancelled <- heldUntil(nil)(ctx, run)
			return nil
		}, job.HandlerOnly()))
		old, err := n.start().CreateJob(s.Context(), "shop", plainJob("report", job.Every(time.Hour)))
		s.ok(err)
		n.awaitLogged(n.trigger("report"), "at work")
		waiting := n.trigger("report")
		s.fails(n.DeleteExecutor(s.Context(), "shop"), job.ErrRefused, "report")

		s.ok(n.DeleteJob(s.Context(), ref("REPORT")))
		if run, err := n.GetRun(s.Context(), waiting); run.State != job.Cancelled && !errors.Is(err, job.ErrNotFound) {
			s.Fatalf("the waiting run is %+v, %v", run, err)
		}
		s.fails(nextOf(s, "the handler's end", cancelled), context.Canceled)
		s.fails(n.DeleteJob(s.Context(), ref("report")), job.ErrNotFound)
		_, err = n.Trigger(s.Context(), job.Trigger{Job: ref("report")})
		s.fails(err, job.ErrNotFound, "shop/report")
		listed, _, err := n.ListRuns(s.Context(), job.RunQuery{})
		s.ok(err)
		wantEqual(s, "runs listed", len(listed), 0)

		again, err := n.CreateJob(s.Context(), "shop", plainJob("report"))
		s.ok(err)
		if again.ID == old.ID || again.Version != 1 || len(n.runs("report")) > 0 {
			s.Fatalf("the new job has something of the old: %+v", again)
		}
	})
}

func TestDeletingAnExecutorEndsItsToken(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.node().start()
		n.apply(billingWith(plainJob("close")))
		x := n.billingXXL(nil)
		s.ok(n.DeleteJob(s.Context(), ref("billing/close")))
		s.ok(n.DeleteExecutor(s.Context(), "Billing"))
		s.fails(n.DeleteExecutor(s.Context(), "billing"), job.ErrNotFound)
		s.wantText("the reply", s.sendAsXXL(n.server.URL+"/api/registry", billingToken, xxlRegistration("billing", x.Address())), "token is wrong")

		s.ok(n.CreateExecutor(s.Context(), job.Executor{Name: "billing", Jobs: []job.Definition{plainJob("close")}}))
		executors, err := n.ListExecutors(s.Context())
		s.ok(err)
		wantEqual(s, "executors", executors, []job.ExecutorInfo{{Executor: job.Executor{Name: "billing"}}})
	})
}

// everyPage follows a list's tokens, and checks that only the last page is short.
func everyPage[T any](s site, size int, list func(job.Page) ([]T, string, error)) (items []T) {
	s.Helper()
	for page := (job.Page{Size: size}); ; {
		some, next, err := list(page)
		s.ok(err)
		if len(some) > size || next != "" && len(some) < size || page.Token != "" && len(some) == 0 {
			s.Fatalf("a page of %d has %d items, and the next token is %q", size, len(some), next)
		}
		if items, page.Token = append(items, some...), next; next == "" {
			return items
		}
	}
}

func TestJobsArePagedInNameOrder(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.node().start()
		var want []string
		for _, name := range []string{"alpha", "Beta", "beta-2"} {
			x := job.Executor{Name: name}
			for _, jobName := range []string{"a", "B", "b 2", "c", "对账", "😀"} {
				x.Jobs, want = slices.Insert(x.Jobs, 0, plainJob(jobName)), append(want, name+"/"+jobName)
			}
			n.apply(x)
		}
		for filter, want := range map[string][]string{"": want, "BETA": want[6:12]} {
			for _, size := range []int{1, 4, 6, 1000} {
				var got []string
				for _, info := range everyPage(s, size, func(p job.Page) ([]job.Info, string, error) {
					return n.ListJobs(s.Context(), job.Query{Executor: filter, Page: p})
				}) {
					got = append(got, info.Executor+"/"+info.Definition.Name)
				}
				wantEqual(s, fmt.Sprintf("jobs of %q in pages of %d", filter, size), got, want)
			}
		}
	})
}

func TestRunsArePagedAndFiltered(t *testing.T) {
	onEachDB(t, func(s site) {
		s.setClock("2030-03-01T09:00:00Z")
		n := s.node()
		s.ok(n.Handle("good", succeed))
		s.ok(n.Handle("bad", func(context.Context, *job.Run) error { return errors.New("no") }))
		s.ok(n.Handle("split", succeed, job.Shards{Count: 3}))
		s.ok(n.Handle("slow", heldUntil(nil), job.OverlapAllow))
		n.start().apply(billingWith(plainJob("unserved")))
		var all []job.RunInfo
		for range 3 { // the runs of one round share a scheduled time
			s.advance(time.Millisecond)
			cancelled, err := n.CancelRun(s.Context(), n.trigger("billing/unserved"))
			s.ok(err)
			all = append(all, cancelled, n.reaches(n.trigger("billing/unserved"), job.Waiting), n.reaches(n.trigger("slow"), job.Running),
				n.reaches(n.trigger("good"), job.Succeeded), n.reaches(n.trigger("bad"), job.Failed), n.reaches(n.trigger("split"), job.Succeeded))
		}
		slices.Reverse(all)

		for _, q := range []job.RunQuery{{}, {Executor: "shop"}, {Executor: "billing"}, {Executor: "shop", Job: "split"}, {Executor: "billing", Job: "unserved"}} {
			for _, q.State = range []job.State{"", job.Waiting, job.Running, job.Succeeded, job.Failed, job.Cancelled, job.Lost} {
				var got, want []int64
				for _, run := range all {
					if (q.Executor == "" || q.Executor == run.Executor) && (q.Job == "" || q.Job == run.Job) && (q.State == "" || q.State == run.State) {
						want = append(want, run.ID)
					}
				}
				for _, run := range everyPage(s, 2, func(p job.Page) ([]job.RunInfo, string, error) {
					q.Page = p
					return n.ListRuns(s.Context(), q)
				}) {
					got = append(got, run.ID)
				}
				wantEqual(s, fmt.Sprintf("runs of %+v", q), got, want)
			}
		}
	})
}

func TestBadQueriesNameTheirField(t *testing.T) {
	s := onSQLite(t)
	n := s.node().start()
	for field, q := range map[string]job.RunQuery{
		"page_size": {Page: job.Page{Size: 1001}}, "page_token": {Page: job.Page{Token: "nonsense"}}, "state": {State: "done"}, "executor": {Job: "close"},
	} {
		_, _, err := n.ListRuns(s.Context(), q)
		s.wantFault(err, job.ErrInvalid, field)
	}
	_, _, err := n.ListJobs(s.Context(), job.Query{Page: job.Page{Size: -1}})
	s.wantFault(err, job.ErrInvalid, "page_size")
	_, _, err = n.ListJobs(s.Context(), job.Query{Executor: "absent"})
	s.fails(err, job.ErrNotFound, "absent")
	_, err = n.WaitRun(s.Context(), 404)
	s.fails(err, job.ErrNotFound, "404")
}

func TestScriptsAreOffByDefaultAndKeepThirtyVersions(t *testing.T) {
	onEachDB(t, func(s site) {
		script := func(i int) job.Definition {
			return job.Definition{Name: "tidy", Script: &job.Script{Language: job.Shell, Source: fmt.Sprint("echo ", i)}}
		}
		s.wantFault(s.node().start().CreateExecutor(s.Context(), billingWith(script(1))), job.ErrRefused, "jobs[0].script")

		n := s.node(mayHaveScripts).start()
		for i := 1; i <= 32; i++ {
			n.apply(billingWith(script(i)))
		}
		described := script(32)
		described.Description = "this makes a version of the job, but not of its script"
		n.apply(billingWith(described))
		versions, err := n.ListScriptVersions(s.Context(), ref("billing/tidy"))
		s.ok(err)
		wantEqual(s, "versions kept", len(versions), 30)
		for i, v := range versions {
			if v.Version != int64(32-i) || v.Script != *script(32 - i).Script || v.SavedAt.IsZero() {
				s.Fatalf("version %d is %+v", 32-i, v)
			}
		}
	})
}

func TestAnEditorOfOneJobAppliesAFileThatOnlyNamesItsExecutor(t *testing.T) {
	s := onSQLite(t)
	n := s.node(withRoles(grant("user:one", rbac.Editor, "billing/close"))).start()
	n.apply(job.Executor{Name: "Billing", Token: billingToken, Description: "ledgers", MaxRunning: 3, Addresses: []string{n.server.URL}})
	apply := func(x job.Executor) ([]job.Change, error) {
		x.Name, x.Jobs = "billing", []job.Definition{plainJob("close")}
		return n.user("one").Apply(s.Context(), job.Manifest{Executors: []job.Executor{x}})
	}
	changes, err := apply(job.Executor{})
	s.ok(err)
	wantEqual(s, "the changes", changes, []job.Change{{Kind: "job", Name: "Billing/close", Created: true}})
	s.fails(second(apply(job.Executor{MaxRunning: 4})), job.ErrDenied)
}
