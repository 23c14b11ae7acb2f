// Package paging cuts lists into pages that are bounded in items and in bytes, and makes their tokens.
package paging

import (
	"cmp"
	"encoding/base64"
	"encoding/json"

	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// MaxBytes keeps a page under the 4 MiB that gRPC clients take by default. A larger item gets a page to itself.
	MaxBytes = 3 << 20
	// ItemBytes is about what an item takes beside its long texts.
	ItemBytes = 256
)

// Page is part of a list. Next is the token of the following page, if there is one.
type Page[T any] struct {
	Items []T
	Next  string
}

// Open returns a page's size, and the key of the previous page's last item.
func Open[K any](p job.Page) (size int, after K, err error) {
	const usual, most = 100, 1000
	if p.Size < 0 || p.Size > most {
		return 0, after, job.Invalid("page_size", "%d is not between 1 and %d", p.Size, most)
	}
	if p.Token != "" {
		raw, err := base64.RawURLEncoding.DecodeString(p.Token)
		if err != nil || json.Unmarshal(raw, &after) != nil {
			return 0, after, job.Invalid("page_token", "it is not a token that came with a page of this list")
		}
	}
	return cmp.Or(p.Size, usual), after, nil
}

// Cut takes rows read with one to spare, which shows whether another page follows.
func Cut[R, K any](rows []R, size int, key func(R) K) (_ []R, next string) {
	if len(rows) <= size {
		return rows, ""
	}
	return rows[:size], base64.RawURLEncoding.EncodeToString([]byte(service.JSON(key(rows[size-1]))))
}

// Fit returns how many of the first rows make a page of at most size items. It is never zero, so a list always goes on.
func Fit[R any](rows []R, size int, bytes func(R) int64) int {
	room := int64(MaxBytes)
	for i, row := range rows {
		room -= bytes(row) + ItemBytes
		if room < 0 {
			return min(max(1, i), size)
		}
	}
	return size
}

// FitSizes is Fit for the sizes that the store reports.
func FitSizes(sizes []store.Size, size int) int {
	return Fit(sizes, size, func(s store.Size) int64 { return s.Bytes })
}

// CutSizes is Cut for a list whose key is the id. It returns the ids of the page's rows.
func CutSizes(sizes []store.Size, size int) (ids []int64, next string) {
	sizes, next = Cut(sizes, FitSizes(sizes, size), func(s store.Size) int64 { return s.ID })
	return store.IDs(sizes), next
}

// Rows is Cut for the keys of rows, of which sizesOf gives the sizes. Each row comes with
// some extra items. It reads only the page's rows.
func Rows[T, R, K any](keys []R, size, extraItems int, split func(R) (id int64, key K),
	sizesOf func([]int64) ([]store.Size, error), read func([]int64) ([]T, error)) (rows []T, next string, _ error) {
	var ids []int64
	keyOf := map[int64]K{}
	for _, row := range keys {
		id, key := split(row)
		ids = append(ids, id)
		keyOf[id] = key
	}
	sizes, err := sizesOf(ids)
	if err != nil {
		return nil, "", err
	}
	bytes := map[int64]int64{}
	for _, s := range sizes {
		bytes[s.ID] = s.Bytes
	}
	count := Fit(ids, size, func(id int64) int64 { return bytes[id] + int64(extraItems)*ItemBytes })
	ids, next = Cut(ids, count, func(id int64) K { return keyOf[id] })
	rows, err = read(ids)
	return rows, next, err
}
