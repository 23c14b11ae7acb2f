package rules_test

import (
	"cmp"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// The commands that start and end runs, and that report on their attempts.

var cancelReason = rules.CancelledReason.With("Ann")

func causeArg(a *args) job.Cause { return cmp.Or(job.Cause(a.text("by")), job.CauseAPI) }

func (w *world) triggerArgs(a *args) rules.Trigger {
	t := rules.Trigger{JobID: w.jobArg(a).id, Cause: causeArg(a), Actor: job.Subject(cmp.Or(a.text("caller"), "ann"))}
	t.IdempotencyKey = a.text("key")
	t.Delay = a.duration(a.text("delay"))
	t.At = a.timeOfDay("at")
	t.Trace.Parent = a.text("trace")
	params := a.text("params")
	if params != "" {
		t.Params = &params
	}
	if a.flag("audited") {
		t.Audit = &rules.Audit{Action: "run.trigger", Actor: t.Actor}
	}
	return t
}

func (w *world) trigger(a *args) func() error {
	triggers := slices.Repeat([]rules.Trigger{w.triggerArgs(a)}, a.number("times", 1))
	return func() error {
		lastID := w.NewID()
		replies, err := w.Trigger(triggers...)
		for _, reply := range replies {
			err = cmp.Or(err, w.showRefusal(reply.Err))
			if reply.Err == nil && reply.Run.ID < lastID {
				w.say("the caller gets %d again", reply.Run.ID)
			}
		}
		return err
	}
}

// triggerTx is a trigger in a transaction that saw nothing of the job, or only the run that it repeats.
func (w *world) triggerTx(a *args) func() error {
	t := w.triggerArgs(a)
	calledAt := w.Now - a.duration(a.text("open-for")).Milliseconds()
	repeats := w.ids[a.text("repeats")]
	return func() error {
		m := t.Message(w.NewID(), calledAt)
		m.Repeats = repeats
		return w.Store.Post(&m)
	}
}

func (w *world) cancel(a *args) func() error {
	r, force := w.runArg(a), a.flag("force")
	return func() error { return w.cancelRun(r.JobID, r.ID, force) }
}

func (w *world) cancelRun(jobID, runID int64, force bool) error {
	replies, err := w.Do(jobID, rules.CancelRun{RunID: runID, Reason: cancelReason, Force: force})
	for _, step := range replies.OpenSteps {
		err = cmp.Or(err, w.cancelRun(rules.StepOf(&step).JobID, step.StepRunID, force))
	}
	return err
}

func (w *world) cancelAll(a *args) func() error {
	j, state := w.jobArg(a), job.State(a.text("state"))
	return w.action(j.id, rules.CancelRuns{RowIDs: w.Store.LiveIDs(j.id, rules.LivePhases), State: state, Reason: cancelReason})
}

func (w *world) rerun(a *args) func() error {
	r, redo := w.runArg(a), rules.RedoWhole
	if a.flag("failed") {
		redo = rules.RedoFailed
	}
	return w.action(r.JobID, rules.Rerun{RunID: r.ID, Redo: redo, Cause: causeArg(a)})
}

func (w *world) backfill(a *args) func() error {
	j, dryRun := w.jobArg(a), a.flag("dry-run")
	request := rules.BackfillRequest{Cause: causeArg(a)}
	request.From = job.Moment(a.text("from"))
	request.To = job.Moment(a.text("to"))
	request.Parallel = a.number("parallel", 1)
	action := rules.Action(rules.StartBackfill(request))
	if dryRun {
		action = rules.PreviewBackfill(request)
	}
	return func() error {
		replies, err := w.Do(j.id, action)
		for _, at := range replies.DueTimes {
			w.say("would run %s", clock(at.UnixMilli()))
		}
		if replies.Backfill != nil {
			j.lastBackfill = replies.Backfill.ID
		}
		return err
	}
}

func (w *world) cancelBackfill(a *args) func() error {
	j := w.jobArg(a)
	return w.action(j.id, rules.CancelBackfill{ID: j.lastBackfill, Reason: cancelReason})
}

// report returns the command for one kind of event of an attempt.
func report(kind rules.EventKind, state job.State) command {
	return func(w *world, a *args) func() error {
		r := w.runArg(a)
		result := work.Result{
			AttemptID:    w.attempts[attemptKey{r.ID, int64(a.number("attempt", int(r.Number)))}],
			State:        state,
			Text:         a.text("text"),
			Progress:     job.Progress{Succeeded: int64(a.number("items", 0)), Failed: int64(a.number("failed-items", 0))},
			NoRetry:      a.flag("no-retry"),
			RetryAfter:   a.duration(a.text("retry-after")),
			StillRunning: state == job.Lost && !a.flag("idle"),
		}
		e := rules.AttemptEvent{Kind: kind, Result: result, RowID: r.ID, Version: r.AssignedVersion}
		if a.flag("stale") {
			e.Version--
		}
		return func() error { return w.Report(r.JobID, e) }
	}
}

// orphan has the other node hear that this one has died.
func (w *world) orphan(a *args) func() error {
	r := w.runArg(a)
	e := rules.AttemptEvent{Kind: rules.Orphaned, Result: work.Result{AttemptID: r.AttemptID}, RowID: r.ID, Version: r.AssignedVersion, NodeID: w.Facts.ID}
	return func() error {
		w.Facts.ID = otherNodeID
		return w.Report(r.JobID, e)
	}
}
