package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const maxAlertBytes = 2 << 10

// withDefaults fills in a job's alert rules from its executor's.
func withDefaults(own, defaults job.Alerts) job.Alerts {
	rules := job.Alerts{
		Off: own.Off || defaults.Off && own.On == nil, On: own.On, Channels: own.Channels, Emails: own.Emails,
		SlowAfter: cmp.Or(own.SlowAfter, defaults.SlowAfter), NoSuccessFor: cmp.Or(own.NoSuccessFor, defaults.NoSuccessFor),
		MinItems: cmp.Or(own.MinItems, defaults.MinItems), FailedItems: cmp.Or(own.FailedItems, defaults.FailedItems),
	}
	if rules.Off {
		return job.Alerts{Off: true}
	}
	if rules.On == nil {
		rules.On = defaults.On
	}
	if rules.Channels == nil {
		rules.Channels = defaults.Channels
	}
	if rules.Emails == nil {
		rules.Emails = defaults.Emails
	}
	return rules
}

// Wants reports whether rules ask for a kind of alert. One that has a threshold is raised only if that is set.
func Wants(rules *job.Alerts, kind job.AlertKind) bool {
	switch {
	case rules.Off:
		return false
	case kind == job.AlertSlow || kind == job.AlertNoSuccess || kind == job.AlertItems:
		return true
	case kind == job.AlertStuck: // the job stays blocked until someone acts
		return !slices.Contains(rules.On, job.AlertNone)
	case rules.On == nil:
		return kind != job.AlertRecovered
	}
	return slices.Contains(rules.On, kind)
}

// alerting reports whether any node has had a channel lately. It may be restarting just now.
func (e *Engine) alerting() bool { return e.Alerting || e.lastPulse.Load().AlertingUntil > e.Now() }

type alertKey struct {
	jobID int64
	kind  job.AlertKind
	// recoveries counts the job's earlier ones in the batch. Alerts on either side of one are kept apart.
	recoveries int
}

func (b *Batch) alertKey(jobID int64, kind job.AlertKind) alertKey {
	n := 0
	for b.raised[alertKey{jobID, job.AlertRecovered, n}] != nil {
		n++
	}
	return alertKey{jobID, kind, n}
}

// alert has an alert committed with the batch, if the job's rules ask for it.
// A recovery is committed in any case, since it makes the next failure news again.
func (b *Batch) alert(j *jobState, kind job.AlertKind, runID, times int64, text string) {
	if !Wants(&j.plan.Alerts, kind) {
		times = 0
	}
	if times == 0 && kind != job.AlertRecovered || j.Halt&store.Deleted != 0 || !b.engine.alerting() {
		return
	}
	if kind != job.AlertRecovered {
		j.Alerted |= store.AlertedAtAll
	}
	row := b.raised[b.alertKey(j.JobID, kind)]
	if row == nil {
		row = b.Raise(j.plan.executorID, j.JobID, j.plan.ref, kind, &j.plan.Alerts)
		// Alerts are gathered in the order of their expiry, which must be the job's order whatever each node's clock said.
		j.AlertExpiry = max(j.AlertExpiry+1, row.ExpiresAt)
		row.ExpiresAt = j.AlertExpiry
	}
	row.RunID, row.Times, row.Text = runID, row.Times+times, work.Clip(text, maxAlertBytes)
}

// Raise adds an alert to the batch, for the caller to complete. One about a whole executor has no job.
func (b *Batch) Raise(executorID, jobID int64, ref job.Ref, kind job.AlertKind, rules *job.Alerts) *store.Raised {
	text, _ := json.Marshal(rules) // only text and numbers
	row := &store.Raised{
		ID: b.newID(), ExecutorID: executorID, JobID: jobID, Executor: ref.Executor, Job: ref.Job, Kind: kind, Rules: string(text),
		RaisedAt: b.now, ExpiresAt: b.now + (48 * time.Hour).Milliseconds(),
	}
	if b.raised == nil {
		b.raised = map[alertKey]*store.Raised{}
	}
	b.raised[b.alertKey(cmp.Or(jobID, -executorID), kind)] = row
	return row
}

