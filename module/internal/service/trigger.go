package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const maxKeyBytes = 255

// cause is that of the runs which the caller asks for.
func (c Caller) cause() job.Cause {
	if c.inBrowser {
		return job.CauseConsole
	}
	return job.CauseAPI
}

// request checks a trigger.
func (c *call) request(ctx context.Context, t job.Trigger) (*engine.Trigger, error) {
	keys, err := keysOf(t.Job)
	err = cmp.Or(err,
		checkText("idempotency_key", t.IdempotencyKey, maxKeyBytes),
		refuseIf(t.Delay < 0 || t.Delay > time.Duration(job.MaxDuration), "delay", "it must be between zero and ten years"),
		refuseIf(!t.At.IsZero() && t.At.Sub(time.UnixMilli(c.engine.Now())).Abs() > time.Duration(job.MaxDuration), "at", "it is over ten years from now"),
		refuseIf(t.Delay != 0 && !t.At.IsZero(), "at", "give a delay or a time, not both"),
	)
	if err == nil && t.Params != nil {
		err = checkText("params", *t.Params, job.MaxParamsBytes)
		t.Params = new(*t.Params) // the engine may still read it after the caller has given up
	}
	if err == nil {
		err = c.need(ctx, job.Scope(t.Job), job.MayTrigger)
	}
	t.Job, t.Trace = keys, cmp.Or(t.Trace, c.trace)
	request := &engine.Trigger{Trigger: t, Cause: c.cause(), Actor: c.User.Subject()}
	if request.Actor != Host().User.Subject() { // the host's own code is no manual action, and its runs name it
		request.Audit = new(c.entry("run.trigger", "", job.Scope(keys), "", ""))
	}
	return request, err
}

func (a api) Trigger(ctx context.Context, t job.Trigger) (job.RunInfo, error) {
	answers, err := a.TriggerMany(ctx, []job.Trigger{t})
	if err != nil {
		return job.RunInfo{}, err
	}
	return answers[0].Run, answers[0].Err
}

func (a api) TriggerMany(ctx context.Context, triggers []job.Trigger) ([]job.Triggered, error) {
	return get(ctx, a, func(c *call) ([]job.Triggered, error) {
		if len(triggers) > job.MaxTriggers {
			return nil, job.Invalid("triggers", "%d is over the limit of %d in one call", len(triggers), job.MaxTriggers)
		}
		answers, requests := make([]job.Triggered, len(triggers)), make([]*engine.Trigger, len(triggers))
		var sound []*engine.Trigger
		for i, t := range triggers {
			requests[i], answers[i].Err = c.request(ctx, t)
			if answers[i].Err == nil {
				sound = append(sound, requests[i])
			}
		}
		if err := c.engine.Trigger(ctx, sound...); err != nil {
			return nil, err
		}
		for i, r := range requests {
			switch {
			case answers[i].Err != nil:
			case errors.Is(r.Err, job.ErrNotFound):
				answers[i].Err = errNoJob(triggers[i].Job)
			case r.Err != nil:
				answers[i].Err = r.Err
			default:
				answers[i].Run = describeRun(&r.Run, r.Ref, &r.Gate)
			}
		}
		shortenAnswers(triggers, answers, pageBytes)
		// The runs exist, so the caller must get their ids whatever happens.
		if !holdAtOnce(ctx, budget.SizeOf(answers)) {
			shortenAnswers(triggers, answers, 0)
			_ = budget.Hold(ctx, budget.SizeOf(answers))
		}
		return answers, nil
	})
}

// TriggerTx stores a trigger by the host in its transaction. The database's errors are the host's to see.
func (s *Service) TriggerTx(tx *gorm.DB, t job.Trigger) (runID int64, err error) {
	if !s.open.Load() {
		return 0, errNotRunning()
	}
	db, ctx, err := s.engine.Store.Inside(tx)
	if err != nil {
		return 0, err
	}
	request, err := (&call{Service: s, Caller: Host()}).request(ctx, t)
	if err != nil {
		return 0, err
	}
	row, err := findJob(db, t.Job)
	if err == nil {
		err = cmp.Or(checkCause(row, request.Cause), checkNotRetired(db, row))
	}
	if err != nil {
		return 0, err
	}
	runID, err = s.engine.PostTrigger(db, row.ID, request)
	if _, refused := errors.AsType[*job.Error](err); refused {
		return 0, err
	}
	if err != nil {
		return 0, fmt.Errorf("store the trigger: %w", err)
	}
	return runID, nil
}

func checkNotRetired(db *store.Conn, row *store.Job) error {
	if row.UndeclaredAt == 0 { // which saves most triggers the query
		return nil
	}
	gates, err := gatesOf(db, []int64{row.ID})
	if gates[row.ID].Halt&store.Retired != 0 {
		return job.Errorf(job.ErrRefused, "job %s is retired: no instance declares it any more", refOf(row))
	}
	return err
}

func checkCause(row *store.Job, cause job.Cause) error {
	d, err := shownDefinition(row)
	return cmp.Or(err, engine.CheckCause(refOf(row), &d, cause))
}
