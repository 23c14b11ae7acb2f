package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

func (c *call) needRoles() error {
	if c.Access == nil {
		return job.Errorf(job.ErrRefused, "this scheduler has no roles; set Config.Access to rbac.New(…)")
	}
	return nil
}

// toGrant returns the permissions that it takes to make a binding.
func (p *policy) toGrant(b job.Binding) []job.Permission {
	if p.unreadable[store.Key(b.Role)] != nil { // on another node it may grant anything
		return job.Permissions()
	}
	return append([]job.Permission{job.MayManageAccess}, p.roles[store.Key(b.Role)].Permissions...)
}

// needToGrant returns an error unless the caller could have made the bindings. That is
// also what it takes to remove them, or to take over the subject that has them.
func (c *call) needToGrant(ctx context.Context, bindings ...job.Binding) error {
	for _, b := range bindings {
		if err := c.need(ctx, b.Scope, c.policy.toGrant(b)...); err != nil {
			return err
		}
	}
	return nil
}

func (a api) WhoAmI(ctx context.Context) (user job.User, bindings []job.Binding, err error) {
	err = a.do(ctx, func(c *call) error {
		for subject := range c.User.Subjects() {
			bindings = append(bindings, c.policy.bySubject[subject]...)
		}
		return nil
	})
	return a.caller.User, bindings, err
}

func (a api) ListRights(ctx context.Context, scopes []job.Scope) ([]job.Rights, error) {
	return show(ctx, a, func(c *call) ([]job.Rights, error) {
		const most = 1000
		if len(scopes) > most {
			return nil, job.Invalid("scopes", "there are %d, and the limit is %d", len(scopes), most)
		}
		keys := make([]job.Scope, len(scopes))
		for i, scope := range scopes {
			if err := checkScope(scope); err != nil {
				return nil, job.Within(fmt.Sprintf("scopes[%d]", i), err)
			}
			keys[i] = store.KeyScope(scope)
		}
		rights := make([]job.Rights, len(scopes))
		for _, p := range job.Permissions() {
			within, err := c.within(ctx, job.Scope{}, p)
			if err != nil {
				return nil, err
			}
			for i, key := range keys {
				if within.Covers(key) {
					rights[i].Whole = append(rights[i].Whole, p)
				}
				if len(within.Narrow(key)) > 0 {
					rights[i].Part = append(rights[i].Part, p)
				}
			}
		}
		return rights, nil
	})
}

func (a api) ListRoles(ctx context.Context) ([]job.Role, error) {
	return show(ctx, a, func(c *call) ([]job.Role, error) {
		roles := slices.Clone(c.policy.Roles)
		for i := range roles {
			roles[i].Permissions = slices.Clone(roles[i].Permissions)
		}
		return roles, c.needSomewhere(ctx, job.MayManageAccess)
	})
}

func (a api) SaveRole(ctx context.Context, role job.Role) error {
	return a.do(ctx, func(c *call) error {
		role, err := tidyRole(role)
		if err = cmp.Or(c.need(ctx, job.Scope{}, job.MayManageAccess), c.needRoles(), err); err != nil {
			return err
		}
		return c.changeAccess(ctx, func(b *engine.Batch) error {
			was, err := c.dropRole(ctx, b, role.Name)
			if err = cmp.Or(err, c.need(ctx, job.Scope{}, role.Permissions...), c.policy.unreadable[store.Key(role.Name)]); err != nil {
				return err
			}
			if was != encode(role) {
				b.Audit(c.entry(saved("role", was), role.Name, job.Scope{}, was, encode(role)))
			}
			return store.Add(b.Conn, store.Role{NameKey: store.Key(role.Name), Spec: encode(role)})
		})
	})
}

// dropRole removes a stored role, and returns it as JSON if there was one.
func (c *call) dropRole(ctx context.Context, b *engine.Batch, name string) (string, error) {
	role, exists := c.policy.roles[store.Key(name)]
	err := c.needToGrant(ctx, job.Binding{Role: name})
	switch {
	case err != nil || !exists:
		return "", err
	case role.Fixed:
		return "", job.Errorf(job.ErrRefused, "role %q is built in or configured, so it cannot be changed here", role.Name)
	}
	return encode(role), b.DeleteRole(store.Key(name))
}

