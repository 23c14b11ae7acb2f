package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/store"
)

// A node nudges another that has something to do: an attempt or a cancel to pass on, or a job to fire. It raises a
// counter in that node's row, which the poll reads. Where the database can, it also tells that node to poll at once.
// Elsewhere a node polls faster while nudges keep coming. A nudge that is lost costs a second at most.

const (
	// A node polls at busyPollEvery for busyFor after a nudge that it was not told of.
	busyPollEvery = 8 * time.Millisecond
	busyFor       = 10 * time.Second
	// listenFor is how long one connection listens, since it may have died in silence.
	listenFor = time.Minute
)

type nudger struct {
	// filled has a signal when there are nodes to nudge, and heard when the database has told this one to poll.
	filled, heard wait.Signal

	mu    sync.Mutex
	nodes map[int64]bool
	// heardAt is when this node was last told of a nudge, and nudgedAt when a poll last showed one.
	heardAt, nudgedAt time.Time
}

func (n *nudger) hear() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.heardAt = time.Now()
	n.heard.Raise()
}

// noteNudge is for a poll that shows one.
func (n *nudger) noteNudge() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.nudgedAt = time.Now()
}

func (n *nudger) pollInterval() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.nudgedAt) < busyFor && n.nudgedAt.Sub(n.heardAt) > time.Second {
		return busyPollEvery
	}
	return pollEvery
}

// listen takes a connection only while there are other nodes. Without it nudges are merely slower, so a failure is no problem.
func (e *Engine) listen(ctx context.Context) {
	for wait.Sleep(ctx, pollEvery) == nil {
		if len(e.Peers()) == 0 {
			continue
		}
		listening, stop := context.WithTimeout(ctx, listenFor)
		err := contain(func() error { return e.db.Listen(listening, e.nodeID(), e.nudger.hear) })
		failed := listening.Err() == nil
		stop()
		if errors.Is(err, errors.ErrUnsupported) {
			return
		}
		if failed {
			e.Log.WithError(err).Debug("belfry cannot listen for other nodes, and polls instead")
			_ = wait.Sleep(ctx, retryAfter)
		}
	}
}

// nudgeFiringNode is for a node that has made a job due, and does not fire.
func (e *Engine) nudgeFiringNode() {
	firing := slices.DeleteFunc(e.Peers(), func(peer store.Node) bool { return peer.APIOnly })
	if len(firing) > 0 {
		e.nudge([]int64{firing[e.random()%int64(len(firing))].ID})
	}
}

func (e *Engine) nudge(nodeIDs []int64) {
	e.nudger.mu.Lock()
	defer e.nudger.mu.Unlock()
	for _, id := range nodeIDs {
		switch {
		case id == e.nodeID():
			e.watchNow.Raise()
		case id != 0:
			if e.nudger.nodes == nil {
				e.nudger.nodes = map[int64]bool{}
			}
			e.nudger.nodes[id] = true
			e.nudger.filled.Raise()
		}
	}
}

func (e *Engine) sendNudges(ctx context.Context) error {
	e.nudger.mu.Lock()
	ids := slices.Sorted(maps.Keys(e.nudger.nodes))
	clear(e.nudger.nodes)
	e.nudger.mu.Unlock()
	if len(ids) == 0 {
		return ErrIdle
	}
	for _, id := range ids {
		if err := e.db.Write(ctx, func(c Conn) error { return c.Nudge(id) }); err != nil {
			return err
		}
	}
	return nil
}
