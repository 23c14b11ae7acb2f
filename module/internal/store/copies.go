package store

// Only PostgreSQL can tell for sure that its tables have been loaded from a dump. A row there shows which transaction
// wrote it, and tables and servers have numbers. A dump keeps none of these. Replicas, VACUUM FULL and pg_upgrade keep
// the first. What else rewrites rows, such as pg_repack, keeps the other two.
//
// MySQL's table ids and creation times also change with OPTIMIZE TABLE and on a replica, and SQLite has nothing of the kind.
const (
	writtenBy Counter = "written_by"
	tableIDs  Counter = "table_ids"
	serverID  Counter = "server_id"
)

// rewritten is an expression that is 0 if the row of writtenBy is the one that AdoptTables wrote, and otherwise 1.
func (c *Conn) rewritten() string {
	if c.dialect != postgres {
		return "0"
	}
	return "(SELECT 1 - COUNT(*) FROM ~counters WHERE name = '" + string(writtenBy) + "' AND CAST(value AS text) = CAST(xmin AS text))"
}

type tablesIdentity struct{ Tables, Server int64 }

func (c *Conn) tablesIdentity() (tablesIdentity, error) {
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

// TablesAreNew reports whether the tables are certainly a copy of those that AdoptTables was last called on.
// It locks what it has read until the transaction ends.
func (c *Conn) TablesAreNew() (bool, error) {
	if c.dialect != postgres {
		return false, nil
	}
	tables, err := c.TakeIDs(tableIDs, 0)
	if err != nil || tables == 0 {
		return false, err
	}
	rewritten, err := one[int64](c, "SELECT "+c.rewritten())
	if err != nil || rewritten == 0 {
		return false, err
	}
	server, err := c.Count(serverID)
	if err != nil {
		return false, err
	}
	now, err := c.tablesIdentity()
	return now.Tables != tables || now.Server != server, err
}

// AdoptTables records that these tables are the ones in use.
func (c *Conn) AdoptTables() error {
	if c.dialect != postgres {
		return nil
	}
	now, err := c.tablesIdentity()
	if err != nil {
		return err
	}
	transaction, err := one[int64](c, "SELECT txid_current() % 4294967296")
	if err != nil {
		return err
	}
	return c.SetCounts(map[Counter]int64{tableIDs: now.Tables, serverID: now.Server, writtenBy: transaction, HeldFloor: 0})
}
