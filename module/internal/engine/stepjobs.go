package engine

import (
	"slices"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// The late rule, a pause and start_within reach only runs that have not started.
// So a workflow's run stays in its own queue while it could only wait for a step's instance.

// stepWithoutInstance returns the job for whose instance the workflow's next run must wait, or nil.
func (b *Batch) stepWithoutInstance(j *jobState) (*jobState, error) {
	if j.QueuedDues == 0 && j.plan.StartWithin == 0 {
		return nil, nil
	}
	if err := b.readStepJobs(j); err != nil {
		return nil, err
	}
	var needed []*jobState
	if j.hasWork() {
		needed = b.jobsOfSteps(j, func(s job.Step) bool { return len(s.After) == 0 })
	}
	if j.Holding > 0 { // an earlier run may be stuck at any step
		all := b.jobsOfSteps(j, func(job.Step) bool { return true })
		needed = append(needed, slices.DeleteFunc(all, func(s *jobState) bool { return s.NoInstanceSince == 0 })...)
	}
	for _, s := range needed {
		if s.plan.needsInstance() && b.countInstances(s, 1) == 0 {
			return s, nil
		}
	}
	return nil, nil
}

// jobsOfSteps returns the jobs of a workflow's chosen steps, and of those of the workflows among them.
// It leaves out jobs that would refuse the step, since that ends it at once.
func (b *Batch) jobsOfSteps(workflow *jobState, chosen func(job.Step) bool) []*jobState {
	found, seen := []*jobState{workflow}, map[int64]bool{}
	for n := 0; n < len(found); n++ {
		p := found[n].plan
		for i, id := range p.stepJobs {
			if s := b.stepJobs[id]; chosen(p.Steps[i]) && !seen[id] && s.refuses(job.CauseStep) == nil {
				seen[id] = true
				found = append(found, s)
			}
		}
	}
	return found[1:]
}

// readStepJobs reads the jobs of a workflow's steps at every depth, without their locks. To save queries it does so for all held workflows.
func (b *Batch) readStepJobs(workflow *jobState) error {
	if len(b.unreadStepJobs(workflow)) == 0 {
		return nil
	}
	for ids := b.unreadStepJobs(b.locked...); len(ids) > 0; {
		gates, err := b.Gates(ids)
		if err != nil {
			return err
		}
		plans, err := b.plansOf(gates, false)
		if err != nil {
			return err
		}
		for _, id := range ids {
			b.stepJobs[id] = nil // unless it is found
		}
		gates = slices.DeleteFunc(gates, func(g *store.Gate) bool { return plans[g.JobID] == nil })
		read := make([]*jobState, len(gates))
		for i, gate := range gates {
			read[i] = &jobState{Gate: *gate, plan: plans[gate.JobID]}
			b.stepJobs[gate.JobID] = read[i]
		}
		ids = b.unreadStepJobs(read...)
	}
	return nil
}

func (b *Batch) unreadStepJobs(jobs ...*jobState) (ids []int64) {
	for _, j := range jobs {
		for _, id := range j.plan.stepJobs {
			if _, read := b.stepJobs[id]; !read {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
