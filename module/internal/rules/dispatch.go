package rules

import (
	"cmp"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// JobsPerBatch is how many jobs a node takes at once of its own accord.
	JobsPerBatch = 500
	// FewestStalled is how many stalled jobs are tried at once when it is not known which of them can start.
	FewestStalled = 20
)

// turn is one job's chance to start attempts.
type turn struct {
	*batchJob
	// executor is the job's or, while a workflow waits for a step's instance, that step's.
	executor *Executor
	// instances are those that are available and suit the job, in routing order.
	instances []*Instance
	// members has those too that are only present. It is kept for a job with a shard on each.
	members []*Instance
	// busy has the identities of the instances that have an attempt of the job.
	busy map[string]bool
	// mayStart is how many queued runs it may start. That many are loaded, so none jumps the queue.
	mayStart int64
	// postponed says that the batch has no space for the job's rows.
	postponed bool
	started   int
	// stall is why something could not start.
	stall Stall
}

func (b *batch) dispatchAll() { b.dispatch(b.jobList) }

// dispatch assigns what can start. The jobs that have been stalled longest go first.
func (b *batch) dispatch(jobs []*batchJob) {
	if !b.assigning {
		return
	}
	var turns []*turn
	var uses handlerUses
	loaded := b.complete(func() { turns = b.newTurns(jobs) }) &&
		b.complete(func() { b.loadLimits(turns) }) &&
		b.complete(func() { b.loadWork(turns) }) &&
		b.complete(func() { b.loadRerunParts(turns) }) &&
		b.complete(func() { uses = b.loadHandlerUses(turns) })
	if !loaded {
		return
	}
	orderByWait(turns)
	for _, t := range turns {
		switch {
		case t.stall != 0 || t.postponed:
		case t.sharesHandler():
			b.serveSharing(t, uses)
		default:
			b.serve(t)
		}
		b.noteStall(t)
	}
}

func (b *batch) newTurns(jobs []*batchJob) (turns []*turn) {
	for _, j := range jobs {
		b.dropOverdue(j)
		if j.hasWork() && j.plan.Fault == nil && !j.needsCheck(b.Now) {
			turns = append(turns, b.newTurn(j))
		}
	}
	slices.SortStableFunc(turns, func(x, y *turn) int {
		return cmp.Compare(cmp.Or(x.StalledAt, Never), cmp.Or(y.StalledAt, Never))
	})
	return turns
}

func (b *batch) newTurn(j *batchJob) *turn {
	step := b.stepWithoutInstance(j)
	if step != nil {
		return &turn{batchJob: j, executor: b.Fleet.Executor(step.ExecutorID), stall: NoInstance}
	}
	t := &turn{batchJob: j, executor: b.Fleet.Executor(j.plan.ExecutorID)}
	if t.executor == nil {
		t.stall = NoInstance
		return t
	}
	if !j.plan.needsInstance() {
		return t
	}
	for _, i := range t.executor.Instances {
		if i.Available && j.plan.suits(i) {
			t.instances = append(t.instances, i)
		}
		if j.plan.Shards.PerInstance && i.Present && j.plan.suits(i) {
			t.members = append(t.members, i)
		}
	}
	if len(t.instances) == 0 {
		t.stall = NoInstance
	}
	return t
}

// loadLimits has the open attempts counted of the executors that limit them, in all or for a handler.
func (b *batch) loadLimits(turns []*turn) {
	for _, t := range turns {
		if t.stall == 0 && !t.plan.isWorkflow() && (t.executor.MaxRunning > 0 || t.sharesHandler()) {
			open, _ := b.ask(CountOpen{t.executor.ID})
			if open.Locked {
				t.stall = ExecutorFull
			}
		}
	}
}

// allowance is how many more attempts the executor's limit lets start.
func (b *batch) allowance(x *Executor) int64 {
	if x.MaxRunning == 0 {
		return Never
	}
	stored, _ := b.ask(CountOpen{x.ID})
	return x.MaxRunning - stored.Number - b.opened[x.ID]
}