func (a api) DeleteRole(ctx context.Context, name string) error {
	return a.do(ctx, func(c *call) error {
		key, err := keyOf("name", name)
		if err = cmp.Or(c.need(ctx, job.Scope{}, job.MayManageAccess), err); err != nil {
			return err
		}
		return c.changeAccess(ctx, func(b *engine.Batch) error {
			was, err := c.dropRole(ctx, b, name)
			if was == "" || err != nil {
				return cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no role %q", name))
			}
			if i := slices.IndexFunc(c.policy.Bindings, func(b job.Binding) bool { return store.Key(b.Role) == key }); i >= 0 {
				return job.Errorf(job.ErrRefused, "role %q is still bound to %s; revoke that first", name, c.policy.Bindings[i].Subject)
			}
			b.Audit(c.entry("role.delete", c.policy.roles[key].Name, job.Scope{}, was, ""))
			return nil
		})
	})
}

func (a api) ListBindings(ctx context.Context) ([]job.Binding, error) {
	return show(ctx, a, func(c *call) (bindings []job.Binding, err error) {
		if err := c.needSomewhere(ctx, job.MayManageAccess); err != nil {
			return nil, err
		}
		for _, b := range c.policy.Bindings {
			managed, err := c.may(ctx, b.Scope, job.MayManageAccess)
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

func (a api) Bind(ctx context.Context, binding job.Binding) error {
	return a.do(ctx, func(c *call) error {
		return c.onBinding(ctx, binding, func(b *engine.Batch, binding job.Binding) error {
			if err := c.needToGrant(ctx, binding); err != nil {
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
			return c.addBinding(b, binding)
		})
	})
}

func (a api) Unbind(ctx context.Context, binding job.Binding) error {
	return a.do(ctx, func(c *call) error {
		return c.onBinding(ctx, binding, func(b *engine.Batch, binding job.Binding) error {
			existing, exists := c.policy.binding(binding)
			err := c.needToGrant(ctx, binding)
			switch {
			case err != nil:
				return err
			case !exists:
				return job.Errorf(job.ErrNotFound, "%s does not have role %q for %s", binding.Subject, binding.Role, binding.Scope)
			case existing.Fixed:
				return job.Errorf(job.ErrRefused, "that binding is in the scheduler's configuration, and can be removed only there")
			}
			return c.removeBindings(b, existing)
		})
	})
}

func (c *call) onBinding(ctx context.Context, binding job.Binding, fn func(*engine.Batch, job.Binding) error) error {
	binding, err := tidyBinding(binding)
	if err != nil {
		return err
	}
	if err := cmp.Or(c.need(ctx, binding.Scope, job.MayManageAccess), c.needRoles()); err != nil {
		return err
	}
	return c.changeAccess(ctx, func(b *engine.Batch) error { return fn(b, binding) })
}

// binding finds one however it is spelt, a stored one before a fixed one.
func (p *policy) binding(wanted job.Binding) (job.Binding, bool) {
	for _, b := range slices.Backward(p.bySubject[wanted.Subject]) {
		if foldBinding(b) == foldBinding(wanted) {
			return b, true
		}
	}
	return job.Binding{}, false
}

func bindingDigest(b job.Binding) string { return store.Digest(encode(foldBinding(b))) }

// addBinding leaves the caller's permissions to be checked by its own caller.
func (c *call) addBinding(b *engine.Batch, binding job.Binding) error {
	role, known := c.policy.roles[store.Key(binding.Role)]
	if !known {
		return errNoRole(binding.Role, c.policy.Roles)
	}
	digest := bindingDigest(binding)
	if _, exists := c.policy.binding(binding); exists { // a rollback may have brought it back, and now it is to stay
		return b.RenewBinding(digest, c.grantTime(b, digest))
	}
	binding.Role = role.Name
	b.Audit(c.entry("binding.create", string(binding.Subject), binding.Scope, "", encode(binding)))
	return store.Add(b.Conn, store.Binding{
		Digest: digest, Subject: binding.Subject, Role: binding.Role, Executor: binding.Scope.Executor, Job: binding.Scope.Job,
		GrantedAt: c.grantTime(b, digest),
	})
}

// removeBindings passes over the fixed ones.
func (c *call) removeBindings(b *engine.Batch, bindings ...job.Binding) error {
	for _, binding := range bindings {
		if binding.Fixed {
			continue
		}
		b.Audit(c.entry("binding.delete", string(binding.Subject), binding.Scope, encode(binding), ""))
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
