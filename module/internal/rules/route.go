package rules

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/belfryhq/belfry/module/job"
)

// route chooses the instance for a row, or nil if the row has to wait.
func (b *batch) route(t *turn, r *run) *Instance {
	if t.plan.HTTP != nil {
		host := b.Fleet.Host(t.plan.host)
		if b.room(host) == 0 {
			return nil
		}
		return host
	}
	if r.parent != nil && !t.plan.routed() {
		return b.routeShard(t, r)
	}
	pinned := slices.IndexFunc(t.instances, r.isPinnedTo)
	if pinned >= 0 {
		return b.ifFree(t, t.instances[pinned])
	}
	alike := func(*Instance) int64 { return 0 }
	switch t.plan.Routing {
	case job.RouteFirst, job.RouteFailover:
		return b.ifFree(t, t.instances[0])
	case job.RouteLast:
		return b.ifFree(t, t.instances[len(t.instances)-1])
	case job.RouteConsistentHash:
		return b.ifFree(t, onRing(t.instances, t.JobID))
	case job.RouteBusyover:
		return b.lowest(t, 0, alike)
	case job.RouteRandom:
		return b.lowest(t, 0, func(*Instance) int64 { return int64(b.random(math.MaxInt32)) })
	case job.RouteRoundRobin:
		last := slices.IndexFunc(t.instances, func(i *Instance) bool { return strconv.FormatInt(i.ID, 10) == t.Routes })
		if last < 0 {
			last = b.random(len(t.instances)) // so that jobs do not all move in step
		}
		return b.lowest(t, last+1, alike)
	case job.RouteLeastFrequent, job.RouteLeastRecent:
		uses := t.uses()
		return b.lowest(t, 0, func(i *Instance) int64 { return uses[i.ID] })
	default:
		return b.leastBusy(t, math.MaxInt32) // another node would first have to read the attempt
	}
}

// routeShard keeps a shard for the instance that it was allocated to, as long as that may come back.
func (b *batch) routeShard(t *turn, r *run) *Instance {
	isOwn := func(i *Instance) bool { return i.ID == r.InstanceID }
	own := slices.IndexFunc(t.instances, isOwn)
	if own >= 0 {
		return b.ifFree(t, t.instances[own])
	}
	if b.Now < r.parent.StartedAt+AbsenceWait.Milliseconds() && slices.ContainsFunc(t.members, isOwn) {
		return nil
	}
	return b.leastBusy(t, 0)
}

// isPinnedTo reports whether the run waits for that instance, on which it has replaced another.
func (r *run) isPinnedTo(i *Instance) bool {
	return r.job.plan.perInstance() && r.Phase == Ready && r.Number == 1 && r.InstanceID == i.ID
}

func (b *batch) ifFree(t *turn, i *Instance) *Instance {
	if b.room(i) == 0 || t.exclusive(i) && t.busy[AddressIdentity(i.Address)] {
		return nil
	}
	return i
}

// lowest returns the free instance with the lowest score, and of equals the first from an index on.
func (b *batch) lowest(t *turn, from int, score func(*Instance) int64) (best *Instance) {
	var lowest int64
	for n := range t.instances {
		i := b.ifFree(t, t.instances[(from+n)%len(t.instances)])
		if i == nil {
			continue
		}
		s := score(i)
		if best == nil || s < lowest {
			best, lowest = i, s
		}
	}
	return best
}

// leastBusy adds a penalty to the load of an instance that is attached to another node.
func (b *batch) leastBusy(t *turn, remotePenalty int64) *Instance {
	return b.lowest(t, b.random(len(t.instances)), func(i *Instance) int64 {
		load := int64(i.Load + b.assigned[i])
		if i.Remote {
			return load + remotePenalty
		}
		return load
	})
}

// random returns a number below n that follows from the batch's version. This is SplitMix64.
func (b *batch) random(n int) int {
	b.draws++
	x := uint64(b.Version) + uint64(b.draws)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return int((x ^ x>>31) % uint64(n))
}

// uses returns how often, or how recently, each instance has had the job. One
// that is new counts as level with the least used, so that it is not flooded.
func (t *turn) uses() map[int64]int64 {
	var stored map[int64]int64
	_ = json.Unmarshal([]byte(t.Routes), &stored) // another strategy's memory counts as none
	least := int64(math.MaxInt64)
	for _, i := range t.instances {
		n, known := stored[i.ID]
		if known {
			least = min(least, n)
		}
	}
	uses := make(map[int64]int64, len(t.instances))
	for _, i := range t.instances {
		n, known := stored[i.ID]
		uses[i.ID] = max(0, n-least)
		if known && t.plan.Routing == job.RouteLeastRecent { // one that is new, or was away, has rested longer
			uses[i.ID]++
		}
	}
	return uses
}

// noteRoute takes account of a row's assignment.
func (t *turn) noteRoute(i *Instance, r *run) {
	if !t.plan.needsInstance() {
		return
	}
	if t.exclusive(i) {
		t.occupy(i.Address)
	}
	if !r.isPinnedTo(i) {
		t.rememberRoute(i)
	}
}

// rememberRoute keeps a choice in the job's state, so that the strategies hold across nodes.
func (t *turn) rememberRoute(i *Instance) {
	switch t.plan.Routing {
	case job.RouteRoundRobin:
		t.Routes = strconv.FormatInt(i.ID, 10)
	case job.RouteLeastFrequent, job.RouteLeastRecent:
		uses := t.uses()
		if t.plan.Routing == job.RouteLeastRecent {
			for _, n := range uses {
				uses[i.ID] = max(uses[i.ID], n)
			}
		}
		uses[i.ID]++
		text, _ := json.Marshal(uses) // only numbers
		t.Routes = string(text)
	default:
	}
}

func ringHash(key string) uint32 {
	sum := md5.Sum([]byte(key))
	return binary.LittleEndian.Uint32(sum[:])
}

// RingPoints returns an address's points for consistent hashing. They place jobs where XXL-JOB does, so that none moves in a migration.
func RingPoints(address string) []uint32 {
	points := make([]uint32, 100)
	for n := range points {
		points[n] = ringHash(fmt.Sprintf("SHARD-%s-NODE-%d", address, n))
	}
	slices.Sort(points)
	return points
}

// onRing returns the owner of the first point at or after the job's, wrapping round.
func onRing(instances []*Instance, jobID int64) (owner *Instance) {
	at := ringHash(strconv.FormatInt(jobID, 10))
	var nearest uint32
	for _, i := range instances {
		points := i.Ring()
		n, _ := slices.BinarySearch(points, at)
		distance := points[n%len(points)] - at
		if owner == nil || distance <= nearest {
			owner, nearest = i, distance
		}
	}
	return owner
}
