package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/delivery"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// turn is one job's chance to start attempts.
type turn struct {
	*jobState
	// executor is the job's or, while a workflow waits for a step's instance, that step's.
	executor *Executor
	// instances are those that take work and suit the job, in routing order.
	instances []*Instance
	// members has those too that are alive but cannot be reached just now. It is kept only for a job with a shard on each.
	members []*Instance
	now     int64
	// busy has the identities of the instances that have an attempt of the job.
	busy map[string]bool
	// quota is how many queued runs it may start. That many are loaded, so none jumps the queue.
	quota   int64
	started int
	// stall is why something could not start.
	stall store.Stall
}

// dispatch assigns what can start. The jobs that have been stalled longest go first.
func (b *Batch) dispatch(jobs []*jobState) error {
	if b.nodeID == 0 {
		return nil
	}
	var turns []*turn
	for _, j := range jobs {
		if err := b.dropOverdue(j); err != nil {
			return err
		}
		if !j.hasWork() || j.plan.fault != nil || j.needsCheck(b.now) {
			continue
		}
		t, err := b.newTurn(j)
		if err != nil {
			return err
		}
		turns = append(turns, t)
	}
	slices.SortStableFunc(turns, func(x, y *turn) int {
		return cmp.Compare(cmp.Or(x.StalledAt, store.Never), cmp.Or(y.StalledAt, store.Never))
	})
	if err := b.lockLimits(turns); err != nil {
		return err
	}
	if err := b.loadWork(turns); err != nil {
		return err
	}
	uses, err := b.loadHandlerUses(turns)
	if err != nil {
		return err
	}
	orderByWait(turns)
	for _, t := range turns {
		switch {
		case t.stall != 0 || t.quota < 0:
		case t.takesTurns():
			b.serveInTurn(t, uses)
		default:
			b.serve(t)
		}
		b.noteStall(t)
	}
	return nil
}

func (b *Batch) newTurn(j *jobState) (*turn, error) {
	if j.plan.flows() {
		step, err := b.stepWithoutInstance(j)
		if err != nil {
			return nil, err
		}
		if step != nil {
			return &turn{jobState: j, executor: b.fleet.Executor(step.plan.executorID), stall: store.NoInstance}, nil
		}
	}
	t := &turn{jobState: j, now: b.now, executor: b.fleet.Executor(j.plan.executorID)}
	if t.executor != nil && j.plan.needsInstance() {
		for _, i := range t.executor.Instances {
			if j.plan.suits(i) && b.engine.takesWork(t.executor, i, b.now) {
				t.instances = append(t.instances, i)
			}
			if j.plan.Shards.PerInstance && j.plan.suits(i) && !i.Drained && !i.Stopping && (i.lane == nil || !i.lane.DownFor(absenceWait)) {
				t.members = append(t.members, i)
			}
		}
	}
	if t.executor == nil || j.plan.needsInstance() && len(t.instances) == 0 {
		t.stall = store.NoInstance
	}
	return t, nil
}

// countInstances returns how many instances suit the job and take work, or enough if there are that many.
func (b *Batch) countInstances(j *jobState, enough int64) (n int64) {
	x := b.fleet.Executor(j.plan.executorID)
	if x == nil {
		return 0
	}
	for _, i := range x.Instances {
		if n < enough && j.plan.suits(i) && b.engine.takesWork(x, i, b.now) {
			n++
		}
	}
	return n
}

