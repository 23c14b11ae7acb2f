package access

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// An API token may do only what its maker may do at that moment, since the maker may have kept its secret.

func userOfToken(t store.Token) job.User {
	return job.User{Kind: job.KindToken, ID: t.NameKey, Name: t.Name}
}

// makerOf returns a token's maker, with the groups that they were last seen in.
func makerOf(t store.Token) job.User {
	var maker job.User
	maker.Kind, maker.ID = splitSubject(t.CreatedBy)
	_ = json.Unmarshal([]byte(t.MakerGroups), &maker.Groups) // damaged ones grant nothing
	return maker
}

// chainOf returns a user and, for a token, its maker, that one's maker and so on, short of the host and the admin token.
// If one of them has been removed, it returns only that subject.
func (p *policy) chainOf(user job.User) (chain []job.User, removed job.Subject) {
	chain = []job.User{user}
	for user.Kind == job.KindToken {
		t, exists := p.byName[user.ID]
		if !exists || len(chain) > len(p.tokens) { // only a damaged table has a cycle
			return nil, user.Subject()
		}
		if t.MakerRemoved {
			return nil, t.CreatedBy
		}
		user = makerOf(t)
		if user.Kind != job.KindSystem {
			chain = append(chain, user)
		}
	}
	return chain, ""
}

// dependsOn reports whether the caller is a token, or has been made by it, directly or not.
func (c *Call) dependsOn(t store.Token) bool {
	chain, _ := c.policy.chainOf(c.User)
	return slices.ContainsFunc(chain, func(u job.User) bool { return u.Subject() == userOfToken(t).Subject() })
}

// makerAuthorizer is an authorizer that allows a token what the inner one allows to all of its chain.
type makerAuthorizer struct {
	inner  job.Authorizer
	policy *policy
}

func (a makerAuthorizer) Allows(ctx context.Context, user job.User, p job.Permission, scope job.Scope) (bool, error) {
	chain, removed := a.policy.chainOf(user)
	for _, member := range chain {
		allowed, err := a.inner.Allows(ctx, member, p, scope)
		if !allowed || err != nil {
			return false, err
		}
	}
	return removed == "", nil
}

func (a makerAuthorizer) Scopes(ctx context.Context, user job.User, p job.Permission) ([]job.Scope, error) {
	chain, _ := a.policy.chainOf(user)
	var common store.Within
	for i, member := range chain {
		scopes, err := scopesOf(ctx, a.inner, member, p)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			scopes = scopes.Intersect(common)
		}
		common = scopes
	}
	return common, nil
}

// scopesOf returns an authorizer's scopes by their keys.
func scopesOf(ctx context.Context, a job.Authorizer, user job.User, p job.Permission) (within store.Within, _ error) {
	scopes, err := a.Scopes(ctx, user, p)
	for _, s := range scopes {
		if check.Scope(s) == nil { // a job without its executor must not count as everything
			within = append(within, store.KeyScope(s))
		}
	}
	return within, err
}

// stateOf compares what has been granted to a token with what its maker's rights leave of that.
// The reason names no scope, which its reader may not know of.
func (p *policy) stateOf(ctx context.Context, t store.Token) (state job.TokenState, reason *job.Phrase, _ error) {
	user := userOfToken(t)
	chain, removed := p.chainOf(user)
	if removed != "" {
		return job.TokenSuspended, job.Phrasef("it comes from %s, which has been removed", removed), nil
	}
	rules, hasRules := p.authorizer.(makerAuthorizer)
	if len(chain) == 1 || !hasRules {
		return job.TokenActive, nil, nil
	}
	var lacking []string
	state = job.TokenSuspended
	for _, permission := range job.Permissions() {
		granted, err := scopesOf(ctx, rules.inner, user, permission)
		if err != nil {
			return "", nil, err
		}
		left, err := scopesOf(ctx, rules, user, permission)
		if err != nil {
			return "", nil, err
		}
		if len(left) > 0 {
			state = job.TokenReduced
		}
		if slices.ContainsFunc(granted, func(s job.Scope) bool { return !left.Covers(s) }) {
			lacking = append(lacking, string(permission))
		}
	}
	if len(lacking) == 0 {
		return job.TokenActive, nil, nil
	}
	return state, job.Phrasef("its maker, %s, lacks these permissions for all or part of its scope: %s", t.CreatedBy, strings.Join(lacking, ", ")), nil
}

func encodeGroups(user job.User) string {
	return service.JSON(slices.Compact(slices.Sorted(slices.Values(user.Groups))))
}

// syncMakerGroups gives a user's tokens the groups that the user has just been seen in. It writes only if they differ.
func (s *Service) syncMakerGroups(ctx context.Context, user job.User) error {
	p, err := s.currentPolicy(ctx)
	made := p.byMaker[user.Subject()]
	if err != nil || len(made) == 0 {
		return err
	}
	groups := encodeGroups(user)
	if !slices.ContainsFunc(made, func(t store.Token) bool { return t.MakerGroups != groups }) {
		return nil
	}
	return s.SystemCall("belfry", "").changeAccess(ctx, func(b *engine.Batch) error { return b.SetMakerGroups(user.Subject(), groups) })
}

// withFreshGroups marks a caller whose groups are the present ones, which those of a login need not be.
func (c Caller) withFreshGroups() Caller {
	c.groupsUnsynced = new(atomic.Bool)
	c.groupsUnsynced.Store(true)
	return c
}

// syncGroupsOnce acts only in a caller's first call, as the user may have been seen with other groups since.
func (c Caller) syncGroupsOnce(ctx context.Context) error {
	if c.groupsUnsynced == nil || !c.groupsUnsynced.Load() {
		return nil
	}
	err := c.service.syncMakerGroups(ctx, c.User)
	c.groupsUnsynced.Store(err != nil)
	return err
}
