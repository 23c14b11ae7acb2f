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
	go func() {
		defer e.deliveries.add(-1)
		if err := contain(func() error { fn(); return nil }); err != nil {
			e.Log.WithError(err).Error("a delivery failed")
		}
	}()
}

// Loop runs fn until the engine stops.
func (e *Engine) Loop(fn func(context.Context)) {
	e.loops.Go(func() { fn(e.running) })
}

// Every calls step at an interval, and soon after each signal, until the engine stops.
func (e *Engine) Every(what string, interval time.Duration, early signal, step func(context.Context) error) {
	e.Loop(func(ctx context.Context) {
		for delay := interval; ; {
			timer := time.NewTimer(delay)
			select {
			case <-ctx.Done():
				return
			case <-timer.C:
			case <-early:
			}
			began := time.Now()
			well := e.try(ctx, what, step)
			delay = interval
			if !well {
				delay = min(interval, retryAfter)
			}
			if early != nil { // a storm of signals gets a fifth of a core at most
				_ = wait.Sleep(ctx, min(time.Second, 5*time.Millisecond+4*time.Since(began)))
			}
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

// signal is a wake-up call that does not pile up.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// counter counts goroutines that, unlike a WaitGroup's, may start while it is waited for.
type counter struct{ n atomic.Int64 }

func (c *counter) add(n int64) { c.n.Add(n) }

func (c *counter) wait() {
	for c.n.Load() > 0 {
		time.Sleep(2 * time.Millisecond)
	}
}
