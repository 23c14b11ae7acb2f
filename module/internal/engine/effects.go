package engine

import (
	"cmp"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/transport"
	"github.com/belfryhq/belfry/module/job"
)

// carryOut does what had to wait for the commit.
func (b *batch) carryOut() {
	e, out := b.engine, b.output
	e.history.record(b)
	b.deliver(func(*transport.Assignment) bool { return true })
	e.nudge(out.WakeNodes)
	wakeAt := rules.Never
	for _, j := range out.Jobs {
		wakeAt = min(wakeAt, j.Now.WakeAt)
		if j.Recovered() {
			e.note(stepKey{stepReadJob, j.Plan.Ref}, 0, nil)
			e.note(stepKey{stepRunJob, j.Plan.Ref}, 0, nil)
		}
	}
	e.wakeUps.wakeBy(wakeAt)
	if !e.firing.Load() && wakeAt < b.Now()+pollEvery.Milliseconds() {
		e.nudgeFiringNode()
	}
	if len(out.Messages) > 0 {
		e.inbox.noteMail()
	}
	b.tellObservers()
	for _, log := range out.LogsToCollect {
		e.NoteLog(log)
	}
	for _, w := range out.Warnings {
		e.warn(w)
	}
	for _, fn := range b.after {
		fn()
	}
}

// deliver sends the assignments that were committed, and gives back the room reserved for the others.
func (b *batch) deliver(committed func(*transport.Assignment) bool) {
	for _, destination := range b.destinations {
		destination.Send(slices.DeleteFunc(b.reserved[destination], func(a transport.Assignment) bool {
			if committed(&a) {
				return false
			}
			destination.Release(a.AttemptID)
			return true
		}))
	}
}

func (e *Engine) warn(w rules.Warning) {
	fields := logrus.Fields{"executor": w.Job.Executor, "job": w.Job.Job}
	if w.RunID != 0 {
		fields["run"] = w.RunID
	}
	if w.AttemptID != 0 {
		fields["attempt"] = w.AttemptID
	}
	e.Log.WithFields(fields).Warn(w.Text)
}

// Change is a run whose state has changed.
type Change struct {
	*rules.Run
	Ref job.Ref
	// Began says that it has started for the first time.
	Began bool
	// Count is the number of due times that it adds, for a record of several, and otherwise one.
	Count int64
}

// An Observer is told what this node has committed. It must not block, nor keep what it is given.
type Observer func(now int64, runs []Change, audit []*rules.Audit)

func (b *batch) tellObservers() {
	var none rules.Run
	var changes []Change
	for _, j := range b.output.Jobs {
		for _, r := range j.Runs {
			was, now := cmp.Or(r.Was, &none), r.Now
			if now.ParentID == 0 && (was.State != now.State || was.DueTimes != now.DueTimes) {
				began := now.StartedAt != 0 && now.Redo == 0 && was.StartedAt == 0
				changes = append(changes, Change{now, j.Plan.Ref, began, max(1, now.DueTimes-was.DueTimes)})
			}
		}
	}
	for _, observe := range b.engine.Observers {
		observe(b.Now(), changes, b.output.Audit)
	}
}
