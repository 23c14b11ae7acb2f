package plugins

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/belfryhq/belfry/module/job"
	pb "github.com/belfryhq/belfry/plugins/internal/api/belfry/plugin/v1"
	"github.com/belfryhq/belfry/plugins/internal/wire"
)

const (
	startLimit = 30 * time.Second
	stopLimit  = 5 * time.Second
	maxReply   = 1 << 20
)

// session is one life of a plugin: its process, and the connection to it.
type session struct {
	process *process
	client  *plugin.Client
	rpc     pb.PluginServiceClient
	started *pb.StartResponse
	// calls counts those whose replies have not come.
	calls sync.WaitGroup
}

// openSession leaves nothing running if it fails.
func openSession(ctx context.Context, kind job.PluginKind, cfg Config) (*session, error) {
	if err := cfg.verify(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	s := &session{process: newProcess(cfg)}
	// Much of go-plugin knows no deadline, but all of it gives up when the process ends.
	defer context.AfterFunc(ctx, s.process.kill)()

	err := s.connect()
	if err == nil {
		s.started, err = s.rpc.Start(ctx, &pb.StartRequest{Kind: string(kind), Settings: string(cfg.Settings)})
	}
	if err == nil {
		return s, nil
	}
	s.end()
	_, explained := errors.AsType[*job.Error](err)
	switch failure := wire.Failure(err); {
	case failure != nil:
		return nil, failure
	case explained || s.process.ID() == "":
		return nil, err
	case ctx.Err() != nil:
		return nil, job.Invalid("path", "%s did not start as a plugin within %s", cfg.Path, startLimit)
	case !s.process.handshakeSeen:
		return nil, job.Invalid("path", "%s ended without serving as a plugin (%s)", cfg.Path, s.process.exitDescription())
	}
	return nil, job.Invalid("path", "%s did not start: %s (%s)", cfg.Path, status.Convert(err).Message(), s.process.exitDescription())
}

func (s *session) connect() error {
	// The connection is never made again, so the socket can go now, and a host that is killed leaves no file.
	var socketDir string
	defer func() { _ = os.RemoveAll(socketDir) }()
	s.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  wire.Handshake(),
		VersionedPlugins: wire.Versions(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		AutoMTLS:         true,
		SkipHostEnv:      true,
		StartTimeout:     2 * startLimit,
		Logger:           hclog.NewNullLogger(),
		RunnerFunc: func(_ hclog.Logger, template *exec.Cmd, dir string) (runner.Runner, error) {
			socketDir = dir
			s.process.cmd.Env = append(s.process.cmd.Env, template.Env...)
			return s.process, nil
		},
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)),
			grpc.WithStreamInterceptor(optionalStream),
		},
	})
	protocol, err := s.client.Client()
	if err != nil {
		return err
	}
	dispensed, err := protocol.Dispense(wire.Name)
	if err != nil {
		return err
	}
	s.rpc = dispensed.(pb.PluginServiceClient)
	return protocol.Ping()
}

// optionalStream is for go-plugin's own streams. If one fails with any other code, it forgets the connection without closing it.
func optionalStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return stream, nil
}

// stop lets the plugin finish its calls and close, and kills it if that takes too long.
func (s *session) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), stopLimit)
	defer cancel()
	context.AfterFunc(ctx, s.process.kill)
	_, err := s.rpc.Stop(ctx, &pb.StopRequest{})
	s.calls.Wait() // their replies may be behind this one, and Kill would cut them off
	s.client.Kill()
	if failure := wire.Failure(err); failure != nil || err == nil {
		return failure
	}
	return fmt.Errorf("it did not stop cleanly: %s", status.Convert(err).Message())
}

// end kills the process, and waits for it and for go-plugin's goroutines.
func (s *session) end() {
	s.process.kill()
	s.client.Kill()
}
