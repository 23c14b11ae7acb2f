package rules

import "slices"

// Surplus is how many more runs the job has than it keeps. Live runs do not count, or a backlog would push out runs that have only just ended.
func (j *JobState) Surplus(keep int64) int64 {
	if j.IsDeleted() {
		keep = 0
	}
	return j.StoredRuns - j.LiveRuns() - keep
}

// Purged says that some of a job's runs have been removed from its history.
type Purged struct {
	RunIDs []int64
	// OldestAt is the scheduled time of the oldest that is left, or zero.
	OldestAt int64
}

func (e Purged) applyTo(_ *batch, j *batchJob) error {
	j.StoredRuns -= int64(len(e.RunIDs))
	j.OldestAt = e.OldestAt
	j.unserved = j.StalledOn == 0 // a purge is no reason to try a stalled job again
	if slices.Contains(e.RunIDs, j.FailedRun) {
		j.forgetFailures()
	}
	return nil
}
