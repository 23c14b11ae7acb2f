package engine

import (
	"context"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/store"
)

const (
	pollEvery = 200 * time.Millisecond
	// clockTolerance is the error that counts as a jump of a clock.
	clockTolerance = 2 * time.Second
)

type poll struct {
	store.Poll
	askedAt time.Time
}

// AccessEpoch returns the access counter as it stood at most a second ago.
func (e *Engine) AccessEpoch(ctx context.Context) (int64, error) {
	if p := e.lastPoll.Load(); time.Since(p.askedAt) < time.Second {
		return p.Access, nil
	}
	return get(ctx, e.db, func(c Conn) (int64, error) { return c.Count(store.Access) })
}

func (e *Engine) keepPolling(ctx context.Context) {
	for {
		wait.For(ctx, e.nudger.heard, e.nudger.pollInterval())
		if ctx.Err() != nil {
			return
		}
		e.try(ctx, stepPoll, e.poll)
	}
}

// poll learns the time, when a job is next due, and whether anything has changed.
func (e *Engine) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTerm)
	defer cancel()
	known := e.history.highest()
	p, err := get(ctx, e.db, e.readClock)
	if err == nil && p.Runs == 0 {
		err = store.ErrNoCounters
	}
	if err != nil {
		e.history.pollFailed.Store(true)
		return err
	}
	e.history.observe(known, &p.Poll, e.Now())

	previous := e.lastPoll.Load()
	for !previous.askedAt.After(p.askedAt) && !e.lastPoll.CompareAndSwap(previous, &p) {
		previous = e.lastPoll.Load()
	}
	wasAway := !previous.askedAt.IsZero() && p.askedAt.Sub(previous.askedAt) > leaseDoubt
	if wasAway || e.history.pollFailed.Load() {
		e.history.backAt.Store(int64(time.Since(origin)))
	}
	e.history.pollFailed.Store(false)
	if p.Nudges != previous.Nudges {
		e.nudger.noteNudge()
		e.watchNow.Raise()
	}
	if p.Mail != 0 {
		e.inbox.noteMail()
	}
	if p.Fleet != e.Fleet().epoch {
		err = e.Refresh(ctx)
	}
	e.wakeUps.signal.Raise()
	return err
}

func (e *Engine) noteSkew(skew time.Duration) {
	if off := skew.Abs() > 2*clockTolerance; e.clock.skewed.Swap(off) != off && off {
		e.Log.Warnf("this machine's clock is off by %s; jobs follow the database's", skew.Round(time.Second))
	}
}

// catchUp polls if the node has been frozen or cut off, since the clock may have been set meanwhile.
func (e *Engine) catchUp(ctx context.Context) error {
	if e.InTouch() {
		return nil
	}
	return e.poll(ctx)
}

// InTouch reports whether the database has answered a poll lately.
func (e *Engine) InTouch() bool { return time.Since(e.lastPoll.Load().askedAt) < leaseDoubt }
