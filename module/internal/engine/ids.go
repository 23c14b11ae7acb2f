package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/store"
)

var errOutOfIDs = errors.New("the batch needs more ids than were reserved")

// idBlock hands out ids from blocks that were committed before use, so an id is never used twice.
type idBlock struct {
	refill wait.Mutex

	mu        sync.Mutex
	next, end int64
	// floor is the lowest id that may still be used.
	floor int64
}

func (b *idBlock) raiseFloor(floor int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.floor = max(b.floor, floor)
	b.next = min(max(b.next, b.floor), b.end)
}

// take returns zero when the block is used up. Fetching another inside a
// transaction would need a second connection, which a small pool may not have.
func (b *idBlock) take() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == b.end {
		return 0
	}
	b.next++
	return b.next - 1
}

func (b *idBlock) left() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.end - b.next
}

func (b *idBlock) ensure(ctx context.Context, db Database, wanted int64) error {
	if err := b.refill.Lock(ctx); err != nil {
		return err
	}
	defer b.refill.Unlock()
	if b.left() >= wanted {
		return nil
	}
	size := 10 * wanted
	var first int64
	err := db.Tx(ctx, func(c Conn) (err error) {
		first, err = c.TakeIDs(store.RunIDs, size)
		return err
	})
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if first != b.end {
		b.next = first
	}
	b.end = first + size
	b.next = min(max(b.next, b.floor), b.end)
	return nil
}
