package engine

import (
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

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
		if j.plan.fault != nil {
			return job.Errorf(job.ErrRefused, "this node cannot put back the schedules of job %s; ask another, or mend the job first: %v", j.plan.ref, j.plan.fault)
		}
		b.rewindJob(j, leap)
	}
	return nil
}

func (b *Batch) rewindJob(j *jobState, leap int64) {
	for i, t := range j.plan.tables {
		c := &j.cursors[i]
		c.skipped = 0
		if t.Delay > 0 && c.due > 0 {
			c.due = min(c.due, t.First(b.now))
		}
	}
	j.FiredAt = min(j.FiredAt, b.now)
	b.replan(j, j.plan)

	j.TimerAt, j.StalledAt = min(j.TimerAt, b.now), min(j.StalledAt, b.now)
	times := []*int64{&j.SlowAt, &j.SucceededAt}
	for _, r := range j.runs {
		times = append(times, &r.StartedAt, &r.AttemptAt, &r.EndedAt, &r.RetryAt, &r.DueAt)
	}
	for _, at := range times {
		if *at > -leap && *at != store.Never {
			*at += leap
		}
	}
}
