// Package delivery carries assigned attempts from this node to where they run.
// Each destination has its own short line, so one that hangs delays nobody else.
// It keeps nothing that a crash could lose, and never touches the database.
package delivery

import (
	"context"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// Parcel is an assigned attempt.
type Parcel struct {
	work.Task
	// Stamp identifies the assignment, and NodeID the lease it was made under.
	Stamp      int64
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
	Send(parcels []Parcel)
}

// Event says what kind of news there is.
type Event int

const (
	// Ended news has the attempt's result.
	Ended Event = iota
	// Progressed news has how far a running attempt has come.
	Progressed
	// Undelivered attempts certainly never started, and may go elsewhere.
	Undelivered
	// Accepted attempts belong to an HTTP target that will report later.
	Accepted
	// Killed says that no kill is on its way to an XXL-JOB instance any more.
	Killed
	// Busy and NotBusy say whether an XXL-JOB instance is still at work on an attempt that it was told to stop.
	Busy
	NotBusy
	// Vanished attempts are lost. Result.StillRunning says whether they may be at work still.
	Vanished
	// Orphaned attempts on XXL-JOB instances need a node in place of their dead one.
	Orphaned
)

// News is something learnt about an attempt.
type News struct {
	Event  Event
	Result work.Result
	// Stamp is that of the assignment. All but Ended and Progressed news counts only for that one.
	Stamp int64
	// NodeID is the dead node of an Orphaned attempt.
	NodeID int64
}

// Owner is the node that a port belongs to.
type Owner interface {
	// Lease returns the node's id, or zero if its lease may have lapsed. It may
	// send only what it assigned under that id: others may have given up on the rest.
	Lease() int64
	// Tell commits news, however long that takes, without blocking.
	Tell(news ...News)
	// NoteStateByHandler returns once the node assigns to the instance as to one that keeps its state by handler.
	NoteStateByHandler(ctx context.Context, instance xxljob.Target) error
	// Go runs fn in a goroutine that a stop waits for.
	Go(fn func())
}

func (p *Parcel) news(event Event) News {
	return News{Event: event, Stamp: p.Stamp, Result: work.Result{AttemptID: p.AttemptID}}
}