// lockLimits counts the open attempts of the executors that limit them, in all or for a handler.
func (b *Batch) lockLimits(turns []*turn) (err error) {
	limited := map[int64]bool{}
	for _, t := range turns {
		if t.stall == 0 && !t.plan.flows() && (t.executor.Settings.MaxRunning > 0 || t.takesTurns()) {
			limited[t.executor.ID] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(limited)) {
		if _, known := b.counted[id]; !known && err == nil {
			b.counted[id], err = b.LockRunning(id)
		}
	}
	return err
}

// allowance is how many more attempts the executor's limit lets start.
func (b *Batch) allowance(x *Executor) int64 {
	if x.Settings.MaxRunning == 0 {
		return store.Never
	}
	return int64(x.Settings.MaxRunning) - b.counted[x.ID] - b.opened[x.ID]
}

// exclusive reports whether an instance gets one attempt of the job at a time.
// An XXL-JOB instance does, because its kill and its idle check name only the job.
func (t *turn) exclusive(i *Instance) bool {
	return i.lane != nil || t.plan.Routing == job.RouteBusyover || t.plan.perInstance()
}

func (b *Batch) roomFor(t *turn) (room int64) {
	if t.plan.HTTP != nil {
		return int64(b.engine.calls.To(t.plan.host).Room())
	}
	for _, i := range t.instances {
		if n := int64(i.port().Room()); t.exclusive(i) {
			room += min(n, 1)
		} else {
			room += n
		}
	}
	return room
}

// loadWork loads the rows that each job could start. A job for which the batch has no space gets a quota of -1.
func (b *Batch) loadWork(turns []*turn) error {
	ready, queued := map[int64]store.Head{}, map[int64]store.Head{}
	var occupied []int64
	space := int64(rowsPerBatch)
	for _, t := range turns {
		if t.stall != 0 {
			continue
		}
		room := min(b.roomFor(t), b.allowance(t.executor), job.MaxShards)
		switch {
		case t.plan.flows(): // it has no attempts of its own
			room = 1 + rowsPerBatch/int64(len(t.plan.Steps))
		case b.allowance(t.executor) <= 0:
			t.stall = store.ExecutorFull
			continue
		case room == 0:
			t.stall = store.NoRoom
			continue
		}
		t.quota = max(0, min(room, t.plan.places()-t.Holding))
		if t.plan.sharded() {
			// Shards wait for their own instances, so any of them may be the one that can start.
			t.quota, room = min(t.quota, 1), job.MaxShards
		}
		if t.plan.perInstance() || t.plan.broadcastsFreely() {
			room = t.was.Ready // the rule needs all that waits for each instance
		}
		wantReady, wantQueued := t.toLoad(store.Ready, t.was.Ready, room), t.toLoad(store.Queued, t.was.Queued, t.quota)
		if wantReady+wantQueued > 0 && space <= 0 {
			t.quota = -1
			continue
		}
		space -= wantReady + wantQueued
		ready[t.JobID], queued[t.JobID] = store.Head{N: wantReady, Of: t.was.Ready}, store.Head{N: wantQueued, Of: t.was.Queued}
		if t.Holding > 0 && slices.ContainsFunc(t.instances, t.exclusive) {
			occupied = append(occupied, t.JobID)
		}
	}
	for phase, heads := range map[store.Phase]map[int64]store.Head{store.Ready: ready, store.Queued: queued} {
		if err := b.load(b.FirstIDs(phase, heads)); err != nil {
			return err
		}
	}
	for _, t := range turns {
		for _, r := range t.runs {
			if r.Phase == store.Queued && r.Shards > 0 && t.quota > 0 { // a rerun
				if err := b.load(b.ShardIDs(r.JobID, r.ID)); err != nil {
					return err
				}
			}
		}
	}
	return b.load(b.LiveIDs(occupied, store.Running, store.Stopping))
}

// toLoad returns how many of the first rows stored in a phase must be read to have n that are still in it.
func (j *jobState) toLoad(phase store.Phase, stored, n int64) int64 {
	var known int64
	for _, r := range j.runs {
		if r.was != nil && r.was.Phase == phase {
			known++
		}
	}
	if n == 0 || known >= stored {
		return 0
	}
	return min(stored, n+known)
}

func (b *Batch) serve(t *turn) {
	for _, r := range t.runs {
		if r.Phase == store.Running || r.Phase == store.Stopping {
			t.occupy(r.Address)
		}
	}
	b.assignReady(t)
	for _, r := range t.inPhase(store.Queued) {
		if t.quota == 0 || !t.hasPlace() || t.Ready > 0 && !t.mayPass(r) {
			return
		}
		switch t.quota--; {
		case r.Shards == 0 && t.plan.perInstance() && t.plan.Overlap == job.OverlapReplace && !t.plan.sharded() && !r.Yields:
			if !b.replaceOnInstance(t, r) {
				return
			}
		case r.Shards == 0 && !t.plan.flows() && (!t.plan.sharded() || r.Number > 1): // a rerun keeps its shape
			if !b.assign(t, r) {
				return
			}
		case b.added > 2*rowsPerBatch:
			return
		case r.Shards > 0:
			b.reopen(r)
		case t.plan.flows():
			b.unfold(r)
		default:
			b.split(t, r)
		}
		b.assignReady(t)
	}
}

func (t *turn) occupy(address string) {
	if t.busy == nil {
		t.busy = map[string]bool{}
	}
	t.busy[AddressIdentity(address)] = true
}

func (b *Batch) assignReady(t *turn) {
	if t.Ready > 0 {
		for _, r := range t.inPhase(store.Ready) {
			b.assign(t, r)
		}
	}
}

// assign gives a row's attempt to an instance. Once committed, that is the attempt's start mark.
func (b *Batch) assign(t *turn, r *run) bool {
	if t.plan.flows() {
		r.State, r.Result = job.Failed, "the job was changed into a workflow before this could start"
		b.finish(r)
		return false
	}
	if b.allowance(t.executor) <= 0 {
		t.stall = store.ExecutorFull
		return false
	}
	var port delivery.Port
	var instance *Instance
	if t.plan.HTTP != nil {
		port = b.engine.calls.To(t.plan.host)
	} else if instance = t.route(r); instance != nil {
		port = instance.port()
	}
	if port == nil || !port.Reserve(r.AttemptID) {
		t.stall = store.NoRoom
		return false
	}

	if instance == nil {
		r.Via, r.InstanceID, r.Address = store.ViaHTTP, 0, work.Clip(t.plan.host, 255)
	} else {
		t.routed(instance, r)
		r.Via, r.InstanceID, r.Address = store.ViaXXLJob, instance.ID, instance.Address
		if instance.Ledger != nil {
			if r.Via = store.ViaLink; !instance.Ledger.Attached() {
				b.nudges = append(b.nudges, instance.NodeID)
			}
		}
	}
	r.State, r.NodeID, r.Stamp, r.Result = job.Running, b.nodeID, b.stamp, ""
	r.AttemptAt, r.StartedAt = b.now, cmp.Or(r.StartedAt, b.now)
	b.move(r, store.Running, b.deadline(t.plan))
	t.started++

	parcel := b.engine.parcel(t.plan, &r.whole().Run, &r.Run)
	parcel.Screen = t.plan.SharedHandler && instance != nil && mayKeepStateByHandler(instance)
	b.parcels[port] = append(b.parcels[port], parcel)
	return true
}

func (b *Batch) deadline(p *plan) int64 {
	if p.Timeout == 0 {
		return store.Never
	}
	return b.now + p.Timeout.Milliseconds()
}

// noteStall leaves word for whichever node next has room.
func (b *Batch) noteStall(t *turn) {
	t.unserved = t.stall == 0
	if t.unserved {
		t.StalledOn, t.StalledAt, t.Stall = 0, 0, 0
		return
	}
	// A job keeps its place in line while its whole executor is full, and otherwise lets others past.
	full := t.stall == store.ExecutorFull || t.stall == store.NoRoom && t.plan.HTTP == nil && b.engine.room(t.executor, b.now) == 0
	if t.StalledOn == 0 || t.started > 0 || !full {
		t.StalledAt = b.now
	}
	t.StalledOn, t.Stall = t.plan.executorID, t.stall
	if t.executor != nil {
		t.StalledOn = t.executor.ID
	}
	if t.stall == store.NoRoom && (full || t.plan.HTTP != nil) {
		b.engine.alarm.crowd(t.StalledOn, true)
	}
	if t.stall == store.NoInstance && t.executor != nil {
		b.askForHelp(t)
	}
}

// askForHelp nudges the nodes that may reach an instance which this one cannot.
// Left to their next watch, a job whose results come here would run only once a second.
func (b *Batch) askForHelp(t *turn) {
	cutOff := func(i *Instance) bool { return i.lane != nil && i.lane.Down() }
	if n := slices.IndexFunc(t.executor.Instances, cutOff); n >= 0 {
		b.nudges = append(b.nudges, b.engine.nodes.Load().reaching(t.executor.Instances[n].Address)...)
	}
}
