package engine

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/belfryhq/belfry/module/internal/store"
)

// nudger asks other nodes to watch now. A nudge that is lost costs a second at most.
type nudger struct {
	filled signal

	mu    sync.Mutex
	nodes map[int64]bool
}

func (e *Engine) nudge(nodeIDs []int64) {
	e.nudger.mu.Lock()
	defer e.nudger.mu.Unlock()
	for _, id := range nodeIDs {
		switch {
		case id == e.nodeID():
			e.watchNow.raise()
		case id != 0:
			if e.nudger.nodes == nil {
				e.nudger.nodes = map[int64]bool{}
			}
			e.nudger.nodes[id] = true
			e.nudger.filled.raise()
		}
	}
}

func (e *Engine) sendNudges(ctx context.Context) error {
	e.nudger.mu.Lock()
	ids := slices.Collect(maps.Keys(e.nudger.nodes))
	clear(e.nudger.nodes)
	e.nudger.mu.Unlock()
	if len(ids) == 0 {
		return ErrIdle
	}
	for _, id := range ids {
		if err := e.Store.Write(ctx, func(c *store.Conn) error { return c.Nudge(id) }); err != nil {
			return err
		}
	}
	return nil
}
