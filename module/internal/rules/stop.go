package rules

import (
	"github.com/belfryhq/belfry/module/job"
)

// An attempt that has been cancelled, has timed out or is lost may still be at work. Its row is then Stopping, and keeps its place.

// awaitStop has an attempt that has ended told to stop.
func (b *batch) awaitStop(r *run) {
	r.Awaits = AwaitsResult
	if r.Outcome == job.Lost { // there is nobody to tell
		b.move(r, Stopping, b.Now+silentGrace.Milliseconds())
		return
	}
	via := r.Via.transport()
	if via.stopsByJob {
		r.Awaits |= AwaitsKill
	}
	b.wake(b.nodeInTouch(r))
	b.move(r, Stopping, b.Now+via.stopGrace.Milliseconds())
}

// nodeInTouch returns the node that can tell an attempt to stop.
func (b *batch) nodeInTouch(r *run) int64 {
	instance := b.attachedInstance(r)
	if instance != nil {
		return instance.NodeID
	}
	return r.NodeID
}

func (b *batch) updateStopping(r *run, kind EventKind) {
	switch kind {
	case Undelivered: // a kill may be on its way all the same
		b.stopAwaiting(r, AwaitsResult|AwaitsIdle)
	case Killed:
		b.stopAwaiting(r, AwaitsKill)
	case Busy:
		if r.Awaits&AwaitsResult != 0 {
			r.Awaits |= AwaitsIdle
		}
	case NotBusy:
		r.Awaits &^= AwaitsIdle
	default:
	}
}

// stopAwaiting takes things off what a Stopping row waits for, and frees its place if that was all.
func (b *batch) stopAwaiting(r *run, what Awaits) {
	r.Awaits &^= what
	needed := AwaitsResult | AwaitsKill
	if r.Awaits&Forced != 0 {
		needed = AwaitsKill
	}
	if r.Awaits&needed == 0 {
		b.release(r)
	}
}

// isAtWork reports whether a live instance says so. One that is attached owes a result for each attempt, and so says it by sending none.
func (b *batch) isAtWork(r *run) bool {
	if r.Awaits&Forced != 0 {
		return false
	}
	instance := b.attachedInstance(r)
	return instance != nil && !instance.Gone || r.Awaits&AwaitsIdle != 0
}

// endGrace frees the place of an attempt, unless it is still at work.
func (b *batch) endGrace(r *run) {
	if !b.isAtWork(r) {
		b.release(r)
		return
	}
	b.move(r, Stopping, b.Now+silentGrace.Milliseconds())
	if r.Awaits&Overstayed != 0 {
		return
	}
	r.Awaits |= Overstayed
	runID := r.root().ID
	text := OverstayReason(runID, r.Address).Text
	b.alert(r.job, job.AlertStuck, runID, 1, text)
	b.warn(r.job, Warning{RunID: runID, Text: text})
}

// OverstayReason says why a run that has been told to stop keeps its place.
func OverstayReason(runID int64, address string) *job.Phrase {
	return job.Phrasef("it was told to stop and is still at work on %s, so it keeps its place; `belfry cancel %d --force` frees that", address, runID)
}
