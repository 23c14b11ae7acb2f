package engine

import (
	"fmt"
	"slices"
	"unicode/utf16"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// absenceWait is how long a shard that is meant for each instance waits for one that cannot be reached, as in a node's restart.
const absenceWait = LinkTerm

// split starts a run as its shards, each allocated to one of the instances alive now.
func (b *Batch) split(t *turn, r *run) {
	count, instances := t.plan.Shards.Count, t.instances
	if t.plan.Shards.PerInstance {
		count, instances = min(len(t.members), job.MaxShards), t.members
	}
	owners, err := b.engine.allocate(t.plan, instances, count)
	if err != nil {
		r.State, r.Result = job.Failed, work.Clip(err.Error(), job.MaxResultBytes)
		b.finish(r)
		return
	}
	r.State, r.StartedAt, r.AttemptID, r.Shards, r.Pending = job.Running, b.now, 0, int64(count), int64(count)
	b.move(r, store.Joining, store.Never)
	shards := make([]*run, count)
	for n := range count {
		shard := b.add(t.jobState, store.Run{
			ParentID: r.ID, ScheduledAt: r.ScheduledAt, Cause: r.Cause, OriginID: r.OriginID, State: job.Waiting,
			Shard: int64(n), Shards: r.Shards, Number: 1,
		})
		shard.parent, shard.AttemptID = r, shard.ID
		if owners != nil {
			shard.InstanceID = instances[owners[n]].ID
		}
		if n < len(t.plan.Shards.Params) { // kept with the shard, which may outlive this definition
			shard.Params = t.plan.Shards.Params[n]
		}
		b.move(shard, store.Ready, r.ScheduledAt)
		shards[n] = shard
	}
	if t.plan.broadcastsFreely() && !r.Yields {
		b.applyOverlapOnInstances(t, shards)
	}
}

// allocate returns the index of each shard's instance, or nil for an HTTP job and one whose shards are routed.
func (e *Engine) allocate(p *plan, instances []*Instance, shards int) (owners []int, err error) {
	if len(instances) == 0 || p.routed() {
		return nil, nil
	}
	name := p.Shards.Allocation
	allocator := e.Allocator(name)
	addresses := make([]string, len(instances))
	for n, i := range instances {
		addresses[n] = i.Address
	}
	err = contain(func() error {
		owners = allocator(p.ref, addresses, shards)
		return nil
	})
	if err == nil && (len(owners) != shards || slices.Min(owners) < 0 || slices.Max(owners) >= len(addresses)) {
		err = fmt.Errorf("it must return %d indexes below %d, and returned %v", shards, len(addresses), owners)
	}
	if err != nil {
		return nil, fmt.Errorf("shard allocator %q: %w", name, err)
	}
	return owners, nil
}

// Allocator returns the allocator with that name, or nil. The built-in ones place shards where ElasticJob does.
func (e *Engine) Allocator(name job.Allocation) job.Allocator {
	var position func(n, instances int, hash int64) int
	switch name {
	case "", job.AllocateEven:
		position = func(n, _ int, _ int64) int { return n }
	case job.AllocateOdevity:
		position = func(n, instances int, hash int64) int {
			if hash%2 == 0 {
				return instances - 1 - n
			}
			return n
		}
	case job.AllocateRotate:
		position = func(n, instances int, hash int64) int { return (n + int(max(hash, -hash))) % instances }
	default:
		return e.Allocators[name]
	}
	return func(ref job.Ref, instances []string, shards int) []int {
		owners, hash, block := make([]int, shards), javaHash(ref.Job), shards/len(instances)
		for shard := range owners {
			n := shard - block*len(instances) // the remainder goes one each to the first
			if n < 0 {
				n = shard / block
			}
			owners[shard] = position(n, len(instances), hash)
		}
		return owners
	}
}

// javaHash is Java's String.hashCode.
func javaHash(text string) int64 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(text)) {
		hash = 31*hash + int32(unit)
	}
	return int64(hash)
}
