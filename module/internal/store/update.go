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
			for i := range n {
				if col.of(u.was[i]) != col.of(u.now[i]) {
					u.changed = append(u.changed, col)
					break
				}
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
