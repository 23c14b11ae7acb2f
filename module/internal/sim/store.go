// Package sim runs the rules without a database, a clock or a goroutine. A [Node] applies them to a [Store] and
// a [Fleet] in memory, and checks the invariants at each commit. The same calls always have the same effects.
//
// The package's tests are the simulation, which runs real nodes on that store. It begins in sim_test.go.
package sim

import (
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

// Store has the tables that the rules read. Alerts and audit entries are never read, and so are not kept.
type Store struct {
	journal journal
	// snapshots says that the journal must outlast its transaction.
	snapshots     bool
	inTransaction bool

	definitions table[int64, Definition]
	calendars   table[string, timetable.Calendar]
	states      table[int64, rules.JobState]
	runs        table[int64, rules.Run]
	attempts    table[int64, rules.Attempt]
	backfills   table[int64, rules.Backfill]
	keys        table[string, rules.TriggerKey]
	messages    table[int64, rules.Message]

	// dueKeys is the unique key that gives a due time one run.
	dueKeys map[dueKey]bool
	// live has the rows that are not Done, by DueAt.
	live index[jobPhase]
	// history has each job's runs by scheduled time, and parts each run's shards or steps by number.
	history, parts index[int64]
	// openOnExecutor and openOnInstance have the rows with an open attempt.
	openOnExecutor, openOnInstance index[int64]
	// replacedBy has, under the id of an attempt, the one before it.
	replacedBy index[int64]
	// stalled has each executor's jobs by StalledAt.
	stalled index[int64]
	// runningBackfills has those of each job, and inbox its messages in the order in which they are read.
	runningBackfills, inbox index[int64]
	jobs                    index[jobList]
}

// Definition is a job's row in the jobs table, compiled.
type Definition struct {
	Plan      *rules.Plan
	Schedules []job.Schedule
}

type dueKey struct{ jobID, slot, scheduledAt int64 }

type jobPhase struct {
	jobID int64
	phase rules.Phase
}

// jobList names a list of jobs.
type jobList int

const (
	byWakeAt jobList = iota
	withMessages
)

// NewStore returns an empty store.
func NewStore() *Store {
	s := &Store{
		dueKeys: map[dueKey]bool{}, live: index[jobPhase]{}, history: index[int64]{}, parts: index[int64]{},
		openOnExecutor: index[int64]{}, openOnInstance: index[int64]{}, stalled: index[int64]{},
		replacedBy: index[int64]{}, runningBackfills: index[int64]{}, inbox: index[int64]{}, jobs: index[jobList]{},
	}
	s.definitions = newTable[int64, Definition](&s.journal, nil)
	s.calendars = newTable[string, timetable.Calendar](&s.journal, nil)
	s.states = newTable[int64](&s.journal, s.indexState)
	s.runs = newTable[int64](&s.journal, s.indexRun)
	s.attempts = newTable[int64](&s.journal, s.indexAttempt)
	s.backfills = newTable[int64](&s.journal, s.indexBackfill)
	s.keys = newTable[string, rules.TriggerKey](&s.journal, nil)
	s.messages = newTable[int64](&s.journal, s.indexMessage)
	return s
}

func (s *Store) indexState(j *rules.JobState, present bool) {
	s.jobs.set(byWakeAt, entry{j.WakeAt, j.JobID}, present)
	if j.StalledOn != 0 {
		s.stalled.set(j.StalledOn, entry{j.StalledAt, j.JobID}, present)
	}
}

func (s *Store) indexRun(r *rules.Run, present bool) {
	if present {
		s.dueKeys[dueKeyOf(r)] = true
	} else {
		delete(s.dueKeys, dueKeyOf(r))
	}
	if r.ParentID == 0 {
		s.history.set(r.JobID, entry{r.ScheduledAt, r.ID}, present)
	} else {
		s.parts.set(r.ParentID, entry{r.Shard, r.ID}, present)
	}
	if r.Phase != rules.Done {
		s.live.set(jobPhase{r.JobID, r.Phase}, entry{r.DueAt, r.ID}, present)
	}
	if r.Phase.In(rules.OpenPhases) {
		s.openOnExecutor.set(r.ExecutorID, entry{id: r.ID}, present)
		s.openOnInstance.set(r.InstanceID, entry{id: r.ID}, present)
	}
}

func dueKeyOf(r *rules.Run) dueKey { return dueKey{r.JobID, r.Slot, r.ScheduledAt} }

func (s *Store) indexAttempt(a *rules.Attempt, present bool) {
	s.replacedBy.set(a.NextID, entry{id: a.ID}, present)
}

func (s *Store) indexBackfill(f *rules.Backfill, present bool) {
	if f.State == job.Running {
		s.runningBackfills.set(f.JobID, entry{id: f.ID}, present)
	}
}

func (s *Store) indexMessage(m *rules.Message, present bool) {
	const kinds = 16 // more than there are, so that the kind orders only the messages of one instant
	s.inbox.set(m.JobID, entry{m.PostedAt*kinds + int64(m.Kind), m.ID}, present)
	s.jobs.set(withMessages, entry{id: m.JobID}, len(s.inbox[m.JobID]) > 0)
}

// State returns a job's state, or nil. Like every row that the store returns, it must not be changed.
func (s *Store) State(jobID int64) *rules.JobState { return s.states.rows[jobID] }

// Definition returns a job's definition, or nil.
func (s *Store) Definition(jobID int64) *Definition { return s.definitions.rows[jobID] }

// Run returns a run, a shard or a step, or nil.
func (s *Store) Run(id int64) *rules.Run { return s.runs.rows[id] }

// Attempt returns an attempt that a later one has replaced, or nil.
func (s *Store) Attempt(id int64) *rules.Attempt { return s.attempts.rows[id] }

// Calendar returns the one with that name, or nil. It has the form that compiling a schedule asks for.
func (s *Store) Calendar(name string) (*timetable.Calendar, error) {
	return s.calendars.rows[name], nil
}

// LiveIDs returns a job's rows in some phases, by phase and then by DueAt.
func (s *Store) LiveIDs(jobID int64, phases rules.Phases) (ids []int64) {
	for _, phase := range phases.List() {
		ids = append(ids, idsOf(s.live[jobPhase{jobID, phase}])...)
	}
	return ids
}

// Snapshot is a state of the store that it can go back to.
type Snapshot struct{ writes int }

// Snapshot returns the present state. From then on the store's memory grows with each write.
func (s *Store) Snapshot() Snapshot {
	s.snapshots = true
	return Snapshot{len(s.journal.writes)}
}

// RollBack forgets all that was committed after a snapshot, and so also the later snapshots.
func (s *Store) RollBack(to Snapshot) { s.journal.undoTo(to.writes) }

// transact keeps all of fn's writes, or none if it fails. It may be nested.
func (s *Store) transact(fn func() error) error {
	before, nested := len(s.journal.writes), s.inTransaction
	s.inTransaction = true
	err := fn()
	s.inTransaction = nested
	if err != nil {
		s.journal.undoTo(before)
	}
	if !s.snapshots && !nested {
		s.journal.forget(0)
	}
	return err
}
