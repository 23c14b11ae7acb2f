package access

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// Require returns an error unless the caller has all the permissions in the scope.
func (c *Call) Require(ctx context.Context, scope job.Scope, permissions ...job.Permission) error {
	for _, p := range permissions {
		allowed, err := c.Allowed(ctx, scope, p)
		if err != nil {
			return err
		}
		if !allowed {
			return c.denied(p, scope)
		}
	}
	return nil
}

// Denied returns the error for a permission that a user lacks.
func Denied(user job.User, p job.Permission, scope job.Scope) error {
	return job.Errorf(job.ErrDenied, "%s lacks the permission %q for %.300s", user.Subject(), p, scope)
}

func (c *Call) denied(p job.Permission, scope job.Scope) error {
	err := Denied(c.User, p, scope)
	chain, _ := c.policy.chainOf(c.User)
	if len(chain) > 1 {
		return job.Errorf(job.ErrDenied, "%v; a token also needs its maker, %s, to have it", err, chain[1].Subject())
	}
	return err
}

// Allowed reports whether the caller has a permission in all of a scope.
func (c *Call) Allowed(ctx context.Context, scope job.Scope, p job.Permission) (bool, error) {
	switch {
	case c.unlimited:
		return true, nil
	case c.authorizer != nil:
		return c.authorizer.Allows(ctx, c.User, p, store.KeyScope(scope))
	}
	return c.UserAllowed(ctx, c.User, scope, p)
}

// UserAllowed is Allowed for any user or token.
func (c *Call) UserAllowed(ctx context.Context, user job.User, scope job.Scope, p job.Permission) (bool, error) {
	if c.policy.authorizer == nil {
		return false, nil
	}
	q := permissionCheck{scope: store.KeyScope(scope), permission: p}
	if c.Authorizer != nil {
		q.user = service.JSON(user)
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
		return false, c.HideFailure("authorizer", err)
	}
	if c.Authorizer != nil {
		c.answers[q] = allowed
	}
	return allowed, nil
}

// DeniedByID is a denial that does not name the job or the executor, which the caller may not know of.
func (c *Call) DeniedByID(p job.Permission, noun string, id int64) error {
	return job.Errorf(job.ErrDenied, "%s lacks the permission %q for %s %d", c.User.Subject(), p, noun, id)
}

// AllowedScopes returns the part of a scope in which the caller has a permission.
func (c *Call) AllowedScopes(ctx context.Context, scope job.Scope, p job.Permission) (store.Within, error) {
	authorizer := cmp.Or(c.authorizer, c.policy.authorizer)
	allowed, err := c.Allowed(ctx, scope, p)
	switch {
	case allowed:
		return c.policy.names.of(store.KeyScope(scope)), nil
	case err != nil || authorizer == nil:
		return nil, err
	}
	within, err := scopesOf(ctx, authorizer, c.User, p)
	if err != nil {
		return nil, c.HideFailure("authorizer", err)
	}
	return within.Narrow(store.KeyScope(scope)), nil
}

// RequireScopes is AllowedScopes for a list, which is refused if there is no such part.
func (c *Call) RequireScopes(ctx context.Context, scope job.Scope, p job.Permission) (store.Within, error) {
	within, err := c.AllowedScopes(ctx, scope, p)
	if len(within) == 0 {
		return nil, cmp.Or(err, c.denied(p, scope))
	}
	return within, nil
}

// RequireAnywhere is for what belongs to no executor, but serves all.
func (c *Call) RequireAnywhere(ctx context.Context, p job.Permission) error {
	_, err := c.RequireScopes(ctx, job.Scope{}, p)
	return err
}

// HideFailure keeps the text of a failure in the host's code, or a provider's, from the caller. A refusal keeps its text.
func (s *Service) HideFailure(who string, err error) error {
	_, isJobError := errors.AsType[*job.Error](err)
	denied, unauthenticated := errors.Is(err, job.ErrDenied), errors.Is(err, job.ErrUnauthenticated)
	switch {
	case err == nil || isJobError && (denied || unauthenticated):
		return err
	case denied:
		return job.Errorf(job.ErrDenied, "%v", err)
	case unauthenticated:
		return job.Errorf(job.ErrUnauthenticated, "%v", err)
	}
	s.LogFailure(err, "the "+who+" failed, so the request was refused")
	return job.Errorf(job.ErrUnavailable, "the %s failed; the scheduler's log says how", who)
}

// RequireOnJob checks a job's names, and that the caller has the permission for it, whether or not it exists.
func (c *Call) RequireOnJob(ctx context.Context, ref job.Ref, p job.Permission) error {
	if _, err := check.Keys(ref); err != nil {
		return err
	}
	return c.Require(ctx, job.Scope(ref), p)
}

// RequireOnExecutor is RequireOnJob for a whole executor.
func (c *Call) RequireOnExecutor(ctx context.Context, name string, p job.Permission) error {
	if _, err := check.Key("executor", name); err != nil {
		return err
	}
	return c.Require(ctx, job.Scope{Executor: name}, p)
}

type permissionCheck struct {
	// user is a job.User as JSON.
	user       string
	scope      job.Scope
	permission job.Permission
}

// RequireReadAll returns an error unless the caller may read everything, as metrics show.
func RequireReadAll(ctx context.Context, caller Caller) error {
	if caller.unlimited { // which needs no database, so it can watch an outage
		return nil
	}
	return Exec(ctx, caller, func(c *Call) error { return c.Require(ctx, job.Scope{}, job.MayRead) })
}

// jobNames has all the names of each renamed job, by each of them. They are keys.
type jobNames map[job.Scope][]job.Scope

func readJobNames(db *store.Conn) (jobNames, error) {
	aliases, err := db.Aliases()
	byJob := map[int64][]job.Scope{}
	for _, a := range aliases {
		byJob[a.JobID] = append(byJob[a.JobID], job.Scope{Executor: a.ExecutorKey, Job: a.NameKey})
	}
	names := jobNames{}
	for _, scopes := range byJob {
		for _, scope := range scopes {
			names[scope] = scopes
		}
	}
	return names, err
}

// of returns the scope alone, unless it is a renamed job's.
func (n jobNames) of(scope job.Scope) []job.Scope {
	if all := n[store.KeyScope(scope)]; all != nil {
		return slices.Clone(all)
	}
	return []job.Scope{scope}
}

// aliasAuthorizer gives a right to one name of a job to all its names. Bindings cannot be moved
// instead: some are in the configuration or the host's code, and a rollback needs them where they were.
type aliasAuthorizer struct {
	job.Authorizer
	names jobNames
}

func (a aliasAuthorizer) Allows(ctx context.Context, user job.User, p job.Permission, scope job.Scope) (bool, error) {
	for _, name := range a.names.of(scope) {
		allowed, err := a.Authorizer.Allows(ctx, user, p, name)
		if allowed || err != nil {
			return allowed, err
		}
	}
	return false, nil
}

func (a aliasAuthorizer) Scopes(ctx context.Context, user job.User, p job.Permission) (all []job.Scope, _ error) {
	scopes, err := a.Authorizer.Scopes(ctx, user, p)
	for _, scope := range scopes {
		all = append(all, a.names.of(scope)...)
	}
	return all, err
}
