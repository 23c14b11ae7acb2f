package worker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/worker"
	"github.com/belfryhq/belfry/module/job"
)

func wantKind(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got %v, want %v", err, kind)
	}
}

func refuseHandler(name string) func(work.Offer) error {
	return func(o work.Offer) error {
		if slices.Contains(o.Handlers, name) {
			return job.Invalid("cron", "bad")
		}
		return nil
	}
}

func TestStart(t *testing.T) {
	inBubble(t, "returns the errors of Handle and of the config", func(t *testing.T) {
		w := worker.New(worker.Config{})
		must(t, w.Handle(succeed, job.Declare("a")))
		wantKind(t, w.Handle(succeed, job.Declare(" a ")), job.ErrTaken)
		wantKind(t, w.Handle(nil, job.Declare("b")), job.ErrInvalid)
		wantKind(t, w.Handle(succeed, job.Declare(" ")), job.ErrInvalid)
		err := w.Start(t.Context(), newScheduler(t))
		wantKind(t, err, job.ErrTaken)
		wantKind(t, err, job.ErrInvalid)
		for _, cfg := range []worker.Config{{Capacity: -1}, {Languages: []job.Language{job.Groovy}}} {
			wantKind(t, worker.New(cfg).Start(t.Context(), newScheduler(t)), job.ErrInvalid)
		}
	})
	inBubble(t, "returns a refusal at once, and may be tried again", func(t *testing.T) {
		s, w, began := newScheduler(t), worker.New(worker.Config{}), time.Now()
		must(t, w.Handle(succeed, job.Declare("h")))
		for _, kind := range []error{job.ErrInvalid, job.ErrTaken, job.ErrDenied, job.ErrUnauthenticated, job.ErrRefused} {
			s.setDown(kind)
			wantKind(t, w.Start(t.Context(), s), kind)
		}
		if waited := time.Since(began); waited > 0 {
			t.Errorf("waited %v", waited)
		}
		s.setDown(nil)
		must(t, w.Start(t.Context(), s))
		s.run(1)
		s.want(1, job.Succeeded, "")
		must(t, w.Stop(t.Context()))
	})
	inBubble(t, "waits for the scheduler until its context ends, and no longer depends on that", func(t *testing.T) {
		s, w := newScheduler(t), worker.New(worker.Config{})
		must(t, w.Handle(func(ctx context.Context, _ *job.Run) error { return ctx.Err() }, job.Declare("h")))
		s.setDown(job.ErrUnavailable)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := w.Start(ctx, s)
		wantKind(t, err, context.DeadlineExceeded)
		wantKind(t, err, job.ErrUnavailable)

		time.AfterFunc(time.Minute, func() { s.setDown(nil) })
		ctx, cancel = context.WithCancel(t.Context())
		must(t, w.Start(ctx, s))
		cancel()
		s.run(1)
		s.want(1, job.Succeeded, "")
		must(t, w.Stop(t.Context()))
	})
	inBubble(t, "with nothing to offer stays away until the first Handle", func(t *testing.T) {
		s, w := newScheduler(t), worker.New(worker.Config{})
		must(t, w.Start(t.Context(), s))
		pass(time.Minute)
		if len(s.offers)+s.beats > 0 {
			t.Errorf("%d offers and %d beats", len(s.offers), s.beats)
		}
		must(t, w.Handle(succeed, job.Declare("h")))
		s.run(1)
		s.want(1, job.Succeeded, "")
		must(t, w.Stop(t.Context()))
		wantKind(t, w.Handle(succeed, job.Declare("late")), job.ErrRefused)
	})
	inBubble(t, "offers what is configured", func(t *testing.T) {
		w, s := start(t, worker.Config{Executor: "shop", Languages: []job.Language{job.Shell}}, succeed)
		must(t, w.Handle(succeed, job.Declare("bare", job.HandlerOnly())))
		o := s.lastOffer()
		if got := fmt.Sprint(o.Executor, o.Handlers, o.Languages, len(o.Jobs), o.Capacity); got != "shop[h bare] [shell] 1 2000" {
			t.Error(got)
		}
		_, other := start(t, worker.Config{DeclareOnly: true, Languages: []job.Language{job.Shell}}, succeed)
		if d := other.lastOffer(); len(d.Handlers)+len(d.Languages) > 0 || len(d.Jobs) != 1 || d.Key == o.Key || d.Address == o.Address {
			t.Errorf("%+v beside %+v", d, o)
		}
	})
}

func TestHandleAfterStart(t *testing.T) {
	inBubble(t, "undoes only the refused declaration", func(t *testing.T) {
		s, w := newScheduler(t), worker.New(worker.Config{})
		s.judge = refuseHandler("bad")
		must(t, w.Start(t.Context(), s))
		var all sync.WaitGroup
		for _, name := range []string{"a", "bad", "h", "z"} {
			all.Go(func() {
				if err := w.Handle(succeed, job.Declare(name)); (err != nil) != (name == "bad") {
					t.Errorf("%s: %v", name, err)
				}
			})
		}
		all.Wait()
		wantKind(t, w.Handle(succeed, job.Declare("bad")), job.ErrInvalid) // not ErrTaken
		s.run(1)
		s.want(1, job.Succeeded, "")
		if got := slices.Sorted(slices.Values(s.lastOffer().Handlers)); !slices.Equal(got, []string{"a", "h", "z"}) {
			t.Error(got)
		}
		must(t, w.Stop(t.Context()))
	})
	inBubble(t, "keeps a declaration until the scheduler is back", func(t *testing.T) {
		w, s := start(t, worker.Config{}, succeed)
		s.setDown(job.ErrUnavailable)
		wantKind(t, w.Handle(succeed, job.Declare("later")), job.ErrUnavailable)
		s.setDown(nil)
		pass(2 * time.Second)
		if got := s.lastOffer().Handlers; !slices.Equal(got, []string{"h", "later"}) {
			t.Error(got)
		}
	})
}

func TestOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, logged := logtest.NewNullLogger()
		_, s := start(t, worker.Config{Log: log}, func(_ context.Context, run *job.Run) error {
			time.Sleep(time.Duration(run.ID) * time.Minute)
			return nil
		})
		s.run(1, 20)
		pass(5 * work.BeatEvery)
		s.breaks <- struct{}{}
		pass(time.Second)
		if held := slices.Sorted(slices.Values(s.held)); len(s.offers) != 2 || !slices.Equal(held, []int64{1, 20}) || s.beats != 5 || len(logged.AllEntries()) > 0 {
			t.Errorf("after a broken link: %d offers, held %v, %d beats, log %v", len(s.offers), held, s.beats, logged.AllEntries())
		}

		s.setDown(errors.New("connection refused"))
		s.breaks <- struct{}{}
		pass(10 * time.Minute)
		s.setDown(nil)
		pass(5 * time.Second)
		s.want(1, job.Succeeded, "")
		if entries := logged.AllEntries(); len(entries) != 2 || !strings.Contains(entries[1].Message, "again") {
			t.Errorf("want one line for the outage and one for its end, got %v", entries)
		}
		s.breaks <- struct{}{}
		pass(time.Second)
		if !slices.Equal(s.held, []int64{20}) {
			t.Errorf("held %v", s.held)
		}
		pass(time.Hour)
	})
}

func TestStop(t *testing.T) {
	stopWithin := func(t *testing.T, w *worker.Worker, limit time.Duration) (time.Duration, error) {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		began := time.Now()
		err := w.Stop(ctx)
		return time.Since(began), err
	}
	inBubble(t, "runs what comes until the drain holds, and leaves the rest unreported", func(t *testing.T) {
		w, s := start(t, worker.Config{Capacity: 2}, func(context.Context, *job.Run) error {
			time.Sleep(10 * time.Second)
			return nil
		})
		s.run(1)
		s.onDrain = func() { s.run(2, 3) }
		time.AfterFunc(time.Second, func() {
			s.breaks <- struct{}{}
			s.run(4)
		})
		took, err := stopWithin(t, w, time.Minute)
		must(t, err)
		s.want(1, job.Succeeded, "")
		s.want(2, job.Succeeded, "")
		if len(s.results) != 2 || took != 10*time.Second || s.beats < 4 || s.offers[0].Key != s.offers[1].Key {
			t.Errorf("%d results and %d beats after %v", len(s.results), s.beats, took)
		}
		must(t, w.Stop(t.Context()))
		s.wantFarewell("drain", "leave")
	})
	inBubble(t, "cuts handlers short at the deadline", func(t *testing.T) {
		w, s := start(t, worker.Config{}, func(ctx context.Context, run *job.Run) error {
			<-ctx.Done()
			switch run.ID {
			case 1:
				return ctx.Err()
			case 2:
				time.Sleep(time.Hour)
			}
			return nil
		})
		s.run(1, 2, 3)
		took, err := stopWithin(t, w, 10*time.Second)
		must(t, err)
		s.want(1, job.Interrupted, "stopped")
		s.want(2, job.Lost, "had not returned")
		s.want(3, job.Succeeded, "")
		if s.result(1).StillRunning || !s.result(2).StillRunning || took != 12*time.Second {
			t.Errorf("%+v after %v", s.results, took)
		}
		s.wantFarewell("drain", "leave")
		pass(time.Hour)
	})
	inBubble(t, "does not leave with results undelivered", func(t *testing.T) {
		w, s := start(t, worker.Config{}, succeed)
		s.setDown(job.ErrUnavailable)
		s.run(1)
		wantKind(t, w.Stop(context.Background()), job.ErrUnavailable)
		s.setDown(nil)
		pass(time.Minute)
		s.wantFarewell()
	})
	inBubble(t, "delivers results if the scheduler is back in time", func(t *testing.T) {
		w, s := start(t, worker.Config{}, succeed)
		s.setDown(job.ErrUnavailable)
		s.run(1)
		time.AfterFunc(20*time.Second, func() { s.setDown(nil) })
		_, err := stopWithin(t, w, 30*time.Second)
		must(t, err)
		s.want(1, job.Succeeded, "")
		s.wantFarewell("leave")
	})
	inBubble(t, "ends a Start that is waiting", func(t *testing.T) {
		s, w := newScheduler(t), worker.New(worker.Config{})
		must(t, w.Handle(succeed, job.Declare("h")))
		s.setDown(job.ErrUnavailable)
		time.AfterFunc(time.Minute, func() { _ = w.Stop(t.Context()) })
		wantKind(t, w.Start(t.Context(), s), job.ErrRefused)
	})
}
