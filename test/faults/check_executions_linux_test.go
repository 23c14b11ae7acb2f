package faults

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/test/faults/internal/journal"
)

// matchExecutions finds each execution's stored attempt.
func (e *evidence) matchExecutions() {
	type name struct {
		id, run       int64
		shard, number int
	}
	attempts, firings := map[name]*attempt{}, map[string]*row{}
	for _, a := range e.attempts {
		if a.row.subject.Executor == "xxl" {
			attempts[name{id: a.AttemptID, shard: a.row.Shard}] = a
		} else {
			attempts[name{run: a.row.run.ID, shard: a.row.Shard, number: a.Number}] = a
		}
	}
	for i := range e.executions {
		x := &e.executions[i]
		if x.attempt = attempts[name{x.AttemptID, x.Run, x.Shard, x.Number}]; x.attempt == nil {
			e.accuse(misrecorded, "%s has no stored attempt: %+v", x, x.Execution)
			continue
		}
		x.attempt.executions = append(x.attempt.executions, x)
		run := x.attempt.row.run
		if x.Params != run.Params {
			e.accuse(misrecorded, "%s belongs to %s, which has the parameters %q", x, run, run.Params)
		}
		if run.Cause == "schedule" {
			if x.Began < run.ScheduledAt {
				e.accuse(misrecorded, "%s began before it was due", x)
			}
			firing := x.Params[strings.Index(x.Params, run.subject.Job):]
			if first := cmp.Or(firings[firing], run); first != run {
				e.accuse(dueTwice, "%s was executed as %s and as %s", firing, first, run)
			}
			firings[firing] = run
		}
	}
}

func (e *evidence) checkAttempts() {
	for _, a := range e.attempts {
		switch executed := a.executions; {
		case len(executed) > 1:
			e.accuse(startedTwice, "%s: %v", a, executed)
		case a.Outcome == "succeeded" && (len(executed) == 0 || executed[0].Ending != journal.Succeeded):
			e.accuse(misrecorded, "%s was executed as %v", a, executed)
		case a.Outcome == "failed" && a.row.subject.Executor != "xxl" && !a.failedByItself():
			e.accuse(misrecorded, "%s was executed as %v", a, executed)
		}
		// Only the job's own retry or failover setting may run it again.
		if d := a.row.subject.definition; a.Number > 1 && d.Retry.Times == 0 && !d.Failover || a.Outcome == "succeeded" && a != &a.row.attempt {
			e.accuse(startedTwice, "%s should have had no other attempt", a)
		}
	}
	for _, r := range e.rows {
		succeeded := func(r *row) bool { return r.State == "succeeded" }
		if shards := r.subject.definition.Shards.Count; succeeded(r) && r.run == r && r.subject.definition.Steps == nil &&
			(len(r.children) != shards || slices.ContainsFunc(r.children, func(c *row) bool { return !succeeded(c) })) {
			e.accuse(misrecorded, "%s has the shards %v", r, r.children)
		}
		if succeeded(r) && r.children == nil && r.subject.definition.Steps == nil && (r.Outcome != "succeeded" || r.AttemptAt == 0) {
			e.accuse(misrecorded, "%s has no attempt that succeeded", r)
		}
	}
}

func (a *attempt) failedByItself() bool {
	return len(a.executions) > 0 && a.executions[0].Ending == journal.Failed
}

