package plugins

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/job"
	pb "github.com/belfryhq/belfry/plugins/internal/api/belfry/plugin/v1"
	"github.com/belfryhq/belfry/plugins/internal/wire"
)

const (
	pingEvery = time.Second
	pingLimit = 2 * time.Second
	// maxMissedPings is over one, as a host that was itself paused misses one too.
	maxMissedPings = 3

	minBackoff = 500 * time.Millisecond
	// maxBackoff is also how long a plugin must stay up for the back-off to begin anew.
	maxBackoff = 30 * time.Second
)

// supervisor keeps a plugin running.
type supervisor struct {
	kind job.PluginKind
	cfg  Config
	// started is the first session's answer. The binary and its settings do not change.
	started *pb.StartResponse
	close   func() error

	mu sync.Mutex
	// session is nil while the plugin is down.
	session  *session
	problem  string
	restarts int64
}

func supervise(kind job.PluginKind, cfg Config) (*supervisor, error) {
	cfg, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	first, err := openSession(context.Background(), kind, cfg)
	if err != nil {
		return nil, err
	}
	s := &supervisor{kind: kind, cfg: cfg, started: first.started, session: first}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	s.close = sync.OnceValue(func() error {
		cancel()
		if err := <-done; err != nil {
			return fmt.Errorf("closing plugin %s: %w", cfg.Name, err)
		}
		return nil
	})
	go func() { done <- s.run(ctx, first) }()
	return s, nil
}

// Health implements [job.Supervised].
func (s *supervisor) Health() job.PluginInfo {
	s.mu.Lock()
	defer s.mu.Unlock()
	return job.PluginInfo{Kind: s.kind, Name: s.cfg.Name, Problem: s.problem, Restarts: s.restarts}
}

// Close ends the plugin. It has five seconds to finish its calls and close, and is then killed.
func (s *supervisor) Close() error { return s.close() }

func (s *supervisor) set(current *session, problem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session, s.problem = current, problem
}

// run returns the error of closing the plugin.
func (s *supervisor) run(ctx context.Context, current *session) error {
	const closed = "it is closed"
	defer s.set(nil, closed)
	pause := &backoff.ExponentialBackOff{InitialInterval: minBackoff, MaxInterval: maxBackoff, Multiplier: 2}
	for current != nil {
		since := time.Now()
		problem := s.watch(ctx, current)
		if ctx.Err() != nil {
			s.set(nil, closed)
			return current.stop()
		}
		s.set(nil, problem)
		current.end()
		s.cfg.Logger.WithField("problem", problem).Error("the plugin is down, and will be restarted")
		if time.Since(since) > maxBackoff {
			pause.Reset()
		}
		current = s.restart(ctx, pause)
	}
	return nil
}

// watch returns what is wrong, once the session is of no more use or ctx has ended.
func (s *supervisor) watch(ctx context.Context, current *session) string {
	const silent = "it does not answer"
	ticker := time.NewTicker(pingEvery)
	defer ticker.Stop()
	for missed := 0; missed < maxMissedPings; {
		select {
		case <-ctx.Done():
			return ""
		case <-current.process.exited:
			return "it ended (" + current.process.cmd.ProcessState.String() + ")"
		case <-ticker.C:
		}
		limited, cancel := context.WithTimeout(ctx, pingLimit)
		reply, err := current.rpc.Ping(limited, &pb.PingRequest{})
		cancel()
		switch {
		case err != nil:
			missed++
			s.set(current, silent)
		case reply.Stuck != "":
			return "it hangs in " + reply.Stuck + ", past the deadline"
		default:
			missed = 0
			s.set(current, "")
		}
	}
	return silent
}

// restart pauses before each try. It returns nil if ctx ends first.
func (s *supervisor) restart(ctx context.Context, pause backoff.BackOff) *session {
	for wait.Sleep(ctx, pause.NextBackOff()) == nil {
		next, err := openSession(ctx, s.kind, s.cfg)
		if err == nil {
			s.mu.Lock()
			s.session, s.problem, s.restarts = next, "", s.restarts+1
			s.mu.Unlock()
			s.cfg.Logger.Info("the plugin is back")
			return next
		}
		if problem := "it cannot be restarted: " + err.Error(); ctx.Err() == nil && problem != s.Health().Problem {
			s.set(nil, problem)
			s.cfg.Logger.WithError(err).Error("the plugin cannot be restarted")
		}
	}
	return nil
}

// call returns the implementation's own error, or one of kind ErrUnavailable if there was no answer.
func call[Request, Reply any](
	ctx context.Context, s *supervisor, limit time.Duration,
	method func(pb.PluginServiceClient, context.Context, *Request, ...grpc.CallOption) (*Reply, error), request *Request,
) (*Reply, error) {
	s.mu.Lock()
	current, problem := s.session, s.problem
	if current != nil {
		current.calls.Add(1)
		defer current.calls.Done()
	}
	s.mu.Unlock()
	if current == nil {
		return nil, job.Errorf(job.ErrUnavailable, "plugin %s is down: %s", s.cfg.Name, problem)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	reply, err := method(current.rpc, ctx, request)
	if failure := wire.Failure(err); failure != nil || err == nil {
		return reply, failure
	}
	return nil, job.Errorf(errNoAnswer, "plugin %s did not answer: %s", s.cfg.Name, status.Convert(err).Message())
}

// errNoAnswer is the kind of error for a call that the plugin was given, and did not answer.
var errNoAnswer = fmt.Errorf("%w", job.ErrUnavailable)
