package store

import (
	"fmt"
	"slices"
	"strings"
)

type table struct {
	name, key string
	// columns are integers unless a kind follows a colon. PostgreSQL is quicker to reach those that come before any text.
	columns string
	indexes []index
	// busy tables are small and rewritten all the time.
	busy bool
}

type index struct {
	name, on string
	unique   bool
	// where makes the index partial, except on MySQL.
	where string
}

func (i index) kind() string {
	if i.unique {
		return "UNIQUE INDEX"
	}
	return "INDEX"
}

func (i index) inMySQL(table string) string {
	return fmt.Sprintf("%s %s_%s (%s)", i.kind(), table, i.name, i.on)
}

// columnType gives text a binary type or collation, so that it compares and
// sorts alike everywhere, and survives whatever character set the host's
// connections use.
func (d dialect) columnType(kind string) string {
	short, long := "TEXT", "TEXT"
	switch d {
	case mysql:
		short, long = "VARBINARY(400)", "MEDIUMBLOB"
	case postgres:
		short = `TEXT COLLATE "C"`
	}
	switch kind {
	case "bool":
		return "BOOLEAN NOT NULL DEFAULT FALSE"
	case "word":
		return "VARCHAR(20) NOT NULL DEFAULT ''"
	case "state":
		if d == mysql { // a row that keeps its size is updated in place, at half the cost
			return "CHAR(12) NOT NULL DEFAULT ''"
		}
		return d.columnType("word")
	case "key":
		return short + " NOT NULL DEFAULT ''"
	case "nullkey":
		return short
	case "text":
		return long + " NOT NULL"
	}
	if d == sqlite {
		return "INTEGER NOT NULL DEFAULT 0"
	}
	return "BIGINT NOT NULL DEFAULT 0"
}

func (s *Store) create(t table) []string {
	name := s.prefix + t.name
	var parts, after []string
	for column := range strings.FieldsSeq(t.columns) {
		column, kind, _ := strings.Cut(column, ":")
		parts = append(parts, column+" "+s.dialect.columnType(kind))
	}
	parts = append(parts, "PRIMARY KEY ("+t.key+")")
	for _, i := range t.indexes {
		if s.dialect == mysql {
			parts = append(parts, i.inMySQL(name))
			continue
		}
		statement := fmt.Sprintf("CREATE %s IF NOT EXISTS %s_%s ON %s (%s)", i.kind(), name, i.name, name, i.on)
		if i.where != "" {
			statement += " WHERE " + i.where
		}
		after = append(after, statement)
	}
	var options string
	switch {
	case s.dialect == mysql:
		options = " ENGINE=InnoDB ROW_FORMAT=DYNAMIC"
	case s.dialect == postgres && t.busy:
		options = " WITH (fillfactor = 50, autovacuum_vacuum_cost_delay = 0)"
	case s.dialect == postgres && t.name == "runs":
		// A row that has room for its next version on its page is updated without touching an index.
		options = " WITH (fillfactor = 50)"
	}
	create := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (\n  %s\n)%s", name, strings.Join(parts, ",\n  "), options)
	return append([]string{create}, after...)
}

// extend adds columns and indexes to a table, in statements that survive being run twice.
// Only PostgreSQL has IF NOT EXISTS for a column.
func (s *Store) extend(t table, columns string, indexes ...index) (statements []string) {
	name := s.prefix + t.name
	t.columns += " " + columns
	t.indexes = slices.Concat(t.indexes, indexes)
	if s.dialect == sqlite {
		return s.rebuild(t, columns)
	}
	var additions []string
	for column := range strings.FieldsSeq(columns) {
		column, kind, _ := strings.Cut(column, ":")
		addition := column + " " + s.dialect.columnType(kind)
		if s.dialect == postgres && kind == "text" {
			addition += " DEFAULT ''"
		}
		additions = append(additions, addition)
	}
	if s.dialect == postgres {
		alter := "ALTER TABLE " + name + " ADD COLUMN IF NOT EXISTS " + strings.Join(additions, ", ADD COLUMN IF NOT EXISTS ")
		return append([]string{alter}, s.create(t)[1:]...)
	}
	for _, i := range indexes {
		additions = append(additions, i.inMySQL(name))
	}
	alter := "ALTER TABLE " + name + " ADD " + strings.Join(additions, ", ADD ")
	return []string{
		fmt.Sprintf("SET @belfry_ddl = (SELECT IF(COUNT(*) > 0, 'DO 0', '%s') FROM information_schema.columns "+
			"WHERE table_schema = DATABASE() AND table_name = '%s' AND column_name = '%s')",
			strings.ReplaceAll(alter, "'", "''"), name, columnNames(columns)[0]),
		"PREPARE belfry_ddl FROM @belfry_ddl", "EXECUTE belfry_ddl", "DEALLOCATE PREPARE belfry_ddl", "SET @belfry_ddl = NULL",
	}
}

// rebuild copies an SQLite table into its new shape. The natural join supplies the added columns only where the table lacks them.
func (s *Store) rebuild(t table, added string) []string {
	name, all := s.prefix+t.name, strings.Join(columnNames(t.columns), ", ")
	var defaults []string
	for column := range strings.FieldsSeq(added) {
		column, kind, _ := strings.Cut(column, ":")
		zero := "''"
		if kind == "" || kind == "bool" {
			zero = "0"
		}
		defaults = append(defaults, zero+" AS "+column)
	}
	return slices.Concat(
		s.create(table{name: t.name + "_next", key: t.key, columns: t.columns}),
		[]string{
			fmt.Sprintf("INSERT OR IGNORE INTO %s_next (%s) SELECT %[2]s FROM %[1]s NATURAL LEFT JOIN (SELECT %[3]s)", name, all, strings.Join(defaults, ", ")),
			"DROP TABLE " + name,
			fmt.Sprintf("ALTER TABLE %s_next RENAME TO %[1]s", name),
		},
		s.create(t)[1:],
	)
}

func columnNames(columns string) []string {
	return each(strings.Fields(columns), func(column string) string {
		name, _, _ := strings.Cut(column, ":")
		return name
	})
}
