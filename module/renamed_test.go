package module_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module/executor"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/module/jobfile"
)

// jobsOf returns the names of an executor's jobs.
func jobsOf(s site, api job.API, executor string) (names []string) {
	s.Helper()
	infos, _, err := api.ListJobs(s.Context(), job.Query{Executor: executor})
	s.ok(err)
	for _, info := range infos {
		names = append(names, info.Definition.Name)
	}
	return names
}

func (n node) hasJobs(names ...string) {
	n.Helper()
	n.becomes("the jobs", func() []string { return jobsOf(n.site, n, "shop") }, names...)
}

func TestARenamedJobStaysOneJobThroughADeployAndItsRollback(t *testing.T) {
	onEachDB(t, func(s site) {
		s.stopClock()
		v1 := job.Declare("mail-out", job.Every(time.Second))
		v2 := job.Declare("send", job.Every(time.Second), job.RenamedFrom("Mail-Out"))
		n := s.node().start()
		var history []string
		fires := func() {
			s.Helper()
			s.advance(time.Second)
			history = append(history, fmt.Sprintf("%ds succeeded", len(history)+1))
			n.hasRuns("mail-out", history...)
		}

		old := s.deployed(v1)
		id := n.job("mail-out").ID
		fires()
		current := s.deployed(v2) // with no handler in common
		n.hasJobs("send")
		fires()
		s.ok(old.Stop(s.Context()))
		old = s.deployed(v1)
		n.hasJobs("send")
		s.ok(old.Stop(s.Context()))
		fires()

		old = s.deployed(v1)
		s.ok(current.Stop(s.Context()))
		n.hasJobs("mail-out")
		fires()
		n.hasRuns("send", history...)

		s.ok(old.Stop(s.Context()))
		current = s.deployed(v2)
		fires()
		s.ok(current.Stop(s.Context()))
		s.deployed(v1) // a rollback with downtime
		n.hasJobs("mail-out")
		fires()
		wantEqual(s, "the ids", []int64{n.job("mail-out").ID, n.job("send").ID}, []int64{id, id})
	})
}

func TestARenameKeepsTriggersKeysLinksAndAPause(t *testing.T) {
	onEachDB(t, func(s site) {
		s.stopClock()
		var db *gorm.DB
		n := s.node(lendsDB(&db)).start()
		before := job.Declare("before", job.Then("mail-out"))
		old := s.deployed(job.Declare("mail-out"), before)
		keyed := job.Trigger{Job: ref("mail-out"), Delay: time.Second, IdempotencyKey: "k"}
		accepted := n.triggered(keyed).ID
		s.ok(n.PauseJob(s.Context(), ref("mail-out")))

		s.deployed(job.Declare("send", job.RenamedFrom("mail-out")), job.Declare("before", job.Then("mail-out"), job.Describe("changed")))
		keyed.Job = ref("send")
		wantSame(s, "the key's run", n.triggered(keyed).ID, accepted)
		wantSame(s, "the pause", n.job("send").Paused, true)
		s.ok(old.Stop(s.Context()))
		s.advance(time.Second)
		wantSame(s, "the run's job", n.reaches(accepted, job.Succeeded).Job, "send")

		n.reaches(n.trigger("mail-out"), job.Succeeded)
		posted, err := n.commitTrigger(db, job.Trigger{Job: ref("mail-out")})
		s.ok(err)
		n.reaches(posted, job.Succeeded)
		n.trigger("before")
		n.save("", workflow("flow", []job.Step{step("mail-out")}))
		n.reaches(n.trigger("flow"), job.Succeeded)
		s.settles()
		wantSame(s, "its runs", len(n.runs("send")), 5)
	})
}

func TestEachGoExecutorRunsARenamedJobByItsOwnHandler(t *testing.T) {
	s := onSQLite(t)
	n := s.bareNode()
	deploy := func(address, name string, options ...job.Option) {
		x, err := executor.New(executor.Config{URLs: []string{n.server.URL}, Name: "shop", Token: workToken, Address: address, Logger: quiet()})
		s.ok(err)
		s.ok(x.Handle(name, succeed, append(options, job.RouteRoundRobin)...))
		ctx, cancel := context.WithCancel(s.Context())
		stopped := make(chan error)
		go func() { stopped <- x.Run(ctx) }()
		s.Cleanup(func() { cancel(); s.ok(<-stopped) })
		s.eventually(address+" has joined", func() bool { return n.instanceID(address) != 0 })
		s.eventually(address+" runs the job", func() bool { return n.ranOn(n.trigger("mail-out")) == address })
	}
	deploy("new", "send", job.RenamedFrom("mail-out")) // no job has had that name yet
	deploy("old", "mail-out")
	n.hasJobs("send")
}

