package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
)

// Go implements transport.Node.
func (e *Engine) Go(fn func()) {
	e.deliveries.add(1)
	wait.Go(e.running, func() {
		defer e.deliveries.add(-1)
		if err := contain(func() error { fn(); return nil }); err != nil {
			e.Log.WithError(err).Error("a delivery failed")
		}
	})
}

// Loop runs fn until the engine stops.
func (e *Engine) Loop(fn func(context.Context)) {
	e.loops.add(1)
	wait.Go(e.running, func() {
		defer e.loops.add(-1)
		fn(e.running)
	})
}

// Every calls step at an interval, and soon after each signal, until the engine stops.
func (e *Engine) Every(what string, interval time.Duration, early wait.Signal, step func(context.Context) error) {
	e.Loop(func(ctx context.Context) {
		for delay := interval; ; {
			wait.For(ctx, early, delay)
			if ctx.Err() != nil {
				return
			}
			began := time.Now()
			well := e.try(ctx, what, step)
			delay = interval
			if !well {
				delay = min(interval, retryAfter)
			}
			if early != nil { // a storm of signals gets a fifth of a core at most
				_ = wait.Sleep(ctx, min(time.Second, time.Millisecond+4*time.Since(began)))
			}
		}
	})
}

// on calls step after each signal, until the engine stops.
func (e *Engine) on(what string, signal wait.Signal, step func(context.Context) error) {
	e.Loop(func(ctx context.Context) {
		for wait.For(ctx, signal, wait.Forever) && ctx.Err() == nil {
			e.try(ctx, what, step)
		}
	})
}

// try runs one step of background work, and reports whether it succeeded. A
// failure is noted, and a panic never reaches the host.
func (e *Engine) try(ctx context.Context, what string, step func(context.Context) error) bool {
	began := time.Now()
	err := contain(func() error { return step(ctx) })
	if ctx.Err() == nil {
		e.note(stepKey{what: what}, time.Since(began), err)
	}
	return err == nil || errors.Is(err, ErrIdle)
}

func contain(fn func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return fn()
}

// counter counts goroutines that, unlike a WaitGroup's, may start while it is waited for.
type counter struct{ n atomic.Int64 }

func (c *counter) add(n int64) { c.n.Add(n) }

// wait goes on after ctx has ended.
func (c *counter) wait(ctx context.Context) {
	for c.n.Load() > 0 {
		_ = wait.Sleep(context.WithoutCancel(ctx), 2*time.Millisecond)
	}
}
