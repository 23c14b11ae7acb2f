package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// Trigger is a request for a run, and its answer. Its Job holds the keys of the names.
type Trigger struct {
	rules.Trigger
	rules.TriggerReply
	call *call
}

func (t *Trigger) bytes() int {
	if t.Params == nil {
		return 0
	}
	return len(*t.Params)
}

// call is what the triggers of one call of Trigger share.
type call struct {
	// passedOver says that none has been stored, because another transaction keeps one of their jobs locked.
	passedOver bool
}

// Trigger fills in the triggers' answers once they are committed, all together.
func (e *Engine) Trigger(ctx context.Context, triggers ...*Trigger) error {
	var shared call
	for _, t := range triggers {
		t.call = &shared
	}
	return waitForLocks(ctx, func() error {
		err := e.triggers.Do(ctx, triggers...)
		if err == nil && shared.passedOver {
			return store.ErrLocked
		}
		return err
	})
}

// triggerStorer returns the function of the triggers' queue.
func (e *Engine) triggerStorer() func(context.Context, []*Trigger) error {
	var sent bursts
	return func(ctx context.Context, triggers []*Trigger) error {
		if len(triggers) >= burstSize {
			e.letDrain(ctx, sent, 1)
		}
		for _, t := range triggers {
			t.call.passedOver = false
		}
		var err error
		sent, err = e.storeTriggers(ctx, triggers, false)
		if isBatchError(err) {
			err = e.storeTriggersApart(ctx, triggers, err)
		}
		return e.noteStored(ctx, "store triggers", err)
	}
}

func (e *Engine) storeTriggers(ctx context.Context, triggers []*Trigger, alone bool) (bursts, error) {
	var last *batch
	var admitted []*Trigger
	err := e.transactWithRetry(ctx, func(b *batch) error {
		last = b
		b.patient = alone // some of a call's triggers may be stored by now, so it cannot be put off
		if err := b.lockJobsOf(b.withoutLocked(triggers)); err != nil {
			return err
		}
		admitted = b.withoutLocked(triggers)
		return b.admit(admitted, alone)
	})
	if err != nil {
		return nil, err
	}
	for n, t := range admitted {
		t.TriggerReply = last.output.Triggers[n]
	}
	return last.bursts(), nil
}

// withoutLocked leaves out the calls that have a trigger for a job which the batch has passed over.
func (b *batch) withoutLocked(triggers []*Trigger) []*Trigger {
	for _, t := range triggers {
		t.call.passedOver = t.call.passedOver || b.passedOver[t.JobID]
	}
	return slices.DeleteFunc(slices.Clone(triggers), func(t *Trigger) bool { return t.call.passedOver })
}

// admit notes the triggers' run ids before the commit, whose answer may be lost.
func (b *batch) admit(triggers []*Trigger, alone bool) error {
	requests := make([]rules.Trigger, len(triggers))
	for n, t := range triggers {
		requests[n] = t.Trigger
	}
	if err := b.advance(rules.Advance{Triggers: requests, Alone: alone}); err != nil {
		return err
	}
	if err := b.decideAndReserve(); err != nil {
		return err
	}
	for n, reply := range b.output.Triggers {
		if reply.Err == nil {
			triggers[n].RunID = max(0, reply.Run.ID)
		}
	}
	return nil
}

// storeTriggersApart follows a batch that has failed with cause. Once some triggers are stored, each of the others gets an error of its own.
func (e *Engine) storeTriggersApart(ctx context.Context, triggers []*Trigger, cause error) error {
	unstored := map[int64][]*Trigger{}
	for _, t := range triggers {
		unstored[t.JobID] = append(unstored[t.JobID], t)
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
				t.Err = rules.ErrSetAside(t.Job)
			}
		}
	}
	return nil
}

// lockJobsOf resolves the triggers' names, and locks their jobs. Most names need no query:
// the node remembers their ids, and sees under the lock whether the jobs still have those names.
func (b *batch) lockJobsOf(triggers []*Trigger) error {
	ids := b.engine.plans.idsOf(triggers)
	if err := b.lockNamed(ids); err != nil {
		return err
	}
	outdated := map[job.Ref]int64{}
	for name, id := range ids {
		if id != 0 && !b.passedOver[id] && !b.hasName(id, name) {
			outdated[name] = 0
		}
	}
	if err := b.lockNamed(outdated); err != nil {
		return err
	}
	maps.Copy(ids, outdated)
	for _, t := range triggers {
		t.JobID = ids[t.Job]
	}
	return nil
}

// lockNamed fills in the ids that are zero, where there is such a job, and locks all.
func (b *batch) lockNamed(ids map[job.Ref]int64) error {
	unknown := map[string][]string{}
	for name, id := range ids {
		if id == 0 {
			unknown[name.Executor] = append(unknown[name.Executor], name.Job)
		}
	}
	for _, executor := range slices.Sorted(maps.Keys(unknown)) {
		rows, err := b.db.FindJobs(executor, unknown[executor])
		if err != nil {
			return err
		}
		for _, row := range rows {
			name := job.Ref{Executor: executor, Job: row.NameKey}
			ids[name] = row.ID
			b.engine.plans.putID(name, row.ID)
		}
	}
	found := slices.DeleteFunc(slices.Sorted(maps.Values(ids)), func(id int64) bool { return id == 0 })
	return b.lockFree(found...)
}

func (b *batch) hasName(jobID int64, keys job.Ref) bool {
	j := b.locked[jobID]
	return j != nil && !j.State.IsDeleted() && canonical.Key(j.Plan.Ref.Executor) == keys.Executor && canonical.Key(j.Plan.Ref.Job) == keys.Job
}
