package rules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/sim"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// site is a node with one executor, whose jobs have the ids 1 and up.
type site struct {
	*testing.T
	*sim.Node
	executor *rules.Executor
}

func newSite(t *testing.T, definitions ...job.Definition) site {
	node := sim.NewNode(&rules.Settings{Zone: time.UTC}, time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC).UnixMilli())
	s := site{t, node, node.Fleet.AddExecutor(1)}
	for n, d := range definitions {
		d.Handler = "work"
		plan := &rules.Plan{Settings: node.Settings, ExecutorID: s.executor.ID}
		s.ok(plan.Compile(d, nil, job.Alerts{}, node.Store.Calendar))
		s.ok(node.Define(int64(n+1), sim.Definition{Plan: plan}))
	}
	return s
}

func (s site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) addInstance() {
	s.Fleet.AddInstance(s.executor, rules.ViaStream, &work.Offer{Address: "a", Handlers: []string{"work"}, Capacity: 10_000})
}

// trigger makes n runs of a job in one batch.
func (s site) trigger(jobID int64, n int) {
	s.Helper()
	_, err := s.Trigger(slices.Repeat([]rules.Trigger{{JobID: jobID, Cause: job.CauseAPI}}, n)...)
	s.ok(err)
}

func TestAFullQueueThatStartsRunsOneByOneIsReadInAFewPasses(t *testing.T) {
	s := newSite(t, job.Definition{Overlap: job.OverlapAllow, MaxWaiting: 100, Shards: job.Shards{Count: 2}})
	s.addInstance()
	s.trigger(1, 100)
	before := s.Passes
	s.trigger(1, 100)
	if passes := s.Passes - before; passes > 10 {
		t.Errorf("the batch took %d passes", passes)
	}
}

func TestALongQueueDoesNotPutOffTheDeadlinesOfOtherJobs(t *testing.T) {
	d := job.Definition{Overlap: job.OverlapAllow, StartWithin: job.Duration(time.Minute)}
	s := newSite(t, d, d)
	s.trigger(1, 1)
	s.trigger(2, 1)
	s.Now += time.Second.Milliseconds()
	s.trigger(1, rules.RowsPerBatch)
	s.Now += time.Minute.Milliseconds() - 500

	var batches int
	s.OnCommit = func(*rules.Output) { batches++ }
	s.ok(s.Settle())
	if queued := s.Store.State(2).QueuedRuns; queued != 0 || batches != 1 {
		t.Errorf("after %d batches the second job has %d queued runs", batches, queued)
	}
}
