package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"
)

// Conn runs statements on one borrowed connection, inside or outside a transaction.
type Conn struct {
	*Store
	db *gorm.DB
	// tag begins each statement.
	tag string
	// pipeline is nil but in a transaction on PostgreSQL.
	pipeline *pipeline
}

func (c *Conn) sql(text string) string { return c.tag + c.Store.sql(text) }

func (s *Store) on(ctx context.Context, conn gorm.ConnPool) *Conn {
	// A host's PrepareStmt would keep each of our statements, whose texts differ in their numbers.
	switch preparing := conn.(type) {
	case *gorm.PreparedStmtTX:
		conn = preparing.Tx
	case *gorm.PreparedStmtDB:
		conn = preparing.ConnPool
	}
	mode := s.unprepared.Load()
	if mode != nil {
		conn = inMode{conn, mode}
	}
	db := s.orm.Session(&gorm.Session{NewDB: true, Context: ctx})
	db.Statement.ConnPool = conn
	return &Conn{Store: s, db: db}
}

// patience ends any use of a connection, so that a database that has silently
// gone away cannot hold one of our loops.
const patience = 60 * time.Second

// migrating marks a context that patience does not end, since a migration takes as long as its tables are large.
type migrating struct{}

func withPatience(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Value(migrating{}) != nil {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, patience)
}

// learnFrom notes a failure that says something of the other connections too.
func (s *Store) learnFrom(conn *sql.Conn, err error) {
	switch {
	case findError(err, readOnly) != nil:
		s.sessions.doubt()
		discard(conn)
	case s.isDenial(err):
		s.denial.Store(&Denial{err, time.Now()})
		discard(conn) // MySQL applies some grants only to new connections
	}
}

// Read runs fn outside a transaction.
func (s *Store) Read(ctx context.Context, fn func(*Conn) error) error {
	ctx, cancel := withPatience(ctx)
	defer cancel()
	l, err := s.borrow(ctx)
	if err != nil {
		return err
	}
	defer s.giveBack(l)
	err = fn(s.on(ctx, l.conn))
	s.learnFrom(l.conn, err)
	return err
}

// Get is Read for a single query.
func Get[T any](ctx context.Context, s *Store, query func(*Conn) (T, error)) (value T, err error) {
	err = s.Read(ctx, func(c *Conn) error {
		value, err = query(c)
		return err
	})
	return value, err
}

// Write runs statements that each commit on their own, and so hold no lock if this process freezes.
func (s *Store) Write(ctx context.Context, fn func(*Conn) error) error {
	if s.traits.embedded {
		return s.Tx(ctx, fn)
	}
	return s.Read(ctx, fn)
}

// ErrInDoubt marks a commit whose reply did not come. It may have taken effect.
var ErrInDoubt = errors.New("the commit was not confirmed")

func inDoubt(cause error) error { return fmt.Errorf("%w: %w", ErrInDoubt, cause) }

// Tx runs fn in a READ COMMITTED transaction that the database ends if this process freezes.
func (s *Store) Tx(ctx context.Context, fn func(*Conn) error) error {
	if s.traits.embedded {
		if err := acquire(ctx, s.writer); err != nil {
			return err
		}
		defer func() { <-s.writer }()
	}
	ctx, cancel := withPatience(ctx)
	defer cancel()
	l, err := s.borrowForTx(ctx)
	if err != nil {
		return err
	}
	var committed bool
	defer func() { s.endTx(l, committed) }()
	err = s.runTx(ctx, l.conn, fn)
	s.learnFrom(l.conn, err)
	committed = err == nil
	return err
}

func (s *Store) runTx(ctx context.Context, conn *sql.Conn, fn func(*Conn) error) error {
	c := s.on(ctx, conn)
	c.tag = s.traits.txTag
	if err := c.begin(ctx, conn); err != nil {
		return err
	}
	if err := fn(c); err != nil {
		return err
	}
	if c.pipeline != nil && c.pipeline.holdsWrites {
		return c.pipeline.commit(ctx)
	}
	if _, err := c.db.Statement.ConnPool.ExecContext(ctx, "COMMIT"); err != nil {
		return inDoubt(err)
	}
	return nil
}

func (c *Conn) begin(ctx context.Context, conn *sql.Conn) error {
	if !c.traits.pipelines {
		return execAll(ctx, conn, c.traits.begin)
	}
	c.pipeline = c.newPipeline(conn, c.db.Statement.ConnPool)
	c.db.Statement.ConnPool = c.pipeline
	for _, statement := range c.traits.begin {
		c.pipeline.add(statement)
	}
	return nil
}

// WriteWithCommit says that the transaction reads nothing more. Its bulk writes may then be sent together with its commit, and fail only there.
func (c *Conn) WriteWithCommit() {
	if c.pipeline != nil {
		c.pipeline.holdsWrites = c.pipeline.batches
	}
}

func (s *Store) endTx(l *loan, committed bool) {
	if !committed {
		putBack(l.conn, []string{"ROLLBACK"})
	}
	kept := committed && s.kept.put(l)
	if !kept {
		s.giveBack(l)
	}
}

// Lease is Write on a connection kept for the lease, so that a renewal never queues behind other work.
func (s *Store) Lease(ctx context.Context, fn func(*Conn) error) (err error) {
	// Each renewal checks its connection, and so finds a switchover even if nothing else is written.
	checked := func(c *Conn) error {
		if s.traits.embedded {
			return fn(c)
		}
		err := c.checkSession()
		if err != nil {
			return err
		}
		return fn(c)
	}
	defer func() {
		if err != nil {
			s.sessions.doubt()
		}
	}()
	if !s.reserve {
		return s.Write(ctx, checked)
	}
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	if s.leaseConn == nil {
		s.leaseConn, err = s.connect(ctx)
		if err != nil {
			return err
		}
	}
	err = checked(s.on(ctx, s.leaseConn))
	if err != nil {
		s.learnFrom(s.leaseConn, err)
		discard(s.leaseConn)
		s.leaseConn = nil
	}
	return err
}

// Close gives back the connections that the store keeps. The pool stays open: it is the host's.
func (s *Store) Close() {
	s.kept.close()
	for l := s.kept.take(); l != nil; l = s.kept.take() {
		s.giveBack(l)
	}
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	if s.leaseConn != nil {
		_ = s.leaseConn.Close()
		s.leaseConn = nil
	}
}

func execAll(ctx context.Context, conn *sql.Conn, statements []string) error {
	for _, statement := range statements {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
