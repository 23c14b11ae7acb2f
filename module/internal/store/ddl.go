package store

import (
	"fmt"
	"regexp"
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
	// updated tables are large, and most of their rows change after their insert.
	updated bool
}

type index struct {
	name, on string
	unique   bool
	// where makes the index partial, where the database has such indexes.
	where string
}

func (i index) kind() string {
	if i.unique {
		return "UNIQUE INDEX"
	}
	return "INDEX"
}

// columnDef is a word of a table's columns.
type columnDef struct{ name, kind string }

func parseColumns(columns string) []columnDef {
	return each(strings.Fields(columns), func(column string) columnDef {
		name, kind, _ := strings.Cut(column, ":")
		return columnDef{name, kind}
	})
}

// columnTypes are a database's types for the kinds of column. Keys and text get a binary type or collation, so that they
// compare and sort alike everywhere, and survive whatever character set the host's connections use.
type columnTypes struct{ integer, key, text, state string }

func (types columnTypes) define(col columnDef) string {
	return col.name + " " + map[string]string{
		"":        types.integer + " NOT NULL DEFAULT 0",
		"bool":    "BOOLEAN NOT NULL DEFAULT FALSE",
		"word":    "VARCHAR(20) NOT NULL DEFAULT ''",
		"state":   types.state + " NOT NULL DEFAULT ''",
		"key":     types.key + " NOT NULL DEFAULT ''",
		"nullkey": types.key,
		"text":    types.text + " NOT NULL",
	}[col.kind]
}

// create returns the CREATE TABLE, with more definitions after the primary key.
func (t table) create(types columnTypes, more ...string) string {
	parts := slices.Concat(each(parseColumns(t.columns), types.define), []string{"PRIMARY KEY (" + t.key + ")"}, more)
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (\n  %s\n)", t.name, strings.Join(parts, ",\n  "))
}

func (t table) createIndexes() []string {
	return each(t.indexes, func(i index) string {
		statement := fmt.Sprintf("CREATE %s IF NOT EXISTS %s_%s ON %[2]s (%[4]s)", i.kind(), t.name, i.name, i.on)
		if i.where != "" {
			statement += " WHERE " + i.where
		}
		return statement
	})
}

func (s *Store) create(t table) []string {
	t.name = s.prefix + t.name
	return s.dialect.create(t)
}

// alteration is what a migration does to a table.
type alteration struct {
	// table is as it was before.
	table table
	// renames are words of the form old>new. Indexes keep their names, since SQLite would have to build them anew.
	renames string
	// columns and indexes are added.
	columns string
	indexes []index
}

// rename is a column's former name, and the column as it will be.
type rename struct {
	from string
	to   columnDef
}

func (a alteration) renamed() []rename {
	columns := parseColumns(a.table.columns)
	return each(strings.Fields(a.renames), func(word string) rename {
		from, to, _ := strings.Cut(word, ">")
		n := slices.IndexFunc(columns, func(col columnDef) bool { return col.name == from })
		return rename{from, columnDef{to, columns[n].kind}}
	})
}

// result returns the table as it will be.
func (a alteration) result() table {
	t := a.table
	t.indexes = slices.Concat(t.indexes, a.indexes)
	for _, r := range a.renamed() {
		name := regexp.MustCompile(`\b` + r.from + `\b`)
		t.key = name.ReplaceAllString(t.key, r.to.name)
		t.columns = name.ReplaceAllString(t.columns, r.to.name)
		for n, i := range t.indexes {
			t.indexes[n].on = name.ReplaceAllString(i.on, r.to.name)
		}
	}
	t.columns += " " + a.columns
	return t
}

// standard returns an alteration's statements for a database that migrates in a transaction. They touch no row.
func (a alteration) standard(types columnTypes) (statements []string) {
	alter := "ALTER TABLE " + a.table.name
	for _, r := range a.renamed() {
		statements = append(statements, alter+" RENAME COLUMN "+r.from+" TO "+r.to.name)
	}
	for _, col := range parseColumns(a.columns) {
		addition := alter + " ADD COLUMN " + types.define(col)
		if col.kind == "text" {
			addition += " DEFAULT ''"
		}
		statements = append(statements, addition)
	}
	return append(statements, table{name: a.table.name, indexes: a.indexes}.createIndexes()...)
}

func (s *Store) alter(a alteration) []string {
	a.table.name = s.prefix + a.table.name
	return s.dialect.alter(a)
}
