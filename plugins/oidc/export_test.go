package oidc

import "time"

const (
	FreshFor     = freshFor
	FetchPause   = fetchPause
	MaxSigningIn = maxSigningIn
)

// SetClock replaces the clock by which keys age. Tokens expire by the real one.
func (p *Provider) SetClock(now func() time.Time) { p.metadataCache.now = now }
