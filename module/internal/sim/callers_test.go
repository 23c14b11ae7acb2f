package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// apiLimit is how long a caller waits for an answer.
const apiLimit = 5 * time.Second

// startCallers has each use of the API made again and again, by a task of its own.
func (w *world) startCallers() {
	w.calling = true
	w.repeat(400*time.Millisecond, func() { w.trigger(w.anySubject(), false) })
	w.repeat(time.Second, func() { w.trigger(w.anySubject(), true) })
	w.repeat(time.Second, w.triggerInTransaction)
	w.repeat(2*time.Second, w.cancel)
	w.repeat(4*time.Second, w.rerun)
	w.repeat(20*time.Second, w.backfill)
	for _, s := range w.subjects {
		switch s.kind {
		case edited:
			w.repeat(5*time.Second, func() { w.restAfterDoubt(w.edit(s)) })
		case paused:
			w.repeat(5*time.Second, func() { w.restAfterDoubt(w.setPaused(s, !s.isPaused)) })
		case renamed:
			w.repeat(500*time.Millisecond, func() { w.trigger(s, false) })
			w.repeat(15*time.Second, func() { w.restAfterDoubt(w.passNameOn(s)) })
		}
	}
}

func (w *world) repeat(longestPause time.Duration, use func()) {
	w.callers++
	w.caller.Go(func() {
		for w.calling {
			w.sleep(w.between(0, longestPause))
			use()
		}
		w.callers--
	})
}

// restAfterDoubt waits until a call that has failed can no longer take effect.
func (w *world) restAfterDoubt(err error) {
	if err != nil {
		w.sleep(latestCommit + time.Second)
	}
}

// anySubject leaves out those that give their names away.
func (w *world) anySubject() *subject {
	for {
		s := pick(w.scheduler, w.subjects)
		if s.kind != renamed {
			return s
		}
	}
}

// call has any node serve a use case.
func (w *world) call(name string, ids []int64, useCase func(context.Context, *host) error) error {
	h := pick(w.scheduler, w.hosts)
	return h.ask(w.current.process, name, ids, apiLimit, func(ctx context.Context) error { return useCase(ctx, h) })
}

func (w *world) do(name string, jobID, runID int64, action rules.Action) error {
	return w.call(name, []int64{jobID, runID}, func(ctx context.Context, h *host) error {
		_, err := h.engine.Do(ctx, jobID, action)
		return err
	})
}

// trigger is one wish for a run. Its parameters tell it from all others.
type trigger struct {
	job.Trigger
	// runID is what the caller was told, at toldAt. It had first asked at askedAt.
	runID           int64
	askedAt, toldAt time.Duration
	// posted says that it went through the inbox, and withdrawn that all its transactions were rolled back.
	posted, withdrawn bool
}

func (w *world) newTrigger(s *subject, keyed bool) *trigger {
	params := fmt.Sprint("trigger-", len(w.triggers))
	t := &trigger{Trigger: job.Trigger{Job: job.Ref{Executor: s.executor.name, Job: s.name}, Params: &params}, askedAt: w.now}
	if keyed {
		t.IdempotencyKey = params
	}
	if w.oneIn(10) {
		t.Delay = w.between(0, 10*time.Second)
	}
	w.triggers[params] = t
	return t
}

func (t *trigger) request() *engine.Trigger {
	return &engine.Trigger{Trigger: rules.Trigger{Trigger: t.Trigger, Cause: job.CauseAPI, Actor: "user:caller"}}
}

// trigger repeats one that has a key, whether or not it has been answered.
func (w *world) trigger(s *subject, keyed bool) {
	t := w.newTrigger(s, keyed)
	for again := true; again; again = keyed && !w.oneIn(3) {
		askedAt, request := w.now, t.request()
		err := w.call("Trigger "+*t.Params, []int64{s.id}, func(ctx context.Context, h *host) error {
			defer w.checkTriggerIsPrompt(h, s, w.now)
			return h.engine.Trigger(ctx, request)
		})
		if err == nil && request.Err == nil {
			w.checkTriggerIsStored(t, request.Run.ID, askedAt)
		}
	}
}

