package store

import (
	"errors"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

func TestNoCounterIsMadeWhileADumpIsLoaded(t *testing.T) {
	onEachDB(t, func(t *testing.T, url string) {
		s := prepared(t, testdb.Open(t, url))
		bump := func(c *Conn) error { return c.Bump(ClockSeen, 7) }
		ok(t, s.Write(t.Context(), func(c *Conn) error { return c.do("DELETE FROM ~counters") }))
		if err := s.Tx(t.Context(), bump); !errors.Is(err, ErrNoCounters) {
			t.Fatalf("in an empty table: %v", err)
		}

		ok(t, s.Write(t.Context(), func(c *Conn) error { return c.do("INSERT INTO ~counters (name, value) VALUES ('runs', 1)") }))
		ok(t, s.Tx(t.Context(), bump))
		ok(t, s.Tx(t.Context(), bump))
		seen, err := Get(t.Context(), s, func(c *Conn) (int64, error) { return c.Count(ClockSeen) })
		if err != nil || seen != 14 {
			t.Fatalf("after two bumps it is %d: %v", seen, err)
		}
	})
}
