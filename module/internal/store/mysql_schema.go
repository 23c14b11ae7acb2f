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

// extend looks for the first of the columns, since MySQL has no IF NOT EXISTS for one.
func (m mysql) extend(t table, columns []columnDef, indexes []index) []string {
	additions := each(columns, mysqlTypes.define)
	for _, i := range indexes {
		additions = append(additions, m.index(t, i))
	}
	alter := "ALTER TABLE " + t.name + " ADD " + strings.Join(additions, ", ADD ")
	return []string{
		fmt.Sprintf("SET @belfry_ddl = (SELECT IF(COUNT(*) > 0, 'DO 0', '%s') FROM information_schema.columns "+
			"WHERE table_schema = DATABASE() AND table_name = '%s' AND column_name = '%s')",
			strings.ReplaceAll(alter, "'", "''"), t.name, columns[0].name),
		"PREPARE belfry_ddl FROM @belfry_ddl", "EXECUTE belfry_ddl", "DEALLOCATE PREPARE belfry_ddl", "SET @belfry_ddl = NULL",
	}
}

// exclusively takes a lock of the session's, since each DDL statement would end a transaction.
func (mysql) exclusively(ctx context.Context, s *Store, fn func(*Conn) error) error {
	const lock = "SHA2(CONCAT('belfry ', DATABASE(), ' ~'), 256)"
	return s.Read(ctx, func(c *Conn) (err error) {
		var granted int64
		if err := c.db.Raw(c.sql("SELECT GET_LOCK(" + lock + ", 50)")).Scan(&granted).Error; err != nil {
			return err
		}
		if granted != 1 {
			return errors.New("another node has been migrating the schema for 50 s; start again when it has finished")
		}
		defer func() {
			release := c.db.WithContext(context.WithoutCancel(ctx)).Exec(c.sql("DO RELEASE_LOCK(" + lock + ")"))
			err = errors.Join(err, release.Error)
		}()
		return fn(c)
	})
}
