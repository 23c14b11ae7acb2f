package engine

import (
	"context"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/store"
)

const rowsPerConversion = 250

// convertOldRows stores the rows of an earlier schema version in today's form, with rests between. It returns when none is left.
func (e *Engine) convertOldRows(ctx context.Context) {
	for done := false; ; {
		e.try(ctx, "convert old runs", func(ctx context.Context) error {
			last, err := store.Get(ctx, e.Store, func(c *store.Conn) (int64, error) { return c.Count(store.LastOldID) })
			if err != nil || last == 0 {
				done = err == nil
				return err
			}
			return Throttle(ctx, func() (bool, error) { return e.convertSome(ctx) })
		})
		if done || wait.Sleep(ctx, retryAfter) != nil {
			return
		}
	}
}

func (e *Engine) convertSome(ctx context.Context) (more bool, err error) {
	if e.held() { // a dump may be half loaded
		return false, ErrIdle
	}
	err = e.Store.Tx(ctx, func(c *store.Conn) error {
		more, err = c.ConvertOldRows(rowsPerConversion)
		return err
	})
	if store.Retryable(err) || store.IsLockTimeout(err) {
		return true, nil
	}
	return more, err
}
