package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

// reader compiles plans from what one connection sees.
type reader struct {
	db        Conn
	engine    *Engine
	calendars map[string]*timetable.Calendar
}

// plansOf returns the jobs' plans by id. Only what is read under a job's
// lock, in a transaction that has edited nothing, may be cached.
func (r *reader) plansOf(states []*rules.JobState, cache bool) (map[int64]*rules.Plan, error) {
	plans := make(map[int64]*rules.Plan, len(states))
	missing := map[int64]int64{}
	for _, state := range states {
		plans[state.JobID] = r.engine.plans.get(state)
		if plans[state.JobID] == nil {
			missing[state.JobID] = state.DefinitionVersion
		}
	}
	rows, err := r.db.Jobs(slices.Collect(maps.Keys(missing)))
	if err != nil {
		return nil, err
	}
	// This node may hold a block of ids from before an import, and cannot make a run of a job without coming here first.
	if slices.ContainsFunc(rows, func(row *store.Job) bool { return row.Baseline != "" }) {
		floor, err := r.db.Count(store.RunFloor)
		if err != nil {
			return nil, err
		}
		r.engine.ids.raiseFloor(floor)
	}
	for _, row := range rows {
		plans[row.ID] = r.compile(row, missing[row.ID])
		if cache && plans[row.ID].Fault == nil {
			r.engine.plans.put(row.ID, plans[row.ID])
		}
	}
	return plans, nil
}

func (r *reader) compile(row *store.Job, version int64) *rules.Plan {
	p := &rules.Plan{
		Definition: &job.Definition{}, Settings: r.engine.Settings, Version: version, Ref: job.Ref{Executor: row.ExecutorName, Job: row.Name},
		ExecutorID: row.ExecutorID, ScriptAt: row.ScriptAt, UndeclaredAt: row.UndeclaredAt,
	}
	if row.FormerHandlers != "" {
		p.FormerHandlers = strings.Split(row.FormerHandlers, "\n")
	}
	p.Fault = contain(func() error {
		d, badDefinition := r.engine.Definition(row)
		if row.Deleted { // it has let go of the jobs that it names
			d.Then = nil
			d.Steps = nil
		}
		var defaults job.Alerts
		badDefaults := rules.DecodeWhole(cmp.Or(row.DefaultAlerts, "{}"), &defaults)
		return cmp.Or(badDefinition, badDefaults, p.Compile(d, row.LinkIDs(), defaults, r.calendar))
	})
	if row.Deleted { // its runs must end on any node
		p.Fault = nil
	}
	return p
}

// calendar returns the one with that name, or nil.
func (r *reader) calendar(name string) (*timetable.Calendar, error) {
	key := canonical.Key(name)
	if r.calendars[key] != nil {
		return r.calendars[key], nil
	}
	row, err := r.db.Calendar(key)
	if err != nil || row.Spec == "" {
		return nil, err
	}
	var spec job.Calendar
	if err := rules.DecodeWhole(row.Spec, &spec); err != nil {
		return nil, err
	}
	if r.calendars == nil {
		r.calendars = map[string]*timetable.Calendar{}
	}
	r.calendars[key], err = timetable.CompileCalendar(spec)
	return r.calendars[key], err
}

func (r *reader) readSchedules(jobID int64) ([]job.Schedule, error) {
	rows, err := r.db.Jobs([]int64{jobID})
	if len(rows) == 0 {
		return nil, cmp.Or(err, rules.ErrJobDeleted())
	}
	d, err := r.engine.Definition(rows[0])
	return d.Schedules, err
}

// Definition decodes a stored job, with its secrets in the clear.
func (e *Engine) Definition(row *store.Job) (job.Definition, error) {
	var d job.Definition
	if err := rules.DecodeWhole(row.Spec, &d); err != nil {
		return d, err
	}
	return httpjob.MapSecrets(d, func(_, sealed string) (string, error) { return e.Box.Open(sealed) })
}

// CompileSchedules checks schedules against the calendars that the connection sees.
func (r *reader) CompileSchedules(schedules []job.Schedule) ([]*timetable.Table, error) {
	return r.engine.Schedules.Compile(schedules, r.calendar)
}

// DueTimes returns the next n due times of a job's schedules. Without a state, they begin now.
func (e *Engine) DueTimes(c Conn, schedules []job.Schedule, state *rules.JobState, n int) ([]time.Time, error) {
	r := reader{db: c, engine: e}
	tables, err := r.CompileSchedules(schedules)
	if err != nil {
		return nil, err
	}
	return rules.NextDueTimes(tables, state, e.Now(), n), nil
}
