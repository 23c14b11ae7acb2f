package syslogsink

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
)

const (
	// firstWait is how long a server has to turn a new connection away. With TLS 1.3 a
	// refusal of the client's certificate arrives only after the handshake has succeeded.
	firstWait = time.Second
	// laterWait is for the refusal of a datagram, and between looks at what is unacknowledged.
	laterWait = 10 * time.Millisecond
	// probes is how many bytes are spread over the first wait. One would do, but for proxies, which each take a few before they refuse.
	probes = 10
)

var errHungUp = errors.New("the server hung up")

// connection notices a server's refusal. Syslog has no replies, and a write to a server that has left succeeds, so only reading tells.
// But a server that shuts its own side and goes on reading looks the same to a reader, until it is sent more.
type connection struct {
	net.Conn
	// socket is Conn without TLS.
	socket    net.Conn
	datagrams bool
	// wait is how long the first batch waits for a refusal, and zero after that.
	wait time.Duration
	// halfClosed says that the server has taken bytes after shutting its own side.
	halfClosed bool
	// ended is closed once reading has ended. cause is nil if the server ended its side in good order.
	ended chan struct{}
	cause error
}

// watch takes a new connection, and the time that it took to make.
func watch(conn net.Conn, took time.Duration) *connection {
	network := conn.RemoteAddr().Network()
	c := &connection{Conn: conn, socket: conn, datagrams: network == "udp" || network == "unixgram", wait: firstWait + min(took, firstWait), ended: make(chan struct{})}
	if secure, ok := conn.(*tls.Conn); ok {
		c.socket = secure.NetConn()
	}
	go func() {
		defer close(c.ended)
		_, c.cause = io.Copy(io.Discard, conn)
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

// failure says why the server is taken to have left, if it is.
func (c *connection) failure() error {
	switch {
	case !c.hasEnded():
		return nil
	case c.cause != nil:
		return c.cause
	case c.wait == 0 && !c.halfClosed:
		return errHungUp
	}
	// Reading tells of no reset once it has ended, but an empty write does.
	_, err := c.socket.Write(nil)
	if err != nil {
		return errHungUp
	}
	return nil
}

// finish writes the end of a batch. It returns nil once all has reached the server's machine, and the server has not left.
func (c *connection) finish(ctx context.Context, end []byte) error {
	var held []byte
	if c.wait > 0 && !c.datagrams {
		cut := max(0, len(end)-probes)
		end, held = end[:cut], end[cut:]
	}
	_, err := c.Write(end)
	if err != nil {
		return err
	}
	err = c.probe(ctx, held)
	if err != nil {
		return err
	}
	err = c.confirm(ctx)
	c.wait = 0
	return err
}

// probe writes bytes one by one, since only a server that has left answers them with a reset.
func (c *connection) probe(ctx context.Context, held []byte) error {
	for i := range held {
		err := c.pause(ctx, c.wait/probes)
		if err != nil {
			return err
		}
		c.halfClosed = c.hasEnded()
		_, err = c.Write(held[i : i+1])
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) confirm(ctx context.Context) error {
	if c.datagrams {
		return c.pause(ctx, max(c.wait, laterWait))
	}
	for {
		err := c.pause(ctx, laterWait)
		if err != nil {
			return err
		}
		if !unacknowledged(c.socket) {
			return c.failure()
		}
	}
}

func (c *connection) pause(ctx context.Context, length time.Duration) error {
	if err := wait.Sleep(ctx, length); err != nil {
		return err
	}
	return c.failure()
}
