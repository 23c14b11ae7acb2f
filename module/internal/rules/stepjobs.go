package rules

import (
	"slices"

	"github.com/belfryhq/belfry/module/job"
)

// The late rule, a pause and start_within reach only runs that have not started.
// So a workflow's run stays in its own queue while it could only wait for a step's instance.

// stepWithoutInstance returns the plan of the job for whose instance a workflow's next run must wait, or nil.
func (b *batch) stepWithoutInstance(j *batchJob) *Plan {
	if !j.plan.isWorkflow() || j.QueuedDueTimes == 0 && j.plan.StartWithin == 0 {
		return nil
	}
	var needed []*batchJob
	if j.hasWork() {
		needed = b.jobsOfSteps(j, func(s job.Step) bool { return len(s.After) == 0 })
	}
	if j.ActiveRuns > 0 { // an earlier run may be stuck at any step
		all := b.jobsOfSteps(j, func(job.Step) bool { return true })
		needed = append(needed, slices.DeleteFunc(all, func(s *batchJob) bool { return s.NoInstanceSince == 0 })...)
	}
	for _, s := range needed {
		if b.lacksInstanceFor(s.plan) {
			return s.plan
		}
	}
	return nil
}

// jobsOfSteps returns the jobs of a workflow's chosen steps, and of those of the workflows among them.
// It leaves out jobs that would refuse the step, since that ends it at once.
func (b *batch) jobsOfSteps(workflow *batchJob, chosen func(job.Step) bool) []*batchJob {
	found := []*batchJob{workflow}
	seen := map[int64]bool{}
	for n := 0; n < len(found); n++ {
		p := found[n].plan
		for i, id := range p.stepJobs {
			if seen[id] || !chosen(p.Steps[i]) {
				continue
			}
			seen[id] = true
			s := b.otherJob(id)
			if s != nil && s.refuses(job.CauseStep) == nil {
				found = append(found, s)
			}
		}
	}
	return found[1:]
}

// otherJob returns a copy of a job as it is stored, or nil.
func (b *batch) otherJob(id int64) *batchJob {
	found, _ := b.ask(OtherJob{id})
	if len(found.Jobs) == 0 {
		return nil
	}
	return &batchJob{JobState: *found.Jobs[0].State, plan: found.Jobs[0].Plan}
}
