package module

import (
	"context"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/internal/hosting"
	"github.com/belfryhq/belfry/module/internal/rpc"
)

// WithGRPC wraps the host's outermost handler. It answers the API's services at
// the root, where gRPC clients look for them, as [Scheduler.Machines] does, and
// passes every other request on. Without TLS, the host's server must allow
// unencrypted HTTP/2 in its Protocols.
func (s *Scheduler) WithGRPC(host http.Handler) http.Handler {
	services := rpc.Services()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); slices.Contains(services, first) {
			s.machines.ServeHTTP(w, r)
		} else {
			host.ServeHTTP(w, r)
		}
	})
}

// ServeGRPC serves the API's services on a listener of their own, without TLS.
// When ctx ends it gives the calls in flight five seconds, and returns nil.
func (s *Scheduler) ServeGRPC(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s.WithGRPC(hosting.WithDeadlines(http.NotFoundHandler())), Protocols: &http.Protocols{},
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, HTTP2: &http.HTTP2Config{WriteByteTimeout: hosting.ClientTimeout},
		ErrorLog: log.New(warnings{s.engine.Log}, "", 0),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(closing) // Close ends what is left.
	<-failed
	return nil
}

// warnings keeps a server's complaints out of the standard logger.
type warnings struct{ log logrus.FieldLogger }

func (w warnings) Write(line []byte) (int, error) {
	w.log.Warn(strings.TrimSpace(string(line)))
	return len(line), nil
}
