package sim

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// ledger is what the checks remember of the tables and the callers. A rollback takes nothing out of it.
type ledger struct {
	attempts map[int64]*attempt
	runs     map[int64]*madeRun
	// made has the same runs in their order.
	made []*madeRun
	// triggers are by their parameters.
	triggers map[string]*trigger
	// instanceProcesses has the process of each instance that has attached, by the id of its row.
	instanceProcesses map[int64]*process
	// executed has the run of each due time that has reached a handler.
	executed map[dueTime]*madeRun
}

type dueTime struct{ jobID, at int64 }

func newLedger() ledger {
	return ledger{
		attempts: map[int64]*attempt{}, runs: map[int64]*madeRun{}, triggers: map[string]*trigger{},
		instanceProcesses: map[int64]*process{}, executed: map[dueTime]*madeRun{},
	}
}

// deed says which node has committed something, and when.
type deed struct {
	by *process
	at time.Duration
}

// madeRun is a run that has been committed.
type madeRun struct {
	id          int64
	subject     *subject
	made        deed
	cause       job.Cause
	scheduledAt int64
	originID    int64
	succeeded   bool
	// A caller has asked for these, whatever the answer was.
	unwanted, forced, rerun bool
	// cancelled says that a cancel has been acknowledged.
	cancelled bool
}

// attempt is one whose assignment has been committed.
type attempt struct {
	id, rowID, number int64
	run               *madeRun
	subject           *subject
	address           string
	// instance is the process that it was assigned to, if that attaches.
	instance *process
	assigned deed
	// startedAt and endedAt are as stored. outcome is empty until then.
	startedAt, endedAt int64
	outcome            job.State
	executions         []*execution
	// reported is when its result first reached a node, and heldUp says that a fault has made that late.
	reported deed
	heldUp   bool
}

func (a *attempt) String() string {
	return fmt.Sprintf("attempt %d of run %d of %s on %s", a.id, a.run.id, a.subject, a.address)
}

func (a *attempt) ids() []int64 { return []int64{a.id, a.run.id, a.subject.id} }

// noteCommit takes the rows that a transaction has changed.
func (w *world) noteCommit(by *process, out *rules.Output) {
	for _, j := range out.Jobs {
		w.noteName(w.byID[j.Now.JobID])
		for _, change := range j.Runs {
			if change.Differs() {
				w.noteRun(deed{by, w.now}, change)
			}
		}
	}
	for _, j := range out.Jobs {
		for _, change := range j.Runs {
			if change.Differs() {
				w.noteAttempt(deed{by, w.now}, change, out.PastAttempts)
			}
		}
	}
}

func (w *world) noteName(s *subject) {
	row := w.db.jobRows.rows[s.id]
	if row == nil || row.Name == s.name { // a rollback may have given it back
		s.renamedAt = 0
	} else if s.renamedAt == 0 {
		s.renamedAt = w.now
	}
}

func (w *world) noteRun(d deed, change rules.Change[rules.Run]) {
	row, s := change.Now, w.byID[change.Now.JobID]
	if w.trace != nil {
		w.note(d.by, "has committed row %d of run %d of job %d due %s (%s): %s, %s, attempt %d on %q %s %q", row.ID, cmp.Or(row.ParentID, row.ID), row.JobID,
			w.showTime(row.ScheduledAt), row.Cause, row.Phase, row.State, row.AttemptID, row.Address, row.Outcome, row.Error)
	}
	if row.ParentID != 0 {
		return
	}
	if row.Cause == job.CauseSchedule {
		s.lastDue = max(s.lastDue, row.ScheduledAt+max(0, row.DueTimes-1)*s.period())
	}
	if change.Was == nil {
		w.noteNewRun(d, row)
	}
	if row.State == job.Succeeded {
		w.runs[row.ID].succeeded = true
	}
}

func (w *world) noteNewRun(d deed, row *rules.Run) {
	r := w.runs[row.ID] // a message that a rollback has put back makes the same run again
	if r == nil {
		r = &madeRun{id: row.ID, subject: w.byID[row.JobID], made: d, cause: row.Cause, scheduledAt: row.ScheduledAt, originID: row.OriginID}
		w.runs[r.id] = r
		w.made = append(w.made, r)
	}
	if row.Cause == job.CauseSchedule && row.DueTimes == 0 {
		r.subject.firedAt = w.now
	}
	w.checkNewRun(r, row)
}

func (w *world) noteAttempt(d deed, change rules.Change[rules.Run], past []*rules.Attempt) {
	was, row := cmp.Or(change.Was, &rules.Run{}), change.Now
	if was.Phase == rules.Running {
		ended := row.CurrentAttempt()
		for _, earlier := range past {
			if earlier.ID == was.AttemptID {
				ended = *earlier
			}
		}
		w.noteEnd(w.attempts[was.AttemptID], ended)
	}
	if row.Phase == rules.Stopping && w.attempts[row.AttemptID] != nil { // its times go back with the clock
		w.attempts[row.AttemptID].endedAt = row.EndedAt
	}
	if row.AssignedVersion == 0 || row.AssignedVersion == was.AssignedVersion {
		return
	}
	a := w.attempts[row.AttemptID]
	if a == nil {
		a = &attempt{id: row.AttemptID, rowID: row.ID, number: row.Number, run: w.runs[cmp.Or(row.ParentID, row.ID)], subject: w.byID[row.JobID]}
		w.attempts[a.id] = a
	}
	if len(a.executions) == 0 { // otherwise the checks want to know of the assignment that started it
		a.assigned = d
	}
	a.address, a.startedAt, a.outcome = row.Address, row.AttemptAt, ""
	a.instance = w.instanceProcesses[row.InstanceID]
	w.checkAssignment(a)
	w.noteEnd(a, row.CurrentAttempt())
}

func (w *world) noteEnd(a *attempt, stored rules.Attempt) {
	if stored.Outcome != "" {
		a.outcome, a.startedAt, a.endedAt = stored.Outcome, stored.AttemptAt, stored.EndedAt
		w.checkEnd(a)
	}
}

func (w *world) noteReported(h *host, attemptIDs []int64) {
	for _, id := range attemptIDs {
		a := w.attempts[id]
		if a != nil && a.reported.by == nil {
			a.reported = deed{h.process, w.now}
		}
	}
}

// forgetAcknowledgements is for a rollback, which may have undone them.
func (w *world) forgetAcknowledgements() {
	for _, s := range w.subjects {
		s.savedEdition, s.isPaused = 0, false
	}
	for _, r := range w.made {
		r.cancelled = false
	}
}

// showTime gives a time of the database in the seconds of the trace.
func (w *world) showTime(millis int64) string {
	return fmt.Sprintf("%.3f", time.UnixMilli(millis).Sub(w.start).Seconds())
}
