package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const (
	maxAlertBytes = 2 << 10
	alertAge      = 48 * time.Hour
)

// Alert is a row of the raised table: an alert as it committed with its cause.
type Alert struct {
	ID                int64
	ExecutorID, JobID int64
	Executor, Job     string
	Kind              job.AlertKind
	RunID             int64
	Text              string
	// Times is zero for a recovery of which nobody is to be told.
	Times     int64
	RaisedAt  int64
	ExpiresAt int64
	// Rules is the job.Alerts in force, as JSON.
	Rules string
}

// NewAlert returns an alert for the caller to complete. One about a whole executor has no job.
func NewAlert(id, now, executorID, jobID int64, ref job.Ref, kind job.AlertKind, rules *job.Alerts) *Alert {
	text, _ := json.Marshal(rules) // only text and numbers
	return &Alert{
		ID: id, ExecutorID: executorID, JobID: jobID, Executor: ref.Executor, Job: ref.Job, Kind: kind, Rules: string(text),
		RaisedAt: now, ExpiresAt: now + alertAge.Milliseconds(),
	}
}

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

// WantsAlert reports whether rules ask for a kind of alert. One that has a threshold is raised only if that is set.
func WantsAlert(rules *job.Alerts, kind job.AlertKind) bool {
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

// alertKey names the alerts of a batch that share a row.
type alertKey struct {
	jobID int64
	kind  job.AlertKind
	// recoveries counts the job's earlier ones in the batch. Alerts on either side of one are kept apart.
	recoveries int
}

// alert raises an alert, if the job's rules ask for it. A recovery is stored in any case, since it makes the next failure news again.
func (b *batch) alert(j *batchJob, kind job.AlertKind, runID, times int64, text string) {
	if !WantsAlert(&j.plan.Alerts, kind) {
		times = 0
	}
	if times == 0 && kind != job.AlertRecovered || j.IsDeleted() || !b.Node.Alerting {
		return
	}
	if kind != job.AlertRecovered {
		j.Alerted |= AlertedAtAll
	}
	row := b.alertRow(j, kind)
	row.RunID = runID
	row.Times += times
	row.Text = work.Clip(text, maxAlertBytes)
}

func (b *batch) alertRow(j *batchJob, kind job.AlertKind) *Alert {
	key := alertKey{jobID: j.JobID, kind: kind}
	for b.alerts[alertKey{j.JobID, job.AlertRecovered, key.recoveries}] != nil {
		key.recoveries++
	}
	if b.alerts[key] != nil {
		return b.alerts[key]
	}
	row := NewAlert(b.newID(), b.Now, j.plan.ExecutorID, j.JobID, j.plan.Ref, kind, &j.plan.Alerts)
	// Alerts are gathered in the order of their expiry, which must be the job's order whatever each node's clock said.
	j.AlertExpiry = max(j.AlertExpiry+1, row.ExpiresAt)
	row.ExpiresAt = j.AlertExpiry
	b.alerts[key] = row
	b.out.Alerts = append(b.out.Alerts, row)
	return row
}

// alertOfEnd is for a run that has just finished.
func (b *batch) alertOfEnd(r *run) {
	repairsThePast := r.IsBackfill || r.Redo != 0 && r.ScheduledAt < r.job.FiredAt
	switch {
	case r.State.Bad():
		b.alert(r.job, job.AlertKind(r.State), r.ID, 1, r.Error)
	case r.State == job.Skipped && (r.Cause == job.CauseAPI || r.Cause == job.CauseConsole):
		b.alertOfDropped(r.JobID, r.ID, r.Error)
	case r.State == job.Succeeded && !repairsThePast:
		b.alertOfSuccess(r)
	}
}

func (b *batch) alertOfSuccess(r *run) {
	j, rules := r.job, &r.job.plan.Alerts
	j.SucceededAt = 0
	j.Alerted &^= AlertedOverdue
	if rules.MinItems > 0 || rules.FailedItems > 0 {
		p := DecodeProgress(r.Progress)
		if p.Succeeded < int64(rules.MinItems) || rules.FailedItems > 0 && p.Failed >= int64(rules.FailedItems) {
			b.alert(j, job.AlertItems, r.ID, 1, fmt.Sprintf("%d items succeeded and %d failed", p.Succeeded, p.Failed))
			return
		}
	}
	if j.Alerted != 0 {
		j.Alerted = 0
		b.alert(j, job.AlertRecovered, r.ID, 1, "")
	}
}

// alertOfDropped tells of a trigger that was accepted and will not run. Its caller cannot be told any more, so this outlives the job.
func (b *batch) alertOfDropped(jobID, runID int64, reason string) {
	j := b.jobs[jobID]
	switch {
	case j == nil:
		gone := &Plan{Definition: &job.Definition{}, Ref: job.Ref{Executor: "(deleted)", Job: strconv.FormatInt(jobID, 10)}}
		j = &batchJob{JobState: JobState{JobID: jobID}, plan: gone}
	case j.IsDeleted():
		j = &batchJob{JobState: JobState{JobID: jobID}, plan: j.plan}
	}
	b.alert(j, job.AlertMissed, runID, 1, "a trigger that was accepted will not run: "+reason)
}
