package service

import (
	"cmp"
	"context"
	"errors"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// need returns an error unless the caller has all the permissions in the scope.
func (c *call) need(ctx context.Context, scope job.Scope, permissions ...job.Permission) error {
	for _, p := range permissions {
		allowed, err := c.may(ctx, scope, p)
		if err != nil {
			return err
		}
		if !allowed {
			return c.denied(p, scope)
		}
	}
	return nil
}

func errLacks(user job.User, p job.Permission, scope job.Scope) error {
	return job.Errorf(job.ErrDenied, "%s lacks the permission %q for %.300s", user.Subject(), p, scope)
}

func (c *call) denied(p job.Permission, scope job.Scope) error {
	err := errLacks(c.User, p, scope)
	chain, _ := c.policy.chainOf(c.User)
	if len(chain) > 1 {
		return job.Errorf(job.ErrDenied, "%v; a token also needs its maker, %s, to have it", err, chain[1].Subject())
	}
	return err
}

func (c *call) may(ctx context.Context, scope job.Scope, p job.Permission) (bool, error) {
	switch {
	case c.unlimited:
		return true, nil
	case c.own != nil:
		return c.own.Allows(ctx, c.User, p, store.KeyScope(scope))
	}
	return c.mayAs(ctx, c.User, scope, p)
}

// mayAs is may for any user or token.
func (c *call) mayAs(ctx context.Context, user job.User, scope job.Scope, p job.Permission) (bool, error) {
	if c.policy.authorizer == nil {
		return false, nil
	}
	q := question{scope: store.KeyScope(scope), permission: p}
	if c.Authorizer != nil {
		q.user = encode(user)
		allowed, known := c.answers[q]
		if known {
			return allowed, nil
		}
		if c.unasked != nil {
			c.unasked[q] = user
			return true, nil
		}
	}
	allowed, err := c.policy.authorizer.Allows(ctx, user, p, q.scope)
	if err != nil {
		return false, c.Undecided("authorizer", err)
	}
	if c.Authorizer != nil {
		c.answers[q] = allowed
	}
	return allowed, nil
}

// lacks does not name the job or the executor, which the caller may not know of.
func (c *call) lacks(p job.Permission, noun string, id int64) error {
	return job.Errorf(job.ErrDenied, "%s lacks the permission %q for %s %d", c.User.Subject(), p, noun, id)
}

// within returns the part of a scope in which the caller has a permission.
func (c *call) within(ctx context.Context, scope job.Scope, p job.Permission) (store.Within, error) {
	authorizer := cmp.Or(c.own, c.policy.authorizer)
	allowed, err := c.may(ctx, scope, p)
	switch {
	case allowed:
		return c.policy.names.of(store.KeyScope(scope)), nil
	case err != nil || authorizer == nil:
		return nil, err
	}
	within, err := scopesOf(ctx, authorizer, c.User, p)
	if err != nil {
		return nil, c.Undecided("authorizer", err)
	}
	return within.Narrow(store.KeyScope(scope)), nil
}

// needWithin is within for a list, which is refused if there is no such part.
func (c *call) needWithin(ctx context.Context, scope job.Scope, p job.Permission) (store.Within, error) {
	within, err := c.within(ctx, scope, p)
	if len(within) == 0 {
		return nil, cmp.Or(err, c.denied(p, scope))
	}
	return within, nil
}

// needSomewhere is for what belongs to no executor, but serves all.
func (c *call) needSomewhere(ctx context.Context, p job.Permission) error {
	_, err := c.needWithin(ctx, job.Scope{}, p)
	return err
}

// Undecided keeps the text of a failure in the host's code, or a provider's, from the caller.
func (s *Service) Undecided(who string, err error) error {
	if err == nil || errors.Is(err, job.ErrUnauthenticated) || errors.Is(err, job.ErrDenied) {
		return worded(err)
	}
	s.logFailure(err, "the "+who+" failed, so the request was refused")
	return job.Errorf(job.ErrUnavailable, "the %s failed; the scheduler's log says how", who)
}

// worded makes a job.Error of a bare or wrapped ErrUnauthenticated or ErrDenied.
func worded(err error) error {
	if _, already := errors.AsType[*job.Error](err); already || err == nil {
		return err
	}
	if errors.Is(err, job.ErrDenied) {
		return job.Errorf(job.ErrDenied, "%v", err)
	}
	return job.Errorf(job.ErrUnauthenticated, "%v", err)
}

func executorScope(name string) job.Scope { return job.Scope{Executor: name} }

// needOnJob checks a job's names, and that the caller has the permission for it, whether or not it exists.
func (c *call) needOnJob(ctx context.Context, ref job.Ref, p job.Permission) error {
	if _, err := keysOf(ref); err != nil {
		return err
	}
	return c.need(ctx, job.Scope(ref), p)
}

// needOnExecutor is needOnJob for a whole executor.
func (c *call) needOnExecutor(ctx context.Context, name string, p job.Permission) error {
	if _, err := keyOf("executor", name); err != nil {
		return err
	}
	return c.need(ctx, executorScope(name), p)
}

type question struct {
	// user is a job.User as JSON.
	user       string
	scope      job.Scope
	permission job.Permission
}

var errUnasked = errors.New("the authorizer has to be asked first")

// batch is engine.Edit for a use case that asks for permissions as it goes. The
// host's own authorizer may be slow, or need the database, so it is never asked
// with locks held: the batch is rolled back, and run again with the answers.
func (c *call) batch(ctx context.Context, fn func(*engine.Batch) error) error {
	for {
		c.unasked = map[question]job.User{}
		err := c.engine.Edit(ctx, func(b *engine.Batch) error {
			err := fn(b)
			if len(c.unasked) == 0 {
				return err
			}
			return errUnasked
		})
		unasked := c.unasked
		c.unasked = nil
		if len(unasked) == 0 {
			return err
		}
		for q, user := range unasked {
			if _, err := c.mayAs(ctx, user, q.scope, q.permission); err != nil {
				return err
			}
		}
	}
}

// MayReadAll returns an error unless the caller may read everything, as metrics show.
func (s *Service) MayReadAll(ctx context.Context, caller Caller) error {
	if caller.unlimited { // which needs no database, so it can watch an outage
		return nil
	}
	return api{s, caller}.do(ctx, func(c *call) error { return c.need(ctx, job.Scope{}, job.MayRead) })
}