// triggerInTransaction is TriggerTx, in a transaction that the host keeps open for a while and may roll back.
func (w *world) triggerInTransaction() {
	errWithdrawn := errors.New("the host rolls back")
	s := w.anySubject()
	t := w.newTrigger(s, w.oneIn(2))
	t.posted, t.withdrawn = true, w.oneIn(5)
	for again := true; again; again = t.IdempotencyKey != "" && w.oneIn(2) {
		var runID int64
		err := w.call("TriggerTx "+*t.Params, []int64{s.id}, func(ctx context.Context, h *host) error {
			return h.pool.Tx(ctx, func(c engine.Conn) (err error) {
				runID, err = h.engine.PostTrigger(c, s.id, t.request())
				w.sleep(w.between(0, 50*time.Millisecond))
				if t.withdrawn {
					return errWithdrawn
				}
				return err
			})
		})
		if err == nil {
			t.runID, t.toldAt = runID, w.now
		}
	}
}

// recentRun returns one of the last runs that were made, or nil.
func (w *world) recentRun() *madeRun {
	if len(w.made) == 0 {
		return nil
	}
	return pick(w.scheduler, w.made[max(0, len(w.made)-40):])
}

func (w *world) cancel() {
	r := w.recentRun()
	if r == nil {
		return
	}
	force := w.oneIn(10)
	r.unwanted = true
	r.forced = r.forced || force
	if w.do("Cancel", r.subject.id, r.id, rules.CancelRun{RunID: r.id, Reason: rules.CancelledReason.With("the caller"), Force: force}) == nil {
		w.checkCancelIsStored(r)
	}
}

func (w *world) rerun() {
	r := w.recentRun()
	if r != nil {
		r.rerun = true
		redo := pick(w.scheduler, []rules.Redo{rules.RedoWhole, rules.RedoFailed})
		_ = w.do("Rerun", r.subject.id, r.id, rules.Rerun{RunID: r.id, Redo: redo, Cause: job.CauseAPI}) // many are refused
	}
}

func (w *world) backfill() {
	s := w.anySubject()
	request := job.Backfill{From: "1999-01-01T00:00:00Z", To: "1999-01-01T00:00:05Z", Parallel: 2}
	_ = w.do("Backfill", s.id, 0, rules.StartBackfill{Backfill: request, Cause: job.CauseAPI}) // the tables show whether it began
}

func (w *world) setPaused(s *subject, pause bool) error {
	askedAt := w.now
	s.isPaused = false
	if !pause {
		return w.do("Resume", s.id, 0, rules.ResumeJob{Reasons: rules.Paused})
	}
	err := w.do("Pause", s.id, 0, rules.HaltJob{Reason: rules.Paused})
	s.isPaused = err == nil && !w.wasUndone(askedAt, w.now)
	return err
}

// edit saves the job's next edition.
func (w *world) edit(s *subject) error {
	s.edition++
	askedAt, edition := w.now, s.edition
	err := w.call("Edit", []int64{s.id}, func(ctx context.Context, h *host) error {
		if h.older && s.definition.Owner != "" {
			return errors.New("this node cannot read the job")
		}
		return h.engine.Edit(ctx, func(b *engine.Batch) error {
			if err := b.Lock(s.id); err != nil { // so that an earlier edition cannot overtake this one
				return err
			}
			return b.Redefine(nil, []store.Edit[store.Job]{{Now: s.row()}})
		})
	})
	if err == nil && !w.wasUndone(askedAt, w.now) {
		s.savedEdition = max(s.savedEdition, edition)
	}
	return err
}

// passNameOn renames or deletes the job that has a subject's name, and gives the name to a new one.
func (w *world) passNameOn(s *subject) error {
	holder := *w.db.tables().jobNamed(s.executor.name, s.name)
	heir := w.newSubject(jobKinds[slices.IndexFunc(jobKinds, func(k jobKind) bool { return k.kind == renamed })], s.executor)
	heir.name = s.name
	holder.Name = fmt.Sprint("was-", holder.ID)
	holder.NameKey = holder.Name
	holder.Deleted = w.oneIn(2)
	return w.call("PassNameOn", []int64{holder.ID, heir.id}, func(ctx context.Context, h *host) error {
		return h.engine.Edit(ctx, func(b *engine.Batch) error {
			err := b.Redefine([]*store.Job{heir.row()}, []store.Edit[store.Job]{{Now: &holder}})
			if err != nil || !holder.Deleted {
				return err
			}
			return b.Add(holder.ID, rules.HaltJob{Reason: rules.Deleted})
		})
	})
}
