// Package budget holds the bodies of all requests and replies in flight to one number of bytes.
//
// A request's share grows as its body arrives, so a slow sender holds only what it has sent. Requests
// that each hold a part and wait for more cannot deadlock, because one at a time may use a reserve that fits any.
// Small bodies have pools of their own, and the fuller one is, the smaller a body must be to enter it.
package budget

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

const (
	// Default and Least are sizes of a budget.
	Default = 128 << 20
	Least   = 2 * reserveBytes

	reserveBytes = job.MaxRequestBytes
	// freeBytes are not counted, as the server's buffers for a connection are larger. So heartbeats never wait.
	freeBytes = 4 << 10
	// maxWait is half of the time that a client has to send its body.
	maxWait = 30 * time.Second
)

// A body is small while this many of its size fit into what is left of its pool.
// The number is high for a call's request, which may yet grow and then wait with what it holds.
const (
	smallRequests = 128
	smallOthers   = 16
)

// Budget is one node's.
type Budget struct {
	mu sync.Mutex
	// calls, results and shared are the bytes left in the pools for small calls, for executors' small reports, and for all.
	calls, results, shared int64
	// reserved is the share that has the reserve, or nil.
	reserved *Share
	waiting  []*claim
}

// New takes a size of at least [Least].
func New(size int64) *Budget {
	small := size / 8
	return &Budget{calls: small, results: small, shared: size - 2*small - reserveBytes}
}

// Share is one request's part of a budget. A nil one, which the host's own calls have, allows everything.
type Share struct {
	budget *Budget
	// small is the pool for its kind of request.
	small *int64
	// size is what it holds, and pool where that is from. pool is nil for the reserve.
	size  int64
	pool  *int64
	ended bool
}

// claim asks for a share to grow.
type claim struct {
	share *Share
	size  int64
	// needs is what must be left in the pool of small bodies for it to count as one.
	needs   int64
	granted chan struct{}
}

type shareKey struct{}

// Of returns the share of the request that a context comes from, or nil.
func Of(ctx context.Context) *Share {
	share, _ := ctx.Value(shareKey{}).(*Share)
	return share
}

func errBusy() error {
	return job.Errorf(job.ErrUnavailable, "the node's budget for request and reply bodies is used up; try again")
}

// Hold waits until a request's share is at least size bytes. It must not be called with a lock or a database connection held.
func Hold(ctx context.Context, size int64) error {
	return Of(ctx).claim(size, size*smallOthers).await(ctx, maxWait)
}

func (s *Share) claim(size, needs int64) *claim { return &claim{share: s, size: size, needs: needs} }

// await returns an error if the claim is not granted in time.
func (c *claim) await(ctx context.Context, limit time.Duration) error {
	if c.share == nil || c.size <= freeBytes {
		return nil
	}
	b := c.share.budget
	if b.grantOrQueue(c) {
		return nil
	}
	select {
	case <-c.granted:
		return nil
	case <-ctx.Done():
	case <-time.After(limit):
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, func(other *claim) bool { return other == c })
	return errBusy()
}

func (b *Budget) grantOrQueue(c *claim) (granted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	pool := c.share.pool
	granted = b.grant(c)
	switch {
	case !granted:
		c.granted = make(chan struct{})
		b.waiting = append(b.waiting, c)
	case pool != nil && pool != c.share.pool:
		b.wake()
	}
	return granted
}

// grant grows a share if there is room. The caller holds the lock.
func (b *Budget) grant(c *claim) bool {
	s := c.share
	switch {
	case s.ended || c.size <= s.size:
	case b.reserved == s:
		s.size = c.size
	case c.needs <= s.roomIn(s.small):
		s.moveTo(s.small, c.size)
	case c.size <= s.roomIn(&b.shared):
		s.moveTo(&b.shared, c.size)
	case b.reserved == nil:
		b.reserved = s
		s.moveTo(nil, c.size)
	default:
		return false
	}
	return true
}

// wake grants the claims that now fit, oldest first, so the oldest gets the reserve. One that changes pools may make room for others.
func (b *Budget) wake() {
	for before := -1; before != len(b.waiting); {
		before = len(b.waiting)
		b.waiting = slices.DeleteFunc(b.waiting, func(c *claim) bool {
			granted := b.grant(c)
			if granted {
				close(c.granted)
			}
			return granted
		})
	}
}

func (s *Share) roomIn(pool *int64) int64 {
	if pool == s.pool {
		return *pool + s.size
	}
	return *pool
}

func (s *Share) moveTo(pool *int64, size int64) {
	if s.pool != nil {
		*s.pool += s.size
	}
	if pool != nil {
		*pool -= size
	}
	s.pool, s.size = pool, size
}

// Release is for a call that goes on without its body, as a stream does. The share may grow again.
func (s *Share) Release() { s.release(false) }

func (s *Share) release(ended bool) {
	if s == nil {
		return
	}
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	s.ended = s.ended || ended
	if s.size == 0 {
		return
	}
	s.moveTo(nil, 0)
	if b.reserved == s {
		b.reserved = nil
	}
	b.wake()
}

// TryHold grows a request's share of the budget if that takes no waiting, and reports whether it has.
func TryHold(ctx context.Context, size int64) bool {
	ended, end := context.WithCancel(ctx)
	end()
	return Hold(ended, size) == nil
}
