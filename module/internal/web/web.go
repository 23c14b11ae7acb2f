// Package web signs people in and out. The console draws its pages.
package web

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/internal/httpstatus"
	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/job"
)

const maxFormBytes = 16 << 10

// Site is the pages of one scheduler.
type Site struct {
	Access *access.Service
	// API returns it as a caller may use it.
	API func(access.Caller) job.API
	Log logrus.FieldLogger
	// Base is the path at which browsers see the scheduler, without a final slash.
	Base      string
	PublicURL string
	// LoginURL is the host's own sign-in page, if it has one.
	LoginURL string

	draw func(http.ResponseWriter, *http.Request, job.SignInPage)
}

// Pages returns the console's, with the routes of signing in. There are none if nobody can sign in.
func (s *Site) Pages(console job.Console, site job.Site) job.Pages {
	if console == nil || len(s.Access.Auth) == 0 && !s.Access.LocalAccounts {
		return job.Pages{}
	}
	site.Base, site.Visitor, site.SignInURL = s.Base, s.visitor, s.signInURL
	pages := console(site)
	s.draw = pages.SignIn
	pages.Routes = maps.Clone(pages.Routes)
	handle := func(pattern string, handler http.HandlerFunc) {
		pages.Routes[pattern] = job.ConsoleRoute{Handler: handler}
	}
	handle("GET /signin", s.showSignIn)
	handle("POST /signout", s.signOut)
	if s.Access.LocalAccounts {
		handle("POST /signin", s.signIn)
		handle("GET /setup", s.showSetUp)
		handle("POST /setup", s.setUp)
	}
	if len(access.Providers(s.Access.Auth)) > 0 {
		handle("GET /signin/{provider}", s.redirectToProvider)
		handle("GET /signin/{provider}/callback", s.returnFromProvider)
	}
	return pages
}

func (s *Site) hasOwnSignIn() bool {
	return s.Access.LocalAccounts || len(access.Providers(s.Access.Auth)) > 0
}

func errNotSignedIn() error {
	return job.Errorf(job.ErrUnauthenticated, "sign in to the application first, and then come back")
}

func (s *Site) visitor(r *http.Request) (job.Visitor, error) {
	caller, err := s.Access.Identify(r)
	if err != nil || caller.User.ID == "" {
		return job.Visitor{}, cmp.Or(err, errNotSignedIn())
	}
	_, noLogin := r.Cookie(access.LoginCookie)
	return job.Visitor{API: s.API(caller), User: caller.User, CanSignOut: noLogin == nil}, nil
}

func (s *Site) signInURL(next string) string {
	if _, err := s.returnTo(next); err != nil { // it may be too long
		next = s.Base + "/"
	}
	switch {
	case s.hasOwnSignIn():
		return withNext(s.Base+"/signin", next)
	case s.LoginURL != "":
		return withNext(s.LoginURL, next)
	}
	return ""
}

func (s *Site) fail(w http.ResponseWriter, r *http.Request, err error) {
	s.show(w, r, job.SignInPage{}, err)
}

func (s *Site) show(w http.ResponseWriter, r *http.Request, p job.SignInPage, problem error) {
	p.Problem, p.Status = problem, httpstatus.Of(problem)
	if errors.Is(problem, job.ErrRefused) { // only too many tries are refused here
		p.Status = http.StatusTooManyRequests
	}
	s.draw(w, r, p)
}

// withNext is for URLs of our own or from the configuration, which are known to parse.
func withNext(target, next string) string {
	u, _ := url.Parse(target)
	query := u.Query()
	query.Set("next", next)
	u.RawQuery = query.Encode()
	return u.String()
}

func redirect(w http.ResponseWriter, r *http.Request, target string) {
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, target, http.StatusSeeOther)
}

// returnTo refuses any address but one of the scheduler's own paths, so that a link to the sign-in page cannot lead elsewhere.
func (s *Site) returnTo(next string) (string, error) {
	if next == "" {
		return s.Base + "/", nil
	}
	u, err := url.Parse(next)
	if err != nil || len(next) > 1<<10 || !strings.HasPrefix(next, s.Base+"/") || strings.HasPrefix(next, "//") ||
		strings.Contains(u.Path, `\`) || strings.TrimSuffix(path.Clean(u.Path), "/") != strings.TrimSuffix(u.Path, "/") {
		return "", job.Invalid("", "the address to return to is not one of this scheduler's pages")
	}
	return u.RequestURI(), nil
}

// setCookie removes the cookie if life is negative.
func (s *Site) setCookie(w http.ResponseWriter, r *http.Request, name, value, under string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: path.Join("/", s.Base, under), MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// A forged header can only make its sender's own cookie stricter.
		Secure: strings.HasPrefix(s.PublicURL, "https:") || r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func (s *Site) completeSignIn(w http.ResponseWriter, r *http.Request, login access.Login, next string) {
	s.setCookie(w, r, access.LoginCookie, login.Secret, "", login.Lifetime)
	redirect(w, r, next)
}

func (s *Site) signOut(w http.ResponseWriter, r *http.Request) {
	target := s.Base + "/signin"
	if cookie, noLogin := r.Cookie(access.LoginCookie); noLogin == nil {
		provider, hint, err := s.Access.SignOut(r.Context(), access.Console, cookie.Value, s.Access.AddressOf(r))
		if err != nil {
			s.fail(w, r, err)
			return
		}
		s.setCookie(w, r, access.LoginCookie, "", "", -time.Second)
		if provider != nil {
			there, err := provider.SignOutURL(r.Context(), hint, s.PublicURL+"/signin")
			if err != nil {
				s.Log.WithError(err).Warn("a user signed out here, but could not be signed out at the provider")
			} else if there != "" {
				target = there
			}
		}
	}
	redirect(w, r, target)
}

func readForm(w http.ResponseWriter, r *http.Request) (url.Values, error) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if err := r.ParseForm(); err != nil {
		return nil, job.Invalid("", "the form could not be read: %v", err)
	}
	return r.PostForm, nil
}
