package engine

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// NoDatabase is the summary of the problem of a node that has lost its lease, or cannot poll the database.
const NoDatabase = "cannot use the database"

const (
	// StepWatch is the step that reads the other nodes' rows.
	StepWatch = "watch open attempts"
	// StepLogs is vital because an instance's results are stored only after its logs.
	StepLogs  = "store logs"
	stepReap  = "remove dead nodes and instances"
	stepRenew = "renew the lease"
	stepPoll  = "poll the database"
	// maxProblems bounds what a node's row holds.
	maxProblems = 20
)

// vital reports whether due work stays undone while a step fails.
func vital(what string) bool {
	return slices.Contains([]string{
		stepPoll, "fire due jobs", "start stalled jobs", "read the inbox", "store results",
		StepLogs, StepWatch, stepReap,
	}, what)
}

// Problems returns this node's, the critical ones first. It does not ask the database.
func (e *Engine) Problems() (problems []job.Problem) {
	if e.nodeID() == 0 || e.stopping.Load() {
		return nil
	}
	t, connected := &e.failures, e.hasDatabase()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, known := range t.reported {
		problems = append(problems, known.Problem)
	}
	for key, f := range t.failing {
		if connected && f.lasts() {
			problems = append(problems, job.Problem{
				Summary: "cannot " + key.what, Cause: f.cause, Node: e.Name, Executor: key.job.Executor, Job: key.job.Job, Since: f.since,
				Critical: vital(key.what) && time.Since(f.succeeded) >= lastingFor,
			})
		}
	}
	if !connected {
		problems = append(problems, e.lossOfDatabase())
	}
	sortProblems(problems)
	return problems[:min(len(problems), maxProblems)]
}

func (e *Engine) hasDatabase() bool {
	return e.Lease() != 0 && time.Since(e.lastPoll.Load().askedAt) < leaseTerm
}

// lossOfDatabase needs trouble.mu.
func (e *Engine) lossOfDatabase() job.Problem {
	step, lostAt := stepPoll, e.lastPoll.Load().askedAt
	if e.Lease() == 0 {
		step, lostAt = stepRenew, e.lease.held.Load().until
	}
	lost := job.Problem{Summary: NoDatabase, Cause: "it does not answer", Node: e.Name, Since: e.time(), Critical: true}
	if !lostAt.IsZero() {
		lost.Since = lost.Since.Add(-time.Since(lostAt)).Truncate(time.Second)
	}
	f := e.failures.failing[stepKey{what: step}]
	if f != nil && f.last.After(f.succeeded) {
		lost.Cause = f.cause
	}
	return lost
}

func sortProblems(problems []job.Problem) {
	rank := map[bool]int{true: -1}
	slices.SortFunc(problems, func(a, b job.Problem) int {
		return cmp.Or(cmp.Compare(rank[a.Critical], rank[b.Critical]), cmp.Compare(a.Executor, b.Executor), cmp.Compare(a.Job, b.Job),
			cmp.Compare(a.Summary, b.Summary), cmp.Compare(a.Node, b.Node))
	})
}

// IsCritical is for slices.ContainsFunc.
func IsCritical(p job.Problem) bool { return p.Critical }

func encodeProblems(problems []job.Problem) string {
	if len(problems) == 0 {
		return ""
	}
	text, _ := json.Marshal(problems) // only text and times
	return string(text)
}

// ProblemsOf returns a node's problems: this one's as they are now, and another's as it last stored them.
func (e *Engine) ProblemsOf(node store.Node) (problems []job.Problem) {
	if node.ID == e.nodeID() {
		return e.Problems()
	}
	_ = json.Unmarshal([]byte(node.Problems), &problems) // it is empty if there are none
	return problems
}

// Peers returns the other nodes whose leases hold, as of the last watch, in the order of their ids.
func (e *Engine) Peers() (peers []store.Node) {
	for id, node := range *e.nodes.Load() {
		if id != e.nodeID() && node.LeaseUntil >= e.Now() {
			peers = append(peers, node)
		}
	}
	slices.SortFunc(peers, func(a, b store.Node) int { return cmp.Compare(a.ID, b.ID) })
	return peers
}

// AllProblems returns the problems of every live node. Those of others are a few seconds old.
func (e *Engine) AllProblems() []job.Problem {
	problems := e.Problems()
	for _, peer := range e.Peers() {
		problems = append(problems, e.ProblemsOf(peer)...)
	}
	sortProblems(problems)
	return problems
}
