package engine

import (
	"context"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
)

// Control lets a test drive an engine. It reaches Start in a context, so that no host can set it by mistake.
type Control struct {
	// Now replaces the database's clock. Leases and the engine's loops stay on real time.
	Now func() time.Time
	// Exact stops what real time would do to runs: the purge, and instances' own count of a timeout.
	Exact bool

	engine *Engine
}

type controlKey struct{}

// Over returns a context with which an engine starts under this control.
func (c *Control) Over(ctx context.Context) context.Context {
	return context.WithValue(ctx, controlKey{}, c)
}

// submit puts the engine under the context's control, if there is one.
func (e *Engine) submit(ctx context.Context) {
	c, _ := ctx.Value(controlKey{}).(*Control)
	if c != nil {
		c.engine = e
		e.clock.control.Store(c)
	}
}

// Poke has the engine notice the time at once, and returns what is left to do.
func (c *Control) Poke(ctx context.Context) (store.Outlook, error) {
	outlook, err := store.Get(ctx, c.engine.Store, (*store.Conn).Outlook)
	if err != nil {
		return outlook, err
	}
	c.engine.wakeUps.wakeBy(outlook.WakeAt)
	c.engine.wakeUps.signal.Raise()
	if outlook.Mail > 0 {
		c.engine.inbox.noteMail()
	}
	return outlook, nil
}
