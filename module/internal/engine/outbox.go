package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
)

// outbox holds this node's own events until they are committed.
type outbox struct {
	filled wait.Signal
	// resting counts the calls of tellLater that are still waiting.
	resting atomic.Int64

	mu     sync.Mutex
	events []rules.AttemptEvent
}

// Tell implements transport.Node.
func (e *Engine) Tell(events ...rules.AttemptEvent) {
	e.outbox.mu.Lock()
	defer e.outbox.mu.Unlock()
	e.outbox.events = append(e.outbox.events, events...)
	if len(e.outbox.events) > 0 {
		e.outbox.filled.Raise()
	}
}

func (o *outbox) peek() []rules.AttemptEvent {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.events[:min(len(o.events), itemsPerBatch)]
}

func (o *outbox) drop(n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.events = o.events[n:]
	if len(o.events) == 0 {
		o.events = nil
	}
}

// tellLater is for events that the database has refused, or whose job is locked. Told at once, they would come back in every batch.
func (e *Engine) tellLater(events []rules.AttemptEvent, after time.Duration) {
	if len(events) == 0 {
		return
	}
	e.outbox.resting.Add(1)
	wait.Go(e.running, func() {
		_ = wait.Sleep(e.running, after)
		e.Tell(events...)
		e.outbox.resting.Add(-1)
	})
}

func (o *outbox) flush(ctx context.Context) error {
	for o.resting.Load() > 0 || len(o.peek()) > 0 {
		if wait.Sleep(ctx, 2*time.Millisecond) != nil {
			return errors.New("some results could not be stored; other nodes will record those attempts as lost")
		}
	}
	return nil
}

func (e *Engine) emptyOutbox(ctx context.Context) {
	for ctx.Err() == nil {
		events := e.outbox.peek()
		if len(events) == 0 {
			wait.For(ctx, e.outbox.filled, wait.Forever)
			continue
		}
		reports := make([]*report, len(events))
		for i, n := range events {
			reports[i] = &report{AttemptEvent: n}
		}
		err := e.reports.Do(ctx, reports...)
		if err != nil {
			_ = wait.Sleep(ctx, pollEvery)
			continue
		}
		var unstored, passedOver []rules.AttemptEvent
		for _, r := range reports {
			if r.unstored {
				unstored = append(unstored, r.AttemptEvent)
			} else if r.passedOver {
				passedOver = append(passedOver, r.AttemptEvent)
			}
		}
		e.tellLater(unstored, rules.AsideFor)
		e.tellLater(passedOver, pollEvery)
		e.outbox.drop(len(events))
	}
}
