// Package oidc signs people in through an OpenID Connect provider, and lets
// services call with its bearer JWTs.
//
// Roles are bound to "oidc:ISSUER#SUBJECT" or to "group:NAME".
package oidc

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// Provider is a [job.Provider]. It calls the provider only on behalf of a
// request, and has nothing to stop.
type Provider struct {
	cfg           Config
	client        *http.Client
	metadataCache *cache
	// signingIn has an element for each sign-in that is waiting for the provider.
	signingIn chan struct{}
}

var _ job.Provider = (*Provider)(nil)

// New checks the configuration. It makes no call, so a provider that is down stops nothing.
func New(cfg Config) (_ *Provider, err error) {
	if cfg.ClientSecret, err = outbound.Secret("client_secret", cfg.ClientSecret, cfg.ClientSecretEnv); err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	trust, err := outbound.TLS(cfg.CAFile)
	if err != nil {
		return nil, err
	}
	client := boundedClient(cfg.HTTPClient, trust)
	fetch := func(ctx context.Context) (*metadata, error) { return discover(ctx, client, cfg.Issuer) }
	return &Provider{
		cfg: cfg, client: client,
		metadataCache: &cache{fetch: fetch, now: time.Now},
		signingIn:     make(chan struct{}, maxSigningIn),
	}, nil
}

// Describe returns an empty name if the provider is for bearer tokens only.
func (p *Provider) Describe() (name, label string) {
	if p.cfg.ClientID == "" {
		return "", p.cfg.Label
	}
	return p.cfg.Name, p.cfg.Label
}

// Authenticate accepts a bearer JWT for the configured audience. One that names
// another issuer, or is no JWT, is left to the next authenticator.
func (p *Provider) Authenticate(r *http.Request) (job.User, error) {
	scheme, raw, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	raw = strings.TrimSpace(raw)
	header, claimed := decode(raw)
	if p.cfg.Audience == "" || !strings.EqualFold(scheme, "Bearer") || claimed.text("iss") != p.cfg.Issuer {
		return job.User{}, nil
	}
	token, said, err := p.verify(r.Context(), raw, p.cfg.Audience, fetchPause)
	if err != nil {
		return job.User{}, err
	}
	err = checkBearer(token, header, said)
	if err != nil {
		return job.User{}, err
	}
	groups, _ := said.list(p.cfg.GroupsClaim)
	return p.user(token, said.name(), groups), nil
}

// verify checks a token's algorithm, signature, issuer, audience and expiry. If
// no key fits, the keys are fetched again, unless that was tried within pause.
func (p *Provider) verify(ctx context.Context, raw, audience string, pause time.Duration) (*gooidc.IDToken, claims, error) {
	keys := &keySet{metadataCache: p.metadataCache, pause: pause}
	rules := &gooidc.Config{ClientID: audience, SupportedSigningAlgs: algorithms[string]()}
	token, err := gooidc.NewVerifier(p.cfg.Issuer, keys, rules).Verify(ctx, raw)
	var said claims
	switch {
	case keys.unavailable != nil:
		return nil, nil, unavailable(keys.unavailable)
	case err != nil:
		return nil, nil, refused("the token is not valid: %.200s", strings.TrimPrefix(err.Error(), "oidc: "))
	case token.Subject == "" || token.Claims(&said) != nil:
		return nil, nil, refused("the token names no subject")
	}
	return token, said, nil
}

func (p *Provider) user(token *gooidc.IDToken, name string, groups []string) job.User {
	return job.User{Kind: job.KindOIDC, ID: p.cfg.Issuer + "#" + token.Subject, Name: name, Groups: groups}
}

func refused(format string, args ...any) error {
	return job.Errorf(job.ErrUnauthenticated, format, args...)
}

// unavailable keeps the cause, which is for the log, out of the [job.Error] that a stranger may read.
func unavailable(cause error) error {
	return fmt.Errorf("%w: %.500s",
		job.Errorf(job.ErrUnavailable, "who you are could not be checked with the identity provider"), cause.Error())
}
