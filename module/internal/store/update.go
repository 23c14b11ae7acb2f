package store

import (
	"cmp"
	"reflect"
	"slices"
)

// Edit is a row as it was read, and as it should be.
type Edit[T any] struct{ Was, Now *T }

// updateRows sorts the edits, and writes the columns that differ. With a guard, a row is written
// only if that column is still as it was read, and errRace says that one was not.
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
		if c.dialect == postgres {
			u.fromArrays()
		} else {
			u.byCases(c.using(""))
		}
		affected, err := c.exec(string(u.text), u.args)
		if err != nil {
			return err
		}
		if guard != nil && affected != int64(n) {
			return errRace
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

func (u *update) byCases(index string) {
	key := u.columns[0]
	keys := make([]int64, len(u.now))
	for i, row := range u.now {
		keys[i] = key.of(row).number
	}
	u.add("UPDATE ", u.table, index, " SET ")
	for i, col := range u.changed {
		u.add(comma(i), col.name, " = ")
		if col.delta {
			u.add(col.name, " + ")
		}
		u.cases(col, keys, func(i int) cell {
			v := col.of(u.now[i])
			if col.delta {
				v.number -= col.of(u.was[i]).number
			}
			return v
		})
	}
	u.add(" WHERE ", key.name, " IN (")
	u.text = appendInts(u.text, keys)
	u.add(")")
	if u.guard != nil {
		u.guardByAnyOf()
	}
}

// guardByAnyOf need not pair each row with its own old value: stamps are
// unique to a transaction, and all of these were committed before it was read,
// in the same statement, so a row changed since then has none of them.
func (u *update) guardByAnyOf() {
	old := make([]int64, len(u.was))
	for i, row := range u.was {
		old[i] = u.guard.of(row).number
	}
	u.add(" AND ", u.guard.name, " IN (", string(appendInts(nil, sortedSet(old))), ")")
}

// cases writes an expression that gives each row its value. Rows are grouped by
// value, and mostly there is only one.
func (u *update) cases(col column, keys []int64, valueOf func(int) cell) {
	first, n := valueOf(0), 1
	for n < len(keys) && valueOf(n) == first {
		n++
	}
	if n == len(keys) {
		u.value(col, first)
		return
	}
	var order []cell
	groups := map[cell][]int64{}
	for i, key := range keys {
		v := valueOf(i)
		if groups[v] == nil {
			order = append(order, v)
		}
		groups[v] = append(groups[v], key)
	}
	slices.SortStableFunc(order, func(a, b cell) int { return len(groups[b]) - len(groups[a]) })
	u.add("CASE")
	for _, v := range order[1:] {
		u.add(" WHEN ", u.columns[0].name, " IN (")
		u.text = appendInts(u.text, groups[v])
		u.add(") THEN ")
		u.value(col, v)
	}
	u.add(" ELSE ")
	u.value(col, order[0])
	u.add(" END")
}
