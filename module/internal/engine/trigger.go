package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// triggerAuditAge keeps a busy caller from filling the audit trail for a year.
const triggerAuditAge = 30 * 24 * time.Hour

// Trigger is a request for a run, and its answer.
type Trigger struct {
	// Trigger's Job holds the keys of the names.
	job.Trigger
	Cause job.Cause
	Actor job.Subject
	// Audit, if set, is committed with the run, whose id becomes its target.
	Audit *store.Audit

	// Run, Gate and Ref are the run, its job's state and its job's name as committed, unless Err says why there is none.
	Run  store.Run
	Gate store.Gate
	Ref  job.Ref
	Err  error

	jobID int64
	// runID outlives a try, so that a try whose commit went unanswered is found, not repeated.
	runID int64
}

// Trigger fills in the triggers' answers once they are committed, all together.
func (e *Engine) Trigger(ctx context.Context, triggers ...*Trigger) error {
	return e.triggers.Do(ctx, triggers...)
}

// triggerStorer returns the function of the triggers' queue.
func (e *Engine) triggerStorer() func(context.Context, []*Trigger) error {
	var sent floods
	return func(ctx context.Context, triggers []*Trigger) error {
		if len(triggers) >= flood {
			e.letDrain(sent, 1)
		}
		var err error
		sent, err = e.storeTriggers(ctx, triggers, false)
		if isBatchError(err) {
			err = e.storeTriggersApart(ctx, triggers, err)
		}
		return e.noteStored(ctx, "store triggers", err)
	}
}

func (e *Engine) storeTriggers(ctx context.Context, triggers []*Trigger, alone bool) (floods, error) {
	var last *Batch
	err := e.insist(ctx, func(b *Batch) error {
		last, b.alone = b, alone
		jobIDs, err := b.findJobs(triggers)
		if err != nil {
			return err
		}
		if err := b.lock(jobIDs...); err != nil {
			return err
		}
		return b.advance(triggers)
	})
	if err != nil {
		return nil, err
	}
	for _, t := range triggers {
		if t.Err == nil {
			r := last.runs[t.runID]
			t.Run, t.Gate, t.Ref = r.Run, r.job.Gate, r.job.plan.ref
		}
	}
	return last.floods(), nil
}

// storeTriggersApart follows a batch that has failed with cause. Once some triggers are stored, each of the others gets an error of its own.
func (e *Engine) storeTriggersApart(ctx context.Context, triggers []*Trigger, cause error) error {
	unstored := map[int64][]*Trigger{}
	for _, t := range triggers {
		unstored[t.jobID] = append(unstored[t.jobID], t)
	}
	all := slices.Sorted(maps.Keys(unstored))
	storeFor := func(jobIDs []int64) error {
		var theirs []*Trigger
		for _, id := range jobIDs {
			theirs = append(theirs, unstored[id]...)
		}
		_, err := e.storeTriggers(ctx, theirs, true)
		if err != nil {
			return err
		}
		for _, id := range jobIDs {
			delete(unstored, id)
		}
		return nil
	}
	aside, err := e.isolate(ctx, all, storeFor)
	if err == nil && len(aside) > 0 {
		_ = storeFor(aside) // which refuses them, or leaves them to what follows
	}
	if len(unstored) == len(all) {
		return cause
	}
	for id, theirs := range unstored {
		for _, t := range theirs {
			t.Err = job.Errorf(job.ErrUnavailable, "the scheduler's database failed; the scheduler's log says how")
			if slices.Contains(aside, id) { // a try that had nothing to store has taken it back meanwhile
				t.Err = (&plan{ref: t.Job, fault: errSetAside}).unavailable()
			}
		}
	}
	return nil
}

// findJobs resolves the triggers' names.
func (b *Batch) findJobs(triggers []*Trigger) (jobIDs []int64, err error) {
	ids, wanted := map[job.Ref]int64{}, map[string][]string{}
	for _, t := range triggers {
		if _, seen := ids[t.Job]; !seen {
			ids[t.Job], wanted[t.Job.Executor] = 0, append(wanted[t.Job.Executor], t.Job.Job)
		}
	}
	for executor, names := range wanted {
		rows, err := b.FindJobs(executor, names)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			ids[job.Ref{Executor: executor, Job: row.NameKey}], jobIDs = row.ID, append(jobIDs, row.ID)
		}
	}
	for _, t := range triggers {
		t.jobID = ids[t.Job]
	}
	return jobIDs, nil
}

func (t *Trigger) scheduledAt(now int64) int64 {
	if t.At.IsZero() {
		return now + t.Delay.Milliseconds()
	}
	return t.At.UnixMilli()
}

// admitTriggers makes a run for each trigger that has none yet.
func (b *Batch) admitTriggers(triggers []*Trigger) error {
	var digests []string
	var earlier []int64
	wanted := make([]store.TriggerKey, len(triggers))
	for i, t := range triggers {
		if t.runID = max(0, t.runID); t.runID != 0 {
			earlier = append(earlier, t.runID)
		}
		if wanted[i] = t.key(); wanted[i].Digest != "" {
			digests = append(digests, wanted[i].Digest)
		}
	}
	keys, err := b.readKeys(digests)
	for _, key := range keys.live {
		earlier = append(earlier, key.RunID)
	}
	if err := b.load(earlier, err); err != nil {
		return err
	}
	for i, t := range triggers {
		key, j := keys.live[wanted[i].Digest], b.jobs[t.jobID]
		switch t.Err = nil; {
		case t.IdempotencyKey == "" && b.runs[t.runID] != nil:
		case key != nil:
			t.runID, t.Err = key.RunID, checkKey(key, wanted[i].RequestDigest, b.row(key.RunID))
		case j.refuses(t.Cause) != nil:
			t.Err = j.refuses(t.Cause)
		default:
			if err := b.admitTrigger(j, t); err != nil {
				return err
			}
			if t.Err == nil {
				keys.add(wanted[i], t.runID, b.now)
			}
		}
	}
	return b.WriteTriggerKeys(keys.fresh, keys.expired)
}

// admitTrigger leaves a refusal in t.Err.
func (b *Batch) admitTrigger(j *jobState, t *Trigger) (err error) {
	at := t.scheduledAt(b.now)
	var refusal string
	if at <= b.now {
		refusal, err = b.makeWay(j, t.Cause, withinLimit)
	} else if j.DeferredRuns >= maxDeferred {
		refusal = fmt.Sprintf("%d runs are waiting for a later time, which is the limit", j.DeferredRuns)
	}
	if refusal != "" {
		t.Err = job.Errorf(job.ErrRefused, "%s will not run: %s", j.plan.ref, refusal)
		return err
	}
	if t.runID == 0 || t.IdempotencyKey != "" {
		t.runID = b.newID()
	}
	row := store.Run{ID: t.runID, ScheduledAt: at, Cause: t.Cause, Actor: t.Actor, Verbatim: t.Params != nil, Trace: encodeTrace(t.Trace)}
	if row.Verbatim {
		row.Params = *t.Params
	}
	if r := b.add(j, b.withParams(j, row, j.plan.params)); at <= b.now {
		b.enqueue(r, b.now)
	} else {
		b.postpone(r)
	}
	if t.Audit != nil {
		entry := *t.Audit
		entry.Target, entry.IsTrigger = strconv.FormatInt(row.ID, 10), true
		b.auditFor(min(b.engine.AuditAge, triggerAuditAge), entry)
	}
	return err
}
