package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// setAlertTimers starts or clears the timers of the alerts slow_after and no_success_for.
func (b *batch) setAlertTimers(j *batchJob) {
	rules := &j.plan.Alerts
	justStarted := func(r *run) bool { return r.isUnderWay() && (r.was == nil || r.was.StartedAt == 0) }
	switch {
	case j.ActiveRuns == 0 || rules.SlowAfter == 0:
		j.SlowAt = 0
	case j.SlowAt == 0 && slices.ContainsFunc(j.runs, justStarted):
		j.SlowAt = b.Now + rules.SlowAfter.Milliseconds()
	}
	// Nobody has chosen a pause by failures, so a success is still expected.
	if rules.NoSuccessFor == 0 || j.Halt&^PausedByFailures != 0 {
		j.SucceededAt = 0
	} else {
		j.SucceededAt = cmp.Or(j.SucceededAt, b.Now)
	}
}

func (j *batchJob) nextAlertAt() int64 { return min(cmp.Or(j.SlowAt, Never), j.noSuccessAt()) }

func (j *batchJob) noSuccessAt() int64 {
	limit := j.plan.Alerts.NoSuccessFor
	if limit == 0 || j.SucceededAt == 0 || j.Alerted&AlertedOverdue != 0 {
		return Never
	}
	return j.SucceededAt + limit.Milliseconds()
}

// isUnderWay reports whether the row is a run that has started and not ended.
func (r *run) isUnderWay() bool { return r.ParentID == 0 && r.StartedAt != 0 && !r.State.Final() }

// raiseTimedAlerts raises the alerts whose time has come.
func (b *batch) raiseTimedAlerts() {
	for _, j := range b.jobList {
		if j.noSuccessAt() <= b.Now {
			b.alertOfNoSuccess(j)
		}
		if j.SlowAt != 0 && j.SlowAt <= b.Now && j.plan.Alerts.SlowAfter > 0 {
			b.alertOfSlowRuns(j)
		}
	}
}

func (b *batch) alertOfNoSuccess(j *batchJob) {
	limit := j.plan.Alerts.NoSuccessFor
	if !b.Node.Alerting { // there is nobody to tell yet, so look again in a minute
		j.SucceededAt = b.Now + time.Minute.Milliseconds() - limit.Milliseconds()
		return
	}
	b.alert(j, job.AlertNoSuccess, 0, 1, "no run has succeeded for "+limit.String())
	j.Alerted |= AlertedOverdue
}

func (b *batch) alertOfSlowRuns(j *batchJob) {
	b.load(RunsIn{j.JobID, ActivePhases})
	reportedBefore := j.SlowAt
	j.SlowAt = 0
	for _, r := range j.runs {
		slowAt := r.StartedAt + j.plan.Alerts.SlowAfter.Milliseconds()
		switch {
		case !r.isUnderWay() || slowAt < reportedBefore:
		case slowAt <= b.Now:
			age := job.Duration(time.Duration(b.Now-r.StartedAt) * time.Millisecond)
			b.alert(j, job.AlertSlow, r.ID, 1, "it has been running for "+age.String())
		default:
			j.SlowAt = min(cmp.Or(j.SlowAt, slowAt), slowAt)
		}
	}
}
