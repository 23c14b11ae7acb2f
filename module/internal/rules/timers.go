package rules

import (
	"cmp"
	"fmt"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

func (j *JobState) mayHaveTimers() bool { return j.LiveRuns() > j.QueuedRuns }

// withTimersDue returns the jobs that have a stored row whose timer may have run out.
func (b *batch) withTimersDue() (jobs []*batchJob) {
	for _, j := range b.jobList {
		if j.was.TimerAt <= b.Now && j.mayHaveTimers() && j.plan.Fault == nil {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// runTimers acts on the timers that have run out: retries, timeouts, graces and deferred runs.
func (b *batch) runTimers() {
	jobs := b.withTimersDue()
	for _, j := range jobs {
		b.expireAdmitted(j)
	}
	if b.lacksRows() || len(jobs) == 0 {
		return
	}
	share := max(1, (RowsPerBatch-len(b.runs))/len(jobs))
	for _, j := range jobs {
		b.admitDeferred(j, int64(share))
		for _, r := range j.runs {
			if r.Phase.In(TimedPhases) {
				j.TimerAt = min(j.TimerAt, r.DueAt)
			}
		}
	}
}

func (b *batch) expireAdmitted(j *batchJob) {
	query := ExpiredRuns{j.JobID, b.Now}
	if !b.load(query) {
		return
	}
	j.TimerAt = b.Answers[query].Number
	for _, r := range j.runs {
		if r.Phase.In(TimedPhases&AdmittedPhases) && r.DueAt <= b.Now {
			b.expire(r)
		}
	}
}

func (b *batch) expire(r *run) {
	limit := cmp.Or(r.job.plan.Timeout, job.Duration(LongestHTTPWait)).String()
	switch r.Phase {
	case BackingOff:
		if r.Outcome != "" { // a node that could not read the job has left it
			b.release(r)
		} else {
			b.move(r, Ready, r.ScheduledAt)
		}
	case Running:
		b.timeOut(r, timeoutReason.With(limit))
	case Stopping:
		b.endGrace(r)
	case Joining:
		b.loadOpenParts(r)
		b.abort(r, job.TimedOut, workflowTimeoutReason.With(limit))
	default:
		b.fail(fmt.Errorf("run %d has a timer in phase %s, and no rule for it", r.ID, r.Phase))
	}
}

// timeOut waits for a result that an outage may have held up. But one sick node must not put that off for ever, while this one could have taken it.
func (b *batch) timeOut(r *run, reason Reason) {
	wasPutOff := r.DueAt > r.AttemptAt+r.job.plan.Timeout.Milliseconds()
	until := b.resultExpectedUntil(r)
	if until <= b.Now || wasPutOff && b.Node.Steady {
		b.endAttempt(r, work.Result{State: job.TimedOut, StillRunning: true}, reason)
		return
	}
	b.move(r, Running, until)
}

// resultRetryWait outlasts the pause, in milliseconds, before a result that found its job locked is tried again.
const resultRetryWait = 2000

// awaitResult puts off the timeout of an attempt whose result has come in time.
func (b *batch) awaitResult(r *run, cameAt int64) {
	if r.Phase == Running && r.AttemptAt <= cameAt && cameAt < r.DueAt {
		b.move(r, Running, max(r.DueAt, b.Now+resultRetryWait))
	}
}

// admitDeferred puts up to limit runs whose time has come to the overlap rule. It loads one more, which has the next timer.
func (b *batch) admitDeferred(j *batchJob, limit int64) {
	if j.DeferredRuns == 0 {
		return
	}
	due, answered := b.ask(CountDue{j.JobID, Deferred, b.Now, limit})
	if !answered || !b.loadFirst(j, Deferred, j.was.DeferredRuns, due.Number+1) {
		return
	}
	// The last one loaded stays, even if it is due: its timer brings the next batch.
	for n, r := range j.inPhase(Deferred) {
		if r.DueAt > b.Now || int64(n) == due.Number {
			break
		}
		b.admitOrSkip(r, r.ScheduledAt, beyondLimit)
	}
}
