package engine

import (
	"fmt"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// An attempt that has been cancelled, has timed out or is lost may still be at work. Its row is then Stopping, and keeps its place.

const (
	// stopGrace is how long a cancelled or timed-out attempt keeps its place if nobody says that it is still at work.
	stopGrace = 30 * time.Second
	// silentGrace is the same where no confirmation can be expected: for a lost attempt, or an HTTP job.
	silentGrace = 5 * time.Second
)

// awaitStop has an attempt that has ended told to stop.
func (b *Batch) awaitStop(r *run) {
	grace := silentGrace
	r.Awaits = store.AwaitsResult
	if r.Outcome != job.Lost {
		b.nudges = append(b.nudges, b.keeper(r))
		if r.Via == store.ViaXXLJob {
			r.Awaits |= store.AwaitsKill
		}
		if r.Via != store.ViaHTTP {
			grace = stopGrace
		}
	}
	b.move(r, store.Stopping, b.now+grace.Milliseconds())
}

// keeper returns the node that can tell an attempt to stop.
func (b *Batch) keeper(r *run) int64 {
	if instance := b.fleet.Instance(r.InstanceID); r.Via == store.ViaLink && instance != nil {
		return instance.NodeID
	}
	return r.NodeID
}

// confirm takes things off what a Stopping row waits for, and frees its place if that was all.
func (b *Batch) confirm(r *run, what store.Awaits) {
	r.Awaits &^= what
	needed := store.AwaitsResult | store.AwaitsKill
	if r.Awaits&store.Forced != 0 {
		needed = store.AwaitsKill
	}
	if r.Awaits&needed == 0 {
		b.release(r)
	}
}

// isAtWork reports whether a live instance says so. One that is attached owes a result for each attempt, and so says it by sending none.
func (b *Batch) isAtWork(r *run) bool {
	if r.Awaits&store.Forced != 0 {
		return false
	}
	if r.Via == store.ViaLink {
		instance := b.fleet.Instance(r.InstanceID)
		return instance != nil && !instance.Gone
	}
	return r.Awaits&store.AwaitsIdle != 0
}

// endGrace frees the place of an attempt, unless it is still at work.
func (b *Batch) endGrace(r *run) {
	if !b.isAtWork(r) {
		b.release(r)
		return
	}
	b.move(r, store.Stopping, b.now+silentGrace.Milliseconds())
	if r.Awaits&store.Overstayed != 0 {
		return
	}
	r.Awaits |= store.Overstayed
	runID := r.whole().ID
	text := OverstayReason(runID, r.Address)
	b.alert(r.job, job.AlertStuck, runID, 1, text)
	log := b.engine.jobLog(r.job.plan).WithField("run", runID)
	b.OnCommit(func() { log.Warn(text) })
}

// OverstayReason says why a run that has been told to stop keeps its place.
func OverstayReason(runID int64, address string) string {
	return fmt.Sprintf("it was told to stop and is still at work on %s, so it keeps its place; `belfry cancel %d --force` frees that", address, runID)
}

// Force is Cancel that also frees the places of attempts which have not stopped.
// It returns a workflow's open steps, whose own runs the caller must force too.
func (b *Batch) Force(jobID, runID int64, reason string) (steps []store.Run, _ error) {
	err := b.Cancel(jobID, runID, reason)
	if err != nil {
		return nil, err
	}
	for _, r := range b.jobs[jobID].runs {
		switch {
		case r.whole().ID != runID:
		case r.Phase == store.Stopping:
			r.Awaits |= store.Forced
			b.confirm(r, 0)
		case r.Phase == store.Joining && r.parent != nil:
			steps = append(steps, r.Run)
		}
	}
	return steps, nil
}
