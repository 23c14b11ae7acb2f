package store

import (
	"cmp"
	"reflect"
	"slices"
)

// Edit is a row as it was read, and as it should be.
type Edit[T any] struct{ Was, Now *T }

// updateRows sorts the edits, and writes the columns that differ. With a guard, a row is written
// only if that column is still as it was read, and ErrRace says that one was not.
func updateRows[T any](c *Conn, l *layout, edits []Edit[T], guard *column) error {
	return writeEdits(c, l, edits, guard, (*update).differs)
}

// overwriteRows is updateRows for all columns, whether they differ or not.
func overwriteRows[T any](c *Conn, l *layout, edits []Edit[T]) error {
	return writeEdits(c, l, edits, nil, func(*update, column) bool { return true })
}

func writeEdits[T any](c *Conn, l *layout, edits []Edit[T], guard *column, wanted func(*update, column) bool) error {
	keyOf := func(e Edit[T]) int64 { return reflect.ValueOf(e.Now).Elem().Field(0).Int() }
	slices.SortFunc(edits, func(a, b Edit[T]) int { return cmp.Compare(keyOf(a), keyOf(b)) })
	allWas, allNow := make([]reflect.Value, len(edits)), make([]reflect.Value, len(edits))
	for i, e := range edits {
		allWas[i], allNow[i] = reflect.ValueOf(e.Was).Elem(), reflect.ValueOf(e.Now).Elem()
	}
	for len(allNow) > 0 {
		n := c.chunk(l, allNow)
		u := update{layout: l, was: allWas[:n], now: allNow[:n], guard: guard}
		allWas, allNow = allWas[n:], allNow[n:]
		for _, col := range l.columns[1:] {
			if wanted(&u, col) {
				u.changed = append(u.changed, col)
			}
		}
		if len(u.changed) == 0 {
			continue
		}
		c.traits.batcher.update(&u, c.using(""))
		if err := c.exec(&u.statement); err != nil {
			return err
		}
	}
	return nil
}

type update struct {
	statement
	*layout
	was, now []reflect.Value
	changed  []column
	guard    *column
}

func (u *update) differs(col column) bool {
	for i := range u.now {
		if col.of(u.was[i]) != col.of(u.now[i]) {
			return true
		}
	}
	return false
}

func (l *layout) column(name string) *column {
	return &l.columns[slices.IndexFunc(l.columns, func(col column) bool { return col.name == name })]
}
