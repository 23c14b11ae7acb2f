// Package wait pauses for as long as a context allows.
package wait

import (
	"context"
	"time"
)

// Sleep returns after d, or sooner if ctx ends. It returns the error of ctx.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
