package job

import (
	"context"
	"fmt"
	"time"
)

// EventKind says what an [Event] is about.
type EventKind string

const (
	// EventLog is one line of an attempt's log, in Text.
	EventLog EventKind = "log"
	// EventRun is a run's change of State. At its end, Text is its result.
	EventRun EventKind = "run"
	// EventAudit is an entry of the audit trail.
	EventAudit EventKind = "audit"
)

// Event is something that a node has committed. Each node passes on its own.
type Event struct {
	Kind EventKind `json:"kind"`
	// At is when it was committed.
	At       time.Time `json:"at"`
	Node     string    `json:"node"`
	Executor string    `json:"executor,omitempty"`
	Job      string    `json:"job,omitempty"`
	// Run and Attempt are ids.
	Run     int64 `json:"run,omitempty"`
	Attempt int64 `json:"attempt,omitempty"`
	// Text is a user's, of any length up to 64 KiB, and in a result perhaps of several lines.
	Text        string      `json:"text,omitempty"`
	State       State       `json:"state,omitempty"`
	Cause       Cause       `json:"cause,omitempty"`
	ScheduledAt time.Time   `json:"scheduled_at,omitzero"`
	Audit       *AuditEntry `json:"audit,omitempty"`
}

// Sink takes a copy of the events. It has a bounded queue of its own, so a slow one loses only that copy.
type Sink interface {
	// Write is called by one goroutine, with up to 1,000 events and ten seconds,
	// and must neither change nor keep them. After an error it gets the same
	// events again, unless the error is of kind ErrInvalid: then they are dropped.
	Write(ctx context.Context, events []Event) error
}

// RejectedError is of kind [ErrInvalid]. With it a Sink says that it will never
// take some of the events and has stored the others, so that only those count as lost.
type RejectedError struct {
	Count int
	Cause error
}

func (e *RejectedError) Error() string {
	return fmt.Sprintf("%d of the events were rejected: %v", e.Count, e.Cause)
}

func (e *RejectedError) Unwrap() error { return ErrInvalid }

// SinkFunc is a Sink, for a host that wants the events in Go.
type SinkFunc func(ctx context.Context, events []Event) error

// Write calls f.
func (f SinkFunc) Write(ctx context.Context, events []Event) error { return f(ctx, events) }
