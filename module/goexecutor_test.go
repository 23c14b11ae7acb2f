package module_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/executor"
	"github.com/belfryhq/belfry/module/job"
)

func TestAGoExecutorIsServedByAnyNode(t *testing.T) {
	onEachDB(t, func(s site) {
		s.setClock("2030-03-01T07:59:59Z")
		front, back := s.node(func(c *module.Config) { c.APIOnly = true }).start(), s.node().start()
		back.apply(billingWith())
		x := front.billingGo(func(c *executor.Config) { c.URLs, c.Address = append(c.URLs, back.server.URL), "pod-1" })
		s.ok(x.Handle("close", func(_ context.Context, run *job.Run) error {
			run.SetResult(fmt.Sprint(run.Job, " ", run.Params, " ", run.ScheduledAt.Format(time.RFC3339)))
			return nil
		}, job.Cron("0 0 9 * * ?").In("Europe/Berlin").With("daily")))
		s.ok(x.Handle("crash", func(context.Context, *job.Run) error { panic("out of ledgers") }))
		x.launch()
		back.awaitDeclared("billing/close")

		s.advance(time.Second)
		s.eventually("the schedule fires", func() bool { return len(back.runs("billing/close")) == 1 })
		run := back.reaches(back.runs("billing/close")[0].ID, job.Succeeded)
		wantEqual(s, "result and instance", []string{run.Result, run.Attempts[0].Instance}, []string{"billing/close daily 2030-03-01T09:00:00+01:00", "pod-1"})
		s.wantText("the result", back.reaches(back.trigger("billing/crash"), job.Failed).Result, "panic: out of ledgers")

		s.ok(front.Stop(s.Context()))
		back.reaches(back.trigger("billing/close"), job.Succeeded)
		wantEqual(s, "instances", len(back.instancesOf("billing")), 1)
	})
}

func TestAGoExecutorShowsProgressAndLogsAndIsCancelledFromAnotherNode(t *testing.T) {
	onEachDB(t, func(s site) {
		n, other, ended := s.node().start(), s.node().start(), make(chan error, 1)
		n.apply(billingWith())
		progress := job.Progress{Succeeded: 3, Failed: 1, Total: 10}
		x := n.billingGo()
		s.ok(x.Handle("close", func(ctx context.Context, run *job.Run) error {
			run.SetProgress(progress)
			err := heldUntil(nil)(ctx, run)
			run.Log.Warn("giving up", "done", 3)
			ended <- err
			return err
		}, job.Retries(1, 0)))
		x.launch()
		n.awaitDeclared("billing/close")
		id := other.trigger("billing/close")
		other.awaitLogged(id, "INFO at work")
		s.eventually("the progress is stored", func() bool { return other.run(id).Progress == progress })

		_, err := other.CancelRun(s.Context(), id)
		s.ok(err)
		s.fails(nextOf(s, "the handler's end", ended), context.Canceled)
		other.awaitLogged(id, "WARN giving up done=3")
		s.eventually("the job is free", func() bool { return other.job("billing/close").Running == 0 })
		if run := other.run(id); run.State != job.Cancelled || len(run.Attempts) != 1 || run.Progress != progress {
			s.Fatalf("the run is %+v", run)
		}
	})
}

func TestAGoExecutorDrainsWhenItStops(t *testing.T) {
	s := onSQLite(t)
	n, release := s.node().start(), make(chan struct{})
	n.apply(billingWith())
	instance := func(address string, handler job.Handler, drain time.Duration) (stop func() error) {
		x := n.billingGo(func(c *executor.Config) { c.Address, c.DrainTimeout = address, drain })
		s.ok(x.Handle("close", handler, job.OverlapAllow))
		return x.launch()
	}
	stop := instance("patient", heldUntil(release), patience)
	n.awaitDeclared("billing/close")
	first := n.trigger("billing/close")
	n.awaitLogged(first, "at work")
	stopped := make(chan error, 1)
	go func() { stopped <- stop() }()
	s.eventually("the instance is draining", func() bool { return n.instancesOf("billing")[0].Draining })
	second := n.trigger("billing/close")
	close(release)
	s.ok(nextOf(s, "the stop", stopped))
	wantEqual(s, "the states", []job.State{n.run(first).State, n.run(second).State}, []job.State{job.Succeeded, job.Waiting})
	wantEqual(s, "instances", len(n.instancesOf("billing")), 0)

	stop = instance("hasty", heldUntil(nil), time.Millisecond)
	n.awaitLogged(second, "at work")
	s.ok(stop())
	if run := n.run(second); run.State != job.Failed || len(run.Attempts) != 1 || run.Attempts[0].Instance != "hasty" {
		s.Fatalf("the run is %+v", run)
	}
}

func TestAGoExecutorKeepsResultsWhileTheSchedulerIsAway(t *testing.T) {
	onEachDB(t, func(s site) {
		first, next := s.node().start(), s.node()
		first.apply(billingWith())
		log, logged := logtest.NewNullLogger()
		x := first.billingGo(func(c *executor.Config) { c.URLs, c.Logger = append(c.URLs, next.server.URL), log })
		var starts atomic.Int64
		release, returned := make(chan struct{}), make(chan struct{}, 10)
		s.ok(x.Handle("close", func(ctx context.Context, run *job.Run) error {
			starts.Add(1)
			defer func() {
				run.Log.Info("written meanwhile")
				returned <- struct{}{}
			}()
			return heldUntil(release)(ctx, run)
		}, job.Failover()))
		x.launch()
		first.awaitDeclared("billing/close")
		id := first.trigger("billing/close")
		first.awaitLogged(id, "at work")

		s.ok(first.Stop(s.Context()))
		close(release)
		nextOf(s, "the handler's end", returned)
		s.eventually("the executor misses the scheduler", func() bool { return len(logged.AllEntries()) > 0 })

		wantEqual(s, "the result", next.start().reaches(id, job.Succeeded).Result, "finished")
		s.wantText("the log", next.logSoFar(id), "at work", "written meanwhile")
		next.reaches(next.trigger("billing/close"), job.Succeeded)
		wantEqual(s, "starts of the two runs", starts.Load(), 2)
	})
}

