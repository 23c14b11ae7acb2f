package service

import (
	"cmp"
	"encoding/base64"
	"encoding/json"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// pageBytes keeps a page under the 4 MiB that gRPC clients take by default. A larger item gets a page to itself.
	pageBytes = 3 << 20
	// itemBytes is about what an item takes beside its long texts.
	itemBytes = 256
)

type page[T any] struct {
	items []T
	next  string
}

// openPage returns a page's size, and the key of the previous page's last item.
func openPage[K any](p job.Page) (size int, after K, err error) {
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

// cutPage takes rows read with one to spare, which shows whether another page follows.
func cutPage[R, K any](rows []R, size int, key func(R) K) (_ []R, next string) {
	if len(rows) <= size {
		return rows, ""
	}
	return rows[:size], base64.RawURLEncoding.EncodeToString([]byte(encode(key(rows[size-1]))))
}

// fitting returns how many of the first rows make a page of at most size items. It is never zero, so a list always goes on.
func fitting[R any](rows []R, size int, bytes func(R) int64) int {
	room := int64(pageBytes)
	for i, row := range rows {
		room -= bytes(row) + itemBytes
		if room < 0 {
			return min(max(1, i), size)
		}
	}
	return size
}

func bytesOf(s store.Size) int64 { return s.Bytes }

// cutKeys is cutPage for the keys of rows, of which sizesOf gives the sizes. Each row comes with
// some extra items. It returns the ids of the page's rows.
func cutKeys[R, K any](keys []R, size, extraItems int, split func(R) (id int64, key K), sizesOf func([]int64) ([]store.Size, error)) (ids []int64, next string, _ error) {
	keyOf := map[int64]K{}
	for _, row := range keys {
		id, key := split(row)
		ids = append(ids, id)
		keyOf[id] = key
	}
	sizes, err := sizesOf(ids)
	bytes := map[int64]int64{}
	for _, s := range sizes {
		bytes[s.ID] = s.Bytes
	}
	count := fitting(ids, size, func(id int64) int64 { return bytes[id] + int64(extraItems)*itemBytes })
	ids, next = cutPage(ids, count, func(id int64) K { return keyOf[id] })
	return ids, next, err
}
