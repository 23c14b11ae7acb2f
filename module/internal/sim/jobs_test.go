package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const firstJobID = 1_000_000_000

// executor is one for each way to run attempts.
type executor struct {
	id   int64
	name string
	via  rules.Via
	// limit is its MaxRunning.
	limit int
}

const (
	inProcess = iota
	goExecutor
	xxlExecutor
	httpExecutor
)

func (w *world) addExecutors() {
	w.executors = []*executor{
		inProcess:    {id: 1, name: "host", via: rules.ViaStream},
		goExecutor:   {id: 2, name: "go", via: rules.ViaStream},
		xxlExecutor:  {id: 3, name: "xxl", via: rules.ViaXXLJob},
		httpExecutor: {id: 4, name: "http", via: rules.ViaHTTP},
	}
	pick(w.scheduler, w.executors).limit = 4 + w.random.IntN(8)
	for _, x := range w.executors {
		w.db.tables().executors.put(x.id, store.Executor{ID: x.id, Name: x.name, NameKey: x.name, Spec: asJSON(job.Executor{Name: x.name, MaxRunning: x.limit})})
	}
	w.db.keepWrites()
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// jobKind is a sort of job, with the way that its handler behaves.
type jobKind struct {
	kind       string
	definition job.Definition
	// The handler takes up to longest, and fails so many times in a hundred.
	longest time.Duration
	failing int
	// stubborn handlers on a stream sometimes go on when they are told to stop.
	stubborn bool
}

// The kinds that callers or checks know by name.
const (
	plain    = "plain"
	edited   = "edited"
	paused   = "paused"
	renamed  = "renamed"
	workflow = "workflow"
)

const quick = 20 * time.Millisecond

var (
	everySecond = []job.Schedule{{Cron: "* * * * * ?"}}
	// An edited job has the second of these only in every other edition.
	evenAndOddSeconds = []job.Schedule{{Cron: "0/2 * * * * ?"}, {Cron: "1/2 * * * * ?"}}
	twoRetries        = job.Retry{Times: 2, Backoff: job.Duration(50 * time.Millisecond)}
)

// jobKinds are what a world draws its jobs from. A job that Then or Steps names is made along with the one that names it.
var jobKinds = []jobKind{
	{kind: plain, longest: quick, definition: job.Definition{Schedules: everySecond}},
	{kind: edited, longest: quick, definition: job.Definition{Schedules: evenAndOddSeconds}},
	{kind: paused, longest: quick, definition: job.Definition{Schedules: everySecond}},
	{kind: renamed, longest: time.Second},
	{kind: "queue", longest: 900 * time.Millisecond, definition: job.Definition{Schedules: everySecond, Routing: job.RouteRoundRobin, Late: job.LateAll}},
	{kind: "skip", longest: 1600 * time.Millisecond, definition: job.Definition{Schedules: everySecond, Overlap: job.OverlapSkip, Routing: job.RouteRandom}},
	{kind: "long", longest: 25 * time.Second, definition: job.Definition{Schedules: everySecond, Overlap: job.OverlapSkip, Failover: true}},
	{kind: "replace", longest: 1300 * time.Millisecond, stubborn: true, definition: job.Definition{Schedules: everySecond, Overlap: job.OverlapReplace}},
	{kind: "two", longest: 2500 * time.Millisecond, definition: job.Definition{Schedules: everySecond, Overlap: job.OverlapAllow, MaxRunning: 2}},
	{kind: "per-instance", longest: 3 * time.Second, definition: job.Definition{
		Schedules: everySecond, Overlap: job.OverlapSkip, OverlapPer: job.OverlapPerInstance, Routing: job.RouteRoundRobin,
	}},
	{kind: "timeout", longest: 1300 * time.Millisecond, stubborn: true, definition: job.Definition{
		Schedules: everySecond, Overlap: job.OverlapSkip, Timeout: job.Duration(time.Second), Retry: twoRetries,
	}},
	{kind: "flaky", longest: quick, failing: 30, definition: job.Definition{Schedules: everySecond, Retry: twoRetries, Failover: true, Routing: job.RouteFailover}},
	{kind: "impatient", longest: 2 * time.Second, definition: job.Definition{Schedules: everySecond, StartWithin: job.Duration(3 * time.Second), Late: job.LateSkip}},
	{kind: "delay", longest: time.Second, failing: 10, definition: job.Definition{Schedules: []job.Schedule{{Delay: job.Duration(time.Second)}}}},
	{kind: "sharded", longest: quick, failing: 5, definition: job.Definition{Schedules: everySecond, Shards: job.Shards{Count: 3}, Then: []string{"next"}}},
	{kind: "followed", longest: quick, failing: 10, definition: job.Definition{Schedules: everySecond, Then: []string{"next"}}},
	{kind: workflow, definition: job.Definition{
		Schedules: everySecond, Overlap: job.OverlapSkip, Steps: []job.Step{{Name: "a", Job: "a"}, {Name: "b", Job: "b", After: []string{"a"}}},
	}},
}

var follower = jobKind{kind: "follower", longest: quick, failing: 10}

// subject is a job under test, with what its callers have been told about it.
type subject struct {
	jobKind
	id       int64
	name     string
	executor *executor
	// followers are its dependants or its steps.
	followers []*subject

	// edition rises with each edit, and is the job's parameters. savedEdition is the highest that has been acknowledged.
	edition, savedEdition int
	// isPaused says that a pause has been acknowledged, and no resume asked for since.
	isPaused bool
	// renamedAt is when it gave up its name, or zero.
	renamedAt time.Duration
	// Its schedule was certainly in force between these times of the database's clock.
	scheduledFrom, scheduledUntil int64
	// lastDue is its latest due time that has a row, and firedAt when one last became a run.
	lastDue int64
	firedAt time.Duration
	atWork  []*execution
}

func (s *subject) String() string {
	return fmt.Sprintf("job %d (%s/%s)", s.id, s.executor.name, s.name)
}

// period is the milliseconds between the due times of each of its schedules, or zero if they have no fixed rhythm.
func (s *subject) period() int64 {
	switch {
	case s.kind == edited:
		return 2000
	case s.scheduledFrom == 0:
		return 0
	}
	return 1000
}

func (w *world) newSubject(kind jobKind, x *executor) *subject {
	s := &subject{jobKind: kind, id: firstJobID + int64(len(w.byID)), executor: x}
	s.name = fmt.Sprint(kind.kind, "-", len(w.byID))
	w.byID[s.id] = s
	d := &s.definition
	switch {
	case d.Steps != nil:
	case x.via != rules.ViaHTTP:
		d.Handler, d.SharedHandler = "work", true
	default:
		d.OverlapPer, d.Routing = "", ""
		d.HTTP = &job.HTTPRequest{URL: "http://target/", Async: w.oneIn(3)}
		if d.HTTP.Async && d.Timeout == 0 { // or a result that is lost would be awaited for a day
			d.Timeout = job.Duration(time.Minute)
		}
	}
	return s
}

// addJobs saves each kind of job once, and a few twice, on executors drawn from the seed.
func (w *world) addJobs() {
	add := func(kind jobKind) *subject {
		s := w.newSubject(kind, pick(w.scheduler, w.executors))
		w.subjects = append(w.subjects, s)
		return s
	}
	for n := range len(jobKinds) + 3 {
		s := add(jobKinds[n%len(jobKinds)])
		for range len(s.definition.Then) + len(s.definition.Steps) {
			s.followers = append(s.followers, add(follower))
		}
	}
	var rows []*store.Job
	for _, s := range w.subjects {
		rows = append(rows, s.row())
		w.note(w.process, "saves %s", s)
	}
	w.insist(func() error {
		return w.call("SaveJobs", nil, func(ctx context.Context, h *host) error {
			return h.engine.Edit(ctx, func(b *engine.Batch) error { return b.Redefine(rows, nil) })
		})
	})
	for _, s := range w.subjects {
		if s.definition.Schedules != nil && s.definition.Schedules[0].Cron != "" {
			s.scheduledFrom = w.db.clock().UnixMilli()
			s.lastDue = s.scheduledFrom
		}
	}
}

// row returns the job's latest edition.
func (s *subject) row() *store.Job {
	d := s.definition
	d.Name = s.name
	d.Params = strconv.Itoa(s.edition)
	if s.kind == edited && s.edition%2 == 1 {
		d.Schedules = first(d.Schedules, 1)
	}
	row := &store.Job{
		ID: s.id, Name: s.name, NameKey: s.name, Spec: asJSON(d),
		ExecutorID: s.executor.id, ExecutorName: s.executor.name, ExecutorKey: s.executor.name,
	}
	var links []int64
	for _, f := range s.followers {
		links = append(links, f.id)
	}
	row.SetLinks(links)
	return row
}
