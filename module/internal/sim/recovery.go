package sim

import (
	"cmp"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// memory is what a node knows to have committed, whatever the store shows after a rollback.
type memory struct {
	// firings has each job's latest.
	firings map[int64]firing
	// started has the ids of attempts.
	started map[int64]bool
	// backfillRuns has the number of runs that each backfill has made.
	backfillRuns map[int64]int64
}

// firing says when the node has accounted for a due time.
type firing struct{ due, at int64 }

func newMemory() memory {
	return memory{firings: map[int64]firing{}, started: map[int64]bool{}, backfillRuns: map[int64]int64{}}
}

func (m *memory) note(out *rules.Output, now int64) {
	for _, j := range out.Jobs {
		if j.Was != nil && j.Now.FiredAt != j.Was.FiredAt {
			m.firings[j.Now.JobID] = firing{j.Now.FiredAt, now}
		}
	}
	for _, a := range out.Assignments {
		m.started[a.Row.AttemptID] = true
	}
	for _, f := range out.Backfills {
		m.backfillRuns[f.Now.ID] = max(m.backfillRuns[f.Now.ID], f.Now.Made)
	}
}

func (m *memory) lostFiring(state *rules.JobState) int64 {
	last := m.firings[state.JobID]
	if last.due > state.FiredAt {
		return last.at
	}
	return 0
}

func (s *Store) jobIDs() []int64 { return slices.Sorted(slices.Values(idsOf(s.jobs[byWakeAt]))) }

// hold keeps the node from firing until the function that it returns is called.
func (n *Node) hold() (release func()) {
	was := n.Facts.Firing
	n.Facts.Firing = false
	return func() { n.Facts.Firing = was }
}

// AfterRollback keeps what the node remembers from being done again.
func (n *Node) AfterRollback() error {
	defer n.hold()()
	n.Facts.RolledBackAt = n.Now
	jobIDs := n.Store.jobIDs()
	if _, err := n.apply(jobIDs, rules.SkipRepeats{}); err != nil {
		return err
	}
	for _, id := range jobIDs {
		if err := n.cancelRepeatedBackfills(id); err != nil {
			return err
		}
	}
	if err := n.emptyInbox(); err != nil {
		return err
	}
	var started rules.EndStarted
	for _, jobID := range jobIDs {
		for _, id := range n.Store.LiveIDs(jobID, rules.UnassignedPhases) {
			r := n.Store.Run(id)
			if n.memory.started[cmp.Or(r.AttemptID, r.ID)] {
				started = append(started, rules.Unstarted{ID: r.ID, JobID: r.JobID, ParentID: r.ParentID, AttemptID: r.AttemptID})
			}
		}
	}
	_, err := n.apply(jobIDs, started)
	return err
}

func (n *Node) cancelRepeatedBackfills(jobID int64) error {
	for _, id := range idsOf(n.Store.runningBackfills[jobID]) {
		f := n.Store.backfills.rows[id]
		if f.Made >= n.memory.backfillRuns[id] {
			continue
		}
		cancel := rules.CancelBackfill{ID: id, Reason: rules.BackfillRepeatedReason}
		if _, err := n.Do(jobID, cancel); err != nil {
			return err
		}
	}
	return nil
}

// AfterRestore is `belfry restored` on a node that has just started. It returns the runs that it has cancelled.
func (n *Node) AfterRestore() (cancelled []int64, _ error) {
	defer n.hold()()
	n.memory = newMemory()
	if err := n.emptyInbox(); err != nil {
		return nil, err
	}
	for _, id := range n.Store.jobIDs() {
		replies, err := n.Do(id, rules.Restored{NewIDs: rules.Never})
		if err != nil {
			return nil, err
		}
		cancelled = append(cancelled, replies.Cancelled...)
	}
	return cancelled, n.emptyInbox()
}

// SetClockBack is `belfry clock accept` after the clock has gone back by some milliseconds.
func (n *Node) SetClockBack(by int64) error {
	n.Facts.RewoundFrom = max(n.Facts.RewoundFrom, n.Now)
	n.Now -= by
	_, err := n.transact(true, func(b *batch) {
		for _, id := range n.Store.jobIDs() {
			b.lock(id)
			n.Store.freeDueTimes(id, n.Now)
		}
		b.add(rules.Rewind{By: by})
	})
	return err
}
