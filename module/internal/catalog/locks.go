package catalog

import (
	"context"
	"errors"
	"math"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// An edit locks one executor, or the whole catalog. Only the latter may change a calendar or link one
// job to another, so an edit of one executor can rely on calendars, and on no new link appearing.

// reach is what an edit locks, and the ids that have been taken for its new jobs.
type reach struct {
	// executorKey is empty for the whole catalog.
	executorKey string
	firstID     int64
	ids         int64
}

// standInID is above every job's id. An edit numbers its jobs from here until it is known to need real ids, so a refusal wastes none.
const standInID = math.MaxInt32 + 1

var (
	errNeedsCatalog = errors.New("the edit must lock the whole catalog")
	errNeedsIDs     = errors.New("the edit needs ids for its new jobs")
)

// Transact runs fn in an edit that locks the whole catalog, perhaps several times, and commits it.
func Transact(ctx context.Context, c *access.Call, fn func(*Edit) error) error {
	_, err := tryEdit(ctx, c, reach{}, fn)
	return err
}

// TransactOn is Transact for an edit that changes only one executor and its jobs. Other executors' edits go on beside it.
func TransactOn(ctx context.Context, c *access.Call, executor string, fn func(*Edit) error) error {
	r := reach{executorKey: canonical.Key(executor), firstID: standInID}
	for {
		e, err := tryEdit(ctx, c, r, fn)
		if errors.Is(err, errNeedsCatalog) {
			return Transact(ctx, c, fn)
		}
		if !errors.Is(err, errNeedsIDs) {
			return err
		}
		// In a transaction of its own, or all executors would take turns on the counter.
		r.ids = e.usedIDs
		err = c.Engine.Tx(ctx, func(db *store.Conn) (err error) {
			r.firstID, err = takeJobIDs(db, r.ids)
			return err
		})
		if err != nil {
			return err
		}
	}
}

func (e *Edit) holdsCatalog() bool { return e.reach.executorKey == "" }

func (e *Edit) lock() error {
	if e.holdsCatalog() {
		return e.LockCatalog()
	}
	return e.LockExecutor(e.reach.executorKey)
}

// NextJobID returns the id that the next new job gets.
func (e *Edit) NextJobID() (int64, error) {
	if e.holdsCatalog() {
		return e.Count(store.JobIDs)
	}
	return e.reach.firstID + e.usedIDs, nil
}

// newJobIDs returns the first of n ids.
func (e *Edit) newJobIDs(n int64) (int64, error) {
	if e.holdsCatalog() && n > 0 {
		return takeJobIDs(e.Conn, n)
	}
	e.usedIDs += n
	return e.reach.firstID + e.usedIDs - n, nil
}

func takeJobIDs(db *store.Conn, n int64) (int64, error) {
	first, err := db.TakeIDs(store.JobIDs, n)
	if err == nil && first+n > math.MaxInt32 {
		return 0, job.Errorf(job.ErrRefused, "job ids, which XXL-JOB executors hold in 32 bits, have run out")
	}
	return first, err
}
