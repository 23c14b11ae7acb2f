package engine

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// route chooses the instance for a row, or nil if the row has to wait.
func (t *turn) route(r *run) *Instance {
	if r.parent != nil && !t.plan.routed() {
		for _, i := range t.instances {
			if i.ID == r.InstanceID {
				return t.ifFree(i)
			}
		}
		awaited := func(i *Instance) bool { return i.ID == r.InstanceID }
		if t.now < r.parent.StartedAt+absenceWait.Milliseconds() && slices.ContainsFunc(t.members, awaited) {
			return nil
		}
		return t.leastBusy(false) // its own instance has gone
	}
	if own := slices.IndexFunc(t.instances, r.isPinnedTo); own >= 0 {
		return t.ifFree(t.instances[own])
	}
	switch t.plan.Routing {
	case job.RouteFirst, job.RouteFailover:
		return t.ifFree(t.instances[0])
	case job.RouteLast:
		return t.ifFree(t.instances[len(t.instances)-1])
	case job.RouteConsistentHash:
		return t.ifFree(onRing(t.instances, t.JobID))
	case job.RouteBusyover:
		return t.lowest(0, func(*Instance) int64 { return 0 })
	case job.RouteRandom:
		return t.lowest(0, func(*Instance) int64 { return rand.Int64() })
	case job.RouteRoundRobin:
		last := slices.IndexFunc(t.instances, func(i *Instance) bool { return strconv.FormatInt(i.ID, 10) == t.Routes })
		if last < 0 {
			last = rand.IntN(len(t.instances)) // so that jobs do not all move in step
		}
		return t.lowest(last+1, func(*Instance) int64 { return 0 })
	case job.RouteLeastFrequent, job.RouteLeastRecent:
		uses := t.uses()
		return t.lowest(0, func(i *Instance) int64 { return uses[i.ID] })
	}
	return t.leastBusy(true)
}

// isPinnedTo reports whether the run waits for that instance, on which it has replaced another.
func (r *run) isPinnedTo(i *Instance) bool {
	return r.job.plan.perInstance() && r.Phase == store.Ready && r.Number == 1 && r.InstanceID == i.ID
}

func (t *turn) ifFree(i *Instance) *Instance {
	if i.port().Room() == 0 || t.exclusive(i) && t.busy[AddressIdentity(i.Address)] {
		return nil
	}
	return i
}

// lowest returns the free instance with the lowest score, and of equals the first from an index on.
func (t *turn) lowest(from int, score func(*Instance) int64) (best *Instance) {
	var lowest int64
	for n := range t.instances {
		if i := t.ifFree(t.instances[(from+n)%len(t.instances)]); i != nil {
			if s := score(i); best == nil || s < lowest {
				best, lowest = i, s
			}
		}
	}
	return best
}

func (t *turn) leastBusy(preferLocal bool) *Instance {
	return t.lowest(rand.IntN(len(t.instances)), func(i *Instance) int64 {
		load := int64(i.port().Load())
		if preferLocal && i.Ledger != nil && !i.Ledger.Attached() {
			return load + math.MaxInt32
		}
		return load
	})
}

// uses returns how often, or how recently, each instance has had the job. One
// that is new counts as level with the least used, so that it is not flooded.
func (t *turn) uses() map[int64]int64 {
	var stored map[int64]int64
	_ = json.Unmarshal([]byte(t.Routes), &stored) // another strategy's memory counts as none
	least := int64(math.MaxInt64)
	for _, i := range t.instances {
		if n, known := stored[i.ID]; known {
			least = min(least, n)
		}
	}
	uses := make(map[int64]int64, len(t.instances))
	for _, i := range t.instances {
		uses[i.ID] = max(0, stored[i.ID]-least)
	}
	return uses
}

// routed takes account of a row's assignment.
func (t *turn) routed(i *Instance, r *run) {
	if t.exclusive(i) {
		t.occupy(i.Address)
	}
	if !r.isPinnedTo(i) {
		t.rememberRoute(i)
	}
}

// rememberRoute keeps a choice in the gate, so that the strategies hold across nodes.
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
	}
}

// ringHash and ringPoints place jobs where XXL-JOB does, so that none moves in a migration.
func ringHash(key string) uint32 {
	sum := md5.Sum([]byte(key))
	return binary.LittleEndian.Uint32(sum[:])
}

func ringPoints(address string) []uint32 {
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
		points := i.ring()
		n, _ := slices.BinarySearch(points, at)
		if distance := points[n%len(points)] - at; owner == nil || distance <= nearest {
			owner, nearest = i, distance
		}
	}
	return owner
}
