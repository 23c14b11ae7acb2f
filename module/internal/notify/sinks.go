package notify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const (
	queueBytes = 32 << 20
	// eventBytes is about what an event takes beside its text.
	eventBytes     = 250
	eventsPerWrite = 1000
	bytesPerWrite  = 1 << 20
	writeLimit     = 10 * time.Second
	// gatherFor is how long events gather before a write, unless there are enough for a full one.
	gatherFor = 200 * time.Millisecond
	// stopGrace is what a stop gives the queues even past its deadline, since the handlers may have used that up.
	stopGrace = 5 * time.Second
	// lossShownFor outlasts the usual time between two looks of a monitor.
	lossShownFor = 5 * time.Minute
)

// Sinks passes events on.
type Sinks struct {
	node    string
	all     []*sink
	writers sync.WaitGroup
	// stopping asks the writers to finish.
	stopping chan struct{}
}

type sink struct {
	*plug
	to     job.Sink
	filled chan struct{}
	// abort ends its writer.
	abort context.CancelFunc
	// patience is set by a stop, and aborts unless a write ends first.
	patience atomic.Pointer[time.Timer]
	// reported is how many of the dropped events have been logged.
	reported   int64
	reportedAt time.Time
	lastLoss   atomic.Pointer[loss]

	mu    sync.Mutex
	queue []job.Event
	bytes int
}

type loss struct {
	at    time.Time
	cause error
}

// NewSinks returns Sinks that only queue until Start.
func NewSinks(sinks map[string]job.Sink, node string, log logrus.FieldLogger) *Sinks {
	return &Sinks{node: node, stopping: make(chan struct{}), all: plugIn(job.PluginSink, sinks, log, func(p *plug, to job.Sink) *sink {
		return &sink{plug: p, to: to, filled: make(chan struct{}, 1), abort: func() {}}
	})}
}

// Any reports whether events are wanted.
func (s *Sinks) Any() bool { return len(s.all) > 0 }

// Start starts writing.
func (s *Sinks) Start() {
	for _, one := range s.all {
		var ctx context.Context
		ctx, one.abort = context.WithCancel(context.Background())
		s.writers.Go(func() { one.write(ctx, s.stopping) })
	}
}

// Stop writes what is queued until ctx ends, but gives up on a sink that takes nothing for as long as a write may last.
func (s *Sinks) Stop(ctx context.Context) {
	for _, one := range s.all {
		one.patience.Store(time.AfterFunc(writeLimit, one.abort))
	}
	close(s.stopping)
	written := make(chan struct{})
	grace := time.AfterFunc(stopGrace, func() {
		select {
		case <-ctx.Done():
			s.abort()
		case <-written:
		}
	})
	s.writers.Wait()
	close(written)
	grace.Stop()
	s.abort()
}

func (s *Sinks) abort() {
	for _, one := range s.all {
		one.patience.Load().Stop()
		one.abort()
	}
}

// Observe is an engine.Observer.
func (s *Sinks) Observe(now int64, runs []engine.Change, audit []*rules.Audit) {
	events := make([]job.Event, 0, len(runs)+len(audit))
	for _, r := range runs {
		e := job.Event{
			Kind: job.EventRun, Executor: r.Ref.Executor, Job: r.Ref.Job, Run: r.ID, Attempt: r.AttemptID,
			State: r.State, Cause: r.Cause, ScheduledAt: time.UnixMilli(r.ScheduledAt).UTC(),
		}
		if r.State.Final() {
			e.Text = r.Result()
		}
		events = append(events, e)
	}
	for _, row := range audit {
		events = append(events, job.Event{Kind: job.EventAudit, Executor: row.ExecutorKey, Job: row.JobKey, Audit: new(row.Entry())})
	}
	s.Publish(now, events)
}

// Publish fills in the events' time and node, and queues them. One of a log may have many lines. What a sink has no room for, it loses.
func (s *Sinks) Publish(now int64, events []job.Event) {
	for i := range events {
		events[i].At, events[i].Node = time.UnixMilli(now).UTC(), s.node
	}
	for _, one := range s.all {
		one.add(events)
	}
}

