package engine

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/internal/group"
	"github.com/belfryhq/belfry/module/internal/store"
)

const (
	gatesPerBatch = 500
	// fewestStalled is how many stalled jobs are tried at once when it is not known which of them can start.
	fewestStalled = 20
	// shareWait is how long, in milliseconds, an idle node leaves a due job to the node whose share it is in.
	shareWait = 1000
)

// claim fires jobs as they fall due. Nothing is read ahead, so an edit or a pause holds from its commit.
func (e *Engine) claim(ctx context.Context) {
	backOff := time.Millisecond
	for ctx.Err() == nil {
		wait, wakeAt := pulseEvery, store.Never
		if e.firing.Load() && e.Lease() != 0 && !e.held() {
			e.try(ctx, "start stalled jobs", e.revisit)
			wakeAt = min(e.lastPulse.Load().WakeAt, e.alarm.wakeAt())
			wait = e.clock.until(wakeAt, wait)
		}
		if wait > 0 {
			select {
			case <-ctx.Done():
			case <-e.alarm.rung:
			case <-time.After(wait):
			}
			continue
		}
		var claimed int
		began := time.Now()
		e.try(ctx, "fire due jobs", func(ctx context.Context) (err error) {
			e.alarm.clearWake()
			if claimed, err = e.claimDue(ctx, wakeAt); err != nil || claimed == gatesPerBatch {
				e.alarm.wakeBy(wakeAt)
				return err
			}
			return idleUnless(claimed > 0, e.pulse(ctx))
		})
		if claimed > 0 {
			backOff = time.Millisecond
			e.firedAt.Store(e.Now())
			if claimed >= group.Crowd {
				sleep(ctx, crowdGap-time.Since(began))
			}
		} else { // others hold what is due, or the database is away
			sleep(ctx, backOff)
			backOff = min(2*backOff, pulseEvery/4)
		}
	}
}

// helpClaim takes a batch beside the claim loop's whenever that is full, since a transaction keeps only one core busy.
func (e *Engine) helpClaim(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.rush:
		}
		e.try(ctx, "fire due jobs", func(ctx context.Context) error {
			claimed, err := e.claimDue(ctx, e.lastPulse.Load().WakeAt)
			return idleUnless(claimed > 0, err)
		})
	}
}

// bookmark is where claiming goes on after a full batch. Up to there the index has little but
// dead entries. It soon runs out, since gates that were locked have been passed over.
type bookmark struct {
	store.Place
	until time.Time
}

// claimDue fires a batch of the jobs that have been due since wakeAt or later.
func (e *Engine) claimDue(ctx context.Context, wakeAt int64) (claimed int, err error) {
	share, tries := e.share(), 0
	var last *Batch
	err = e.transact(ctx, func(b *Batch) error {
		last, b.claiming = b, true
		mark := e.bookmark.Load()
		if tries++; mark == nil || tries > 1 || time.Now().After(mark.until) {
			mark = &bookmark{store.Place{WakeAt: wakeAt}, time.Now().Add(pulseEvery)}
		}
		limit := max(gatesPerBatch>>b.losses, 10) // a large batch can lose to small ones for ever
		gates, err := b.ClaimDue(b.now, b.unreadableBy(), mark.Place, share, limit)
		if err == nil && len(gates) == 0 && share.Of > 1 {
			gates, err = b.ClaimDue(b.now-shareWait, b.unreadableBy(), mark.Place, store.Share{}, limit)
		}
		if err := b.hold(gates, err); err != nil {
			return err
		}
		if claimed = len(b.locked); claimed < gatesPerBatch {
			e.bookmark.Store(nil)
			return b.advance(nil)
		}
		j := b.locked[claimed-1]
		e.bookmark.Store(&bookmark{store.Place{WakeAt: j.WakeAt, JobID: j.JobID}, mark.until})
		if x := b.fleet.Executor(j.plan.executorID); x != nil && e.firing.Load() && e.room(x, b.now) >= 2*gatesPerBatch {
			e.rush.raise()
		}
		return b.advance(nil)
	})
	if err != nil {
		e.bookmark.Store(nil)
		err = e.advanceApart(ctx, err)
		if err == nil {
			e.firedAt.Store(e.Now())
		}
		return 0, err
	}
	last.offerTries()
	if claimed == gatesPerBatch {
		e.letDrain(last.floods(), 2)
	}
	return claimed, nil
}