func TestAGoExecutorWorksThroughManyRunsWithinItsCapacity(t *testing.T) {
	s := onSQLite(t)
	n := s.node().start()
	n.apply(billingWith(plainJob("close", job.OverlapAllow)))
	for _, err := range allAtOnce(300, func(int) error {
		_, err := n.Trigger(s.Context(), job.Trigger{Job: ref("billing/close")})
		return err
	}) {
		s.ok(err)
	}
	var starts atomic.Int64
	release := make(chan struct{})
	x := n.billingGo(func(c *executor.Config) { c.Capacity = 20 })
	s.ok(x.Handle("close", func(ctx context.Context, run *job.Run) error {
		starts.Add(1)
		return heldUntil(release)(ctx, run)
	}, job.HandlerOnly()))
	x.launch()
	s.eventually("the instance is full", func() bool { return starts.Load() >= 20 })
	wantEqual(s, "attempts on the instance", n.instancesOf("billing")[0].Running, 20)
	close(release)
	for _, run := range n.runs("billing/close") {
		n.reaches(run.ID, job.Succeeded)
	}
	wantEqual(s, "starts", starts.Load(), 300)
}

func TestAFetchAndProcessJobStoresItsCounts(t *testing.T) {
	s := onSQLite(t)
	n := s.node().start()
	n.apply(billingWith())
	batches := [][]int{{1, 2, 3}, {4, 5}, nil}
	x := n.billingGo()
	s.ok(x.Handle("invoices", executor.ProcessUntilEmpty(
		func(context.Context, *job.Run) (batch []int, _ error) {
			batch, batches = batches[0], batches[1:]
			return batch, nil
		},
		func(_ context.Context, _ *job.Run, invoice int) error {
			if invoice == 2 {
				return errors.New("no address")
			}
			return nil
		})))
	x.launch()
	n.awaitDeclared("billing/invoices")
	run := n.reaches(n.trigger("billing/invoices"), job.Failed)
	wantEqual(s, "the progress", run.Progress, job.Progress{Succeeded: 4, Failed: 1})
	s.wantText("the result", run.Result, "4 succeeded, 1 failed")
	s.wantText("the log", n.logSoFar(run.ID), "no address")
}

func TestAShellScriptRunsOnlyWhereScriptsAreOn(t *testing.T) {
	s := onSQLite(t)
	if _, err := exec.LookPath("bash"); err != nil {
		need.Missing(t, "bash", "apt-get install bash")
	}
	n := s.node(mayHaveScripts).start()
	run := func(source string) int64 {
		n.apply(billingWith(job.Definition{Name: "tidy", Params: "it's $HOME", Script: &job.Script{Language: job.Shell, Source: source}}))
		return n.trigger("billing/tidy")
	}
	n.apply(billingWith())
	plain := n.billingGo()
	s.ok(plain.Handle("close", succeed))
	plain.launch()
	n.awaitDeclared("billing/close")
	id := run(`echo "got $1 in run $BELFRY_RUN_ID"`)
	s.eventually("the run says why it waits", func() bool { return n.run(id).Reason != "no node has started it yet" })
	s.wantText("the reason", n.run(id).Reason, "no live instance")

	n.billingGo(func(c *executor.Config) { c.Scripts = []job.Language{job.Shell} }).launch()
	n.reaches(id, job.Succeeded)
	wantEqual(s, "the log", n.logSoFar(id), fmt.Sprintf("got it's $HOME in run %d\n", id))
	s.wantText("the result", n.reaches(run("echo broken >&2; exit 3"), job.Failed).Result, "exit status 3", "broken")

	id = run("echo waiting; sleep 600")
	n.awaitLogged(id, "waiting")
	_, err := n.CancelRun(s.Context(), id)
	s.ok(err)
	n.reaches(run("true"), job.Succeeded)
}

func TestAGoExecutorCarriesOnWhenItsExecutorIsMadeAnew(t *testing.T) {
	s := onSQLite(t)
	s.setClock("2030-03-01T09:00:00Z") // so that no grace runs out
	n, release, returned := s.node().start(), make(chan struct{}), make(chan error, 2)
	n.apply(billingWith(plainJob("close")))
	x := n.billingGo()
	s.ok(x.Handle("close", func(_ context.Context, run *job.Run) error {
		returned <- heldUntil(release)(s.Context(), run)
		return nil
	}, job.HandlerOnly()))
	x.launch()
	n.awaitLogged(n.trigger("billing/close"), "at work")

	s.ok(n.DeleteJob(s.Context(), ref("billing/close")))
	s.ok(n.DeleteExecutor(s.Context(), "billing"))
	n.apply(billingWith(plainJob("close")))
	close(release)
	s.ok(nextOf(s, "the old run's end", returned))
	n.reaches(n.trigger("billing/close"), job.Succeeded)
}
