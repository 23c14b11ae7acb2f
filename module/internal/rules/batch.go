package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// RowsPerBatch is about where a batch stops making or loading rows, and leaves the rest to the next.
const RowsPerBatch = 2000

// batch is one call of Apply. It changes copies of the stored rows.
type batch struct {
	*Input
	out Output
	// err refuses the events, for a cause that is found after they have been applied.
	err error

	advance Advance
	// assigning says that attempts may be assigned.
	assigning bool

	jobs map[int64]*batchJob
	// jobList has the jobs in the order in which they came.
	jobList   []*batchJob
	runs      map[int64]*run
	backfills map[int64]*backfill
	// keys has the idempotency keys that the batch has made.
	keys   map[string]*TriggerKey
	alerts map[alertKey]*Alert

	// endedSteps and endedBackfillRuns wait for followUp.
	endedSteps, endedBackfillRuns []*run
	// opened is the change in each executor's number of open attempts.
	opened map[int64]int64
	// assigned counts the attempts that each instance has been given.
	assigned map[*Instance]int

	// These count what the batch has used up.
	usedIDs, addedRows, draws int
	checkedRows, deletedRows  int64

	// misses counts the queries that had no answer, and needed has each of them once.
	misses int
	needed map[Query]bool
	// loaded has the queries whose rows the batch has taken.
	loaded map[Query]bool
}

// batchJob is a job that the batch may change.
type batchJob struct {
	JobState
	// was is nil for a new job.
	was          *JobState
	plan         *Plan
	cursors      []cursor
	lostFiringAt int64
	runs         []*run
	// unserved says that there may be work to start which this batch has not looked at.
	unserved bool
}

// run is a run, a shard or a step that the batch may change.
type run struct {
	Run
	// was is nil for a new row.
	was    *Run
	job    *batchJob
	parent *run
}

// root returns the run that the row is, or is a part of.
func (r *run) root() *run { return cmp.Or(r.parent, r) }

func newBatch(in *Input) *batch {
	b := &batch{
		Input:     in,
		jobs:      make(map[int64]*batchJob, len(in.Jobs)),
		runs:      map[int64]*run{},
		backfills: map[int64]*backfill{},
		keys:      map[string]*TriggerKey{},
		alerts:    map[alertKey]*Alert{},
		opened:    map[int64]int64{},
		assigned:  map[*Instance]int{},
		needed:    map[Query]bool{},
		loaded:    map[Query]bool{},
	}
	b.addJobs(in.Jobs)
	return b
}

func (b *batch) addJobs(jobs []*Job) {
	for _, stored := range jobs {
		if b.jobs[stored.State.JobID] != nil {
			continue
		}
		j := &batchJob{
			JobState: *stored.State, was: stored.State, plan: stored.Plan,
			cursors: slices.Clone(stored.cursors), lostFiringAt: stored.LostFiringAt, unserved: true,
		}
		if j.plan.Fault == nil && j.Stall.isFault() {
			j.Stall = 0
		}
		if stored.isNew {
			j.was = nil
		}
		b.jobs[j.JobID] = j
		b.jobList = append(b.jobList, j)
	}
}

func (b *batch) track(r *run) {
	b.runs[r.ID] = r
	r.job.runs = append(r.job.runs, r)
}

func (b *batch) newID() int64 {
	b.usedIDs++
	return b.NewID(b.usedIDs - 1)
}

// add makes a row, which the caller must move into its first phase.
func (b *batch) add(j *batchJob, row Run) *run {
	if row.ID == 0 {
		row.ID = b.newID()
	}
	row.JobID = j.JobID
	row.ExecutorID = j.plan.ExecutorID
	row.Slot = cmp.Or(row.Slot, row.ID)
	row.Phase = unborn
	r := &run{Run: row, job: j}
	b.track(r)
	b.addedRows++
	if r.ParentID != 0 {
		return r
	}
	j.StoredRuns++
	if j.StoredRuns == 1 || r.ScheduledAt < j.OldestAt {
		j.OldestAt = r.ScheduledAt
	}
	return r
}

