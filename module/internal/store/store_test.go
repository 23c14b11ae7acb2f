package store

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

func TestABorrowedConnectionGoesBackAsItCame(t *testing.T) {
	// Each query shows the connection's identity and settings.
	sessions := map[string]struct {
		setUp []string
		query string
	}{
		"mysql": {
			[]string{"SET SESSION wait_timeout = 1234, net_write_timeout = 77, innodb_lock_wait_timeout = 33", "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE"},
			"SELECT CONCAT_WS(' ', CONNECTION_ID(), @@wait_timeout, @@net_write_timeout, @@innodb_lock_wait_timeout, @@autocommit, " +
				"@belfry_idle, @belfry_write, @belfry_lock)",
		},
		"postgres": {
			[]string{"SET idle_in_transaction_session_timeout = 123456", "SET default_transaction_isolation = 'serializable'"},
			"SELECT pg_backend_pid() || ' ' || string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings " +
				"WHERE name ~ 'isolation|timeout|^enable_|^jit$|^plan_cache'",
		},
		"sqlite": {[]string{"PRAGMA busy_timeout = 12345"}, "SELECT timeout FROM pragma_busy_timeout"},
	}
	onEachDB(t, func(t *testing.T, url string) {
		db, pool := openLimited(t, url, 1)
		session := sessions[db.Name()]
		for _, statement := range session.setUp {
			ok(t, db.Exec(statement).Error)
		}
		state := func() (text string) {
			ok(t, pool.QueryRow(session.query).Scan(&text))
			if db.Name() == "mysql" { // MySQL and MariaDB name the variable differently
				var name, level string
				ok(t, pool.QueryRow("SHOW SESSION VARIABLES LIKE 't%\\_isolation'").Scan(&name, &level))
				text += " " + level
			}
			return text
		}
		before := state()
		s := prepared(t, db)
		onlooker := newStore(t, testdb.Open(t, url))

		for _, ending := range []struct {
			name string
			end  func(c *Conn, cancel func()) error
		}{
			{"commit", func(*Conn, func()) error { return nil }},
			{"error", func(*Conn, func()) error { return errors.New("no") }},
			{"bad statement", func(c *Conn, _ func()) error { return c.do("SELECT nothing FROM ~nowhere") }},
			{"panic", func(*Conn, func()) error { panic("no") }},
			{"cancel", func(_ *Conn, cancel func()) error { cancel(); return context.Canceled }},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			func() {
				defer func() { _ = recover() }()
				_ = s.Tx(ctx, func(c *Conn) error {
					ok(t, c.Bump(Catalog, 1))
					return ending.end(c, cancel)
				})
			}()
			cancel()
			if after := state(); after != before {
				t.Errorf("after %s the session is\n%s\nand was\n%s", ending.name, after, before)
			}
			// The host's next statement commits by itself only if no transaction was left open.
			was := count(t, onlooker, Fleet)
			ok(t, db.Exec("UPDATE belfry_counters SET value = value + 1 WHERE name = 'fleet'").Error)
			if fleet, catalog := count(t, onlooker, Fleet), count(t, onlooker, Catalog); fleet != was+1 || catalog != 1 {
				t.Errorf("after %s, the host's write added %d, and %d of ours are committed", ending.name, fleet-was, catalog)
			}
		}
	})
}

func TestATransactionSeesWhatOthersCommitMeanwhile(t *testing.T) {
	onEachServer(t, func(t *testing.T, s *Store) {
		ok(t, s.Tx(t.Context(), func(c *Conn) error {
			before, err := c.Count(Catalog)
			ok(t, err)
			ok(t, s.Write(t.Context(), func(other *Conn) error { return other.Bump(Catalog, 1) }))
			after, err := c.Count(Catalog)
			if after != before+1 {
				t.Errorf("it read %d and then %d", before, after)
			}
			return err
		}))
	})
}

// Both may be a frozen node's. If the second got the lock when the first was ended, the node would keep it twice as long.
func TestATransactionGivesUpWaitingBeforeAFrozenOneIsEnded(t *testing.T) {
	onEachServer(t, func(t *testing.T, s *Store) {
		lock := func(c *Conn) error { return c.Bump(Catalog, 1) }
		ok(t, s.Tx(t.Context(), func(frozen *Conn) error {
			ok(t, lock(frozen))
			err := s.Tx(t.Context(), lock)
			if !IsLockTimeout(err) {
				t.Errorf("the second transaction ended with %v", err)
			}
			return nil
		}))
	})
}

func TestTheShareOfThePoolIsBounded(t *testing.T) {
	onEachDB(t, func(t *testing.T, url string) {
		for size, share := range map[int]int{1: 1, 2: 1, 4: 2, 7: 3, 100: 8, 0: 8} {
			db, pool := openLimited(t, url, size)
			s := prepared(t, db)
			renew := func(c *Conn) error { return c.Bump(Fleet, 1) }
			ok(t, s.Lease(t.Context(), renew))

			release := make(chan struct{})
			var readers sync.WaitGroup
			for range 20 {
				readers.Go(func() {
					if err := s.Read(t.Context(), func(*Conn) error { <-release; return nil }); err != nil {
						t.Error(err)
					}
				})
			}
			for deadline := time.Now().Add(time.Minute); pool.Stats().InUse < share && time.Now().Before(deadline); {
				time.Sleep(time.Millisecond)
			}
			if size != 1 {
				ok(t, pool.PingContext(t.Context())) // the host is still served
			}
			if share > 1 && !s.traits.embedded {
				ok(t, s.Lease(t.Context(), renew)) // and so is the lease
			}
			if stats := pool.Stats(); stats.InUse != share || stats.WaitCount > 0 {
				t.Errorf("of a pool of %d it holds %d, not %d, and has waited for %d more", size, stats.InUse, share, stats.WaitCount)
			}
			close(release)
			readers.Wait()
			if s.Close(); pool.Stats().InUse != 0 {
				t.Errorf("of a pool of %d it keeps %d after closing", size, pool.Stats().InUse)
			}
			ok(t, pool.Close())
		}
	})
}
