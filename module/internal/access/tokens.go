package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// tokenPrefix tells API tokens from other bearer tokens, and lets scanners find leaked ones.
	tokenPrefix     = "bft_"
	defaultLifetime = job.Duration(365 * 24 * time.Hour)
)

// NewSecret has 260 random bits, so a plain hash of it is as good as a slow one.
func NewSecret() string { return rand.Text() + rand.Text() }

func (p *policy) token(key string) (store.Token, error) {
	t, exists := p.byName[key]
	if !exists {
		return t, job.Errorf(job.ErrNotFound, "there is no token %q", key)
	}
	return t, nil
}

func (p *policy) describeToken(t store.Token) job.TokenInfo {
	return job.TokenInfo{
		Name: t.Name, State: job.TokenActive, Bindings: slices.Clone(p.bySubject[job.KindToken.Subject(t.NameKey)]),
		CreatedBy: t.CreatedBy, CreatedAt: service.Time(t.CreatedAt), ExpiresAt: service.Time(t.ExpiresAt),
	}
}

func (a API) CreateToken(ctx context.Context, t job.TokenRequest) (job.TokenInfo, string, error) {
	secret := tokenPrefix + NewSecret()
	created, err := Do(ctx, a.Caller, func(c *Call) (job.TokenInfo, error) { return c.createToken(ctx, t, secret) })
	if err != nil {
		return created, "", err
	}
	return created, secret, nil
}

func (c *Call) createToken(ctx context.Context, t job.TokenRequest, secret string) (created job.TokenInfo, err error) {
	key, err := check.Key("name", t.Name)
	if err = cmp.Or(err, check.Scope(t.Scope), check.Duration("lifetime", t.Lifetime)); err != nil {
		return created, err
	}
	if err := c.Require(ctx, t.Scope, job.MayManageAccess); err != nil {
		return created, err
	}
	if c.Authorizer != nil { // only the host knows what it grants a token of that name
		if err := c.Require(ctx, job.Scope{}, job.Permissions()...); err != nil {
			return created, err
		}
	}
	subject := job.KindToken.Subject(key)
	var bindings []job.Binding
	if c.Authorizer == nil || t.Role != "" || t.Scope != (job.Scope{}) {
		binding, err := normalizeBinding(job.Binding{Subject: subject, Role: t.Role, Scope: t.Scope})
		if err = cmp.Or(c.requireRoles(), err); err != nil {
			return created, err
		}
		bindings = append(bindings, binding)
	}
	row := store.Token{NameKey: key, Name: strings.TrimSpace(t.Name), Hash: canonical.Digest(secret),
		Executor: t.Scope.Executor, Job: t.Scope.Job, CreatedBy: c.User.Subject(), MakerGroups: encodeGroups(c.User)}
	err = c.changeAccess(ctx, func(b *engine.Batch) (err error) {
		// The configuration may have bound roles to the name already.
		if err := c.requireToGrant(ctx, slices.Concat(bindings, c.policy.bySubject[subject])...); err != nil {
			return err
		}
		if holder, err := c.policy.token(key); err == nil {
			return check.Taken("name", "token %q already has that name; revoke it first", holder.Name)
		}
		if err := c.requireLiveAccount(b.Conn); err != nil {
			return err
		}
		row.CreatedAt = b.Now()
		row.ExpiresAt, err = c.expiry(b.Now(), t.Lifetime)
		if err != nil {
			return err
		}
		created = c.policy.describeToken(row)
		created.Bindings = append(created.Bindings, bindings...)
		b.Audit(c.AuditEntry("token.create", row.Name, t.Scope, "", service.JSON(created)))
		for _, binding := range bindings {
			if err := c.AddBinding(b, binding); err != nil {
				return err
			}
		}
		return store.Add(b.Conn, row)
	})
	return created, err
}

// requireLiveAccount refuses an account that has been deleted since its call began. A later one of that name would inherit the token.
func (c *Call) requireLiveAccount(db *store.Conn) error {
	if c.User.Kind != job.KindAccount {
		return nil
	}
	_, err := findAccount(db, c.User.ID)
	return err
}

// expiry keeps a token from renewing itself for ever.
func (c *Call) expiry(now int64, lifetime job.Duration) (int64, error) {
	wanted := now + cmp.Or(lifetime, defaultLifetime).Milliseconds()
	if c.User.Kind != job.KindToken {
		return wanted, nil
	}
	own, err := c.policy.token(c.User.ID)
	if err == nil && lifetime != 0 && wanted > own.ExpiresAt {
		err = job.Errorf(job.ErrDenied, "a token cannot make one that outlives it, and this one expires at %s", service.Time(own.ExpiresAt).Format(time.RFC3339))
	}
	return min(wanted, own.ExpiresAt), err
}

func tokenScope(t store.Token) job.Scope { return job.Scope{Executor: t.Executor, Job: t.Job} }

// ownBindings leaves out what others have bound to a token beyond the scope that it was made for.
func (p *policy) ownBindings(t store.Token) []job.Binding {
	return slices.DeleteFunc(p.describeToken(t).Bindings, func(b job.Binding) bool {
		return !store.Within{store.KeyScope(tokenScope(t))}.Covers(store.KeyScope(b.Scope))
	})
}

