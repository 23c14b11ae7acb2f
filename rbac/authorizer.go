package rbac

import (
	"context"
	"fmt"
	"sync"

	"github.com/casbin/casbin/v2"
	"github.com/casbin/casbin/v2/model"

	"github.com/belfryhq/belfry/module/job"
)

// Casbin reads every p rule for a decision, but looks g rules up. So roles are
// the few p rules, and bindings, with their scope as the domain, the many g rules.
const rules = `
[request_definition]
r = subject, scope, permission

[policy_definition]
p = role, permission

[role_definition]
g = _, _, _

[policy_effect]
e = some(where (p.eft == allow))

[matchers]
m = r.permission == p.permission && g(r.subject, p.role, r.scope)
`

// authorizer is one policy. It never changes, so its decisions can be remembered.
type authorizer struct {
	enforcer *casbin.SyncedEnforcer
	// bound has the scopes in which each subject has a binding. Casbin is asked about no others.
	bound map[job.Subject]map[job.Scope]bool
	// decided maps a question to its answer. It is bounded by the bindings times the permissions.
	decided sync.Map
}

type question struct {
	subject    job.Subject
	scope      job.Scope
	permission job.Permission
}

// roleName keeps a role apart from any subject, as no subject is of this kind.
func roleName(name string) string { return "role:" + name }

func domain(s job.Scope) string { return s.Executor + "/" + s.Job }

func (access) Compile(policy job.Policy) (job.Authorizer, error) {
	m, err := model.NewModelFromString(rules)
	if err != nil {
		return nil, err
	}
	a := &authorizer{bound: map[job.Subject]map[job.Scope]bool{}}
	if a.enforcer, err = casbin.NewSyncedEnforcer(m); err != nil {
		return nil, err
	}
	var permissions, bindings [][]string
	for _, role := range policy.Roles {
		for _, p := range role.Permissions {
			permissions = append(permissions, []string{roleName(role.Name), string(p)})
		}
	}
	for _, b := range policy.Bindings {
		if a.bound[b.Subject] == nil {
			a.bound[b.Subject] = map[job.Scope]bool{}
		}
		a.bound[b.Subject][b.Scope] = true
		bindings = append(bindings, []string{string(b.Subject), roleName(b.Role), domain(b.Scope)})
	}
	if _, err := a.enforcer.AddPoliciesEx(permissions); err != nil {
		return nil, fmt.Errorf("load roles: %w", err)
	}
	if _, err := a.enforcer.AddGroupingPoliciesEx(bindings); err != nil {
		return nil, fmt.Errorf("load bindings: %w", err)
	}
	return a, nil
}

func (a *authorizer) decide(q question) (bool, error) {
	if !a.bound[q.subject][q.scope] {
		return false, nil
	}
	if allowed, known := a.decided.Load(q); known {
		return allowed.(bool), nil
	}
	allowed, err := a.enforcer.Enforce(string(q.subject), domain(q.scope), string(q.permission))
	if err == nil {
		a.decided.Store(q, allowed)
	}
	return allowed, err
}

func (a *authorizer) Allows(_ context.Context, user job.User, p job.Permission, scope job.Scope) (bool, error) {
	for subject := range user.Subjects() {
		for _, outer := range []job.Scope{{}, {Executor: scope.Executor}, scope} {
			if allowed, err := a.decide(question{subject, outer, p}); allowed || err != nil {
				return allowed, err
			}
		}
	}
	return false, nil
}

func (a *authorizer) Scopes(_ context.Context, user job.User, p job.Permission) (scopes []job.Scope, err error) {
	for subject := range user.Subjects() {
		for scope := range a.bound[subject] {
			allowed, err := a.decide(question{subject, scope, p})
			if err != nil {
				return nil, err
			}
			if allowed {
				scopes = append(scopes, scope)
			}
		}
	}
	return scopes, nil
}
