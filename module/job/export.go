package job

import "slices"

// Export returns the job's definition for use in another installation, where it
// fires nothing that it would not have fired here. So it starts paused if the job is
// paused or retired, or if a schedule has Times, which would count from zero again.
func (i Info) Export() Definition {
	d := i.Definition
	counts := slices.ContainsFunc(d.Schedules, func(s Schedule) bool { return s.Times > 0 })
	d.StartPaused = i.Paused || i.Retired || counts
	return d
}
