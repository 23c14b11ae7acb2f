package rules

// Rewind puts the jobs' schedules and timers back along with the clock, or they would wait until it had caught up.
type Rewind struct {
	// By is how far the clock has gone back. Input.Now is the new time.
	By int64
}

func (e Rewind) apply(b *batch) error {
	for _, j := range b.jobList {
		if j.AdmittedRuns() > 0 {
			b.load(RunsIn{j.JobID, AdmittedPhases})
		}
		b.rewindTimes(j, e.By)
		b.rewindSchedules(j)
	}
	return nil
}

func (b *batch) rewindTimes(j *batchJob, by int64) {
	for _, at := range []*int64{&j.FiredAt, &j.WakeAt, &j.TimerAt, &j.DeadlineAt, &j.StalledAt} {
		*at = min(*at, b.Now)
	}
	times := []*int64{&j.SlowAt, &j.SucceededAt, &j.NoInstanceSince}
	for _, r := range j.runs {
		r.EligibleAt = r.eligibleAt() // the scheduled time stays
		times = append(times, &r.EligibleAt, &r.StartedAt, &r.AttemptAt, &r.EndedAt, &r.RetryAt, &r.DueAt)
	}
	for _, at := range times {
		if *at > by && *at != Never {
			*at -= by
		}
	}
}

// rewindSchedules has the schedules go on from now, unless the job is set aside.
func (b *batch) rewindSchedules(j *batchJob) {
	if j.plan.Fault != nil {
		return
	}
	for i, t := range j.plan.Tables {
		c := &j.cursors[i]
		c.skipped = 0
		if t.Delay > 0 && c.due > 0 {
			c.due = min(c.due, t.First(b.Now))
		}
	}
	b.replan(j, j.plan)
}

// rewindRecovered is for the jobs that may have been set aside when the clock went back.
func (b *batch) rewindRecovered() {
	if b.Now >= b.Node.RewoundFrom {
		return
	}
	for _, j := range b.jobList {
		if j.was.Stall.isFault() {
			b.rewindSchedules(j)
		}
	}
}
