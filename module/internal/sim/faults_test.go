package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// A fault strikes one target, lasts for a while, and returns once it has put things right.
type fault struct {
	kind string
	// choose returns the name of a target, and what to do to it. That is nil if the fault cannot strike now.
	choose func(*world) (target string, strike func())
}

// faultKinds is all that can go wrong. Each seed uses some of them.
var faultKinds = []fault{
	{"node crash", onNode((*world).crashNode)},
	{"node freeze", onNode((*world).freezeNode)},
	{"node stop", onNode((*world).stopNode)},
	{"node cut off from the database", onNode(func(w *world, h *host) { w.cut(w.db.process, h) })},
	{"node of an older version", onNode((*world).mixVersions)},
	{"instance crash", onInstance((*world).crashInstance)},
	{"instance freeze", onInstance(func(w *world, p *process, _ func()) { w.freeze(p) })},
	{"instance stop", (*world).stopInstance},
	{"instance cut off from nodes", onInstance(func(w *world, p *process, _ func()) { w.cut(p, w.hosts[w.random.IntN(nodeCount):]...) })},
	{"database outage", onDatabase((*world).stopDatabase)},
	{"unreliable commits", onDatabase((*world).spoilCommits)},
	{"rollback", (*world).chooseRollback},
	{"clock jump", onDatabase((*world).jumpClock)},
	{"clock leap", onDatabase((*world).leapClock)},
	{"job refused", onJob((*world).refuseJob)},
	{"job locked", onJob((*world).lockJob)},
	{"foreign result", (*world).reportForOthers},
}

// faults is what a seed lets go wrong, and what has so far.
type faults struct {
	kinds                        []fault
	lateResults, repeatedResults bool
	// Faults strike for the length, with up to longestPause between them.
	length, longestPause time.Duration

	troubles []*trouble
	// rollbacks are the spans whose commits the database has lost.
	rollbacks []span
	// survivor is a node that no fault strikes during a rollback.
	survivor *host
	// backAt is when the database came back from the last of those.
	backAt time.Duration
	// trustedAhead is the database's ahead without a leap that nobody has accepted. latestTrusted is the most that such a clock has shown.
	trustedAhead  time.Duration
	latestTrusted int64
	// clockWentBack says that an operator has accepted a leap back.
	clockWentBack bool
}

type span struct{ from, to time.Duration }

func (s span) overlaps(from, to time.Duration) bool { return s.from <= to && from <= s.to }

// trouble is a fault that has struck. It lasts for ever until it ends.
type trouble struct {
	span
	target string
}

// planFaults draws first of all, so that a seed keeps its kinds of faults and its length when the product changes.
func (w *world) planFaults() {
	w.kinds = slices.Clone(faultKinds)
	w.random.Shuffle(len(w.kinds), func(a, b int) { w.kinds[a], w.kinds[b] = w.kinds[b], w.kinds[a] })
	w.kinds = w.kinds[:pick(w.scheduler, []int{1, 2, 4, 8, len(faultKinds)})]
	w.lateResults, w.repeatedResults = w.oneIn(2), w.oneIn(2)
	w.longestPause = pick(w.scheduler, []time.Duration{2, 2, 6, 20}) * time.Second
	// Only the longest lets a clock that has leapt back come round to due times that have run.
	w.length = pick(w.scheduler, []time.Duration{1, 1, 1, 2, 2, 2, 3, 7}) * time.Minute
}

// injectFaults returns when the last has ended.
func (w *world) injectFaults() {
	for w.now < w.length {
		w.sleep(w.between(0, w.longestPause))
		w.inject(pick(w.scheduler, w.kinds))
	}
	w.lateResults, w.repeatedResults = false, false
	w.await(2*drainLimit, func() bool { return !w.troubled("", w.now) })
}

// inject does nothing to a target that is in trouble already.
func (w *world) inject(f fault) {
	target, strike := f.choose(w)
	if strike == nil || w.troubled(target, w.now) {
		return
	}
	t := &trouble{span{w.now, wait.Forever}, target}
	w.troubles = append(w.troubles, t)
	w.countFault(f.kind, target)
	w.Go(func() {
		strike()
		t.to = w.now
		w.note(w.process, "FAULT ends: %s, %s", f.kind, target)
	})
}

func (w *world) countFault(kind, target string) {
	w.faultCounts[kind]++
	w.note(w.process, "FAULT: %s, %s", kind, target)
}

// troubled reports whether a target whose name begins with the prefix has been in trouble since a time.
func (w *world) troubled(prefix string, since time.Duration) bool {
	return slices.ContainsFunc(w.troubles, func(t *trouble) bool { return t.to >= since && strings.HasPrefix(t.target, prefix) })
}

// outlast waits for as long as a fault lasts: less than a lease, about as long as one, or long enough to be reported.
func (w *world) outlast() {
	w.sleep(w.between(0, pick(w.scheduler, []time.Duration{1, 1, 5, 5, 12, 12, 25, 80})*time.Second))
}

func onJob(strike func(*world, *subject)) func(*world) (string, func()) {
	return func(w *world) (string, func()) {
		s := w.anySubject()
		return s.target(), func() { strike(w, s) }
	}
}

func (s *subject) target() string { return fmt.Sprint("job ", s.id) }

// refuseJob has the database refuse a job's runs, and sometimes its state too.
func (w *world) refuseJob(s *subject) {
	stateToo := w.oneIn(3)
	w.db.refuses[s.id] = func(j rules.JobChange) bool {
		return stateToo && j.Differs() || slices.ContainsFunc(j.Runs, rules.Change[rules.Run].Differs)
	}
	w.outlast()
	delete(w.db.refuses, s.id)
}

// lockJob is another session that keeps a job's row locked, if it finds it free.
func (w *world) lockJob(s *subject) {
	tx, row := w.db.begin(w.process, w.random.IntN(nodeCount)), w.db.states.row(s.id)
	tx.heardAt = wait.Forever
	w.await(time.Second, func() bool { return w.db.holder(row, tx) == nil })
	if w.db.holder(row, tx) == nil {
		tx.locks = append(tx.locks, row)
		w.outlast()
	}
	w.db.end(tx, errBroken)
}

// reportForOthers says of each attempt at work that it has succeeded, with another executor's token or by another protocol.
func (w *world) reportForOthers() (string, func()) {
	return "stranger", func() {
		for _, s := range w.subjects {
			for _, x := range slices.Clone(s.atWork) {
				own := s.executor
				witness := pick(w.scheduler, []engine.Witness{
					{Via: own.via, ExecutorIDs: []int64{own.id%4 + 1}}, {Via: own.via%3 + 1, ExecutorIDs: []int64{own.id}},
				})
				_ = w.call("Report as a stranger", []int64{x.id}, func(ctx context.Context, h *host) error { // it is refused or ignored
					decided, err := h.engine.Settle(ctx, witness, []work.Result{{AttemptID: x.id, State: job.Succeeded}})
					if decided > 0 {
						w.accuse(strangerObeyed, x.ids(), "%s was ended by %+v", x.attempt, witness)
					}
					return err
				})
			}
		}
	}
}
