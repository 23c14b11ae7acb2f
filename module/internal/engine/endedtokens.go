package engine

import (
	"context"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// An instance whose token has ended is given no more work. It stays until the attempts that it
// has are over, since they keep their places, and must be able to report and to be told to stop.

// revokedFor outlasts the assignments of nodes that have not yet seen the token end.
const revokedFor = time.Second

func (e *Engine) markRevoked(i, was *Instance) {
	i.revokedAt = time.Now()
	if was != nil && !was.revokedAt.IsZero() {
		i.revokedAt = was.revokedAt
	}
	i.endpoint.Token, _ = e.Box.Open(i.EndedToken) // it is empty for an instance that is never called, or that needs none
}

// Owed returns the open attempts of the instances that have an ended token with that hash. They are all that it is still good for.
func (e *Engine) Owed(ctx context.Context, tokenHash string) ([]rules.OpenAttempt, error) {
	instances := e.Fleet().revoked[tokenHash]
	if len(instances) == 0 {
		return nil, nil
	}
	open, err := get(ctx, e.db, Conn.OpenAttempts)
	return slices.DeleteFunc(open, func(o rules.OpenAttempt) bool {
		return !slices.ContainsFunc(instances, func(i *Instance) bool { return i.ID == o.InstanceID })
	}), err
}

// removeRevoked removes the instances that owed nothing in a reading begun at a time.
func (e *Engine) removeRevoked(ctx context.Context, open []rules.OpenAttempt, began time.Time) error {
	for _, instances := range e.Fleet().revoked {
		for _, i := range instances {
			owes := slices.ContainsFunc(open, func(o rules.OpenAttempt) bool { return o.InstanceID == i.ID })
			if owes || began.Sub(i.revokedAt) < revokedFor {
				continue
			}
			if err := e.tx(ctx, func(c Conn) error { return c.RemoveRevoked(&i.Instance) }); err != nil {
				return err
			}
		}
	}
	return nil
}
