package access

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/hosting"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// LoginCookie is the name of the cookie that holds a Login's secret.
const LoginCookie = "belfry_login"

// Identify returns who sent a request, or the zero Caller for a stranger. A token that is not valid is an error.
func (s *Service) Identify(r *http.Request) (Caller, error) {
	// An HTTP job's request comes from a node, whose address may be a trusted one, with headers that an editor chose.
	if r.Header.Get("Belfry-Run-Id") != "" {
		return s.IdentifyMachine(r)
	}
	c, err := s.identify(r, r)
	c.inBrowser = hosting.BearerToken(r) == "" && r.Header.Get("Cookie")+r.Header.Get("Sec-Fetch-Site")+r.Header.Get("Origin") != ""
	return c, err
}

// IdentifyMachine is Identify for routes outside the host's middleware and the
// proxy's sign-in. Whatever else a request says of its sender is unchecked there, so only its token counts.
func (s *Service) IdentifyMachine(r *http.Request) (Caller, error) {
	if hosting.BearerToken(r) == "" {
		return Caller{}, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(r.Context(), cancel)()
	bare, err := http.NewRequestWithContext(ctx, r.Method, "/", http.NoBody)
	if err != nil {
		return Caller{}, err
	}
	bare.Header.Set("Authorization", r.Header.Get("Authorization"))
	return s.identify(r, bare)
}

// identify reads the credentials from shown, which is the request or a part of it.
func (s *Service) identify(r, shown *http.Request) (c Caller, err error) {
	ctx, token := r.Context(), hosting.BearerToken(shown)
	if s.AdminToken == "" && s.Access == nil && s.Authorizer == nil {
		return c, job.Errorf(job.ErrUnauthenticated, "the API is closed: the scheduler has neither an admin token nor access rules")
	}
	err = s.Serve(ctx, func() (err error) {
		switch {
		case s.AdminToken != "" && SameSecret(token, s.AdminToken):
			c = s.system("admin", "")
			return nil
		case strings.HasPrefix(token, tokenPrefix):
			c.User, err = s.tokenUser(ctx, token)
			return err
		case token == "":
			// A scheduler further up the path has a cookie of the same name. Browsers send the nearest first.
			if cookie, noCookie := shown.Cookie(LoginCookie); noCookie == nil {
				c.User, err = s.loginUser(ctx, Console, cookie.Value)
			}
		}
		for _, authenticator := range s.Auth {
			if c.User.ID == "" && err == nil {
				c.User, err = s.authenticate(func() (job.User, error) { return authenticator.Authenticate(shown) })
				c = c.withFreshGroups()
			}
		}
		if c.User.ID == "" && err == nil && token != "" {
			return errBadToken()
		}
		return err
	})
	c.Trace = job.Trace{Parent: r.Header.Get("Traceparent"), State: strings.Join(r.Header.Values("Tracestate"), ",")}
	c.service, c.Address = s, s.AddressOf(r)
	if err != nil {
		return Caller{}, err
	}
	return c, nil
}

func errBadToken() error { return job.Errorf(job.ErrUnauthenticated, "the token is not valid") }

// SameSecret compares in constant time.
func SameSecret(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(canonical.Digest(a)), []byte(canonical.Digest(b))) == 1
}

func (s *Service) tokenUser(ctx context.Context, secret string) (job.User, error) {
	hash := canonical.Digest(secret)
	p, err := s.currentPolicy(ctx)
	if _, known := p.byHash[hash]; !known && err == nil { // another node may have made it just now
		err = s.ReloadPolicy(ctx)
	}
	p = s.policy.Load()
	token, known := p.byHash[hash]
	switch {
	case err != nil || !known:
		return job.User{}, cmp.Or(err, errBadToken())
	case token.ExpiresAt <= s.Engine.Now():
		return job.User{}, job.Errorf(job.ErrUnauthenticated, "token %q has expired", token.Name)
	case s.Authorizer != nil: // the host's own is asked only what a call needs
		return userOfToken(token), nil
	}
	state, reason, err := p.stateOf(ctx, token)
	if state == job.TokenSuspended {
		err = job.Errorf(job.ErrUnauthenticated, "token %q is suspended: %s", token.Name, reason)
	}
	if err != nil {
		return job.User{}, err
	}
	return userOfToken(token), nil
}

func (s *Service) loginUser(ctx context.Context, realm Realm, secret string) (job.User, error) {
	return store.Get(ctx, s.Engine.Store, func(db *store.Conn) (job.User, error) {
		_, user, err := s.findLogin(db, secret, realm)
		return user, err
	})
}

// authenticate returns the user that an authenticator names, checked so that it can be stored. A panic refuses the request.
func (s *Service) authenticate(ask func() (job.User, error)) (user job.User, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		if err != nil {
			user, err = job.User{}, s.HideFailure("authenticator", err)
		}
	}()
	user, err = ask()
	if err != nil || user.ID == "" {
		return job.User{}, err
	}
	user.Kind = cmp.Or(user.Kind, job.KindUser)
	if user.Kind != job.KindUser && user.Kind != job.KindOIDC {
		return user, fmt.Errorf("an authenticator cannot vouch for a user of kind %q", user.Kind)
	}
	user.Name = work.Clip(user.Name, maxSubjectBytes)
	return user, check.Word("user", string(user.Subject()), maxSubjectBytes)
}

// Provider returns the one with that name, or nil.
func (s *Service) Provider(name string) job.Provider {
	for _, provider := range Providers(s.Auth) {
		if own, _ := provider.Describe(); own == name {
			return provider
		}
	}
	return nil
}

// Providers returns the authenticators that people can be sent to.
func Providers(auth []job.Authenticator) (providers []job.Provider) {
	for _, authenticator := range auth {
		if provider, ok := authenticator.(job.Provider); ok {
			if name, _ := provider.Describe(); name != "" {
				providers = append(providers, provider)
			}
		}
	}
	return providers
}

// AddressOf returns the IP address of a request's sender: the last on its way that is not a trusted proxy.
func (s *Service) AddressOf(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return ""
	}
	address := peer.Addr().Unmap().WithZone("")
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		earlier, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !slices.ContainsFunc(s.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(address) }) {
			break
		}
		address = earlier.Unmap().WithZone("")
	}
	return address.String()
}
