package store

import (
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/job"
)

// Within is what a query may see: the union of some scopes, whose names are keys. Nil is nothing.
type Within []job.Scope

// KeyScope returns a scope with its names as keys.
func KeyScope(s job.Scope) job.Scope {
	return job.Scope{Executor: canonical.Key(s.Executor), Job: canonical.Key(s.Job)}
}

func covers(outer, inner job.Scope) bool {
	return outer.Executor == "" || outer.Executor == inner.Executor && (outer.Job == "" || outer.Job == inner.Job)
}

// Covers reports whether all of a scope is within.
func (w Within) Covers(s job.Scope) bool {
	return slices.ContainsFunc(w, func(outer job.Scope) bool { return covers(outer, s) })
}

// Narrow returns the part that lies in a scope.
func (w Within) Narrow(s job.Scope) Within {
	if w.Covers(s) {
		return Within{s}
	}
	return slices.DeleteFunc(slices.Clone(w), func(inner job.Scope) bool { return !covers(s, inner) })
}

// Intersect returns what is within both.
func (w Within) Intersect(other Within) (both Within) {
	for _, s := range slices.Concat(w, other) {
		if w.Covers(s) && other.Covers(s) && !both.Covers(s) {
			both = append(both, s)
		}
	}
	return both
}

// condition is for a table that has executor_key, and the job's key in the given column.
func (w Within) condition(jobColumn string) condition {
	if w.Covers(job.Scope{}) {
		return condition{text: "1 = 1"}
	}
	var executors []string
	jobs := map[string][]string{}
	for _, s := range w {
		if s.Job == "" {
			executors = append(executors, s.Executor)
		} else {
			jobs[s.Executor] = append(jobs[s.Executor], s.Job)
		}
	}
	var parts []string
	var args []any
	if len(executors) > 0 {
		parts = append(parts, "executor_key IN ?")
		args = append(args, executors)
	}
	for _, executor := range slices.Sorted(maps.Keys(jobs)) {
		parts = append(parts, "executor_key = ? AND "+jobColumn+" IN ?")
		args = append(args, executor, jobs[executor])
	}
	return condition{anyOf(parts), args}
}

// anyOf nests the alternatives evenly, as SQLite limits the depth of an expression.
func anyOf(parts []string) string {
	switch {
	case len(parts) == 0:
		return "1 = 0"
	case len(parts) <= 100:
		return "(" + strings.Join(parts, " OR ") + ")"
	}
	return "(" + anyOf(parts[:len(parts)/2]) + " OR " + anyOf(parts[len(parts)/2:]) + ")"
}

// condition is a piece of SQL, mostly a WHERE clause, with its arguments.
type condition struct {
	text string
	args []any
}

func (c *condition) and(applies bool, text string, args ...any) {
	if applies {
		c.text = c.text + " AND " + text
		c.args = slices.Concat(c.args, args)
	}
}
