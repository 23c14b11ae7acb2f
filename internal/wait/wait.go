// Package wait starts goroutines and has them wait, for as long as a context allows. A node does both
// only through this package, so that a simulation can run its goroutines one at a time and repeat a run exactly.
package wait

import (
	"context"
	"math"
	"time"
)

// Forever is a wait that only its signal or its context ends.
const Forever time.Duration = math.MaxInt64

// A Scheduler takes the place of Go's own. Its methods are those of this package.
type Scheduler interface {
	Go(fn func())
	For(ctx context.Context, s Signal, d time.Duration) (raised bool)
}

type schedulerKey struct{}

// Under returns a context whose goroutines the scheduler runs.
func Under(ctx context.Context, s Scheduler) context.Context {
	return context.WithValue(ctx, schedulerKey{}, s)
}

// Go calls fn in a new goroutine.
func Go(ctx context.Context, fn func()) {
	scheduler, simulated := ctx.Value(schedulerKey{}).(Scheduler)
	if simulated {
		scheduler.Go(fn)
		return
	}
	go fn()
}

// AfterFunc calls fn in a new goroutine once ctx has ended, unless stop is called first.
func AfterFunc(ctx context.Context, fn func()) (stop func()) {
	scheduler, simulated := ctx.Value(schedulerKey{}).(Scheduler)
	if !simulated {
		stopWaiting := context.AfterFunc(ctx, fn)
		return func() { stopWaiting() }
	}
	stopped := NewSignal()
	scheduler.Go(func() {
		if !scheduler.For(ctx, stopped, Forever) {
			fn()
		}
	})
	return stopped.Raise
}

// For takes a signal, unless d passes or ctx ends first. The signal may be nil.
func For(ctx context.Context, s Signal, d time.Duration) (raised bool) {
	scheduler, simulated := ctx.Value(schedulerKey{}).(Scheduler)
	if simulated {
		return scheduler.For(ctx, s, d)
	}
	var timeout <-chan time.Time
	if d != Forever {
		timeout = time.After(d)
	}
	select {
	case <-s:
		return true
	case <-timeout:
	case <-ctx.Done():
	}
	return false
}

// Sleep returns after d, or sooner if ctx ends. It returns the error of ctx.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		For(ctx, nil, d)
	}
	return ctx.Err()
}

// Signal is a wake-up call that does not pile up.
type Signal chan struct{}

// NewSignal returns one that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Mutex is a lock that may be held during a wait, and that a caller can give up waiting for.
type Mutex struct{ free Signal }

// NewMutex returns one that is not locked.
func NewMutex() Mutex {
	m := Mutex{NewSignal()}
	m.Unlock()
	return m
}

// Lock fails only if ctx ends.
func (m Mutex) Lock(ctx context.Context) error {
	if For(ctx, m.free, Forever) {
		return nil
	}
	return ctx.Err()
}

// Unlock lets the next caller in.
func (m Mutex) Unlock() { m.free.Raise() }
