package engine

import (
	"slices"
	"sync"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

// A batch that serves a queue must not wait long for a lock, or a frozen node that holds one job would hold up all.
// It waits briefly, since most locks are soon free and the database grants them in turn. If that fails it is run
// again, and passes over what is locked. The node remembers those locks, and waits for them no more until it has had them.

// contended has the locks that the node has lately found taken.
type contended struct {
	mu    sync.Mutex
	locks map[lockID]bool
}

// lockID names a job's lock, or that of an executor's limit. With an attempt, it says that the job has been told of that one's waiting result.
type lockID struct{ jobID, executorID, attemptID int64 }

func (c *contended) has(id lockID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.locks[id]
}

func (c *contended) set(id lockID, taken bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !taken {
		delete(c.locks, id)
		return
	}
	if c.locks == nil {
		c.locks = map[lockID]bool{}
	}
	c.locks[id] = true
}

func (c *contended) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.locks = nil
}

func (b *batch) lockMode(id lockID) store.LockMode {
	switch {
	case b.editing || b.patient:
		return store.Wait
	case b.timedOut || b.engine.contended.has(id):
		return store.SkipLocked
	}
	return store.WaitBriefly
}

// A locker is Lock or lockFree.
type locker func(b *batch, jobIDs ...int64) error

// Lock takes jobs into the batch, all at once and in the right order. It leaves out those that do not exist.
func (b *batch) Lock(jobIDs ...int64) error { return b.lock(jobIDs, store.Wait) }

// lockFree is Lock that notes in passedOver, instead of waiting, the jobs that another transaction keeps locked.
func (b *batch) lockFree(jobIDs ...int64) error {
	byMode := map[store.LockMode][]int64{}
	for _, id := range jobIDs {
		mode := b.lockMode(lockID{jobID: id})
		byMode[mode] = append(byMode[mode], id)
	}
	for _, mode := range []store.LockMode{store.Wait, store.WaitBriefly, store.SkipLocked} {
		if err := b.lock(byMode[mode], mode); err != nil {
			return err
		}
	}
	return b.notePassedOver(byMode[store.SkipLocked])
}

// notePassedOver tells the jobs that are locked elsewhere from those that do not exist.
func (b *batch) notePassedOver(tried []int64) error {
	existing, err := b.db.JobStates(b.notLocked(tried))
	for _, state := range existing {
		b.passedOver[state.JobID] = true
	}
	for _, id := range tried {
		b.engine.contended.set(lockID{jobID: id}, b.passedOver[id])
	}
	return err
}

func (b *batch) notLocked(jobIDs []int64) []int64 {
	return slices.DeleteFunc(slices.Clone(jobIDs), func(id int64) bool { return b.locked[id] != nil })
}

func (b *batch) lock(jobIDs []int64, mode store.LockMode) error {
	jobIDs = b.notLocked(jobIDs)
	if len(jobIDs) == 0 {
		return nil
	}
	if b.losses > 0 && mode != store.SkipLocked {
		if err := b.db.Seize(jobIDs); err != nil {
			return err
		}
	}
	states, err := b.db.LockJobStates(jobIDs, mode)
	if err != nil {
		return err
	}
	return b.take(states)
}

// lockLimit answers a rules.CountOpen.
func (b *batch) lockLimit(executorID int64) (rules.Answer, error) {
	id := lockID{executorID: executorID}
	open, locked, err := b.db.LockRunning(executorID, b.lockMode(id))
	if err == nil {
		b.engine.contended.set(id, !locked)
	}
	return rules.Answer{Number: open, Locked: !locked}, err
}
