package rules

import (
	"cmp"
	"errors"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// One job's trouble is its own. A job that this node cannot read is left to other nodes, and one whose
// transactions fail is set aside and tried apart. Either way a batch only stores how its attempts have ended.

// AsideFor is how long such a job rests between tries.
const AsideFor = time.Second

var (
	errSetAside = errors.New("it is set aside, since its work cannot be stored; the overview says why")
	errDamaged  = errors.New("the stored state of its schedules is damaged; pause and resume the job to start them again")
)

// Job is a job as it is stored.
type Job struct {
	State *JobState
	// Plan has a Fault if the rules leave the job alone.
	Plan *Plan
	// LostFiringAt is when the node last fired the job, if State does not show that.
	LostFiringAt int64

	cursors []cursor
	isNew   bool
}

// UnstoredJob returns a job that is about to be defined.
func UnstoredJob(id int64) *Job {
	state := &JobState{ID: id, JobID: id, PartitionNo: PartitionOf(id), TimerAt: Never}
	return &Job{State: state, Plan: &Plan{Definition: &job.Definition{}}, isNew: true}
}

// StoredJob checks a stored job. The plan is nil if the definition is missing, and executorFault
// says why the node cannot read the job's executor. A job that is set aside stays so, unless retry is set.
func StoredJob(state *JobState, plan *Plan, executorFault error, retry bool) *Job {
	if plan == nil {
		plan = &Plan{Definition: &job.Definition{}, Fault: errors.New("it has a state and no definition")}
	}
	j := &Job{State: state, Plan: plan, cursors: parseCursors(state.Cursors)}
	fault := executorFault
	if len(j.cursors) != len(plan.Tables) {
		fault = errDamaged
		j.cursors = make([]cursor, len(plan.Tables))
	}
	if state.IsDeleted() {
		fault = nil
	}
	if state.Stall == SetAside && !retry {
		fault = errSetAside
	}
	if fault != nil && plan.Fault == nil {
		j.Plan = plan.withFault(fault)
	}
	return j
}

func (p *Plan) withFault(fault error) *Plan {
	faulty := *p
	faulty.Fault = fault
	return &faulty
}

func (p *Plan) unavailable() error {
	if errors.Is(p.Fault, errSetAside) {
		return ErrSetAside(p.Ref)
	}
	return job.Errorf(job.ErrUnavailable, "this node cannot read job %s: %v", p.Ref, p.Fault)
}

// ErrSetAside is the error for a request to a job that is set aside.
func ErrSetAside(ref job.Ref) error {
	return job.Errorf(job.ErrUnavailable, "job %s cannot be used: %v", ref, errSetAside)
}

// SetJobAside is for a job whose batches fail even when it is alone in them.
type SetJobAside struct{}

func (SetJobAside) applyTo(_ *batch, j *batchJob) error {
	j.plan = j.plan.withFault(errSetAside)
	return nil
}

// Recovered reports whether a job that had a fault has none now.
func (c JobChange) Recovered() bool {
	return c.Plan.Fault == nil && c.Was != nil && c.Was.Stall.isFault()
}

// repairCursors starts damaged schedules again, and records the due times since the last that is accounted for.
func (b *batch) repairCursors(j *batchJob) {
	if !errors.Is(j.plan.Fault, errDamaged) {
		return
	}
	j.plan = j.plan.withFault(nil)
	j.Stall = 0
	since := cmp.Or(j.FiredAt, b.Now)
	for i, t := range j.plan.Tables {
		j.cursors[i].due = t.Resume(0, since)
		b.skipOverdue(j, t, &j.cursors[i], damagedReason)
	}
}

// leaveAside is setWakeAt for a job that has a fault.
func (b *batch) leaveAside(j *batchJob) {
	if len(parseCursors(j.Cursors)) == len(j.cursors) { // a restore may have moved them
		j.Cursors = formatCursors(j.cursors)
	}
	j.StalledOn = 0
	j.Stall = Unreadable
	if errors.Is(j.plan.Fault, errSetAside) {
		j.Stall = SetAside
	}
	switch {
	case j.Stall != j.was.Stall:
		j.WakeAt = min(j.WakeAt, b.Now)
	case b.advance.Claimed:
		j.WakeAt = b.Now + AsideFor.Milliseconds()
	}
}
