package store

import "fmt"

type postgres struct{}

func (p postgres) traits() traits {
	return traits{
		sessionRules: []sessionRule{
			{"current_setting('transaction_read_only') = 'on'", errReadOnly},
			{"current_schema() IS NULL", "no schema in the connections' search_path exists and may be used"},
			{"current_setting('array_nulls') = 'off'", "the pool's connections have array_nulls off; add array_nulls=on to the DSN"},
		},
		onConnect:      (*Store).noticePooler,
		echo:           "SELECT CAST(? AS text)",
		encodingAdvice: "use a database and a client_encoding of UTF8",
		// The live rows are too few and too short-lived for the planner's
		// statistics, so it is told that the indexes are always the way, and to plan a statement once.
		begin: []string{
			"BEGIN ISOLATION LEVEL READ COMMITTED",
			"SELECT set_config('idle_in_transaction_session_timeout', '8000', true), set_config('tcp_user_timeout', '8000', true), " +
				"set_config('tcp_keepalives_idle', '4', true), set_config('tcp_keepalives_interval', '2', true), " + // for a cut in the middle of a pipeline
				"set_config('lock_timeout', '2000', true), set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true), " +
				"set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)",
		},
		pipelines: true,
		// A nudge need not outlive a crash, so it does not wait for the disk.
		nudgeAndNotify: "WITH nudged AS (%s) SELECT set_config('synchronous_commit', 'off', true), pg_notify(?, '')",
		// Without it, a plan that was made for the same text outside a transaction, and so without those settings, would be used.
		txTag:        "/* tx */ ",
		forUpdate:    " FOR UPDATE",
		skipLocked:   " SKIP LOCKED",
		briefly:      p.briefly,
		insertIgnore: "INSERT %s ON CONFLICT DO NOTHING",
		orAdd:        "ON CONFLICT (%[2]s) DO UPDATE SET %[3]s = ~%[1]s.%[3]s + ?",
		byteLength:   "OCTET_LENGTH(%s)",
		nowMicros:    "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS bigint)",
		countTables:  "SELECT COUNT(*) FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)",
		seeksToPair:  true,
		batcher:      arrayBatcher{},
		// An update that changes any indexed column must add to every index of the table. A live index on runs
		// doubled the cost of a run, and left dead entries that only a vacuum of all of history could remove.
		liveTable: &liveTable{
			// The offset keeps the planner from starting at the runs. The equation lets a condition on state_id reach the index.
			joinRuns: "(SELECT r.* FROM (SELECT id, state_id FROM %s) AS l, " +
				"LATERAL (SELECT * FROM ~runs WHERE id = l.id OFFSET 0) AS r WHERE r.state_id = l.state_id) AS r WHERE TRUE",
			// Not a join, which would be planned by statistics that may be those of a busier hour.
			idAmong: "id = ANY(ARRAY(SELECT DISTINCT %s))",
			remove:  "DELETE FROM ~live WHERE id = ANY(CAST($1 AS bigint[]))",
		},
		// A row shows which transaction wrote it, and tables and servers have numbers. A dump keeps none of these.
		// Replicas, VACUUM FULL and pg_upgrade keep the first. What else rewrites rows, such as pg_repack, keeps the other two.
		dumps: &dumpDetector{rowWriter: "xmin", thisWriter: "txid_current() % 4294967296", identify: p.identifyTables},
	}
}

// briefly holds for the rest of the transaction.
func (postgres) briefly(c *Conn, query string) string {
	c.pipeline.add(fmt.Sprint("SET LOCAL lock_timeout = ", briefWait))
	return query
}

func (postgres) identifyTables(c *Conn) (tablesIdentity, error) {
	// Some hosted servers keep their identifier to themselves.
	readable, err := one[bool](c, "SELECT has_function_privilege('pg_control_system()', 'EXECUTE')")
	if err != nil {
		return tablesIdentity{}, err
	}
	server := "0"
	if readable {
		server = "(SELECT system_identifier FROM pg_control_system())"
	}
	return one[tablesIdentity](c, "SELECT (CAST(CAST(to_regclass('~counters') AS oid) AS bigint) << 30) + "+
		"CAST(CAST(to_regclass('~migrations') AS oid) AS bigint) AS tables, "+server+" AS server")
}

func (postgres) inspect(*Conn) error { return nil }

// sqlStateError is the server's answer, from pgx or lib/pq.
type sqlStateError interface {
	error
	SQLState() string
}

func (postgres) classify(err error) errorKind {
	coded, ok := err.(sqlStateError) //nolint:errorlint // findError does the unwrapping
	if !ok {
		return otherError
	}
	switch coded.SQLState() {
	case "40P01", "40001", "23505", "22012": // deadlock_detected, serialization_failure, unique_violation, and the division_by_zero of a guard
		return lostRace
	case "55P03": // lock_not_available
		return lockTimeout
	case "25006": // read_only_sql_transaction
		return readOnly
	case "42501": // insufficient_privilege
		return denied
	}
	return otherError
}
