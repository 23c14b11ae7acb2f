package engine

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

// history is what this node knows to have been committed. A database that shows less has been rolled back.
type history struct {
	mu sync.Mutex
	// counts are the highest that it has seen, and firedUntil the time up to which it has seen all jobs fired.
	counts     counts
	firedUntil int64
	// firings has each job's latest by this node.
	firings recent[firing]
	// attempts has those that it has started, and for those that it has ended, when that was.
	attempts recent[time.Duration]
	// backfills has how many runs each had made when this node last worked on it.
	backfills recent[int64]
	// unnoted has a proof of each batch that it has committed since it last raised store.Progress.
	unnoted map[proof]bool

	// rolledBackAt is the last value of that counter.
	rolledBackAt int64
	signs        signs
	// pollFailed says that the latest poll has failed, as in a failover. Only the next can show what is left.
	pollFailed atomic.Bool
	// backAt is when the node last reached the database after a break, counted from origin.
	backAt atomic.Int64
}

// signs are the reasons to think that the database has been rolled back, until this node has acted on them.
type signs struct {
	// read says that a reading has shown an earlier state. It may have come from an old primary.
	read bool
	// committed says that a batch has found its own work undone.
	committed bool
	// told says that another node has announced it.
	told bool
}

// counts are the counters that never fall.
type counts struct{ progress, fleet, runs, jobs, others int64 }

func countsOf(p *store.Poll) counts { return counts{p.Progress, p.Fleet, p.Runs, p.Jobs, p.Others} }

func (a counts) max(b counts) counts {
	return counts{max(a.progress, b.progress), max(a.fleet, b.fleet), max(a.runs, b.runs), max(a.jobs, b.jobs), max(a.others, b.others)}
}

func (a counts) anyBelow(b counts) bool { return a.max(b) != a }

// firing says that a batch at one time left a job's FiredAt at another.
type firing struct{ at, firedAt int64 }

// origin is the zero of the times in history.attempts, which take less room than a time.Time.
var origin = time.Now()

func (h *history) highest() counts {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.counts
}

// observe takes a poll that was asked for when the given counts were known.
func (h *history) observe(known counts, p *store.Poll, now int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	seen := countsOf(p)
	h.signs.read = h.signs.read || seen.anyBelow(known)
	h.signs.told = h.signs.told || p.RolledBackAt > h.rolledBackAt && known != counts{}
	h.counts = h.counts.max(seen)
	h.rolledBackAt = max(h.rolledBackAt, p.RolledBackAt)
	if !h.signs.read { // tables that are being loaded may be empty just now
		h.firedUntil = max(h.firedUntil, min(now, p.NowMicros/1000, p.WakeAt-1))
	}
}

// record takes a batch that has committed.
func (h *history) record(b *batch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.recordProof(b)
	h.signs.committed = h.signs.committed || b.output.RolledBack
	for _, f := range b.output.Backfills {
		made, _ := h.backfills.get(f.Now.ID)
		h.backfills.put(f.Now.ID, max(made, f.Now.Made))
	}
	now := time.Since(origin)
	for _, j := range b.output.Jobs {
		if j.Was != nil && j.Now.FiredAt > j.Was.FiredAt {
			h.firings.put(j.Now.JobID, firing{b.Now(), j.Now.FiredAt})
		}
		for _, r := range j.Runs {
			h.recordRun(cmp.Or(r.Was, &rules.Run{}), r.Now, now)
		}
	}
}

func (h *history) recordRun(was, r *rules.Run, now time.Duration) {
	if was.Phase == rules.Running {
		switch {
		case r.AttemptID != was.AttemptID || r.Outcome != "":
			ended, _ := h.attempts.get(was.AttemptID)
			h.signs.committed = h.signs.committed || ended != 0 && was.AttemptAt > h.rolledBackAt
			h.attempts.put(was.AttemptID, now)
		case r.Phase != rules.Running: // it never arrived
			h.attempts.remove(was.AttemptID)
		}
	}
	begun := r.Phase == rules.Running || r.Phase == rules.Joining && r.ParentID == 0 && r.Redo == 0
	if begun && (r.Phase != was.Phase || r.AttemptID != was.AttemptID) {
		h.attempts.put(r.AttemptID, 0)
	}
}

func (h *history) hasStarted(attemptID int64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, started := h.attempts.get(attemptID)
	return started
}

func (h *history) endedBefore(attemptID int64, t time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	ended, _ := h.attempts.get(attemptID)
	return ended != 0 && ended < t.Sub(origin)
}

// lostFiring returns when this node last fired a job, if its state does not show that, and otherwise zero.
func (h *history) lostFiring(state *rules.JobState) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	last, _ := h.firings.get(state.JobID)
	if last.firedAt > state.FiredAt {
		return last.at
	}
	return 0
}

// firedAfter returns the jobs that this node has fired after a time.
func (h *history) firedAfter(at int64) (jobIDs []int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, last := range h.firings.all() {
		if last.at > at {
			jobIDs = append(jobIDs, id)
		}
	}
	return jobIDs
}

// backfillsMade returns how many runs each backfill is known to have made.
func (h *history) backfillsMade() map[int64]int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.backfills.all()
}

// runsMadeBy returns how many runs a backfill is known to have made.
func (h *history) runsMadeBy(backfillID int64) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	made, _ := h.backfills.get(backfillID)
	return made
}

// noteOldReading is for a reading that shows less than this node has committed.
func (h *history) noteOldReading() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.signs.read = true
}

func (h *history) unsettled() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.signs != signs{}
}

// settle forgets the signs that have been acted on.
func (h *history) settle(done signs) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.signs = signs{h.signs.read && !done.read, h.signs.committed && !done.committed, h.signs.told && !done.told}
}

func (h *history) forgetTimes() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.firedUntil = 0
	h.rolledBackAt = 0
	h.firings = recent[firing]{}
}
