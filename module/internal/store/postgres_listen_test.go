package store

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestANodeHearsItsNudgesOnPostgreSQL(t *testing.T) {
	onEachServer(t, func(t *testing.T, s *Store) {
		node := Node{Name: "listener"}
		ok(t, s.Tx(t.Context(), func(c *Conn) error { return c.AddNode(&node) }))
		ctx, hear := context.WithCancel(t.Context())
		ended := make(chan error, 1)
		go func() { ended <- s.Listen(ctx, node.ID, hear) }()

		var nudges int64
		for ; len(ended) == 0; time.Sleep(10 * time.Millisecond) { // one that comes before the node listens is lost
			ok(t, s.Write(t.Context(), func(c *Conn) error { return c.Nudge(node.ID) }))
			nudges++
		}
		err := <-ended
		if listens := s.orm.Name() == "postgres"; listens && !errors.Is(err, context.Canceled) || !listens && !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("listening ended with %v", err)
		}
		poll, err := Get(t.Context(), s, func(c *Conn) (Poll, error) { return c.Poll(node.ID) })
		ok(t, err)
		if poll.Nudges != nudges {
			t.Errorf("the poll shows %d of %d nudges", poll.Nudges, nudges)
		}
	})
}
