package engine

import "github.com/belfryhq/belfry/module/internal/store"

// rewind puts every job's schedules and timers back along with the clock, or they would wait until it had caught up.
func (b *Batch) rewind(leap int64) error {
	err := b.Bump(store.Access, 1) // tokens' times change too
	if err != nil {
		return err
	}
	jobIDs, err := b.JobIDs()
	if err != nil {
		return err
	}
	err = b.lock(jobIDs...)
	if err != nil {
		return err
	}
	err = b.EnsureCount(store.RewoundFrom, b.now)
	if err != nil {
		return err
	}
	b.now += leap
	err = b.FreeDueTimes(jobIDs, b.now)
	if err != nil {
		return err
	}
	err = b.load(b.LiveIDs(jobIDs, store.Queued, store.Ready, store.BackingOff, store.Running, store.Stopping, store.Joining))
	if err != nil {
		return err
	}
	for _, j := range b.locked {
		b.rewindJob(j, leap)
	}
	return nil
}

func (b *Batch) rewindJob(j *jobState, leap int64) {
	for _, at := range []*int64{&j.FiredAt, &j.WakeAt, &j.TimerAt, &j.DeadlineAt, &j.StalledAt} {
		*at = min(*at, b.now)
	}
	times := []*int64{&j.SlowAt, &j.SucceededAt, &j.NoInstanceSince}
	for _, r := range j.runs {
		times = append(times, &r.EligibleAt, &r.StartedAt, &r.AttemptAt, &r.EndedAt, &r.RetryAt, &r.DueAt)
	}
	for _, at := range times {
		if *at > -leap && *at != store.Never {
			*at += leap
		}
	}
	b.rewindSchedules(j)
}

// rewindSchedules has the schedules go on from now, unless the job is set aside.
func (b *Batch) rewindSchedules(j *jobState) {
	if j.plan.fault != nil {
		return
	}
	for i, t := range j.plan.tables {
		c := &j.cursors[i]
		c.skipped = 0
		if t.Delay > 0 && c.due > 0 {
			c.due = min(c.due, t.First(b.now))
		}
	}
	b.replan(j, j.plan)
}

// rewindRecovered is for the jobs that may have been set aside when the clock went back.
func (b *Batch) rewindRecovered() {
	if b.now >= b.engine.lastPulse.Load().RewoundFrom {
		return
	}
	for _, j := range b.locked {
		if j.was.Stall >= store.Unreadable {
			b.rewindSchedules(j)
		}
	}
}
