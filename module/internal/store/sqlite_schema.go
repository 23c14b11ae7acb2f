package store

import (
	"context"
	"fmt"
	"strings"
)

var sqliteTypes = columnTypes{integer: "INTEGER", key: "TEXT", text: "TEXT", state: "VARCHAR(20)"}

func (sqlite) create(t table) []string {
	return append([]string{t.create(sqliteTypes)}, t.createIndexes()...)
}

// extend copies the table into its new shape, since SQLite has no IF NOT EXISTS for a column.
// The natural join supplies the added columns only where the table lacks them.
func (sqlite) extend(t table, columns []columnDef, _ []index) []string {
	names := each(parseColumns(t.columns), func(col columnDef) string { return col.name })
	defaults := each(columns, func(col columnDef) string {
		if col.kind == "" || col.kind == "bool" {
			return "0 AS " + col.name
		}
		return "'' AS " + col.name
	})
	next := table{name: t.name + "_next", key: t.key, columns: t.columns}
	return append([]string{
		next.create(sqliteTypes),
		fmt.Sprintf("INSERT OR IGNORE INTO %s (%s) SELECT %[2]s FROM %s NATURAL LEFT JOIN (SELECT %s)",
			next.name, strings.Join(names, ", "), t.name, strings.Join(defaults, ", ")),
		"DROP TABLE " + t.name,
		"ALTER TABLE " + next.name + " RENAME TO " + t.name,
	}, t.createIndexes()...)
}

func (sqlite) exclusively(ctx context.Context, s *Store, fn func(*Conn) error) error {
	return s.Tx(ctx, fn)
}
