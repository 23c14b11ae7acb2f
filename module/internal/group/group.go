// Package group lets many callers share one commit.
package group

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
)

// ErrClosed is returned once the queue's context has ended.
var ErrClosed = errors.New("the scheduler is not running")

// Many is the number of items that shows that more are on their way.
const Many = 5

// bytesPerCommit keeps callers with large items from making one long transaction.
const bytesPerCommit = 4 << 20

// Queue hands whatever has gathered during one call of its function to the
// next. So a lone caller waits for nobody, and a crowd pays for few commits.
type Queue[T any] struct {
	// Gap is the least time from the start of a commit of Many items to that of the next. It is set before Run.
	Gap time.Duration
	// Bytes, if it is set before Run, is the size of an item. A commit takes no more callers once it has bytesPerCommit.
	Bytes func(T) int

	commit func(context.Context, []T) error
	limit  int
	wake   wait.Signal

	mu      sync.Mutex
	waiting []*request[T]
	closed  bool
	// length counts the items of callers who are still waiting.
	length atomic.Int64
}

type request[T any] struct {
	ctx   context.Context
	items []T
	done  wait.Signal
	err   error
}

func (r *request[T]) finish(err error) {
	r.err = err
	r.done.Raise()
}

// New returns a queue that gives commit at most limit items at a time.
func New[T any](limit int, commit func(context.Context, []T) error) *Queue[T] {
	return &Queue[T]{commit: commit, limit: limit, wake: wait.NewSignal()}
}

// Do returns once the items have been committed. If it fails, they may still be,
// and the caller must leave them alone.
func (q *Queue[T]) Do(ctx context.Context, items ...T) error {
	q.length.Add(int64(len(items)))
	defer q.length.Add(-int64(len(items)))
	for len(items) > 0 {
		n := min(len(items), q.limit)
		r := &request[T]{ctx: ctx, items: items[:n], done: wait.NewSignal()}
		items = items[n:]
		if !q.add(r) {
			return ErrClosed
		}
		if !wait.For(ctx, r.done, wait.Forever) {
			q.withdraw(r)
			return ctx.Err()
		}
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

// Len returns the number of items whose callers are waiting.
func (q *Queue[T]) Len() int { return int(q.length.Load()) }

// withdraw lets go of a request at once. While a commit hangs, abandoned ones would pile up.
func (q *Queue[T]) withdraw(r *request[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(other *request[T]) bool { return other == r })
}

func (q *Queue[T]) add(r *request[T]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	q.waiting = append(q.waiting, r)
	q.wake.Raise()
	return true
}

// Run commits until ctx ends, and then turns away whoever is left.
func (q *Queue[T]) Run(ctx context.Context) {
	defer q.close()
	for ctx.Err() == nil {
		requests, items := q.take()
		if len(requests) == 0 {
			wait.For(ctx, q.wake, wait.Forever)
			continue
		}
		began := time.Now()
		err := q.try(ctx, items)
		if err != nil && ctx.Err() != nil { // not to be mistaken for the end of the caller's own context
			err = ErrClosed
		}
		for _, r := range requests {
			r.finish(err)
		}
		if len(items) >= Many {
			_ = wait.Sleep(ctx, q.Gap-time.Since(began))
		}
	}
}

// try keeps a panic from taking the host down.
func (q *Queue[T]) try(ctx context.Context, items []T) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return q.commit(ctx, items)
}

func (q *Queue[T]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range q.waiting {
		r.finish(ErrClosed)
	}
	q.waiting, q.closed = nil, true
}

func (q *Queue[T]) take() (requests []*request[T], items []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var bytes int
	for len(q.waiting) > 0 && len(items)+len(q.waiting[0].items) <= q.limit && bytes < bytesPerCommit {
		r := q.waiting[0]
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		if r.ctx.Err() == nil { // a caller that has given up should not be surprised later
			requests = append(requests, r)
			items = append(items, r.items...)
			bytes += q.bytesOf(r.items)
		}
	}
	return requests, items
}

func (q *Queue[T]) bytesOf(items []T) (bytes int) {
	if q.Bytes == nil {
		return 0
	}
	for _, item := range items {
		bytes += q.Bytes(item)
	}
	return bytes
}