// alertOfEnd is for a run that has just finished.
func (b *Batch) alertOfEnd(r *run) {
	j := r.job
	switch r.State {
	case job.Failed, job.TimedOut, job.Lost:
		b.alert(j, job.AlertKind(r.State), r.ID, 1, r.Result)
	case job.Skipped:
		if r.Cause == job.CauseAPI || r.Cause == job.CauseConsole {
			b.alertOfDropped(j.JobID, r.ID, r.Result)
		}
	case job.Succeeded:
		if r.Yields || r.Redo != 0 && r.ScheduledAt < j.FiredAt { // repairing the past is no recovery
			return
		}
		j.SucceededAt, j.Alerted = 0, j.Alerted&^store.AlertedOverdue
		rules := &j.plan.Alerts
		if rules.MinItems > 0 || rules.FailedItems > 0 {
			if p := DecodeProgress(r.Progress); p.Succeeded < int64(rules.MinItems) || rules.FailedItems > 0 && p.Failed >= int64(rules.FailedItems) {
				b.alert(j, job.AlertItems, r.ID, 1, fmt.Sprintf("%d items succeeded and %d failed", p.Succeeded, p.Failed))
				return
			}
		}
		if j.Alerted != 0 {
			j.Alerted = 0
			b.alert(j, job.AlertRecovered, r.ID, 1, "")
		}
	}
}

// nextAlarm starts the clocks of the job's alerts, and returns when one next runs out.
func (b *Batch) nextAlarm(j *jobState) int64 {
	rules := &j.plan.Alerts
	if j.Holding == 0 || rules.SlowAfter == 0 {
		j.SlowAt = 0
	} else if j.SlowAt == 0 && slices.ContainsFunc(j.runs, func(r *run) bool { return r.isLive() && (r.was == nil || r.was.StartedAt == 0) }) {
		j.SlowAt = b.now + rules.SlowAfter.Milliseconds()
	}
	next := cmp.Or(j.SlowAt, store.Never)
	// A pause by failures is the scheduler's own doing, and no excuse.
	if rules.NoSuccessFor == 0 || j.Halt&^store.PausedByFailures != 0 {
		j.SucceededAt = 0
	} else if j.SucceededAt = cmp.Or(j.SucceededAt, b.now); j.Alerted&store.AlertedOverdue == 0 {
		next = min(next, j.SucceededAt+rules.NoSuccessFor.Milliseconds())
	}
	return next
}

// isLive reports whether the row is a run that has started and not ended.
func (r *run) isLive() bool { return r.ParentID == 0 && r.StartedAt != 0 && !r.State.Final() }

// soundAlarms raises the alerts whose time has come.
func (b *Batch) soundAlarms() error {
	var slow []int64
	for _, j := range b.locked {
		limit := j.plan.Alerts.NoSuccessFor
		if limit > 0 && j.SucceededAt != 0 && j.SucceededAt+limit.Milliseconds() <= b.now && j.Alerted&store.AlertedOverdue == 0 {
			if b.alert(j, job.AlertNoSuccess, 0, 1, "no run has succeeded for "+limit.String()); b.engine.alerting() {
				j.Alerted |= store.AlertedOverdue
			} else { // there is nobody to tell yet
				j.SucceededAt = b.now + time.Minute.Milliseconds() - limit.Milliseconds()
			}
		}
		if j.SlowAt != 0 && j.SlowAt <= b.now && j.plan.Alerts.SlowAfter > 0 {
			slow = append(slow, j.JobID)
		}
	}
	err := b.load(b.LiveIDs(slow, store.Ready, store.BackingOff, store.Running, store.Stopping, store.Joining))
	for _, id := range slow {
		j := b.jobs[id]
		// Runs that were slow before SlowAt have been reported.
		limit, since := j.plan.Alerts.SlowAfter, j.SlowAt
		j.SlowAt = 0
		for _, r := range j.runs {
			switch at := r.StartedAt + limit.Milliseconds(); {
			case !r.isLive() || at < since:
			case at <= b.now:
				b.alert(j, job.AlertSlow, r.ID, 1, "it has been running for "+job.Duration(time.Duration(b.now-r.StartedAt)*time.Millisecond).String())
			default:
				j.SlowAt = min(cmp.Or(j.SlowAt, at), at)
			}
		}
	}
	return err
}
