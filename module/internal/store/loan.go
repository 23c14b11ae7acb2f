package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"slices"
	"sync"
	"time"
)

// Where a connection must be set up for transactions and put back afterwards, that costs two round trips.
// So the store keeps such a connection for the next transaction, within its share of the pool.

// keptFor is how long after its borrowing a connection is given back. The server ends one that is idle for 8 s.
const keptFor = time.Second

// loan is a connection of the host's pool, with one of the store's slots.
type loan struct {
	conn *sql.Conn
	// undo puts it back as it came.
	undo  []string
	until time.Time
}

// keptLoans are those that wait for a transaction.
type keptLoans struct {
	mu    sync.Mutex
	loans []*loan
	// waiting counts the callers who wait for a slot. Nothing is kept meanwhile.
	waiting int
	closed  bool
}

func (k *keptLoans) put(l *loan) (kept bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	kept = k.waiting == 0 && !k.closed && time.Now().Before(l.until)
	if kept {
		k.loans = append(k.loans, l)
	}
	return kept
}

// take returns the one that was used last, or nil.
func (k *keptLoans) take() *loan {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.loans) == 0 {
		return nil
	}
	l := k.loans[len(k.loans)-1]
	k.loans = k.loans[:len(k.loans)-1]
	return l
}

func (k *keptLoans) remove(l *loan) (found bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	found = slices.Contains(k.loans, l)
	k.loans = slices.DeleteFunc(k.loans, func(other *loan) bool { return other == l })
	return found
}

func (k *keptLoans) addWaiting(n int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.waiting += n
}

func (k *keptLoans) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
}

func acquire(ctx context.Context, slots chan struct{}) error {
	select {
	case slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// takeSlot gives back a kept connection if there is no other way to get one.
func (s *Store) takeSlot(ctx context.Context) error {
	select {
	case s.slots <- struct{}{}:
		return nil
	default:
	}
	s.kept.addWaiting(1)
	defer s.kept.addWaiting(-1)
	l := s.kept.take()
	if l != nil {
		s.giveBack(l)
	}
	return acquire(ctx, s.slots)
}

func (s *Store) borrow(ctx context.Context) (*loan, error) {
	if err := s.takeSlot(ctx); err != nil {
		return nil, err
	}
	conn, err := s.connect(ctx)
	if err != nil {
		<-s.slots
		return nil, err
	}
	l := &loan{conn: conn}
	if err := s.setUp(ctx, l, s.traits.afterBorrow, s.traits.beforeReturn); err != nil {
		return nil, err
	}
	return l, nil
}

// setUp gives the connection back if it fails.
func (s *Store) setUp(ctx context.Context, l *loan, do, undo []string) error {
	l.undo = slices.Concat(undo, l.undo)
	err := execAll(ctx, l.conn, do)
	if err != nil {
		s.learnFrom(l.conn, err)
		s.giveBack(l)
	}
	return err
}

// borrowForTx prefers a connection that is set up already.
func (s *Store) borrowForTx(ctx context.Context) (*loan, error) {
	for l := s.kept.take(); l != nil; l = s.kept.take() {
		if time.Now().Before(l.until) && isOpen(ctx, l.conn) {
			return l, nil
		}
		s.giveBack(l)
	}
	l, err := s.borrow(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.setUp(ctx, l, s.traits.beforeTx, s.traits.afterTx); err != nil {
		return nil, err
	}
	if len(s.traits.beforeTx) > 0 && s.reserve {
		l.until = time.Now().Add(keptFor)
		time.AfterFunc(keptFor, func() { s.giveBackKept(l) })
	}
	return l, nil
}

// isOpen is the check that the pool makes before it hands a connection out again. It sends nothing.
func isOpen(ctx context.Context, conn *sql.Conn) bool {
	err := conn.Raw(func(driverConn any) error {
		resetter, can := driverConn.(driver.SessionResetter)
		if !can {
			return nil
		}
		return resetter.ResetSession(ctx)
	})
	return err == nil
}

func (s *Store) giveBackKept(l *loan) {
	found := s.kept.remove(l)
	if found {
		s.giveBack(l)
	}
}

func (s *Store) giveBack(l *loan) {
	putBack(l.conn, l.undo)
	_ = l.conn.Close()
	<-s.slots
}

// putBack undoes our changes to a connection, or closes it: the host must never get one in a state of ours.
func putBack(conn *sql.Conn, statements []string) {
	if len(statements) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if execAll(ctx, conn, statements) != nil {
		discard(conn)
	}
}

// discard closes a connection instead of returning it to the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}
