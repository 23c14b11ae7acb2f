package sim

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

const (
	nodeCount = 3
	// drainLimit outlasts the longest wait that the product documents: ten minutes for an XXL-JOB instance that cannot be reached.
	drainLimit = 15 * time.Minute
)

// world is one run of the simulation. Its own process runs the faults and the checks.
type world struct {
	*process
	net *network
	db  *database
	// hosts has the latest start of each node.
	hosts     []*host
	executors []*executor
	subjects  []*subject
	byID      map[int64]*subject
	// goInstances and xxlInstances have the latest start of each.
	goInstances  []*streamInstance
	xxlInstances []*xxlInstance
	// target answers the HTTP jobs, and caller is whoever uses the API.
	target, caller *process
	// calling says that callers go on, and callers counts those that have not finished.
	calling bool
	callers int

	faults
	ledger
	outcome
	// trace, if set, gets each line.
	trace func(line string)
}

// outcome is what a run has come to.
type outcome struct {
	// seeds counts the runs that have been added to it.
	seeds       int
	events      int64
	faultCounts map[string]int64
	findings    []finding
}

func newOutcome() outcome {
	return outcome{faultCounts: map[string]int64{}}
}

// simulate runs the world that a seed stands for. The trace may be nil.
func simulate(t *testing.T, seed uint64, trace func(line string)) (result outcome) {
	synctest.Test(t, func(*testing.T) {
		s := &scheduler{random: rand.New(rand.NewPCG(seed, 0)), start: time.Now()}
		w := &world{process: s.newProcess("world"), byID: map[int64]*subject{}, ledger: newLedger(), trace: trace}
		w.outcome = newOutcome()
		s.onPanic = func(p *process, value any, stack []byte) {
			w.accuse(disturbedHost, nil, "%s: panic: %v\n%s", p.name, value, stack)
		}
		s.run(w.process, w.live)
		result = w.outcome
	})
	return result
}

func (w *world) live() {
	w.planFaults()
	w.setUp()
	w.startCallers()
	w.Go(w.watchOverdueWork)
	w.injectFaults()
	w.calling = false
	w.await(drainLimit, func() bool { return w.callers == 0 })
	w.drain()
	w.checkTables()
	for _, h := range w.hosts {
		h.stop(time.Minute)
		w.checkNothingIsLeft(h)
	}
}

func (w *world) setUp() {
	w.net = &network{world: w, latency: pick(w.scheduler, []time.Duration{100, 250, 250, 1000}) * time.Microsecond}
	w.db = newDatabase(w)
	w.note(w.process, "the database has local locks: %t, tells nodes of nudges: %t", w.db.localLocks, w.db.listens)
	w.target = w.newProcess("target")
	w.caller = w.newProcess("caller")
	w.addExecutors()
	for n := range nodeCount {
		w.hosts = append(w.hosts, w.startHost(n))
	}
	for n := range 2 {
		w.goInstances = append(w.goInstances, w.startGoInstance(n))
		w.xxlInstances = append(w.xxlInstances, w.startXXLInstance(n))
	}
	w.sleep(time.Second)
	w.addJobs()
}

// drain sees every scheduled job run again, takes the schedules away, and waits for all work to end.
func (w *world) drain() {
	healedAt := w.now
	w.note(w.process, "the faults are over")
	w.acceptLeftoverLeap()
	scheduled := slices.DeleteFunc(slices.Clone(w.subjects), func(s *subject) bool { return s.definition.Schedules == nil })
	for _, s := range scheduled {
		if s.kind == paused {
			w.insist(func() error { return w.setPaused(s, false) })
		}
	}
	isSilent := func(s *subject) bool { return s.firedAt < healedAt }
	w.await(drainLimit, func() bool { return !slices.ContainsFunc(scheduled, isSilent) })
	for _, s := range scheduled {
		if isSilent(s) {
			w.accuse(fellSilent, []int64{s.id}, "%s is silent", s)
		}
		s.scheduledUntil = w.db.clock().UnixMilli()
		s.definition.Schedules = nil
		w.insist(func() error { return w.edit(s) })
	}
	isBusy := func(jobID int64) bool { return len(w.unfinished(jobID)) > 0 }
	w.await(drainLimit, func() bool {
		return len(w.db.tables().messages.rows) == 0 && !slices.ContainsFunc(w.db.jobIDs(), isBusy)
	})
}

// await returns once a condition holds, or the limit has passed.
func (w *world) await(limit time.Duration, holds func() bool) {
	for giveUpAt := w.now + limit; !holds() && w.now < giveUpAt; {
		w.sleep(200 * time.Millisecond)
	}
}

// insist repeats a call until it succeeds.
func (w *world) insist(call func() error) {
	var err error
	w.await(drainLimit, func() bool {
		err = call()
		return err == nil
	})
	if err != nil {
		w.accuse(leftOpen, nil, "a call keeps failing: %v", err)
	}
}
