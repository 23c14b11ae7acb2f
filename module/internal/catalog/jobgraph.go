package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// maxStarted bounds what nesting can make of one run.
const maxStarted = 10_000

// A reference is one job's name for another, in then or in a step.
type reference struct {
	field string
	ref   job.Ref
	cause job.Cause
}

// referencesOf returns a checked definition's, in the order of store.Job's Links.
func referencesOf(executor string, d job.Definition) (all []reference) {
	add := func(field, name string, cause job.Cause) {
		ref, _ := job.Ref{Executor: executor}.Resolve(name)
		all = append(all, reference{field, ref, cause})
	}
	for i, name := range d.Then {
		add(fmt.Sprintf("then[%d]", i), name, job.CauseThen)
	}
	for i, s := range d.Steps {
		add(stepPath(i)+".job", s.Job, job.CauseStep)
	}
	return all
}

// referrer is a job that is saved and names others. They are looked up last, as they may be new too.
type referrer struct {
	row        *store.Job
	path       string
	references []reference
	author     author
	// An unchanged job keeps its links. It keeps its author too, if the new one may not start them all.
	unchanged bool
}

// linkJobs gives the jobs that have been saved the ids of those they name, and checks the graph of all.
func (e *Edit) linkJobs() error {
	if len(e.referrers)+len(e.offered)+len(e.dropped)+len(e.narrowed)+len(e.retyped) == 0 {
		return nil
	}
	if len(e.referrers) > 0 && !e.holdsCatalog() { // even a link within one executor can close a cycle through others
		return errNeedsCatalog
	}
	saved := slices.Concat(e.added, e.changedJobs())
	targets, err := e.findTargets(saved)
	if err != nil {
		return err
	}
	for _, l := range e.referrers {
		if l.unchanged {
			continue
		}
		if err := l.link(targets); err != nil {
			return job.Within(l.path, err)
		}
	}
	stored, err := e.LinkedJobs()
	if err != nil {
		return err
	}
	g := jobGraph{jobs: byID(slices.Concat(stored, saved)), runs: map[int64]int{}, onTrail: map[int64]int{}}
	for _, l := range e.referrers {
		if err := g.visit(l.row.ID, nil); err != nil {
			return job.Within(l.path, err)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(g.jobs)) {
		if err := cmp.Or(g.visit(id, nil), e.checkNamed(g.jobs[id])); err != nil {
			return err
		}
	}
	return e.checkAuthors(stored, saved, targets)
}

// checkNamed refuses an edit that would break a job by changing one that it names.
func (e *Edit) checkNamed(row *store.Job) error {
	for n, named := range row.LinkIDs() {
		if ref, dropped := e.dropped[named]; dropped {
			return job.Errorf(job.ErrRefused, "job %s cannot be deleted while job %s names it in then or in a step", ref, RefOf(row))
		}
		narrowed, ok := e.narrowed[named]
		if !ok {
			continue
		}
		d, err := RedactedDefinition(row)
		if err != nil {
			return err
		}
		if link := referencesOf(row.ExecutorName, d)[n]; rules.CheckCause(link.ref, &narrowed.Definition, link.cause) != nil {
			return job.Within(narrowed.path, job.Invalid("causes", "it must list %s while job %s names this one", link.cause, RefOf(row)))
		}
	}
	return nil
}

// target is a job that is named, as it will be after the edit.
type target struct {
	id int64
	job.Definition
}

func (e *Edit) findTargets(saved []*store.Job) (map[job.Scope]*target, error) {
	targets, wanted := map[job.Scope]*target{}, map[string][]string{}
	for _, l := range slices.Concat(e.referrers, e.offered) {
		for _, n := range l.references {
			keys := store.KeyScope(job.Scope(n.ref))
			if _, seen := targets[keys]; !seen {
				targets[keys] = nil
				wanted[keys.Executor] = append(wanted[keys.Executor], keys.Job)
			}
		}
	}
	var rows []*store.Job
	for executor, names := range wanted {
		some, err := e.JobsNamed(executor, names)
		rows = append(rows, some...)
		if err != nil {
			return nil, err
		}
	}
	for _, row := range slices.Concat(rows, saved) {
		keys := job.Scope{Executor: row.ExecutorKey, Job: row.NameKey}
		if _, named := targets[keys]; named {
			d, err := RedactedDefinition(row)
			if err != nil {
				return nil, err
			}
			targets[keys] = &target{row.ID, d}
		}
	}
	return targets, e.findAliased(targets, saved)
}

func (l referrer) link(targets map[job.Scope]*target) error {
	var ids []int64
	for _, n := range l.references {
		t := targets[store.KeyScope(job.Scope(n.ref))]
		if t == nil {
			return job.Invalid(n.field, "there is no job %s", n.ref)
		}
		err := cmp.Or(rules.CheckCause(n.ref, &t.Definition, n.cause), check.InvalidIf(n.cause == job.CauseThen && slices.Contains(ids, t.id), "", "it is listed twice"))
		ids = append(ids, t.id)
		if err != nil {
			return job.Within(n.field, err)
		}
	}
	l.row.SetLinks(ids)
	return nil
}

// jobGraph has the jobs that name others.
type jobGraph struct {
	jobs map[int64]*store.Job
	// runs has those that lead to no cycle, with the number of runs that one of theirs starts in all.
	runs    map[int64]int
	onTrail map[int64]int
}

func (g jobGraph) visit(id int64, trail []string) error {
	row := g.jobs[id]
	if row == nil || !row.Linked || g.runs[id] > 0 {
		return nil
	}
	trail = append(trail, RefOf(row).String())
	if from, again := g.onTrail[id]; again {
		return job.Invalid("", "the jobs would start each other for ever: %.1000s", strings.Join(trail[from:], " starts "))
	}
	g.onTrail[id] = len(trail) - 1
	started := 0
	for _, next := range row.LinkIDs() {
		if err := g.visit(next, trail); err != nil {
			return err
		}
		started += 1 + g.runs[next]
	}
	g.runs[id] = started
	if started > maxStarted {
		return job.Invalid("", "one run of job %s would start %d others, directly or not, which is over the limit of %d", RefOf(row), started, maxStarted)
	}
	return nil
}
