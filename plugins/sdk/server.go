package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/belfryhq/belfry/module/job"
	pb "github.com/belfryhq/belfry/plugins/internal/api/belfry/plugin/v1"
	"github.com/belfryhq/belfry/plugins/internal/wire"
)

// hungAfter is how long a call may go on after its deadline before the plugin counts as hung.
const hungAfter = 5 * time.Second

// server passes the host's calls to an implementation.
type server[T any] struct {
	pb.UnimplementedPluginServiceServer
	kind  job.PluginKind
	build func(settings string) (T, error)

	// lifecycle is held by Start and Stop, and shared by the implementation's calls.
	lifecycle      sync.RWMutex
	implementation T
	running        bool
	// serial keeps a call that the host has given up on from overlapping, or overtaking, the next.
	serial sync.Mutex
	stuck  atomic.Pointer[string]
}

// guard surrounds each of the service's calls.
func (s *server[T]) guard(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	if info.Server != s { // one of go-plugin's own
		return handle(ctx, request)
	}
	method := path.Base(info.FullMethod)
	if deadline, ok := ctx.Deadline(); ok {
		defer time.AfterFunc(time.Until(deadline)+hungAfter, func() { s.stuck.CompareAndSwap(nil, &method) }).Stop()
	}
	defer func() {
		if p := recover(); p != nil {
			slog.Error("a call panicked", "method", method, "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", p)
		}
		err = wire.Status(err)
	}()
	return handle(ctx, request)
}

// use calls the implementation as an Interface.
func use[Interface, T any](s *server[T], call func(Interface) error) error {
	s.lifecycle.RLock()
	defer s.lifecycle.RUnlock()
	if !s.running {
		return job.Errorf(job.ErrUnavailable, "the plugin is closed")
	}
	implementation, ok := any(s.implementation).(Interface)
	if !ok {
		return fmt.Errorf("this %s has no such method", s.kind)
	}
	return call(implementation)
}

// useSerially is use for calls that must come one at a time.
func useSerially[Interface, T any](ctx context.Context, s *server[T], call func(Interface) error) error {
	return use(s, func(implementation Interface) error {
		s.serial.Lock()
		defer s.serial.Unlock()
		if err := ctx.Err(); err != nil {
			return err
		}
		return call(implementation)
	})
}

func (s *server[T]) Start(_ context.Context, r *pb.StartRequest) (_ *pb.StartResponse, err error) {
	if r.Kind != string(s.kind) {
		return nil, job.Invalid("path", "the plugin is of kind %s, not %s", s.kind, r.Kind)
	}
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if s.implementation, err = s.build(r.Settings); err != nil {
		return nil, job.Within("settings", err)
	}
	s.running = true
	reply := &pb.StartResponse{}
	if provider, ok := any(s.implementation).(job.Provider); ok {
		reply.ProviderName, reply.ProviderLabel = provider.Describe()
	}
	return reply, nil
}

func (s *server[T]) Ping(context.Context, *pb.PingRequest) (*pb.PingResponse, error) {
	if method := s.stuck.Load(); method != nil {
		return &pb.PingResponse{Stuck: *method}, nil
	}
	return &pb.PingResponse{}, nil
}

func (s *server[T]) Stop(context.Context, *pb.StopRequest) (_ *pb.StopResponse, err error) {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if closer, ok := any(s.implementation).(io.Closer); ok && s.running {
		err = closer.Close()
	}
	s.running = false
	return &pb.StopResponse{}, err
}

func (s *server[T]) Authenticate(ctx context.Context, r *pb.AuthenticateRequest) (*pb.AuthenticateResponse, error) {
	target, err := url.Parse(r.Url)
	if err != nil {
		return nil, job.Errorf(job.ErrUnauthenticated, "the request's URL is malformed")
	}
	request := &http.Request{
		Method: r.Method, URL: target, RequestURI: target.RequestURI(), Host: r.Host,
		Header: wire.DecodeParameters(r.Headers), RemoteAddr: r.RemoteAddress, Body: http.NoBody,
	}
	var user job.User
	err = use(s, func(a job.Authenticator) (err error) {
		user, err = a.Authenticate(request.WithContext(ctx))
		return err
	})
	return &pb.AuthenticateResponse{User: wire.EncodeUser(user)}, err
}

func (s *server[T]) BeginSignIn(ctx context.Context, r *pb.BeginSignInRequest) (*pb.BeginSignInResponse, error) {
	reply := &pb.BeginSignInResponse{}
	return reply, use(s, func(p job.Provider) (err error) {
		reply.RedirectUrl, reply.Memo, err = p.BeginSignIn(ctx, r.CallbackUrl, r.State)
		return err
	})
}

func (s *server[T]) FinishSignIn(ctx context.Context, r *pb.FinishSignInRequest) (*pb.FinishSignInResponse, error) {
	reply := &pb.FinishSignInResponse{}
	return reply, use(s, func(p job.Provider) error {
		user, hint, err := p.FinishSignIn(ctx, r.CallbackUrl, wire.DecodeParameters(r.Query), r.Memo)
		reply.User, reply.Hint = wire.EncodeUser(user), hint
		return err
	})
}

func (s *server[T]) SignOutURL(ctx context.Context, r *pb.SignOutURLRequest) (*pb.SignOutURLResponse, error) {
	reply := &pb.SignOutURLResponse{}
	return reply, use(s, func(p job.Provider) (err error) {
		reply.Url, err = p.SignOutURL(ctx, r.Hint, r.ReturnUrl)
		return err
	})
}

func (s *server[T]) Write(ctx context.Context, r *pb.WriteRequest) (*pb.WriteResponse, error) {
	return &pb.WriteResponse{}, useSerially(ctx, s, func(sink job.Sink) error {
		return sink.Write(ctx, wire.Each(r.Events, wire.DecodeEvent))
	})
}

func (s *server[T]) Register(ctx context.Context, r *pb.RegisterRequest) (*pb.RegisterResponse, error) {
	return &pb.RegisterResponse{}, useSerially(ctx, s, func(g job.Gateway) error {
		return g.Register(ctx, wire.DecodeRegistration(r.Registration))
	})
}

func (s *server[T]) Withdraw(ctx context.Context, r *pb.WithdrawRequest) (*pb.WithdrawResponse, error) {
	return &pb.WithdrawResponse{}, useSerially(ctx, s, func(g job.Gateway) error {
		return g.Withdraw(ctx, wire.DecodeRegistration(r.Registration))
	})
}

func (s *server[T]) Send(ctx context.Context, r *pb.SendRequest) (*pb.SendResponse, error) {
	err := use(s, func(c job.Channel) error {
		return c.Send(ctx, wire.Each(r.Alerts, wire.DecodeAlert))
	})
	partly, ok := errors.AsType[*job.PartlySent](err)
	if ok {
		return wire.EncodePartlySent(partly), nil
	}
	return &pb.SendResponse{}, err
}
