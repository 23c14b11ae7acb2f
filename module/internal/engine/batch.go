package engine

import (
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/transport"
	"github.com/belfryhq/belfry/module/job"
)

// Batch is a batch of a use case, which also runs statements of its own in the transaction.
type Batch struct {
	*batch
	*store.Conn
}

// batch is one transaction on some jobs. It locks them, collects events, has the
// rules decide what follows, and writes that at the end. Until then the database shows the rows as they were.
type batch struct {
	reader
	view *fleetView
	// editing batches may change definitions, so what they read is not cached. retrying ones work on jobs that are set aside.
	editing, retrying bool
	// patient batches wait for every lock, as editing ones do.
	patient bool
	tries

	// locked has the jobs of the input, and those that the rules have asked for.
	locked map[int64]*rules.Job
	// passedOver has those that lockFree has left out, because another transaction keeps them locked.
	passedOver map[int64]bool
	// rows has the runs that have been read.
	rows   map[int64]*rules.Run
	input  rules.Input
	events []rules.Event
	// eventsOf has the actions among the events, by job.
	eventsOf map[int64][]rules.Event
	// output is nil until the rules have decided on the events so far.
	output *rules.Output

	// ids are those that the rules have used. Negative ones stand in for what the node's block lacked, and the batch is then run again.
	ids      []int64
	outOfIDs bool

	// These do not come from the rules, and join their output at the end.
	audit    []*rules.Audit
	alerts   []*rules.Alert
	messages []*rules.Message
	// What follows the commit.
	reserved map[transport.Destination][]transport.Assignment
	// destinations has the keys of reserved, in the order in which they came.
	destinations []transport.Destination
	after        []func()
}

func (e *Engine) newBatch(earlier tries) *batch {
	b := &batch{
		reader:     reader{engine: e},
		tries:      earlier,
		locked:     map[int64]*rules.Job{},
		passedOver: map[int64]bool{},
		rows:       map[int64]*rules.Run{},
		eventsOf:   map[int64][]rules.Event{},
	}
	b.input = rules.Input{Version: e.random(), NewID: b.nthID, Answers: map[rules.Query]rules.Answer{}}
	return b
}

func (b *batch) begin(c Conn) {
	b.db = c
	b.view = b.engine.viewFleet()
	b.input.Fleet = b.view
	b.input.Now = b.engine.Now()
}

// Now is the batch's time.
func (b *batch) Now() int64 { return b.input.Now }

func (b *batch) nthID(n int) int64 {
	for len(b.ids) <= n {
		b.ids = append(b.ids, b.takeID())
	}
	return b.ids[n]
}

func (b *batch) takeID() int64 {
	id := b.engine.ids.take()
	if id == 0 {
		b.outOfIDs = true
		return -1 - int64(len(b.ids))
	}
	return id
}

// take adds jobs that have just been locked to the input.
func (b *batch) take(states []*rules.JobState) error {
	jobs, err := b.readLocked(states)
	b.input.Now = b.engine.Now() // the locks may have taken a while
	b.input.Jobs = append(b.input.Jobs, jobs...)
	b.undecide()
	return err
}

// readLocked returns those of the jobs that are new to the batch.
func (b *batch) readLocked(states []*rules.JobState) ([]*rules.Job, error) {
	states = slices.DeleteFunc(states, func(s *rules.JobState) bool { return b.locked[s.JobID] != nil })
	plans, err := b.plansOf(states, !b.editing)
	if err != nil {
		return nil, err
	}
	jobs := make([]*rules.Job, len(states))
	for n, state := range states {
		plan := plans[state.JobID]
		jobs[n] = rules.StoredJob(state, plan, b.view.faultOf(plan), b.editing || b.retrying)
		jobs[n].LostFiringAt = b.engine.history.lostFiring(state)
		b.locked[state.JobID] = jobs[n]
	}
	return jobs, nil
}

func (b *batch) addEvents(events ...rules.Event) {
	b.events = append(b.events, events...)
	b.undecide()
}

