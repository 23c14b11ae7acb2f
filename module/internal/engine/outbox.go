package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/module/internal/delivery"
)

// outbox holds this node's own news until it is committed.
type outbox struct {
	filled signal
	// resting counts the calls of tellLater that are still waiting.
	resting atomic.Int64

	mu   sync.Mutex
	news []delivery.News
}

// Tell implements delivery.Owner.
func (e *Engine) Tell(news ...delivery.News) {
	e.outbox.mu.Lock()
	defer e.outbox.mu.Unlock()
	e.outbox.news = append(e.outbox.news, news...)
	if len(e.outbox.news) > 0 {
		e.outbox.filled.raise()
	}
}

func (o *outbox) peek() []delivery.News {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.news[:min(len(o.news), itemsPerBatch)]
}

func (o *outbox) drop(n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.news = o.news[n:]
	if len(o.news) == 0 {
		o.news = nil
	}
}

// tellLater is for news that the database has refused. Told at once, it would fail every batch.
func (e *Engine) tellLater(news []delivery.News) {
	e.outbox.resting.Add(1)
	time.AfterFunc(asideFor*time.Millisecond, func() {
		e.Tell(news...)
		e.outbox.resting.Add(-1)
	})
}

func (o *outbox) flush(ctx context.Context) error {
	for o.resting.Load() > 0 || len(o.peek()) > 0 {
		if !sleep(ctx, 2*time.Millisecond) {
			return errors.New("some results could not be stored; other nodes will record those attempts as lost")
		}
	}
	return nil
}

func (e *Engine) tellNews(ctx context.Context) {
	for ctx.Err() == nil {
		news := e.outbox.peek()
		if len(news) == 0 {
			select {
			case <-ctx.Done():
			case <-e.outbox.filled:
			}
			continue
		}
		reports := make([]*report, len(news))
		for i, n := range news {
			reports[i] = &report{News: n}
		}
		err := e.news.Do(ctx, reports...)
		if err != nil {
			sleep(ctx, pulseEvery)
			continue
		}
		var unstored []delivery.News
		for _, r := range reports {
			if r.unstored {
				unstored = append(unstored, r.News)
			}
		}
		if len(unstored) > 0 {
			e.tellLater(unstored)
		}
		e.outbox.drop(len(news))
	}
}
