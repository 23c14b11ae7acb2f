package engine

import (
	"slices"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// Where the overlap rule holds for each instance, the job as a whole lets runs go side by
// side. The rule is applied to a run or a shard once it has been given an instance.

func (p *plan) perInstance() bool { return p.OverlapPer == job.OverlapPerInstance }

// broadcastsFreely reports whether a run may be split while shards of earlier ones wait, so that a busy instance holds up no other.
func (p *plan) broadcastsFreely() bool {
	return p.Shards.PerInstance && (p.perInstance() || p.Overlap == job.OverlapAllow)
}

func (p *plan) queues() bool { return p.Overlap != job.OverlapSkip && p.Overlap != job.OverlapReplace }

// isBusy reports whether a new run would find no place. Backfilled runs are in nobody's way.
func (b *Batch) isBusy(j *jobState) bool {
	unfinished := j.Holding + j.Queued - j.Filling
	switch {
	case !j.plan.perInstance():
		return unfinished > 0
	case j.plan.sharded():
		return false
	}
	unfinished -= b.countOutOfTheWay(j)
	return unfinished > 0 && unfinished >= b.countInstances(j, unfinished+1)
}

// loadRivals loads the job's open attempts if a new run would be skipped for them, so that isBusy sees where they are.
func (b *Batch) loadRivals(j *jobState) error {
	if !j.plan.perInstance() || j.plan.Overlap != job.OverlapSkip || !b.isBusy(j) {
		return nil
	}
	return b.load(b.LiveIDs([]int64{j.JobID}, store.Running, store.Stopping))
}

// countOutOfTheWay counts the loaded attempts whose instances take no new work, as in a drain.
func (b *Batch) countOutOfTheWay(j *jobState) (n int64) {
	x := b.fleet.Executor(j.plan.executorID)
	if x == nil {
		return 0
	}
	for _, r := range j.runs {
		open := r.Phase == store.Running || r.Phase == store.Stopping
		isKeptBusy := func(i *Instance) bool {
			return AddressIdentity(i.Address) == AddressIdentity(r.Address) && j.plan.suits(i) && b.engine.takesWork(x, i, b.now)
		}
		if open && r.parent == nil && !r.Yields && !slices.ContainsFunc(x.Instances, isKeptBusy) {
			n++
		}
	}
	return n
}

// mayPass reports whether a queued run may start though earlier rows still wait for their instances.
func (t *turn) mayPass(r *run) bool {
	if r.Yields {
		return false
	}
	if t.plan.perInstance() && t.plan.Overlap == job.OverlapReplace || t.plan.broadcastsFreely() && !t.plan.queues() {
		return true
	}
	if !t.plan.broadcastsFreely() {
		return false
	}
	waiting := t.waitingByInstance()
	hasNone := func(i *Instance) bool { return waiting[i.ID] == 0 }
	isFull := func(i *Instance) bool { return waiting[i.ID] >= t.plan.maxWaiting(job.CauseSchedule) }
	// A trigger has been promised all its shards.
	return slices.ContainsFunc(t.instances, hasNone) && (r.isDueTime() || !slices.ContainsFunc(t.members, isFull))
}

func (j *jobState) waitingByInstance() map[int64]int64 {
	waiting := map[int64]int64{}
	for _, r := range j.runs {
		if r.Phase == store.Ready {
			waiting[r.InstanceID]++
		}
	}
	return waiting
}

// replaceOnInstance gives a run the instance that its routing names, busy or not, and cancels what the job has there.
func (b *Batch) replaceOnInstance(t *turn, r *run) bool {
	var instance *Instance
	if !t.plan.routed() {
		instance = t.route(r)
	}
	if instance == nil {
		allFree := *t
		allFree.busy = nil
		instance = allFree.route(r)
	}
	if instance == nil {
		t.stall = store.NoRoom
		return false
	}
	t.rememberRoute(instance)
	r.InstanceID = instance.ID
	b.move(r, store.Ready, r.ScheduledAt)
	b.applyOverlapOnInstances(t, []*run{r})
	return true
}

// applyOverlapOnInstances is for rows that have just been given an instance each. They wait for a backfilled run.
func (b *Batch) applyOverlapOnInstances(t *turn, rows []*run) {
	isNew, earlier := map[*run]bool{}, map[int64][]*run{}
	for _, r := range rows {
		isNew[r] = true
	}
	for _, r := range t.runs {
		if !isNew[r] && !r.whole().Yields && (r.Phase == store.Ready || r.Phase == store.Running || r.Phase == store.Stopping) {
			earlier[r.InstanceID] = append(earlier[r.InstanceID], r)
		}
	}
	waiting := t.waitingByInstance()
	for _, r := range rows {
		rivals := earlier[r.InstanceID]
		switch {
		case len(rivals) == 0:
		case t.plan.Overlap == job.OverlapReplace:
			for _, rival := range rivals {
				b.cancel(rival, replacedReason)
			}
		case t.plan.Overlap == job.OverlapSkip, waiting[r.InstanceID] > t.plan.maxWaiting(job.CauseSchedule):
			b.skip(r, "its instance was busy with an earlier run of the job")
		}
	}
}
