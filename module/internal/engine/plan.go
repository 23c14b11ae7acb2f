package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

// plan is a job's definition, compiled. It never changes.
type plan struct {
	// Definition may be shared with other jobs. It has no name, description, owner, schedules or parameters.
	*job.Definition
	params     string
	edition    int64
	ref        job.Ref
	executorID int64
	scriptAt   int64
	tables     []*timetable.Table
	// then and stepJobs are the ids of the jobs that Then and Steps name.
	then, stepJobs []int64
	// formerHandlers are what instances from before a rename call the handler.
	formerHandlers []string
	// undeclaredAt is since when it is a code job that no live instance declares, or zero.
	undeclaredAt int64
	// host is that of an HTTP job's URL.
	host string
	// fault says why this node cannot work on the job. It then leaves the job to others.
	fault error
}

// reader compiles plans from what one connection sees.
type reader struct {
	*store.Conn
	engine    *Engine
	calendars map[string]*timetable.Calendar
}

// plansOf returns the gates' plans by job id. Only what is read under a gate's
// lock, in a transaction that has edited nothing, may be cached.
func (r *reader) plansOf(gates []*store.Gate, cache bool) (map[int64]*plan, error) {
	plans, editions := make(map[int64]*plan, len(gates)), map[int64]int64{}
	for _, gate := range gates {
		if plans[gate.JobID] = r.engine.plans.get(gate); plans[gate.JobID] == nil {
			editions[gate.JobID] = gate.Edition
		}
	}
	rows, err := r.Jobs(slices.Collect(maps.Keys(editions)))
	// This node may hold a block of ids from before an import, and cannot make a run of a job without coming here first.
	if err == nil && slices.ContainsFunc(rows, func(row *store.Job) bool { return row.Baseline != "" }) {
		var floor int64
		floor, err = r.Count(store.RunFloor)
		r.engine.ids.raiseFloor(floor)
	}
	for _, row := range rows {
		p := r.compile(row, editions[row.ID])
		if plans[row.ID] = p; cache && p.fault == nil && err == nil {
			r.engine.plans.put(row.ID, p)
		}
	}
	return plans, err
}

func (r *reader) compile(row *store.Job, edition int64) *plan {
	p := &plan{
		Definition: &job.Definition{}, edition: edition, ref: job.Ref{Executor: row.ExecutorName, Job: row.Name},
		executorID: row.ExecutorID, scriptAt: row.ScriptAt, undeclaredAt: row.UndeclaredAt,
	}
	if row.FormerHandlers != "" {
		p.formerHandlers = strings.Split(row.FormerHandlers, "\n")
	}
	p.fault = contain(func() error { return r.fill(p, row) })
	if row.Deleted { // its runs must end on any node
		p.fault = nil
	}
	return p
}

// fill compiles the schedules even of a job that it cannot read whole, so that a new definition keeps their places.
func (r *reader) fill(p *plan, row *store.Job) error {
	d, badDefinition := r.engine.Definition(row)
	var badSchedules error
	p.tables, badSchedules = r.engine.Schedules.Compile(d.Schedules, r.Calendar)
	p.Definition, p.params = &d, d.Params
	p.Name, p.Description, p.Owner, p.Schedules, p.Params = "", "", "", nil, ""
	if row.Deleted { // it has let go of the jobs that it names
		p.Then, p.Steps = nil, nil
	}
	if p.perInstance() && p.Routing == job.RouteBusyover && p.Overlap == job.OverlapReplace {
		p.Overlap = job.OverlapSkip // it never takes a busy instance, and so replaces nothing
	}
	var defaults job.Alerts
	badDefaults := DecodeWhole(cmp.Or(row.DefaultAlerts, "{}"), &defaults)
	p.Alerts = withDefaults(p.Alerts, defaults)
	if err := cmp.Or(badDefinition, badSchedules, badDefaults, r.engine.checkSupport(&d)); err != nil {
		return err
	}
	links := row.LinkIDs()
	if len(links) != len(p.Then)+len(p.Steps) {
		return errors.New("its links do not match its definition")
	}
	p.then, p.stepJobs = links[:len(p.Then)], links[len(p.Then):]
	if p.HTTP != nil {
		if target, err := url.Parse(expand(p.HTTP.URL, func(string) (string, bool) { return "", true })); err == nil {
			p.host = target.Host
		}
	}
	return nil
}

