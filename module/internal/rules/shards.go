package rules

import (
	"fmt"
	"runtime/debug"
	"slices"
	"unicode/utf16"

	"github.com/belfryhq/belfry/module/job"
)

// AbsenceWait is how long a shard that is meant for each instance waits for one that cannot be reached, as in a node's restart.
const AbsenceWait = streamTerm

// split starts a run as its shards, each allocated to one of the instances alive now.
func (b *batch) split(t *turn, r *run) {
	count, instances := t.plan.Shards.Count, t.instances
	if t.plan.Shards.PerInstance {
		count, instances = min(len(t.members), job.MaxShards), t.members
	}
	owners, err := t.plan.allocate(instances, count)
	if err != nil {
		b.finishWithError(r, job.Failed, fmt.Errorf("shard allocator %q: %w", t.plan.Shards.Allocation, err))
		return
	}
	r.State = job.Running
	r.StartedAt = b.Now
	r.AttemptID = 0
	r.Shards = int64(count)
	r.Pending = int64(count)
	b.move(r, Joining, Never)
	shards := make([]*run, count)
	for n := range shards {
		shards[n] = b.addShard(r, n)
		if owners != nil {
			shards[n].InstanceID = instances[owners[n]].ID
		}
	}
	if t.plan.broadcastsFreely() && !r.IsBackfill {
		b.applyOverlapOnInstances(t, shards)
	}
}

func (b *batch) addShard(r *run, n int) *run {
	shard := b.addPart(r, Run{Shard: int64(n), Shards: r.Shards, State: job.Waiting, Number: 1})
	shard.AttemptID = shard.ID
	params := r.job.plan.Shards.Params
	if n < len(params) { // kept with the shard, which may outlive this definition
		shard.Params = params[n]
	}
	b.move(shard, Ready, r.ScheduledAt)
	return shard
}

// addPart makes a shard or a step of a run.
func (b *batch) addPart(parent *run, row Run) *run {
	row.ParentID = parent.ID
	row.ScheduledAt = parent.ScheduledAt
	row.Cause = parent.Cause
	row.OriginID = parent.OriginID
	part := b.add(parent.job, row)
	part.parent = parent
	return part
}

// allocate returns the index of each shard's instance, or nil for an HTTP job and one whose shards are routed.
func (p *Plan) allocate(instances []*Instance, shards int) (owners []int, err error) {
	if len(instances) == 0 || p.routed() {
		return nil, nil
	}
	addresses := make([]string, len(instances))
	for n, i := range instances {
		addresses[n] = i.Address
	}
	defer func() { // the allocator may be the host's
		cause := recover()
		if cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	owners = p.Settings.Allocator(p.Shards.Allocation)(p.Ref, addresses, shards)
	if len(owners) != shards || slices.Min(owners) < 0 || slices.Max(owners) >= len(addresses) {
		return nil, fmt.Errorf("it must return %d indexes below %d, and returned %v", shards, len(addresses), owners)
	}
	return owners, nil
}

// Allocator returns the allocator with that name, or nil. The built-in ones place shards where ElasticJob does.
func (s *Settings) Allocator(name job.Allocation) job.Allocator {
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
		return s.Allocators[name]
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