// requireToRevoke lets a token be revoked by whoever could have made it. Its other bindings do not count, or their makers could keep it alive.
func (c *Call) requireToRevoke(ctx context.Context, t store.Token) error {
	err := cmp.Or(c.Require(ctx, tokenScope(t), job.MayManageAccess), c.requireToGrant(ctx, c.policy.ownBindings(t)...))
	if errors.Is(err, job.ErrDenied) {
		return job.Errorf(job.ErrDenied, "%s could not have made token %q, and so cannot revoke it or take it over", c.User.Subject(), t.Name)
	}
	return err
}

func (a API) ListTokens(ctx context.Context) ([]job.TokenInfo, error) {
	return Query(ctx, a.Caller, func(c *Call) (infos []job.TokenInfo, err error) {
		if err := c.RequireAnywhere(ctx, job.MayManageAccess); err != nil {
			return nil, err
		}
		for _, t := range c.policy.tokens {
			err := c.requireToRevoke(ctx, t)
			if errors.Is(err, job.ErrDenied) {
				continue
			}
			if err != nil {
				return nil, err
			}
			info := c.policy.describeToken(t)
			info.Bindings = slices.DeleteFunc(info.Bindings, func(b job.Binding) bool { return c.Require(ctx, b.Scope, job.MayManageAccess) != nil })
			info.State, info.ReasonPhrase, err = c.policy.stateOf(ctx, t)
			if err != nil {
				return nil, c.HideFailure("authorizer", err)
			}
			if info.ReasonPhrase != nil {
				info.Reason = info.ReasonPhrase.Text
			}
			infos = append(infos, info)
		}
		return infos, nil
	})
}

// changeToken changes a token, for a caller who could have made it.
func (a API) changeToken(ctx context.Context, name string, change func(*Call, *engine.Batch, store.Token) error) error {
	return Exec(ctx, a.Caller, func(c *Call) error {
		key, err := check.Key("name", name)
		if err := cmp.Or(err, c.RequireAnywhere(ctx, job.MayManageAccess)); err != nil {
			return err
		}
		return c.changeAccess(ctx, func(b *engine.Batch) error {
			t, err := c.policy.token(key)
			if err != nil {
				return err
			}
			if err := c.requireToRevoke(ctx, t); err != nil {
				return err
			}
			return change(c, b, t)
		})
	})
}

func (a API) RevokeToken(ctx context.Context, name string) error {
	return a.changeToken(ctx, name, func(c *Call, b *engine.Batch, t store.Token) error {
		subject := userOfToken(t).Subject()
		if c.dependsOn(t) && c.User.Subject() != subject {
			return job.Errorf(job.ErrRefused, "that would suspend token %q, which you are using, as it comes from token %q", c.User.Name, t.Name)
		}
		return c.removeToken(b, t)
	})
}

func (c *Call) removeToken(b *engine.Batch, t store.Token) error {
	info := c.policy.describeToken(t)
	if err := c.RemoveBindings(b, info.Bindings...); err != nil {
		return err
	}
	info.Bindings, info.State = nil, ""
	b.Audit(c.AuditEntry("token.delete", t.Name, tokenScope(t), service.JSON(info), ""))
	if err := b.MarkMakerRemoved(userOfToken(t).Subject()); err != nil {
		return err
	}
	if err := b.Revoke(t.Hash, b.Now()); err != nil {
		return err
	}
	return b.DeleteToken(t.NameKey)
}

// TakeOverToken asks for all that has been bound to the token, since all of it may come back into force.
func (a API) TakeOverToken(ctx context.Context, name string) error {
	return a.changeToken(ctx, name, func(c *Call, b *engine.Batch, t store.Token) error {
		err := c.requireToGrant(ctx, c.policy.describeToken(t).Bindings...)
		if c.Authorizer != nil {
			err = c.Require(ctx, job.Scope{}, job.Permissions()...)
		}
		if errors.Is(err, job.ErrDenied) {
			return job.Errorf(job.ErrDenied, "%s could not have granted all that token %q has, and so cannot take it over", c.User.Subject(), t.Name)
		}
		err = cmp.Or(err, c.requireLiveAccount(b.Conn))
		switch {
		case err != nil:
			return err
		case c.dependsOn(t):
			return job.Errorf(job.ErrRefused, "a token cannot take over itself, or one that it comes from")
		case c.User.Kind == job.KindToken && t.ExpiresAt > c.policy.byName[c.User.ID].ExpiresAt:
			return job.Errorf(job.ErrDenied, "a token cannot take over one that outlives it")
		}
		madeBy := func(maker job.Subject) string { return service.JSON(map[string]job.Subject{"created_by": maker}) }
		b.Audit(c.AuditEntry("token.take_over", t.Name, tokenScope(t), madeBy(t.CreatedBy), madeBy(c.User.Subject())))
		return b.SetMaker(t.NameKey, c.User.Subject(), encodeGroups(c.User))
	})
}