func sizeOf(e *job.Event) int {
	if e.Audit != nil {
		return 2*eventBytes + len(e.Audit.Before) + len(e.Audit.After)
	}
	return eventBytes + len(e.Text)
}

func (s *sink) add(events []job.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lost int
	for i := range events {
		e, room := &events[i], queueBytes
		if e.Kind == job.EventLog { // a chatty job must not crowd out the other kinds
			room -= room / 4
		}
		switch {
		case s.bytes+sizeOf(e) <= room:
			s.queue = append(s.queue, *e)
			s.bytes += sizeOf(e)
		case e.Kind == job.EventLog:
			lost += max(1, strings.Count(e.Text, "\n"))
		default:
			lost++
		}
	}
	if lost > 0 {
		s.lose(lost, errors.New("its queue was full"))
	}
	if len(s.queue) > 0 {
		select {
		case s.filled <- struct{}{}:
		default:
		}
	}
}

// take returns the events of one write, and whether there are more. A log is split into lines only now, as they take far more room.
func (s *sink) take() (events []job.Event, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for size := 0; len(s.queue) > 0 && len(events) < eventsPerWrite && size < bytesPerWrite; {
		first := &s.queue[0]
		e, rest := *first, ""
		s.bytes -= sizeOf(first)
		if e.Kind == job.EventLog {
			e.Text, rest, _ = strings.Cut(e.Text, "\n")
			e.Text = work.Clip(strings.TrimSuffix(e.Text, "\r"), job.MaxResultBytes)
		}
		first.Text = rest
		if rest == "" {
			s.queue = s.queue[1:]
		} else {
			s.bytes += sizeOf(first)
		}
		size += sizeOf(&e)
		if e.Kind != job.EventLog || e.Text != "" {
			events = append(events, e)
		}
	}
	if len(s.queue) == 0 {
		s.queue = nil
	}
	return events, s.queue != nil
}

func (s *sink) write(ctx context.Context, stopping <-chan struct{}) {
	defer s.reportLosses(0)
	for last := false; !last; {
		select {
		case <-stopping:
			last = true
		case <-s.filled:
			select {
			case <-stopping:
			case <-time.After(gatherFor):
			}
		}
		for more := true; more; {
			var events []job.Event
			events, more = s.take()
			if len(events) > 0 {
				s.deliver(ctx, events)
			}
			if patience := s.patience.Load(); patience != nil {
				patience.Reset(writeLimit)
			}
			s.reportLosses(time.Minute)
		}
	}
}

func (s *sink) lose(count int, cause error) {
	s.lastLoss.Store(&loss{time.Now(), cause})
	s.dropped.Add(int64(count))
}

// health has a problem for a while after a loss, since a sink that is slow, or rejects some events, succeeds with the rest.
func (s *sink) health() job.PluginInfo {
	info, last := s.plug.health(), s.lastLoss.Load()
	if info.Problem == "" && last != nil && time.Since(last.at) < lossShownFor {
		info.Problem = work.Clip(fmt.Sprint("it has just lost events: ", last.cause), 500)
	}
	return info
}

// reportLosses logs those that are new, unless it has within the given time.
func (s *sink) reportLosses(quiet time.Duration) {
	if dropped := s.dropped.Load(); dropped > s.reported && time.Since(s.reportedAt) >= quiet {
		s.log.WithError(s.lastLoss.Load().cause).Warnf("the sink has lost %d events", dropped-s.reported)
		s.reported = dropped
		s.reportedAt = time.Now()
	}
}

// deliver tries until the sink has taken the events, or will never take them.
func (s *sink) deliver(ctx context.Context, events []job.Event) {
	pause := doubling(100*time.Millisecond, 5*time.Second)
	for ctx.Err() == nil {
		err := s.call(ctx, writeLimit, func(ctx context.Context) error { return s.to.Write(ctx, events) })
		rejected, partly := errors.AsType[*job.RejectedError](err)
		switch {
		case err == nil:
			return
		case partly:
			s.lose(rejected.Count, err)
			return
		case errors.Is(err, job.ErrInvalid):
			s.lose(len(events), err)
			return
		}
		s.reportLosses(time.Minute)
		_ = wait.Sleep(ctx, pause.NextBackOff())
	}
	s.lose(len(events), errors.New("the node stopped before they could be written"))
}
