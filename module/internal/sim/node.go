package sim

import (
	"errors"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// FirstID is the first id of a run, an attempt, a message, an alert or a backfill.
const FirstID = 7_000_001

// Node takes batches through the rules as a real node does, one at a time and only when it is called.
type Node struct {
	Store    *Store
	Fleet    *Fleet
	Settings *rules.Settings
	// Now and Facts may be set between calls.
	Now   int64
	Facts rules.Node
	// Unreadable says, by job id, why this node cannot read a job.
	Unreadable map[int64]error
	// OnCommit, if set, is told of each batch.
	OnCommit func(*rules.Output)
	// Passes counts the calls of the rules.
	Passes int

	usedIDs, batches int64
	memory           memory
}

// NewNode returns a node that fires, on an empty store and fleet.
func NewNode(settings *rules.Settings, now int64) *Node {
	store := NewStore()
	return &Node{
		Store: store, Fleet: NewFleet(store), Settings: settings, Now: now,
		Facts: rules.Node{ID: 1, Firing: true, Alerting: true}, Unreadable: map[int64]error{}, memory: newMemory(),
	}
}

// NewID returns an id that has not been used, even before a rollback.
func (n *Node) NewID() int64 {
	n.usedIDs++
	return FirstID + n.usedIDs - 1
}

// reader is the node's [Reader]. With retry it works on jobs that are set aside.
type reader struct {
	node  *Node
	retry bool
}

func (r reader) ReadJob(id int64) *rules.Job {
	n := r.node
	state := n.Store.State(id)
	if state == nil {
		return nil
	}
	j := rules.StoredJob(state, n.Store.Definition(id).Plan, n.Unreadable[id], r.retry)
	j.LostFiringAt = n.memory.lostFiring(state)
	return j
}

func (r reader) ReadBackfill(row *rules.Backfill) (*rules.StoredBackfill, error) {
	f, err := r.node.Settings.ReadBackfill(row, r.node.Store.Calendar)
	if err != nil {
		return nil, err
	}
	f.KnownMade = r.node.memory.backfillRuns[row.ID]
	return f, nil
}

// batch is one transaction on some jobs.
type batch struct {
	reader
	jobs   []*rules.Job
	events []rules.Event
}

// transact has prepare fill a batch, and commits what the rules decide. What prepare has written is undone if that fails.
func (n *Node) transact(retry bool, prepare func(b *batch)) (out *rules.Output, _ error) {
	err := n.Store.transact(func() (err error) {
		b := &batch{reader: reader{n, retry}}
		prepare(b)
		out, err = n.decide(b)
		if err != nil {
			return err
		}
		if err := n.Store.Commit(out); err != nil {
			return err
		}
		return n.Store.checkJobs(out, n.Now)
	})
	if err != nil {
		return nil, err
	}
	n.memory.note(out, n.Now)
	for _, id := range out.Crowded {
		n.Fleet.Executor(id).Crowded = true
	}
	if n.OnCommit != nil {
		n.OnCommit(out)
	}
	return out, nil
}

func (b *batch) lock(jobIDs ...int64)      { b.jobs = append(b.jobs, readJobs(b.reader, jobIDs)...) }
func (b *batch) add(events ...rules.Event) { b.events = append(b.events, events...) }

// decide calls the rules until they have all the rows that they need.
func (n *Node) decide(b *batch) (*rules.Output, error) {
	n.batches++
	n.Fleet.countLoads(b.events)
	usedBefore := n.usedIDs
	newID := func(nth int) int64 {
		n.usedIDs = max(n.usedIDs, usedBefore+int64(nth)+1)
		return FirstID + usedBefore + int64(nth)
	}
	in := &rules.Input{Now: n.Now, Version: n.batches, NewID: newID, Node: n.Facts, Fleet: n.Fleet, Jobs: b.jobs, Answers: map[rules.Query]rules.Answer{}}
	for {
		n.Passes++
		out, err := applyChecked(in, b.events)
		if err != nil || len(out.Needs) == 0 {
			return out, err
		}
		for _, q := range out.Needs {
			_, answered := in.Answers[q]
			if answered {
				return nil, errors.New("the rules have asked for what they had been given")
			}
			in.Answers[q], err = n.Store.Answer(q, b.reader)
			if err != nil {
				return nil, err
			}
		}
	}
}

func (n *Node) apply(jobIDs []int64, events ...rules.Event) (*rules.Output, error) {
	return n.transact(false, func(b *batch) {
		b.lock(jobIDs...)
		b.add(events...)
	})
}

// Define stores a new or changed job.
func (n *Node) Define(jobID int64, d Definition) error {
	_, err := n.transact(true, func(b *batch) {
		b.lock(jobID)
		if len(b.jobs) == 0 {
			b.jobs = append(b.jobs, rules.UnstoredJob(jobID))
		}
		n.Store.definitions.put(jobID, d)
		b.add(rules.OnJob{JobID: jobID, Action: rules.Define{Plan: d.Plan}})
	})
	return err
}

// Do commits one action on a job, and fires nothing.
func (n *Node) Do(jobID int64, action rules.Action) (rules.Replies, error) {
	out, err := n.transact(true, func(b *batch) {
		b.lock(jobID)
		b.add(rules.OnJob{JobID: jobID, Action: action})
	})
	if err != nil {
		return rules.Replies{}, err
	}
	return out.Replies, nil
}

// Trigger takes triggers in one batch.
func (n *Node) Trigger(triggers ...rules.Trigger) ([]rules.TriggerReply, error) {
	var jobIDs []int64
	for _, t := range triggers {
		jobIDs = append(jobIDs, t.JobID)
	}
	slices.Sort(jobIDs)
	out, err := n.apply(slices.Compact(jobIDs), rules.Advance{Triggers: triggers})
	if err != nil {
		return nil, err
	}
	return out.Triggers, nil
}

// Report takes an event of one of a job's attempts.
func (n *Node) Report(jobID int64, e rules.AttemptEvent) error {
	_, err := n.apply([]int64{jobID}, rules.Report{e}, rules.Advance{})
	return err
}

// Purge removes all of a job's finished runs.
func (n *Node) Purge(jobID int64) error {
	_, err := n.transact(true, func(b *batch) {
		b.lock(jobID)
		b.add(rules.OnJob{JobID: jobID, Action: n.Store.purge(jobID)})
	})
	return err
}
