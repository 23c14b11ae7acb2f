package engine

import (
	"context"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/transport"
)

// These are milliseconds.
const (
	// leapLimit is the most that the database's clock may jump and still be followed.
	leapLimit = 5 * 60_000
	// noteClockEvery is how often some node stores the time, and notedWithin how old that is at most while any runs.
	noteClockEvery = 20_000
	notedWithin    = 2 * 60_000
	// longGap is how far the time must move on at once for purging to wait, and how long it then waits.
	longGap = 24 * 3_600_000
)

func near(a, b, within int64) bool { return max(a-b, b-a) <= within }

// follow takes the time of a poll unless it has leapt, and returns how far that has moved the clock.
func (c *clock) follow(p *store.Poll, sent, received time.Time) (jump time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, wall := p.NowMicros/1000, received.UnixMilli()
	if c.control.Load() == nil {
		if c.reading.Load() == nil {
			c.start(p, received)
		}
		jump = c.rejoin(p, received)
		leap := c.leapIn(p, sent, received)
		c.leap.Store(leap)
		if leap != 0 {
			return jump
		}
	}
	c.skew = now - wall
	c.inherited = 0
	return c.observe(p.NowMicros, sent, received)
}

// rejoin takes the time of the nodes that hold for a leap, if this one has been away and has missed the acceptance of an earlier leap.
func (c *clock) rejoin(p *store.Poll, at time.Time) (jump time.Duration) {
	wasAway := at.Sub(c.readAt) > leaseDoubt
	c.readAt = at
	known, theirs := c.reading.Load(), p.NowMicros/1000-p.ClockLeap
	if !wasAway || known == nil || p.ClockLeap == 0 || !near(theirs, p.ClockSeen, notedWithin) {
		return 0
	}
	ours := known.microsAt(at) / 1000
	if near(theirs, ours, leapLimit) {
		return 0
	}
	c.inherited = p.ClockLeap
	c.reading.Store(&reading{theirs * 1000, at})
	return time.Duration(theirs-ours) * time.Millisecond
}

// leapIn returns how far a poll's time has leapt, or zero if it is to be followed.
func (c *clock) leapIn(p *store.Poll, sent, received time.Time) int64 {
	known := c.reading.Load()
	if known == nil {
		return 0
	}
	now := p.NowMicros / 1000
	ahead, behind := now-known.microsAt(received)/1000, known.microsAt(sent)/1000-now
	switch {
	case max(ahead, behind) <= leapLimit:
		return 0
	case p.ClockLeap == 0 && near(now, p.ClockSeen, notedWithin): // it has been accepted, or it was this machine that stood still
		return 0
	case ahead > 0 && !near(ahead, c.inherited, leapLimit) && wallAgrees(now, received, c.skew): // this machine was suspended
		return 0
	}
	return ahead
}

// wallAgrees reports whether the wall clock shows a time, or is as far off from it as before.
func wallAgrees(now int64, at time.Time, skew int64) bool {
	return near(now, at.UnixMilli(), leapLimit) || near(now, at.UnixMilli()+skew, leapLimit)
}

// start sets the clock of a new node by what other nodes have stored, if that shows the database's to have leapt.
func (c *clock) start(p *store.Poll, at time.Time) {
	now, expected := p.NowMicros/1000, at.UnixMilli()+p.ClockSkew
	believed := now - p.ClockLeap
	c.skew = p.ClockSkew
	switch later := now > p.ClockSeen; {
	case p.ClockLeap != 0 && near(believed, p.ClockSeen, notedWithin):
		c.inherited = p.ClockLeap
	case p.ClockSeen == 0, near(now, p.ClockSeen, leapLimit), later && wallAgrees(now, at, p.ClockSkew):
		return
	case p.ClockLeap != 0 && believed > p.ClockSeen:
	case p.ClockLeap == 0 && later && (expected < p.ClockSeen-leapLimit || expected > now):
		return // the wall clock is wrong, and so is no evidence
	default:
		believed = p.ClockSeen
	}
	c.reading.Store(&reading{believed * 1000, at})
}

// readClock reads a poll, and sets the clock by it.
func (e *Engine) readClock(c Conn) (p poll, err error) {
	p.askedAt = time.Now()
	p.Poll, err = c.Poll(e.nodeID())
	if err != nil {
		return p, err
	}
	received := time.Now()
	jump := e.clock.follow(&p.Poll, p.askedAt, received)
	if jump.Abs() > clockTolerance {
		e.noteJump(jump)
	}
	if received.Sub(p.askedAt) < clockTolerance && e.clock.leap.Load() == 0 {
		e.noteSkew(received.Sub(time.UnixMicro(p.NowMicros)))
	}
	return p, nil
}

