package oidc

import (
	"context"
	"sync"
	"time"
)

const (
	// freshFor is how long a withdrawn key may still be believed.
	freshFor = 10 * time.Minute
	// usableFor is the same while the provider cannot be reached.
	usableFor = time.Hour
	// fetchPause is the least time between fetches that a stranger can cause.
	fetchPause = 5 * time.Second
)

// cache keeps a provider's metadata. The caller that finds it old fetches it, one at a time.
type cache struct {
	fetch func(context.Context) (*metadata, error)
	now   func() time.Time

	mu        sync.Mutex
	latest    *metadata
	fetchedAt time.Time
	triedAt   time.Time
	failure   error         // of the last try
	fetching  chan struct{} // nil, or closed when the fetch under way ends
}

// get returns metadata that is fresh, or failing that still usable.
func (c *cache) get(ctx context.Context) (*metadata, error) {
	c.mu.Lock()
	known, fetchedAt, busy := c.latest, c.fetchedAt, c.fetching != nil
	c.mu.Unlock()
	within := func(age time.Duration) bool { return known != nil && c.now().Sub(fetchedAt) < age }

	if within(freshFor) || busy && within(usableFor) {
		return known, nil
	}
	latest, err := c.refresh(ctx, fetchPause)
	if err != nil && within(usableFor) {
		return known, nil
	}
	return latest, err
}

// refresh fetches the metadata, or returns the outcome of a try that ended within pause.
func (c *cache) refresh(ctx context.Context, pause time.Duration) (*metadata, error) {
	c.mu.Lock()
	fetching := c.fetching
	switch {
	case fetching == nil && c.now().Sub(c.triedAt) >= pause:
		c.fetching = make(chan struct{})
		c.mu.Unlock()
		c.try(ctx)
	case fetching != nil && c.failure == nil:
		// Once a try has failed, nobody waits for the next but the caller that makes it.
		c.mu.Unlock()
		select {
		case <-fetching:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	default:
		c.mu.Unlock()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return nil, c.failure
	}
	return c.latest, nil
}

func (c *cache) try(ctx context.Context) {
	// Others share the outcome, so a caller that hangs up must not spoil it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	began := c.now()
	latest, err := c.fetch(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.latest, c.fetchedAt = latest, began
	}
	c.triedAt, c.failure = c.now(), err
	close(c.fetching)
	c.fetching = nil
}
