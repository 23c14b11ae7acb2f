package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/delivery"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// Batch is one transaction on some jobs. It changes copies of their rows in
// memory, and writes the differences at the end, in a few multi-row statements.
// Until then the database shows the rows as they were, so every load keeps the
// copy that it already has.
type Batch struct {
	reader
	now   int64
	stamp int64
	fleet *Fleet
	// nodeID is zero if this batch may not fire or assign, and must leave that to another.
	nodeID  int64
	editing bool
	// claiming says that it took its gates because they were due.
	claiming bool
	// alone batches take no other gates than their own, and trying ones work on jobs that are set aside.
	alone, trying bool
	// losses counts the earlier tries that lost to another transaction.
	losses int

	jobs     map[int64]*jobState
	locked   []*jobState
	runs     map[int64]*run
	added    int
	replaced []*store.Attempt
	audit    []*store.Audit
	posted   []*store.Message
	raised   map[alertKey]*store.Raised
	// passed are the steps that have ended, and whose successors have not heard yet.
	passed []*run
	// filled are the runs of backfills that have ended, and are not counted yet.
	filled    []*run
	backfills map[int64]*backfill
	// stepJobs are the jobs of the held workflows' steps, as read without their locks. One that is gone is nil.
	stepJobs map[int64]*jobState
	// missingIDs counts the ids that the node's block lacked. The batch is then run again.
	missingIDs int64
	// opened is the change in each executor's number of open attempts, and counted that number before.
	opened, counted map[int64]int64

	// What follows the commit.
	parcels map[delivery.Port][]delivery.Parcel
	nudges  []int64
	after   []func()
}

// jobState is a job whose gate the batch holds.
type jobState struct {
	store.Gate
	// was is nil for a new job.
	was     *store.Gate
	plan    *plan
	cursors []cursor
	runs    []*run
	// unserved says that there may be work to start which this batch has not looked at.
	unserved bool
	// allLoaded says that runs has every live row of the job.
	allLoaded bool
	// duesLoaded says that it has the oldest due times that wait.
	duesLoaded bool
}

// run is a row of the runs table in a batch.
type run struct {
	store.Run
	// was is nil for a new row.
	was    *store.Run
	job    *jobState
	parent *run
}

// whole returns the run that the row is, or is a part of.
func (r *run) whole() *run { return cmp.Or(r.parent, r) }

// hold takes locked gates into the batch.
func (b *Batch) hold(gates []*store.Gate, err error) error {
	if err != nil {
		return err
	}
	b.now = b.engine.Now() // the locks may have taken a while
	gates = slices.DeleteFunc(gates, func(g *store.Gate) bool { return b.jobs[g.JobID] != nil })
	plans, err := b.plansOf(gates, !b.editing)
	if err != nil {
		return err
	}
	for _, gate := range gates {
		j := &jobState{Gate: *gate, was: gate, plan: plans[gate.JobID], unserved: true}
		if j.plan == nil {
			j.plan = &plan{Definition: &job.Definition{}, fault: errors.New("its gate has no job")}
		}
		b.inspect(j)
		b.jobs[j.JobID], b.locked = j, append(b.locked, j)
	}
	return nil
}

func (b *Batch) lock(jobIDs ...int64) error {
	jobIDs = slices.DeleteFunc(slices.Clone(jobIDs), func(id int64) bool { return b.jobs[id] != nil })
	if b.losses > 0 {
		if err := b.Seize(jobIDs); err != nil {
			return err
		}
	}
	return b.hold(b.LockGates(jobIDs))
}

// load takes rows of the held jobs into the batch, each shard with its run.
func (b *Batch) load(ids []int64, err error) error {
	if err != nil {
		return err
	}
	ids = slices.DeleteFunc(ids, func(id int64) bool { return b.runs[id] != nil })
	if len(ids) == 0 {
		return nil
	}
	known, ids := b.engine.memory.recall(ids, b.jobs)
	stored, err := b.Runs(ids)
	var shards []*run
	var parents []int64
	for _, row := range append(known, stored...) {
		j := b.jobs[row.JobID]
		if j == nil || b.runs[row.ID] != nil {
			continue
		}
		r := &run{Run: *row, was: row, job: j}
		b.runs[r.ID], j.runs = r, append(j.runs, r)
		if r.ParentID != 0 {
			shards, parents = append(shards, r), append(parents, r.ParentID)
		}
	}
	err = b.load(parents, err)
	for _, r := range shards {
		r.parent = b.runs[r.ParentID]
	}
	return err
}

func (b *Batch) newID() int64 {
	if id := b.engine.ids.take(); id != 0 {
		return id
	}
	b.missingIDs++
	return -b.missingIDs
}

// add makes a row that is in no phase yet.
func (b *Batch) add(j *jobState, row store.Run) *run {
	if row.ID == 0 {
		row.ID = b.newID()
	}
	row.JobID, row.ExecutorID, row.Slot = j.JobID, j.plan.executorID, cmp.Or(row.Slot, row.ID)
	r := &run{Run: row, job: j}
	b.runs[r.ID], j.runs = r, append(j.runs, r)
	b.added++
	if r.ParentID == 0 {
		if j.Kept++; j.Kept == 1 || r.ScheduledAt < j.OldestAt {
			j.OldestAt = r.ScheduledAt
		}
	}
	return r
}

// move is the only way into a phase, and keeps the gate's counts true.
func (b *Batch) move(r *run, phase store.Phase, dueAt int64) {
	b.count(r, -1)
	r.Phase, r.DueAt = phase, dueAt
	b.count(r, +1)
	if timed(phase) {
		r.job.TimerAt = min(r.job.TimerAt, dueAt)
	}
}

