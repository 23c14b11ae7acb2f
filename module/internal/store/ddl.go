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

// extend adds columns and indexes to a table.
func (s *Store) extend(t table, columns string, indexes ...index) []string {
	t.name = s.prefix + t.name
	t.columns += " " + columns
	t.indexes = slices.Concat(t.indexes, indexes)
	return s.dialect.extend(t, parseColumns(columns), indexes)
}
