// Package transport carries assigned attempts from this node to where they run, and looks after them
// there. Each destination has its own short queue, so one that hangs delays nobody else.
// It keeps nothing that a crash could lose, and never touches the database.
package transport

import (
	"context"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// Transport is one way to run attempts. What the rules must know of it is in a table in package rules.
type Transport interface {
	// Connect returns the way to an endpoint, whose Destination is the earlier one or nil.
	// onRoom is called when it can take work again after it could not.
	Connect(to *Endpoint, onRoom func()) Destination
	// Watch is called before the open attempts are read, and the function that it returns with that reading. This
	// passes cancels on, and tells the node which attempts are lost. It depends on no message having arrived.
	Watch() func(context.Context, Reading) error
	// ReadLog returns a page of a log that has stayed on its instance. The first line is 1.
	ReadLog(ctx context.Context, from *Endpoint, attempt rules.Attempt, line int) (xxljob.LogPage, error)
	// Forget drops what it has learnt and can no longer trust.
	Forget(after Disruption)
}

// Destination takes attempts. Room is reserved before the assignment
// commits, and then either used by Send or given back by Release.
type Destination interface {
	Status() Status
	Reserve(attemptID int64) bool
	Release(attemptID int64)
	Send(assignments []Assignment)
	// Settle says that an attempt's result is in hand.
	Settle(attemptID int64)
	// Close hands back what it has not sent.
	Close()
}

// Status is how a destination stands.
type Status struct {
	// Load is the number of attempts that it has, and Room the number that it could take besides.
	Load, Room int
	// Remote says that only another node can reach it.
	Remote bool
	// DownSince is when it stopped answering, or zero.
	DownSince time.Time
	// Backlogged says that attempts are piling up for it, though it is working through them.
	Backlogged bool
}

// Down reports whether it has failed to answer, and has not answered since.
func (s Status) Down() bool { return !s.DownSince.IsZero() }

// Endpoint is an instance, or the host of HTTP jobs.
type Endpoint struct {
	// Target has the address, and what a call to it needs.
	xxljob.Target
	Via        rules.Via
	InstanceID int64
	// NodeID is the node that it is attached to, and Capacity what it has announced.
	NodeID   int64
	Capacity int
	// Gone says that it has left, and Permanent that it stays without heartbeats.
	Gone, Permanent bool
	// Destination is nil for an address that is no longer an instance's.
	Destination
}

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

func (a *Assignment) event(kind rules.EventKind) rules.AttemptEvent {
	return rules.AttemptEvent{Kind: kind, Version: a.Version, Result: work.Result{AttemptID: a.AttemptID}}
}

// Reading is what the database has shown of one transport's attempts.
type Reading struct {
	Open []rules.OpenAttempt
	// LiveNodes has the ids of the nodes that hold a lease.
	LiveNodes map[int64]bool
	// NodeID is this node's. Without a lease it only ends its own requests, and an APIOnly one adopts no attempts.
	NodeID            int64
	HasLease, APIOnly bool
	// MayRepeat says that the database may show work as still to be done that has been done.
	MayRepeat bool
	// RolledBackAt is when it was last found rolled back.
	RolledBackAt int64
}

// Disruption is something that has happened to the node.
type Disruption int

// The disruptions.
const (
	// Outage means that it was frozen, or cut off from the database.
	Outage Disruption = iota
	ClockSetBack
	Rollback
)

// Node is what a transport needs of its node.
type Node interface {
	// Lease returns the node's id, or zero if its lease may have lapsed. It may
	// send only what it assigned under that id: others may have given up on the rest.
	Lease() int64
	Now() int64
	// OutageAt is the last time that a result may have found no node to take it.
	OutageAt() int64
	Stopping() bool
	// Go runs fn in a goroutine that a stop waits for.
	Go(fn func())

	// Endpoints returns a transport's instances, and Endpoint one of them or nil.
	Endpoints(via rules.Via) []*Endpoint
	Endpoint(instanceID int64) *Endpoint
	// EndpointAt returns an address of an executor, whether or not it is still an instance's. It is nil if the executor has gone.
	EndpointAt(executorID int64, address string) *Endpoint

	// Tell commits events, however long that takes, without blocking.
	Tell(events ...rules.AttemptEvent)
	// ReadAssignments returns, by instance, the attempts of those rows that are still running.
	ReadAssignments(ctx context.Context, rowIDs []int64) (map[int64][]Assignment, error)
	// NoteLog says that an attempt's log on its instance has grown.
	NoteLog(log rules.RemoteLog)
	// NoteStateByHandler returns once the node assigns to the instance as to one that keeps its state by handler.
	NoteStateByHandler(ctx context.Context, instance xxljob.Target) error
}

// sendsLogs is embedded by the transports that leave no log on an instance.
type sendsLogs struct{}

func (sendsLogs) ReadLog(context.Context, *Endpoint, rules.Attempt, int) (xxljob.LogPage, error) {
	return xxljob.LogPage{}, nil
}