// share divides the jobs among the nodes where locks cannot. It only spares them races, so nodes need not agree on it.
func (e *Engine) share() (share store.Share) {
	if !e.Store.LocksAreLocal() {
		return share
	}
	nodes, me, now := *e.nodes.Load(), e.nodeID(), e.Now()
	share.Of = 1
	for id, node := range nodes {
		if id != me && !node.APIOnly && nodes.trusts(id, now) {
			if share.Of++; id < me {
				share.N++
			}
		}
	}
	return share
}

// advance does everything that is due for the held jobs.
func (b *Batch) advance(triggers []*Trigger) error {
	if b.engine.firing.Load() && !b.engine.held() {
		b.nodeID = b.engine.Lease()
	}
	if b.nodeID != 0 {
		if err := b.expire(); err != nil {
			return err
		}
		if err := b.soundAlarms(); err != nil {
			return err
		}
		if err := b.skipRepeats(); err != nil {
			return err
		}
		if err := b.fireAll(); err != nil {
			return err
		}
	}
	if err := b.admitTriggers(triggers); err != nil {
		return err
	}
	if err := b.followUp(); err != nil {
		return err
	}
	if err := b.callNextInLine(); err != nil {
		return err
	}
	return b.dispatch(b.locked)
}

// callNextInLine offers the places that this batch has freed on a full executor
// to the jobs that have waited longest, so that one busy job cannot keep them all.
func (b *Batch) callNextInLine() error {
	for id, opened := range b.opened {
		x := b.fleet.Executor(id)
		if b.nodeID == 0 || b.alone || opened >= 0 || x == nil {
			continue
		}
		wanted := int(-opened)
		switch {
		case b.freesHandler(x):
			wanted += fewestStalled // not all of them wait for that handler
		case x.Settings.MaxRunning == 0 && !b.engine.alarm.crowded(id):
			continue
		}
		for _, j := range b.locked {
			if j.StalledOn == id {
				wanted++
			}
		}
		gates, err := b.ClaimStalled(id, store.Never, min(wanted, gatesPerBatch))
		b.engine.alarm.crowd(id, false)
		if err := b.hold(gates, err); err != nil {
			return err
		}
	}
	return nil
}

// revisit gives one batch of stalled jobs another turn, for each executor that may now have room.
func (e *Engine) revisit(ctx context.Context) error {
	var found bool
	for id, v := range e.alarm.takeVisits() {
		x := e.Fleet().Executor(id)
		if x == nil {
			continue
		}
		// HTTP jobs need no instance, so no room does not mean no hope.
		limit := min(max(e.room(x, e.Now()), fewestStalled), gatesPerBatch)
		if !v.thorough || x.Settings.MaxRunning > 0 {
			limit = fewestStalled
		}
		var more bool
		err := e.transact(ctx, func(b *Batch) error {
			if err := b.hold(b.ClaimStalled(id, v.since, limit)); err != nil {
				return err
			}
			found = found || len(b.locked) > 0
			full := len(b.locked) == limit
			err := b.advance(nil)
			more = full && (len(b.parcels) > 0 || v.thorough && b.allowance(x) > 0 && e.room(x, b.now) > 0)
			return err
		})
		if err := e.advanceApart(ctx, err); err != nil {
			return err
		}
		if more {
			e.alarm.visit(id, visit{since: min(v.since, e.Now()-1), thorough: true})
		}
	}
	return idleUnless(found, nil)
}

func (e *Engine) jobLog(p *plan) *logrus.Entry {
	return e.Log.WithFields(logrus.Fields{"executor": p.ref.Executor, "job": p.ref.Job})
}
