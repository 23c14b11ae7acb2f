// Package relay is a TCP relay on loopback that can be told to fail, as a network does.
package relay

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Faults are ways to fail. They apply to open connections too.
type Faults struct {
	// Refuse closes each new connection. [Relay.Cut] closes the open ones.
	Refuse bool
	// Stall holds everything, in both directions, and keeps the sockets open.
	Stall bool
	// Delay is added to whatever passes, in each direction.
	Delay time.Duration
	// Judge sees what a client has sent, and may change it in place.
	Judge func(request []byte) Fate
}

// Fate is what becomes of a request.
type Fate int

const (
	// Pass delivers it.
	Pass Fate = iota
	// Drop closes the connection instead.
	Drop
	// LoseReply delivers it, and closes the connection when the reply comes.
	LoseReply
)

// IsCommit reports whether a request to MySQL or PostgreSQL commits a transaction.
func IsCommit(request []byte) bool {
	return bytes.HasSuffix(bytes.TrimSuffix(request, []byte{0}), []byte("COMMIT")) || bytes.Contains(request, preparedCommit)
}

// preparedCommit is how pgx names that statement when it runs it in a batch.
var preparedCommit = fmt.Appendf(nil, "\x00stmtcache_%.24x", sha256.Sum256([]byte("COMMIT")))

// A Relay is safe for concurrent use.
type Relay struct {
	listener net.Listener
	target   atomic.Pointer[string]
	faults   atomic.Pointer[Faults]

	mu sync.Mutex
	// open ends with the connections that are open now.
	open context.Context
	cut  context.CancelFunc
}

// Start relays to target, a host:port.
func Start(target string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener}
	r.Retarget(target)
	r.open, r.cut = context.WithCancel(context.Background())
	r.Set(Faults{})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client)
		}
	}()
	return r, nil
}

// Addr returns the host:port to connect to.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Set replaces the faults.
func (r *Relay) Set(f Faults) { r.faults.Store(&f) }

// Retarget sends new connections elsewhere, and leaves the open ones.
func (r *Relay) Retarget(target string) { r.target.Store(&target) }

// Cut closes the open connections.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut()
	r.open, r.cut = context.WithCancel(context.Background())
}

// Close ends the relay and its connections.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut()
}

func (r *Relay) serve(client net.Conn) {
	defer client.Close()
	if r.faults.Load().Refuse {
		return
	}
	server, err := net.Dial("tcp", *r.target.Load())
	if err != nil {
		return
	}
	defer server.Close()
	r.mu.Lock()
	ctx, end := context.WithCancel(r.open)
	r.mu.Unlock()

	var muted atomic.Bool
	go func() {
		defer end()
		r.pump(ctx, server, client, func([]byte) bool { return !muted.Load() })
	}()
	go func() {
		defer end()
		r.pump(ctx, client, server, func(request []byte) bool {
			fate := Pass
			if judge := r.faults.Load().Judge; judge != nil {
				fate = judge(request)
			}
			muted.CompareAndSwap(false, fate == LoseReply)
			return fate != Drop
		})
	}()
	<-ctx.Done()
}

// pump copies until something fails or is not let through. A stall hides a close too.
func (r *Relay) pump(ctx context.Context, from, to net.Conn, letThrough func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		time.Sleep(r.faults.Load().Delay)
		for r.faults.Load().Stall && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		if err != nil || ctx.Err() != nil || !letThrough(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
