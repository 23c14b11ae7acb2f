package service

import (
	"slices"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// problemsWithin returns the problems that bear on some jobs. Errors and
// nodes' names can tell of anything, so they need the right to read everything.
func problemsWithin(all []job.Problem, within store.Within, mayReadAll bool) (problems []job.Problem) {
	for _, p := range all {
		if p.Job != "" && !within.Covers(store.KeyScope(job.Scope{Executor: p.Executor, Job: p.Job})) {
			continue
		}
		if !mayReadAll {
			p.Node, p.Cause = "", ""
		}
		repeats := func(other job.Problem) bool {
			return other.Summary == p.Summary && other.Node == p.Node && other.Executor == p.Executor && other.Job == p.Job
		}
		if !slices.ContainsFunc(problems, repeats) {
			problems = append(problems, p)
		}
	}
	return problems
}
