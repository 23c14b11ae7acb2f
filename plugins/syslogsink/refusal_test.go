package syslogsink_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/selfsigned"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/syslogsink"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve closes each connection once handle returns.
func serve(t *testing.T, handle func(net.Conn)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	})
	t.Cleanup(serving.Wait)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func readTLS(config *tls.Config) func(net.Conn) {
	return func(conn net.Conn) { _, _ = io.Copy(io.Discard, tls.Server(conn, config)) }
}

func newSink(t *testing.T, cfg syslogsink.Config) *syslogsink.Sink {
	sink, err := syslogsink.New(cfg)
	check(t, err)
	t.Cleanup(func() { _ = sink.Close() })
	return sink
}

func oneLine() []job.Event { return []job.Event{{Kind: job.EventLog, Text: "a line"}} }

func TestAServerThatTurnsTheSinkAwayFailsEveryWrite(t *testing.T) {
	cert := selfsigned.New(t)
	demanding := cert.Server.Clone()
	demanding.ClientAuth = tls.RequireAnyClientCert
	for name, c := range map[string]struct {
		cfg    syslogsink.Config
		handle func(net.Conn)
	}{
		"it demands a certificate": {syslogsink.Config{Network: syslogsink.TLS, CAFile: cert.File}, readTLS(demanding)},
		"it hangs up after the handshake": {
			syslogsink.Config{Network: syslogsink.TLS, CAFile: cert.File}, func(conn net.Conn) { _ = tls.Server(conn, cert.Server).Handshake() },
		},
		"it hangs up at once": {syslogsink.Config{}, func(net.Conn) {}},
		"it expects TLS":      {syslogsink.Config{}, readTLS(cert.Server)},
	} {
		t.Run(name, func(t *testing.T) {
			c.cfg.Address = serve(t, c.handle)
			sink := newSink(t, c.cfg)
			for range 3 {
				err := sink.Write(t.Context(), oneLine())
				if err == nil || errors.Is(err, job.ErrInvalid) {
					t.Fatalf("got %v, want an error after which the events are sent again", err)
				}
			}
		})
	}
}

func TestAClosedUDPPortFailsEveryWrite(t *testing.T) {
	// A socket that is connected to another peer keeps the port ours, and refuses the sink.
	peer, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	defer peer.Close()
	closed, err := net.Dial("udp", peer.LocalAddr().String())
	check(t, err)
	defer closed.Close()
	sink := newSink(t, syslogsink.Config{Network: syslogsink.UDP, Address: closed.LocalAddr().String()})
	for range 3 {
		if sink.Write(t.Context(), oneLine()) == nil {
			t.Fatal("the write succeeded")
		}
	}
}

func TestEventsThatHaveNotLeftTheMachineAreNotWritten(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the sink asks only Linux what has been acknowledged")
	}
	sink := newSink(t, syslogsink.Config{Address: serve(t, func(net.Conn) { <-t.Context().Done() })})
	check(t, sink.Write(t.Context(), oneLine()))
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	// These are more than the server's buffer takes, and less than the sink's.
	events := slices.Repeat([]job.Event{{Kind: job.EventLog, Text: strings.Repeat("x", 7000)}}, 100)
	if sink.Write(ctx, events) == nil {
		t.Error("the write succeeded")
	}
}
