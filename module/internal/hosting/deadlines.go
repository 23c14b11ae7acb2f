package hosting

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

// ClientTimeout is how long a client may take to send a request's body, and to accept each part of the reply.
const ClientTimeout = time.Minute

// WithDeadlines drops clients that hang, for which a server without timeouts would keep a
// goroutine and a connection for ever. Where the server has a timeout, that one holds.
func WithDeadlines(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server, ok := r.Context().Value(http.ServerContextKey).(*http.Server)
		if !ok {
			next.ServeHTTP(w, r)
			return
		}
		control := http.NewResponseController(w)
		// The deadline also covers a body that only the server reads, after a refusal.
		if server.ReadTimeout <= 0 && r.ContentLength != 0 && control.SetReadDeadline(time.Now().Add(ClientTimeout)) == nil {
			r = r.WithContext(r.Context())
			r.Body = timedBody{r.Body, control}
		}
		reply := &timedReply{ResponseWriter: w, control: control, hasDeadline: server.WriteTimeout > 0}
		defer reply.renew() // for what is still in the server's buffer
		next.ServeHTTP(reply, r)
		reply.begin()
	})
}

// timedBody lifts the deadline at its end, or that would cancel a call which waits for a run.
type timedBody struct {
	io.ReadCloser
	control *http.ResponseController
}

func (b timedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		_ = b.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

// timedReply gives each write a deadline, unless the server has one or the handler sets one, as streams do.
// It also says 200 outright, since a router may have preset another status, as gin's NoRoute does.
type timedReply struct {
	http.ResponseWriter
	control            *http.ResponseController
	hasDeadline, begun bool
}

func (w *timedReply) renew() {
	if !w.hasDeadline {
		_ = w.control.SetWriteDeadline(time.Now().Add(ClientTimeout)) // a host's wrapper may hide it
	}
}

func (w *timedReply) begin() {
	if !w.begun {
		w.WriteHeader(http.StatusOK)
	}
}

func (w *timedReply) WriteHeader(status int) {
	w.begun = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *timedReply) Write(p []byte) (int, error) {
	w.renew()
	w.begin()
	return w.ResponseWriter.Write(p)
}

func (w *timedReply) FlushError() error {
	w.begin()
	return w.control.Flush()
}

func (w *timedReply) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.begun = true
	return w.control.Hijack()
}

func (w *timedReply) SetWriteDeadline(deadline time.Time) error {
	w.hasDeadline = true
	return w.control.SetWriteDeadline(deadline)
}

func (w *timedReply) Unwrap() http.ResponseWriter { return w.ResponseWriter }
