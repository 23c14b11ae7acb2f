package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
)

// outbox holds this node's own events until they are committed.
type outbox struct {
	filled wait.Signal

	mu     sync.Mutex
	events []rules.AttemptEvent
	// resting has those that tellLater is keeping back.
	resting map[rules.AttemptEvent]bool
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
	events = e.outbox.rest(events)
	if len(events) == 0 {
		return
	}
	wait.Go(e.running, func() {
		_ = wait.Sleep(e.running, after)
		e.outbox.endRest(events)
	})
}

// rest returns the events that were not resting yet. Each watch tells the same ones again, so copies would pile up.
func (o *outbox) rest(events []rules.AttemptEvent) (added []rules.AttemptEvent) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, event := range events {
		if !o.resting[event] {
			o.resting[event] = true
			added = append(added, event)
		}
	}
	return added
}

func (o *outbox) endRest(events []rules.AttemptEvent) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, event := range events {
		delete(o.resting, event)
	}
	o.events = append(o.events, events...)
	o.filled.Raise()
}

func (o *outbox) isEmpty() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.events)+len(o.resting) == 0
}

func (o *outbox) flush(ctx context.Context) error {
	for !o.isEmpty() {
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
