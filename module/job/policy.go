package job

// Overlap says what becomes of a run while another of its job is unfinished.
// It holds across the cluster, for every cause of a run.
type Overlap string

const (
	// OverlapQueue, the default, makes the new run wait its turn.
	OverlapQueue Overlap = "queue"
	// OverlapSkip records the new run as skipped, and refuses a trigger.
	OverlapSkip Overlap = "skip"
	// OverlapReplace cancels the older run, and starts the new one once that has stopped.
	OverlapReplace Overlap = "replace"
	// OverlapAllow runs them side by side.
	OverlapAllow Overlap = "allow"
)

// OverlapScope says among which runs an [Overlap] rule holds.
type OverlapScope string

const (
	// OverlapPerJob, the default, is all runs of the job.
	OverlapPerJob OverlapScope = "job"
	// OverlapPerInstance is the runs or shards on one instance, as in XXL-JOB.
	OverlapPerInstance OverlapScope = "instance"
)

// LateRule says what becomes of due times that are over a minute old when a
// node and an instance get to them. Those that do not run are recorded as missed.
type LateRule string

const (
	// LateOnce, the default, runs the latest of them.
	LateOnce LateRule = "once"
	// LateSkip runs none of them.
	LateSkip LateRule = "skip"
	// LateAll runs the latest 100 of them, oldest first.
	LateAll LateRule = "all"
)

// Routing says which instance gets an attempt. Instances are ordered by
// address: hand-entered ones as entered, the others as text.
type Routing string

const (
	// RouteAny, the default, takes the least busy instance with room, one on the firing node first.
	RouteAny Routing = "any"
	// RouteFirst waits for the first instance.
	RouteFirst Routing = "first"
	// RouteLast waits for the last instance.
	RouteLast Routing = "last"
	// RouteRoundRobin takes the instances in turn.
	RouteRoundRobin Routing = "round_robin"
	// RouteRandom takes one at random.
	RouteRandom Routing = "random"
	// RouteConsistentHash keeps a job on one instance, the one XXL-JOB would choose.
	RouteConsistentHash Routing = "consistent_hash"
	// RouteLeastFrequent takes the instance that has run this job least often.
	RouteLeastFrequent Routing = "least_frequently_used"
	// RouteLeastRecent takes the instance that has not run this job for longest.
	RouteLeastRecent Routing = "least_recently_used"
	// RouteFailover takes the first instance that answers.
	RouteFailover Routing = "failover"
	// RouteBusyover takes the first instance that is not running this job.
	RouteBusyover Routing = "busyover"
)

// KeepsToOne reports whether the routing gives all of a job's runs to one instance while that is there.
func (r Routing) KeepsToOne() bool {
	return r == RouteFirst || r == RouteLast || r == RouteConsistentHash || r == RouteFailover
}

// Retry says how often a failed, timed-out or lost attempt is tried again.
type Retry struct {
	// Times is the number of tries after the first.
	Times int `json:"times,omitempty"`
	// Backoff is the wait before the first retry. It doubles for each later one.
	Backoff Duration `json:"backoff,omitempty"`
	// MaxBackoff caps the wait. Zero is an hour, or Backoff if that is longer.
	MaxBackoff Duration `json:"max_backoff,omitempty"`
}

// Shards splits each run into parts that start, fail and retry on their own.
// Set Count or PerInstance.
type Shards struct {
	Count int `json:"count,omitempty"`
	// PerInstance makes one shard for each instance alive when the run starts.
	PerInstance bool `json:"per_instance,omitempty"`
	// Params holds a parameter for each of the Count shards.
	Params []string `json:"params,omitempty"`
	// Allocation spreads Count shards over the instances. It is one of the
	// constants, or the name of an [Allocator] that the host supplies.
	// A job with a [Routing] has each shard routed instead.
	Allocation Allocation `json:"allocation,omitempty"`
}

// Allocation names a way to spread shards over instances.
type Allocation string

const (
	// AllocateEven, the default, deals equal blocks, and the remainder to the first instances.
	AllocateEven Allocation = "even"
	// AllocateOdevity is AllocateEven with the instances reversed when the job name's hash is even.
	AllocateOdevity Allocation = "odevity"
	// AllocateRotate is AllocateEven with the instances rotated by the job name's hash.
	AllocateRotate Allocation = "rotate"
)

// Allocator returns, for each shard, the index in instances of the one that
// should run it. It is called inside the firing transaction, perhaps more than once for a run, so it must be quick.
type Allocator func(job Ref, instances []string, shards int) []int
