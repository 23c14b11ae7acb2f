package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
)

// patience is how long the store waits for a database that is silent.
const patience = time.Minute

var lockWaits = map[store.LockMode]time.Duration{store.Wait: 2 * time.Second, store.WaitBriefly: 100 * time.Millisecond}

// pool is a node's [engine.Database].
type pool struct {
	db   *database
	host *host
	// inUse counts its connections.
	inUse int
}

// conn is an [engine.Conn]. Outside a transaction, tx is nil.
type conn struct {
	*pool
	ctx      context.Context
	tx       *transaction
	restarts int
}

func (p *pool) LocksAreLocal() bool { return p.db.localLocks }

func (p *pool) use(ctx context.Context, fn func(*conn) error) error {
	task := p.db.current
	p.db.world.checkHasNoConnection(task)
	p.inUse++
	task.connected = true
	defer func() {
		p.inUse--
		task.connected = false
	}()
	return fn(&conn{pool: p, ctx: ctx, restarts: p.db.restarts})
}

func (p *pool) Read(ctx context.Context, fn func(engine.Conn) error) error {
	return p.use(ctx, func(c *conn) error {
		defer p.db.world.net.travel() // the last reply may be old by the time that it is acted on
		return fn(c)
	})
}

func (p *pool) Write(ctx context.Context, fn func(engine.Conn) error) error { return p.Read(ctx, fn) }
func (p *pool) Lease(ctx context.Context, fn func(engine.Conn) error) error { return p.Read(ctx, fn) }

func (p *pool) Tx(ctx context.Context, fn func(engine.Conn) error) error {
	return p.transact(ctx, func(c *conn) error { return fn(c) })
}

func (p *pool) transact(ctx context.Context, fn func(*conn) error) error {
	return p.use(ctx, func(c *conn) error {
		if err := c.send("BEGIN"); err != nil {
			return err
		}
		c.tx = p.db.begin(p.host.process, p.host.number)
		defer c.hangUp()
		if err := fn(c); err != nil {
			p.db.world.checkNoPanic(p.host.process, err)
			_ = c.send("ROLLBACK") // the first error counts
			return err
		}
		if err := c.commit(); err != nil {
			return fmt.Errorf("%w: %w", store.ErrInDoubt, err)
		}
		return nil
	})
}

// hangUp ends the transaction, if the database gets to hear of it.
func (c *conn) hangUp() {
	if c.tx != nil && !c.db.world.net.isCut(c.host.process, c.db.process) {
		c.db.end(c.tx, errBroken)
	}
}

func (c *conn) commit() error {
	w := c.db.world
	if len(c.tx.outputs) > 0 {
		w.raise(c.host.committing)
	}
	if err := c.send("COMMIT"); err != nil {
		return err
	}
	if c.db.unreliable && w.oneIn(5) {
		c.spoilCommit()
		return errBroken
	}
	if err := c.db.commit(c.tx); err != nil {
		return err
	}
	return c.cross()
}

// spoilCommit is for a commit whose reply will not come.
func (c *conn) spoilCommit() {
	db, tx := c.db, c.tx
	switch db.random.IntN(3) {
	case 0:
		db.world.countFault("lost commit", c.host.name)
	case 1:
		db.world.countFault("commit without a reply", c.host.name)
		_ = db.commit(tx) // nobody hears how it went
	case 2:
		db.world.countFault("late commit", c.host.name)
		c.tx = nil
		db.Go(func() {
			db.sleep(db.between(0, latestCommit))
			_ = db.commit(tx)
		})
	}
}

// latestCommit is how long after its connection has broken a commit may still take effect.
const latestCommit = 3 * time.Second

func (c *conn) cross() error {
	if err := c.db.world.net.crossWithin(c.ctx, patience, c.host.process, c.db.process); err != nil {
		return err
	}
	if c.db.down || c.db.restarts != c.restarts {
		return errBroken
	}
	return nil
}

// send takes a statement to the database. If it succeeds, the tables are as the statement sees them until the task next waits.
func (c *conn) send(name string, ids ...int64) error {
	err := c.cross()
	if err == nil && c.tx != nil {
		err = c.tx.ended
		c.tx.heardAt = c.db.now
	}
	if err != nil {
		c.db.world.event(c.host.process, name+" fails: "+err.Error(), ids...)
		return err
	}
	c.db.world.event(c.host.process, name, ids...)
	c.db.show(c.tx)
	return nil
}