func TestAFileRenamesAJobAndRollsThatBack(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.deployed(job.Declare("mail-out", job.HandlerOnly()))
		apply := func(jobs string, options ...job.ApplyOption) []job.Change {
			s.Helper()
			file, err := jobfile.Parse("jobs.yaml", []byte("executors: [{name: shop, jobs: ["+jobs+"]}]"))
			s.ok(err)
			changes, err := n.Apply(s.Context(), file.Manifest, options...)
			s.ok(err)
			return changes
		}
		const v1, v2 = "{name: mail-out, handler: mail-out}", "{name: send, handler: send, renamed_from: mail-out}"
		apply(v1)
		id := n.job("mail-out").ID
		apply(v2, job.DryRun, job.Prune)
		s.fails(second(n.GetJob(s.Context(), ref("send"))), job.ErrNotFound)

		wantEqual(s, "the changes", apply(v2, job.Prune), []job.Change{{Kind: "job", Name: "shop/send"}})
		wantSame(s, "the changes of a repeat", len(apply(v2, job.Prune)), 0)
		n.reaches(n.trigger("send"), job.Succeeded) // on the handler that the instance has
		s.fails(n.DeleteJob(s.Context(), ref("mail-out")), job.ErrRefused, "shop/send")

		apply(v1, job.Prune)
		n.hasJobs("mail-out")
		apply("{name: send, handler: mail-out, renamed_from: mail-out}")
		apply("{name: deliver, handler: mail-out, renamed_from: send}")
		wantEqual(s, "the ids", []int64{n.job("mail-out").ID, n.job("send").ID, n.job("deliver").ID}, []int64{id, id, id})

		apply("{name: mail-out, handler: other}")
		n.hasJobs("deliver", "mail-out")
		wantSame(s, "the runs of the job that took the name", len(n.runs("mail-out")), 0)
		s.ok(n.DeleteJob(s.Context(), ref("deliver")))
		s.fails(second(n.Trigger(s.Context(), job.Trigger{Job: ref("send")})), job.ErrNotFound)
		apply("{name: send, handler: send}")
	})
}

func TestARenameThatWouldMixTwoJobsIsRefused(t *testing.T) {
	s := onSQLite(t)
	n := s.deployed(job.Declare("coded"))
	n.save("a b")
	from := func(name, old string) job.Definition { return workJob(name, job.RenamedFrom(old)) }
	s.fails(n.trySave(from("a", "b")), job.ErrTaken, "two jobs")
	s.fails(n.trySave(from("c", "a"), workJob("a")), job.ErrTaken, "renamed_from")
	s.fails(n.trySave(from("c", "a"), from("d", "a")), job.ErrTaken, "renamed_from")
	s.fails(n.trySave(from("c", "C")), job.ErrInvalid, "renamed_from")
	s.fails(n.trySave(from("c", "other/a")), job.ErrInvalid, "renamed_from")
	s.fails(n.trySave(from("c", "coded")), job.ErrTaken, "declared in code")
	s.fails(second(n.CreateJob(s.Context(), "shop", from("c", "a"))), job.ErrTaken)
	s.fails(n.Handle("c", succeed, job.RenamedFrom("a")), job.ErrTaken, "from a file")
	n.hasJobs("a", "b", "coded")

	n.save("", workJob("b", job.Then("a")), from("c", "a"))
	s.fails(second(n.CreateJob(s.Context(), "shop", workJob("a"))), job.ErrTaken, "shop/c")
	s.fails(n.trySave(workJob("c"), workJob("a")), job.ErrTaken, "earlier name", "shop/b")

	s.deployed(job.Declare("recoded", job.RenamedFrom("coded")))
	both := s.node()
	s.ok(both.Handle("recoded", succeed))
	s.ok(both.Handle("coded", succeed))
	s.fails(both.Start(s.Context()), job.ErrTaken, "renamed_from")
}

func TestRightsFollowARenamedJob(t *testing.T) {
	s := onSQLite(t)
	n, _ := s.crewNode(withRoles(grant("user:ann", "admin", "shop/old"), grant("user:eve", "editor", "shop/mine")))
	n.save("old other")
	token := n.bearer(n.newToken(n.user("ann"), "ci", "operator", "shop/old"))
	earlier := n.reaches(n.trigger("old"), job.Succeeded).ID
	update := func(api job.API, name string, options ...job.Option) error {
		return second(api.UpdateJob(s.Context(), "shop", workJob(name, options...), job.AnyVersion))
	}
	s.fails(update(n.user("eve"), "mine", job.RenamedFrom("old")), job.ErrDenied, "shop/old")
	s.fails(update(n.user("ann"), "mine", job.RenamedFrom("old")), job.ErrDenied, "shop/mine")

	s.ok(update(n.bearer(adminToken), "new", job.RenamedFrom("old")))
	wantSame(s, "the stored field", n.job("new").Definition.RenamedFrom, "old")
	s.ok(update(n.user("ann"), "new"))
	for _, api := range []job.API{n.user("ann"), token} {
		wantEqual(s, "the jobs in sight", jobsOf(s, api, "shop"), []string{"new"})
		s.ok(second(api.GetRun(s.Context(), earlier)))
		s.ok(second(api.Trigger(s.Context(), job.Trigger{Job: ref("old")})))
		s.ok(second(api.Trigger(s.Context(), job.Trigger{Job: ref("new")})))
		s.fails(second(api.Trigger(s.Context(), job.Trigger{Job: ref("other")})), job.ErrDenied)
	}
	s.fails(second(n.user("eve").GetRun(s.Context(), earlier)), job.ErrDenied)
	s.fails(second(n.user("ann").CreateJob(s.Context(), "shop", workJob("old"))), job.ErrDenied)
	s.fails(second(n.CreateJob(s.Context(), "shop", workJob("old"))), job.ErrTaken, "earlier name", "binding")
}
