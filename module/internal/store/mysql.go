package store

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// mysql is MySQL and MariaDB, alone or in a Galera cluster.
type mysql struct{}

// MariaDB skips the comments with MySQL's version, and MySQL those marked M.
const (
	isolation  = "/*M! @@SESSION.tx_isolation */ /*!50720 @@SESSION.transaction_isolation */"
	txReadOnly = "/*M! @@tx_read_only */ /*!50720 @@transaction_read_only */"
)

func (m mysql) traits() traits {
	return traits{
		sessionRules:   m.sessionRules(),
		echo:           "SELECT CAST(? AS BINARY)",
		encodingAdvice: "use the character set utf8mb4",
		// Without autocommit, a transaction needs no statement to begin it.
		beforeTx: []string{
			"SET @belfry_idle = @@SESSION.wait_timeout, @belfry_write = @@SESSION.net_write_timeout, " +
				"@belfry_lock = @@SESSION.innodb_lock_wait_timeout, @belfry_isolation = " + isolation + ", " +
				"SESSION wait_timeout = 8, SESSION net_write_timeout = 8, SESSION innodb_lock_wait_timeout = 2, " +
				isolation + " = 'READ-COMMITTED', SESSION autocommit = 0",
		},
		afterTx: []string{
			"SET SESSION wait_timeout = @belfry_idle, SESSION net_write_timeout = @belfry_write, " +
				"SESSION innodb_lock_wait_timeout = @belfry_lock, " + isolation + " = @belfry_isolation, SESSION autocommit = 1, " +
				"@belfry_idle = NULL, @belfry_write = NULL, @belfry_lock = NULL, @belfry_isolation = NULL",
		},
		inlinesNumbers: true,
		forUpdate:      " FOR UPDATE",
		briefly:        m.briefly,
		// A scan of the table would also lock every row on the way.
		byPrimaryKey: " FORCE INDEX (PRIMARY)",
		byIndex:      " FORCE INDEX (%s)",
		insertIgnore: "INSERT IGNORE %s",
		orAdd:        "ON DUPLICATE KEY UPDATE %[3]s = %[3]s + ?",
		byteLength:   "OCTET_LENGTH(%s)",
		// Not NOW(), which is ambiguous for an hour a year in the session's zone.
		nowMicros:   "TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6))",
		countTables: "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
		batcher:     listBatcher{hexBytes: 256},
		deleteOnly:  m.deleteOnly,
	}
}

func (mysql) sessionRules() []sessionRule {
	rules := []sessionRule{
		{"CONCAT(@@read_only) NOT IN ('0', 'OFF') OR @@innodb_read_only OR " + txReadOnly, errReadOnly},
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

// briefly limits the whole statement, since the shortest wait for a lock is a second.
func (mysql) briefly(_ *Conn, query string) string {
	return fmt.Sprintf("/*M! SET STATEMENT max_statement_time = %g FOR */ SELECT /*+ MAX_EXECUTION_TIME(%d) */%s",
		briefWait/1000.0, briefWait, strings.TrimPrefix(query, "SELECT"))
}

// deleteOnly joins the ids to the table, since MySQL scans a small table for an IN, whatever it is told.
func (mysql) deleteOnly(table string, ids []int64) string {
	wanted := strings.ReplaceAll(string(appendInts(nil, ids)), ",", " AS id UNION ALL SELECT ")
	return "DELETE i FROM (SELECT " + wanted + " AS id) w STRAIGHT_JOIN " + table + " i FORCE INDEX (PRIMARY) ON i.id = w.id"
}

func (mysql) inspect(c *Conn) error {
	server, err := one[struct{ Version, Name string }](c, "SELECT VERSION() AS version, DATABASE() AS name")
	if err != nil {
		return err
	}
	if server.Name == "" {
		return errors.New("the pool's connections have no database selected; put its name after the slash in the DSN")
	}
	if hasSkipLocked(server.Version) {
		c.traits.skipLocked = " SKIP LOCKED"
	}
	if err := detectGalera(c); err != nil {
		return err
	}
	c.traits.maxPacket, err = one[int](c, "SELECT @@max_allowed_packet")
	if err == nil && c.traits.maxPacket < leastPacket {
		return fmt.Errorf("the database's max_allowed_packet is %d bytes; set it to 1M at least, or to 16M for the largest jobs", c.traits.maxPacket)
	}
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

func (mysql) classify(err error) errorKind {
	if reflect.TypeOf(err).String() != "*mysql.MySQLError" {
		return otherError
	}
	switch numberOf(fieldOf(reflect.ValueOf(err), "Number")) {
	case 1213, 1062: // ER_LOCK_DEADLOCK, ER_DUP_ENTRY
		return lostRace
	case 1205: // ER_LOCK_WAIT_TIMEOUT
		return lockTimeout
	case 1969, 3024: // ER_STATEMENT_TIMEOUT, ER_QUERY_TIMEOUT
		return statementTimeout
	case 1290, 1792, 1836: // ER_OPTION_PREVENTS_STATEMENT, ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION, ER_READ_ONLY_MODE
		return readOnly
	case 1142, 1143: // ER_TABLEACCESS_DENIED_ERROR, ER_COLUMNACCESS_DENIED_ERROR
		return denied
	}
	return otherError
}