// checkEndings wants a cause for each attempt that did not end by its handler's own will.
func (e *evidence) checkEndings() {
	unwanted := map[int64]bool{}
	for _, t := range e.triggers {
		unwanted[t.runs[0]] = t.unwanted
	}
	for _, a := range e.attempts {
		// A dead instance is given work until its term has run out.
		struck := func(targets ...string) bool {
			return slices.ContainsFunc(e.blows, func(b blow) bool {
				return b.from <= a.EndedAt && b.to+20_000 > a.AttemptAt && slices.ContainsFunc(targets, func(t string) bool { return strings.Contains(b.target, t) })
			})
		}
		explained, s := true, a.row.subject
		switch {
		case a.Outcome == "timed_out":
			explained = s.definition.Timeout != 0 && a.EndedAt-a.AttemptAt >= s.definition.Timeout.Milliseconds()-margin
		case a.Outcome == "cancelled":
			explained = s.kind == "replace" || unwanted[a.row.run.ID]
		case a.Outcome == "interrupted":
			explained = struck(a.Address) || struck(s.Executor)
		case a.Outcome == "lost" && s.Executor == "go":
			explained = struck(a.Address) || struck("host-0") && struck("host-1") && struck("host-2")
		case a.Outcome == "lost":
			explained = struck(s.Executor, "host", "database")
		case a.Outcome == "failed" && !a.failedByItself(): // an XXL-JOB instance that stops fails whatever it has
			explained = struck("xxl")
		}
		if !explained {
			e.accuse(unexplained, "%s, executed as %v", a, a.executions)
		}
	}
}

// givenUpAt returns when an attempt's stated grace ended, if it was cut short and never confirmed its stop.
func (a *attempt) givenUpAt() int64 {
	grace := map[string]int64{"lost": 5_000, "cancelled": 30_000, "timed_out": 30_000}[a.Outcome]
	if grace == 0 {
		return 1 << 62
	}
	return a.EndedAt + grace
}

// checkOverlap counts, as each execution begins, the others of its job that are at work and keep a place.
func (e *evidence) checkOverlap() {
	atWork := map[*subject][]*execution{}
	for i := range e.executions {
		x := &e.executions[i]
		if x.attempt == nil {
			continue
		}
		if x.Ended > x.attempt.givenUpAt() {
			e.pastGrace++
		}
		if x.Began >= x.attempt.givenUpAt() {
			continue
		}
		r := x.attempt.row
		others := slices.DeleteFunc(atWork[r.subject], func(o *execution) bool { return min(o.Ended, o.attempt.givenUpAt()) <= x.Began })
		runs := map[*row]bool{r.run: true}
		for _, o := range others {
			if runs[o.attempt.row.run] = true; o.attempt.row == r && o.attempt != x.attempt {
				e.accuse(overlapped, "%s, %s, began during %s, %s", x, x.attempt, o, o.attempt)
			}
		}
		if len(runs) > r.subject.places() {
			e.accuse(overlapped, "%s, %s, began during %s, %s", x, x.attempt, others[0], others[0].attempt)
		}
		atWork[r.subject] = append(others, x)
	}
}

func (e *evidence) checkFollowers() {
	followers := map[int64][]*row{}
	for _, r := range e.rows {
		if r.OriginID != 0 && r.run == r {
			followers[r.OriginID] = append(followers[r.OriginID], r)
		}
	}
	for _, r := range e.rows {
		if r.run != r || r.subject.followers == nil {
			continue
		}
		// Dependants follow the last shard, and the workflow's second step its first.
		before := r.children
		for n, name := range r.subject.followers {
			runs := slices.DeleteFunc(slices.Clone(followers[r.ID]), func(f *row) bool { return f.subject.Job != name })
			due := r.State == "succeeded"
			if r.subject.definition.Steps != nil {
				due = n == 0 && r.children != nil || n > 0 && len(before) == 1 && before[0].State == "succeeded"
			}
			if len(runs) > 1 || (len(runs) == 1) != due {
				e.accuse(badlyChained, "%s started %s as %v", r, name, runs)
			}
			for _, earlier := range before {
				if len(runs) == 1 && len(runs[0].executions) > 0 && len(earlier.executions) > 0 && runs[0].executions[0].Began < earlier.executions[0].Ended {
					e.accuse(badlyChained, "%s began before %s had ended", runs[0], earlier)
				}
			}
			before = runs
		}
	}
}
