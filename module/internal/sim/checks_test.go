package sim

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// The checks read rows, and call nothing that decides what becomes of them. Each exception is a limit in docs/reliability.md or docs/recovery.md.
// This file has those of promises 1 to 6 that are made as things happen.

// A violation is a kind of broken promise. Those that the fault suite knows too have its words.
type violation string

const (
	dueTwice       violation = "a due time fired twice"
	dueVanished    violation = "a due time is unaccounted for"
	startedTwice   violation = "an attempt started twice"
	misrecorded    violation = "the record and the executor disagree"
	overlapped     violation = "runs overlapped against their rule"
	ackLost        violation = "something acknowledged did not hold"
	badlyChained   violation = "a dependant or a step did not start exactly once"
	unexplained    violation = "an attempt was cut short for no reason"
	fellSilent     violation = "a job did not run again after the faults"
	leftOpen       violation = "something stayed open"
	wrongJob       violation = "a trigger reached a job of another name"
	disturbedHost  violation = "the host was disturbed"
	strangerObeyed violation = "a stranger ended an attempt"
	heldUp         violation = "a job waited for another's trouble"
	saidAllIsWell  violation = "work was overdue, and no node had a problem"
)

// finding is one case of a violation, with the ids of the jobs, runs and attempts that it is about.
type finding struct {
	violation
	// format tells one check from another.
	format, text string
	ids          []int64
}

func (w *world) accuse(v violation, ids []int64, format string, args ...any) {
	f := finding{v, format, fmt.Sprintf(format, args...), ids}
	w.findings = append(w.findings, f)
	w.note(w.process, "VIOLATION: %s: %s", v, f.text)
}

func (w *world) checkNewRun(r *madeRun, row *rules.Run) {
	s, ids := r.subject, []int64{r.id, r.subject.id}
	if row.Cause == job.CauseAPI {
		t := w.triggers[row.Params]
		if s.name != t.Job.Job || s.renamedAt != 0 && s.renamedAt < t.askedAt {
			w.accuse(wrongJob, ids, "%s for %s made run %d of %s", row.Params, t.Job, r.id, w.db.jobRows.rows[s.id].Name)
		}
	}
	if row.Cause != job.CauseSchedule || row.DueTimes > 0 {
		return
	}
	edition, _ := strconv.Atoi(row.Params)
	switch {
	case row.ScheduledAt > w.trustedTime():
		w.accuse(misrecorded, ids, "run %d of %s was made before it was due", r.id, s)
	case s.isPaused:
		w.accuse(ackLost, ids, "run %d of %s was made after a pause", r.id, s)
	case edition < s.savedEdition:
		w.accuse(ackLost, ids, "run %d of %s is of edition %d, after %d was saved", r.id, s, edition, s.savedEdition)
	}
	w.checkFiringIsPrompt(r)
}

func (w *world) checkAssignment(a *attempt) {
	d, x := a.subject.definition, a.subject.executor
	open := len(w.db.openOnExecutor[x.id])
	switch {
	case x.limit > 0 && open > x.limit:
		w.accuse(overlapped, a.ids(), "%s is one of %d on an executor with a limit of %d", a, open, x.limit)
	case w.mayBeRerun(a.run):
	case a.run.cancelled:
		w.accuse(ackLost, a.ids(), "%s was assigned after a cancel", a)
	case a.number > 1 && d.Retry.Times == 0 && !d.Failover:
		w.accuse(startedTwice, a.ids(), "%s is number %d, of a job without retry or failover", a, a.number)
	}
}

// mayBeRerun counts the rerun of a workflow for its steps.
func (w *world) mayBeRerun(r *madeRun) bool {
	origin := w.runs[r.originID]
	return r.rerun || origin != nil && origin.rerun
}

func (w *world) checkStart(x *execution) {
	if len(x.executions) > 0 && !w.mayRepeat(x.assigned, x.subject, w.now) {
		w.accuse(startedTwice, x.ids(), "%s had started on %s", x.attempt, x.executions[0].on.name)
	}
	if x.run.cause == job.CauseSchedule {
		due := dueTime{x.subject.id, x.run.scheduledAt}
		other := w.executed[due]
		if other != nil && other != x.run && !w.mayBeRemade(other, x.run) && !w.mayBeRemade(x.run, other) {
			w.accuse(dueTwice, append(x.ids(), other.id), "%s is for the due time %s, as run %d was", x.attempt, w.showTime(due.at), other.id)
		}
		w.executed[due] = x.run
	}
	w.checkOverlap(x)
}

// mayBeRemade is mayRepeat for two runs of one due time. A clock that is set back also brings the due times again whose runs a rollback has lost.
func (w *world) mayBeRemade(first, second *madeRun) bool {
	wasLost := slices.ContainsFunc(w.rollbacks, func(lost span) bool { return lost.overlaps(first.made.at, first.made.at) })
	return wasLost && w.clockWentBack || w.mayRepeat(first.made, first.subject, second.made.at)
}

// mayRepeat reports whether a rollback has undone something that no node was there to remember, or to tell in time.
// Nor can a node tell a job that is locked or refused.
func (w *world) mayRepeat(d deed, s *subject, repeatedAt time.Duration) bool {
	const unknownToOthers = 200 * time.Millisecond
	return slices.ContainsFunc(w.rollbacks, func(lost span) bool {
		isLimit := lost.to-d.at <= unknownToOthers || w.troubled(d.by.name, d.at) || w.wasUnusable(s, lost.to)
		return lost.overlaps(d.at, d.at) && (isLimit || w.hasUnwarnedNode(lost, repeatedAt))
	})
}

