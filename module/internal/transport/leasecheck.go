package transport

import (
	"context"
	"net"
	"net/http/httptrace"
	"sync/atomic"
)

// leaseCheck looks at the lease once more, just before an attempt's request is written. A node
// that freezes while it connects would otherwise start an attempt that the others have given up on.
type leaseCheck struct {
	conn atomic.Pointer[net.Conn]
	// failed says that the connection was closed before the request was complete.
	failed atomic.Bool
}

func (c *leaseCheck) watch(ctx context.Context, node Node, a *Assignment) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) { c.conn.Store(&got.Conn) },
		// The headers are still in the transport's buffer then.
		WroteHeaders: func() {
			conn := c.conn.Load()
			// A failure also holds for the transport's next try, since the attempt is handed back.
			if conn != nil && (c.failed.Load() || node.Lease() != a.NodeID) {
				c.failed.Store(true)
				_ = (*conn).Close() // the call fails either way
			}
		},
	})
}
