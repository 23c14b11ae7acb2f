package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// Step is what a step's row holds in its Params. So a run keeps the graph that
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
func StepOf(row *store.Run) (step Step) {
	_ = json.Unmarshal([]byte(row.Params), &step) // we wrote it; a damaged one names no job, and so fails
	return step
}

// StepName returns a step's name, which defaults to its job's. The workflow has been checked.
func StepName(s job.Step) string {
	ref, _ := job.Ref{}.Resolve(s.Job)
	return cmp.Or(s.Name, ref.Job)
}

// unfold starts a workflow's run as a row for each step.
func (b *Batch) unfold(r *run) {
	p := r.job.plan
	steps, ids, index := make([]Step, len(p.Steps)), make([]int64, len(p.Steps)), map[string]int{}
	for n, s := range p.Steps {
		ref, _ := p.ref.Resolve(s.Job)
		s.Name, s.Job = StepName(s), ref.String()
		steps[n], ids[n], index[store.Key(s.Name)] = Step{Step: s, JobID: p.stepJobs[n], Uses: map[string]int64{}}, b.newID(), n
	}
	for n := range steps {
		s := &steps[n]
		for _, name := range s.After {
			earlier := index[store.Key(name)]
			s.Before, steps[earlier].Next = append(s.Before, ids[earlier]), append(steps[earlier].Next, ids[n])
		}
		used, _ := StepsUsed(*cmp.Or(s.Params, new("")))
		for _, name := range used {
			s.Uses[store.Key(name)] = ids[index[store.Key(name)]]
		}
	}
	r.Flow, r.AttemptID, r.Shards = true, 0, int64(len(steps))
	for n, s := range steps {
		text, _ := json.Marshal(s) // only text and numbers
		row := store.Run{ID: ids[n], ParentID: r.ID, ScheduledAt: r.ScheduledAt, Cause: r.Cause, OriginID: r.OriginID, Shard: int64(n), Params: string(text)}
		b.add(r.job, row).parent = r
	}
	b.reopen(r)
}

// openSteps has steps wait for those before them that are among them, and starts the others. All of the run's steps are loaded.
func (b *Batch) openSteps(whole *run, steps []*run) {
	for _, s := range steps {
		s.askAgain(whole.Redo)
		s.State, s.Outcome, s.Result, s.StartedAt, s.EndedAt = job.Waiting, "", "", 0, 0
		b.move(s, store.Joining, store.Never)
	}
	// A step that is kept from an earlier life waits too, only to keep the order of those before and after it.
	counted := map[int64]bool{}
	var holdsUp func(s *run) bool
	holdsUp = func(s *run) bool {
		if !counted[s.ID] {
			counted[s.ID], s.Pending = true, 0
			for _, id := range StepOf(&s.Run).Before {
				if holdsUp(b.runs[id]) {
					s.Pending++
				}
			}
		}
		return s.Phase != store.Done || s.Pending > 0
	}
	for _, s := range whole.job.runs {
		if s.parent == whole {
			holdsUp(s)
		}
	}
	for _, s := range steps {
		if s.Pending == 0 {
			b.decide(s)
		}
	}
}

// passOn lets the steps after those that have ended start, or skips them.
func (b *Batch) passOn() error {
	whole := map[*run]bool{}
	for round := 0; len(b.passed) > 0; round++ {
		var next, needed []int64
		for _, s := range b.passed {
			// Skips that go on down a chain would take a query for each link.
			if next = append(next, StepOf(&s.Run).Next...); round > 2 && !whole[s.parent] {
				whole[s.parent] = true
				if err := b.load(b.ShardIDs(s.JobID, s.ParentID)); err != nil {
					return err
				}
			}
		}
		b.passed = nil
		if err := b.load(slices.Clone(next), nil); err != nil {
			return err
		}
		var ripe []*run
		for _, id := range next {
			s := b.runs[id]
			if s == nil || s.Pending == 0 {
				continue
			}
			switch s.Pending--; {
			case s.Pending > 0:
			case s.State == job.Succeeded:
				b.passed = append(b.passed, s)
			case s.State == job.Waiting:
				step := StepOf(&s.Run)
				ripe, needed = append(ripe, s), slices.AppendSeq(append(needed, step.Before...), maps.Values(step.Uses))
			}
		}
		if err := b.load(needed, nil); err != nil {
			return err
		}
		for _, s := range ripe {
			b.decide(s)
		}
	}
	return nil
}

// decide starts or skips a step, all before which have ended. A step that is
// skipped because of a failure says so in its Outcome, and passes the failure on.
func (b *Batch) decide(s *run) {
	step := StepOf(&s.Run)
	var failed, unsuccessful bool
	for _, id := range step.Before {
		earlier := b.runs[id]
		failed = failed || badness(earlier.State) > 0 || earlier.Outcome == job.Failed
		unsuccessful = unsuccessful || earlier.State != job.Succeeded
	}
	switch {
	case step.When == job.OnFailure && !failed:
		b.skip(s, "no step before it failed")
	case step.When == job.OnFailure || step.When == job.Always || !unsuccessful:
		b.startStep(s, step)
	case failed:
		s.Outcome = job.Failed
		b.skip(s, "a step before it did not succeed")
	default:
		b.skip(s, "a step before it was skipped")
	}
}

func (b *Batch) startStep(s *run, step Step) {
	runID, redo := s.AttemptID, s.Redo
	if runID == 0 {
		runID, redo = b.newID(), 0
	}
	m := b.startOf(s.parent, step.JobID, runID, job.CauseStep)
	m.ReplyJob, m.ReplyTo, m.Redo = s.JobID, s.ID, redo
	if step.Params != nil {
		params, err := b.stepParams(s.parent, step)
		if err != nil {
			s.State, s.Result = job.Failed, work.Clip(err.Error(), job.MaxResultBytes)
			b.finish(s)
			return
		}
		m.Text, m.Verbatim = params, true
	}
	s.State, s.StartedAt, s.AttemptID = job.Running, b.now, runID
	b.post(m)
}

// stepParams fills in a step's parameters, or says why the step cannot have them.
func (b *Batch) stepParams(whole *run, step Step) (params string, err error) {
	ofTime := runVariables(whole.ID, time.UnixMilli(whole.ScheduledAt).In(b.engine.zoneOf(whole.job.plan, &whole.Run)))
	size := 0
	params = expand(*step.Params, func(variable string) (value string, known bool) {
		plain, asJSON := strings.CutSuffix(variable, "_json")
		name, field, ofStep := stepVariable(variable)
		switch {
		case err != nil || size > job.MaxParamsBytes: // the step fails, so the text need not grow
		case plain == "params":
			value = textOf(&whole.Run)
		case ofStep:
			value, err = readStep(b.runs[step.Uses[store.Key(name)]], name, field, step.When)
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
	return params, err
}

func (b *Batch) endStep(s *run, m *store.Message) {
	if s.State != job.Running || s.AttemptID != m.OriginID {
		return
	}
	if s.State, s.Result = m.State, m.Text; m.State == job.Skipped || m.State == job.Missed { // the workflow needed it to run
		s.State = job.Failed
	}
	b.finish(s)
}
