package worker_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/worker"
	"github.com/belfryhq/belfry/module/job"
)

func TestResults(t *testing.T) {
	fail := func(err error) job.Handler { return func(context.Context, *job.Run) error { return err } }
	boom := errors.New("boom")
	for name, c := range map[string]struct {
		handler job.Handler
		task    work.Task
		want    work.Result
	}{
		"the run's fields": {
			handler: func(_ context.Context, r *job.Run) error {
				r.SetResult(fmt.Sprintln(r.ID, r.Job, r.ScheduledAt.Format(time.RFC3339), r.Params, r.Attempt, r.Shard, r.Shards, r.ShardParam))
				r.SetProgress(job.Progress{Succeeded: 4})
				return nil
			},
			task: work.Task{
				RunID: 7, Job: job.Ref{Executor: "shop", Job: "j"}, ScheduledAt: time.Date(2027, 1, 1, 20, 0, 0, 0, time.UTC),
				Zone: "Asia/Shanghai", Params: "p", Attempt: 2, Shard: 3, Shards: 4, ShardParam: "s",
			},
			want: work.Result{State: job.Succeeded, Text: "7 shop/j 2027-01-02T04:00:00+08:00 p 2 3 4 s", Progress: job.Progress{Succeeded: 4}},
		},
		"an error":    {handler: fail(boom), want: work.Result{State: job.Failed, Text: "boom"}},
		"no retry":    {handler: fail(fmt.Errorf("x: %w", job.NoRetry(boom))), want: work.Result{State: job.Failed, Text: "x: boom", NoRetry: true}},
		"retry after": {handler: fail(job.RetryAfter(time.Hour, boom)), want: work.Result{State: job.Failed, Text: "boom", RetryAfter: time.Hour}},
		"a long error": {
			handler: fail(errors.New("\x00" + strings.Repeat("界", job.MaxResultBytes))),
			want:    work.Result{State: job.Failed, Text: "界\n[cut"},
		},
		"an error that panics": {handler: fail((*job.RetryError)(nil)), want: work.Result{State: job.Failed, Text: "panic: runtime error"}},
		"a panic": {
			handler: func(context.Context, *job.Run) error { panic("boom") },
			want:    work.Result{State: job.Failed, Text: "attempt_test.go"},
		},
		"Goexit": {
			handler: func(context.Context, *job.Run) error { runtime.Goexit(); return nil },
			want:    work.Result{State: job.Failed, Text: "called runtime.Goexit"},
		},
		"a timeout": {handler: untilCancelled, task: work.Task{Timeout: time.Minute}, want: work.Result{State: job.TimedOut, Text: "timed out after 1m"}},
		"a timeout that is ignored": {
			handler: func(context.Context, *job.Run) error { time.Sleep(2 * time.Minute); return nil },
			task:    work.Task{Timeout: time.Minute}, want: work.Result{State: job.TimedOut},
		},
		"a deadline of the handler's own": {handler: fail(context.DeadlineExceeded), task: work.Task{Timeout: time.Minute}, want: work.Result{State: job.Failed}},
		"an unknown handler":              {handler: succeed, task: work.Task{Handler: "x"}, want: work.Result{State: job.Failed, Text: `has no handler "hx"`}},
		"an unknown zone":                 {handler: succeed, task: work.Task{Zone: "Mars/Olympus"}, want: work.Result{State: job.Failed, Text: "Mars/Olympus"}},
		"scripts are off": {
			handler: succeed, task: work.Task{Script: &job.Script{Language: job.Shell, Source: "true"}},
			want: work.Result{State: job.Failed, Text: "does not run shell scripts"},
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			_, s := start(t, worker.Config{}, c.handler)
			c.task.Handler = "h" + c.task.Handler
			s.order(work.Orders{Start: []work.Task{c.task}})
			pass(2 * c.task.Timeout)
			got := s.result(0)
			if strings.Contains(got.Text, c.want.Text) && len(got.Text) <= job.MaxResultBytes {
				got.Text = c.want.Text
			}
			if got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestOrders(t *testing.T) {
	inBubble(t, "wait in order for capacity, and are stopped wherever they are", func(t *testing.T) {
		started := make(chan int64, 10)
		_, s := start(t, worker.Config{Capacity: 1}, func(ctx context.Context, run *job.Run) error {
			started <- run.ID
			return untilCancelled(ctx, run)
		})
		s.run(1, 2, 3, 4)
		s.order(work.Orders{Stop: []int64{2, 5}})
		s.run(5)
		s.order(work.Orders{Start: []work.Task{{AttemptID: 6, RunID: 6, Handler: "h"}}, Stop: []int64{6}})
		if len(started) != 1 {
			t.Errorf("%d run at once", len(started))
		}
		for _, id := range []int64{1, 3, 4} {
			s.order(work.Orders{Stop: []int64{id, id, 1}})
			if got := <-started; got != id {
				t.Errorf("%d started in place of %d", got, id)
			}
		}
		for id := range int64(6) {
			s.want(id+1, job.Cancelled, "cancelled")
		}
		if len(started) > 0 {
			t.Errorf("%d started", <-started)
		}
	})
	inBubble(t, "get the place of a handler that has ignored its stop for 25 s", func(t *testing.T) {
		var started atomic.Int64
		_, s := start(t, worker.Config{Capacity: 1}, func(context.Context, *job.Run) error {
			started.Add(1)
			time.Sleep(time.Hour)
			return nil
		})
		startedAfter := func(d time.Duration, want int64) {
			t.Helper()
			if pass(d); started.Load() != want {
				t.Errorf("%d have started, want %d", started.Load(), want)
			}
		}
		s.run(1, 2, 3, 4)
		startedAfter(time.Minute, 1)
		s.order(work.Orders{Stop: []int64{1}})
		startedAfter(25*time.Second-time.Millisecond, 1)
		startedAfter(time.Millisecond, 2)
		startedAfter(59*time.Minute, 2) // the first has returned, and had no place left to free
		startedAfter(time.Minute, 3)
		pass(2 * time.Hour)
	})
	inBubble(t, "that come twice run once", func(t *testing.T) {
		var calls atomic.Int64
		_, s := start(t, worker.Config{}, func(context.Context, *job.Run) error {
			calls.Add(1)
			time.Sleep(time.Second)
			return nil
		})
		s.run(1, 1)
		s.run(1)
		pass(4 * time.Minute)
		s.run(1, 2)
		pass(4 * time.Minute)
		s.run(3)
		pass(time.Minute)
		s.run(2)
		if calls.Load() != 3 {
			t.Errorf("%d calls", calls.Load())
		}
	})
}

func TestLogs(t *testing.T) {
	inBubble(t, "and progress are sent while the handler runs", func(t *testing.T) {
		_, s := start(t, worker.Config{}, func(ctx context.Context, run *job.Run) error {
			run.Log.With("a", 1).WithGroup("g").Warn("two words\x00\xff", "msg", "x y")
			run.Log.Debug("plain")
			run.SetProgress(job.Progress{Succeeded: 1})
			return untilCancelled(ctx, run)
		})
		s.run(1)
		pass(500 * time.Millisecond)
		want := "2000-01-01T00:00:00.000Z WARN two words\uFFFD\uFFFD a=1 g.msg=\"x y\"\n2000-01-01T00:00:00.000Z DEBUG plain\n"
		if got := s.log(1); got != want {
			t.Errorf("got %q", got)
		}
		pass(time.Minute)
		if len(s.reports) != 1 || !slices.Equal(s.reports[0].Updates, []work.Update{{AttemptID: 1, Progress: job.Progress{Succeeded: 1}}}) {
			t.Errorf("reports: %+v", s.reports)
		}
	})

	line := strings.Repeat("界", 1<<18)
	write := func(_ context.Context, run *job.Run) error {
		for range run.Shards {
			run.Log.Info(line)
		}
		return nil
	}
	writer := func(id int64, lines int) work.Orders {
		return work.Orders{Start: []work.Task{{AttemptID: id, Handler: "h", Shards: lines}}}
	}
	inBubble(t, "are cut at the limit, and hold back no other result", func(t *testing.T) {
		_, s := start(t, worker.Config{}, write)
		s.setDown(job.ErrUnavailable)
		s.order(writer(1, 15))
		s.order(writer(2, 0))
		s.setDown(nil)
		pass(time.Second)
		if log := s.log(1); len(log) > job.MaxLogBytes || len(log) < job.MaxLogBytes-3 || !strings.HasSuffix(log, "界\n[cut: over the size limit]") {
			t.Errorf("%d bytes", len(log))
		}
		if r := s.reports[1].Results; len(r) != 1 || r[0].AttemptID != 2 {
			t.Errorf("the second report has %+v", r)
		}
	})
	inBubble(t, "are dropped and counted once too much is unsent", func(t *testing.T) {
		_, s := start(t, worker.Config{}, write)
		s.setDown(job.ErrUnavailable)
		for id := range int64(4) {
			s.order(writer(id, 12))
		}
		s.setDown(nil)
		pass(time.Second)
		s.order(writer(4, 1))
		if log := s.log(3); strings.Count(log, "INFO") != 6 || !strings.Contains(log, "\n[6 lines dropped") || !strings.Contains(s.log(4), line) {
			t.Errorf("%d lines, then %q", strings.Count(log, "INFO"), log[len(log)-80:])
		}
	})
}

// acknowledger counts results in place of recording them.
type acknowledger struct {
	*scheduler
	results chan int
}

func (a acknowledger) Report(_ context.Context, _ work.Identity, r work.Report) error {
	a.results <- len(r.Results)
	return nil
}

func BenchmarkTask(b *testing.B) {
	link, w := acknowledger{newScheduler(b), make(chan int, 1000)}, worker.New(worker.Config{})
	must(b, w.Handle(succeed, job.Declare("h")))
	must(b, w.Start(b.Context(), link))
	b.ReportAllocs()
	for sent := 0; sent < b.N; {
		tasks := make([]work.Task, min(500, b.N-sent))
		for i := range tasks {
			sent++
			tasks[i] = work.Task{AttemptID: int64(sent), Handler: "h", Zone: "Asia/Shanghai"}
		}
		link.orders <- work.Orders{Start: tasks}
		for open := len(tasks); open > 0; {
			open -= <-link.results
		}
	}
	must(b, w.Stop(b.Context()))
}