func (b *Batch) count(r *run, n int64) {
	if r.Yields && r.Phase != store.Done {
		r.job.Filling += n
	}
	switch r.Phase {
	case store.Done:
		return
	case store.Deferred:
		r.job.DeferredRuns += n
		return
	case store.Queued:
		if r.job.Queued += n; r.Yields {
			r.job.FillingQueued += n
		}
		if r.isDueTime() {
			r.job.QueuedDues += n
		}
		return
	case store.Ready:
		r.job.Ready += n
	case store.Running, store.Stopping:
		b.opened[r.ExecutorID] += n
	}
	if r.ParentID == 0 {
		r.job.Holding += n
	}
}

func timed(phase store.Phase) bool { return phase >= store.Deferred }

// inPhase returns the job's rows that the batch has in a phase, in their order of service.
func (j *jobState) inPhase(phase store.Phase) (rows []*run) {
	for _, r := range j.runs {
		if r.Phase == phase {
			rows = append(rows, r)
		}
	}
	slices.SortFunc(rows, func(a, b *run) int { return cmp.Or(cmp.Compare(a.DueAt, b.DueAt), cmp.Compare(a.ID, b.ID)) })
	return rows
}

func (j *jobState) hasPlace() bool { return j.Holding < j.plan.places() }

// hasWork reports whether only an instance is needed for something to start.
func (j *jobState) hasWork() bool { return j.Ready > 0 || j.Queued > 0 && j.hasPlace() }

// conclude works out when the job next needs a node.
func (b *Batch) conclude(j *jobState) {
	if j.Holding+j.DeferredRuns == 0 {
		j.TimerAt = store.Never
	}
	if j.plan.fault != nil {
		b.leaveAside(j)
		return
	}
	b.noteRecovery(j)
	if j.Holding+j.Queued == 0 { // a node that could not read the job may have cancelled a fixed delay's run
		for _, t := range j.plan.tables {
			b.rearm(j, t.Slot)
		}
	}
	if j.Queued+j.Ready == 0 {
		j.DeadlineAt, j.NoInstanceSince = 0, 0
	}
	j.Cursors = formatCursors(j.cursors)
	j.WakeAt = min(j.TimerAt, cmp.Or(j.DeadlineAt, store.Never), j.nextFiring(), b.nextAlarm(j))
	switch {
	case !j.hasWork():
		j.StalledOn, j.StalledAt, j.Stall = 0, 0, 0
	case j.unserved:
		j.WakeAt = min(j.WakeAt, b.now)
	}
}

// write stores the batch's changes. The gates go first: their update is what
// detects a rival on a database that ignores locking reads.
func (b *Batch) write() error {
	if err := b.followUp(); err != nil {
		return err
	}
	if b.missingIDs > 0 {
		return errOutOfIDs
	}
	var addedGates []*store.Gate
	var changedGates []store.Edit[store.Gate]
	addedRuns := make([]*store.Run, 0, b.added)
	var changedRuns []store.Edit[store.Run]
	for _, j := range b.locked {
		b.conclude(j)
		touched := false
		for _, r := range j.runs {
			switch r.Index(); {
			case r.was == nil:
				addedRuns, touched = append(addedRuns, &r.Run), true
			case r.Run != *r.was:
				changedRuns, touched = append(changedRuns, store.Edit[store.Run]{Was: r.was, Now: &r.Run}), true
			}
		}
		switch {
		case j.was == nil:
			j.Stamp, addedGates = b.stamp, append(addedGates, &j.Gate)
		case touched || j.Gate != *j.was:
			j.Stamp, changedGates = b.stamp, append(changedGates, store.Edit[store.Gate]{Was: j.was, Now: &j.Gate})
		}
	}
	if err := b.WriteGates(addedGates, changedGates); err != nil {
		return err
	}
	if err := b.WriteRuns(addedRuns, changedRuns, b.replaced); err != nil {
		return err
	}
	if err := b.writeBackfills(); err != nil {
		return err
	}
	if err := b.Post(b.posted...); err != nil {
		return err
	}
	if err := b.Conn.Raise(slices.Collect(maps.Values(b.raised))...); err != nil {
		return err
	}
	b.engine.memory.remember(b)
	return b.AddAudit(b.audit)
}

// followUp does what the end of a step or of a backfilled run calls for. That takes reading, so it is done for all at once.
func (b *Batch) followUp() error {
	if err := b.passOn(); err != nil {
		return err
	}
	return b.topUp()
}

// OnCommit has fn called once the batch is committed.
func (b *Batch) OnCommit(fn func()) { b.after = append(b.after, fn) }

// Audit has an entry committed with the batch.
func (b *Batch) Audit(entry store.Audit) { b.auditFor(b.engine.AuditAge, entry) }

func (b *Batch) auditFor(age time.Duration, entry store.Audit) {
	entry.DoneAt, entry.ExpiresAt = b.now, b.now+age.Milliseconds()
	b.audit = append(b.audit, &entry)
}

// record stores due times that will not run, as one row with a count, and returns its id.
func (b *Batch) record(j *jobState, slot, firstDue, dues int64, state job.State, reason string) int64 {
	return b.add(j, store.Run{
		Slot: slot, ScheduledAt: firstDue, Cause: job.CauseSchedule, State: state, Dues: dues, Result: reason, EndedAt: b.now,
	}).ID
}
