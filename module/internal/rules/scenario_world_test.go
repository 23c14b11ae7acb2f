package rules_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/sim"
	"github.com/belfryhq/belfry/module/job"
)

// start is when each scenario begins. It is a Monday.
var start = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)

const (
	executorName = "shop"
	// otherNodeID is the node that a remote instance is attached to.
	otherNodeID = 2
)

// world is one scenario's node, with the names that the scenario has for things.
type world struct {
	*sim.Node
	executor *rules.Executor
	alerts   job.Alerts
	// jobs has the job with the id n at n-1.
	jobs []*namedJob
	// offerAll are the instances that have the handler of every job.
	offerAll []*rules.Instance
	backup   sim.Snapshot

	// names and ids are those of runs, shards, steps and backfills.
	names map[int64]string
	ids   map[string]int64
	// attempts has the ids of each row's attempts by number.
	attempts map[attemptKey]int64

	// effects are those of the present command. With showTime, each begins with its time.
	effects  []string
	showTime bool
}

type namedJob struct {
	id         int64
	definition job.Definition
	// runs counts those that have been named, and lastBackfill is an id.
	runs, lastBackfill int64
	// shownWakeAt is the last that the scenario has shown.
	shownWakeAt int64
}

type attemptKey struct{ rowID, number int64 }

func newWorld() *world {
	settings := &rules.Settings{Zone: time.UTC, TakesReports: true, Allocators: map[job.Allocation]job.Allocator{
		"broken": func(job.Ref, []string, int) []int { return []int{9} },
	}}
	w := &world{Node: sim.NewNode(settings, start.UnixMilli()), names: map[int64]string{}, ids: map[string]int64{}, attempts: map[attemptKey]int64{}}
	w.executor = w.Fleet.AddExecutor(1)
	w.OnCommit = w.show
	return w
}

// A command reads its arguments, and returns what it will do. That is called only if they are right.
type command func(w *world, a *args) (do func() error)

// run carries out a command, and all that the node then does at that instant.
func (w *world) run(line string, body []string) (effects []string, _ error) {
	w.effects = nil
	w.showTime = false
	a := parseArgs(line, body)
	c := commands[a.next()]
	if c == nil {
		return nil, errors.New("there is no such command")
	}
	do := c(w, a)
	if err := a.check(); err != nil {
		return nil, err
	}
	if err := w.showRefusal(do()); err != nil {
		return nil, err
	}
	if err := w.Settle(); err != nil {
		return nil, err
	}
	w.showTime = false
	w.showWakes()
	return w.withNames(w.effects), nil
}

// showRefusal makes an effect of an error that a caller would get. Any other is a broken invariant, and is returned.
func (w *world) showRefusal(err error) error {
	for _, kind := range []error{job.ErrRefused, job.ErrInvalid, job.ErrNotFound, job.ErrUnavailable} {
		if errors.Is(err, kind) {
			w.say("refused: %v", err)
			return nil
		}
	}
	return err
}

// jobID returns zero for an unknown name.
func (w *world) jobID(name string) int64 {
	return 1 + int64(slices.IndexFunc(w.jobs, func(j *namedJob) bool { return j.definition.Name == name }))
}

func (w *world) jobArg(a *args) *namedJob {
	name := a.next()
	if w.jobID(name) == 0 {
		a.fail(fmt.Errorf("there is no job %s", name))
		return &namedJob{}
	}
	return w.jobs[w.jobID(name)-1]
}

func (w *world) runArg(a *args) *rules.Run {
	name := a.next()
	r := w.Store.Run(w.ids[name])
	if r == nil {
		a.fail(fmt.Errorf("there is no run %s", name))
		return &rules.Run{}
	}
	return r
}

func (w *world) instanceArg(a *args) *rules.Instance {
	name := a.next()
	n := slices.IndexFunc(w.executor.Instances, func(i *rules.Instance) bool { return i.Address == name })
	if n < 0 {
		a.fail(fmt.Errorf("there is no instance %s", name))
		return nil
	}
	return w.executor.Instances[n]
}
