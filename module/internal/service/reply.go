package service

import (
	"context"
	"errors"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/job"
)

// maxReplyBytes is what the budget keeps in reserve for any one body.
const maxReplyBytes = job.MaxRequestBytes

var errNoRoom = errors.New("the budget has no room for the reply")

// holdAtOnce grows a request's share of the budget if that takes no waiting, and reports whether it has.
func holdAtOnce(ctx context.Context, size int64) bool {
	ended, end := context.WithCancel(ctx)
	end()
	return budget.Hold(ended, size) == nil
}

// editWithReply is edit for one whose reply may be large. It commits only once the budget has room for that,
// since a caller must learn what has been done. It waits rolled back, holding neither locks nor the reply.
func editWithReply[T any](ctx context.Context, c *call, fn func(*edit) (T, error)) (T, error) {
	var none T
	for {
		var reply T
		var size int64
		err := c.edit(ctx, func(e *edit) (err error) {
			reply, err = fn(e)
			if err != nil || budget.Of(ctx) == nil {
				return err
			}
			size = budget.SizeOf(reply)
			if size > maxReplyBytes {
				return job.Errorf(job.ErrRefused, "nothing was changed: the reply would be over the limit of %d MiB; do it in parts", maxReplyBytes>>20)
			}
			if !holdAtOnce(ctx, size) {
				return errNoRoom
			}
			return nil
		})
		if !errors.Is(err, errNoRoom) {
			return reply, err
		}
		reply = none
		err = budget.Hold(ctx, size)
		if err != nil {
			return none, err
		}
	}
}
