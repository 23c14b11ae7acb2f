package module_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// deployed starts a replica whose code declares the jobs. Its handlers answer with their parameters.
func (s site) deployed(jobs ...job.Declaration) node {
	s.Helper()
	n := s.node().unplugged()
	for _, d := range jobs {
		options := []job.Option{job.Edit(func(to *job.Definition) { *to = d.Definition })}
		if d.HandlerOnly {
			options = append(options, job.HandlerOnly())
		}
		s.ok(n.Handle(d.Definition.Handler, func(_ context.Context, run *job.Run) error {
			run.SetResult(run.Params)
			return nil
		}, options...))
	}
	return n.start()
}

func TestARedeployKeepsTheVersionTheRhythmAndAPause(t *testing.T) {
	onEachDB(t, func(s site) {
		s.setClock("2030-03-01T09:00:00Z")
		hourly := job.Declare("report", job.Every(time.Hour), job.Retries(2, time.Second))
		first := s.deployed(hourly)
		before := first.job("report")
		wantEqual(s, "the source", before.Source, job.SourceCode)
		s.advance(time.Second)
		second := s.deployed(hourly)
		wantEqual(s, "the job beside another replica", second.job("report"), before)
		s.ok(first.Stop(s.Context()))
		s.ok(second.Stop(s.Context()))

		s.advance(10 * time.Minute)
		third := s.deployed(hourly)
		wantEqual(s, "the job after a restart", third.job("report"), before)
		s.ok(third.PauseJob(s.Context(), ref("report")))
		s.ok(third.Stop(s.Context()))

		after := s.deployed(job.Declare("report", job.Every(time.Minute))).job("report")
		if !after.Paused || !after.NextAt.IsZero() || after.ID != before.ID || after.Version != before.Version+1 {
			s.Fatalf("a paused job was redeployed as %+v", after)
		}
	})
}

func TestARollingDeployAndItsRollback(t *testing.T) {
	onEachDB(t, func(s site) {
		v1 := []job.Declaration{job.Declare("report", job.Params("v1")), job.Declare("dropped")}
		v2 := []job.Declaration{job.Declare("report", job.Params("v2")), job.Declare("added")}
		onlooker := s.node().start()
		inForce := func() string { return onlooker.job("report").Definition.Params }

		old, current := s.deployed(v1...), s.deployed(v2...)
		for range 3 { // each job goes to a replica that has its handler
			for _, name := range []string{"dropped", "added"} {
				onlooker.reaches(onlooker.trigger(name), job.Succeeded)
			}
		}
		wantEqual(s, "the parameters", old.reaches(old.trigger("report"), job.Succeeded).Result, "v2")

		s.ok(old.Stop(s.Context()))
		old = s.deployed(v1...)
		wantEqual(s, "in force after an old replica restarts", inForce(), "v2")
		wantEqual(s, "the version", onlooker.job("report").Version, 2)

		s.ok(current.Stop(s.Context()))
		s.eventually("the rollback takes effect", func() bool { return inForce() == "v1" })
		current = s.deployed(v2...)
		wantEqual(s, "in force after the second deploy", inForce(), "v2")

		for _, n := range []node{onlooker, old, current} {
			s.ok(n.Stop(s.Context()))
		}
		wantEqual(s, "in force after a rollback with downtime", s.deployed(v1...).job("report").Definition.Params, "v1")
	})
}

func TestARenamedCodeJobGetsItsHandlerOnceTheOldOneIsDeleted(t *testing.T) {
	s := onSQLite(t)
	s.ok(s.deployed(job.Declare("report")).Stop(s.Context()))
	n := s.node()
	s.ok(n.Handle("report", succeed, job.Edit(func(d *job.Definition) { d.Name = "daily-report" })))
	s.fails(n.Start(s.Context()), job.ErrTaken, "shop/report")

	admin := s.node().start()
	s.eventually("the old job can be deleted", func() bool { return admin.DeleteJob(s.Context(), ref("report")) == nil })
	s.ok(admin.Handle("report", succeed, job.Edit(func(d *job.Definition) { d.Name = "daily-report" })))
	admin.reaches(admin.trigger("daily-report"), job.Succeeded)
}

