// Package sdk makes a plugin's binary of an implementation of one of package job's interfaces.
//
// A Serve function takes its constructor, which gets the host's settings for the plugin, decoded by their json
// tags; an unknown key is an error. It runs at every start of the process, and
// should not touch the network, since its first failure stops the host from starting.
// If its result is an [io.Closer], that is closed when the host closes the plugin.
//
// What the plugin writes to log/slog, log, or its standard output and error goes to the host's log.
//
// The Serve functions take over the process and return once the host is done
// with it. They belong in a plugin's main function, never in a host.
package sdk

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/wire"
)

// ServeAuthenticator serves an authenticator, with its ways to sign in if it is a [job.Provider].
func ServeAuthenticator[Settings any, T job.Authenticator](build func(Settings) (T, error)) {
	serve(job.PluginAuthenticator, build)
}

// ServeSink serves a sink.
func ServeSink[Settings any, T job.Sink](build func(Settings) (T, error)) {
	serve(job.PluginSink, build)
}

// ServeGateway serves a gateway.
func ServeGateway[Settings any, T job.Gateway](build func(Settings) (T, error)) {
	serve(job.PluginGateway, build)
}

// ServeChannel serves an alert channel.
func ServeChannel[Settings any, T job.Channel](build func(Settings) (T, error)) {
	serve(job.PluginChannel, build)
}

func serve[Settings, T any](kind job.PluginKind, build func(Settings) (T, error)) {
	stdout, stderr := os.Stdout, os.Stderr
	s := &server[T]{kind: kind, build: func(text string) (implementation T, err error) {
		// go-plugin has by now put a stream in their place, which would lose the last words before a crash.
		os.Stdout, os.Stderr = stdout, stderr
		settings, err := decode[Settings](text)
		if err != nil {
			return implementation, err
		}
		return build(settings)
	}}
	handshake := wire.Handshake()
	if os.Getenv(handshake.MagicCookieKey) == handshake.MagicCookieValue {
		go exitWithHost(os.Stdin)
	}
	// The host's logger decides which levels are kept.
	slog.SetDefault(slog.New(slog.NewJSONHandler(stderr, &slog.HandlerOptions{Level: slog.LevelDebug})))
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig:  handshake,
		VersionedPlugins: wire.Versions(s),
		Logger:           hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: stderr, JSONFormat: true}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			// A full batch of events is far over gRPC's default limit.
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(math.MaxInt32), grpc.UnaryInterceptor(s.guard))...)
		},
	})
}

// exitWithHost waits on a pipe to which the host never writes, and which every system closes when the host ends.
func exitWithHost(hostPipe io.Reader) {
	_, _ = io.Copy(io.Discard, hostPipe)
	os.Exit(1)
}

func decode[Settings any](text string) (settings Settings, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&settings)
	if err == nil {
		return settings, nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		found, _, _ := strings.Cut(mismatch.Value, " ") // the value may follow, and be a secret
		return settings, job.Invalid(mismatch.Field, "expected %s, found %s", mismatch.Type, found)
	}
	if quoted, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		key, _ := strconv.Unquote(quoted)
		return settings, job.Invalid("", "unknown key %.80q", key)
	}
	return settings, job.Invalid("", "%v", err)
}
