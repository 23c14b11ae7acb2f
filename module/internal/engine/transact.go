package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/transport"
)

// tries is how the earlier tries of a batch have gone.
type tries struct {
	// losses counts those that lost to another transaction.
	losses int
	// timedOut says that one has given up waiting for a lock.
	timedOut bool
}

// transact runs fn in a batch and commits it, again if it loses to another
// transaction. What the batch assigned is sent only once it is known to be committed.
func (e *Engine) transact(ctx context.Context, fn func(*batch) error) error {
	var earlier tries
	idsWanted := int64(2 * itemsPerBatch)
	worthRetrying := func(err error) bool { return store.Retryable(err) || errors.Is(err, errOutOfIDs) }
	return e.retry(ctx, worthRetrying, func() error {
		if err := e.catchUp(ctx); err != nil {
			return err
		}
		if err := e.ids.ensure(ctx, e.db, idsWanted); err != nil {
			return err
		}
		b := e.newBatch(earlier)
		e.deliveries.add(1) // a stop waits for what this batch may assign
		defer e.deliveries.add(-1)
		err := e.tryTx(ctx, func(c Conn) error {
			b.begin(c)
			return contain(func() error {
				if err := fn(b); err != nil {
					return err
				}
				return b.write()
			})
		})
		if store.Retryable(err) {
			earlier.losses++
		}
		earlier.timedOut = earlier.timedOut || store.IsLockTimeout(err)
		switch {
		case err == nil:
			b.carryOut()
		case errors.Is(err, store.ErrInDoubt) && !store.Retryable(err) && len(b.reserved) > 0:
			e.Go(func() { e.resolve(b) })
		default:
			b.undecide()
			idsWanted += 2 * int64(len(b.ids)+len(b.alerts))
		}
		return b.blame(err)
	})
}

// transactWithRetry is transact for what can safely be repeated, so a broken connection or an
// unanswered commit gets a few more tries. A batchError gets its own from isolate.
func (e *Engine) transactWithRetry(ctx context.Context, fn func(*batch) error) error {
	failures := 0
	worthRetrying := func(err error) bool {
		failures++
		return failures < 4 && !isBatchError(err)
	}
	return e.retry(ctx, worthRetrying, func() error { return e.transact(ctx, fn) })
}

// noteStored takes note of how storing what callers wait for has gone, and returns err.
func (e *Engine) noteStored(ctx context.Context, what string, err error) error {
	if ctx.Err() == nil {
		e.Note(what, err)
	}
	if err != nil {
		e.noteOutage()
	}
	return err
}

// Tx runs a transaction that locks no job, again if it loses to another.
func (e *Engine) Tx(ctx context.Context, fn func(*store.Conn) error) error {
	return e.tx(ctx, func(c Conn) error { return fn(c.(*store.Conn)) })
}

func (e *Engine) tx(ctx context.Context, fn func(Conn) error) error {
	return e.retry(ctx, store.Retryable, func() error { return e.tryTx(ctx, fn) })
}

func (e *Engine) tryTx(ctx context.Context, fn func(Conn) error) error {
	return e.db.Tx(ctx, func(c Conn) error {
		if err := e.pinClock(c); err != nil {
			return err
		}
		return fn(c)
	})
}

// waitForLocks runs a transaction again while it finds a row locked, since the database lets it wait only briefly.
func waitForLocks(ctx context.Context, fn func() error) error {
	const pause = 20 * time.Millisecond // a Galera member that is cut off gives the same error at once
	giveUpAt := time.Now().Add(time.Minute)
	for {
		err := fn()
		if !store.IsLockTimeout(err) || time.Now().After(giveUpAt) || wait.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

func (e *Engine) retry(ctx context.Context, worthRetrying func(error) bool, fn func() error) error {
	const most = 10
	for try := 1; ; try++ {
		err := waitForLocks(ctx, fn)
		if err == nil || try == most || !worthRetrying(err) || wait.Sleep(ctx, time.Duration(e.random())%(time.Millisecond<<try)) != nil {
			return err
		}
	}
}

// resolve finds out whether a batch whose commit went unanswered took effect,
// and sends only what it finds under that batch's version. Locking the jobs first
// waits for a commit that is still under way.
func (e *Engine) resolve(b *batch) {
	var rowIDs []int64
	for _, a := range b.output.Assignments {
		rowIDs = append(rowIDs, a.Row.ID)
	}
	assigned := map[int64]bool{}
	look := func(c Conn) error {
		if _, err := c.LockJobStates(slices.Collect(maps.Keys(b.locked)), store.Wait); err != nil {
			return err
		}
		rows, err := c.Runs(rowIDs)
		for _, row := range rows {
			assigned[row.AttemptID] = row.AssignedVersion == b.input.Version && row.Phase == rules.Running
		}
		return err
	}
	for e.db.Tx(e.sending, look) != nil {
		clear(assigned)
		if wait.Sleep(e.sending, pollEvery) != nil {
			break
		}
	}
	b.deliver(func(p *transport.Assignment) bool { return assigned[p.AttemptID] })
	e.nudge(b.output.WakeNodes)
}
