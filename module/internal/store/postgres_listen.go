package store

import (
	"context"
	"errors"
	"fmt"
	"reflect"
)

// slotsToListen leaves two for the node's other work.
const slotsToListen = 3

// Listen calls heard whenever another node nudges this one, until ctx ends or the connection fails. Its error is
// [errors.ErrUnsupported] if the database, the driver, a pooler or the size of the pool rules that out.
func (s *Store) Listen(ctx context.Context, nodeID int64, heard func()) error {
	if s.traits.nudgeAndNotify == "" || cap(s.slots) < slotsToListen {
		return errors.ErrUnsupported
	}
	l, err := s.borrow(ctx)
	if err != nil {
		return err
	}
	if !s.newPipeline(l.conn, nil).batches {
		s.giveBack(l)
		return errors.ErrUnsupported
	}
	defer s.giveBack(l)
	// It is closed afterwards, since the driver may have kept notifications that the host would find.
	defer discard(l.conn)
	if _, err := l.conn.ExecContext(ctx, "LISTEN "+s.channel(nodeID)); err != nil {
		return err
	}
	return l.conn.Raw(func(driverConn any) error {
		await := pgxConn(driverConn).MethodByName("WaitForNotification")
		for {
			_, err := valueAndError(await.Call([]reflect.Value{reflect.ValueOf(ctx)}))
			if err != nil {
				return err
			}
			heard()
		}
	})
}

// channel is shared by installations in other schemas of the database, which costs them only a poll.
func (s *Store) channel(nodeID int64) string { return fmt.Sprint(s.prefix, "node_", nodeID) }
