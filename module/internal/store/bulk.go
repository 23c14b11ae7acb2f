package store

import (
	"database/sql"
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm/schema"
)

// This file writes many rows in one statement. GORM has no multi-row update
// with a value for each row, and its multi-row insert has a different text for
// each length, which PostgreSQL's driver would prepare and keep on the host's
// connections by the hundred.

// layout maps a row type's fields to its table's columns. The first is the key.
type layout struct {
	table   string
	columns []column
}

type column struct {
	name  string
	field int
	kind  reflect.Kind
	// delta columns are updated by their difference, which many rows have in common.
	delta bool
}

func layoutOf[T any](table string) *layout { return &layout{table, columnsOf(reflect.TypeFor[T]())} }

func columnsOf(row reflect.Type) (columns []column) {
	for f := range row.Fields() {
		columns = append(columns, column{
			name: schema.NamingStrategy{}.ColumnName("", f.Name), field: f.Index[0],
			kind: f.Type.Kind(), delta: f.Tag.Get("bulk") == "delta",
		})
	}
	return columns
}

// cell is a column's value in a comparable form.
type cell struct {
	number int64
	text   string
	null   bool
}

func (col column) of(row reflect.Value) cell {
	field := row.Field(col.field)
	switch col.kind {
	case reflect.Int64:
		return cell{number: field.Int()}
	case reflect.String:
		return cell{text: field.String()}
	case reflect.Bool:
		if field.Bool() {
			return cell{number: 1}
		}
		return cell{}
	default:
		value, _ := reflect.TypeAssert[sql.NullString](field)
		return cell{text: value.String, null: !value.Valid}
	}
}

// statement collects SQL and its arguments.
type statement struct {
	text []byte
	args []any
	// rows, unless it is zero, is how many it must change. Fewer mean that another transaction came first.
	rows int64
}

func (s *statement) add(parts ...string) {
	for _, part := range parts {
		s.text = append(s.text, part...)
	}
}

func comma(i int) string {
	if i == 0 {
		return ""
	}
	return ","
}

func names(columns []column) string {
	var list []string
	for _, col := range columns {
		list = append(list, col.name)
	}
	return strings.Join(list, ",")
}

func (c *Conn) exec(s *statement) error {
	ctx, text := c.db.Statement.Context, string(s.text)
	if err := c.checkPacket(text, s.args); err != nil {
		return err
	}
	if c.pipeline != nil && c.pipeline.holdsWrites {
		return c.pipeline.hold(ctx, text, s.args)
	}
	result, err := c.db.Statement.ConnPool.ExecContext(ctx, text, s.args...)
	if err != nil || s.rows == 0 {
		return err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed != s.rows {
		return ErrRace
	}
	return err
}

// A statement stays well below every database's limits on packets and placeholders.
const (
	rowsPerStatement  = 900
	bytesPerStatement = 1 << 20
	// bytesPerCell is the most that a value takes beside its text.
	bytesPerCell = 20
)

// chunk returns how many of the rows fit in one statement. Escapes may double their text.
func (c *Conn) chunk(l *layout, rows []reflect.Value) int {
	size, limit := 0, min(bytesPerStatement, c.packetLimit()/4)
	for n, row := range rows {
		size += bytesPerCell * len(l.columns)
		for _, col := range l.columns {
			if col.kind == reflect.String {
				size += row.Field(col.field).Len()
			}
		}
		if n == rowsPerStatement || n > 0 && size > limit {
			return n
		}
	}
	return len(rows)
}

func valuesOf[T any](rows []*T) []reflect.Value {
	values := make([]reflect.Value, len(rows))
	for i, row := range rows {
		values[i] = reflect.ValueOf(row).Elem()
	}
	return values
}

func insertRows[T any](c *Conn, l *layout, all []*T) error {
	for rest := valuesOf(all); len(rest) > 0; {
		rows := rest[:c.chunk(l, rest)]
		rest = rest[len(rows):]
		// Numbers default to zero, and most are.
		columns := slices.DeleteFunc(slices.Clone(l.columns), func(col column) bool {
			number := col.kind == reflect.Int64 || col.kind == reflect.Bool
			return number && !slices.ContainsFunc(rows, func(row reflect.Value) bool { return col.of(row).number != 0 })
		})
		var s statement
		s.add("INSERT INTO ", l.table, " (", names(columns), ") ")
		c.traits.batcher.insert(&s, columns, rows)
		if err := c.exec(&s); err != nil {
			return err
		}
	}
	return nil
}
