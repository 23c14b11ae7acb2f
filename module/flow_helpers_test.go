package module_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

// alone is for a test that fills a core for seconds. No other test of this package runs beside it.
func alone(t *testing.T) site {
	need.Time(t)
	kinds := testdb.Kinds(t)
	return site{t, testdb.URL(t, kinds[len(kinds)-1]), new(atomic.Int64)}
}

// crew is a handler that notes its calls, each under its job's name or, for a
// shard, as "job#2". It succeeds with its parameters as the result, unless told to fail or to hold.
type crew struct {
	site
	mu      sync.Mutex
	names   []string
	runs    []*job.Run
	failing []string
	held    map[string]chan struct{}
}

// crewNode starts a node whose work a new crew does.
func (s site) crewNode(changes ...func(*module.Config)) (node, *crew) {
	s.Helper()
	c := &crew{site: s, held: map[string]chan struct{}{}}
	return s.workNode(c.handle, changes...), c
}

func (c *crew) handle(ctx context.Context, run *job.Run) error {
	name := run.Job.Job
	if run.Shards > 1 {
		name += fmt.Sprint("#", run.Shard)
	}
	c.mu.Lock()
	c.names, c.runs = append(c.names, name), append(c.runs, run)
	fails, release := slices.Contains(c.failing, name), c.held[name]
	c.mu.Unlock()
	run.Log.Info(fmt.Sprintf("try %d of %s", run.Attempt, name))
	if release != nil {
		select {
		case <-release:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if fails {
		return errOutOfPaper
	}
	run.SetResult(cmp.Or(run.Params, name+" done"))
	return nil
}

// fail makes those names fail from now on, and no others.
func (c *crew) fail(names ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failing = names
}

// hold keeps that name's calls at work until release is called or they are told to stop.
func (c *crew) hold(name string) (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := make(chan struct{})
	c.held[name] = held
	return func() { close(held) }
}

// hasDone waits until exactly those calls have begun, in any order, since it last returned. It returns them as they began.
func (c *crew) hasDone(names string) (runs []*job.Run) {
	c.Helper()
	c.becomes("the handler's calls", func() []string {
		c.mu.Lock()
		defer c.mu.Unlock()
		runs = c.runs
		return slices.Sorted(slices.Values(c.names))
	}, slices.Sorted(strings.FieldsSeq(names))...)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.names, c.runs = c.names[len(runs):], c.runs[len(runs):]
	return runs
}

// step reads "job" or "name=job", followed by the steps that it comes after.
func step(text string) job.Step {
	words := strings.Fields(text)
	s := job.Step{Job: words[0], After: words[1:]}
	if name, target, named := strings.Cut(s.Job, "="); named {
		s.Name, s.Job = name, target
	}
	return s
}

func stepIf(when job.When, text string) job.Step {
	s := step(text)
	s.When = when
	return s
}

func stepWith(text, params string) job.Step {
	s := step(text)
	s.Params = &params
	return s
}

func diamond() []job.Step { return []job.Step{step("a"), step("b a"), step("c a"), step("d b c")} }

func workflow(name string, steps []job.Step, options ...job.Option) job.Definition {
	d := plainJob(name, options...)
	d.Handler, d.Steps = "", steps
	return d
}

func workJobs(names string) (jobs []job.Definition) {
	for name := range strings.FieldsSeq(names) {
		jobs = append(jobs, workJob(name))
	}
	return jobs
}

func shopWith(jobs ...job.Definition) job.Executor { return job.Executor{Name: "shop", Jobs: jobs} }

// save applies jobs of "shop": a plain one for each of the names, and the others.
func (n node) save(names string, others ...job.Definition) {
	n.Helper()
	n.apply(shopWith(append(workJobs(names), others...)...))
}

func (n node) trySave(jobs ...job.Definition) error {
	return second(n.Apply(n.Context(), job.Manifest{Executors: []job.Executor{shopWith(jobs...)}}))
}

func (n node) triggered(t job.Trigger) job.RunInfo {
	n.Helper()
	run, err := n.Trigger(n.Context(), t)
	n.ok(err)
	return run
}

func (n node) rerun(id int64, part job.RerunPart) int64 {
	n.Helper()
	run, err := n.Rerun(n.Context(), id, part)
	n.ok(err)
	return run.ID
}

// hasSteps waits for the states of a run's steps, and returns the steps.
func (n node) hasSteps(id int64, want string) (steps []job.StepInfo) {
	n.Helper()
	n.becomes("the steps", func() (states []string) {
		steps = n.run(id).Steps
		for _, s := range steps {
			states = append(states, string(s.State))
		}
		return states
	}, strings.Fields(want)...)
	return steps
}

func waitingAtMost(runs int) job.Option {
	return job.Edit(func(d *job.Definition) { d.MaxWaiting = runs })
}

// lendsDB hands the test the pool that the node borrows.
func lendsDB(db **gorm.DB) func(*module.Config) {
	return func(c *module.Config) { *db = c.DB }
}

// settles waits until no message, run or backfill is open, and then checks every gate's counters.
func (s site) settles() {
	s.Helper()
	rows := s.rowCounter()
	s.becomes("what is open", func() []string {
		// One statement, as work passes from each of these to the others.
		return []string{fmt.Sprint(rows("(SELECT id FROM belfry_inbox UNION ALL SELECT id FROM belfry_runs WHERE phase <> 0 OR state IN ('waiting', 'running') " +
			"UNION ALL SELECT id FROM belfry_backfills WHERE state = 'running') AS unfinished"))}
	}, "0")
	s.countersMatch(rows)
}

func (s site) countersMatch(rows func(string, ...any) int64) {
	s.Helper()
	const filling = "is_backfill AND "
	for counter, condition := range map[string]string{
		"active_runs": "parent_id = 0 AND phase NOT IN (0, 1, 3)", "waiting_runs": "phase = 1", "queued_runs": "phase = 1", "ready_runs": "phase = 2", "deferred_runs": "phase = 3",
		"backfill_runs": filling + "phase <> 0", "queued_backfill_runs": filling + "phase = 1", "stored_runs": "parent_id = 0",
		"queued_due_times": "phase = 1 AND cause = 'schedule' AND redo = 0",
	} {
		wrong := rows("belfry_states g WHERE g." + counter + " <> (SELECT COUNT(*) FROM belfry_runs r WHERE r.job_id = g.job_id AND " + condition + ")")
		wantSame(s, "the states whose "+counter+" does not match their rows", wrong, 0)
	}
}
