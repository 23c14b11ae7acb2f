package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// One job's trouble is its own. A job that this node cannot read is left to other nodes, and one whose
// transactions fail is set aside and tried apart. Either way a batch only stores how its attempts have ended.

// These are milliseconds.
const (
	// asideFor is how long such a job rests between tries.
	asideFor = 1000
	// headStart is how long a node that lately could not read a job leaves unreadable ones to the others. It exceeds a pulse.
	headStart = 300
)

const (
	stepReadJob = "read a job"
	stepRunJob  = "store a job's work"
)

var (
	errSetAside = errors.New("it is set aside, since its work cannot be stored; the overview says why")
	errDamaged  = errors.New("the stored state of its schedules is damaged; pause and resume the job to start them again")
)

func (p *plan) withFault(fault error) *plan {
	faulty := *p
	faulty.fault = fault
	return &faulty
}

func (p *plan) unavailable() error {
	if errors.Is(p.fault, errSetAside) {
		return job.Errorf(job.ErrUnavailable, "job %s cannot be used: %v", p.ref, p.fault)
	}
	return job.Errorf(job.ErrUnavailable, "this node cannot read job %s: %v", p.ref, p.fault)
}

// inspect reads the cursors of a job that the batch has just locked, and gives its plan a fault if the batch must leave it alone.
func (b *Batch) inspect(j *jobState) {
	j.cursors = parseCursors(j.Cursors)
	var fault error
	if x := b.fleet.Executor(j.plan.executorID); x != nil {
		fault = x.fault
	}
	if len(j.cursors) != len(j.plan.tables) {
		fault = errDamaged
		j.cursors = make([]cursor, len(j.plan.tables))
	}
	if j.Halt&store.Deleted != 0 {
		fault = nil
	}
	if j.Stall == store.SetAside && !b.trying && !b.editing {
		fault = errSetAside
	}
	if fault != nil && j.plan.fault == nil {
		j.plan = j.plan.withFault(fault)
	}
	if j.plan.fault == nil && j.Stall >= store.Unreadable {
		j.Stall = 0
	}
}

// mend starts damaged schedules again, and records the due times since the last that is accounted for.
func (b *Batch) mend(j *jobState) {
	if !errors.Is(j.plan.fault, errDamaged) {
		return
	}
	j.plan, j.Stall = j.plan.withFault(nil), 0
	since := cmp.Or(j.FiredAt, b.now)
	for i, t := range j.plan.tables {
		j.cursors[i].due = t.Resume(0, since)
		b.skipOverdue(j, t, &j.cursors[i], "the stored state of its schedule was damaged")
	}
}

// leaveAside is conclude for a job that has a fault.
func (b *Batch) leaveAside(j *jobState) {
	if len(parseCursors(j.Cursors)) == len(j.cursors) { // a restore may have moved them
		j.Cursors = formatCursors(j.cursors)
	}
	j.StalledOn, j.Stall = 0, store.SetAside
	if !errors.Is(j.plan.fault, errSetAside) {
		j.Stall = store.Unreadable
		b.engine.metUnreadableAt.Store(b.now)
		b.engine.note(stepKey{stepReadJob, j.plan.ref}, 0, j.plan.fault)
	}
	switch {
	case j.Stall != j.was.Stall:
		j.WakeAt = min(j.WakeAt, b.now)
	case b.claiming:
		j.WakeAt = b.now + asideFor
	}
}

func (b *Batch) noteRecovery(j *jobState) {
	if j.was == nil || j.was.Stall < store.Unreadable {
		return
	}
	e, ref := b.engine, j.plan.ref
	b.OnCommit(func() {
		e.note(stepKey{stepReadJob, ref}, 0, nil)
		e.note(stepKey{stepRunJob, ref}, 0, nil)
	})
}

// unreadableBy returns by when an unreadable job must have been due for this node to claim it.
func (b *Batch) unreadableBy() int64 {
	if b.now-b.engine.metUnreadableAt.Load() < time.Minute.Milliseconds() {
		return b.now - headStart
	}
	return b.now
}