func (e *Engine) noteJump(jump time.Duration) {
	e.noteOutage()
	e.Log.Warnf("the database's clock has jumped by %s", jump.Round(time.Second))
	if jump.Abs().Milliseconds() <= leapLimit {
		return
	}
	e.firedAt.Store(e.Now())
	if jump > 0 {
		return
	}
	// What the node remembers of times would lie in the future.
	e.history.forgetTimes()
	e.lease.mu.Lock()
	e.lease.row.StartedAt += jump.Milliseconds()
	e.lease.mu.Unlock()
	e.forget(transport.ClockSetBack)
}

// noteClock stores the time that this node believes in, for the nodes that start later.
func (e *Engine) noteClock(ctx context.Context) error {
	p := e.lastPoll.Load()
	current := near(e.Now(), p.ClockSeen, noteClockEvery) && near(e.clock.leap.Load(), p.ClockLeap, leapLimit)
	if current || e.clock.control.Load() != nil {
		return nil
	}
	return e.tx(ctx, func(c Conn) error {
		leap, err := e.lockClock(c)
		if err != nil {
			return err
		}
		e.clock.mu.Lock()
		skew := e.clock.skew
		e.clock.mu.Unlock()
		noted := map[store.Counter]int64{store.ClockSeen: e.Now(), store.ClockLeap: leap, store.ClockSkew: skew}
		if e.hasUnnotedGap() {
			noted[store.ClockGapAt] = e.Now()
		}
		return c.SetCounts(noted)
	})
}

func (e *Engine) hasUnnotedGap() bool {
	seen := e.lastPoll.Load().ClockSeen
	return seen != 0 && e.Now() > seen+longGap
}

// mayPurge is false for a while after what seems a long suspension or downtime.
// That may be a leap of a clock which node and database share, and a purge cannot be undone.
func (e *Engine) mayPurge() bool {
	return !e.held() && !e.hasUnnotedGap() && !near(e.Now(), e.lastPoll.Load().ClockGapAt, longGap)
}

// lockClock returns the present leap, which nobody else can accept until the transaction ends.
func (e *Engine) lockClock(c Conn) (int64, error) {
	err := c.Bump(store.ClockSeen, 0)
	if err != nil {
		return 0, err
	}
	_, err = e.readClock(c)
	return e.clock.leap.Load(), err
}

// pinClock begins a transaction. If that stored the old time after a leap was accepted, jobs and alerts would wait for it.
func (e *Engine) pinClock(c Conn) error {
	if e.clock.leap.Load() == 0 {
		return nil
	}
	_, err := e.lockClock(c)
	return err
}

// AcceptClock has all nodes follow the database's clock after a leap, and returns the leap, which is zero if there was none.
// The batch must lock no job afterwards.
func (b *batch) AcceptClock() (time.Duration, error) {
	e := b.engine
	leap, err := e.lockClock(b.db)
	if err != nil || leap == 0 {
		return 0, err
	}
	if leap < 0 {
		err = b.rewind(-leap)
	} else {
		b.input.Now = e.Now() + leap
	}
	if err != nil {
		return 0, err
	}
	err = b.db.ShiftTimers(leap, b.Now())
	if err != nil {
		return 0, err
	}
	b.OnCommit(func() { _ = e.poll(e.running) }) // the next poll would do as well
	noted := map[store.Counter]int64{store.ClockSeen: b.Now(), store.ClockLeap: 0, store.ClockSkew: b.Now() - time.Now().UnixMilli()}
	return time.Duration(leap) * time.Millisecond, b.db.SetCounts(noted)
}

// rewind sets the batch's time back, and every job's schedules and timers with it.
func (b *batch) rewind(by int64) error {
	if err := b.db.Bump(store.Access, 1); err != nil { // tokens' times change too
		return err
	}
	jobIDs, err := b.db.JobIDs()
	if err != nil {
		return err
	}
	if err := b.Lock(jobIDs...); err != nil {
		return err
	}
	from := b.Now()
	for _, j := range b.input.Jobs { // the clock may have gone back a little before, and been followed
		from = max(from, j.State.FiredAt)
	}
	if err := b.db.EnsureCount(store.RewoundFrom, from); err != nil {
		return err
	}
	b.input.Now -= by
	if err := b.db.FreeDueTimes(jobIDs, b.Now()); err != nil {
		return err
	}
	b.addEvents(rules.Rewind{By: by})
	return b.decide()
}
