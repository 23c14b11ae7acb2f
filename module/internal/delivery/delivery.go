// Package delivery carries assigned attempts from this node to where they run.
// Each destination has its own short line, so one that hangs delays nobody else.
// It keeps nothing that a crash could lose, and never touches the database.
package delivery

import (
	"context"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// Assignment is an assigned attempt, with all that its delivery needs.
type Assignment struct {
	work.Task
	// Version identifies the assignment, and NodeID the lease it was made under.
	Version    int64
	NodeID     int64
	AssignedAt int64
	// ScriptAt is the version of the script.
	ScriptAt int64
	// CheckFirst asks an XXL-JOB instance for a beat before it is given the attempt.
	CheckFirst bool
	// Screen asks for one to learn whether the instance keeps its state by handler. If so the attempt is handed back, to be assigned in its turn.
	Screen bool
	// Request and ReportURL are set for an HTTP job.
	Request   *job.HTTPRequest
	ReportURL string
}

// Port is a destination as the engine sees it. A place is reserved before the
// assignment commits, and then either used by Send or given back by Release.
type Port interface {
	// Room is the number of attempts that it could take now.
	Room() int
	// Load is the number of attempts that it has.
	Load() int
	Reserve(attemptID int64) bool
	Release(attemptID int64)
	Send(assignments []Assignment)
}

// Owner is the node that a port belongs to.
type Owner interface {
	// Lease returns the node's id, or zero if its lease may have lapsed. It may
	// send only what it assigned under that id: others may have given up on the rest.
	Lease() int64
	// Tell commits events, however long that takes, without blocking.
	Tell(events ...rules.AttemptEvent)
	// NoteStateByHandler returns once the node assigns to the instance as to one that keeps its state by handler.
	NoteStateByHandler(ctx context.Context, instance xxljob.Target) error
	// Go runs fn in a goroutine that a stop waits for.
	Go(fn func())
}

func (p *Assignment) event(kind rules.EventKind) rules.AttemptEvent {
	return rules.AttemptEvent{Kind: kind, Version: p.Version, Result: work.Result{AttemptID: p.AttemptID}}
}
