package store

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

func (c *Conn) do(query string, args ...any) error {
	query, args = c.inlineNumbers(query, args)
	return c.db.Exec(c.sql(query), args...).Error
}

// inlineNumbers writes a query's arguments into its text if they are all numbers, and that saves a round trip.
func (c *Conn) inlineNumbers(query string, args []any) (string, []any) {
	isOther := func(arg any) bool { return !reflect.ValueOf(arg).CanInt() }
	if !c.traits.inlinesNumbers || slices.ContainsFunc(args, isOther) {
		return query, args
	}
	for _, arg := range args {
		query = fill(query, "?", reflect.ValueOf(arg).Int())
	}
	return query, nil
}

func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// sql puts the table prefix in place of each "~".
func (s *Store) sql(text string) string { return strings.ReplaceAll(text, "~", s.prefix) }

func (s *Store) forUpdate() string { return s.traits.forUpdate }

func (s *Store) forUpdateSkipLocked() string { return s.traits.forUpdate + s.traits.skipLocked }

// using pins a query to an index, or with "" to the primary key, where the planner might otherwise scan the table.
func (s *Store) using(index string) string {
	if index == "" {
		return s.traits.byPrimaryKey
	}
	return strings.Replace(s.traits.byIndex, "%s", s.prefix+index, 1)
}

func (s *Store) ignoringDuplicates(insert string) string {
	return fmt.Sprintf(s.traits.insertIgnore, strings.TrimPrefix(insert, "INSERT "))
}

// orAdd ends an insert that, if its key is taken, adds an argument to a column instead.
func (s *Store) orAdd(table, key, column string) string {
	return fmt.Sprintf(s.traits.orAdd, table, key, column)
}

// splitByIDs replaces a query's "{column}" by a condition that the column is among some of the ids, in as many queries
// as cover them all. The ids go in ascending order, which is the lock order. Other placeholders must come first.
func splitByIDs(b batcher, query condition, ids []int64) (queries []condition) {
	before, rest, _ := strings.Cut(query.text, "{")
	column, after, _ := strings.Cut(rest, "}")
	for chunk := range slices.Chunk(sortedSet(ids), rowsPerStatement) {
		among := b.in(column, chunk)
		queries = append(queries, condition{before + among.text + after, slices.Concat(query.args, among.args)})
	}
	return queries
}

// allOf returns the rows of several queries.
func allOf[T any](c *Conn, queries []condition) (rows []T, _ error) {
	for _, query := range queries {
		some, err := all[T](c, query.text, query.args...)
		if err != nil {
			return nil, err
		}
		rows = append(rows, some...)
	}
	return rows, nil
}

// allIn is for a query with a "{column}", as in [splitByIDs].
func allIn[T any](c *Conn, query string, ids []int64, args ...any) ([]T, error) {
	return allOf[T](c, splitByIDs(c.traits.batcher, condition{query, args}, ids))
}

func (c *Conn) doIn(query string, ids []int64, args ...any) error {
	for _, part := range splitByIDs(c.traits.batcher, condition{query, args}, ids) {
		if err := c.do(part.text, part.args...); err != nil {
			return err
		}
	}
	return nil
}

// allEach is allIn for a column that is not the first of its index, and a query without a limit.
func allEach[T any](c *Conn, query string, ids []int64, args ...any) ([]T, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return allOf[T](c, c.traits.batcher.forIDs(condition{query, args}, ids))
}

// allNamed is for a query that ends in "IN ?".
func allNamed[T any](c *Conn, query string, names []string, args ...any) ([]T, error) {
	var queries []condition
	for chunk := range slices.Chunk(sortedSet(names), rowsPerStatement) {
		queries = append(queries, c.traits.batcher.forNames(condition{query, args}, chunk))
	}
	return allOf[T](c, queries)
}

func appendInts(text []byte, values []int64) []byte {
	for i, value := range values {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, value, 10)
	}
	return text
}
