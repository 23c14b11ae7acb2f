package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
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

func acquire(ctx context.Context, slots chan struct{}) error {
	select {
	case slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) borrow(ctx context.Context, use func(context.Context, *sql.Conn) error) (err error) {
	if ctx.Value(migrating{}) == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	if err := acquire(ctx, s.slots); err != nil {
		return err
	}
	defer func() { <-s.slots }()
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer func() { s.learnFrom(conn, err) }()
	if len(s.traits.afterBorrow) > 0 {
		defer putBack(ctx, conn, s.traits.beforeReturn)
		if err := execAll(ctx, conn, s.traits.afterBorrow); err != nil {
			return err
		}
	}
	return use(ctx, conn)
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
	return s.borrow(ctx, func(ctx context.Context, conn *sql.Conn) error { return fn(s.on(ctx, conn)) })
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

// Tx runs fn in a READ COMMITTED transaction that the database ends if this process freezes.
func (s *Store) Tx(ctx context.Context, fn func(*Conn) error) error {
	if s.traits.embedded {
		if err := acquire(ctx, s.writer); err != nil {
			return err
		}
		defer func() { <-s.writer }()
	}
	return s.borrow(ctx, func(ctx context.Context, conn *sql.Conn) error {
		cleanUp := append([]string{"ROLLBACK"}, s.traits.afterTx...)
		defer func() { putBack(ctx, conn, cleanUp) }()
		if err := execAll(ctx, conn, s.traits.begin); err != nil {
			return err
		}
		c := s.on(ctx, conn)
		c.tag = s.traits.txTag
		if err := fn(c); err != nil {
			return err
		}
		if _, err := conn.ExecContext(ctx, "COMMIT"); err != nil {
			return fmt.Errorf("%w: %w", ErrInDoubt, err)
		}
		cleanUp = s.traits.afterTx
		return nil
	})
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

// Close gives the lease's connection back. The pool stays open: it is the host's.
func (s *Store) Close() {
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

// putBack undoes our changes to a connection, or closes it: the host must never get one in a state of ours.
func putBack(ctx context.Context, conn *sql.Conn, statements []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if execAll(ctx, conn, statements) != nil {
		discard(conn)
	}
}

// discard closes a connection instead of returning it to the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}
