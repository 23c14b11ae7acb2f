package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

func (c *Call) requireRoles() error {
	if c.Access == nil {
		return job.Errorf(job.ErrRefused, "this scheduler has no roles; set Config.Access to rbac.New(…)")
	}
	return nil
}

func (a API) WhoAmI(ctx context.Context) (user job.User, bindings []job.Binding, err error) {
	err = Exec(ctx, a.Caller, func(c *Call) error {
		for subject := range c.User.Subjects() {
			bindings = append(bindings, c.policy.bySubject[subject]...)
		}
		return nil
	})
	return a.Caller.User, bindings, err
}

func (a API) ListRights(ctx context.Context, scopes []job.Scope) ([]job.Rights, error) {
	return Query(ctx, a.Caller, func(c *Call) ([]job.Rights, error) {
		const most = 1000
		if len(scopes) > most {
			return nil, job.Invalid("scopes", "there are %d, and the limit is %d", len(scopes), most)
		}
		keys := make([]job.Scope, len(scopes))
		for i, scope := range scopes {
			if err := check.Scope(scope); err != nil {
				return nil, job.Within(fmt.Sprintf("scopes[%d]", i), err)
			}
			keys[i] = store.KeyScope(scope)
		}
		rights := make([]job.Rights, len(scopes))
		for _, p := range job.Permissions() {
			within, err := c.AllowedScopes(ctx, job.Scope{}, p)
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

func (a API) ListRoles(ctx context.Context) ([]job.Role, error) {
	return Query(ctx, a.Caller, func(c *Call) ([]job.Role, error) {
		roles := slices.Clone(c.policy.Roles)
		for i := range roles {
			roles[i].Permissions = slices.Clone(roles[i].Permissions)
		}
		return roles, c.RequireAnywhere(ctx, job.MayManageAccess)
	})
}

func (a API) SaveRole(ctx context.Context, role job.Role) error {
	return Exec(ctx, a.Caller, func(c *Call) error {
		role, err := normalizeRole(role)
		if err = cmp.Or(c.Require(ctx, job.Scope{}, job.MayManageAccess), c.requireRoles(), err); err != nil {
			return err
		}
		return c.changeAccess(ctx, func(b *engine.Batch) error {
			was, err := c.dropRole(ctx, b, role.Name)
			if err = cmp.Or(err, c.Require(ctx, job.Scope{}, role.Permissions...), c.policy.unreadable[canonical.Key(role.Name)]); err != nil {
				return err
			}
			if was != service.JSON(role) {
				b.Audit(c.AuditEntry(SaveAction("role", was), role.Name, job.Scope{}, was, service.JSON(role)))
			}
			return store.Add(b.Conn, store.Role{NameKey: canonical.Key(role.Name), Spec: service.JSON(role)})
		})
	})
}

// dropRole removes a stored role, and returns it as JSON if there was one.
func (c *Call) dropRole(ctx context.Context, b *engine.Batch, name string) (string, error) {
	role, exists := c.policy.roles[canonical.Key(name)]
	err := c.requireToGrant(ctx, job.Binding{Role: name})
	switch {
	case err != nil || !exists:
		return "", err
	case role.Fixed:
		return "", job.Errorf(job.ErrRefused, "role %q is built in or configured, so it cannot be changed here", role.Name)
	}
	return service.JSON(role), b.DeleteRole(canonical.Key(name))
}

func (a API) DeleteRole(ctx context.Context, name string) error {
	return Exec(ctx, a.Caller, func(c *Call) error {
		key, err := check.Key("name", name)
		if err = cmp.Or(c.Require(ctx, job.Scope{}, job.MayManageAccess), err); err != nil {
			return err
		}
		return c.changeAccess(ctx, func(b *engine.Batch) error {
			was, err := c.dropRole(ctx, b, name)
			if was == "" || err != nil {
				return cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no role %q", name))
			}
			if i := slices.IndexFunc(c.policy.Bindings, func(b job.Binding) bool { return canonical.Key(b.Role) == key }); i >= 0 {
				return job.Errorf(job.ErrRefused, "role %q is still bound to %s; revoke that first", name, c.policy.Bindings[i].Subject)
			}
			b.Audit(c.AuditEntry("role.delete", c.policy.roles[key].Name, job.Scope{}, was, ""))
			return nil
		})
	})
}

// EnsureRole stores a role unless there is one of that name, so that the same batch can bind it. It checks no permission.
func (c *Call) EnsureRole(b *engine.Batch, role job.Role) (err error) {
	if _, exists := c.policy.roles[canonical.Key(role.Name)]; exists {
		return nil
	}
	b.Audit(c.AuditEntry("role.create", role.Name, job.Scope{}, "", service.JSON(role)))
	if err := store.Add(b.Conn, store.Role{NameKey: canonical.Key(role.Name), Spec: service.JSON(role)}); err != nil {
		return err
	}
	c.policy, err = c.readPolicy(b.Conn)
	return err
}

func normalizeRole(r job.Role) (job.Role, error) {
	r = job.Role{Name: strings.TrimSpace(r.Name), Description: r.Description, Permissions: r.Permissions}
	err := cmp.Or(
		check.Name("name", r.Name),
		check.Description(r.Description),
		check.InvalidIf(len(r.Permissions) == 0, "permissions", "a role needs at least one"),
	)
	for i, p := range r.Permissions {
		err = cmp.Or(err, check.Choice(fmt.Sprintf("permissions[%d]", i), cmp.Or(p, "(none)"), job.Permissions()...))
	}
	r.Permissions = slices.DeleteFunc(job.Permissions(), func(p job.Permission) bool { return !slices.Contains(r.Permissions, p) })
	return r, err
}

func errNoRole(name string, roles []job.Role) error {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = role.Name
	}
	return job.Invalid("role", "there is no role %q; choose from %.500s", name, strings.Join(names, ", "))
}
