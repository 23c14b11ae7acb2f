package module_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/executor"
	"github.com/belfryhq/belfry/module/job"
)

// The tests of rules start their clock at origin, a Friday, and give times as offsets from it.
const (
	origin      = "2030-03-01T09:00:00Z"
	workHandler = "work"
	workToken   = "work-token"
)

var errOutOfPaper = errors.New("out of paper")

// workNode starts a node that runs the handler of every defined job.
func (s site) workNode(handler job.Handler, changes ...func(*module.Config)) node {
	s.Helper()
	s.stopClock()
	n := s.node(changes...)
	s.ok(n.Handle(workHandler, handler, job.HandlerOnly()))
	return n.start()
}

// bareNode starts a node that leaves the work to remote instances.
func (s site) bareNode(changes ...func(*module.Config)) node {
	s.Helper()
	s.stopClock()
	n := s.node(append(changes, func(c *module.Config) { c.Executor = "" })...).start()
	n.apply(job.Executor{Name: "shop", Token: workToken})
	return n
}

func (s site) stopClock() {
	if s.millis.Load() == 0 {
		s.setClock(origin)
	}
}

func workJob(name string, options ...job.Option) job.Definition {
	d := job.Declare(name, options...).Definition
	d.Handler, d.SharedHandler = workHandler, true
	return d
}

func (n node) define(name string, options ...job.Option) {
	n.Helper()
	_, err := n.CreateJob(n.Context(), "shop", workJob(name, options...))
	n.ok(err)
}

func (n node) redefine(name string, options ...job.Option) {
	n.Helper()
	_, err := n.UpdateJob(n.Context(), "shop", workJob(name, options...), job.AnyVersion)
	n.ok(err)
}

func (n node) cancelRun(id int64) job.RunInfo {
	n.Helper()
	run, err := n.CancelRun(n.Context(), id)
	n.ok(err)
	return run
}

// passTo moves the clock to an offset, and returns once a job due just then has
// fired. So whatever has not happened by then was not merely slow.
func (n node) passTo(offset time.Duration) {
	n.Helper()
	at := n.time(origin).Add(offset)
	n.apply(job.Executor{Name: "clock", Alerts: job.Alerts{Off: true}, Jobs: []job.Definition{workJob("mark", job.At(at))}})
	n.advance(at.Sub(n.now()))
	n.eventually("the node has seen the time", func() bool { return n.job("clock/mark").NextAt.IsZero() })
}

// becomes waits until look returns the wanted lines.
func (s site) becomes(what string, look func() []string, want ...string) {
	s.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if got := look(); slices.Equal(got, want) {
			return
		} else if time.Now().After(deadline) {
			s.Fatalf("%s:\n got %q\nwant %q", what, got, want)
		}
	}
}

// hasRuns waits for a job's whole history, written as "10s succeeded" or, for several due times, "20s missed x3".
func (n node) hasRuns(name string, want ...string) {
	n.Helper()
	n.becomes("the runs of "+name, func() (lines []string) {
		for _, run := range n.runs(name) {
			line := fmt.Sprint(job.Duration(run.ScheduledAt.Sub(n.time(origin))), " ", run.State)
			if run.Count > 1 {
				line += fmt.Sprint(" x", run.Count)
			}
			lines = append(lines, line)
		}
		return lines
	}, want...)
}

// hasAttempts waits for the states of all a run's attempts, by shard and number.
func (n node) hasAttempts(id int64, want string) {
	n.Helper()
	n.becomes("the attempts", func() (states []string) {
		for _, attempt := range n.run(id).Attempts {
			states = append(states, string(attempt.State))
		}
		return states
	}, strings.Fields(want)...)
}

// isNextDue checks a job's next due time, which is empty for none.
func (n node) isNextDue(name, want string) {
	n.Helper()
	if got := n.job(name).NextAt; got.IsZero() != (want == "") || want != "" && !got.Equal(n.time(want)) {
		n.Fatalf("%s is next due at %v, want %q", name, got, want)
	}
}

// waitsBecause waits until a run gives that reason for waiting.
func (n node) waitsBecause(id int64, reason string) {
	n.Helper()
	n.becomes("why the run waits", func() []string {
		run := n.run(id)
		if run.State == job.Waiting && strings.Contains(run.Reason, reason) {
			return []string{reason}
		}
		return []string{string(run.State), run.Reason}
	}, reason)
}

// ranOn waits for a run to succeed, and returns the instances of its attempts.
func (n node) ranOn(id int64) string {
	n.Helper()
	var addresses []string
	for _, attempt := range n.reaches(id, job.Succeeded).Attempts {
		addresses = append(addresses, attempt.Instance)
	}
	return strings.Join(addresses, " ")
}

func wantSame[T comparable](s site, what string, got, want T) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// puppet is a handler that ignores its context, and returns when and what the test says.
type puppet struct {
	site
	calls chan puppetCall
}

