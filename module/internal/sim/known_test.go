package sim

import (
	"slices"
	"time"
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
