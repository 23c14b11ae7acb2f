package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

var mysqlTypes = columnTypes{
	integer: "BIGINT", key: "VARBINARY(400)", text: "MEDIUMBLOB",
	// A row that keeps its size is updated in place, at half the cost.
	state: "CHAR(12)",
}

// index is as it stands inside a table's definition. MySQL has no partial ones.
func (mysql) index(t table, i index) string {
	return fmt.Sprintf("%s %s_%s (%s)", i.kind(), t.name, i.name, i.on)
}

func (m mysql) create(t table) []string {
	indexes := each(t.indexes, func(i index) string { return m.index(t, i) })
	return []string{t.create(mysqlTypes, indexes...) + " ENGINE=InnoDB ROW_FORMAT=DYNAMIC"}
}

// alter renames and adds in separate statements. Together they would rebuild the table on MySQL before 8.0.28.
func (m mysql) alter(a alteration) (statements []string) {
	t := a.table
	if renames := a.renamed(); len(renames) > 0 {
		changes := each(renames, func(r rename) string { return "CHANGE " + r.from + " " + mysqlTypes.define(r.to) })
		statements = m.alterIf(t, renames[0].from, 1, changes)
	}
	if columns := parseColumns(a.columns); len(columns) > 0 {
		additions := each(columns, func(col columnDef) string { return "ADD " + mysqlTypes.define(col) })
		for _, i := range a.indexes {
			additions = append(additions, "ADD "+m.index(t, i))
		}
		statements = append(statements, m.alterIf(t, columns[0].name, 0, additions)...)
	}
	return statements
}

// alterIf alters a table if it has so many columns of a name, since MySQL has no IF EXISTS for a column.
func (mysql) alterIf(t table, column string, count int, clauses []string) []string {
	alter := "ALTER TABLE " + t.name + " " + strings.Join(clauses, ", ")
	return []string{
		fmt.Sprintf("SET @belfry_ddl = (SELECT IF(COUNT(*) = %d, '%s', 'DO 0') FROM information_schema.columns "+
			"WHERE table_schema = DATABASE() AND table_name = '%s' AND column_name = '%s')",
			count, strings.ReplaceAll(alter, "'", "''"), t.name, column),
		"PREPARE belfry_ddl FROM @belfry_ddl", "EXECUTE belfry_ddl", "DEALLOCATE PREPARE belfry_ddl", "SET @belfry_ddl = NULL",
	}
}

func (mysql) script(s *Store, version int, m migration) []string { return s.statementsOf(version, m) }

// exclusively takes a lock of the session's, since each DDL statement would end a transaction.
func (mysql) exclusively(ctx context.Context, s *Store, fn func(*Conn) error) error {
	const lock = "SHA2(CONCAT('belfry ', DATABASE(), ' ~'), 256)"
	return s.Read(ctx, func(c *Conn) (err error) {
		for granted := false; !granted; {
			// Short waits, which a driver's or a proxy's limit on a read does not cut off.
			granted, err = one[bool](c, "SELECT GET_LOCK("+lock+", 5)")
			if err != nil {
				return err
			}
		}
		defer func() {
			release := c.db.WithContext(context.WithoutCancel(ctx)).Exec(c.sql("DO RELEASE_LOCK(" + lock + ")"))
			err = errors.Join(err, release.Error)
		}()
		return fn(c)
	})
}
