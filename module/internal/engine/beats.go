package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
)

type beat struct {
	instanceID int64
	term       time.Duration
	exists     bool
}

// Beat keeps an instance alive for its term, and reports whether it still exists.
func (e *Engine) Beat(ctx context.Context, i *Instance) (bool, error) {
	b := &beat{instanceID: i.ID, term: i.Via().Term()}
	if err := e.beats.Do(ctx, b); err != nil {
		return false, err
	}
	return b.exists, nil
}

func (e *Engine) storeBeats(ctx context.Context, beats []*beat) error {
	byTerm, exists := map[time.Duration][]int64{}, map[int64]bool{}
	for _, b := range beats {
		byTerm[b.term] = append(byTerm[b.term], b.instanceID)
	}
	err := e.retry(ctx, store.Retryable, func() error {
		return e.db.Write(ctx, func(c Conn) error {
			for _, term := range slices.Sorted(maps.Keys(byTerm)) {
				alive, err := c.ExtendInstances(byTerm[term], e.Now()+term.Milliseconds())
				if err != nil {
					return err
				}
				for _, id := range alive {
					exists[id] = true
				}
			}
			return nil
		})
	})
	for _, b := range beats {
		b.exists = exists[b.instanceID]
	}
	return err
}
