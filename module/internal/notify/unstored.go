package notify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// yieldLimit is the longest that stored alerts wait for those from memory, however many calls an outage has cost.
const yieldLimit = 30 * time.Second

// tell sends alerts from memory, whatever the state of the database. What the channel leaves of them waits for storeUnsent.
func (a *Alerts) tell(ctx context.Context, c *channel, alerts []job.Alert) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.deliver(ctx, alerts, true)
	// The stored alerts make room for these calls. Without a database none is being sent.
	_ = a.lockedBriefly(ctx, func(db *store.Conn) error {
		free, err := db.Count(forAll.freeAt(c))
		if err != nil {
			return err
		}
		now := a.engine.Now()
		paced := max(free, now) + int64(r.calls)*paceEvery.Milliseconds()
		return db.EnsureCount(forAll.freeAt(c), min(paced, now+yieldLimit.Milliseconds()))
	})
	if r.err != nil {
		return r.err
	}
	behind := slices.DeleteFunc(recipientsOf(c.unsent), func(recipient string) bool { return recipient == "" })
	for _, unsent := range r.left {
		if !slices.Contains(behind, unsent.Recipient) {
			c.keep(alerts[unsent.Index], unsent.Recipient)
		}
	}
	for _, recipient := range behind { // these must also come after the older ones
		for _, alert := range alerts {
			c.keep(alert, recipient)
		}
	}
	return nil
}

func (c *channel) keep(alert job.Alert, recipient string) {
	alert.Recipient = recipient
	c.unsent = append(c.unsent, alert)
}

func recipientsOf(alerts []job.Alert) (recipients []string) {
	for _, alert := range alerts {
		if !slices.Contains(recipients, alert.Recipient) {
			recipients = append(recipients, alert.Recipient)
		}
	}
	return recipients
}

// storeUnsent moves what tell has left into the database. While that is away, it tries again from memory.
func (a *Alerts) storeUnsent(ctx context.Context, c *channel) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unsent) == 0 {
		return engine.ErrIdle
	}
	var rows []*store.Alert
	for _, alert := range c.unsent {
		at := alert.LastAt.UnixMilli()
		rows = append(rows, &store.Alert{
			ID: hashID(fmt.Sprintf("%q %q %q %d", c.name, alert.Recipient, alert.Title, at)), Channel: c.name, Recipient: alert.Recipient,
			Kind: alert.Kind, Title: alert.Title, Text: alert.Text, Executor: alert.Executor, Job: alert.Job,
			Times: 1, FirstAt: alert.FirstAt.UnixMilli(), LastAt: at, SendAt: at,
		})
	}
	err := a.lockedBriefly(ctx, func(db *store.Conn) error { return change(db, rows, (*ledger).add) })
	if err == nil {
		c.unsent = nil
		return nil
	}
	if time.Since(c.retriedAt) >= retryDeferredEvery {
		c.retriedAt = time.Now()
		c.retryUnsent(ctx)
	}
	return err
}

// retryUnsent makes one message for each recipient.
func (c *channel) retryUnsent(ctx context.Context) {
	var kept []job.Alert
	for _, recipient := range recipientsOf(c.unsent) {
		theirs := slices.DeleteFunc(slices.Clone(c.unsent), func(a job.Alert) bool { return a.Recipient != recipient })
		n := min(len(theirs), alertsPerMessage)
		r := c.deliver(ctx, theirs[:n], true)
		if r.err != nil {
			n = 0
		}
		for _, unsent := range r.left {
			alert := theirs[unsent.Index]
			alert.Recipient = cmp.Or(unsent.Recipient, recipient)
			kept = append(kept, alert)
		}
		kept = append(kept, theirs[n:]...)
	}
	c.unsent = kept
}
