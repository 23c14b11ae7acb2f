package oidc

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/belfryhq/belfry/module/job"
)

const (
	// maxSigningIn keeps requests from piling up behind a provider that hangs.
	maxSigningIn = 64
	// noncePrefix tells the ID tokens of our own sign-ins from bearer tokens.
	noncePrefix = "belfry-"
)

// BeginSignIn starts the authorization code flow. The memo holds the nonce and the PKCE verifier.
func (p *Provider) BeginSignIn(ctx context.Context, callbackURL, state string) (redirectURL, memo string, err error) {
	pub, err := p.metadataCache.get(ctx)
	if err != nil {
		return "", "", unavailable(err)
	}
	if pub.AuthURL == "" || pub.TokenURL == "" {
		return "", "", unavailable(errors.New("it publishes no authorization and token endpoints"))
	}
	nonce, verifier := noncePrefix+rand.Text(), oauth2.GenerateVerifier()
	redirectURL = p.flow(pub, callbackURL).AuthCodeURL(state, gooidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier))
	return redirectURL, nonce + "." + verifier, nil
}

// FinishSignIn redeems the code. The hint is the ID token.
func (p *Provider) FinishSignIn(ctx context.Context, callbackURL string, query url.Values, memo string) (job.User, string, error) {
	nonce, verifier, _ := strings.Cut(memo, ".")
	if !strings.HasPrefix(nonce, noncePrefix) || verifier == "" {
		return job.User{}, "", refused("this sign-in was not begun here")
	}
	select {
	case p.signingIn <- struct{}{}:
		defer func() { <-p.signingIn }()
	default:
		return job.User{}, "", unavailable(errors.New("too many sign-ins are waiting for it"))
	}
	ctx = gooidc.ClientContext(ctx, p.client)
	pub, err := p.metadataCache.get(ctx)
	if err != nil {
		return job.User{}, "", unavailable(err)
	}
	grant, err := p.redeem(ctx, pub, callbackURL, query, verifier)
	if err != nil {
		return job.User{}, "", err
	}

	// This token comes from the provider itself, so an unknown key is worth a fetch at once.
	raw, _ := grant.Extra("id_token").(string)
	token, said, err := p.verify(ctx, raw, p.cfg.ClientID, 0)
	if err != nil {
		return job.User{}, "", err
	}
	switch party := said.text("azp"); {
	case token.Nonce != nonce:
		return job.User{}, "", refused("the token has another sign-in's nonce")
	case party != p.cfg.ClientID && (party != "" || len(token.Audience) > 1):
		return job.User{}, "", refused("the token's authorized party (azp) is not this client")
	}

	name := said.name()
	groups, found := said.list(p.cfg.GroupsClaim)
	if !found && pub.UserInfoURL != "" {
		info, err := userInfo(ctx, pub, grant, token.Subject)
		if err != nil {
			return job.User{}, "", err
		}
		name = cmp.Or(name, info.name())
		groups, _ = info.list(p.cfg.GroupsClaim)
	}
	return p.user(token, name, groups), raw, nil
}

// redeem checks the answer that the browser has brought, and trades its code for tokens.
func (p *Provider) redeem(ctx context.Context, pub *metadata, callbackURL string, answer url.Values, verifier string) (*oauth2.Token, error) {
	switch problem := answer.Get("error"); {
	case (pub.NamesItself || answer.Has("iss")) && !slices.Equal(answer["iss"], []string{p.cfg.Issuer}):
		return nil, refused("the answer does not name the issuer that was asked")
	case problem == "server_error" || problem == "temporarily_unavailable":
		return nil, unavailable(errors.New(problem))
	case problem != "":
		return nil, refused("the identity provider said %.40q", problem)
	case answer.Get("code") == "":
		return nil, refused("the answer holds no code")
	}
	grant, err := p.flow(pub, callbackURL).Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(verifier))
	// Other errors, such as a wrong client secret, are no fault of the user's.
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok && reply.ErrorCode == "invalid_grant" {
		return nil, refused("the code has expired, was used already or belongs to another sign-in")
	}
	if err != nil {
		return nil, unavailable(fmt.Errorf("redeem the code: %w", err))
	}
	return grant, nil
}

func userInfo(ctx context.Context, pub *metadata, grant *oauth2.Token, subject string) (claims, error) {
	var said claims
	info, err := pub.provider.UserInfo(ctx, oauth2.StaticTokenSource(grant))
	if err == nil {
		err = info.Claims(&said)
	}
	if err != nil {
		return nil, unavailable(fmt.Errorf("ask for UserInfo: %w", err))
	}
	if info.Subject != subject {
		return nil, refused("the provider's UserInfo is about another subject")
	}
	return said, nil
}

func (p *Provider) flow(pub *metadata, callbackURL string) *oauth2.Config {
	// Left to guess the style, oauth2 would send a code twice and hide the first error.
	style := oauth2.AuthStyleInHeader
	onlyPost := slices.Contains(pub.AuthMethods, "client_secret_post") && !slices.Contains(pub.AuthMethods, "client_secret_basic")
	if onlyPost || p.cfg.ClientSecret == "" {
		style = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: p.cfg.ClientID, ClientSecret: p.cfg.ClientSecret, Scopes: p.cfg.Scopes, RedirectURL: callbackURL,
		Endpoint: oauth2.Endpoint{AuthURL: pub.AuthURL, TokenURL: pub.TokenURL, AuthStyle: style},
	}
}

// SignOutURL returns the provider's end_session_endpoint, if it has one.
// returnURL must be registered there as a post-logout redirect URI. A
// scheduler without a SecretKey keeps no hint, which some providers insist on.
func (p *Provider) SignOutURL(ctx context.Context, hint, returnURL string) (string, error) {
	pub, err := p.metadataCache.get(ctx)
	if err != nil {
		return "", unavailable(err)
	}
	if pub.EndSessionURL == "" {
		return "", nil
	}
	target, err := url.Parse(pub.EndSessionURL)
	if err != nil {
		return "", unavailable(err)
	}
	query := target.Query()
	query.Set("client_id", p.cfg.ClientID)
	query.Set("post_logout_redirect_uri", returnURL)
	if hint != "" {
		query.Set("id_token_hint", hint)
	}
	target.RawQuery = query.Encode()
	return target.String(), nil
}
