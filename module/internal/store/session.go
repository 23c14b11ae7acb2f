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
		s.passed, s.expires = new(sync.Map), time.Now().Add(checkedFor)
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
	s.refusal, s.refusedAt = err, time.Now()
}

// connect takes a fit connection from the pool. It closes the unfit ones that it meets, until the pool dials anew.
func (s *Store) connect(ctx context.Context) (*sql.Conn, error) {
	if s.dialect == sqlite { // its settings are checked at the start, and closing a connection could lose a database in memory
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
	err := s.noticePooler(ctx, conn)
	if err != nil {
		return err
	}
	err = s.on(ctx, conn).checkSession()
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

func (d dialect) sessionRules() []sessionRule {
	switch d {
	case postgres:
		return []sessionRule{
			{"current_setting('transaction_read_only') = 'on'", errReadOnly},
			{"current_schema() IS NULL", "no schema in the connections' search_path exists and may be used"},
			{"current_setting('array_nulls') = 'off'", "the pool's connections have array_nulls off; add array_nulls=on to the DSN"},
		}
	case sqlite:
		return []sessionRule{
			{"(SELECT * FROM pragma_query_only)", "the database is read-only; remove the pragma query_only"},
			{"(SELECT * FROM pragma_read_uncommitted)", "the pool's connections read what is not committed; remove the pragma read_uncommitted"},
			{"(SELECT * FROM pragma_journal_mode) = 'off'", "with journal_mode=OFF a transaction cannot be rolled back; use journal_mode=WAL"},
		}
	}
	// MariaDB skips the comments with MySQL's version, and MySQL those marked M.
	const isolation, readOnly = "/*M! @@tx_isolation */ /*!50720 @@transaction_isolation */", "/*M! @@tx_read_only */ /*!50720 @@transaction_read_only */"
	rules := []sessionRule{
		{"CONCAT(@@read_only) NOT IN ('0', 'OFF') OR @@innodb_read_only OR " + readOnly, errReadOnly},
		{"@@autocommit = 0", "the pool's connections have autocommit off; give Belfry a pool with autocommit=1"},
		{"@@completion_type <> 'NO_CHAIN'", "with their completion_type, a commit leaves the pool's connections in a transaction or closes them; add completion_type=0 to the DSN"},
		{"@@sql_safe_updates", "the pool's connections have sql_safe_updates on, which refuses some of Belfry's statements; add sql_safe_updates=0 to the DSN"},
		{"@@sql_select_limit < 1000000000", "the pool's connections have an sql_select_limit, which hides rows; add sql_select_limit=18446744073709551615 to the DSN"},
		{"@@sql_big_selects = 0 AND @@max_join_size < 1000000000", "the pool's connections have a max_join_size, which fails queries as tables grow; add max_join_size=18446744073709551615 to the DSN"},
		{"@@unique_checks = 0", "the pool's connections have unique_checks off, so a due time could fire twice; add unique_checks=1 to the DSN"},
		{"ABS(TIMESTAMPDIFF(HOUR, NOW(), SYSDATE())) > 1", "the pool's connections have a fixed timestamp, which stops Belfry's clock; remove it from the DSN"},
		{isolation + " = 'READ-UNCOMMITTED'", "the pool's connections default to READ UNCOMMITTED, under which Belfry could send what is never committed; use any other isolation level"},
		{"@@log_bin AND @@binlog_format = 'STATEMENT'", "the database logs statements (binlog_format=STATEMENT), which is unsafe under READ COMMITTED; set binlog_format=ROW"},
	}
	for _, mode := range []string{"PAD_CHAR_TO_FULL_LENGTH", "ORACLE", "EMPTY_STRING_IS_NULL"} {
		rules = append(rules, sessionRule{
			"FIND_IN_SET('" + mode + "', @@sql_mode) > 0",
			unfitError("the pool's connections change what text or SQL means; give Belfry a pool without " + mode + " in its sql_mode"),
		})
	}
	return rules
}

// checkSession asks in one statement which rule, if any, a connection breaks.
func (c *Conn) checkSession() error {
	rules := c.dialect.sessionRules()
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
	query := map[dialect]string{mysql: "SELECT CAST(? AS BINARY)", postgres: "SELECT CAST(? AS text)", sqlite: "SELECT ?"}[c.dialect]
	echo, err := one[string](c, query, text)
	if echo == text {
		return nil
	}
	advice := "use the character set utf8mb4"
	if c.dialect == postgres {
		advice = "use a database and a client_encoding of UTF8"
	}
	return errors.Join(errors.New("text does not pass unchanged through the pool's connections; "+advice), err)
}

// checkFile refuses an SQLite database that the pool's connections cannot share.
func (c *Conn) checkFile() error {
	if c.pool.Stats().MaxOpenConnections == 1 {
		return nil
	}
	private, err := one[bool](c, "SELECT file = '' FROM pragma_database_list WHERE name = 'main'")
	if private {
		return errors.New("an in-memory SQLite database is private to one connection; use a file, or call SetMaxOpenConns(1)")
	}
	if err != nil {
		return err
	}
	mode, err := one[string](c, "PRAGMA locking_mode")
	if mode == "exclusive" {
		return errors.New("with locking_mode=EXCLUSIVE one connection locks out the others; remove that pragma, or call SetMaxOpenConns(1)")
	}
	return err
}

// isReadOnly reports whether a server has refused a write because it takes none.
func isReadOnly(err error) bool {
	return hasMark(err, "Error 1290", "Error 1792", "Error 1836", "SQLSTATE 25006")
}
