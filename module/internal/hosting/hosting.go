// Package hosting lets handlers live in a server that is not ours, whatever its timeouts and middleware.
package hosting

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// BearerToken returns the one in a request's Authorization header, or nothing.
func BearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Exchange is a request and its reply, with what a handler that takes long must know of the server.
type Exchange struct {
	Request *http.Request
	// WriteTimeout is the server's, or zero.
	WriteTimeout time.Duration

	response http.ResponseWriter
	// shutdown ends when the server begins to shut down, which waits for every handler.
	shutdown context.Context
}

type exchangeKey struct{}

// Of returns the exchange of a handler that has been added to a [Mux].
func Of(ctx context.Context) *Exchange { return ctx.Value(exchangeKey{}).(*Exchange) }

// UntilShutdown returns a context that also ends when the server shuts down.
func (x *Exchange) UntilShutdown(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(x.shutdown, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// ShuttingDown reports whether the server has begun to.
func (x *Exchange) ShuttingDown() bool { return x.shutdown.Err() != nil }

// AllowWrites moves the reply's deadline to a while from now, unless a middleware hides it.
func (x *Exchange) AllowWrites(while time.Duration) {
	_ = http.NewResponseController(x.response).SetWriteDeadline(time.Now().Add(while))
}

// BeginStream keeps proxies from buffering the reply, and reports whether it could lift the server's deadlines.
func (x *Exchange) BeginStream() (endless bool) {
	x.response.Header().Set("X-Accel-Buffering", "no")
	x.response.Header().Set("Cache-Control", "no-store, no-transform")
	control := http.NewResponseController(x.response)
	_ = control.SetReadDeadline(time.Time{})
	return control.SetWriteDeadline(time.Time{}) == nil
}

// Send writes one message of a stream, and gives the client a while to accept it.
func (x *Exchange) Send(patience time.Duration, write func() error) error {
	x.AllowWrites(patience)
	control := http.NewResponseController(x.response)
	err := errors.Join(write(), control.Flush())
	_ = control.SetWriteDeadline(time.Time{})
	switch {
	case errors.Is(err, http.ErrNotSupported):
		return job.Errorf(job.ErrRefused, "the scheduler's host cannot stream: its middleware must pass on Flush or offer Unwrap")
	case err != nil:
		return job.Errorf(job.ErrUnavailable, "the other end does not take its messages: %v", err)
	}
	return nil
}

// Mux gives an [Exchange] to each of Connect's handlers that is added to it.
type Mux struct {
	*http.ServeMux
	// Limit returns the most bytes of a procedure's request.
	Limit func(procedure string) int

	mu        sync.Mutex
	shutdowns map[*http.Server]context.Context
}

// Handle adds a handler.
func (m *Mux) Handle(pattern string, handler http.Handler) {
	// Connect would read a gRPC message that is too large to its end, which may be 4 GiB away.
	const framingBytes = 1 << 10
	handler = http.MaxBytesHandler(handler, int64(m.Limit(pattern))+framingBytes)
	m.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		x := &Exchange{Request: r, response: w, shutdown: context.Background()}
		if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok {
			x.WriteTimeout, x.shutdown = server.WriteTimeout, m.shutdownOf(server)
		}
		handler.ServeHTTP(flusher{w}, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x)))
	})
}

func (m *Mux) shutdownOf(server *http.Server) context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.shutdowns == nil {
		m.shutdowns = map[*http.Server]context.Context{}
	}
	// A server never forgets such a function, so it gets only one.
	if m.shutdowns[server] == nil {
		ctx, cancel := context.WithCancel(context.Background())
		server.RegisterOnShutdown(cancel)
		m.shutdowns[server] = ctx
	}
	return m.shutdowns[server]
}

// flusher looks through a host's wrappers for a Flush method, which Connect does not.
type flusher struct{ http.ResponseWriter }

func (f flusher) Flush() { _ = http.NewResponseController(f.ResponseWriter).Flush() }
