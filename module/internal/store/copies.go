package store

// A dumpDetector tells for sure that the tables have been loaded from a dump. Few databases have one:
// MySQL's table ids and creation times also change with OPTIMIZE TABLE and on a replica, and SQLite has nothing of the kind.
type dumpDetector struct {
	// rowWriter is an expression for the transaction that wrote a row, and thisWriter for the current one.
	rowWriter, thisWriter string
	identify              func(*Conn) (tablesIdentity, error)
}

type tablesIdentity struct{ Tables, Server int64 }

const (
	writtenBy Counter = "written_by"
	tableIDs  Counter = "table_ids"
	serverID  Counter = "server_id"
)

// rewritten is an expression that is 0 if the row of writtenBy is the one that AdoptTables wrote, and otherwise 1.
func (c *Conn) rewritten() string {
	if c.traits.dumps == nil {
		return "0"
	}
	return "(SELECT 1 - COUNT(*) FROM ~counters WHERE name = '" + string(writtenBy) + "' AND CAST(value AS text) = CAST(" + c.traits.dumps.rowWriter + " AS text))"
}

// TablesAreNew reports whether the tables are certainly a copy of those that AdoptTables was last called on.
// It locks what it has read until the transaction ends.
func (c *Conn) TablesAreNew() (bool, error) {
	if c.traits.dumps == nil {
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
	now, err := c.traits.dumps.identify(c)
	return now.Tables != tables || now.Server != server, err
}

// AdoptTables records that these tables are the ones in use.
func (c *Conn) AdoptTables() error {
	if c.traits.dumps == nil {
		return nil
	}
	now, err := c.traits.dumps.identify(c)
	if err != nil {
		return err
	}
	transaction, err := one[int64](c, "SELECT "+c.traits.dumps.thisWriter)
	if err != nil {
		return err
	}
	return c.SetCounts(map[Counter]int64{tableIDs: now.Tables, serverID: now.Server, writtenBy: transaction, HeldFloor: 0})
}
