package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// These are defects of the product that the simulation has found, and that docs/reliability.md lists.
// It steps round them, unless -strict is given. Whoever mends one removes it here.

// isKnownRepeat counts a repeat of what a rollback has undone, if a known defect explains it.
func (w *world) isKnownRepeat(lost span) bool {
	isNew := func(h *host) bool { return h.startedAt > lost.to && h.startedAt < w.backAt+time.Second }
	wasStuck := func(s *subject) bool { return w.db.stuckAt[w.db.states.row(s.id)] > lost.to }
	var defect string
	switch {
	case *strict:
		return false
	case slices.ContainsFunc(w.hosts, isNew) && w.now < w.backAt+2*time.Second:
		defect = "a node that starts just after a failover fires before it hears of the rollback"
	case w.troubled("job", lost.to) || slices.ContainsFunc(w.subjects, wasStuck):
		defect = "a job that is locked or refused keeps a node from storing what it remembers of the others"
	default:
		return false
	}
	w.knownCounts[defect]++
	return true
}

// awaitHolds comes before a leap back is accepted. A node that has seen neither would fire the rewound jobs by the old time.
func (w *world) awaitHolds() {
	isLeap := func(p job.Problem) bool { return strings.Contains(p.Summary, "leapt") }
	isUnaware := func(h *host) bool { return h.serving && !h.dead && !slices.ContainsFunc(h.engine.Problems(), isLeap) }
	w.await(drainLimit, func() bool { return *strict || !slices.ContainsFunc(w.hosts, isUnaware) })
}
