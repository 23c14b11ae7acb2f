package cluster

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/relay"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

func TestLockingReadsThatTakeNoLock(t *testing.T) {
	t.Parallel()
	onEach(t, []testdb.Kind{testdb.MariaDB, testdb.Postgres}, func(t *testing.T, database string) {
		fireWithRewrittenSQL(t, database, dropLocks)
	})
}

// Each transaction reads a snapshot that is a tenth of a second old and writes
// to the current rows, as if its reads went to a replica.
func TestReadsThatLagBehindWrites(t *testing.T) {
	t.Parallel()
	onEach(t, []testdb.Kind{testdb.MariaDB}, func(t *testing.T, database string) {
		fireWithRewrittenSQL(t, database, func(request []byte) bool {
			dropLocks(request)
			if bytes.Contains(request, []byte("UPDATE belfry_states")) {
				time.Sleep(100 * time.Millisecond)
			}
			const repeatableRead = "2"
			return overwrite(request, "'READ-COMMITTED'", repeatableRead)
		})
	})
}

func dropLocks(request []byte) bool {
	return overwrite(request, "FOR UPDATE SKIP LOCKED", "") || overwrite(request, "FOR UPDATE", "")
}

// overwrite replaces text in a request, padded to keep the length that its header gives.
func overwrite(request []byte, old, replacement string) (found bool) {
	at := bytes.Index(request, []byte(old))
	if at >= 0 {
		copy(request[at:], fmt.Sprintf("%-*s", len(old), replacement))
	}
	return at >= 0
}

// fireWithRewrittenSQL has three nodes fire until enough transactions have lost a race that locks would have prevented.
func fireWithRewrittenSQL(t *testing.T, database string, rewrite func(request []byte) bool) {
	var rewritten, rollbacks atomic.Int64
	r, database := startRelay(t, database)
	// PostgreSQL sees a statement's text once for each connection, so this cannot be switched on later.
	r.Set(relay.Faults{Judge: func(request []byte) relay.Fate {
		if rewrite(request) {
			rewritten.Add(1)
		}
		if bytes.Contains(request, []byte("ROLLBACK")) {
			rollbacks.Add(1)
		}
		return relay.Pass
	}})
	var j journal
	s := startCrowd(t, startCluster(t, database, 3), "racing", &j, smallCrowd, 0)
	saved := time.Now()
	rollbacks.Store(0)

	j.await(t, smallCrowd*shortOrLong(5, 60))
	eventually(t, func() error {
		return unless(rollbacks.Load() >= 5, "only %d transactions have lost a race", rollbacks.Load())
	})
	if rewritten.Load() == 0 {
		t.Error("no statement was rewritten")
	}
	s.wantEachDueTimeOnce(t, &j, saved)
	t.Logf("%d transactions lost a race", rollbacks.Load())
}
