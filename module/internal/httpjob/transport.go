package httpjob

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

const (
	connectLimit = 10 * time.Second
	// A request written just as the target closes an idle connection has an
	// unknown outcome. So we use none that has been idle for longer, even if the target waits only a second.
	reuseWithin = 750 * time.Millisecond
	// idleLimit must be far longer. net/http's timer can close a connection just as a reply without a body
	// has come on it, and that reply is then lost. That needs a timer which runs out during a request.
	idleLimit = 90 * time.Second
	// maxStaleTries bounds the tries on kept connections that prove to be closed.
	maxStaleTries = 5
)

// errNoReply marks a request that may have reached the target.
var errNoReply = errors.New("the request may have reached the target, but no reply came")

// transport sends a request at most once, to an address that the guard permits.
type transport struct {
	http        *http.Transport
	guard       guard
	reuseWithin time.Duration
	// proxy is the host's choice of proxy, or nil.
	proxy func(*http.Request) (*url.URL, error)
}

func newTransport(host *http.Client, g guard) *transport {
	settings := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if host != nil {
		if theirs, ok := host.Transport.(*http.Transport); ok {
			settings = theirs.Clone()
		}
	}
	if settings.TLSClientConfig != nil {
		settings.TLSClientConfig.NextProtos = nil
	}
	t := &transport{guard: g, reuseWithin: reuseWithin, proxy: settings.Proxy}
	// With a dialler of our own this speaks only HTTP/1.1. HTTP/2 sends a
	// request again after some stream errors, and offers no way to stop that.
	t.http = &http.Transport{
		Proxy:                  t.route,
		DialContext:            t.dial,
		TLSClientConfig:        settings.TLSClientConfig,
		ProxyConnectHeader:     settings.ProxyConnectHeader,
		GetProxyConnectHeader:  settings.GetProxyConnectHeader,
		OnProxyConnectResponse: settings.OnProxyConnectResponse,
		TLSHandshakeTimeout:    connectLimit,
		IdleConnTimeout:        idleLimit,
		MaxIdleConnsPerHost:    256,
		MaxResponseHeaderBytes: 1 << 20,
	}
	return t
}

func (t *transport) close() { t.http.CloseIdleConnections() }

// sendOnce uses no http.Client, and so knows neither redirects nor cookies.
func (t *transport) sendOnce(req *http.Request) (*http.Response, error) {
	for try := 1; ; try++ {
		var d delivery
		attempt := req.WithContext(d.watch(req.Context(), t.reuseWithin))
		if req.GetBody != nil {
			attempt.Body, _ = req.GetBody() // a string's reader
		}
		resp, err := t.http.RoundTrip(attempt)
		switch {
		case err == nil:
			return resp, nil
		case d.written():
			return nil, fmt.Errorf("%w: %w", errNoReply, err)
		case !d.reused || try == maxStaleTries:
			return nil, err
		}
	}
}

// route is asked before each of net/http's tries, which makes it the place to
// refuse the replay that net/http makes of a GET on a connection that broke.
func (t *transport) route(req *http.Request) (*url.URL, error) {
	d := deliveryOf(req.Context())
	if d.written() {
		return nil, errors.New("the connection was closed")
	}
	d.reused = false
	d.proxied.Store(false)
	if t.proxy == nil {
		return nil, nil
	}
	proxy, err := t.proxy(req)
	if proxy == nil || err != nil {
		return nil, err
	}
	d.proxied.Store(true)
	return proxy, t.guard.checkHost(req.Context(), req.URL.Hostname())
}

func (t *transport) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectLimit, Control: t.guard.control}
	if deliveryOf(ctx).proxied.Load() {
		// The host chose the proxy, and it is often on loopback.
		dialer.Control = nil
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &countingConn{Conn: conn}, nil
}

// delivery is how far one request has got.
type delivery struct {
	proxied atomic.Bool
	conn    *countingConn
	// before is what had been written to conn when the request got it.
	before int64
	reused bool
}

type deliveryKey struct{}

func deliveryOf(ctx context.Context) *delivery { return ctx.Value(deliveryKey{}).(*delivery) }

func (d *delivery) watch(ctx context.Context, reuseWithin time.Duration) context.Context {
	return httptrace.WithClientTrace(context.WithValue(ctx, deliveryKey{}, d), &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			d.conn = underlying(got.Conn)
			d.before = d.conn.written.Load()
			d.reused = got.Reused
			if got.IdleTime > reuseWithin {
				_ = d.conn.Close() // nothing is written, so net/http takes another
			}
		},
	})
}

func (d *delivery) written() bool { return d.conn != nil && d.conn.written.Load() != d.before }

type countingConn struct {
	net.Conn
	written atomic.Int64
}

func (c *countingConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	c.written.Add(int64(n))
	return n, err
}

// underlying looks through TLS, to the target and to a proxy.
func underlying(conn net.Conn) *countingConn {
	if secure, ok := conn.(*tls.Conn); ok {
		return underlying(secure.NetConn())
	}
	return conn.(*countingConn)
}