func TestHandleAfterStart(t *testing.T) {
	s := onSQLite(t)
	n := s.node().start()
	release := make(chan struct{})
	s.ok(n.Handle("slow", heldUntil(release)))
	slow := n.trigger("slow")
	n.awaitLogged(slow, "at work")

	s.fails(n.Handle("slow", succeed), job.ErrTaken, "twice")
	s.fails(n.Handle("SLOW", succeed), job.ErrTaken, "slow")
	s.fails(n.Handle("tick", nil), job.ErrInvalid)
	s.fails(n.Handle("tick", succeed, job.Cron("61 * * * * ?")), job.ErrInvalid, "tick", "cron")
	s.ok(n.Handle("tick", succeed, job.Every(time.Second)))
	s.eventually("the new job fires", func() bool { return len(n.runs("tick")) > 0 })
	n.reaches(n.runs("tick")[0].ID, job.Succeeded)

	close(release)
	wantEqual(s, "attempts of the run that was under way", len(n.reaches(slow, job.Succeeded).Attempts), 1)
	wantEqual(s, "the handlers", n.instancesOf("shop")[0].Handlers, []string{"slow", "tick"})
}

func TestAHandlerRegisteredTwiceFailsTheStart(t *testing.T) {
	s := onSQLite(t)
	n := s.node()
	s.ok(n.Handle("report", succeed))
	s.fails(n.Handle("report", succeed), job.ErrTaken)
	s.fails(n.Start(s.Context()), job.ErrTaken, "report", "twice")
}

func TestAJobDeclaredInCodeIsReadOnlyElsewhere(t *testing.T) {
	s := onSQLite(t)
	n := s.deployed(job.Declare("report"))
	before, changed := n.job("report"), plainJob("report", job.Params("changed"))
	_, err := n.UpdateJob(s.Context(), "shop", changed, job.AnyVersion)
	s.fails(err, job.ErrRefused, "declared in code")
	_, err = n.CreateJob(s.Context(), "shop", changed)
	s.fails(err, job.ErrTaken, "declared in code")
	_, err = n.Apply(s.Context(), job.Manifest{Executors: []job.Executor{{Name: "shop", Jobs: []job.Definition{changed}}}})
	s.fails(err, job.ErrTaken, "declared in code", "HandlerOnly")
	s.fails(n.DeleteJob(s.Context(), ref("report")), job.ErrRefused, "pause it")
	wantEqual(s, "the job", n.job("report"), before)
}

func TestAFileTakesOverAJobThatCodeHasGivenUp(t *testing.T) {
	s := onSQLite(t)
	file := job.Manifest{Executors: []job.Executor{{Name: "shop", Jobs: []job.Definition{plainJob("report", job.Params("from the file"))}}}}
	n := s.deployed(job.Declare("report"))
	earlier := n.reaches(n.trigger("report"), job.Succeeded)
	s.ok(n.Stop(s.Context()))

	onlooker := s.node().start()
	_, err := onlooker.Apply(s.Context(), file)
	s.fails(err, job.ErrTaken, "HandlerOnly") // the code is merely down

	n = s.deployed(job.Declare("report", job.HandlerOnly()))
	_, err = n.Apply(s.Context(), file)
	s.ok(err)
	wantEqual(s, "the source", n.job("report").Source, job.SourceFile)
	wantEqual(s, "the result", n.reaches(n.trigger("report"), job.Succeeded).Result, "from the file")
	wantEqual(s, "the first run of its history", n.runs("report")[0].ID, earlier.ID)

	back := s.node()
	s.ok(back.Handle("report", succeed))
	s.fails(back.Start(s.Context()), job.ErrTaken, "from a file", "HandlerOnly")
}

