package xxlimport

import (
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/job"
)

// setPauseState pauses a new job, remembers whether it is started there, and at the end of the move resumes it if so.
func (m *importer) setPauseState(j *jobPlan, stoppedForMove bool) (job.ImportState, error) {
	if j.was == nil {
		if err := m.Add(j.ID, rules.HaltJob{Reason: rules.StoppedThere}); err != nil {
			return "", err
		}
	}
	halt, err := m.Halted(j.ID)
	if err != nil {
		return "", err
	}
	started := j.Started
	switch {
	case started || halt&rules.StartedThere == 0:
	case stoppedForMove:
		m.inform("All the jobs are stopped there now, as for a move. These count as started, since they were at the earlier import.", j.subject())
		started = true
	default:
		m.warn("These jobs have been stopped there since the earlier import, while others have not, so they will not be resumed.", j.subject())
	}
	state, err := m.updatePause(j.XXLInfo, j.ref(), started && !j.broken())
	switch {
	case state == job.ImportActive && j.Started && !m.in.Resume:
		m.warn("These jobs are active here and started there. If xxl-job-admin runs, both fire them.", j.subject())
	case state == job.ImportPaused && started && !j.broken():
		m.warn("These jobs are started there, but have been paused here, so no import resumes them. Resume them yourself if they are to run.", j.subject())
	}
	return state, err
}

// updatePause brings a job that awaits the move up to date, and returns where any job stands.
func (m *importer) updatePause(x job.XXLInfo, ref job.Ref, started bool) (job.ImportState, error) {
	was, err := m.Halted(x.ID)
	if err != nil {
		return "", err
	}
	now := was &^ catalog.AwaitingMove
	switch {
	case was == 0:
		return job.ImportActive, nil
	case was == now:
		return job.ImportPaused, nil
	case started && !m.in.Resume:
		now |= rules.StartedThere
	case !m.in.Resume:
		now |= rules.StoppedThere
	case !started:
		now |= rules.Paused
	}
	var state job.ImportState
	switch now {
	case rules.StartedThere:
		state = job.ImportToResume
	case 0:
		state = job.ImportResumed
		m.Audit(m.c.AuditEntry("job.resume", ref.String(), job.Scope(ref), catalog.PauseState(true), catalog.PauseState(false)))
	default:
		state = job.ImportPaused
	}
	switch {
	case x.Started:
		return state, m.Add(x.ID, rules.TakeOver{Halt: now, Due: service.Millis(x.NextAt)})
	case started:
		return state, m.Add(x.ID, rules.TakeOverStopped{Halt: now, QuietFrom: service.Millis(x.NextAt)})
	}
	return state, m.Add(x.ID, rules.TakeOver{Halt: now, Due: 0})
}
