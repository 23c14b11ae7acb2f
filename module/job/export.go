package job

import "slices"

// Export returns the job's definition for use in another installation, where it
// fires nothing that it would not have fired here. So it starts paused if the job is
// paused or retired, or if a schedule has Times, which would count from zero again.
// It fails for a job that is Unreadable, since the copy would be another job.
func (i Info) Export() (Definition, error) {
	if i.Unreadable != "" {
		return Definition{}, Errorf(ErrUnavailable, "%s", i.Unreadable)
	}
	d := i.Definition
	counts := slices.ContainsFunc(d.Schedules, func(s Schedule) bool { return s.Times > 0 })
	d.StartPaused = i.Paused || i.Retired || counts
	return d, nil
}
