package access

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// policy is a snapshot of who may do what. It never changes.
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

// currentPolicy returns a snapshot that is at most about a second old.
func (s *Service) currentPolicy(ctx context.Context) (*policy, error) {
	epoch, err := s.Engine.AccessEpoch(ctx)
	if err == nil && epoch != s.policy.Load().epoch {
		err = s.ReloadPolicy(ctx)
	}
	return s.policy.Load(), err
}

// ReloadPolicy returns once this node goes by every change of access that was committed before. Callers share one reading.
func (s *Service) ReloadPolicy(ctx context.Context) error { return s.policyReloads.Do(ctx, struct{}{}) }

func (s *Service) loadPolicy(ctx context.Context) error {
	return s.Read(ctx, func(db *store.Conn) error {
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
		p.authorizer = makerAuthorizer{aliasAuthorizer{s.Authorizer, p.names}, p}
	}
	if s.Access == nil {
		return p, nil
	}
	if err := p.addStored(db); err != nil {
		return nil, err
	}
	var folded job.Policy
	for _, role := range p.Roles {
		p.roles[canonical.Key(role.Name)] = role
		folded.Roles = append(folded.Roles, job.Role{Name: canonical.Key(role.Name), Permissions: role.Permissions})
	}
	for _, b := range p.Bindings {
		p.bySubject[b.Subject] = append(p.bySubject[b.Subject], b)
		folded.Bindings = append(folded.Bindings, foldBinding(b))
	}
	compiled, err := s.Access.Compile(folded)
	p.authorizer = makerAuthorizer{aliasAuthorizer{compiled, p.names}, p}
	return p, err
}

func (p *policy) addStored(db *store.Conn) error {
	roles, err := db.Roles()
	if err != nil {
		return err
	}
	fixed := p.Roles
	for _, row := range roles {
		if slices.ContainsFunc(fixed, func(r job.Role) bool { return canonical.Key(r.Name) == row.NameKey }) {
			continue
		}
		role, err := service.Decode[job.Role]("role "+row.NameKey, row.Spec)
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
	if !s.Engine.InTouch() {
		return engine.ErrIdle
	}
	p, err := s.currentPolicy(ctx)
	if len(p.unreadable) == 0 {
		s.Engine.ClearProblem(summary)
		return err
	}
	first := slices.Min(slices.Collect(maps.Keys(p.unreadable)))
	s.Engine.ReportProblem(job.Problem{Summary: summary, Cause: p.unreadable[first].Error()})
	return err
}

// changeAccess runs fn while no other change of access can commit, and with the policy as it then stands.
func (c *Call) changeAccess(ctx context.Context, fn func(*engine.Batch) error) error {
	err := c.Transact(ctx, func(b *engine.Batch) error {
		if err := c.LockAccess(b); err != nil {
			return err
		}
		return fn(b)
	})
	if err == nil {
		_ = c.ReloadPolicy(ctx) // the change is committed, and polling picks it up anyway
	}
	return err
}

// LockAccess must come before any change of access in a batch.
func (c *Call) LockAccess(b *engine.Batch) error {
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

// LockBindings is LockAccess that returns the bindings as they now stand. The call keeps the policy that it began with.
func (c *Call) LockBindings(b *engine.Batch) ([]job.Binding, error) {
	locked := *c
	if err := locked.LockAccess(b); err != nil {
		return nil, err
	}
	return locked.policy.Bindings, nil
}

// fixedPolicy checks what an Access has built in or configured.
func fixedPolicy(access job.Access) (fixed job.Policy, err error) {
	if access == nil {
		return fixed, nil
	}
	given, known := access.Fixed(), map[string]bool{}
	for i, role := range given.Roles {
		role, err = normalizeRole(role)
		if err == nil && known[canonical.Key(role.Name)] {
			i = slices.IndexFunc(fixed.Roles, func(r job.Role) bool { return canonical.Key(r.Name) == canonical.Key(role.Name) })
			err = check.Taken("name", "there is another role called %q", role.Name)
		}
		if err != nil {
			return fixed, job.Within(fmt.Sprintf("Access.roles[%d]", i), err)
		}
		role.Fixed = true
		fixed.Roles = append(fixed.Roles, role)
		known[canonical.Key(role.Name)] = true
	}
	for i, b := range given.Bindings {
		b, err = normalizeBinding(b)
		if err == nil && !known[canonical.Key(b.Role)] {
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
