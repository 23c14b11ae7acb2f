package job

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// Handler does a job's work. It succeeds by returning nil, and fails by
// returning an error or panicking. ctx ends when the run is cancelled or times
// out, or when the process has to stop.
type Handler func(ctx context.Context, run *Run) error

// ErrInterrupted is what a handler returns when it gives up because [Run.Stopping] is closed.
var ErrInterrupted = errors.New("the instance is stopping")

// Run is what a handler knows of the run it works for. Its methods are safe
// for concurrent use. A test may build one as a literal, with a Log if the handler uses it.
type Run struct {
	// ID and ScheduledAt stay the same through retries.
	ID          int64
	ScheduledAt time.Time
	Job         Ref
	Params      string
	// Attempt counts from 1.
	Attempt int
	// Shard counts from 0, and is below Shards. They are 0 and 1 for a job without shards.
	Shard, Shards int
	ShardParam    string
	// Trace is that of the trigger, if it had one.
	Trace Trace
	// Log writes to the run's stored log.
	Log *slog.Logger
	// Stopping is closed once the instance has begun to stop. ctx ends later, at the stop's deadline.
	Stopping <-chan struct{}

	mu       sync.Mutex
	result   string
	progress Progress
}

// SetResult sets the text that is stored with a successful attempt.
func (r *Run) SetResult(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result = text
}

// SetProgress says how far the work is. It is stored about once a second, and at the end.
func (r *Run) SetProgress(p Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress = p
}

// Reported returns what the handler has set so far.
func (r *Run) Reported() (result string, progress Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.result, r.progress
}

// Progress counts the items that an attempt works through.
type Progress struct {
	Succeeded int64 `json:"succeeded,omitempty"`
	Failed    int64 `json:"failed,omitempty"`
	// Total is zero when it is not known.
	Total int64 `json:"total,omitempty"`
}

// RetryError is a handler's failure together with its word on trying again.
type RetryError struct {
	Err   error
	Never bool
	After time.Duration
}

func (e *RetryError) Error() string {
	switch {
	case e.Err != nil:
		return e.Err.Error()
	case e.Never:
		return "the handler failed and asked not to be retried"
	}
	return "the handler asked to be tried again in " + e.After.String()
}

func (e *RetryError) Unwrap() error { return e.Err }

// NoRetry fails the attempt for good, whatever the job's retry policy says.
func NoRetry(err error) error { return &RetryError{Err: err, Never: true} }

// RetryAfter fails the attempt and asks for the next after the given wait. It
// counts against the job's Retry.Times, or against [MaxRetries] if the job has none.
func RetryAfter(wait time.Duration, err error) error {
	return &RetryError{Err: err, After: max(wait, time.Millisecond)}
}

// Trace is a W3C trace context: the values of the headers traceparent and tracestate.
type Trace struct {
	Parent string `json:"parent,omitempty"`
	State  string `json:"state,omitempty"`
}
