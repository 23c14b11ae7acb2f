package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// cancelGrace is how long a stop waits for the handlers it has cancelled.
	// It exceeds killGrace, so that no script outlives the stop.
	cancelGrace = 2 * time.Second
	// stopCallLimit bounds each of Drain and Leave, with their retries.
	stopCallLimit = 3 * time.Second
	// flushLimit is the least that a stop waits for its results to be acknowledged.
	flushLimit = 5 * time.Second
	// beatLimit and reportLimit keep a call that hangs from holding up the next.
	beatLimit   = 10 * time.Second
	reportLimit = time.Minute
)

// session is one incarnation of a worker, from its start to its stop.
type session struct {
	cfg      Config
	link     work.Link
	who      work.Identity
	handlers *sync.Map
	pool     *pool
	outage   outage

	// ctx ends the three loops: attach, beat and report.
	ctx   context.Context
	end   context.CancelFunc
	loops sync.WaitGroup
	// started gets the outcome of the first offer.
	started chan error
	// joined says that the scheduler has taken the instance in, and asked that it may have.
	joined, asked atomic.Bool
	// flush asks the report loop to close flushed once it has nothing left.
	flush, flushed chan struct{}

	mu        sync.Mutex
	declared  []job.Declaration
	proposals []proposal
	// reattach ends the attachment in progress. It is nil until that is accepted.
	reattach context.CancelFunc

	stopOnce sync.Once
	stopErr  error
}

func startSession(cfg Config, link work.Link, handlers *sync.Map, declared []job.Declaration) *session {
	s := &session{
		cfg:      cfg,
		link:     link,
		who:      work.Identity{Executor: cfg.Executor, Key: rand.Text()},
		handlers: handlers,
		pool:     newPool(cfg, handlers),
		outage:   outage{log: cfg.Log},
		started:  make(chan error, 1),
		flush:    make(chan struct{}),
		flushed:  make(chan struct{}),
		declared: declared,
	}
	s.ctx, s.end = context.WithCancel(context.Background())
	s.loops.Go(s.attachLoop)
	s.loops.Go(s.beatLoop)
	s.loops.Go(s.reportLoop)
	return s
}

func (s *session) beatLoop() {
	for wait.Sleep(s.ctx, work.BeatEvery) == nil {
		if s.joined.Load() {
			ctx, cancel := context.WithTimeout(s.ctx, beatLimit)
			s.note(beating, s.link.Beat(ctx, s.who))
			cancel()
		}
	}
}

// note records how a call went, unless the session's own end cut it short.
func (s *session) note(a activity, err error) {
	if s.ctx.Err() == nil {
		s.outage.note(a, err)
	}
}

func (s *session) stop(ctx context.Context) error {
	s.stopOnce.Do(func() {
		s.finishWork(ctx)
		flushed := s.flushResults(ctx)
		s.end()
		s.loops.Wait()
		// Leaving would hand attempts that have run to others, to run again.
		if !flushed {
			s.stopErr = job.Errorf(job.ErrUnavailable, "stopped with %d results that the scheduler did not take, so their attempts will end as lost: %v",
				s.pool.unacknowledged(), cmp.Or(s.outage.cause(), context.DeadlineExceeded))
			return
		}
		s.leave(ctx)
	})
	return s.stopErr
}

func (s *session) finishWork(ctx context.Context) {
	// The deadline holds for the handlers even while Drain is waiting.
	defer context.AfterFunc(ctx, s.pool.interrupt)()
	if s.joined.Load() {
		// Without a drain more attempts may be assigned, but Leave hands them on.
		_ = s.callWhileStopping(ctx, s.link.Drain)
	}
	idle := s.pool.close()
	select {
	case <-idle:
		return
	case <-ctx.Done():
	}
	select {
	case <-idle:
	case <-time.After(cancelGrace):
		s.pool.abandon()
	}
}

func (s *session) flushResults(ctx context.Context) bool {
	limit := flushLimit
	if deadline, ok := ctx.Deadline(); ok {
		limit = max(limit, time.Until(deadline))
	}
	close(s.flush)
	select {
	case <-s.flushed:
		return true
	case <-time.After(limit):
		return false
	}
}

func (s *session) leave(ctx context.Context) {
	switch {
	case s.joined.Load():
		if err := s.callWhileStopping(ctx, s.link.Leave); err != nil {
			s.cfg.Log.WithError(err).Warn("could not tell the scheduler that this instance has stopped; it will notice by itself")
		}
	case s.asked.Load():
		// The scheduler may have taken the instance in just as it gave up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = s.link.Leave(ctx, s.who)
	}
}

// callWhileStopping makes a call that is worth a short wait even after ctx has ended.
func (s *session) callWhileStopping(ctx context.Context, call func(context.Context, work.Identity) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopCallLimit)
	defer cancel()
	pause := newBackoff()
	for {
		err := call(ctx, s.who)
		if err == nil || IsRefusal(err) || wait.Sleep(ctx, pause.NextBackOff()) != nil {
			return err
		}
	}
}
