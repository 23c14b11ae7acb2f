package store

import (
	"encoding/hex"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A batcher puts many keys or rows into one statement.
type batcher interface {
	// in returns a condition that column is one of ids.
	in(column string, ids []int64) condition
	// forIDs returns the queries for [allEach].
	forIDs(query condition, ids []int64) []condition
	// forNames returns the query for [allNamed].
	forNames(query condition, names []string) condition
	// union runs a query once for each id, which takes the place of "{id}".
	union(query string, ids []int64) condition
	// unionOfFirst is union for a query of the column id, in which each id's own limit takes the place of "{limit}".
	unionOfFirst(query string, ids, limits []int64) condition
	// insert adds the rows to an INSERT that has named its columns.
	insert(s *statement, columns []column, rows []reflect.Value)
	// update writes the whole statement.
	update(u *update, byPrimaryKey string)
}

// listBatcher needs only standard SQL. It writes numbers into the text, so that most statements need no preparing.
type listBatcher struct {
	// hexBytes is the length up to which any text is written too, in hexadecimal. That needs columns that hold bytes.
	hexBytes int
}

func (listBatcher) in(column string, ids []int64) condition {
	return condition{text: column + " IN (" + string(appendInts(nil, ids)) + ")"}
}

func (b listBatcher) forIDs(query condition, ids []int64) []condition {
	return splitByIDs(b, query, ids)
}

func (listBatcher) forNames(query condition, names []string) condition {
	return condition{query.text, append(slices.Clone(query.args), names)}
}

func (listBatcher) union(query string, ids []int64) condition {
	parts := each(ids, func(id int64) string { return "SELECT * FROM (" + fill(query, "{id}", id) + ") AS r" })
	return condition{text: strings.Join(parts, " UNION ALL ")}
}

func (listBatcher) unionOfFirst(query string, ids, limits []int64) condition {
	parts := make([]string, len(ids))
	for i, id := range ids {
		parts[i] = "SELECT id FROM (" + fill(fill(query, "{id}", id), "{limit}", limits[i]) + ") AS r"
	}
	return condition{text: strings.Join(parts, " UNION ALL ")}
}

func fill(query, placeholder string, n int64) string {
	return strings.Replace(query, placeholder, strconv.FormatInt(n, 10), 1)
}

func (b listBatcher) insert(s *statement, columns []column, rows []reflect.Value) {
	s.add("VALUES ")
	for i, row := range rows {
		s.add(comma(i), "(")
		for j, col := range columns {
			s.add(comma(j))
			b.value(s, col, col.of(row))
		}
		s.add(")")
	}
}

// value passes as an argument only what it cannot safely write.
func (b listBatcher) value(s *statement, col column, v cell) {
	switch {
	case v.null:
		s.add("NULL")
	case col.kind == reflect.Int64 || col.kind == reflect.Bool:
		s.text = strconv.AppendInt(s.text, v.number, 10)
	case isWord(v.text):
		s.add("'", v.text, "'")
	case len(v.text) <= b.hexBytes:
		s.add("x'", hex.EncodeToString([]byte(v.text)), "'")
	default:
		s.add("?")
		s.args = append(s.args, v.text)
	}
}

// isWord reports whether text needs no escaping in any SQL mode. Most rows hold
// nothing else, and a statement without arguments saves two round trips.
func isWord(text string) bool {
	for _, b := range []byte(text) {
		letter := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
		if !letter && strings.IndexByte("_-.,:/ ", b) < 0 {
			return false
		}
	}
	return true
}

func (b listBatcher) update(u *update, byPrimaryKey string) {
	key := u.columns[0]
	keys := make([]int64, len(u.now))
	for i, row := range u.now {
		keys[i] = key.of(row).number
	}
	u.add("UPDATE ", u.table, byPrimaryKey, " SET ")
	for i, col := range u.changed {
		u.add(comma(i), col.name, " = ")
		if col.delta {
			u.add(col.name, " + ")
		}
		b.cases(u, col, keys, func(i int) cell {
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
	u.rows = int64(len(u.was))
	old := make([]int64, len(u.was))
	for i, row := range u.was {
		old[i] = u.guard.of(row).number
	}
	u.add(" AND ", u.guard.name, " IN (", string(appendInts(nil, sortedSet(old))), ")")
}

// cases writes an expression that gives each row its value. Rows are grouped by
// value, and mostly there is only one.
func (b listBatcher) cases(u *update, col column, keys []int64, valueOf func(int) cell) {
	first, n := valueOf(0), 1
	for n < len(keys) && valueOf(n) == first {
		n++
	}
	if n == len(keys) {
		b.value(&u.statement, col, first)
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
		b.value(&u.statement, col, v)
	}
	u.add(" ELSE ")
	b.value(&u.statement, col, order[0])
	u.add(" END")
}
