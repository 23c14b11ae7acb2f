package store

import (
	"math/rand/v2"
	"strconv"
)

// Each member of a Galera cluster takes writes, may lag behind the others, and keeps its locks to itself.

func detectGalera(c *Conn) error {
	var wsrep struct{ Value string }
	err := c.db.Raw("SHOW GLOBAL VARIABLES LIKE 'wsrep_on'").Scan(&wsrep).Error
	if err != nil || wsrep.Value != "ON" {
		return err
	}
	c.traits.localLocks = true
	// Each statement and transaction first waits for what other members have committed. Otherwise the
	// result of an attempt could come before its row, and be dropped as unknown.
	c.traits.afterBorrow = []string{"SET @belfry_sync = @@SESSION.wsrep_sync_wait, @belfry_unit = @@SESSION.wsrep_trx_fragment_unit, " +
		"@belfry_size = @@SESSION.wsrep_trx_fragment_size, SESSION wsrep_sync_wait = 7"}
	c.traits.beforeReturn = []string{"SET SESSION wsrep_sync_wait = @belfry_sync, SESSION wsrep_trx_fragment_unit = @belfry_unit, " +
		"SESSION wsrep_trx_fragment_size = @belfry_size, @belfry_sync = NULL, @belfry_unit = NULL, @belfry_size = NULL"}
	return nil
}

// LocksAreLocal reports whether other nodes may not see our locks, so that a race for a row shows only at its commit.
func (s *Store) LocksAreLocal() bool { return s.traits.localLocks }

// Seize locks states on every member, by a write that is replicated at once. It is for a transaction that has lost
// races: the first to commit wins, so a long one would lose to short ones for ever.
func (c *Conn) Seize(jobIDs []int64) error {
	if !c.traits.localLocks || len(jobIDs) == 0 {
		return nil
	}
	if err := c.do("SET SESSION wsrep_trx_fragment_unit = 'statements', SESSION wsrep_trx_fragment_size = 1"); err != nil {
		return err
	}
	if err := c.doIn("UPDATE ~states"+c.using("")+" SET version = "+strconv.FormatInt(rand.Int64(), 10)+" WHERE {id}", jobIDs); err != nil {
		return err
	}
	return c.do("SET SESSION wsrep_trx_fragment_size = 0")
}
