package rules

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

// Settings are the parts of a node's configuration that plans depend on.
type Settings struct {
	// Zone is that of runs whose job has no schedule.
	Zone       *time.Location
	Allocators map[job.Allocation]job.Allocator
	// TakesReports says that the node has the public URL and the secret key that asynchronous HTTP jobs need.
	TakesReports bool
	Schedules    timetable.Compiler
}

// Plan is a job's definition, compiled. It never changes once the rules have it.
type Plan struct {
	// Definition may be shared with other jobs. It has no name, description, owner, schedules or parameters.
	*job.Definition
	Settings *Settings
	// Version is the job's DefinitionVersion.
	Version    int64
	Ref        job.Ref
	ExecutorID int64
	Tables     []*timetable.Table
	// ScriptAt is the version of the script.
	ScriptAt int64
	// FormerHandlers are what instances from before a rename call the handler.
	FormerHandlers []string
	// UndeclaredAt is since when it is a code job that no live instance declares, or zero.
	UndeclaredAt int64
	// Fault says why this node cannot work on the job. It then leaves the job to others.
	Fault error

	params string
	// thenJobs and stepJobs are the ids of the jobs that Then and Steps name.
	thenJobs, stepJobs []int64
	// host is that of an HTTP job's URL.
	host string
}

// Compile completes a plan. links are the ids of the jobs that the definition names, and defaults its executor's alerts.
// The schedules are compiled whatever else is wrong, so that a new definition keeps their places.
func (p *Plan) Compile(d job.Definition, links []int64, defaults job.Alerts, calendar func(name string) (*timetable.Calendar, error)) error {
	tables, badSchedules := p.Settings.Schedules.Compile(d.Schedules, calendar)
	p.Tables = tables
	p.params = d.Params
	d.Name, d.Description, d.Owner, d.Schedules, d.Params = "", "", "", nil, ""
	d.Alerts = withDefaults(d.Alerts, defaults)
	p.Definition = &d
	if p.perInstance() && p.Routing == job.RouteBusyover && p.Overlap == job.OverlapReplace {
		p.Overlap = job.OverlapSkip // it never takes a busy instance, and so replaces nothing
	}
	if err := cmp.Or(badSchedules, p.checkSupport()); err != nil {
		return err
	}
	if len(links) != len(p.Then)+len(p.Steps) {
		return errors.New("its links do not match its definition")
	}
	p.thenJobs = links[:len(p.Then)]
	p.stepJobs = links[len(p.Then):]
	if p.HTTP != nil {
		p.host = hostOf(p.HTTP.URL)
	}
	return nil
}

func hostOf(template string) string {
	target, err := url.Parse(expand(template, func(string) (string, bool) { return "", true }))
	if err != nil {
		return ""
	}
	return target.Host
}

// checkSupport returns why this node would not do what a definition says, as when a later version or another configuration has saved it.
func (p *Plan) checkSupport() error {
	if p.Settings.Allocator(p.Shards.Allocation) == nil {
		return fmt.Errorf("it has no shard allocator %q", p.Shards.Allocation)
	}
	if p.HTTP != nil && p.HTTP.Async && !p.Settings.TakesReports {
		return errors.New("it has no public URL or no secret key, which the job's reports need")
	}
	err := cmp.Or(
		checkKnown("late", p.Late, job.LateOnce, job.LateSkip, job.LateAll),
		checkKnown("overlap", p.Overlap, job.OverlapQueue, job.OverlapSkip, job.OverlapReplace, job.OverlapAllow),
		checkKnown("overlap_per", p.OverlapPer, job.OverlapPerJob, job.OverlapPerInstance),
		checkKnown("routing", p.Routing, job.RouteAny, job.RouteFirst, job.RouteLast, job.RouteRoundRobin, job.RouteRandom,
			job.RouteConsistentHash, job.RouteLeastFrequent, job.RouteLeastRecent, job.RouteFailover, job.RouteBusyover),
	)
	for _, s := range p.Steps {
		err = cmp.Or(err, checkKnown("when", s.When, job.OnSuccess, job.OnFailure, job.Always))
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

func (p *Plan) sharded() bool { return p.Shards.Count > 0 || p.Shards.PerInstance }

func (p *Plan) isWorkflow() bool { return len(p.Steps) > 0 }

func (p *Plan) needsInstance() bool { return p.HTTP == nil && !p.isWorkflow() }

func (p *Plan) routed() bool { return p.Routing != "" && p.Routing != job.RouteAny }

// places is the number of runs that may go on at once.
func (p *Plan) places() int64 {
	if p.Overlap != job.OverlapAllow && !p.perInstance() {
		return 1
	}
	return cmp.Or(int64(p.MaxRunning), Never)
}

func (p *Plan) maxWaiting(cause job.Cause) int64 {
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

// timeoutAt returns when an attempt or a workflow that starts now has taken too long.
func (p *Plan) timeoutAt(now int64) int64 {
	if p.Timeout == 0 {
		return Never
	}
	return now + p.Timeout.Milliseconds()
}

// schedule returns the index of the schedule with that slot, or -1.
func (p *Plan) schedule(slot int64) int {
	return slices.IndexFunc(p.Tables, func(t *timetable.Table) bool { return t.Slot == slot })
}

// scheduledTime returns a run's scheduled time, in the zone in which the run sees it.
func (p *Plan) scheduledTime(r *Run) time.Time { return time.UnixMilli(r.ScheduledAt).In(p.zoneOf(r)) }

func (p *Plan) zoneOf(r *Run) *time.Location {
	if r.Zone != "" {
		zone, err := p.Settings.Schedules.Zone(r.Zone)
		if err == nil {
			return zone
		}
	}
	if len(p.Tables) == 0 {
		return p.Settings.Zone
	}
	return p.Tables[max(0, p.schedule(r.Slot))].Zone
}
