package engine

import (
	"sync"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
)

// wakeUps is what the rest of the node tells the claim loop, sooner than the poll would.
type wakeUps struct {
	signal wait.Signal

	mu       sync.Mutex
	wake     int64
	rechecks map[int64]recheck
	// crowds has the executors that this node has found full.
	crowds map[int64]bool
	// changed says that the fleet has changed since the stalled jobs were last looked for.
	changed bool
}

// recheck is a reason to try an executor's stalled jobs again.
type recheck struct {
	// since leaves out the jobs that have been tried after it.
	since int64
	// thorough rechecks go through all the jobs, as long as there is room.
	thorough bool
}

func (a *wakeUps) wakeBy(at int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.wake == 0 || at < a.wake {
		a.wake = at
		a.signal.Raise()
	}
}

func (a *wakeUps) wakeAt() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.wake == 0 {
		return rules.Never
	}
	return a.wake
}

func (a *wakeUps) clearWake() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wake = 0
}

func (a *wakeUps) roomIn(executorID, now int64) {
	a.recheck(executorID, recheck{since: now, thorough: true})
}

func (a *wakeUps) recheck(executorID int64, v recheck) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.rechecks == nil {
		a.rechecks = map[int64]recheck{}
	}
	known := a.rechecks[executorID]
	a.rechecks[executorID] = recheck{since: max(known.since, v.since), thorough: known.thorough || v.thorough}
	a.signal.Raise()
}

func (a *wakeUps) takeRechecks() map[int64]recheck {
	a.mu.Lock()
	defer a.mu.Unlock()
	rechecks := a.rechecks
	a.rechecks = nil
	return rechecks
}

func (a *wakeUps) crowd(executorID int64, crowded bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.crowds == nil {
		a.crowds = map[int64]bool{}
	}
	a.crowds[executorID] = crowded
	if !crowded {
		delete(a.crowds, executorID)
	}
}

func (a *wakeUps) crowded(executorID int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.crowds[executorID]
}

func (a *wakeUps) fleetChanged() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.changed = true
}

func (a *wakeUps) takeChanged() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	changed := a.changed
	a.changed = false
	return changed
}
