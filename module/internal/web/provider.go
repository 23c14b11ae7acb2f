package web

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// A browser on its way to a provider keeps what is needed on its return, in a
// cookie named after the state. So the way back works on any node and for
// several tabs at once, and only in the browser that set out.
const (
	stateCookie   = "belfry_signin_"
	stateLifetime = 10 * time.Minute
)

// provider returns the one that a request names, with its path below the base.
func (s *Site) provider(w http.ResponseWriter, r *http.Request) (_ job.Provider, callback string) {
	provider := s.Access.Provider(r.PathValue("provider"))
	if provider == nil {
		s.fail(w, r, job.Errorf(job.ErrNotFound, "there is no such way to sign in"))
	}
	return provider, "/signin/" + r.PathValue("provider") + "/callback"
}

func (s *Site) redirectToProvider(w http.ResponseWriter, r *http.Request) {
	provider, callback := s.provider(w, r)
	if provider == nil {
		return
	}
	next, err := s.returnTo(r.URL.Query().Get("next"))
	if err != nil {
		s.fail(w, r, err)
		return
	}
	state := rand.Text()
	there, memo, err := provider.BeginSignIn(r.Context(), s.PublicURL+callback, state)
	if err != nil {
		s.show(w, r, s.signInPage(next), s.Access.HideFailure("sign-in provider", err))
		return
	}
	s.setCookie(w, r, stateCookie+state, url.Values{"next": {next}, "memo": {memo}}.Encode(), callback, stateLifetime)
	redirect(w, r, there)
}

func (s *Site) returnFromProvider(w http.ResponseWriter, r *http.Request) {
	provider, callback := s.provider(w, r)
	if provider == nil {
		return
	}
	query := r.URL.Query()
	cookie, err := r.Cookie(stateCookie + query.Get("state"))
	if err != nil {
		s.show(w, r, s.signInPage(s.Base+"/"), job.Errorf(job.ErrUnauthenticated,
			"this sign-in was not begun in this browser, was begun at another address, or took over ten minutes; try again"))
		return
	}
	s.setCookie(w, r, cookie.Name, "", callback, -time.Second)
	saved, _ := url.ParseQuery(cookie.Value) // a damaged one fails with the provider
	next, err := s.returnTo(saved.Get("next"))
	if err != nil {
		s.fail(w, r, err)
		return
	}
	login, err := s.Access.SignInThrough(r.Context(), r.PathValue("provider"), s.Access.AddressOf(r), func() (job.User, string, error) {
		return provider.FinishSignIn(r.Context(), s.PublicURL+callback, query, saved.Get("memo"))
	})
	if err != nil {
		s.show(w, r, s.signInPage(next), err)
		return
	}
	s.completeSignIn(w, r, login, next)
}
