package store

import (
	"errors"
	"reflect"
)

type sqlite struct{}

func (sqlite) traits() traits {
	return traits{
		embedded: true,
		sessionRules: []sessionRule{
			{"(SELECT * FROM pragma_query_only)", "the database is read-only; remove the pragma query_only"},
			{"(SELECT * FROM pragma_read_uncommitted)", "the pool's connections read what is not committed; remove the pragma read_uncommitted"},
			{"(SELECT * FROM pragma_journal_mode) = 'off'", "with journal_mode=OFF a transaction cannot be rolled back; use journal_mode=WAL"},
		},
		echo:           "SELECT ?",
		encodingAdvice: "use the character set utf8mb4",
		begin:          []string{"BEGIN IMMEDIATE"},
		// SQLite waits for its one writer's lock only in a transaction that has not read yet.
		joinTx:       "DELETE FROM ~inbox WHERE 0",
		byIndex:      " INDEXED BY %s",
		insertIgnore: "INSERT %s ON CONFLICT DO NOTHING",
		orAdd:        "ON CONFLICT (%[2]s) DO UPDATE SET %[3]s = ~%[1]s.%[3]s + ?",
		byteLength:   "LENGTH(CAST(%s AS BLOB))", // older versions lack OCTET_LENGTH
		nowMicros:    "0",
		countTables:  "SELECT COUNT(*) FROM sqlite_master WHERE name = ?",
		seeksToPair:  true,
		batcher:      listBatcher{},
	}
}

// inspect checks the settings once for all connections, and refuses a database that they cannot share.
func (sqlite) inspect(c *Conn) error {
	if err := c.checkSession(); err != nil {
		return err
	}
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

func (sqlite) classify(err error) errorKind {
	const busy, primaryKey, unique, rowID = 5, 1555, 2067, 2579 // SQLITE_BUSY, and those of SQLITE_CONSTRAINT for a duplicate
	code := sqliteCode(err)
	if code&0xff == busy || code == primaryKey || code == unique || code == rowID {
		return lostRace
	}
	return otherError
}

// sqliteCode returns the extended result code, or zero. The type's name keeps a host's own error with a Code method from passing for one.
func sqliteCode(err error) int64 {
	value := reflect.ValueOf(err)
	switch value.Type().String() {
	case "*sqlite.Error": // modernc and glebarez
		return numberOf(callMethod(value, "Code"))
	case "sqlite3.Error": // mattn
		return numberOf(fieldOf(value, "ExtendedCode"))
	case "*sqlite3.Error": // ncruces
		return numberOf(callMethod(value, "ExtendedCode"))
	case "sqlite3.ExtendedErrorCode": // ncruces, when there is no message
		return numberOf(value)
	}
	return 0
}
