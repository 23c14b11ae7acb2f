package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"
)

// The pool is the host's, so its connections may have any settings, and after a
// switchover may lead to a server that is no longer the primary. Each is checked before it is used.

const (
	// checkedFor is how long a connection goes without another check, unless a failure casts doubt on all.
	checkedFor = time.Minute
	// restFor spares a server whose new connections are unfit from being dialled without pause.
	restFor = 250 * time.Millisecond
)

// unfitError says why a connection cannot be used.
type unfitError string

func (e unfitError) Error() string { return string(e) }

const errReadOnly = unfitError("the database is read-only; give Belfry the primary, and connections that may write")

// sessions remembers which connections have passed their check.
type sessions struct {
	mu sync.Mutex
	// passed is a set of the driver's connections. It is replaced when it expires, which also lets go of closed ones.
	passed  *sync.Map
	expires time.Time
	// refusal is what was wrong with the latest new connection, at refusedAt.
	refusal   error
	refusedAt time.Time
}

func (s *sessions) current() (passed *sync.Map, refusal error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().After(s.expires) {
		s.passed = new(sync.Map)
		s.expires = time.Now().Add(checkedFor)
	}
	if time.Since(s.refusedAt) < restFor {
		return nil, s.refusal
	}
	return s.passed, nil
}

// doubt has every connection checked again.
func (s *sessions) doubt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expires = time.Time{}
}

func (s *sessions) refuse(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal = err
	s.refusedAt = time.Now()
}

// connect takes a fit connection from the pool. It closes the unfit ones that it meets, until the pool dials anew.
func (s *Store) connect(ctx context.Context) (*sql.Conn, error) {
	if s.traits.embedded { // its settings are checked at the start, and closing a connection could lose a database in memory
		return s.pool.Conn(ctx)
	}
	for last := false; ; {
		passed, err := s.sessions.current()
		if err != nil {
			return nil, err
		}
		noneIdle := s.pool.Stats().Idle == 0
		conn, err := s.pool.Conn(ctx)
		if err != nil {
			return nil, err
		}
		err = s.checkOnce(ctx, conn, passed)
		if err == nil {
			return conn, nil
		}
		discard(conn)
		_, unfit := errors.AsType[unfitError](err)
		if !unfit {
			return nil, err
		}
		if last && noneIdle {
			s.sessions.refuse(err)
			return nil, err
		}
		s.sessions.doubt()
		last = noneIdle // a second try, since that may have been an old one that another user had just put back
	}
}

func (s *Store) checkOnce(ctx context.Context, conn *sql.Conn, passed *sync.Map) error {
	var identity any
	_ = conn.Raw(func(driverConn any) error {
		if reflect.ValueOf(driverConn).Comparable() {
			identity = driverConn
		}
		return nil
	})
	_, known := passed.Load(identity)
	if known {
		return nil
	}
	if s.traits.onConnect != nil {
		if err := s.traits.onConnect(s, ctx, conn); err != nil {
			return err
		}
	}
	err := s.on(ctx, conn).checkSession()
	if err == nil && identity != nil {
		passed.Store(identity, true)
	}
	return err
}

// A sessionRule is an SQL condition under which the promises cannot hold, and what to tell the operator.
type sessionRule struct {
	when    string
	refusal unfitError
}

// checkSession asks in one statement which rule, if any, a connection breaks.
func (c *Conn) checkSession() error {
	rules := c.traits.sessionRules
	var query strings.Builder
	for i, rule := range rules {
		fmt.Fprintf(&query, " WHEN %s THEN %d", rule.when, i+1)
	}
	// The limit overrides sql_select_limit.
	broken, err := one[int64](c, "SELECT CASE"+query.String()+" ELSE 0 END LIMIT 1")
	if broken > 0 {
		return rules[broken-1].refusal
	}
	return err
}

// checkDriver refuses a pool that changes the names of columns, or the text that passes through it.
func (c *Conn) checkDriver() error {
	rows, err := c.db.Raw("SELECT n FROM (SELECT 1 AS n) AS t").Rows()
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	err = errors.Join(err, rows.Err(), rows.Close())
	if err != nil {
		return err
	}
	if names[0] != "n" {
		return errors.New("the pool puts a table's name before each column's; remove columnsWithAlias from the DSN, or on SQLite the pragma full_column_names")
	}

	// In GBK and its like, the last byte of 中 takes the backslash that escapes a quote.
	const text = `中' é 😀 \`
	echo, err := one[string](c, c.traits.echo, text)
	if echo == text {
		return nil
	}
	return errors.Join(errors.New("text does not pass unchanged through the pool's connections; "+c.traits.encodingAdvice), err)
}
