package engine

import (
	"context"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// idsPerMilli is more than an installation uses, so a count that is raised to
	// the time at this rate has passed every id that was given out before.
	idsPerMilli = 100
)

// AfterRestore gives up all that may have run since the database was backed up, and returns
// the runs that it has cancelled. Nothing fires meanwhile: any node that runs is holding.
func (e *Engine) AfterRestore(ctx context.Context) (cancelled []int64, _ error) {
	jobIDs, err := e.restoredJobs(ctx)
	if err != nil {
		return nil, err
	}
	var held bool
	var floor int64
	err = e.tx(ctx, func(c Conn) (err error) {
		held, err = c.TablesAreNew()
		if !held || err != nil {
			return err
		}
		floor, err = e.markNewRuns(c)
		return err
	})
	if err == nil && !held {
		floor, err = rules.Never, e.removeStoppedNodes(ctx)
	}
	if err != nil {
		return nil, err
	}
	err = e.tx(ctx, func(c Conn) error { return c.EnsureCount(store.RunIDs, e.Now()*idsPerMilli) })
	if err != nil {
		return nil, err
	}
	if err := e.emptyInbox(ctx, (*batch).Lock); err != nil {
		return nil, err
	}
	for _, jobID := range jobIDs {
		replies, err := e.Do(ctx, jobID, rules.Restored{NewIDs: floor})
		if err != nil {
			return cancelled, err
		}
		cancelled = append(cancelled, replies.Cancelled...)
	}
	slices.Sort(cancelled)
	err = e.emptyInbox(ctx, (*batch).Lock)
	if err != nil {
		return cancelled, err
	}
	return cancelled, e.tx(ctx, Conn.AdoptTables)
}

// restoredJobs fails if there are none, since the command was then given the wrong database.
func (e *Engine) restoredJobs(ctx context.Context) ([]int64, error) {
	err := e.poll(ctx)
	if err != nil {
		return nil, err
	}
	jobIDs, err := get(ctx, e.db, Conn.JobIDs)
	if err != nil || len(jobIDs) > 0 {
		return jobIDs, err
	}
	var held bool
	err = e.tx(ctx, func(c Conn) (err error) {
		held, err = c.TablesAreNew()
		return err
	})
	if err == nil && !held {
		err = job.Errorf(job.ErrRefused, "the database holds no job; check that it is the one that was restored")
	}
	return nil, err
}

// AfterMove lets nodes fire on new tables as they are.
func (e *Engine) AfterMove(ctx context.Context) error {
	_, err := e.restoredJobs(ctx)
	if err != nil {
		return err
	}
	return e.tx(ctx, Conn.AdoptTables)
}

// checkTables adopts the tables unless they are certainly new ones, which only the operator can vouch for.
func (e *Engine) checkTables(ctx context.Context) error {
	var held bool
	var floor int64
	err := e.tx(ctx, func(c Conn) (err error) {
		held, err = c.TablesAreNew()
		if err != nil {
			return err
		}
		if !held {
			return c.AdoptTables()
		}
		floor, err = e.markNewRuns(c)
		return err
	})
	if err != nil {
		return err
	}
	e.ids.raiseFloor(floor)
	e.tablesAreNew.Store(held)
	return e.poll(ctx)
}

// markNewRuns has the runs that are triggered from now on take ids that cannot have been used, and returns the lowest.
func (e *Engine) markNewRuns(c Conn) (int64, error) {
	floor, err := c.Count(store.HeldFloor)
	if err != nil || floor != 0 {
		return floor, err
	}
	used, err := c.TakeIDs(store.RunIDs, 0)
	if err != nil {
		return 0, err
	}
	floor = max(used, e.Now()*idsPerMilli)
	return floor, c.SetCounts(map[store.Counter]int64{store.RunIDs: floor, store.HeldFloor: floor})
}

// removeStoppedNodes fails if a node is running. A fresh backup holds leases too, but nobody renews those.
func (e *Engine) removeStoppedNodes(ctx context.Context) error {
	before, err := get(ctx, e.db, Conn.Nodes)
	if err != nil {
		return err
	}
	leased := func(n store.Node) bool { return n.LeaseUntil >= e.Now() }
	for began := time.Now(); slices.ContainsFunc(before, leased) && time.Since(began) < leaseDoubt && wait.Sleep(ctx, pollEvery) == nil; {
		nodes, err := get(ctx, e.db, Conn.Nodes)
		if err != nil {
			return err
		}
		for _, n := range nodes {
			if !slices.ContainsFunc(before, func(was store.Node) bool { return was.ID == n.ID && was.LeaseUntil == n.LeaseUntil }) {
				return job.Errorf(job.ErrRefused, "node %s is running on this database; stop every node, and restore the backup again if they have run on it", n.Name)
			}
		}
	}
	return e.tx(ctx, func(c Conn) error {
		for _, n := range before {
			if _, err := c.RemoveNode(n.ID, rules.Never); err != nil {
				return err
			}
		}
		return nil
	})
}

// emptyInbox also reads the messages that reading others has posted.
func (e *Engine) emptyInbox(ctx context.Context, lock locker) error {
	for {
		jobIDs, err := get(ctx, e.db, func(c Conn) ([]int64, error) { return c.Addressees(0, messagesPerBatch) })
		if len(jobIDs) == 0 {
			return err
		}
		taken, err := e.receiveWith(ctx, lock, jobIDs)
		if taken == 0 || err != nil {
			return err
		}
	}
}