// exclusive reports whether an instance gets one attempt of the job at a time.
func (t *turn) exclusive(i *Instance) bool {
	return i.Via.transport().stopsByJob || t.plan.Routing == job.RouteBusyover || t.plan.perInstance()
}

// roomFor returns how many of the job's rows could start now, or why none can.
func (b *batch) roomFor(t *turn) (int64, Stall) {
	if t.plan.isWorkflow() { // it has no attempts of its own
		return 1 + RowsPerBatch/int64(len(t.plan.Steps)), 0
	}
	allowance := b.allowance(t.executor)
	if allowance <= 0 {
		return 0, ExecutorFull
	}
	var room int
	if t.plan.HTTP != nil {
		room = b.room(b.Fleet.Host(t.plan.host))
	}
	for _, i := range t.instances {
		if t.exclusive(i) {
			room += min(b.room(i), 1)
		} else {
			room += b.room(i)
		}
	}
	if room == 0 {
		return 0, NoRoom
	}
	return min(int64(room), allowance, job.MaxShards), 0
}

// loadWork loads the rows that each job could start.
func (b *batch) loadWork(turns []*turn) {
	space := int64(RowsPerBatch)
	for _, t := range turns {
		if t.stall != 0 {
			continue
		}
		var room int64
		room, t.stall = b.roomFor(t)
		if t.stall != 0 {
			continue
		}
		t.mayStart = max(0, min(room, t.plan.places()-t.ActiveRuns))
		if t.plan.sharded() { // shards wait for their own instances, so any of them may be the one that can start
			t.mayStart = min(t.mayStart, 1)
			room = job.MaxShards
		}
		if t.plan.perInstance() || t.plan.broadcastsFreely() { // the rule needs all that waits for each instance
			room = t.was.ReadyRuns
		}
		rows := t.toLoad(Ready, t.was.ReadyRuns, room) + t.toLoad(Queued, t.was.QueuedRuns, t.mayStart)
		if rows > 0 && space <= 0 {
			t.postponed = true
			continue
		}
		space -= rows
		b.loadFirst(t.batchJob, Ready, t.was.ReadyRuns, room)
		b.loadFirst(t.batchJob, Queued, t.was.QueuedRuns, t.mayStart)
		if t.ActiveRuns > 0 && slices.ContainsFunc(t.instances, t.exclusive) {
			b.load(RunsIn{t.JobID, OpenPhases})
		}
	}
}

// loadRerunParts loads the shards and steps of the queued runs that have had some.
func (b *batch) loadRerunParts(turns []*turn) {
	for _, t := range turns {
		for _, r := range t.runs {
			if r.Phase == Queued && r.Shards > 0 && t.mayStart > 0 && !t.postponed {
				b.load(Parts{JobID: r.JobID, RunID: r.ID})
			}
		}
	}
}

// serve assigns the job's rows that have a place, and then starts its queued runs in order.
func (b *batch) serve(t *turn) {
	for _, r := range t.runs {
		if r.Phase.In(OpenPhases) {
			t.occupy(r.Address)
		}
	}
	b.assignReady(t)
	for _, r := range t.inPhase(Queued) {
		if t.mayStart == 0 || !t.hasPlace() || t.ReadyRuns > 0 && !t.mayPass(r) {
			return
		}
		t.mayStart--
		started := b.start(t, r)
		if !started {
			return
		}
		b.assignReady(t)
	}
}

// start takes a run out of the queue, unless it has to wait.
func (b *batch) start(t *turn, r *run) (started bool) {
	p := t.plan
	switch {
	case r.Shards == 0 && p.perInstance() && p.Overlap == job.OverlapReplace && !p.sharded() && !r.IsBackfill:
		return b.replaceOnInstance(t, r)
	case r.Shards == 0 && !p.isWorkflow() && (!p.sharded() || r.Number > 1): // a rerun keeps its shape
		return b.assign(t, r)
	case b.addedRows > 2*RowsPerBatch:
		return false
	case r.Shards > 0:
		b.startParts(r)
	case p.isWorkflow():
		b.addSteps(r)
		b.startParts(r)
	default:
		b.split(t, r)
	}
	return true
}

