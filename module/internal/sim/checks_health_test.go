package sim

import (
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
)

// These are the checks of promises 7, 9 and 10.

const (
	// mostGoroutines bounds an engine's own. It has about 20 loops, and one for each call that it is making.
	mostGoroutines = 100
	// aftermath is how long a fault goes on having effects.
	aftermath = 20 * time.Second
)

// checkNoPanic finds the panics that a node has contained.
func (w *world) checkNoPanic(p *process, err error) {
	if err != nil && strings.HasPrefix(err.Error(), "panic:") {
		w.accuse(disturbedHost, nil, "%s: %v", p.name, err)
	}
}

// checkHasNoConnection is for a task that is about to take one. With two at once, a small pool could deadlock.
func (w *world) checkHasNoConnection(t *task) {
	if t.connected {
		w.accuse(disturbedHost, nil, "a goroutine of %s takes a second connection:\n%s", t.process.name, debug.Stack())
	}
}

// engineScheduler counts the goroutines that an engine starts, apart from those that serve its callers.
type engineScheduler struct {
	*host
	goroutines int
}

func (s *engineScheduler) Go(fn func()) {
	s.goroutines++
	if s.goroutines == mostGoroutines {
		s.world.accuse(disturbedHost, nil, "%s has %d goroutines", s.name, s.goroutines)
	}
	s.host.Go(func() {
		fn()
		s.goroutines--
	})
}

// checkNothingIsLeft is for a node that has stopped with no fault and no work.
func (w *world) checkNothingIsLeft(h *host) {
	w.await(2*time.Minute, func() bool { return len(h.tasks) == 0 })
	if len(h.tasks) > 0 || h.pool.inUse > 0 {
		w.accuse(disturbedHost, nil, "%s has stopped, and still has %d goroutines and %d connections", h.name, len(h.tasks), h.pool.inUse)
	}
}

// hadOwnTrouble reports whether something other than another job's trouble may have held up a job's work on a node.
func (w *world) hadOwnTrouble(node *process, s *subject, since time.Duration) bool {
	return w.troubled(node.name, since-aftermath) || w.troubled("database", since-aftermath) ||
		w.wasUnusable(s, since) || w.wasStuck(w.db.counters.row(store.RunIDs), since)
}

// wasUnusable reports whether a job has been locked, refused or unreadable.
func (w *world) wasUnusable(s *subject, since time.Duration) bool {
	return w.troubled(s.target(), since-aftermath) || w.wasStuck(w.db.states.row(s.id), since)
}

// wasStuck reports whether a frozen node has kept a row locked.
func (w *world) wasStuck(row rowID, since time.Duration) bool {
	return w.db.stuckAt[row] >= since-time.Second && w.db.stuckAt[row] != 0
}

// promptly is how long a trigger or a result may take while only other jobs are in trouble.
func (w *world) promptly() time.Duration {
	if w.db.localLocks { // a batch can lose race after race, and a due job is left to the node whose share it is in
		return 1500 * time.Millisecond
	}
	return 500 * time.Millisecond
}

func (w *world) checkTriggerIsPrompt(h *host, s *subject, askedAt time.Duration) {
	if w.now-askedAt > w.promptly() && s.kind != renamed && !w.hadOwnTrouble(h.process, s, askedAt) {
		w.accuse(heldUp, []int64{s.id}, "a trigger of %s took %s on %s", s, w.now-askedAt, h.name)
	}
}

func (w *world) checkResultIsPrompt(a *attempt) {
	took := w.now - a.reported.at
	if a.reported.by != nil && took > w.promptly() && !w.hadOwnTrouble(a.reported.by, a.subject, a.reported.at) {
		w.accuse(heldUp, a.ids(), "the result of %s took %s on %s", a, took, a.reported.by.name)
	}
}

func (w *world) checkFiringIsPrompt(r *madeRun) {
	late, allowed := w.db.clock().Sub(time.UnixMilli(r.scheduledAt)), w.promptly()+500*time.Millisecond
	dueAt := w.now - late
	if late <= allowed || w.troubled("node", dueAt-aftermath) || w.hadOwnTrouble(r.made.by, r.subject, dueAt) {
		return
	}
	w.accuse(heldUp, []int64{r.id, r.subject.id}, "run %d of %s was made %s late", r.id, r.subject, late)
}

// watchOverdueWork wants some node to have a problem while a job's due times are left alone.
func (w *world) watchOverdueWork() {
	// A job is overdue after 30 s, and a node must see that for 10 s before it says so.
	const overdueAfter, noticedWithin = 32 * time.Second, 15 * time.Second
	silentSince := map[*host]time.Duration{}
	for {
		w.sleep(time.Second)
		before := w.start.Add(w.now + w.trustedAhead - overdueAfter).UnixMilli()
		overdue := slices.IndexFunc(w.subjects, func(s *subject) bool {
			return s.period() != 0 && s.kind != paused && s.scheduledUntil == 0 && s.lastDue < before
		})
		awake := slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return !h.serving || h.stopping || h.dead || h.frozen })
		isSaid := overdue >= 0 && slices.ContainsFunc(awake, func(h *host) bool { return len(h.engine.Problems()) > 0 })
		for _, h := range w.hosts {
			_, known := silentSince[h]
			if !known || overdue < 0 || isSaid || !slices.Contains(awake, h) {
				silentSince[h] = w.now
			}
			if w.now-silentSince[h] == noticedWithin {
				w.accuse(saidAllIsWell, []int64{w.subjects[overdue].id}, "%s has had no due time since %s, and %s says nothing",
					w.subjects[overdue], w.showTime(w.subjects[overdue].lastDue), h.name)
			}
		}
	}
}
