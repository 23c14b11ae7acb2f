package notify

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// queue is a channel's alerts for all of its recipients, or those that it has deferred for some. Each has its own pace.
type queue string

const (
	forAll   queue = "channel:"
	deferred queue = "deferred:"
)

// lookAhead is how much of a queue is read to choose a batch.
const lookAhead = 1000

// freeAt holds when the queue's next turn comes, which paces the channel and keeps other nodes off it while one sends.
func (q queue) freeAt(c *channel) store.Counter {
	return store.Counter(string(q) + canonical.Digest(c.name))
}

// result is what came of one turn of a queue.
type result struct {
	// err says that nothing was sent. Otherwise all was, but for what is left.
	err  error
	left []job.Unsent
	// suspect says that the alerts may have caused err, and down that they have not.
	suspect, down bool
	calls         int
}

// send makes one message of what is due in each queue.
func (a *Alerts) send(ctx context.Context, c *channel) error {
	first := a.sendNext(ctx, c, forAll)
	second := a.sendNext(ctx, c, deferred)
	switch {
	case errors.Is(first, engine.ErrIdle):
		return second
	case errors.Is(second, engine.ErrIdle):
		return first
	}
	return errors.Join(first, second)
}

// sendNext takes a queue's turn, if that has come.
func (a *Alerts) sendNext(ctx context.Context, c *channel, q queue) error {
	freeAt := q.freeAt(c)
	var batch []*store.Alert
	err := a.locked(ctx, func(db *store.Conn) error {
		batch = nil
		now := a.engine.Now()
		free, err := db.Count(freeAt)
		if err != nil || free > now {
			return err
		}
		due, err := q.due(db, c.name, now)
		if len(due) == 0 {
			return err
		}
		batch = nextBatch(due, !c.sentNew)
		return db.SetCount(freeAt, now+2*sendLimit.Milliseconds())
	})
	if err != nil || len(batch) == 0 {
		return cmp.Or(err, engine.ErrIdle)
	}
	alerts := make([]job.Alert, len(batch))
	for i, row := range batch {
		alerts[i] = a.describe(row)
	}
	r := c.deliver(ctx, alerts, isolated(batch))
	pause := time.Duration(r.calls) * paceEvery
	if q == forAll {
		c.sentNew = batch[0].Tries == 0
		pause = max(pause, c.backOff(r))
	}
	// What was sent is noted even during a stop, or it would be sent again.
	return a.lockedBriefly(context.WithoutCancel(ctx), func(db *store.Conn) error {
		now := a.engine.Now()
		err := q.note(db, batch, r, now)
		if err != nil {
			return err
		}
		return db.SetCount(freeAt, now+pause.Milliseconds())
	})
}

// backOff returns how long to leave a channel alone that is down.
func (c *channel) backOff(r result) time.Duration {
	if r.err == nil {
		c.downFor.Reset()
	}
	if !r.down {
		return 0
	}
	return c.downFor.NextBackOff()
}

// due returns the head of the queue. Of deferred alerts it has one recipient's, even those not yet due, since they share a message.
func (q queue) due(db *store.Conn, channel string, now int64) ([]*store.Alert, error) {
	if q == forAll {
		return db.AlertsFor(channel, "", now, lookAhead)
	}
	recipient, err := db.NextRecipient(channel, now)
	if recipient == "" {
		return nil, err
	}
	return db.AlertsFor(channel, recipient, rules.Never, lookAhead)
}

func (q queue) note(db *store.Conn, batch []*store.Alert, r result, now int64) error {
	switch {
	case r.err == nil:
		return noteSent(db, batch, r.left, now)
	case r.down && q == deferred:
		now += retryDeferredEvery.Milliseconds()
	case !r.suspect: // they keep their place
		return nil
	}
	return change(db, batch, func(l *ledger, row *store.Alert) { l.postpone(row, now, r.suspect) })
}

func noteSent(db *store.Conn, batch []*store.Alert, left []job.Unsent, now int64) error {
	var sent []*store.Alert
	recipientsLeft := map[int64][]string{}
	for i, row := range batch {
		if !slices.Contains(left, job.Unsent{Index: i}) {
			sent = append(sent, row)
		}
	}
	for _, unsent := range left {
		id := batch[unsent.Index].ID
		recipientsLeft[id] = append(recipientsLeft[id], unsent.Recipient)
	}
	err := change(db, sent, func(l *ledger, row *store.Alert) { l.sent(row, now) })
	if err != nil || batch[0].Recipient != "" {
		return err
	}
	return deferAlerts(db, sent, recipientsLeft, now)
}

// offer calls the channel once. An error says that it has sent nothing.
func (c *channel) offer(ctx context.Context, limit time.Duration, alerts []job.Alert) (left []job.Unsent, err error) {
	var partly atomic.Pointer[job.PartlySent] // the call may outlive its limit
	err = c.call(ctx, limit, func(ctx context.Context) error {
		err := c.to.Send(ctx, alerts)
		rest, ok := errors.AsType[*job.PartlySent](err)
		if !ok || !validUnsent(rest.Left, len(alerts)) {
			return err
		}
		partly.Store(rest)
		return rest.Cause
	})
	rest := partly.Load()
	if rest == nil {
		return nil, err
	}
	for _, unsent := range rest.Left {
		if alerts[unsent.Index].Recipient != "" { // there is no other, so all of it is left
			unsent.Recipient = ""
		}
		if !slices.Contains(left, unsent) {
			left = append(left, unsent)
		}
	}
	for i := range alerts {
		if !slices.Contains(left, job.Unsent{Index: i}) {
			return left, nil
		}
	}
	return nil, cmp.Or[error](err, rest)
}

func validUnsent(left []job.Unsent, alerts int) bool {
	const maxRecipientBytes = 400
	return !slices.ContainsFunc(left, func(u job.Unsent) bool {
		return u.Index < 0 || u.Index >= alerts || len(u.Recipient) > maxRecipientBytes
	})
}
