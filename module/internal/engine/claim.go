package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/group"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

const (
	// shareWait is how long, in milliseconds, an idle node leaves a due job to the node whose share it is in.
	shareWait = 1000
	// headStart is how long, in milliseconds, a node that lately could not read a job leaves unreadable ones to the others. It exceeds a poll.
	headStart = 300
)

// claim fires jobs as they fall due. Nothing is read ahead, so an edit or a pause holds from its commit.
func (e *Engine) claim(ctx context.Context) {
	backOff := time.Millisecond
	for ctx.Err() == nil {
		delay, wakeAt := pollEvery, rules.Never
		if e.firing.Load() && e.Lease() != 0 && !e.held() {
			e.try(ctx, "start stalled jobs", e.recheckStalled)
			wakeAt = min(e.lastPoll.Load().WakeAt, e.wakeUps.wakeAt())
			delay = e.clock.until(wakeAt, delay)
		}
		if delay > 0 {
			wait.For(ctx, e.wakeUps.signal, delay)
			continue
		}
		var claimed int
		began := time.Now()
		e.try(ctx, "fire due jobs", func(ctx context.Context) (err error) {
			e.wakeUps.clearWake()
			claimed, err = e.claimDue(ctx, wakeAt)
			if err != nil || claimed == rules.JobsPerBatch {
				e.wakeUps.wakeBy(wakeAt)
				return err
			}
			return idleUnless(claimed > 0, e.poll(ctx))
		})
		if claimed > 0 {
			backOff = time.Millisecond
			e.firedAt.Store(e.Now())
			if claimed >= group.Many {
				_ = wait.Sleep(ctx, busyGap-time.Since(began))
			}
		} else { // others hold what is due, or the database is away
			_ = wait.Sleep(ctx, backOff)
			backOff = min(2*backOff, pollEvery/4)
		}
	}
}

// helpClaim takes a batch beside the claim loop's whenever that is full, since a transaction keeps only one core busy.
func (e *Engine) helpClaim(ctx context.Context) error {
	claimed, err := e.claimDue(ctx, e.lastPoll.Load().WakeAt)
	return idleUnless(claimed > 0, err)
}

// bookmark is where claiming goes on after a full batch. Up to there the index has little but
// dead entries. It soon runs out, since jobs that were locked have been passed over.
type bookmark struct {
	store.Position
	until time.Time
}

// claimDue fires a batch of the jobs that have been due since wakeAt or later.
func (e *Engine) claimDue(ctx context.Context, wakeAt int64) (claimed int, err error) {
	var last *batch
	err = e.transact(ctx, func(b *batch) error {
		mark := e.bookmark.Load()
		if mark == nil || last != nil || time.Now().After(mark.until) {
			mark = &bookmark{store.Position{WakeAt: wakeAt}, time.Now().Add(pollEvery)}
		}
		last = b
		if err := b.lockDue(mark.Position); err != nil {
			return err
		}
		e.moveBookmark(b.input.Jobs, mark.until)
		return b.advance(rules.Advance{Claimed: true})
	})
	if err != nil {
		e.bookmark.Store(nil)
		err = e.advanceApart(ctx, err)
		if err == nil {
			e.firedAt.Store(e.Now())
		}
		return 0, err
	}
	last.offerRetries()
	claimed = len(last.input.Jobs)
	if claimed == rules.JobsPerBatch {
		e.letDrain(ctx, last.bursts(), 2)
	}
	return claimed, nil
}

// lockDue takes the jobs that most need a node, from a position on.
func (b *batch) lockDue(from store.Position) error {
	unreadableBy := b.Now()
	if b.Now()-b.engine.metUnreadableAt.Load() < time.Minute.Milliseconds() {
		unreadableBy -= headStart
	}
	share := b.engine.share()
	limit := max(rules.JobsPerBatch>>b.losses, 10) // a large batch can lose to small ones for ever
	states, err := b.db.ClaimDue(b.Now(), unreadableBy, from, share, limit)
	if err == nil && len(states) == 0 && share.Of > 1 {
		states, err = b.db.ClaimDue(b.Now()-shareWait, unreadableBy, from, store.Share{}, limit)
	}
	if err != nil {
		return err
	}
	return b.take(states)
}

// moveBookmark has claiming go on after a full batch, and a second batch begin if there is room for it.
func (e *Engine) moveBookmark(claimed []*rules.Job, until time.Time) {
	if len(claimed) < rules.JobsPerBatch {
		e.bookmark.Store(nil)
		return
	}
	last := claimed[len(claimed)-1]
	e.bookmark.Store(&bookmark{store.Position{WakeAt: last.State.WakeAt, JobID: last.State.JobID}, until})
	x := e.Fleet().Executor(last.Plan.ExecutorID)
	if x != nil && e.firing.Load() && e.room(x) >= 2*rules.JobsPerBatch {
		e.helpWanted.Raise()
	}
}

// share divides the partitions among the nodes where locks cannot. It only spares them races, so nodes need not agree on it.
func (e *Engine) share() (share store.Share) {
	if !e.db.LocksAreLocal() {
		return share
	}
	nodes, me, now := *e.nodes.Load(), e.nodeID(), e.Now()
	share.Of = 1
	for id, node := range nodes {
		if id != me && !node.APIOnly && nodes.trusts(id, now) {
			share.Of++
			if id < me {
				share.N++
			}
		}
	}
	return share
}

// recheckStalled gives one batch of stalled jobs another turn, for each executor that may now have room.
func (e *Engine) recheckStalled(ctx context.Context) error {
	var found bool
	rechecks := e.wakeUps.takeRechecks()
	for _, id := range slices.Sorted(maps.Keys(rechecks)) {
		x, v := e.Fleet().Executor(id), rechecks[id]
		if x == nil {
			continue
		}
		// HTTP jobs need no instance, so no room does not mean no hope.
		limit := min(max(e.room(x), rules.FewestStalled), rules.JobsPerBatch)
		if !v.thorough || x.Settings.MaxRunning > 0 {
			limit = rules.FewestStalled
		}
		var more bool
		err := e.transact(ctx, func(b *batch) error {
			if err := b.advanceStalled(id, v.since, limit); err != nil {
				return err
			}
			found = found || len(b.input.Jobs) > 0
			limitReached := slices.ContainsFunc(b.output.Jobs, func(j rules.JobChange) bool { return j.Now.Stall == rules.ExecutorFull })
			roomIsLeft := v.thorough && !limitReached && e.room(x) > 0
			more = len(b.input.Jobs) == limit && (len(b.output.Assignments) > 0 || roomIsLeft)
			return nil
		})
		if err := e.advanceApart(ctx, err); err != nil {
			return err
		}
		if more {
			e.wakeUps.recheck(id, recheck{since: min(v.since, e.Now()-1), thorough: true})
		}
	}
	return idleUnless(found, nil)
}

func (b *batch) advanceStalled(executorID, lastTriedBy int64, limit int) error {
	states, err := b.db.ClaimStalled(executorID, lastTriedBy, limit)
	if err != nil {
		return err
	}
	if err := b.take(states); err != nil {
		return err
	}
	if err := b.advance(rules.Advance{}); err != nil {
		return err
	}
	return b.decide()
}