type puppetCall struct {
	*job.Run
	ctx    context.Context
	result chan error
}

func (s site) puppet() puppet { return puppet{s, make(chan puppetCall, 1000)} }

func (p puppet) handle(ctx context.Context, run *job.Run) error {
	call := puppetCall{run, ctx, make(chan error, 1)}
	p.calls <- call
	select {
	case err := <-call.result:
		return err
	case <-p.Context().Done():
		return nil
	}
}

func (p puppet) next() puppetCall {
	p.Helper()
	p.eventually("the handler is called", func() bool { return len(p.calls) > 0 })
	return <-p.calls
}

// nextOf is next for a call that must belong to the given run.
func (p puppet) nextOf(id int64) puppetCall {
	p.Helper()
	call := p.next()
	wantSame(p.site, "the run that started", call.ID, id)
	return call
}

// nextShards returns the next n calls in the order of their shards.
func (p puppet) nextShards(n int) (calls []puppetCall) {
	p.Helper()
	for range n {
		calls = append(calls, p.next())
	}
	slices.SortFunc(calls, func(a, b puppetCall) int { return a.Shard - b.Shard })
	return calls
}

func (p puppet) isToldToStop(call puppetCall) {
	p.Helper()
	p.eventually("the handler's context ends", func() bool { return call.ctx.Err() != nil })
}

func (c puppetCall) end(err error) { c.result <- err }

// goInstance starts a Go executor, and returns once it takes work. It stops when told to, or when the test ends.
func (n node) goInstance(address string, handler job.Handler, changes ...func(*executor.Config)) (stop func()) {
	n.Helper()
	cfg := executor.Config{URLs: []string{n.server.URL}, Name: "shop", Token: workToken, Address: address, Logger: quiet()}
	for _, change := range changes {
		change(&cfg)
	}
	x, err := executor.New(cfg)
	n.ok(err)
	n.ok(x.Handle(workHandler, handler, job.HandlerOnly()))
	// An instance is listed a moment before it takes work, which only a run can show.
	n.ok(x.Handle("only-"+address, succeed))
	ctx, cancel := context.WithCancel(n.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := x.Run(ctx); err != nil {
			n.Errorf("instance %s: %v", address, err)
		}
	}()
	stop = func() { cancel(); <-stopped }
	n.Cleanup(stop)
	n.eventually("the instance has joined", func() bool { return n.instanceID(address) != 0 })
	n.reaches(n.trigger("only-"+address), job.Succeeded)
	return stop
}

// goInstances starts a, b and c, in an order other than that of their addresses.
func (n node) goInstances(handler job.Handler, changes ...func(*executor.Config)) {
	n.Helper()
	for _, address := range []string{"b", "c", "a"} {
		n.goInstance(address, handler, changes...)
	}
}

// instanceID is zero for an address that is not listed.
func (n node) instanceID(address string) int64 {
	n.Helper()
	executors, err := n.ListExecutors(n.Context())
	n.ok(err)
	for _, x := range executors {
		for _, i := range x.Instances {
			if i.Address == address {
				return i.ID
			}
		}
	}
	return 0
}

// xxlInstance starts an XXL-JOB instance that does not register. Its handler sees the attempt's id as the run's.
func (n node) xxlInstance(handler job.Handler) *fakexxl.Executor {
	n.Helper()
	x, err := fakexxl.Start(fakexxl.Config{
		Centres: []string{n.server.URL}, AppName: "shop", Token: workToken, Faults: fakexxl.Faults{NeverRegister: true},
		OnRun: func(ctx context.Context, t fakexxl.Trigger) (int, string) {
			if err := handler(ctx, &job.Run{ID: t.LogID, Params: t.Params, Shard: t.ShardIndex, Shards: t.ShardTotal}); err != nil {
				return 500, err.Error()
			}
			return 200, ""
		},
	})
	n.ok(err)
	n.Cleanup(x.Crash)
	return x
}

func (n node) enterAddresses(addresses ...string) {
	n.Helper()
	n.apply(job.Executor{Name: "shop", Addresses: addresses})
}

// quickly runs a test of the scheduler's slower loops. On SQLite it does so in a synctest bubble,
// whose timers pass at once, but only while no socket is open: its nodes must be unplugged.
func (s site) quickly(test func(site)) {
	if !strings.HasPrefix(s.url, "sqlite:") {
		test(s)
		return
	}
	synctest.Test(s.T, func(t *testing.T) {
		s.T = t
		test(s)
	})
}

// onFakeTime reports whether the test runs under synctest, whose clock starts in the year 2000.
func onFakeTime() bool { return time.Now().Year() == 2000 }

// unplugged closes the node's HTTP server.
func (n node) unplugged() node {
	n.server.Close()
	return n
}

func onEachDBQuickly(t *testing.T, test func(site)) { onEachDB(t, func(s site) { s.quickly(test) }) }
