package rules

import (
	"cmp"
	"slices"
)

// An instance that keeps its state by handler mixes up the attempts of jobs that share one, and reports
// one's result as the other's. So it gets one attempt of a handler at a time.

// OpenHandler is an open attempt's row, with its job's handler.
type OpenHandler struct {
	ID               int64
	Address, Handler string
}

// handlerUse is a handler at work on an instance. The handler is empty if its job has been deleted, and may then be any.
type handlerUse struct {
	executorID        int64
	identity, handler string
}

// handlerUses is the set of them that a batch knows of.
type handlerUses map[handlerUse]bool

func keepsStateByHandler(i *Instance) bool { return i.StateByHandler }

// sharesHandler reports whether the job may have to wait for other jobs of its handler.
func (t *turn) sharesHandler() bool {
	return t.plan.SharedHandler && slices.ContainsFunc(t.instances, keepsStateByHandler)
}

// freesHandler reports whether jobs may be waiting for an executor's attempts that this batch has ended.
func (b *batch) freesHandler(x *Executor) bool {
	shares := func(j *batchJob) bool { return j.plan.ExecutorID == x.ID && j.plan.SharedHandler }
	return slices.ContainsFunc(x.Instances, keepsStateByHandler) && slices.ContainsFunc(b.jobList, shares)
}

// loadHandlerUses must follow loadLimits, which keeps other nodes from adding to them.
func (b *batch) loadHandlerUses(turns []*turn) handlerUses {
	uses := handlerUses{}
	loaded := map[int64]bool{}
	for _, t := range turns {
		if !t.sharesHandler() || loaded[t.executor.ID] {
			continue
		}
		loaded[t.executor.ID] = true
		stored, _ := b.ask(OpenHandlers{t.executor.ID})
		for _, row := range stored.Handlers {
			if b.runs[row.ID] == nil { // the batch's own copy is newer
				uses[handlerUse{t.executor.ID, AddressIdentity(row.Address), row.Handler}] = true
			}
		}
	}
	if len(loaded) == 0 {
		return nil
	}
	for _, r := range b.runs {
		if r.Phase.In(OpenPhases) {
			uses[handlerUse{r.ExecutorID, AddressIdentity(r.Address), r.job.plan.Handler}] = true
		}
	}
	return uses
}

// serveSharing is serve with the instances that are at work on the job's handler counted as busy.
func (b *batch) serveSharing(t *turn, uses handlerUses) {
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

// orderByWait lets the oldest run go first among the jobs that share handlers, so that a busy one starves no other. The rest keep their places.
func orderByWait(turns []*turn) {
	var places []int
	var sharing []*turn
	for n, t := range turns {
		if t.sharesHandler() {
			places = append(places, n)
			sharing = append(sharing, t)
		}
	}
	slices.SortStableFunc(sharing, func(x, y *turn) int { return cmp.Compare(x.waitingSince(), y.waitingSince()) })
	for n, t := range sharing {
		turns[places[n]] = t
	}
}

func (j *batchJob) waitingSince() int64 {
	since := Never
	for _, r := range j.runs {
		if r.Phase.In(WaitingPhases) {
			since = min(since, r.DueAt)
		}
	}
	return since
}
