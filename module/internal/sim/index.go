package sim

import (
	"cmp"
	"slices"
)

// entry is a row's place in an index.
type entry struct{ order, id int64 }

func compareEntries(a, b entry) int {
	return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.id, b.id))
}

// index keeps sorted entries under each key, so that no answer depends on the order of a map.
type index[K comparable] map[K][]entry

// set adds an entry, or removes it.
func (x index[K]) set(key K, e entry, present bool) {
	entries := x[key]
	n, found := slices.BinarySearchFunc(entries, e, compareEntries)
	switch {
	case present == found:
	case present:
		x[key] = slices.Insert(entries, n, e)
	case len(entries) == 1:
		delete(x, key)
	case n == 0: // queues and histories shrink at the front, and may be long
		x[key] = entries[1:]
	default:
		x[key] = slices.Delete(entries, n, n+1)
	}
}

// split returns the entries with an order of at most limit, and the others.
func split(entries []entry, limit int64) (upTo, after []entry) {
	n, _ := slices.BinarySearchFunc(entries, entry{order: limit + 1}, compareEntries)
	return entries[:n], entries[n:]
}

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }

func idsOf(entries []entry) []int64 {
	ids := make([]int64, len(entries))
	for n, e := range entries {
		ids[n] = e.id
	}
	return ids
}
