package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/job"
)

// Step is the definition in a step's row. So a run keeps the graph that
// it started with, and the end of a step reads only that step's neighbours.
type Step struct {
	job.Step
	JobID int64 `json:"job_id"`
	// Before and Next are the rows that it waits for, and those that wait for it.
	Before []int64 `json:"before,omitempty"`
	Next   []int64 `json:"next,omitempty"`
	// Uses has the rows whose results its parameters hold, by the keys of their names.
	Uses map[string]int64 `json:"uses,omitempty"`
}

// StepOf reads a step's row.
func StepOf(row *Run) (step Step) {
	_ = json.Unmarshal([]byte(row.Step), &step) // we wrote it; a damaged one names no job, and so fails
	return step
}

// StepName returns a step's name, which defaults to its job's. The workflow has been checked.
func StepName(s job.Step) string {
	ref, _ := job.Ref{}.Resolve(s.Job)
	return cmp.Or(s.Name, ref.Job)
}

// addSteps gives a workflow's run a row for each step.
func (b *batch) addSteps(r *run) {
	p := r.job.plan
	rows := make([]*run, len(p.Steps))
	for n := range rows {
		rows[n] = b.addPart(r, Run{Shard: int64(n)})
	}
	for n, step := range p.linkSteps(rows) {
		text, _ := json.Marshal(step) // only text and numbers
		rows[n].Step = string(text)
	}
	r.IsWorkflow = true
	r.AttemptID = 0
	r.Shards = int64(len(rows))
}

// linkSteps returns the workflow's steps, with their references to each other resolved to the given rows.
func (p *Plan) linkSteps(rows []*run) []Step {
	steps := make([]Step, len(p.Steps))
	index := map[string]int{}
	for n, s := range p.Steps {
		ref, _ := p.Ref.Resolve(s.Job)
		s.Name = StepName(s)
		s.Job = ref.String()
		steps[n] = Step{Step: s, JobID: p.stepJobs[n], Uses: map[string]int64{}}
		index[canonical.Key(s.Name)] = n
	}
	for n := range steps {
		s := &steps[n]
		for _, name := range s.After {
			earlier := index[canonical.Key(name)]
			s.Before = append(s.Before, rows[earlier].ID)
			steps[earlier].Next = append(steps[earlier].Next, rows[n].ID)
		}
		used, _ := StepsUsed(*cmp.Or(s.Params, new("")))
		for _, name := range used {
			s.Uses[canonical.Key(name)] = rows[index[canonical.Key(name)]].ID
		}
	}
	return steps
}

// openSteps has steps wait for those before them that are among them, and starts the others. All of the run's steps are loaded.
func (b *batch) openSteps(workflow *run, steps []*run) {
	for _, s := range steps {
		s.askAgain(workflow.Redo)
		s.State = job.Waiting
		s.AfterFailure = false
		s.clearResult()
		s.StartedAt = 0
		s.EndedAt = 0
		b.move(s, Joining, Never)
	}
	counted := map[*run]bool{}
	for _, s := range workflow.job.runs {
		if s.parent == workflow {
			b.countWaits(s, counted)
		}
	}
	for _, s := range steps {
		if s.WaitsFor == 0 {
			b.decideStep(s)
		}
	}
}

// countWaits counts the steps that one waits for. A step that a rerun keeps waits too, to keep the order of those before and after it.
func (b *batch) countWaits(s *run, counted map[*run]bool) {
	if counted[s] {
		return
	}
	counted[s] = true
	s.WaitsFor = 0
	for _, id := range StepOf(&s.Run).Before {
		earlier := b.runs[id]
		b.countWaits(earlier, counted)
		if earlier.Phase != Done || earlier.WaitsFor > 0 {
			s.WaitsFor++
		}
	}
}

// continueWorkflows lets the steps after those that have ended start, or skips them.
func (b *batch) continueWorkflows() {
	for round := 0; len(b.endedSteps) > 0; round++ {
		next := b.loadSuccessors(round)
		if b.lacksRows() {
			return
		}
		b.endedSteps = nil
		ready := b.countDown(next)
		for _, s := range ready {
			step := StepOf(&s.Run)
			b.loadByID(step.Before...)
			b.loadByID(slices.Sorted(maps.Values(step.Uses))...)
		}
		if b.lacksRows() {
			return
		}
		for _, s := range ready {
			b.decideStep(s)
		}
	}
}

