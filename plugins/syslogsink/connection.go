package syslogsink

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"
)

const (
	// firstWait is how long a server has to turn a new connection away. With TLS 1.3 a
	// refusal of the client's certificate arrives only after the handshake has succeeded.
	firstWait = time.Second
	// laterWait is for the refusal of a datagram, and between looks at what is unacknowledged.
	laterWait = 10 * time.Millisecond
)

// connection notices a server's refusal. Syslog has no replies, and a write to a server that has left succeeds, so only reading tells.
type connection struct {
	net.Conn
	datagrams bool
	// wait is how long confirm waits at least.
	wait time.Duration
	// ended is closed once reading has ended, for the reason in cause.
	ended chan struct{}
	cause error
}

// watch takes a new connection, and the time that it took to make.
func watch(conn net.Conn, took time.Duration) *connection {
	network := conn.RemoteAddr().Network()
	c := &connection{Conn: conn, datagrams: network == "udp" || network == "unixgram", wait: firstWait + min(took, firstWait), ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		_, err := io.Copy(io.Discard, conn)
		c.cause = cmp.Or(err, errors.New("the server hung up"))
	}()
	return c
}

func (c *connection) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// confirm returns nil once what was written has reached the server's machine, and the server has not hung up.
func (c *connection) confirm(ctx context.Context) error {
	socket := c.Conn
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	for {
		select {
		case <-c.ended:
			return c.cause
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(c.wait):
		}
		c.wait = laterWait
		arrived := c.datagrams || !unacknowledged(socket)
		if arrived && !c.hasEnded() {
			return nil
		}
	}
}
