package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// Trigger is a request for a run, and its answer. Its Job holds the keys of the names.
type Trigger struct {
	rules.Trigger
	rules.TriggerReply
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
	err := e.transactWithRetry(ctx, func(b *Batch) error {
		last = b
		jobIDs, err := b.findJobs(triggers)
		if err != nil {
			return err
		}
		if err := b.Lock(jobIDs...); err != nil {
			return err
		}
		return b.admit(triggers, alone)
	})
	if err != nil {
		return nil, err
	}
	for n, t := range triggers {
		t.TriggerReply = last.output.Triggers[n]
	}
	return last.floods(), nil
}

// admit notes the triggers' run ids before the commit, whose answer may be lost.
func (b *Batch) admit(triggers []*Trigger, alone bool) error {
	requests := make([]rules.Trigger, len(triggers))
	for n, t := range triggers {
		requests[n] = t.Trigger
	}
	b.addEvents(rules.Advance{Triggers: requests, Alone: alone})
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

// findJobs resolves the triggers' names.
func (b *Batch) findJobs(triggers []*Trigger) (jobIDs []int64, err error) {
	ids, wanted := map[job.Ref]int64{}, map[string][]string{}
	for _, t := range triggers {
		_, seen := ids[t.Job]
		if !seen {
			ids[t.Job] = 0
			wanted[t.Job.Executor] = append(wanted[t.Job.Executor], t.Job.Job)
		}
	}
	for executor, keys := range wanted {
		rows, err := b.FindJobs(executor, keys)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			ids[job.Ref{Executor: executor, Job: row.NameKey}] = row.ID
			jobIDs = append(jobIDs, row.ID)
		}
	}
	for _, t := range triggers {
		t.JobID = ids[t.Job]
	}
	return jobIDs, nil
}
