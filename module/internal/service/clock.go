package service

import (
	"context"
	"fmt"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// AcceptClock takes the right to manage access, since a leap can end every token and purge the audit trail.
func (a api) AcceptClock(ctx context.Context) (time.Duration, error) {
	return get(ctx, a, func(c *call) (leap time.Duration, err error) {
		err = c.need(ctx, job.Scope{}, job.MayManageAccess)
		if err != nil {
			return 0, err
		}
		err = c.edit(ctx, func(e *edit) (err error) {
			leap, err = e.AcceptClock()
			leap = leap.Round(time.Second)
			if leap != 0 {
				e.Audit(c.entry("clock.accept", "database", job.Scope{}, "", fmt.Sprintf(`{"leap_seconds":%d}`, leap/time.Second)))
			}
			return err
		})
		return leap, err
	})
}
