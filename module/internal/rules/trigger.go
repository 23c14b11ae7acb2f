package rules

import (
	"strconv"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

const (
	// maxDeferred bounds a job's runs that wait for a later time.
	maxDeferred = 100_000
	// triggerAuditAge keeps a busy caller from filling the audit trail for a year.
	triggerAuditAge = 30 * 24 * time.Hour
)

// Trigger is a request for a run.
type Trigger struct {
	job.Trigger
	JobID int64
	Cause job.Cause
	Actor job.Subject
	// Audit, if set, is stored with the run, whose id becomes its target.
	Audit *Audit
	// RunID is the one that an earlier try has given it, so that a try whose commit went unanswered is found, not repeated.
	RunID int64
}

// TriggerReply has a trigger's run, with its job's state and name, or else why there is none.
type TriggerReply struct {
	Run   *Run
	State *JobState
	Ref   job.Ref
	Err   error
}

func (t *Trigger) scheduledAt(now int64) int64 {
	if t.At.IsZero() {
		return now + t.Delay.Milliseconds()
	}
	return t.At.UnixMilli()
}

// Message returns the trigger as a message that will make a run with the given id.
func (t *Trigger) Message(runID, now int64) Message {
	key := t.Key()
	m := Message{
		ID: runID, JobID: t.JobID, PartitionNo: PartitionOf(t.JobID), PostedAt: now, Kind: StartMessage, RunID: runID, Cause: t.Cause, Actor: t.Actor,
		Trace: encodeTrace(t.Trace), ScheduledAt: t.scheduledAt(now), KeyDigest: key.Digest, RequestDigest: key.RequestDigest,
	}
	m.setParams(t.Params)
	return m
}

// loadEarlierRuns loads the runs that the triggers may have made before.
func (b *batch) loadEarlierRuns(triggers []Trigger) {
	for n := range triggers {
		b.loadByID(triggers[n].RunID)
		b.loadKey(triggers[n].Key().Digest)
	}
}

func (b *batch) admitTriggers() {
	b.out.Triggers = make([]TriggerReply, len(b.advance.Triggers))
	for n := range b.advance.Triggers {
		r, err := b.runFor(&b.advance.Triggers[n])
		b.out.Triggers[n].Err = err
		if err == nil {
			b.out.Triggers[n] = TriggerReply{Run: &r.Run, State: &r.job.JobState, Ref: r.job.plan.Ref}
		}
	}
}

// runFor returns the run that a trigger has made already, or makes one.
func (b *batch) runFor(t *Trigger) (*run, error) {
	wanted := t.Key()
	if wanted.Digest == "" && b.runs[t.RunID] != nil {
		return b.runs[t.RunID], nil
	}
	key := b.liveKey(wanted.Digest)
	if key != nil {
		return b.runs[key.RunID], key.Check(wanted.RequestDigest, b.row(key.RunID))
	}
	j := b.jobs[t.JobID]
	if err := j.refuses(t.Cause); err != nil {
		return nil, err
	}
	refusal := b.makeRoom(j, t)
	if refusal != "" {
		return nil, job.Errorf(job.ErrRefused, "%s will not run: %s", j.plan.Ref, refusal.Phrase())
	}
	r := b.addTriggered(j, t)
	b.addKey(wanted, r.ID)
	return r, nil
}

func (b *batch) makeRoom(j *batchJob, t *Trigger) (refusal Reason) {
	if t.scheduledAt(b.Now) <= b.Now {
		return b.applyOverlapPolicy(j, t.Cause, withinLimit)
	}
	if j.DeferredRuns >= maxDeferred {
		return tooManyDeferredReason.With(j.DeferredRuns)
	}
	return ""
}

func (b *batch) addTriggered(j *batchJob, t *Trigger) *run {
	row := Run{ScheduledAt: t.scheduledAt(b.Now), Cause: t.Cause, Actor: t.Actor, Trace: encodeTrace(t.Trace)}
	if t.IdempotencyKey == "" { // with a key, the earlier id may be that of another caller's run
		row.ID = t.RunID
	}
	r := b.add(j, row)
	r.setCallersParams(t.Params)
	if r.ScheduledAt <= b.Now {
		b.enqueue(r, b.Now)
	} else {
		b.postpone(r)
	}
	if t.Audit != nil {
		entry := *t.Audit
		entry.Target = strconv.FormatInt(r.ID, 10)
		entry.IsTrigger = true
		b.audit(min(b.Node.AuditAge, triggerAuditAge), entry)
	}
	return r
}
