package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// While the database is not to be believed, a node holds: it fires, starts, times out and purges nothing.
// It still takes triggers and results.

// held reports whether the node holds.
func (e *Engine) held() bool { return e.clock.leap.Load() != 0 || e.mayRepeat() }

// mayRepeat reports whether the database may show work as still to be done that has been done.
func (e *Engine) mayRepeat() bool {
	inDoubt := e.history.pollFailed.Load() || e.history.unsettled() || e.isJustBack()
	p := e.lastPoll.Load()
	return inDoubt || p.Rewritten != 0 || e.Now() < p.RolledBackAt+rollbackHold.Milliseconds()
}

// timeToTell is how long other nodes need to announce a rollback, once the database is back.
const timeToTell = time.Second

// isJustBack is for a node that may have missed all the commits that a failover has lost, and so cannot see the rollback itself.
func (e *Engine) isJustBack() bool {
	backAt := time.Duration(e.history.backAt.Load())
	return backAt != 0 && time.Since(origin)-backAt < timeToTell && len(*e.nodes.Load()) > 1
}

// meetDatabase finds out whether a node that is starting must hold.
func (e *Engine) meetDatabase(ctx context.Context) error {
	err := e.poll(ctx)
	if err != nil {
		return err
	}
	err = e.tx(ctx, func(c Conn) error { return c.EnsureCount(store.Progress, 0) })
	if err != nil {
		return err
	}
	err = errors.Join(e.checkTables(ctx), e.noteClock(ctx))
	e.reportHolds()
	return err
}

// checkDatabase does the writing that the polls call for, and reports the holds.
func (e *Engine) checkDatabase(ctx context.Context) error {
	defer e.reportHolds()
	if !e.InTouch() {
		return ErrIdle
	}
	err := errors.Join(e.recoverFromRollback(ctx), e.noteProgress(ctx), e.noteClock(ctx))
	if e.lastPoll.Load().Rewritten == 0 {
		e.tablesAreNew.Store(false)
	} else if !e.tablesAreNew.Load() {
		err = errors.Join(err, e.checkTables(ctx))
	}
	return err
}

// rollbackShown is how long a rollback counts as a problem. It is over much sooner, but people must get to see it.
const rollbackShown = 2 * time.Minute

func (e *Engine) reportHolds() {
	leap, direction := e.clock.leap.Load(), "ahead"
	if leap < 0 {
		direction = "back"
	}
	size := job.Duration((time.Duration(leap) * time.Millisecond).Abs().Round(time.Second))
	e.reportIf(leap != 0, job.Problem{
		Summary: "the database's clock has leapt, so firing is held", Critical: true,
		Cause: fmt.Sprintf("it has gone %s by %s; set it right, or run `belfry clock accept` if it is right now", direction, size),
	})
	e.reportIf(e.tablesAreNew.Load(), job.Problem{
		Summary: "the database is a restored copy, so firing is held", Critical: true,
		Cause: "run `belfry restored` if jobs may have run since the dump was taken, or `belfry restored --nothing-lost` if every node had stopped before",
	})
	e.reportIf(e.Now() < e.lastPoll.Load().RolledBackAt+rollbackShown.Milliseconds(), job.Problem{
		Summary: "the database was rolled back",
		Cause: "it has lost commits, as in a failover to a replica that lagged; what had fired is not fired again, " +
			"but the triggers, results and edits of that time are gone; firing goes on by itself after " + rollbackHold.String(),
	})
}