func TestAJobThatNobodyDeclaresIsRetiredAfterADayAndRevived(t *testing.T) {
	onEachDBQuickly(t, func(s site) {
		s.setClock("2030-03-01T09:00:00Z")
		yearly := func(name string) job.Declaration { return job.Declare(name, job.Cron("0 0 0 1 1 ?")) }
		n := s.deployed(yearly("kept"), yearly("recent"), yearly("old"))
		earlier := n.reaches(n.trigger("old"), job.Succeeded)
		s.ok(n.Stop(s.Context()))
		n = s.deployed(yearly("kept"), yearly("recent"))
		s.advance(2 * time.Minute)
		s.ok(n.Stop(s.Context()))
		s.advance(time.Minute)
		s.ok(s.deployed(yearly("kept")).Stop(s.Context()))

		s.advance(24*time.Hour - 2*time.Minute)
		n = s.deployed(yearly("kept"))
		s.eventually("the job is retired", func() bool { return n.job("old").Retired })
		wantEqual(s, "its next due time", n.job("old").NextAt, time.Time{})
		wantEqual(s, "its history", n.runs("old")[0].ID, earlier.ID)
		wantEqual(s, "the others are retired", []bool{n.job("kept").Retired, n.job("recent").Retired}, []bool{false, false})

		s.ok(n.Handle("old", succeed, job.Cron("0 0 0 1 1 ?")))
		if revived := n.job("old"); revived.Retired || revived.Version != 1 || !revived.NextAt.Equal(s.time("2031-01-01T00:00:00Z")) {
			s.Fatalf("revived as %+v", revived)
		}
	})
}

func TestARollbackMayBringBackASpentSchedule(t *testing.T) {
	s := onSQLite(t)
	s.setClock("2030-03-01T09:00:00Z")
	v1 := job.Declare("report", job.Params("v1"), job.At(s.now().Add(time.Hour)))
	s.ok(s.deployed(v1).Stop(s.Context()))
	s.ok(s.deployed(job.Declare("report", job.Params("v2"))).Stop(s.Context()))
	s.advance(2 * time.Hour)
	wantEqual(s, "in force", s.deployed(v1).job("report").Definition.Params, "v1")
}

func TestARetiredJobKeepsItsTriggersForItsReturn(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		s.stopClock()
		s.ok(s.deployed(job.Declare("kept"), job.Declare("old", job.Every(time.Hour))).Stop(s.Context()))
		s.ok(s.deployed(job.Declare("kept")).Stop(s.Context()))
		n := s.deployed() // with the whole executor down, due times wait
		s.advance(time.Hour)
		s.eventually("a due time waits", func() bool { return len(n.runs("old")) == 1 })
		scheduled, queued := n.runs("old")[0].ID, n.trigger("old")
		deferred, err := n.Trigger(s.Context(), job.Trigger{Job: ref("old"), Delay: 100 * time.Hour})
		s.ok(err)
		n.apply(shopWith(workflow("flow", []job.Step{step("old")})))
		flow := n.trigger("flow")
		s.eventually("the step waits", func() bool { return len(n.runs("old")) == 4 })
		s.ok(n.Stop(s.Context()))

		s.advance(25 * time.Hour)
		n = s.deployed(job.Declare("kept"))
		s.eventually("the job is retired", func() bool { return n.job("old").Retired })
		n.reaches(scheduled, job.Missed)
		s.advance(3 * time.Hour)
		s.ok(n.Handle("old", succeed, job.Every(time.Hour)))
		n.reaches(queued, job.Succeeded)
		n.reaches(flow, job.Succeeded)
		s.eventually("the latest due time has run", func() bool {
			return slices.ContainsFunc(n.runs("old"), func(r job.RunInfo) bool { return r.Cause == job.CauseSchedule && r.State == job.Succeeded })
		})
		s.advance(72 * time.Hour)
		n.reaches(deferred.ID, job.Succeeded)
	})
}