func (t *turn) occupy(address string) {
	if t.busy == nil {
		t.busy = map[string]bool{}
	}
	t.busy[AddressIdentity(address)] = true
}

func (b *batch) assignReady(t *turn) {
	if t.ReadyRuns > 0 {
		for _, r := range t.inPhase(Ready) {
			b.assign(t, r)
		}
	}
}

// assign gives a row's attempt to an instance. Once that is committed, the attempt counts as started.
func (b *batch) assign(t *turn, r *run) (assigned bool) {
	if t.plan.isWorkflow() {
		b.finishAs(r, job.Failed, "the job was changed into a workflow before this could start")
		return false
	}
	if b.allowance(t.executor) <= 0 {
		t.stall = ExecutorFull
		return false
	}
	instance := b.route(t, r)
	if instance == nil {
		t.stall = NoRoom
		return false
	}
	t.noteRoute(instance, r)
	t.started++
	b.assigned[instance]++
	if instance.Remote {
		b.wake(instance.NodeID)
	}

	r.State = job.Running
	r.clearResult()
	r.Via = instance.Via
	r.InstanceID = instance.ID
	r.Address = work.Clip(instance.Address, 255)
	r.NodeID = b.Node.ID
	r.AssignedVersion = b.Version
	r.AttemptAt = b.Now
	r.StartedAt = cmp.Or(r.StartedAt, b.Now)
	b.move(r, Running, t.plan.timeoutAt(b.Now))
	b.out.Assignments = append(b.out.Assignments, Assignment{t.plan, &r.root().Run, &r.Run, instance})
	return true
}

// noteStall leaves word for whichever node next has room.
func (b *batch) noteStall(t *turn) {
	t.unserved = t.stall == 0
	if t.stall == 0 {
		t.clearStall()
		return
	}
	// A job keeps its place in line while its whole executor is full, and otherwise lets others past.
	full := t.stall == ExecutorFull || t.stall == NoRoom && t.plan.HTTP == nil && !b.hasRoom(t.executor)
	if t.StalledOn == 0 || t.started > 0 || !full {
		t.StalledAt = b.Now
	}
	t.Stall = t.stall
	t.StalledOn = t.plan.ExecutorID
	if t.executor == nil {
		return
	}
	t.StalledOn = t.executor.ID
	if t.stall == NoRoom && (full || t.plan.HTTP != nil) {
		b.out.Crowded = append(b.out.Crowded, t.StalledOn)
	}
	if t.stall == NoInstance {
		b.askForHelp(t.executor)
	}
}

// askForHelp wakes the nodes that may reach an instance which this one cannot.
// Left to their next watch, a job whose results come here would run only once a second.
func (b *batch) askForHelp(x *Executor) {
	n := slices.IndexFunc(x.Instances, func(i *Instance) bool { return len(i.ReachedBy) > 0 })
	if n >= 0 {
		b.wake(x.Instances[n].ReachedBy...)
	}
}

// addStalledJobs offers the places that this batch has freed on a full executor
// to the jobs that have waited longest, so that one busy job cannot keep them all.
func (b *batch) addStalledJobs() {
	if !b.assigning || b.advance.Alone {
		return
	}
	var queries []Query
	for _, id := range slices.Sorted(maps.Keys(b.opened)) {
		limit := b.countStalledToTry(id)
		if limit > 0 {
			queries = append(queries, StalledJobs{id, min(limit, JobsPerBatch)})
		}
	}
	for _, q := range queries {
		stalled, _ := b.ask(q)
		b.addJobs(stalled.Jobs)
	}
}

func (b *batch) countStalledToTry(executorID int64) int {
	n := int(-b.opened[executorID])
	if n <= 0 {
		return 0
	}
	x := b.Fleet.Executor(executorID)
	switch {
	case x == nil:
		return 0
	case b.freesHandler(x):
		n += FewestStalled // not all of them wait for that handler
	case x.MaxRunning == 0 && !x.Crowded:
		return 0
	}
	for _, j := range b.jobList {
		if j.StalledOn == executorID { // the query finds it again
			n++
		}
	}
	return n
}
