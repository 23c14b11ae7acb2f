package worker_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"go.uber.org/goleak"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/worker"
	"github.com/belfryhq/belfry/module/job"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scheduler is a Link that records what it is told and checks the Link's rules.
type scheduler struct {
	t      testing.TB
	orders chan work.Orders
	breaks chan struct{}

	mu sync.Mutex
	// down fails every call, and judge an offer.
	down     error
	judge    func(work.Offer) error
	onDrain  func()
	attached int
	offers   []work.Offer
	held     []int64
	beats    int
	farewell []string
	reports  []work.Report
	logs     map[int64]*strings.Builder
	results  map[int64]work.Result
}

func newScheduler(t testing.TB) *scheduler {
	return &scheduler{
		t: t, orders: make(chan work.Orders), breaks: make(chan struct{}),
		logs: map[int64]*strings.Builder{}, results: map[int64]work.Result{},
	}
}

// with runs do under the lock, unless the scheduler is down.
func (s *scheduler) with(do func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down == nil {
		do()
	}
	return s.down
}

func (s *scheduler) setDown(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = err
}

func (s *scheduler) Attach(ctx context.Context, offer work.Offer, held []int64, receive func(work.Orders) error) error {
	if s.judge != nil {
		if err := s.judge(offer); err != nil {
			return err
		}
	}
	if err := s.with(func() { s.offers, s.held = append(s.offers, offer), held; s.attached++ }); err != nil {
		return err
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.attached--
	}()
	for orders := (work.Orders{}); ; {
		if err := receive(orders); err != nil {
			return err
		}
		select {
		case orders = <-s.orders:
		case <-s.breaks:
			return job.ErrUnavailable
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *scheduler) Beat(context.Context, work.Identity) error { return s.with(func() { s.beats++ }) }

func (s *scheduler) Report(_ context.Context, _ work.Identity, r work.Report) error {
	return s.with(func() {
		s.reports = append(s.reports, r)
		size := 0
		for _, chunk := range r.Logs {
			if s.logs[chunk.AttemptID] == nil {
				s.logs[chunk.AttemptID] = &strings.Builder{}
			}
			log := s.logs[chunk.AttemptID]
			_, ended := s.results[chunk.AttemptID]
			if ended || chunk.Offset != int64(log.Len()) || len(chunk.Text) > 256<<10 || !utf8.ValidString(chunk.Text) || strings.Contains(chunk.Text, "\x00") {
				s.t.Errorf("bad chunk of %d bytes at %d after %d bytes; ended: %v", len(chunk.Text), chunk.Offset, log.Len(), ended)
			}
			log.WriteString(chunk.Text)
			size += len(chunk.Text)
		}
		for _, result := range r.Results {
			if _, twice := s.results[result.AttemptID]; twice {
				// That is the answer to an order which comes again after the result.
				if result.State != job.Lost || !result.NoRetry {
					s.t.Errorf("a second result: %+v", result)
				}
				continue
			}
			s.results[result.AttemptID] = result
			size += len(result.Text)
		}
		if size > 1<<20 {
			s.t.Errorf("a report of %d bytes", size)
		}
	})
}

func (s *scheduler) Drain(context.Context, work.Identity) error {
	if s.onDrain != nil {
		s.onDrain()
	}
	return s.with(func() { s.farewell = append(s.farewell, "drain") })
}

func (s *scheduler) Leave(context.Context, work.Identity) error {
	return s.with(func() {
		if s.attached > 0 {
			s.t.Error("left while attached")
		}
		s.farewell = append(s.farewell, "leave")
	})
}

func (s *scheduler) result(id int64) (r work.Result) {
	_ = s.with(func() { r = s.results[id] })
	return r
}

func (s *scheduler) log(id int64) (text string) {
	_ = s.with(func() {
		if log := s.logs[id]; log != nil {
			text = log.String()
		}
	})
	return text
}

func (s *scheduler) lastOffer() (offer work.Offer) {
	_ = s.with(func() { offer = s.offers[len(s.offers)-1] })
	return offer
}

// The methods below are for use in a synctest bubble.

// order returns once the worker has done all it can with the orders.
func (s *scheduler) order(o work.Orders) {
	s.orders <- o
	synctest.Wait()
}

// run orders attempts of the handler "h".
func (s *scheduler) run(ids ...int64) {
	var o work.Orders
	for _, id := range ids {
		o.Start = append(o.Start, work.Task{AttemptID: id, RunID: id, Handler: "h"})
	}
	s.order(o)
}

func (s *scheduler) want(id int64, state job.State, text string) {
	s.t.Helper()
	if r := s.result(id); r.State != state || !strings.Contains(r.Text, text) {
		s.t.Errorf("attempt %d is %q with %q, want %q with %q", id, r.State, r.Text, state, text)
	}
}

func (s *scheduler) wantFarewell(calls ...string) {
	s.t.Helper()
	if !slices.Equal(s.farewell, calls) {
		s.t.Errorf("the farewell was %v, want %v", s.farewell, calls)
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// start returns a running worker with h as its handler "h".
func start(t testing.TB, cfg worker.Config, h job.Handler) (*worker.Worker, *scheduler) {
	t.Helper()
	s, w := newScheduler(t), worker.New(cfg)
	must(t, w.Handle(h, job.Declare("h")))
	must(t, w.Start(t.Context(), s))
	t.Cleanup(func() { _ = w.Stop(t.Context()) })
	return w, s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func succeed(context.Context, *job.Run) error { return nil }

func untilCancelled(ctx context.Context, _ *job.Run) error {
	<-ctx.Done()
	return ctx.Err()
}

// inBubble runs each test on a clock of its own, which moves only when everything waits.
func inBubble(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}
