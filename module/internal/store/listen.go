package store

import (
	"context"
	"errors"
)

// Listen calls heard whenever another node nudges this one, until ctx ends. Its error is
// [errors.ErrUnsupported] if the database, the driver, a pooler or the size of the pool rules that out.
func (s *Store) Listen(ctx context.Context, nodeID int64, heard func()) error {
	return errors.ErrUnsupported
}

// WriteWithCommit says that the transaction reads nothing more. Its writes may then be sent together with its commit, and fail only there.
func (c *Conn) WriteWithCommit() {}
