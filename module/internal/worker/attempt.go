package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// interruption is why a handler's context ended.
type interruption string

const (
	errCancelled   interruption = "the run was cancelled"
	errTimedOut    interruption = "the attempt timed out"
	errInterrupted interruption = "interrupted, as the instance stopped before the attempt had finished"
)

func (i interruption) Error() string { return string(i) }

// Unwrap serves handlers that test the errors of libraries which return context.Cause.
func (i interruption) Unwrap() error {
	if i == errTimedOut {
		return context.DeadlineExceeded
	}
	return context.Canceled
}

// vacateAfter is a little less than the scheduler's grace for an attempt to stop.
const vacateAfter = 25 * time.Second

type stage int

const (
	waiting stage = iota
	running
	ended
)

// attempt is a task and what has become of it.
type attempt struct {
	pool *pool
	task work.Task
	run  job.Run

	// The pool's lock guards the rest.
	stage stage
	// vacated handlers have ignored the end of their context, and no longer count against the capacity.
	vacated bool
	cancel  context.CancelCauseFunc
	timers  []*time.Timer
	log     runLog
	// reported is the progress that the scheduler was last told.
	reported job.Progress
	result   work.Result
}

func (a *attempt) start() {
	ctx, cancel := context.WithCancelCause(context.Background())
	a.stage, a.cancel = running, cancel
	if a.task.Timeout > 0 {
		a.vacateIn(a.task.Timeout + vacateAfter)
	}
	go a.execute(ctx, cancel)
}

func (a *attempt) interrupt(why interruption) {
	a.cancel(why)
	a.vacateIn(vacateAfter)
}

// vacateIn stops counting a handler that will not stop against the capacity, as the scheduler does, so that it holds up only its own job.
func (a *attempt) vacateIn(wait time.Duration) {
	a.timers = append(a.timers, time.AfterFunc(wait, func() { a.pool.vacate(a) }))
}

func (a *attempt) execute(ctx context.Context, cancel context.CancelCauseFunc) {
	defer cancel(nil)
	if a.task.Timeout > 0 {
		var release context.CancelFunc
		ctx, release = context.WithTimeoutCause(ctx, a.task.Timeout, errTimedOut)
		defer release()
	}
	var result work.Result
	// Deferred, because nothing else runs after runtime.Goexit.
	defer func() {
		if value := recover(); value != nil {
			result = work.Result{State: job.Failed, Text: fmt.Sprintf("panic: %v\n\n%s", value, debug.Stack())}
		} else if result.State == "" {
			result = work.Result{State: job.Failed, Text: fmt.Sprintf("the handler called runtime.Goexit\n\n%s", debug.Stack())}
		}
		result = a.explain(result, context.Cause(ctx))
		a.pool.finish(a, result.Storable())
	}()
	result = a.resultOf(a.call(ctx))
}

func (a *attempt) call(ctx context.Context) error {
	t, run := &a.task, &a.run
	zone, err := a.pool.zone(t.Zone)
	if err != nil {
		return fmt.Errorf("instance %s does not know the schedule's zone: %w", a.pool.cfg.Address, err)
	}
	run.ID, run.Job, run.ScheduledAt, run.Params = t.RunID, t.Job, t.ScheduledAt.In(zone), t.Params
	run.Attempt, run.Shard, run.Shards, run.ShardParam = t.Attempt, t.Shard, t.Shards, t.ShardParam
	run.Trace, run.Stopping = t.Trace, a.pool.stopping
	run.Log = slog.New(&logHandler{to: a, zone: zone})

	if t.Script != nil {
		if !slices.Contains(a.pool.cfg.Languages, t.Script.Language) {
			return fmt.Errorf("instance %s does not run %s scripts; add the language to its Scripts setting", a.pool.cfg.Address, t.Script.Language)
		}
		return runScript(ctx, *t.Script, run, a)
	}
	handler, ok := a.pool.handlers.Load(t.Handler)
	if !ok {
		return fmt.Errorf("instance %s has no handler %q", a.pool.cfg.Address, t.Handler)
	}
	return handler.(job.Handler)(ctx, run)
}

func (a *attempt) resultOf(err error) work.Result {
	if err == nil {
		text, _ := a.run.Reported()
		return work.Result{State: job.Succeeded, Text: text}
	}
	result := work.Result{State: job.Failed, Text: err.Error()}
	if errors.Is(err, job.ErrInterrupted) && a.pool.isStopping() {
		result.State = job.Interrupted
	}
	if retry, ok := errors.AsType[*job.RetryError](err); ok {
		result.NoRetry, result.RetryAfter = retry.Never, retry.After
	}
	return result
}

// explain takes account of why the handler's context ended, if it did. A
// timeout stands whatever the handler made of it. Work that was finished in spite
// of a stop has succeeded, which after a cancel the scheduler keeps as a late result.
func (a *attempt) explain(r work.Result, cause error) work.Result {
	why, _ := errors.AsType[interruption](cause)
	text := string(why)
	switch {
	case why == errTimedOut:
		r.State, text = job.TimedOut, "timed out after "+job.Duration(a.task.Timeout).String()
	case why == errCancelled && r.State != job.Succeeded:
		r.State = job.Cancelled
	case why == errInterrupted && r.State == job.Failed:
		r.State = job.Interrupted
	default:
		return r
	}
	// A context's own error would add nothing.
	if !slices.Contains([]string{"", string(why), errors.Unwrap(why).Error()}, r.Text) {
		text += ": " + r.Text
	}
	r.Text = text
	return r
}

func (p *pool) zone(name string) (*time.Location, error) {
	if zone, ok := p.zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		p.zones.Store(name, zone)
	}
	return zone, err
}