// checkSupport returns why this node would not do what a definition says, as when a later version or another configuration has saved it.
func (e *Engine) checkSupport(d *job.Definition) error {
	err := cmp.Or(
		checkKnown("late", d.Late, job.LateOnce, job.LateSkip, job.LateAll),
		checkKnown("overlap", d.Overlap, job.OverlapQueue, job.OverlapSkip, job.OverlapReplace, job.OverlapAllow),
		checkKnown("overlap_per", d.OverlapPer, job.OverlapPerJob, job.OverlapPerInstance),
		checkKnown("routing", d.Routing, job.RouteAny, job.RouteFirst, job.RouteLast, job.RouteRoundRobin, job.RouteRandom,
			job.RouteConsistentHash, job.RouteLeastFrequent, job.RouteLeastRecent, job.RouteFailover, job.RouteBusyover),
	)
	for _, s := range d.Steps {
		err = cmp.Or(err, checkKnown("when", s.When, job.OnSuccess, job.OnFailure, job.Always))
	}
	switch {
	case e.Allocator(d.Shards.Allocation) == nil:
		return fmt.Errorf("it has no shard allocator %q", d.Shards.Allocation)
	case d.HTTP != nil && d.HTTP.Async && (e.PublicURL == "" || e.Box == nil):
		return errors.New("it has no public URL or no secret key, which the job's reports need")
	}
	return err
}

func checkKnown[T ~string](field string, value T, known ...T) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return fmt.Errorf("it does not know the %s %.40q", field, value)
}

// DecodeWhole reads stored JSON. A field that this version does not know is an error, since it would not be obeyed.
func DecodeWhole[T any](text string, into *T) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// Calendar returns the calendar with that name, or nil.
func (r *reader) Calendar(name string) (*timetable.Calendar, error) {
	key := store.Key(name)
	if known := r.calendars[key]; known != nil {
		return known, nil
	}
	row, err := r.Conn.Calendar(key)
	if err != nil || row.Spec == "" {
		return nil, err
	}
	var spec job.Calendar
	if err := DecodeWhole(row.Spec, &spec); err != nil {
		return nil, err
	}
	if r.calendars == nil {
		r.calendars = map[string]*timetable.Calendar{}
	}
	r.calendars[key], err = timetable.CompileCalendar(spec)
	return r.calendars[key], err
}

// Definition decodes a stored job, with its secrets in the clear.
func (e *Engine) Definition(row *store.Job) (job.Definition, error) {
	var d job.Definition
	if err := DecodeWhole(row.Spec, &d); err != nil {
		return d, err
	}
	return httpjob.MapSecrets(d, func(_, sealed string) (string, error) { return e.Box.Open(sealed) })
}

func (p *plan) sharded() bool { return p.Shards.Count > 0 || p.Shards.PerInstance }

func (p *plan) flows() bool { return len(p.Steps) > 0 }

func (p *plan) needsInstance() bool { return p.HTTP == nil && !p.flows() }

func (p *plan) routed() bool { return p.Routing != "" && p.Routing != job.RouteAny }

// places is the number of runs that may go on at once.
func (p *plan) places() int64 {
	if p.Overlap != job.OverlapAllow && !p.perInstance() {
		return 1
	}
	return cmp.Or(int64(p.MaxRunning), store.Never)
}

func (p *plan) maxWaiting(cause job.Cause) int64 {
	const usual, workQueue = 100, 100_000
	switch {
	case p.MaxWaiting > 0:
		return int64(p.MaxWaiting)
	case p.Overlap == job.OverlapAllow && cause != job.CauseSchedule:
		return workQueue
	case cause == job.CauseThen: // nobody could be refused, and try again
		return workQueue
	case p.Late == job.LateAll:
		return usual + catchUpLimit
	}
	return usual
}

// schedule returns the index of the schedule with that slot, or -1.
func (p *plan) schedule(slot int64) int {
	return slices.IndexFunc(p.tables, func(t *timetable.Table) bool { return t.Slot == slot })
}

// zoneOf returns the zone in which a run sees its scheduled time.
func (e *Engine) zoneOf(p *plan, r *store.Run) *time.Location {
	if r.Zone != "" {
		if zone, err := e.Schedules.Zone(r.Zone); err == nil {
			return zone
		}
	}
	if len(p.tables) == 0 {
		return e.Zone
	}
	return p.tables[max(0, p.schedule(r.Slot))].Zone
}

// suits reports whether an instance can run the job.
func (p *plan) suits(i *Instance) bool {
	for label, value := range p.Labels {
		if has, ok := i.Announced.Labels[label]; !ok || has != value {
			return false
		}
	}
	switch {
	case i.lane != nil: // it does not say what it has
		return true
	case p.Script != nil:
		return slices.Contains(i.Announced.Languages, p.Script.Language)
	}
	return i.offers(p.handlerOn(i))
}

// handlerOn returns the name by which an instance knows the job's handler. The instance may be nil.
func (p *plan) handlerOn(i *Instance) string {
	if len(p.formerHandlers) == 0 || p.Handler == "" || i == nil || i.offers(p.Handler) {
		return p.Handler
	}
	if n := slices.IndexFunc(p.formerHandlers, i.offers); n >= 0 {
		return p.formerHandlers[n]
	}
	return p.Handler
}

func (i *Instance) offers(handler string) bool {
	_, has := slices.BinarySearch(i.Announced.Handlers, handler)
	return has
}
