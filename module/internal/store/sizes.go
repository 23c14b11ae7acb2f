package store

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A list reads its rows' sizes first, so that it then reads only the rows that fit a page.

// Size is the bytes of a row's long texts.
type Size struct{ ID, Bytes int64 }

// bytesOf is an expression for the bytes of some columns together.
func (c *Conn) bytesOf(columns ...string) string {
	return strings.Join(each(columns, func(column string) string { return fmt.Sprintf(c.traits.byteLength, column) }), " + ")
}

// sizesOf returns the sizes of the rows that still exist, in the order of their ids.
func (c *Conn) sizesOf(query string, ids []int64) (sizes []Size, _ error) {
	rows, err := allIn[Size](c, query, ids)
	byID := make(map[int64]Size, len(rows))
	for _, row := range rows {
		byID[row.ID] = row
	}
	for _, id := range ids {
		size, exists := byID[id]
		if exists {
			sizes = append(sizes, size)
		}
	}
	return sizes, err
}

// RunSizes returns those of runs, in the order given.
func (c *Conn) RunSizes(ids []int64) ([]Size, error) {
	return c.sizesOf("SELECT id, "+c.bytesOf("params", "output", "error", "late_result")+" AS bytes FROM ~runs WHERE {id}", ids)
}

// JobSizes returns those of jobs, in the order given.
func (c *Conn) JobSizes(ids []int64) ([]Size, error) {
	return c.sizesOf("SELECT id, "+c.bytesOf("spec", "links", "default_alerts")+" AS bytes FROM ~jobs WHERE {id}", ids)
}

// IDs returns the ids of the rows.
func IDs(sizes []Size) []int64 { return each(sizes, func(s Size) int64 { return s.ID }) }

// cutColumns lists a row's columns for a SELECT. Each of those that are cut has a placeholder for its length.
// That counts bytes on MySQL, and characters elsewhere.
func cutColumns[Row any](cut ...string) string {
	return strings.Join(each(columnsOf(reflect.TypeFor[Row]()), func(col column) string {
		if slices.Contains(cut, col.name) {
			return "SUBSTR(" + col.name + ", 1, ?) AS " + col.name
		}
		return col.name
	}), ", ")
}
