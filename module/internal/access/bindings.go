package access

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

func bindingOf(row store.Binding) job.Binding {
	return job.Binding{Subject: row.Subject, Role: row.Role, Scope: job.Scope{Executor: row.Executor, Job: row.Job}}
}

func foldBinding(b job.Binding) job.Binding {
	return job.Binding{Subject: b.Subject, Role: canonical.Key(b.Role), Scope: store.KeyScope(b.Scope)}
}

// toGrant returns the permissions that it takes to make a binding.
func (p *policy) toGrant(b job.Binding) []job.Permission {
	if p.unreadable[canonical.Key(b.Role)] != nil { // on another node it may grant anything
		return job.Permissions()
	}
	return append([]job.Permission{job.MayManageAccess}, p.roles[canonical.Key(b.Role)].Permissions...)
}

// requireToGrant returns an error unless the caller could have made the bindings. That is
// also what it takes to remove them, or to take over the subject that has them.
func (c *Call) requireToGrant(ctx context.Context, bindings ...job.Binding) error {
	for _, b := range bindings {
		if err := c.Require(ctx, b.Scope, c.policy.toGrant(b)...); err != nil {
			return err
		}
	}
	return nil
}

func (a API) ListBindings(ctx context.Context) ([]job.Binding, error) {
	return Query(ctx, a.Caller, func(c *Call) (bindings []job.Binding, err error) {
		if err := c.RequireAnywhere(ctx, job.MayManageAccess); err != nil {
			return nil, err
		}
		for _, b := range c.policy.Bindings {
			managed, err := c.Allowed(ctx, b.Scope, job.MayManageAccess)
			if err != nil {
				return nil, err
			}
			if managed {
				bindings = append(bindings, b)
			}
		}
		return bindings, nil
	})
}

func (a API) Bind(ctx context.Context, binding job.Binding) error {
	return a.changeBinding(ctx, binding, func(c *Call, b *engine.Batch, binding job.Binding) error {
		if err := c.requireToGrant(ctx, binding); err != nil {
			return err
		}
		// A misspelt name would wait for whoever makes a token or an account of that name.
		kind, id := splitSubject(binding.Subject)
		var err error
		switch kind {
		case job.KindToken:
			_, err = c.policy.token(id)
		case job.KindAccount:
			_, err = findAccount(b.Conn, id)
		default: // other subjects are not stored here
		}
		if err != nil {
			return err
		}
		return c.AddBinding(b, binding)
	})
}

func (a API) Unbind(ctx context.Context, binding job.Binding) error {
	return a.changeBinding(ctx, binding, func(c *Call, b *engine.Batch, binding job.Binding) error {
		existing, exists := c.FindBinding(binding)
		err := c.requireToGrant(ctx, binding)
		switch {
		case err != nil:
			return err
		case !exists:
			return job.Errorf(job.ErrNotFound, "%s does not have role %q for %s", binding.Subject, binding.Role, binding.Scope)
		case existing.Fixed:
			return job.Errorf(job.ErrRefused, "that binding is in the scheduler's configuration, and can be removed only there")
		}
		return c.RemoveBindings(b, existing)
	})
}

func (a API) changeBinding(ctx context.Context, binding job.Binding, fn func(*Call, *engine.Batch, job.Binding) error) error {
	return Exec(ctx, a.Caller, func(c *Call) error {
		binding, err := normalizeBinding(binding)
		if err != nil {
			return err
		}
		if err := cmp.Or(c.Require(ctx, binding.Scope, job.MayManageAccess), c.requireRoles()); err != nil {
			return err
		}
		return c.changeAccess(ctx, func(b *engine.Batch) error { return fn(c, b, binding) })
	})
}

// BindingsOf returns a subject's bindings, which the caller must not change.
func (c *Call) BindingsOf(subject job.Subject) []job.Binding { return c.policy.bySubject[subject] }

// FindBinding finds one however it is spelt, a stored one before a fixed one.
func (c *Call) FindBinding(wanted job.Binding) (job.Binding, bool) {
	for _, b := range slices.Backward(c.BindingsOf(wanted.Subject)) {
		if foldBinding(b) == foldBinding(wanted) {
			return b, true
		}
	}
	return job.Binding{}, false
}

func bindingDigest(b job.Binding) string { return canonical.Digest(service.JSON(foldBinding(b))) }

// AddBinding checks no permission.
func (c *Call) AddBinding(b *engine.Batch, binding job.Binding) error {
	role, known := c.policy.roles[canonical.Key(binding.Role)]
	if !known {
		return errNoRole(binding.Role, c.policy.Roles)
	}
	digest := bindingDigest(binding)
	if _, exists := c.FindBinding(binding); exists { // a rollback may have brought it back, and now it is to stay
		return b.RenewBinding(digest, c.grantTime(b, digest))
	}
	binding.Role = role.Name
	b.Audit(c.AuditEntry("binding.create", string(binding.Subject), binding.Scope, "", service.JSON(binding)))
	return store.Add(b.Conn, store.Binding{
		Digest: digest, Subject: binding.Subject, Role: binding.Role, Executor: binding.Scope.Executor, Job: binding.Scope.Job,
		GrantedAt: c.grantTime(b, digest),
	})
}

// RemoveBindings passes over the fixed ones.
func (c *Call) RemoveBindings(b *engine.Batch, bindings ...job.Binding) error {
	for _, binding := range bindings {
		if binding.Fixed {
			continue
		}
		b.Audit(c.AuditEntry("binding.delete", string(binding.Subject), binding.Scope, service.JSON(binding), ""))
		digest := bindingDigest(binding)
		if err := b.Revoke(digest, b.Now()); err != nil {
			return err
		}
		if err := b.DeleteBinding(digest); err != nil {
			return err
		}
	}
	return nil
}

// maxSubjectBytes has room for an OIDC issuer with the longest subject identifier.
const maxSubjectBytes = 400

func normalizeBinding(b job.Binding) (_ job.Binding, err error) {
	// A scope of only spaces must not turn into everything, so it is checked before it is trimmed.
	if err := cmp.Or(check.Scope(b.Scope), check.Name("role", strings.TrimSpace(b.Role))); err != nil {
		return b, err
	}
	b = job.Binding{Subject: b.Subject, Role: strings.TrimSpace(b.Role),
		Scope: job.Scope{Executor: strings.TrimSpace(b.Scope.Executor), Job: strings.TrimSpace(b.Scope.Job)}}
	b.Subject, err = normalizeSubject(b.Subject)
	return b, err
}

// normalizeSubject folds the names that Belfry owns. Those of others are compared exactly.
func normalizeSubject(subject job.Subject) (job.Subject, error) {
	kind, id := splitSubject(job.Subject(strings.TrimSpace(string(subject))))
	if kind == job.KindToken || kind == job.KindAccount {
		id = canonical.Key(id)
	} else if kind != job.KindUser && kind != job.KindGroup && kind != job.KindOIDC {
		id = ""
	}
	id = strings.TrimSpace(id)
	if id == "" {
		return "", job.Invalid("subject", "%.100q is not a subject; write user:ID, group:NAME, account:NAME, token:NAME or oidc:ISSUER#SUBJECT", subject)
	}
	return kind.Subject(id), check.Word("subject", string(kind.Subject(id)), maxSubjectBytes)
}

func splitSubject(subject job.Subject) (kind job.SubjectKind, id string) {
	prefix, id, _ := strings.Cut(string(subject), ":")
	return job.SubjectKind(prefix), id
}
