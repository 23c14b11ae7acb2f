package browser

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
)

// Prefix is where a [Proxy] shows its backend.
const Prefix = "/ops/jobs"

// Proxy is a TLS reverse proxy. It also has a page of its own at /, which shows its cookies, and one at /frame with the backend in a frame.
type Proxy struct {
	*httptest.Server
	// Belfry is the public URL, with the prefix.
	Belfry string
}

// NewProxy returns one that knows its address, and serves once Forward is called.
func NewProxy(t testing.TB) Proxy {
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	return Proxy{server, "https://" + server.Listener.Addr().String() + Prefix}
}

// Forward starts the proxy. Like many, it sends the backend's own name as the Host.
func (p Proxy) Forward(backend string, strip bool) {
	target, _ := url.Parse(backend) // it is a test server's
	var proxy http.Handler = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	if strip {
		proxy = http.StripPrefix(Prefix, proxy)
	}
	mux := http.NewServeMux()
	mux.Handle(Prefix+"/", proxy)
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "cookies: ["+r.Header.Get("Cookie")+"]")
	})
	mux.HandleFunc("/frame", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><link rel="icon" href="data:,"><iframe src="`+Prefix+`/" width="1200" height="800"></iframe>`)
	})
	p.Config.Handler = mux
	p.StartTLS()
}
