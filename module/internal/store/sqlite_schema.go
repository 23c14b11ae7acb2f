package store

import (
	"context"
	"slices"
	"strings"
)

var sqliteTypes = columnTypes{integer: "INTEGER", key: "TEXT", text: "TEXT", state: "VARCHAR(20)"}

func (sqlite) create(t table) []string {
	return append([]string{t.create(sqliteTypes)}, t.createIndexes()...)
}

func (sqlite) alter(a alteration) []string { return a.standard(sqliteTypes) }

func (sqlite) script(s *Store, version int, m migration) []string {
	copying := &Store{dialect: copyingSQLite{}, traits: s.traits, prefix: s.prefix}
	return slices.Concat([]string{"SAVEPOINT belfry"}, copying.statementsOf(version, m), []string{"RELEASE belfry"})
}

// copyingSQLite is for a script. That must survive being run twice, and SQLite has no condition for an ALTER.
type copyingSQLite struct{ sqlite }

// alter copies the table into its new shape, by the order of its columns. The natural join supplies those that the table lacks.
func (copyingSQLite) alter(a alteration) []string {
	t := a.result()
	source := t.name
	defaults := each(parseColumns(a.columns), func(col columnDef) string {
		if col.kind == "" || col.kind == "bool" {
			return "0 AS " + col.name
		}
		return "'' AS " + col.name
	})
	if len(defaults) > 0 {
		source += " NATURAL LEFT JOIN (SELECT " + strings.Join(defaults, ", ") + ")"
	}
	next := table{name: t.name + "_copy", key: t.key, columns: t.columns}
	return append([]string{
		next.create(sqliteTypes),
		"INSERT INTO " + next.name + " SELECT * FROM " + source,
		"DROP TABLE " + t.name,
		"ALTER TABLE " + next.name + " RENAME TO " + t.name,
	}, t.createIndexes()...)
}

func (sqlite) exclusively(ctx context.Context, s *Store, fn func(*Conn) error) error {
	return s.Tx(ctx, fn)
}