// hasUnwarnedNode reports whether a node has started so soon after a failover that nobody has told it of the rollback yet.
func (w *world) hasUnwarnedNode(lost span, at time.Duration) bool {
	isNew := func(h *host) bool { return h.startedAt > lost.to && h.startedAt < w.backAt+time.Second }
	return at < w.backAt+2*time.Second && slices.ContainsFunc(w.hosts, isNew)
}

// checkOverlap counts the runs of the job that are at work and keep a place.
func (w *world) checkOverlap(x *execution) {
	if w.hasLostItsPlace(x) {
		return
	}
	d := x.subject.definition
	runs := []*madeRun{x.run}
	for _, other := range x.subject.atWork {
		onOtherInstance := d.OverlapPer == job.OverlapPerInstance && other.on != x.on
		if w.hasLostItsPlace(other) || onOtherInstance && other.rowID != x.rowID {
			continue
		}
		if !slices.Contains(runs, other.run) {
			runs = append(runs, other.run)
		}
		if other.rowID == x.rowID || len(runs) > max(1, d.MaxRunning) {
			w.accuse(overlapped, append(x.ids(), other.id), "%s began during %s", x.attempt, other.attempt)
			return
		}
	}
}

// hasLostItsPlace is true of an attempt that was given up, and has been silent for its grace.
func (w *world) hasLostItsPlace(x *execution) bool {
	if x.run.forced || w.wasUndone(x.assigned.at, x.assigned.at) {
		return true
	}
	isHTTP := x.subject.executor.via == rules.ViaHTTP
	grace := 30 * time.Second
	if isHTTP || x.outcome == job.Lost {
		grace = 5 * time.Second
	}
	return x.outcome != "" && w.trustedTime() >= x.endedAt+grace.Milliseconds() && (isHTTP || w.mayLose(x.attempt))
}

// mayLose reports whether there has been a fault that can lose an attempt of its kind.
func (w *world) mayLose(a *attempt) bool {
	// A dead instance is given work until its term has run out, which an outage puts off.
	since := a.assigned.at - aftermath
	if a.instance != nil && a.instance.dead || w.troubled(a.address, since) || w.wasUndone(since, w.now) {
		return true
	}
	var nodes int
	for _, h := range w.hosts {
		if w.troubled(h.name, since) {
			nodes++
		}
	}
	switch a.subject.executor {
	case w.executors[goExecutor]:
		return nodes > 1
	case w.executors[inProcess]:
		return w.troubled("database", since)
	case w.executors[httpExecutor]:
		return w.troubled(a.assigned.by.name, since) || w.troubled("database", since)
	default: // it may have dropped a result that no node could take
		return nodes > 0 || a.heldUp || w.troubled("database", since) || w.troubled(a.subject.target(), since)
	}
}

// checkEnd wants the handler to agree with an attempt's outcome, or else a cause for it.
func (w *world) checkEnd(a *attempt) {
	d := a.subject.definition
	endedAs := func(state job.State) bool {
		return slices.ContainsFunc(a.executions, func(x *execution) bool { return x.ending == state })
	}
	var explained bool
	switch a.outcome {
	case job.Succeeded, job.Failed:
		// A request fails if its target is down, and a kill that a fault has delayed can hit the next attempt.
		byFault := a.outcome == job.Failed && !a.subject.executor.via.Attaches() && w.troubled(a.address, a.assigned.at)
		if !endedAs(a.outcome) && !byFault {
			w.accuse(misrecorded, a.ids(), "%s is stored as %s", a, a.outcome)
		}
		explained = true
		w.checkResultIsPrompt(a)
	case job.TimedOut:
		explained = endedAs(job.TimedOut) || d.Timeout != 0 && (a.endedAt-a.startedAt >= d.Timeout.Milliseconds() || w.now-a.assigned.at >= time.Duration(d.Timeout))
	case job.Cancelled:
		origin := w.runs[a.run.originID]
		explained = d.Overlap == job.OverlapReplace || a.run.unwanted || origin != nil && origin.unwanted ||
			w.db.jobRows.rows[a.subject.id].Deleted || a.run.cause == job.CauseBackfill && len(w.rollbacks) > 0
	default:
		explained = w.mayLose(a)
	}
	if !explained {
		w.accuse(unexplained, a.ids(), "%s is %s", a, a.outcome)
	}
}

func (w *world) checkResultsAreStored(attemptIDs []int64, askedAt time.Duration) {
	for _, id := range attemptIDs {
		a := w.attempts[id]
		if a != nil && a.outcome == "" && !w.wasUndone(a.assigned.at, w.now) && a.assigned.at < askedAt {
			w.accuse(ackLost, a.ids(), "the result of %s was acknowledged, and is not stored", a)
		}
	}
}

func (w *world) checkTriggerIsStored(t *trigger, runID int64, askedAt time.Duration) {
	row := w.db.tables().Run(runID)
	switch {
	case w.wasUndone(askedAt, w.now):
	case row == nil || row.Params != *t.Params:
		w.accuse(ackLost, []int64{runID}, "%s was told of run %d, which is not stored", *t.Params, runID)
	case t.runID != 0 && t.runID != runID && !w.wasUndone(t.askedAt, t.toldAt):
		w.accuse(ackLost, []int64{runID, t.runID}, "%s was told of the runs %d and %d", *t.Params, t.runID, runID)
	default:
		t.runID, t.toldAt = runID, w.now
	}
}

func (w *world) checkCancelIsStored(r *madeRun) {
	row := w.db.tables().Run(r.id)
	// After a rollback, a message may make the run anew.
	if row == nil || w.mayBeRerun(r) || w.wasUndone(r.made.at, w.now) {
		return
	}
	r.cancelled = true
	if !row.State.Final() {
		w.accuse(ackLost, []int64{r.id}, "run %d is %s after a cancel", r.id, row.State)
	}
}
