package sim

// journal has what undoes each write, oldest first. So a snapshot costs nothing, and a rollback only as much as it takes back.
type journal struct{ undo []func() }

func (j *journal) undoTo(length int) {
	for n := len(j.undo) - 1; n >= length; n-- {
		j.undo[n]()
	}
	clear(j.undo[length:])
	j.undo = j.undo[:length]
}

// table has rows by their primary key. A stored row is replaced and never changed, so readers can keep it.
type table[K comparable, Row any] struct {
	rows    map[K]*Row
	journal *journal
	// index, if set, adds a row to the table's indexes or removes it.
	index func(row *Row, present bool)
}

func newTable[K comparable, Row any](j *journal, index func(row *Row, present bool)) table[K, Row] {
	return table[K, Row]{rows: map[K]*Row{}, journal: j, index: index}
}

// put stores a copy of a row.
func (t *table[K, Row]) put(key K, row Row) { t.write(key, &row) }

func (t *table[K, Row]) remove(key K) { t.write(key, nil) }

func (t *table[K, Row]) write(key K, row *Row) {
	was := t.rows[key]
	t.journal.undo = append(t.journal.undo, func() { t.replace(key, was) })
	t.replace(key, row)
}

func (t *table[K, Row]) replace(key K, row *Row) {
	was := t.rows[key]
	if was != nil && t.index != nil {
		t.index(was, false)
	}
	if row == nil {
		delete(t.rows, key)
		return
	}
	t.rows[key] = row
	if t.index != nil {
		t.index(row, true)
	}
}
