package rules

import (
	"slices"

	"github.com/belfryhq/belfry/module/job"
)

// Where the overlap rule holds for each instance, the job as a whole lets runs go side by
// side. The rule is applied to a run or a shard once it has been given an instance.

func (p *Plan) perInstance() bool { return p.OverlapPer == job.OverlapPerInstance }

// broadcastsFreely reports whether a run may be split while shards of earlier ones wait, so that a busy instance holds up no other.
func (p *Plan) broadcastsFreely() bool {
	return p.Shards.PerInstance && (p.perInstance() || p.Overlap == job.OverlapAllow)
}

// countOutOfTheWay counts the loaded attempts whose instances take no new work, as in a drain.
func (b *batch) countOutOfTheWay(j *batchJob) (n int64) {
	x := b.Fleet.Executor(j.plan.ExecutorID)
	if x == nil {
		return 0
	}
	for _, r := range j.runs {
		isKeptBusy := func(i *Instance) bool {
			return AddressIdentity(i.Address) == AddressIdentity(r.Address) && i.Available && j.plan.suits(i)
		}
		if r.Phase.In(OpenPhases) && r.parent == nil && !r.IsBackfill && !slices.ContainsFunc(x.Instances, isKeptBusy) {
			n++
		}
	}
	return n
}

// mayPass reports whether a queued run may start though earlier rows still wait for their instances.
func (t *turn) mayPass(r *run) bool {
	if r.IsBackfill {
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

func (j *batchJob) waitingByInstance() map[int64]int64 {
	waiting := map[int64]int64{}
	for _, r := range j.runs {
		if r.Phase == Ready {
			waiting[r.InstanceID]++
		}
	}
	return waiting
}

// replaceOnInstance gives a run the instance that its routing names, busy or not, and cancels what the job has there.
func (b *batch) replaceOnInstance(t *turn, r *run) (placed bool) {
	var instance *Instance
	if !t.plan.routed() {
		instance = b.route(t, r)
	}
	if instance == nil {
		allFree := *t
		allFree.busy = nil
		instance = b.route(&allFree, r)
	}
	if instance == nil {
		t.stall = NoRoom
		return false
	}
	t.rememberRoute(instance)
	r.InstanceID = instance.ID
	b.move(r, Ready, r.ScheduledAt)
	b.applyOverlapOnInstances(t, []*run{r})
	return true
}

// applyOverlapOnInstances is for rows that have just been given an instance each. They wait for a backfilled run.
func (b *batch) applyOverlapOnInstances(t *turn, rows []*run) {
	isNew := map[*run]bool{}
	for _, r := range rows {
		isNew[r] = true
	}
	earlier := map[int64][]*run{}
	for _, r := range t.runs {
		if !isNew[r] && !r.root().IsBackfill && (r.Phase == Ready || r.Phase.In(OpenPhases)) {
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
			b.finishAs(r, job.Skipped, instanceBusyReason)
		}
	}
}