// advance has the rules do all that is due. Where a timer may have run out, the job's messages go first, since one may say that a result has come in time.
func (b *batch) advance(how rules.Advance) error {
	var timed []int64
	for _, j := range b.input.Jobs {
		if j.State.TimerAt <= b.Now() && j.State.ActiveRuns > 0 {
			timed = append(timed, j.State.JobID)
		}
	}
	_, err := b.receive(timed)
	b.addEvents(how)
	return err
}

// lockOne is Lock for a job that must exist.
func (b *batch) lockOne(jobID int64) error {
	if err := b.Lock(jobID); err != nil {
		return err
	}
	if b.locked[jobID] == nil {
		return rules.ErrJobDeleted()
	}
	return nil
}

// Add locks a job, and has an action done to it. If the rules refuse that, the batch fails at its end.
func (b *batch) Add(jobID int64, action rules.Action) error {
	if err := b.lockOne(jobID); err != nil {
		return err
	}
	event := rules.OnJob{JobID: jobID, Action: action}
	b.addEvents(event)
	b.eventsOf[jobID] = append(b.eventsOf[jobID], event)
	return nil
}

// Do is Add for a batch's last action, and returns the rules' answer.
func (b *batch) Do(jobID int64, action rules.Action) (rules.Replies, error) {
	if err := b.Add(jobID, action); err != nil {
		return rules.Replies{}, err
	}
	if err := b.decide(); err != nil {
		return rules.Replies{}, err
	}
	return b.output.Replies, nil
}

// Halted locks a job, and returns why its schedules do not fire after the actions so far.
func (b *batch) Halted(jobID int64) (rules.Halt, error) {
	if err := b.lockOne(jobID); err != nil {
		return 0, err
	}
	alone := b.input
	alone.Jobs = []*rules.Job{b.locked[jobID]}
	output, err := b.apply(&alone, b.eventsOf[jobID])
	if err != nil {
		return 0, err
	}
	return output.Jobs[0].Now.Halt, nil
}

// decide applies the rules to the events so far, unless that has been done.
func (b *batch) decide() (err error) {
	if b.output == nil {
		b.output, err = b.apply(&b.input, b.events)
	}
	return err
}

// apply calls the rules until they have all the rows that they need.
func (b *batch) apply(input *rules.Input, events []rules.Event) (*rules.Output, error) {
	input.Node = b.engine.facts()
	for {
		output, err := rules.Apply(input, events...)
		if err != nil || len(output.Needs) == 0 {
			return output, err
		}
		if err := b.answer(output.Needs); err != nil {
			return nil, err
		}
	}
}

// facts returns what the rules know of this node.
func (e *Engine) facts() rules.Node {
	id, p := e.nodeID(), e.lastPoll.Load()
	return rules.Node{
		ID:           id,
		Firing:       id != 0 && e.Lease() == id && e.firing.Load() && !e.held(),
		Behind:       e.behind(),
		Alerting:     e.Alerting || p.AlertingUntil > e.Now(), // a node with a channel may be restarting just now
		AuditAge:     e.AuditAge,
		OutageAt:     e.OutageAt(),
		Steady:       e.SteadyFor(rules.ResendWait),
		RolledBackAt: p.RolledBackAt,
		FiredUntil:   p.FiredUntil,
		RewoundFrom:  p.RewoundFrom,
	}
}

// OnCommit has fn called once the batch is committed.
func (b *batch) OnCommit(fn func()) { b.after = append(b.after, fn) }

// Audit has an entry committed with the batch.
func (b *batch) Audit(entry rules.Audit) {
	entry.DoneAt = b.Now()
	entry.ExpiresAt = b.Now() + b.engine.AuditAge.Milliseconds()
	b.audit = append(b.audit, &entry)
}

// Raise has an alert committed with the batch, for the caller to complete. One about a whole executor has no job.
func (b *batch) Raise(executorID, jobID int64, ref job.Ref, kind job.AlertKind, settings *job.Alerts) *rules.Alert {
	alert := rules.NewAlert(b.takeID(), b.Now(), executorID, jobID, ref, kind, settings)
	b.alerts = append(b.alerts, alert)
	return alert
}
