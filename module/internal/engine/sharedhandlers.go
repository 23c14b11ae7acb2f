package engine

import (
	"context"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/xxljob"
)

// NoteStateByHandler implements delivery.Owner.
func (e *Engine) NoteStateByHandler(ctx context.Context, instance xxljob.Target) error {
	x := e.Fleet().Named(canonical.Key(instance.AppName))
	if x == nil {
		return nil
	}
	err := e.Tx(ctx, func(c *store.Conn) error {
		if err := c.Bump(store.Fleet, 1); err != nil {
			return err
		}
		was, err := c.Instance(x.ID, rules.AddressIdentity(instance.Address))
		if err != nil || was.ID == 0 {
			return err
		}
		now := was
		now.StateByHandler = true
		return c.SaveInstance(was, &now)
	})
	if err != nil {
		return err
	}
	return e.Refresh(ctx)
}
