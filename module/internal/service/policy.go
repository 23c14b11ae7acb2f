package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// maxSubjectBytes has room for an OIDC issuer with the longest subject identifier.
const maxSubjectBytes = 400

// policy is this node's picture of who may do what. It never changes.
type policy struct {
	epoch int64
	// authorizer is nil if only the host and the admin token may do anything.
	authorizer job.Authorizer
	// Policy has the fixed and then the stored ones, as they were spelt.
	job.Policy
	roles     map[string]job.Role
	bySubject map[job.Subject][]job.Binding
	tokens    []store.Token
	byHash    map[string]store.Token
	byName    map[string]store.Token
	names     jobNames
	byMaker   map[job.Subject][]store.Token
	// unreadable has the errors of the roles that grant nothing here, since what this node cannot read may narrow them.
	unreadable map[string]error
	// revoked has the time of each revocation that this node has ever read, by its digest.
	revoked map[string]int64
}

// currentPolicy returns a picture that is at most about a second old.
func (s *Service) currentPolicy(ctx context.Context) (*policy, error) {
	epoch, err := s.engine.AccessEpoch(ctx)
	if err == nil && epoch != s.policy.Load().epoch {
		err = s.policyReloads.Do(ctx, struct{}{})
	}
	return s.policy.Load(), err
}

func (s *Service) reloadPolicy(ctx context.Context) error {
	return s.read(ctx, func(db *store.Conn) error {
		epoch, err := db.Count(store.Access)
		if err != nil {
			return err
		}
		p, err := s.policyAt(db, epoch)
		if err == nil {
			s.policy.Store(p)
		}
		return err
	})
}

// policyAt returns the policy as of an epoch that was read before the call, or later.
func (s *Service) policyAt(db *store.Conn, epoch int64) (*policy, error) {
	if p := s.policy.Load(); p.epoch == epoch {
		return p, nil
	}
	p, err := s.readPolicy(db)
	if err == nil {
		p.epoch = epoch
	}
	return p, err
}

// readPolicy returns the policy as a connection sees it, without an epoch.
func (s *Service) readPolicy(db *store.Conn) (p *policy, err error) {
	p = &policy{
		Policy: job.Policy{Roles: slices.Clone(s.fixed.Roles), Bindings: slices.Clone(s.fixed.Bindings)},
		roles:  map[string]job.Role{}, bySubject: map[job.Subject][]job.Binding{},
		byHash: map[string]store.Token{}, byName: map[string]store.Token{}, byMaker: map[job.Subject][]store.Token{},
		unreadable: map[string]error{},
	}
	p.tokens, err = db.Tokens()
	if err != nil {
		return nil, err
	}
	p.revoked, err = s.readRevocations(db)
	if err != nil {
		return nil, err
	}
	for _, token := range p.tokens {
		if p.revoked[token.Hash] == 0 {
			p.byHash[token.Hash] = token
		}
		p.byName[token.NameKey] = token
		p.byMaker[token.CreatedBy] = append(p.byMaker[token.CreatedBy], token)
	}
	p.names, err = readJobNames(db)
	if err != nil {
		return nil, err
	}
	if s.Authorizer != nil {
		p.authorizer = withinMakers{byAnyName{s.Authorizer, p.names}, p}
	}
	if s.Access == nil {
		return p, nil
	}
	if err := p.addStored(db); err != nil {
		return nil, err
	}
	var folded job.Policy
	for _, role := range p.Roles {
		p.roles[store.Key(role.Name)] = role
		folded.Roles = append(folded.Roles, job.Role{Name: store.Key(role.Name), Permissions: role.Permissions})
	}
	for _, b := range p.Bindings {
		p.bySubject[b.Subject], folded.Bindings = append(p.bySubject[b.Subject], b), append(folded.Bindings, foldBinding(b))
	}
	compiled, err := s.Access.Compile(folded)
	p.authorizer = withinMakers{byAnyName{compiled, p.names}, p}
	return p, err
}

func (p *policy) addStored(db *store.Conn) error {
	roles, err := db.Roles()
	if err != nil {
		return err
	}
	fixed := p.Roles
	for _, row := range roles {
		if slices.ContainsFunc(fixed, func(r job.Role) bool { return store.Key(r.Name) == row.NameKey }) {
			continue
		}
		role, err := readWhole[job.Role]("role "+row.NameKey, row.Spec)
		if err != nil {
			role = job.Role{Name: cmp.Or(role.Name, row.NameKey), Description: err.Error()}
			p.unreadable[row.NameKey] = err
		}
		p.Roles = append(p.Roles, role)
	}
	bindings, err := db.Bindings()
	for _, row := range bindings {
		p.Bindings = append(p.Bindings, bindingOf(row))
	}
	return err
}