// query is a statement that reads.
func query[T any](c *conn, name string, read func() T) (found T, err error) {
	if err := c.send(name); err != nil {
		return found, err
	}
	return read(), nil
}

// queryEach is a statement that reads, in the order of the ids, the rows that exist. With no ids it is not sent.
func queryEach[Row any](c *conn, name string, ids []int64, read func(id int64) *Row) (rows []*Row, _ error) {
	if len(ids) == 0 {
		return nil, nil
	}
	if err := c.send(name, ids...); err != nil {
		return nil, err
	}
	for _, id := range sortedSet(ids) {
		row := read(id)
		if row != nil {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func sortedSet(ids []int64) []int64 {
	if len(ids) == 1 {
		return ids
	}
	ids = slices.Clone(ids)
	slices.Sort(ids)
	return slices.Compact(ids)
}

// exec is a statement that writes. Outside a transaction it commits by itself.
func (c *conn) exec(name string, ids []int64, change func() error) error {
	if err := c.send(name, ids...); err != nil {
		return err
	}
	if c.tx != nil {
		return c.write(change)
	}
	tx := c.db.begin(c.host.process, c.host.number)
	c.tx = tx
	defer func() {
		c.db.end(tx, errBroken)
		c.tx = nil
	}()
	c.db.show(tx)
	if err := c.write(change); err != nil {
		return err
	}
	return c.db.commit(tx)
}

// write makes a change, and locks the rows that it has written. If one is locked, it takes the change back, waits, and tries again.
func (c *conn) write(change func() error) error {
	db, tx := c.db, c.tx
	for {
		before := len(db.journal.writes)
		if err := change(); err != nil {
			db.journal.undoTo(before)
			return err
		}
		writes := db.journal.writes[before:]
		blocked := slices.IndexFunc(writes, func(w write) bool { return !c.tryLock(w.row()) })
		if blocked < 0 {
			tx.writes = append(tx.writes, writes...)
			return nil
		}
		row := writes[blocked].row()
		db.journal.undoTo(before)
		if err := c.awaitLock(row, store.Wait); err != nil {
			return err
		}
	}
}

func (c *conn) tryLock(row rowID) (locked bool) {
	if c.db.holder(row, c.tx) != nil {
		return false
	}
	c.tx.locks = append(c.tx.locks, row)
	return true
}

func (c *conn) lock(row rowID, mode store.LockMode) (locked bool, _ error) {
	locked = c.tryLock(row)
	if locked || mode == store.SkipLocked {
		return locked, nil
	}
	err := c.awaitLock(row, mode)
	return err == nil, err
}

func (c *conn) awaitLock(row rowID, mode store.LockMode) error {
	db, tx := c.db, c.tx
	if db.wouldDeadlock(tx, row) {
		db.world.note(c.host.process, "loses a deadlock on %v", row.key)
		db.end(tx, store.ErrRace)
		return tx.ended
	}
	db.world.note(c.host.process, "waits for the lock on %v", row.key)
	tx.wants, tx.granted = row, wait.NewSignal()
	tx.heardAt = db.now + lockWaits[mode]
	db.waiting = append(db.waiting, tx)
	granted := wait.For(c.ctx, tx.granted, lockWaits[mode])
	db.waiting = without(db.waiting, tx)
	switch {
	case tx.ended != nil:
		return tx.ended
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	case !granted:
		return store.ErrLocked
	}
	db.show(tx)
	return nil
}

// Listen loses a hint now and then, and all of them once the database has restarted.
func (p *pool) Listen(ctx context.Context, nodeID int64, heard func()) error {
	db, restarts := p.db, p.db.restarts
	if !db.listens {
		return errors.ErrUnsupported
	}
	db.listeners[nodeID] = func() {
		if db.restarts == restarts && !db.world.net.isCut(p.host.process, db.process) && !db.oneIn(50) {
			p.host.Go(heard)
		}
	}
	defer delete(db.listeners, nodeID)
	wait.For(ctx, nil, wait.Forever)
	return nil
}
