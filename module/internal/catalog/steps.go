package catalog

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// maxWaits bounds the entries of all of a workflow's after lists.
const maxWaits = 20_000

func checkCauses(d job.Definition) error {
	for i, cause := range d.Causes {
		if err := check.Choice(fmt.Sprintf("causes[%d]", i), cmp.Or(cause, "(none)"),
			job.CauseSchedule, job.CauseAPI, job.CauseConsole, job.CauseThen, job.CauseStep, job.CauseBackfill); err != nil {
			return err
		}
	}
	return check.InvalidIf(len(d.Schedules) > 0 && rules.CheckCause(job.Ref{}, &d, job.CauseSchedule) != nil,
		"schedules", "causes does not list schedule, so the job cannot have one")
}

// checkLink is for a name that one job gives for another.
func checkLink(field, name string) error {
	ref, err := job.Ref{Executor: "own"}.Resolve(name)
	if err == nil {
		_, err = check.Keys(ref)
	}
	return check.InvalidIf(err != nil, field, "%.300q does not name a job; write JOB or EXECUTOR/JOB", name)
}

func checkThen(names []string) error {
	err := check.InvalidIf(len(names) > job.MaxThen, "then", "a job may name at most %d", job.MaxThen)
	for i, name := range names {
		if err == nil {
			err = checkLink(fmt.Sprintf("then[%d]", i), name)
		}
	}
	return err
}

func checkWorkflow(d job.Definition) error {
	const ownPolicy = "a workflow has none; set it on the jobs of its steps"
	return cmp.Or(
		check.InvalidIf(d.Retry != job.Retry{}, "retry", ownPolicy),
		check.InvalidIf(d.Failover, "failover", ownPolicy),
		check.InvalidIf(d.Routing != "", "routing", ownPolicy),
		check.InvalidIf(len(d.Labels) > 0, "labels", ownPolicy),
		check.InvalidIf(d.Shards.Count > 0 || d.Shards.PerInstance, "shards", ownPolicy),
		checkSteps(d.Steps),
	)
}

func stepPath(i int) string { return fmt.Sprintf("steps[%d]", i) }

func checkSteps(steps []job.Step) error {
	if len(steps) > job.MaxSteps {
		return job.Invalid("steps", "a workflow may have %d, not %d", job.MaxSteps, len(steps))
	}
	g, waits := stepGraph{steps: steps, index: map[string]int{}, earlier: make([]*big.Int, len(steps))}, 0
	for i, s := range steps {
		name := rules.StepName(s)
		err := cmp.Or(
			checkLink("job", s.Job),
			check.Name("name", strings.TrimSpace(name)),
			check.Choice("when", s.When, job.OnSuccess, job.OnFailure, job.Always),
			check.InvalidIf(s.When == job.OnFailure && len(s.After) == 0, "when", "failure needs after, to say of which steps"),
		)
		if first, twice := g.index[canonical.Key(name)]; err == nil && twice {
			err = check.Taken("name", "%s is called %q too; give one of them a name of its own", stepPath(first), name)
		}
		if err != nil {
			return job.Within(stepPath(i), err)
		}
		g.index[canonical.Key(name)], waits = i, waits+len(s.After)
	}
	if waits > maxWaits {
		return job.Invalid("steps", "their after lists have %d entries together, over the limit of %d", waits, maxWaits)
	}
	for i := range steps {
		if err := cmp.Or(g.visit(i, nil), job.Within(stepPath(i)+".params", g.checkParams(i))); err != nil {
			return err
		}
	}
	return nil
}

type stepGraph struct {
	steps []job.Step
	index map[string]int
	// earlier has, for each step that has been visited, a bit for each step that ends before it starts.
	earlier []*big.Int
}

// visit fills in earlier. trail has the steps that wait for this one.
func (g stepGraph) visit(i int, trail []int) error {
	if g.earlier[i] != nil {
		return nil
	}
	if from := slices.Index(trail, i); from >= 0 {
		var names []string
		for _, n := range append(trail[from:], i) {
			names = append(names, rules.StepName(g.steps[n]))
		}
		return job.Invalid(stepPath(i)+".after", "the steps wait for each other: %.500s", strings.Join(names, " after "))
	}
	earlier := new(big.Int)
	for n, name := range g.steps[i].After {
		before, known := g.index[canonical.Key(name)]
		if !known {
			return job.Invalid(fmt.Sprintf("%s.after[%d]", stepPath(i), n), "no step is called %.128q", name)
		}
		if err := g.visit(before, append(trail, i)); err != nil {
			return err
		}
		earlier.Or(earlier, g.earlier[before]).SetBit(earlier, before, 1)
	}
	g.earlier[i] = earlier
	return nil
}

func (g stepGraph) checkParams(i int) error {
	params := g.steps[i].Params
	if params == nil || g.earlier[i] == nil {
		return nil
	}
	used, err := rules.StepsUsed(*params)
	for _, name := range used {
		if before, known := g.index[canonical.Key(name)]; err == nil && (!known || g.earlier[i].Bit(before) == 0) {
			err = job.Invalid("", "it uses the result of %.128q, which is not a step that it comes after", name)
		}
	}
	return cmp.Or(check.Text("", *params, job.MaxParamsBytes), err)
}
