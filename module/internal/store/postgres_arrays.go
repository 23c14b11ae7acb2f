package store

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// arrayBatcher passes each list as one array, so that a statement's text is the same for any number of rows.
// PostgreSQL's driver then prepares and caches one statement, not one for each length.
type arrayBatcher struct{}

func (arrayBatcher) in(column string, ids []int64) condition {
	return condition{column + " = ANY(CAST(? AS bigint[]))", []any{intArray(ids)}}
}

// lateral runs a query for each w.key in an array. Given a condition with ANY on the second column of an index,
// a planner with stale statistics reads all that the first column allows, and compares each row with each key.
func lateral(query string, args []any, array, elem string) condition {
	return condition{
		"SELECT r.* FROM unnest(CAST(? AS " + elem + "[])) AS w (key), LATERAL (" + query + " OFFSET 0) AS r",
		append([]any{array}, args...),
	}
}

func (arrayBatcher) forIDs(query condition, ids []int64) []condition {
	forOne := strings.NewReplacer("{", "", "}", " = w.key").Replace(query.text)
	return []condition{lateral(forOne, query.args, intArray(sortedSet(ids)), "bigint")}
}

func (arrayBatcher) forNames(query condition, names []string) condition {
	array := []byte{'{'}
	for i, name := range names {
		array = appendQuoted(append(array, comma(i)...), name)
	}
	return lateral(strings.TrimSuffix(query.text, "IN ?")+"= w.key", query.args, string(array)+"}", "text")
}

func (arrayBatcher) union(query string, ids []int64) condition {
	return lateral(strings.Replace(query, "{id}", "w.key", 1), nil, intArray(ids), "bigint")
}

func (arrayBatcher) unionOfFirst(query string, ids, limits []int64) condition {
	forOne := strings.NewReplacer("{id}", "w.job", "{limit}", "w.n").Replace(query)
	return condition{
		"SELECT r.id FROM unnest(CAST(? AS bigint[]), CAST(? AS bigint[])) AS w (job, n), LATERAL (" + forOne + ") AS r",
		[]any{intArray(ids), intArray(limits)},
	}
}

var arrayTypes = map[reflect.Kind]string{reflect.Int64: "bigint", reflect.Bool: "boolean"}

// array passes a column's values, and returns their placeholder. With short, a value that all the rows share is passed once.
func (s *statement) array(col column, rows []reflect.Value, short bool) string {
	first := col.of(rows[0])
	if short && !slices.ContainsFunc(rows, func(row reflect.Value) bool { return col.of(row) != first }) {
		rows = rows[:1]
	}
	elem := cmp.Or(arrayTypes[col.kind], "text")
	array := append(make([]byte, 0, 16*len(rows)), '{')
	for _, row := range rows {
		v := col.of(row)
		switch {
		case v.null:
			array = append(array, "NULL"...)
		case elem == "text":
			array = appendQuoted(array, v.text)
		default:
			array = strconv.AppendInt(array, v.number, 10)
		}
		array = append(array, ',')
	}
	array[len(array)-1] = '}'
	s.args = append(s.args, string(array))
	return "($" + strconv.Itoa(len(s.args)) + "::" + elem + "[])"
}

// sharedOr is the value in a short array, and otherwise the row's own.
func sharedOr(array, own string) string {
	return "CASE WHEN cardinality" + array + " = 1 THEN " + array + "[1] ELSE " + own + " END"
}

func (arrayBatcher) insert(s *statement, columns []column, rows []reflect.Value) {
	arrays := make([]string, len(columns))
	s.add("SELECT ")
	for i, col := range columns {
		arrays[i] = s.array(col, rows, i > 0) // the first gives the number of rows
		s.add(comma(i), sharedOr(arrays[i], col.name))
	}
	s.add(" FROM unnest(")
	for i, array := range arrays {
		s.add(comma(i), array)
	}
	s.add(") AS v (", names(columns), ")")
}

// update finds a row's values by a binary search of the keys. A join would be simpler, but the planner's statistics
// are always behind on our busy tables, and it then compares every row with every other.
func (arrayBatcher) update(u *update, _ string) {
	key := u.columns[0]
	keys := u.array(key, u.now, false)
	valueIn := func(col column, rows []reflect.Value) string {
		array := u.array(col, rows, true)
		return sharedOr(array, array+"[width_bucket("+key.name+", "+keys+")]")
	}
	if u.guard != nil {
		u.add("WITH updated AS (")
	}
	u.add("UPDATE ", u.table, " SET ")
	for i, col := range u.changed {
		u.add(comma(i), col.name, " = ", valueIn(col, u.now))
	}
	u.add(" WHERE ", key.name, " = ANY", keys)
	if u.guard != nil {
		u.add(" AND ", u.guard.name, " = ", valueIn(*u.guard, u.was))
		// The server itself must fail, since the commit may follow in the same round trip.
		u.add(" RETURNING 1) SELECT 1 / CAST(COUNT(*) = cardinality", keys, " AS integer) FROM updated")
	}
}

// intArray returns the argument for a bigint[].
func intArray(values []int64) string { return "{" + string(appendInts(nil, values)) + "}" }

func appendQuoted(array []byte, text string) []byte {
	array = append(array, '"')
	for _, b := range []byte(text) {
		if b == '"' || b == '\\' {
			array = append(array, '\\')
		}
		array = append(array, b)
	}
	return append(array, '"')
}
