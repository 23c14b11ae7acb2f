package store

import (
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

func TestOnGaleraOnlyOurStatementsWaitForOtherMembers(t *testing.T) {
	t.Parallel()
	url, err := testdb.Galera(t, 1)[0].NewDatabase()
	ok(t, err)
	db, pool := openLimited(t, url, 1)
	s := prepared(t, db)
	const syncWait = "SELECT @@wsrep_sync_wait"
	var ours, hosts int64
	ok(t, s.Tx(t.Context(), func(c *Conn) error {
		ok(t, c.Seize([]int64{1}))
		ours, err = one[int64](c, syncWait)
		return err
	}))
	ok(t, pool.QueryRow(syncWait).Scan(&hosts))
	if !s.LocksAreLocal() || ours != 7 || hosts != 0 {
		t.Errorf("locks are local: %t; wsrep_sync_wait is %d for us and %d for the host", s.LocksAreLocal(), ours, hosts)
	}
}
