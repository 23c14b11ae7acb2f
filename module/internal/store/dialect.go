package store

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// dialects has the supported databases, by GORM's names for them.
var dialects = map[string]dialect{"mysql": mysql{}, "postgres": postgres{}, "sqlite": sqlite{}}

func dialectNamed(name string) (dialect, error) {
	d, known := dialects[name]
	if !known {
		names := slices.Sorted(maps.Keys(dialects))
		last := len(names) - 1
		return nil, fmt.Errorf("database %q is not supported; use %s or %s", name, strings.Join(names[:last], ", "), names[last])
	}
	return d, nil
}

// A dialect is all that differs between databases. Each has a file of its own, and no other file asks which one it has.
type dialect interface {
	traits() traits
	// inspect refuses a server on which the promises cannot hold, and adjusts c.traits to what it can do.
	inspect(c *Conn) error
	// classify goes by the code of one error, without unwrapping it. It may be given another driver's.
	classify(err error) errorKind

	// create returns the statements that make a table and its indexes, unless they exist.
	create(t table) []string
	// alter returns those that change a table. Where they cannot be rolled back, each must survive being run twice.
	alter(a alteration) []string
	// script returns a migration in a form that can be applied to a database of any version, and without a transaction.
	script(s *Store, version int, m migration) []string
	// exclusively runs fn while no other node migrates these tables.
	exclusively(ctx context.Context, s *Store, fn func(*Conn) error) error
}

// traits are the differences that are plain data. Any of the functions may be nil.
type traits struct {
	// embedded means that there is no server: one writer at a time, this process's clock, and no users or switchovers.
	embedded bool
	// localLocks means that other nodes may not see our locks.
	localLocks bool
	// maxPacket is the length of the longest statement, or zero where there is no such limit.
	maxPacket int

	// sessionRules say which connections are unfit. onConnect is called before they are checked.
	sessionRules []sessionRule
	onConnect    func(s *Store, ctx context.Context, conn *sql.Conn) error
	// echo selects its argument, and encodingAdvice is what to do if that comes back changed.
	echo, encodingAdvice string
	// afterBorrow sets a connection up for any use, and beforeReturn undoes that.
	afterBorrow, beforeReturn []string

	// beforeTx sets a connection up for any number of transactions, and afterTx undoes that. begin opens each.
	//
	// It is READ COMMITTED, because under REPEATABLE READ claimers block one another and a read after a lock
	// misses committed runs. Limits of 8 s end the transaction of a frozen node, and free its locks, before its lease runs out.
	// A wait for a lock ends after 2 s, or the node's next transaction would get the lock and keep it as long again.
	beforeTx, begin, afterTx []string
	// pipelines says that a transaction's statements go through a pipeline.
	pipelines bool
	// inlinesNumbers says that a statement with arguments costs a round trip more.
	inlinesNumbers bool
	// nudgeAndNotify, if set, is an UPDATE, for %s, that also notifies the channel which is its last argument.
	nudgeAndNotify string
	// txTag goes before each statement of a transaction.
	txTag string
	// joinTx, if set, is our first statement in a host's transaction.
	joinTx string

	// forUpdate and skipLocked end a locking read. Without skipLocked, claimers wait for one another.
	forUpdate, skipLocked string
	// briefly returns a locking read that waits at most briefWait. It is needed with skipLocked.
	briefly func(c *Conn, query string) string
	// byPrimaryKey and byIndex, if set, follow a table's name and pin the query to an index. byIndex has %s for the index.
	byPrimaryKey, byIndex string
	// insertIgnore is an insert that skips duplicates, with %s for all that follows INSERT.
	insertIgnore string
	// orAdd is the format for [Store.orAdd], whose arguments it takes.
	orAdd string
	// byteLength is the length in bytes of the column %s.
	byteLength string
	// nowMicros is the time, in microseconds since the epoch.
	nowMicros string
	// countTables counts the tables whose name is its argument.
	countTables string
	// seeksToPair means that an index scan can start at (a, b) > (?, ?).
	seeksToPair bool

	batcher batcher
	// deleteOnly is for a database on which a DELETE by ids would touch other rows too.
	deleteOnly func(table string, ids []int64) string
	// liveTable is nil where the live index is an index of runs.
	liveTable *liveTable
	// dumps is nil where tables that were loaded from a dump cannot be recognized.
	dumps *dumpDetector
}
