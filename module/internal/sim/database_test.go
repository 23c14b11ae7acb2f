package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

// idleLimit is how long a transaction may stay silent before the database ends it.
const idleLimit = 8 * time.Second

// database is a server around a [Store], with READ COMMITTED transactions and row locks.
//
// The tables show what is committed and the writes of at most one open transaction.
// Each statement first has those of its own shown, and any other's undone.
type database struct {
	*Store
	*process
	world *world

	jobRows   table[int64, store.Job]
	executors table[int64, store.Executor]
	instances table[int64, store.Instance]
	nodes     table[int64, store.Node]
	counters  table[store.Counter, int64]
	audit     table[int64, rules.Audit]

	// localLocks gives each node locks of its own, as Galera does, and listens has nodes told of nudges.
	localLocks, listens bool
	// listeners has, by node id, what tells a node of a nudge.
	listeners map[int64]func()

	open []*transaction
	// waiting has the transactions that want a lock, in the order in which they get it.
	waiting []*transaction
	shown   *transaction
	// committed is the length of the journal without the shown transaction.
	committed int
	// stuckAt is when each row was last seen locked by a transaction that had fallen silent.
	stuckAt map[rowID]time.Duration

	// The rest is for faults. restarts rises when all connections break, and ahead is how far the clock is off.
	down     bool
	restarts int
	ahead    time.Duration
	// unreliable has commits fail or lose their replies.
	unreliable bool
	// refuses says, by job, which changes it will not store.
	refuses map[int64]func(rules.JobChange) bool
}

type transaction struct {
	owner *process
	// member is the part of the database whose locks it shares.
	member  int
	writes  []write
	outputs []*rules.Output
	locks   []rowID
	// heardAt is when it last had a statement. That is in the future while it waits for a lock.
	heardAt time.Duration
	// ended is what its next statement is answered with, once it is over.
	ended error

	wants   rowID
	granted wait.Signal
}

func newDatabase(w *world) *database {
	s := NewStore()
	db := &database{
		Store: s, process: w.newProcess("database"), world: w,
		jobRows:   newTable[int64, store.Job](&s.journal, nil),
		executors: newTable[int64, store.Executor](&s.journal, nil),
		instances: newTable[int64, store.Instance](&s.journal, nil),
		nodes:     newTable[int64, store.Node](&s.journal, nil),
		counters:  newTable[store.Counter, int64](&s.journal, nil),
		audit:     newTable[int64, rules.Audit](&s.journal, nil),
		listeners: map[int64]func(){}, stuckAt: map[rowID]time.Duration{}, refuses: map[int64]func(rules.JobChange) bool{},
		localLocks: w.oneIn(4), listens: !w.oneIn(3),
	}
	db.counters.put(store.RunIDs, FirstID)
	db.counters.put(otherIDs, 100)
	db.counters.put(store.Fleet, 1)
	db.keepWrites()
	db.Go(db.endSilent)
	return db
}

func (db *database) clock() time.Time { return db.start.Add(db.now + db.ahead) }

// tables returns the database with only what is committed, for those who look without a connection.
func (db *database) tables() *database {
	db.show(nil)
	return db
}

func (db *database) show(tx *transaction) {
	if db.shown == tx {
		return
	}
	db.journal.undoTo(db.committed)
	db.shown = tx
	if tx == nil {
		return
	}
	for _, w := range tx.writes {
		w.redo()
	}
	db.journal.writes = append(db.journal.writes, tx.writes...)
}

// keepWrites makes what the tables show their committed state.
func (db *database) keepWrites() {
	if !db.snapshots {
		db.journal.forget(0)
	}
	db.committed = len(db.journal.writes)
	db.shown = nil
}

func (db *database) begin(owner *process, member int) *transaction {
	tx := &transaction{owner: owner, heardAt: db.now}
	if db.localLocks {
		tx.member = member
	}
	db.open = append(db.open, tx)
	return tx
}

func (db *database) commit(tx *transaction) error {
	if tx.ended != nil {
		return tx.ended
	}
	db.show(tx)
	db.keepWrites()
	db.end(tx, errBroken)
	if db.localLocks {
		db.endRivals(tx)
	}
	for _, out := range tx.outputs {
		db.world.noteCommit(tx.owner, out)
	}
	return nil
}

// endRivals lets the first commit win. A rival that has only read a row is left to find out by the job's version.
func (db *database) endRivals(winner *transaction) {
	wasWritten := func(w write) bool {
		return slices.ContainsFunc(winner.writes, func(other write) bool { return other.row() == w.row() })
	}
	for _, tx := range slices.Clone(db.open) {
		if slices.ContainsFunc(tx.writes, wasWritten) {
			db.end(tx, store.ErrRace)
		}
	}
}

// end drops a transaction's writes, unless it has committed, and passes its locks on.
func (db *database) end(tx *transaction, why error) {
	if tx.ended != nil {
		return
	}
	tx.ended = why
	if db.shown == tx {
		db.show(nil)
	}
	db.open = without(db.open, tx)
	db.waiting = slices.DeleteFunc(db.waiting, func(waiter *transaction) bool {
		if waiter != tx && !db.grant(waiter) {
			return false
		}
		waiter.owner.raise(waiter.granted)
		return true
	})
}

func (db *database) grant(waiter *transaction) bool {
	if waiter.heardAt <= db.now || db.holder(waiter.wants, waiter) != nil {
		return false
	}
	waiter.locks = append(waiter.locks, waiter.wants)
	waiter.heardAt = db.now
	return true
}

// holder returns the transaction that keeps another from locking a row, or nil.
func (db *database) holder(row rowID, other *transaction) *transaction {
	for _, tx := range db.open {
		if tx != other && tx.member == other.member && slices.Contains(tx.locks, row) {
			return tx
		}
	}
	return nil
}

// wouldDeadlock reports whether a transaction would wait for itself.
func (db *database) wouldDeadlock(tx *transaction, row rowID) bool {
	holder := db.holder(row, tx)
	for holder != nil && holder != tx && slices.Contains(db.waiting, holder) {
		holder = db.holder(holder.wants, holder)
	}
	return holder == tx
}

func (db *database) endSilent() {
	const every = 100 * time.Millisecond
	for {
		db.sleep(every)
		for _, tx := range slices.Clone(db.open) {
			silence := db.now - tx.heardAt
			if silence >= every {
				for _, row := range tx.locks {
					db.stuckAt[row] = db.now
				}
			}
			if silence >= idleLimit {
				db.end(tx, fmt.Errorf("%w: the transaction was idle for too long", errBroken))
			}
		}
	}
}

func (db *database) breakConnections() {
	db.restarts++
	for len(db.open) > 0 {
		db.end(db.open[0], errBroken)
	}
}
