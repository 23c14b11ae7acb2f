package rules

import (
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// OpenAttempt is the part of a row that a node needs to look after its attempt.
type OpenAttempt struct {
	ID, JobID, ExecutorID, AttemptID int64
	InstanceID, NodeID               int64
	AssignedVersion                  int64
	AttemptAt, DueAt                 int64
	Phase                            Phase
	Via                              Via
	Awaits                           Awaits
	Address                          string
}

// Event returns an event that counts only for this assignment of the attempt.
func (o *OpenAttempt) Event(kind EventKind) AttemptEvent {
	return AttemptEvent{Kind: kind, Version: o.AssignedVersion, NodeID: o.NodeID, Result: work.Result{AttemptID: o.AttemptID}}
}

// Lost returns the event for an attempt of which nothing more will be heard. It may still be at work.
func (o *OpenAttempt) Lost(reason Reason) AttemptEvent {
	event := o.Absent(reason)
	event.Result.StillRunning = true
	return event
}

// Absent is Lost for an attempt that is known not to be at work.
func (o *OpenAttempt) Absent(reason Reason) AttemptEvent {
	event := o.Event(Vanished)
	event.Result.State = job.Lost
	event.Reason = reason
	return event
}

// Forgotten is Absent for an attempt whose end a rollback has undone. It allows no retry, since that may have run as well.
func (o *OpenAttempt) Forgotten() AttemptEvent {
	event := o.Absent(resultRolledBackReason)
	event.Result.NoRetry = true
	return event
}
