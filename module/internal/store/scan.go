package store

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// rows is what database/sql and pgx have in common.
type rows interface {
	Next() bool
	Scan(targets ...any) error
	Err() error
}

// A rowReader is given the names of a query's columns, and its rows.
type rowReader func(names []string, rows rows) error

func (c *Conn) query(text string, args []any, read rowReader) error {
	text, args = c.inlineNumbers(text, args)
	query := c.db.Raw(c.sql(text), args...)
	if c.pipeline != nil && c.pipeline.batches && len(c.pipeline.waiting) > 0 {
		return c.pipeline.query(query.Statement.Context, condition{query.Statement.SQL.String(), query.Statement.Vars}, read)
	}
	rows, err := query.Rows()
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	return read(names, rows)
}

// all returns a query's rows as structs, pointers to structs or single values.
// GORM's own scanner took a third of a node's time for a firing.
func all[T any](c *Conn, query string, args ...any) (values []T, _ error) {
	err := c.query(query, args, func(names []string, rows rows) (err error) {
		values, err = scan[T](c.Store, names, rows)
		return err
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

func scan[T any](s *Store, names []string, rows rows) (values []T, _ error) {
	var value T
	row, byPointer := reflect.ValueOf(&value).Elem(), reflect.TypeFor[T]().Kind() == reflect.Pointer
	if byPointer {
		row = reflect.New(row.Type().Elem()).Elem()
	}
	targets := s.targetsIn(row, names)
	if !slices.ContainsFunc(targets, func(target any) bool { return target.(*field).IsValid() }) {
		return nil, fmt.Errorf("none of the columns %q belongs to a %s", names, row.Type())
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		if byPointer {
			own := reflect.New(row.Type())
			own.Elem().Set(row)
			value, _ = reflect.TypeAssert[T](own)
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// one returns the first row, or the zero value if there is none.
func one[T any](c *Conn, query string, args ...any) (row T, err error) {
	rows, err := all[T](c, query, args...)
	if len(rows) > 0 {
		row = rows[0]
	}
	return row, err
}

// numberOfID is a row of a query that finds one number for each id.
type numberOfID struct{ ID, Number int64 }

func numbersByID(rows []numberOfID, err error) (map[int64]int64, error) {
	numbers := make(map[int64]int64, len(rows))
	for _, row := range rows {
		numbers[row.ID] = row.Number
	}
	return numbers, err
}

// targetsIn returns where each column goes.
func (s *Store) targetsIn(row reflect.Value, names []string) []any {
	if row.Kind() != reflect.Struct {
		return []any{&field{row}}
	}
	known, ok := s.columns.Load(row.Type())
	if !ok {
		known, _ = s.columns.LoadOrStore(row.Type(), columnsOf(row.Type()))
	}
	columns, targets := known.([]column), make([]any, len(names))
	for i, name := range names {
		var target field // a later version may have added columns
		if n := slices.IndexFunc(columns, func(col column) bool { return col.name == name }); n >= 0 {
			target.Value = row.Field(columns[n].field)
		}
		targets[i] = &target
	}
	return targets
}

// field takes a column's value in whichever form the driver gives it.
type field struct{ reflect.Value }

func (f *field) Scan(source any) error {
	if !f.IsValid() {
		return nil
	}
	if f.Kind() == reflect.Struct {
		return f.Addr().Interface().(sql.Scanner).Scan(source)
	}
	switch value := source.(type) {
	case int64:
		f.setNumber(value)
	case []byte:
		return f.setText(string(value))
	case string:
		return f.setText(value)
	case bool:
		f.SetBool(value)
	case uint64:
		f.setNumber(int64(value))
	case nil:
		f.SetZero()
	default:
		return fmt.Errorf("cannot read a %T", source)
	}
	return nil
}

func (f *field) setNumber(number int64) {
	if f.Kind() == reflect.Bool {
		f.SetBool(number != 0)
	} else {
		f.SetInt(number)
	}
}

func (f *field) setText(text string) error {
	if f.Kind() == reflect.String {
		f.SetString(text)
		return nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	f.setNumber(number)
	return err
}