// watchRoles reports the roles that this node cannot read.
func (s *Service) watchRoles(ctx context.Context) error {
	const summary = "a role cannot be read, and so grants nothing"
	if !s.engine.InTouch() {
		return engine.ErrIdle
	}
	p, err := s.currentPolicy(ctx)
	if len(p.unreadable) == 0 {
		s.engine.ClearProblem(summary)
		return err
	}
	first := slices.Min(slices.Collect(maps.Keys(p.unreadable)))
	s.engine.ReportProblem(job.Problem{Summary: summary, Cause: p.unreadable[first].Error()})
	return err
}

func bindingOf(row store.Binding) job.Binding {
	return job.Binding{Subject: row.Subject, Role: row.Role, Scope: job.Scope{Executor: row.Executor, Job: row.Job}}
}

func foldBinding(b job.Binding) job.Binding {
	return job.Binding{Subject: b.Subject, Role: store.Key(b.Role), Scope: store.KeyScope(b.Scope)}
}

// changeAccess runs fn while no other change of access can commit, and with the policy as it then stands.
func (c *call) changeAccess(ctx context.Context, fn func(*engine.Batch) error) error {
	err := c.batch(ctx, func(b *engine.Batch) error {
		if err := c.lockAccess(b); err != nil {
			return err
		}
		return fn(b)
	})
	if err == nil {
		_ = c.policyReloads.Do(ctx, struct{}{}) // the change stands, and the next pulse would bring the news too
	}
	return err
}

// lockAccess must come before any change of access in a batch.
func (c *call) lockAccess(b *engine.Batch) error {
	// The step is random, so that a database which has gone back in time does not come to the same count again.
	before, err := b.TakeIDs(store.Access, 1+rand.Int64N(1<<20))
	if err != nil {
		return err
	}
	p, err := c.policyAt(b.Conn, before)
	if err == nil {
		c.policy = p
	}
	return err
}

// fixedPolicy checks what an Access has built in or configured.
func fixedPolicy(access job.Access) (fixed job.Policy, err error) {
	if access == nil {
		return fixed, nil
	}
	given, known := access.Fixed(), map[string]bool{}
	for i, role := range given.Roles {
		role, err = tidyRole(role)
		if err == nil && known[store.Key(role.Name)] {
			i = slices.IndexFunc(fixed.Roles, func(r job.Role) bool { return store.Key(r.Name) == store.Key(role.Name) })
			err = nameTaken("name", "there is another role called %q", role.Name)
		}
		if err != nil {
			return fixed, job.Within(fmt.Sprintf("Access.roles[%d]", i), err)
		}
		role.Fixed = true
		fixed.Roles, known[store.Key(role.Name)] = append(fixed.Roles, role), true
	}
	for i, b := range given.Bindings {
		b, err = tidyBinding(b)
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

func tidyRole(r job.Role) (job.Role, error) {
	r = job.Role{Name: strings.TrimSpace(r.Name), Description: r.Description, Permissions: r.Permissions}
	err := cmp.Or(
		checkName("name", r.Name),
		checkText("description", r.Description, maxDescriptionBytes),
		refuseIf(len(r.Permissions) == 0, "permissions", "a role needs at least one"),
	)
	for i, p := range r.Permissions {
		err = cmp.Or(err, checkChoice(fmt.Sprintf("permissions[%d]", i), cmp.Or(p, "(none)"), job.Permissions()...))
	}
	r.Permissions = slices.DeleteFunc(job.Permissions(), func(p job.Permission) bool { return !slices.Contains(r.Permissions, p) })
	return r, err
}

func tidyBinding(b job.Binding) (_ job.Binding, err error) {
	// A scope of only spaces must not turn into everything, so it is checked before it is trimmed.
	if err := cmp.Or(checkScope(b.Scope), checkName("role", strings.TrimSpace(b.Role))); err != nil {
		return b, err
	}
	b = job.Binding{Subject: b.Subject, Role: strings.TrimSpace(b.Role),
		Scope: job.Scope{Executor: strings.TrimSpace(b.Scope.Executor), Job: strings.TrimSpace(b.Scope.Job)}}
	b.Subject, err = tidySubject(b.Subject)
	return b, err
}

// tidySubject folds the names that Belfry owns. Those of others are compared exactly.
func tidySubject(subject job.Subject) (job.Subject, error) {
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
	return kind.Subject(id), checkWord("subject", string(kind.Subject(id)), maxSubjectBytes)
}

func splitSubject(subject job.Subject) (kind job.SubjectKind, id string) {
	prefix, id, _ := strings.Cut(string(subject), ":")
	return job.SubjectKind(prefix), id
}
