package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

type dialect string

const (
	mysql    dialect = "mysql"
	postgres dialect = "postgres"
	sqlite   dialect = "sqlite"
)

func dialectNamed(name string) (dialect, error) {
	switch d := dialect(name); d {
	case mysql, postgres, sqlite:
		return d, nil
	}
	return "", fmt.Errorf("database %q is not supported; use mysql, postgres or sqlite", name)
}

// transaction returns the statements that open a transaction, and those that
// afterwards put the connection back as it was.
//
// READ COMMITTED, because under REPEATABLE READ claimers block one another and
// a read after a lock misses committed runs. The 8 s limits end the transaction
// of a frozen node, and free its locks, before its lease runs out. A wait for
// a lock ends sooner, or the node's next transaction would get the lock and keep it as long again.
func (d dialect) transaction() (begin, restore []string) {
	switch d {
	case mysql:
		return []string{
				"SET @belfry_idle = @@SESSION.wait_timeout, @belfry_write = @@SESSION.net_write_timeout, " +
					"@belfry_lock = @@SESSION.innodb_lock_wait_timeout, " +
					"SESSION wait_timeout = 8, SESSION net_write_timeout = 8, SESSION innodb_lock_wait_timeout = 2",
				"SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
				"START TRANSACTION",
			}, []string{
				"SET SESSION wait_timeout = @belfry_idle, SESSION net_write_timeout = @belfry_write, " +
					"SESSION innodb_lock_wait_timeout = @belfry_lock, @belfry_idle = NULL, @belfry_write = NULL, @belfry_lock = NULL",
			}
	case postgres:
		// The live rows are too few and too short-lived for the planner's
		// statistics, so it is told that the indexes are always the way, and to plan a statement once.
		return []string{"BEGIN ISOLATION LEVEL READ COMMITTED; " +
			"SET LOCAL idle_in_transaction_session_timeout = 8000; SET LOCAL tcp_user_timeout = 8000; SET LOCAL lock_timeout = 2000; " +
			"SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_generic_plan"}, nil
	}
	return []string{"BEGIN IMMEDIATE"}, nil
}

// inspect refuses a server on which the promises cannot hold, and learns what it can do.
func (c *Conn) inspect() error {
	err := c.checkDriver()
	if err != nil {
		return err
	}
	switch c.dialect {
	case postgres:
		c.skipLocked = true
		return nil
	case sqlite:
		return cmp.Or(c.checkSession(), c.checkFile())
	}
	server, err := one[struct{ Version, Name string }](c, "SELECT VERSION() AS version, DATABASE() AS name")
	if err != nil {
		return err
	}
	if server.Name == "" {
		return errors.New("the pool's connections have no database selected; put its name after the slash in the DSN")
	}
	var wsrep struct{ Value string }
	err = c.db.Raw("SHOW GLOBAL VARIABLES LIKE 'wsrep_on'").Scan(&wsrep).Error
	c.skipLocked, c.galera = hasSkipLocked(server.Version), wsrep.Value == "ON"
	return err
}

func hasSkipLocked(version string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	if strings.Contains(version, "MariaDB") {
		return major > 10 || major == 10 && minor >= 6
	}
	return major >= 8 && !strings.Contains(version, "TiDB")
}

// errRace means that another transaction changed what this one had read.
var errRace = errors.New("a concurrent transaction came first")

// Retryable reports whether a transaction lost to another and was rolled back, so that running it again is right.
func Retryable(err error) bool {
	return errors.Is(err, errRace) || hasMark(err,
		"Error 1213", "Error 1062", // MySQL: deadlock, duplicate
		"SQLSTATE 40P01", "SQLSTATE 40001", "SQLSTATE 23505",
		"database is locked", "UNIQUE constraint failed",
	)
}

// IsLockTimeout reports whether a transaction has given up waiting for a lock. It can be run again.
func IsLockTimeout(err error) bool { return hasMark(err, "Error 1205", "SQLSTATE 55P03") }

// hasMark goes by an error's text. The drivers' error types are out of reach, as none is linked here.
func hasMark(err error, marks ...string) bool {
	return err != nil && slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(err.Error(), mark) })
}

// sql puts the table prefix in place of each "~".
func (s *Store) sql(text string) string { return strings.ReplaceAll(text, "~", s.prefix) }

func (s *Store) forUpdate() string {
	if s.dialect == sqlite {
		return ""
	}
	return " FOR UPDATE"
}

func (s *Store) forUpdateSkipLocked() string {
	if s.skipLocked {
		return " FOR UPDATE SKIP LOCKED"
	}
	return s.forUpdate()
}

// using pins a query to an index where the planner might otherwise scan the
// table, which in MySQL would also lock every row on the way.
func (s *Store) using(index string) string {
	switch {
	case s.dialect == postgres, s.dialect == sqlite && index == "":
		return ""
	case s.dialect == sqlite:
		return " INDEXED BY " + s.prefix + index
	case index == "":
		return " FORCE INDEX (PRIMARY)"
	}
	return " FORCE INDEX (" + s.prefix + index + ")"
}

func (s *Store) ignoringDuplicates(insert string) string {
	if s.dialect == mysql {
		return strings.Replace(insert, "INSERT", "INSERT IGNORE", 1)
	}
	return insert + " ON CONFLICT DO NOTHING"
}

// orAdd ends an insert that, if its key is taken, adds an argument to a column instead.
func (s *Store) orAdd(table, key, column string) string {
	if s.dialect == mysql {
		return fmt.Sprintf("ON DUPLICATE KEY UPDATE %s = %[1]s + ?", column)
	}
	return fmt.Sprintf("ON CONFLICT (%s) DO UPDATE SET %s = ~%s.%[2]s + ?", key, column, table)
}

// in returns a condition that column is one of ids. PostgreSQL gets an array,
// so that its driver prepares and caches one statement, not one for each
// length. The others get the numbers as text, which needs no preparing at all.
func (s *Store) in(column string, ids []int64) (string, []any) {
	if s.dialect == postgres {
		return column + " = ANY(CAST(? AS bigint[]))", []any{intArray(ids)}
	}
	return column + " IN (" + string(appendInts(nil, ids)) + ")", nil
}

func appendInts(text []byte, values []int64) []byte {
	for i, value := range values {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, value, 10)
	}
	return text
}