// loadSuccessors returns the ids of the steps that wait for those that have ended, once for each of these.
func (b *batch) loadSuccessors(round int) (next []int64) {
	for _, s := range b.endedSteps {
		next = append(next, StepOf(&s.Run).Next...)
		if round > 2 { // skips that go on down a chain would take a query for each link
			b.load(Parts{JobID: s.JobID, RunID: s.ParentID})
		}
	}
	if !b.lacksRows() {
		b.loadByID(next...)
	}
	return next
}

// countDown tells steps that one before them has ended, and returns those that now wait for none.
func (b *batch) countDown(ids []int64) (ready []*run) {
	for _, id := range ids {
		s := b.runs[id]
		if s == nil || s.WaitsFor == 0 {
			continue
		}
		s.WaitsFor--
		switch {
		case s.WaitsFor > 0:
		case s.State == job.Succeeded: // a rerun has kept it
			b.endedSteps = append(b.endedSteps, s)
		case s.State == job.Waiting:
			ready = append(ready, s)
		}
	}
	return ready
}

// decideStep starts or skips a step, all before which have ended.
func (b *batch) decideStep(s *run) {
	step := StepOf(&s.Run)
	var failed, unsuccessful bool
	for _, id := range step.Before {
		earlier := b.runs[id]
		failed = failed || badness(earlier.State) > 0 || earlier.AfterFailure
		unsuccessful = unsuccessful || earlier.State != job.Succeeded
	}
	switch {
	case step.When == job.OnFailure && !failed:
		b.finishAs(s, job.Skipped, noStepFailedReason)
	case step.When == job.OnFailure || step.When == job.Always || !unsuccessful:
		b.startStep(s, step)
	case failed:
		s.AfterFailure = true
		b.finishAs(s, job.Skipped, stepFailedReason)
	default:
		b.finishAs(s, job.Skipped, stepSkippedReason)
	}
}

func (b *batch) startStep(s *run, step Step) {
	params, err := b.stepParams(s.parent, step)
	if err != nil {
		b.finishWithError(s, job.Failed, err)
		return
	}
	redo := s.Redo
	if s.StepRunID == 0 {
		s.StepRunID = b.newID()
		redo = 0
	}
	s.State = job.Running
	s.StartedAt = b.Now
	m := s.parent.startMessage(step.JobID, s.StepRunID, job.CauseStep)
	m.ReplyJob = s.JobID
	m.ReplyTo = s.ID
	m.Redo = redo
	m.setParams(params)
	b.post(m)
}

// stepParams fills in a step's parameters, if it has any, or says why the step cannot have them.
func (b *batch) stepParams(workflow *run, step Step) (_ *string, err error) {
	if step.Params == nil {
		return nil, nil
	}
	ofTime := runVariables(workflow.ID, workflow.job.plan.scheduledTime(&workflow.Run))
	size := 0
	params := expand(*step.Params, func(variable string) (value string, known bool) {
		plain, asJSON := strings.CutSuffix(variable, "_json")
		name, field, ofStep := stepVariable(variable)
		switch {
		case err != nil || size > job.MaxParamsBytes: // the step fails, so the text need not grow
		case plain == "params":
			value = textOf(&workflow.Run)
		case ofStep:
			value, err = readStep(b.runs[step.Uses[canonical.Key(name)]], name, field, step.When)
		default:
			return ofTime(variable)
		}
		if asJSON {
			quoted, _ := json.Marshal(value) // a string always encodes
			value = string(quoted)
		}
		size += len(value)
		return value, true
	})
	if err == nil && len(params) > job.MaxParamsBytes {
		err = fmt.Errorf("with its variables filled in, its parameters are over the limit of %d bytes", job.MaxParamsBytes)
	}
	return &params, err
}

func (b *batch) endStep(s *run, m *Message) {
	if s.State != job.Running || s.StepRunID != m.OriginID {
		return
	}
	s.State = m.State
	if m.State == job.Skipped || m.State == job.Missed { // the workflow needed it to run
		s.State = job.Failed
	}
	s.setResult(m.State, m.Text, m.reason())
	b.finish(s)
}
