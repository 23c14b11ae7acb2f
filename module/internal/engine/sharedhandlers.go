package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/xxljob"
)

// An instance that keeps its state by handler mixes up the attempts of jobs that share one, and reports
// one's result as the other's. So it gets one attempt of a handler at a time.

// handlerUse is a handler at work on an instance. The handler is empty if its job has been deleted, and may then be any.
type handlerUse struct {
	executorID        int64
	identity, handler string
}

// handlerUses is the set of them that a batch knows of.
type handlerUses map[handlerUse]bool

func keepsStateByHandler(i *Instance) bool { return i.StateByHandler }

// mayKeepStateByHandler holds for a hand-entered address, which may send no heartbeat that would tell.
func mayKeepStateByHandler(i *Instance) bool { return i.Position > 0 && !i.StateByHandler }

// NoteStateByHandler implements delivery.Owner.
func (e *Engine) NoteStateByHandler(ctx context.Context, instance xxljob.Target) error {
	x := e.Fleet().Named(store.Key(instance.AppName))
	if x == nil {
		return nil
	}
	err := e.Tx(ctx, func(c *store.Conn) error {
		if err := c.Bump(store.Fleet, 1); err != nil {
			return err
		}
		was, err := c.Instance(x.ID, AddressIdentity(instance.Address))
		if err != nil || was.ID == 0 {
			return err
		}
		now := was
		now.StateByHandler = true
		return c.SaveInstance(was, &now)
	})
	if err != nil {
		return err
	}
	return e.Refresh(ctx)
}

// takesTurns reports whether the job may have to wait for other jobs of its handler.
func (t *turn) takesTurns() bool {
	return t.plan.SharedHandler && slices.ContainsFunc(t.instances, keepsStateByHandler)
}

// freesHandler reports whether jobs may be waiting for an executor's attempts that this batch has ended.
func (b *Batch) freesHandler(x *Executor) bool {
	shares := func(j *jobState) bool { return j.plan.executorID == x.ID && j.plan.SharedHandler }
	return slices.ContainsFunc(x.Instances, keepsStateByHandler) && slices.ContainsFunc(b.locked, shares)
}

// loadHandlerUses needs the locks that lockLimits has taken.
func (b *Batch) loadHandlerUses(turns []*turn) (handlerUses, error) {
	uses, loaded := handlerUses{}, map[int64]bool{}
	for _, t := range turns {
		if !t.takesTurns() || loaded[t.executor.ID] {
			continue
		}
		loaded[t.executor.ID] = true
		stored, err := b.OpenHandlers(t.executor.ID)
		if err != nil {
			return nil, err
		}
		for _, open := range stored {
			if b.runs[open.ID] == nil { // the batch's own copy is newer
				uses[handlerUse{t.executor.ID, AddressIdentity(open.Address), open.Handler}] = true
			}
		}
	}
	if len(loaded) == 0 {
		return nil, nil
	}
	for _, r := range b.runs {
		if r.Phase == store.Running || r.Phase == store.Stopping {
			uses[handlerUse{r.ExecutorID, AddressIdentity(r.Address), r.job.plan.Handler}] = true
		}
	}
	return uses, nil
}

// serveInTurn is serve with the instances that are at work on the job's handler counted as busy.
func (b *Batch) serveInTurn(t *turn, uses handlerUses) {
	use := func(i *Instance, handler string) handlerUse {
		return handlerUse{t.executor.ID, AddressIdentity(i.Address), handler}
	}
	for _, i := range t.instances {
		if i.StateByHandler && (uses[use(i, t.plan.Handler)] || uses[use(i, "")]) {
			t.occupy(i.Address)
		}
	}
	b.serve(t)
	for _, i := range t.instances {
		if t.busy[AddressIdentity(i.Address)] {
			uses[use(i, t.plan.Handler)] = true
		}
	}
}

// orderByWait lets the oldest run go first among the jobs that take turns, so that a busy one starves no other. The rest keep their places.
func orderByWait(turns []*turn) {
	var places []int
	var waiting []*turn
	for n, t := range turns {
		if t.takesTurns() {
			places = append(places, n)
			waiting = append(waiting, t)
		}
	}
	slices.SortStableFunc(waiting, func(x, y *turn) int { return cmp.Compare(x.waitingSince(), y.waitingSince()) })
	for n, t := range waiting {
		turns[places[n]] = t
	}
}

func (j *jobState) waitingSince() int64 {
	since := store.Never
	for _, r := range j.runs {
		if r.Phase == store.Ready || r.Phase == store.Queued {
			since = min(since, r.DueAt)
		}
	}
	return since
}
