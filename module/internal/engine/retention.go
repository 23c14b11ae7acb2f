package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

const (
	purgeEvery   = 10 * time.Second
	rowsPerPurge = 500
	jobsPerPurge = 50
)

// purgeHistory purges history, in small steps with rests between, so that firing stays on time.
func (e *Engine) purgeHistory(ctx context.Context) {
	for rest := purgeEvery; wait.Sleep(ctx, rest) == nil; {
		well := e.try(ctx, "purge old runs", func(ctx context.Context) error {
			if !e.mayPurge() {
				return ErrIdle
			}
			began := time.Now()
			excess, err := store.Get(ctx, e.Store, func(c *store.Conn) ([]store.Excess, error) { return c.ExcessHistories(e.Now()) })
			if err != nil {
				return err
			}
			rest = min(max(purgeEvery, 300*time.Since(began)), 5*time.Minute) // looking costs more with many jobs
			err = e.purge(ctx, excess)
			if len(excess) == 0 {
				return cmp.Or(err, ErrIdle)
			}
			return err
		})
		if !well {
			rest = retryAfter
		}
	}
}

// Throttle repeats step while it has more to do, resting as long as it works.
func Throttle(ctx context.Context, step func() (more bool, err error)) error {
	for {
		began := time.Now()
		more, err := step()
		if err != nil || !more || wait.Sleep(ctx, time.Since(began)) != nil {
			return err
		}
	}
}

func (e *Engine) purge(ctx context.Context, excess []store.Excess) error {
	err := Throttle(ctx, func() (bool, error) {
		if len(excess) == 0 || !e.mayPurge() {
			return false, nil
		}
		some := excess[:min(len(excess), jobsPerPurge)]
		var left []store.Excess
		err := e.Edit(ctx, func(b *Batch) (err error) {
			left, err = b.purge(some)
			return err
		})
		excess = append(excess[len(some):], left...)
		return true, err
	})
	if err != nil {
		return err
	}
	return Throttle(ctx, func() (more bool, err error) {
		if !e.mayPurge() {
			return false, nil
		}
		err = e.Store.Write(ctx, func(c *store.Conn) error {
			more, err = c.PurgeExpired(e.Now())
			return err
		})
		return more, err
	})
}

// purge removes some of each job's oldest runs, and returns the jobs that may have more. Live runs are never purged.
func (b *Batch) purge(excess []store.Excess) (left []store.Excess, err error) {
	ids := make([]int64, len(excess))
	for i, x := range excess {
		ids[i] = x.JobID
	}
	if err := b.Lock(ids...); err != nil {
		return nil, err
	}
	excess = slices.DeleteFunc(slices.Clone(excess), func(x store.Excess) bool { return b.locked[x.JobID] == nil })
	pasts := make([]store.Past, len(excess))
	for i, x := range excess {
		state := b.locked[x.JobID].State
		pasts[i] = store.Past{JobID: x.JobID, From: state.OldestAt, Before: b.Now() - x.KeepMillis}
		if state.Surplus(x.KeepRuns) > 0 {
			pasts[i].Before = rules.Never
		}
	}
	limit := rowsPerPurge / max(1, len(excess))
	oldest, err := b.OldestRuns(pasts, limit)
	if err != nil {
		return nil, err
	}
	var doomed []store.Aged
	space := int64(rowsPerPurge)
	for _, x := range excess {
		runs := oldest[x.JobID]
		more := len(runs) == limit
		surplus := b.locked[x.JobID].State.Surplus(x.KeepRuns)
		if surplus > 0 { // a busy job would always have one more, and keep the purge from all others
			runs = runs[:min(int64(len(runs)), surplus)]
			more = more && surplus > int64(limit)
		}
		for ; len(runs) > 0 && space > 0; runs = runs[1:] {
			space -= 1 + runs[0].Shards
			doomed = append(doomed, runs[0])
		}
		if more || len(runs) > 0 {
			left = append(left, x)
		}
	}
	if err := b.PurgeRuns(doomed); err != nil {
		return nil, err
	}
	return left, b.notePurged(pasts, doomed)
}

// notePurged brings the jobs' states up to date, and removes the deleted jobs that have no runs left.
func (b *Batch) notePurged(pasts []store.Past, purged []store.Aged) error {
	for i := range pasts {
		pasts[i].Before = 0
	}
	oldest, err := b.OldestRuns(pasts, 1)
	if err != nil {
		return err
	}
	runIDs := map[int64][]int64{}
	for _, run := range purged {
		runIDs[run.JobID] = append(runIDs[run.JobID], run.ID)
	}
	for _, past := range pasts {
		j := b.locked[past.JobID]
		if j.State.IsDeleted() && j.State.StoredRuns == int64(len(runIDs[past.JobID])) {
			b.input.Jobs = slices.DeleteFunc(b.input.Jobs, func(other *rules.Job) bool { return other == j })
			err = b.PurgeJob(past.JobID)
		} else {
			err = b.Add(past.JobID, rules.Purged{RunIDs: runIDs[past.JobID], OldestAt: cmp.Or(oldest[past.JobID]...).ScheduledAt})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
