package sim

// journal has the writes that may be undone, oldest first. So a snapshot costs nothing, and a rollback only as much as it takes back.
type journal struct{ writes []write }

// write is a change of one row.
type write interface {
	undo()
	redo()
	row() rowID
}

// rowID names a row by its table and its key.
type rowID struct{ table, key any }

func (j *journal) undoTo(length int) {
	for n := len(j.writes) - 1; n >= length; n-- {
		j.writes[n].undo()
	}
	j.forget(length)
}

// forget makes the writes from a position on final.
func (j *journal) forget(from int) {
	clear(j.writes[from:])
	j.writes = j.writes[:from]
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

func (t *table[K, Row]) row(key K) rowID { return rowID{t, key} }

// put stores a copy of a row.
func (t *table[K, Row]) put(key K, row Row) { t.write(key, &row) }

func (t *table[K, Row]) remove(key K) { t.write(key, nil) }

func (t *table[K, Row]) write(key K, row *Row) {
	w := &tableWrite[K, Row]{t, key, t.rows[key], row}
	t.journal.writes = append(t.journal.writes, w)
	w.redo()
}

type tableWrite[K comparable, Row any] struct {
	table    *table[K, Row]
	key      K
	was, now *Row
}

func (w *tableWrite[K, Row]) undo()      { w.table.replace(w.key, w.was) }
func (w *tableWrite[K, Row]) redo()      { w.table.replace(w.key, w.now) }
func (w *tableWrite[K, Row]) row() rowID { return w.table.row(w.key) }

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