// move is the only way into a phase, and keeps the job's counts true.
func (b *batch) move(r *run, phase Phase, dueAt int64) {
	if !r.Phase.leadsTo(phase) {
		b.fail(fmt.Errorf("run %d cannot go from %s to %s", r.ID, r.Phase, phase))
	}
	b.count(r, -1)
	r.Phase = phase
	r.DueAt = dueAt
	b.count(r, +1)
	if phase.In(TimedPhases) {
		r.job.TimerAt = min(r.job.TimerAt, dueAt)
	}
}

func (b *batch) fail(err error) { b.err = cmp.Or(b.err, err) }

func (b *batch) count(r *run, n int64) {
	r.job.Count(&r.Run, n)
	if r.Phase.In(OpenPhases) {
		b.opened[r.ExecutorID] += n
	}
}

// inPhase returns the job's loaded rows in a phase, in their order of service.
func (j *batchJob) inPhase(phase Phase) (rows []*run) {
	for _, r := range j.runs {
		if r.Phase == phase {
			rows = append(rows, r)
		}
	}
	slices.SortFunc(rows, func(a, b *run) int { return cmp.Or(cmp.Compare(a.DueAt, b.DueAt), cmp.Compare(a.ID, b.ID)) })
	return rows
}

func (j *batchJob) hasPlace() bool { return j.ActiveRuns < j.plan.places() }

// hasWork reports whether only an instance is needed for something to start.
func (j *batchJob) hasWork() bool {
	return !j.IsDeleted() && (j.ReadyRuns > 0 || j.QueuedRuns > 0 && j.hasPlace())
}

// followUp does what the end of a step or of a backfilled run calls for. That needs other rows, so it is done for all at once.
func (b *batch) followUp() { b.inTurn(b.continueWorkflows, b.continueBackfills) }

func (b *batch) audit(age time.Duration, entry Audit) {
	entry.DoneAt = b.Now
	entry.ExpiresAt = b.Now + age.Milliseconds()
	b.out.Audit = append(b.out.Audit, &entry)
}

func (b *batch) warn(j *batchJob, w Warning) {
	w.Job = j.plan.Ref
	b.out.Warnings = append(b.out.Warnings, w)
}

func (b *batch) wake(nodeIDs ...int64) { b.out.WakeNodes = append(b.out.WakeNodes, nodeIDs...) }

// record stores due times that will not run, as one row with a count, and returns its id.
func (b *batch) record(j *batchJob, slot, first, count int64, state job.State, reason Reason) int64 {
	r := b.add(j, Run{Slot: slot, ScheduledAt: first, Cause: job.CauseSchedule, State: state, DueTimes: count, EndedAt: b.Now})
	r.setReason(reason)
	b.move(r, Done, 0)
	return r.ID
}

// setWakeAt works out when the job next needs a node.
func (b *batch) setWakeAt(j *batchJob) {
	if !j.mayHaveTimers() {
		j.TimerAt = Never
	}
	if j.plan.Fault != nil {
		b.leaveAside(j)
		return
	}
	if j.AdmittedRuns() == 0 { // a node that could not read the job may have cancelled a fixed delay's run
		for _, t := range j.plan.Tables {
			b.startDelay(j, t.Slot)
		}
	}
	if j.QueuedRuns+j.ReadyRuns == 0 && !j.IsDeleted() {
		j.DeadlineAt = 0
		j.NoInstanceSince = 0
	}
	b.setAlertTimers(j)
	_, firesAt := j.nextFiring()
	j.Cursors = formatCursors(j.cursors)
	j.WakeAt = min(j.TimerAt, cmp.Or(j.DeadlineAt, Never), firesAt, j.nextAlertAt())
	if !j.hasWork() {
		j.clearStall()
	} else if j.unserved {
		j.WakeAt = min(j.WakeAt, b.Now)
	}
}

func (b *batch) output() *Output {
	for _, f := range b.out.Backfills {
		if f.Differs() {
			b.jobs[f.Now.JobID].Version = b.Version
		}
	}
	b.out.Jobs = make([]JobChange, len(b.jobList))
	for n, j := range b.jobList {
		b.setWakeAt(j)
		change := JobChange{Change[JobState]{j.was, &j.JobState}, j.plan, make([]Change[Run], len(j.runs))}
		for i, r := range j.runs {
			change.Runs[i] = Change[Run]{r.was, &r.Run}
		}
		if change.Differs() || slices.ContainsFunc(change.Runs, Change[Run].Differs) {
			j.Version = b.Version
		}
		b.out.Jobs[n] = change
	}
	return &b.out
}
