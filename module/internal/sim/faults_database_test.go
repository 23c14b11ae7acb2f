package sim

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/job"
)

// followedLeap is the most that the database's clock may move without a hold.
const followedLeap = 5 * time.Minute

func onDatabase(strike func(*world)) func(*world) (string, func()) {
	return func(w *world) (string, func()) { return w.db.name, func() { strike(w) } }
}

func (w *world) stopDatabase() {
	w.db.breakConnections()
	w.db.down = true
	w.outlast()
	w.db.down = false
}

func (w *world) spoilCommits() {
	w.db.unreliable = true
	w.outlast()
	w.db.unreliable = false
	w.sleep(latestCommit)
}

// chooseRollback keeps one node running. If all stop too, the manual has the operator run `belfry restored`.
func (w *world) chooseRollback() (string, func()) {
	n := slices.IndexFunc(w.hosts, func(h *host) bool { return h.serving && !w.troubled(h.name, w.now) })
	if n < 0 || w.troubled(w.db.name, w.now) {
		return "", nil
	}
	w.survivor = w.hosts[n]
	return w.db.name, func() {
		w.rollBack()
		w.survivor = nil
	}
}

// rollBack is a failover to a replica that has stopped following.
func (w *world) rollBack() {
	db := w.db
	replica, from := db.tables().Snapshot(), w.now
	w.sleep(w.between(0, pick(w.scheduler, []time.Duration{300 * time.Millisecond, 3 * time.Second, 20 * time.Second})))
	db.breakConnections()
	db.tables().RollBack(replica)
	db.snapshots = false
	db.keepWrites()
	w.note(w.process, "the database loses its commits since %.5f", from.Seconds())
	w.rollbacks = append(w.rollbacks, span{from, w.now})
	w.forgetAcknowledgements()
	db.down = true
	w.sleep(w.between(200*time.Millisecond, 5*time.Second))
	db.down = false
	w.backAt = w.now
	w.sleep(rollbackHold)
}

// rollbackHold is how long nodes hold after a rollback.
const rollbackHold = 10 * time.Second

// wasUndone reports whether something that was committed between two times may have been lost in a rollback.
func (w *world) wasUndone(from, to time.Duration) bool {
	return slices.ContainsFunc(w.rollbacks, func(lost span) bool { return lost.overlaps(from, to) })
}

// trustedTime returns the latest time that nodes have had reason to believe in, in milliseconds.
func (w *world) trustedTime() int64 {
	w.latestTrusted = max(w.latestTrusted, w.start.Add(w.now+w.trustedAhead).UnixMilli())
	return w.latestTrusted
}

func (w *world) trustClock() {
	const oldTimeLasts = 11 * time.Second // a node that misses the change goes on by the old time until its lease ends
	w.trustedTime()
	if w.db.ahead < w.trustedAhead {
		w.latestTrusted = max(w.latestTrusted, w.start.Add(w.now+w.trustedAhead+oldTimeLasts).UnixMilli())
	}
	w.trustedAhead = w.db.ahead
}

func (w *world) moveClock(by time.Duration) {
	w.note(w.process, "the database's clock moves by %s", by)
	w.db.ahead += by
}

func (w *world) jumpClock() {
	w.moveClock(w.between(-30*time.Second, 90*time.Second))
	w.trustClock()
	w.sleep(time.Second)
}

// leapClock has an operator correct the clock, or accept it.
func (w *world) leapClock() {
	leap := pick(w.scheduler, []time.Duration{-1, 1}) * w.between(6*time.Minute, 7*time.Minute)
	w.moveClock(leap)
	looksSuspended := leap > 0 && w.db.ahead.Abs() <= followedLeap // the nodes' own clocks show that time
	if looksSuspended {
		w.trustClock()
	}
	w.outlast()
	switch {
	case looksSuspended:
	case w.oneIn(2):
		w.moveClock(-leap)
	default:
		w.sleep(6 * time.Second) // no operator is quicker
		w.acceptClock(leap)
	}
	w.sleep(time.Second)
}

// acceptLeftoverLeap is for nodes that were away during several jumps, and hold because those add up to a leap.
func (w *world) acceptLeftoverLeap() {
	isLeap := func(p job.Problem) bool { return strings.Contains(p.Summary, "leapt") }
	holds := func(h *host) bool { return h.serving && !h.dead && slices.ContainsFunc(h.engine.Problems(), isLeap) }
	w.sleep(time.Second)
	for range 10 { // the call may go to a node that does not hold
		if slices.ContainsFunc(w.hosts, holds) {
			w.acceptClock(0)
			w.sleep(time.Second)
		}
	}
}

func (w *world) acceptClock(leap time.Duration) {
	w.clockWentBack = w.clockWentBack || leap < 0
	w.trustClock()
	w.insist(func() error {
		return w.call("AcceptClock", nil, func(ctx context.Context, h *host) error {
			return h.engine.Edit(ctx, func(b *engine.Batch) error {
				_, err := b.AcceptClock()
				return err
			})
		})
	})
}
