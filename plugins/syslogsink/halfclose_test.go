package syslogsink_test

import (
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/selfsigned"
	"github.com/belfryhq/belfry/plugins/syslogsink"
)

type halfCloser interface {
	io.Reader
	CloseWrite() error
}

func TestAServerThatShutsOnlyItsOwnSideGetsEachEventOnce(t *testing.T) {
	t.Parallel()
	cert := selfsigned.New(t)
	for name, c := range map[string]struct {
		cfg  syslogsink.Config
		open func(net.Conn) halfCloser
	}{
		"at once": {syslogsink.Config{}, func(conn net.Conn) halfCloser { return conn.(*net.TCPConn) }},
		"after the first byte": {syslogsink.Config{}, func(conn net.Conn) halfCloser {
			_, _ = conn.Read(make([]byte, 1))
			return conn.(*net.TCPConn)
		}},
		"after the handshake": {syslogsink.Config{Network: syslogsink.TLS, CAFile: cert.File}, func(conn net.Conn) halfCloser {
			secure := tls.Server(conn, cert.Server)
			_ = secure.Handshake()
			return secure
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			received := make(chan string, 3)
			c.cfg.Address = serve(t, func(conn net.Conn) {
				stream := c.open(conn)
				_ = stream.CloseWrite()
				all, _ := io.ReadAll(stream)
				received <- string(all)
			})
			sink := newSink(t, c.cfg)
			for range 3 {
				check(t, sink.Write(t.Context(), oneLine()))
			}
			check(t, sink.Close())
			got := <-received
			if strings.Count(got, `msg="a line"`) != 3 {
				t.Errorf("the first connection brought %q, want three messages", got)
			}
		})
	}
}

func TestAServerThatShutsItsSideAndLaterLeavesFailsTheNextWrite(t *testing.T) {
	t.Parallel()
	conns := make(chan net.Conn, 1)
	sink := newSink(t, syslogsink.Config{Address: serve(t, func(conn net.Conn) {
		_ = conn.(*net.TCPConn).CloseWrite()
		conns <- conn
		_, _ = io.Copy(io.Discard, conn)
	})})
	check(t, sink.Write(t.Context(), oneLine()))
	check(t, (<-conns).Close())
	if sink.Write(t.Context(), oneLine()) == nil {
		t.Error("the write succeeded")
	}
	check(t, sink.Write(t.Context(), oneLine()))
}

// A proxy passes a hang-up on as the end of one side, and goes on reading until its own writes fail.
func TestAServerThatHangsUpBehindAProxyFailsTheWrite(t *testing.T) {
	t.Parallel()
	server := serve(t, func(conn net.Conn) { _, _ = conn.Read(make([]byte, 4096)) })
	proxy := serve(t, func(conn net.Conn) {
		behind, err := net.Dial("tcp", server)
		if err != nil {
			t.Error(err)
			return
		}
		defer behind.Close()
		go func() {
			_, _ = io.Copy(conn, behind)
			_ = conn.(*net.TCPConn).CloseWrite()
		}()
		_, _ = io.Copy(behind, conn)
	})
	if newSink(t, syslogsink.Config{Address: proxy}).Write(t.Context(), oneLine()) == nil {
		t.Error("the write succeeded")
	}
}
