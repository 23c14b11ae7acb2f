package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// These are defects of the product that the simulation has found, and that docs/reliability.md lists.
// It steps round them, unless -strict is given. Whoever mends one removes it here.

// letPass counts a case of a known defect.
func (w *world) letPass(defect string, applies bool) bool {
	if !applies || *strict {
		return false
	}
	w.knownCounts[defect]++
	return true
}

// isFiringUnwarned is for a repeat of what a rollback has undone.
func (w *world) isFiringUnwarned(lost span, repeatedAt time.Duration) bool {
	isNew := func(h *host) bool { return h.startedAt > lost.to && h.startedAt < w.backAt+time.Second }
	return w.letPass("a node that starts just after a failover fires before it hears of the rollback",
		repeatedAt < w.backAt+2*time.Second && slices.ContainsFunc(w.hosts, isNew))
}

// wasRecoveryBlocked is for a repeat of what a rollback has undone, and for a hold that lasts too long.
func (w *world) wasRecoveryBlocked(lost span) bool {
	wasStuck := func(s *subject) bool { return w.db.stuckAt[w.db.states.row(s.id)] > lost.to }
	return w.letPass("a job that is locked or refused keeps a node from recovering from a rollback",
		w.troubled("job", lost.to) || slices.ContainsFunc(w.subjects, wasStuck))
}

// awaitNodes keeps every node from missing a leap of the clock and its acceptance. It returns when all hold for a leap, or none does.
func (w *world) awaitNodes(hold bool) {
	isLeap := func(p job.Problem) bool { return strings.Contains(p.Summary, "leapt") }
	lags := func(h *host) bool {
		return h.serving && !h.dead && slices.ContainsFunc(h.engine.Problems(), isLeap) != hold
	}
	w.await(drainLimit, func() bool { return *strict || !slices.ContainsFunc(w.hosts, lags) })
}
