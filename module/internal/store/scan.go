package store

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// all returns a query's rows as structs, pointers to structs or single values.
// GORM's own scanner took a third of a node's time for a firing.
func all[T any](c *Conn, query string, args ...any) (values []T, err error) {
	rows, err := c.db.Raw(c.sql(query), args...).Rows()
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var value T
	row, byPointer := reflect.ValueOf(&value).Elem(), reflect.TypeFor[T]().Kind() == reflect.Pointer
	if byPointer {
		row = reflect.New(row.Type().Elem()).Elem()
	}
	names, err := rows.Columns()
	targets := c.targetsIn(row, names)
	if err == nil && !slices.ContainsFunc(targets, func(target any) bool { return target.(*field).IsValid() }) {
		err = fmt.Errorf("none of the columns %q belongs to a %s", names, row.Type())
	}
	for ; err == nil && rows.Next(); values = append(values, value) {
		err = rows.Scan(targets...)
		if byPointer {
			own := reflect.New(row.Type())
			own.Elem().Set(row)
			value, _ = reflect.TypeAssert[T](own)
		}
	}
	if err == nil {
		err = rows.Err()
	}
	if err != nil {
		return nil, err
	}
	return values, nil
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
