package access

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// maxSubjectBytes has room for an OIDC issuer with the longest subject identifier.
const maxSubjectBytes = 400

// fixedPolicy checks what an Access has built in or configured.
func fixedPolicy(access job.Access) (fixed job.Policy, err error) {
	if access == nil {
		return fixed, nil
	}
	given, known := access.Fixed(), map[string]bool{}
	for i, role := range given.Roles {
		role, err = normalizeRole(role)
		if err == nil && known[store.Key(role.Name)] {
			i = slices.IndexFunc(fixed.Roles, func(r job.Role) bool { return store.Key(r.Name) == store.Key(role.Name) })
			err = check.Taken("name", "there is another role called %q", role.Name)
		}
		if err != nil {
			return fixed, job.Within(fmt.Sprintf("Access.roles[%d]", i), err)
		}
		role.Fixed = true
		fixed.Roles = append(fixed.Roles, role)
		known[store.Key(role.Name)] = true
	}
	for i, b := range given.Bindings {
		b, err = normalizeBinding(b)
		if err == nil && !known[store.Key(b.Role)] {
			err = errNoRole(b.Role, fixed.Roles)
		}
		if err != nil {
			return fixed, job.Within(fmt.Sprintf("Access.bindings[%d]", i), err)
		}
		b.Fixed = true
		fixed.Bindings = append(fixed.Bindings, b)
	}
	return fixed, nil
}

func errNoRole(name string, roles []job.Role) error {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = role.Name
	}
	return job.Invalid("role", "there is no role %q; choose from %.500s", name, strings.Join(names, ", "))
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
		id = store.Key(id)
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
