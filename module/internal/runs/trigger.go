package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/paging"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const maxKeyBytes = 255

// checkTrigger validates and authorizes a trigger.
func checkTrigger(ctx context.Context, c *access.Call, t job.Trigger) (*engine.Trigger, error) {
	keys, err := check.Keys(t.Job)
	err = cmp.Or(err,
		check.Text("idempotency_key", t.IdempotencyKey, maxKeyBytes),
		check.InvalidIf(t.Delay < 0 || t.Delay > time.Duration(job.MaxDuration), "delay", "it must be between zero and ten years"),
		check.InvalidIf(!t.At.IsZero() && t.At.Sub(time.UnixMilli(c.Engine.Now())).Abs() > time.Duration(job.MaxDuration), "at", "it is over ten years from now"),
		check.InvalidIf(t.Delay != 0 && !t.At.IsZero(), "at", "give a delay or a time, not both"),
	)
	if err == nil && t.Params != nil {
		err = check.Text("params", *t.Params, job.MaxParamsBytes)
		t.Params = new(*t.Params) // the engine may still read it after the caller has given up
	}
	if err == nil {
		err = c.Require(ctx, job.Scope(t.Job), job.MayTrigger)
	}
	t.Job, t.Trace = keys, cmp.Or(t.Trace, c.Trace)
	request := &engine.Trigger{Trigger: rules.Trigger{Trigger: t, Cause: c.Cause(), Actor: c.User.Subject()}}
	if request.Actor != job.KindSystem.Subject(access.HostID) { // the host's own code is no manual action, and its runs name it
		request.Audit = new(c.AuditEntry("run.trigger", "", job.Scope(keys), "", ""))
	}
	return request, err
}

func (a API) Trigger(ctx context.Context, t job.Trigger) (job.RunInfo, error) {
	answers, err := a.TriggerMany(ctx, []job.Trigger{t})
	if err != nil {
		return job.RunInfo{}, err
	}
	return answers[0].Run, answers[0].Err
}

func (a API) TriggerMany(ctx context.Context, triggers []job.Trigger) ([]job.Triggered, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) ([]job.Triggered, error) {
		if len(triggers) > job.MaxTriggers {
			return nil, job.Invalid("triggers", "%d is over the limit of %d in one call", len(triggers), job.MaxTriggers)
		}
		answers, requests := make([]job.Triggered, len(triggers)), make([]*engine.Trigger, len(triggers))
		var valid []*engine.Trigger
		for i, t := range triggers {
			requests[i], answers[i].Err = checkTrigger(ctx, c, t)
			if answers[i].Err == nil {
				valid = append(valid, requests[i])
			}
		}
		if err := c.Engine.Trigger(ctx, valid...); err != nil {
			return nil, err
		}
		for i, r := range requests {
			switch {
			case answers[i].Err != nil:
			case errors.Is(r.Err, job.ErrNotFound):
				answers[i].Err = catalog.ErrNoJob(triggers[i].Job)
			case r.Err != nil:
				answers[i].Err = r.Err
			default:
				answers[i].Run = describeRun(r.Run, r.Ref, r.State)
			}
		}
		shortenAnswers(triggers, answers, paging.MaxBytes)
		// The runs exist, so the caller must get their ids whatever happens.
		if !budget.TryHold(ctx, budget.SizeOf(answers)) {
			shortenAnswers(triggers, answers, 0)
			_ = budget.Hold(ctx, budget.SizeOf(answers))
		}
		return answers, nil
	})
}

// TriggerTx stores a trigger by the host in its transaction. The database's errors are the host's to see.
func TriggerTx(s *access.Service, tx *gorm.DB, t job.Trigger) (runID int64, err error) {
	if !s.Running() {
		return 0, service.ErrNotRunning()
	}
	db, ctx, err := s.Engine.Store.Inside(tx)
	if err != nil {
		return 0, err
	}
	request, err := checkTrigger(ctx, s.SystemCall(access.HostID, ""), t)
	if err != nil {
		return 0, err
	}
	row, err := catalog.FindJob(db, t.Job)
	if err == nil {
		err = checkStartable(db, row, request.Cause)
	}
	if err != nil {
		return 0, err
	}
	runID, err = s.Engine.PostTrigger(db, row.ID, request)
	if _, refused := errors.AsType[*job.Error](err); refused {
		return 0, err
	}
	if err != nil {
		return 0, fmt.Errorf("store the trigger: %w", err)
	}
	return runID, nil
}

// checkStartable refuses a job that does not allow the cause, or is retired.
func checkStartable(db *store.Conn, row *store.Job, cause job.Cause) error {
	d, err := catalog.RedactedDefinition(row)
	err = cmp.Or(err, rules.CheckCause(catalog.RefOf(row), &d, cause))
	if err != nil || row.UndeclaredAt == 0 { // which saves most triggers the query
		return err
	}
	states, err := catalog.StatesOf(db, []int64{row.ID})
	if states[row.ID].Halt&rules.Retired != 0 {
		return job.Errorf(job.ErrRefused, "job %s is retired: no instance declares it any more", catalog.RefOf(row))
	}
	return err
}

// shortenAnswers keeps the stored parameters that many triggers answer with to some room. What the caller has sent comes back whole.
func shortenAnswers(triggers []job.Trigger, answers []job.Triggered, room int) {
	for i, t := range triggers {
		run := &answers[i].Run
		if t.Params != nil {
			room += len(*t.Params)
		}
		room -= len(run.Params) + len(run.Result)
		if room < 0 && len(run.Params)+len(run.Result) > paging.ItemBytes {
			run.Params, run.Result, run.Shortened = work.Clip(run.Params, paging.ItemBytes), work.Clip(run.Result, paging.ItemBytes), true
		}
	}
}
