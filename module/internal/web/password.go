package web

import (
	"net/http"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/job"
)

func (s *Site) signInPage(next string) job.SignInPage {
	p := job.SignInPage{Next: next, Passwords: s.Access.LocalAccounts}
	for _, provider := range access.Providers(s.Access.Auth) {
		name, label := provider.Describe()
		p.Ways = append(p.Ways, job.SignInWay{Label: label, URL: withNext(s.Base+"/signin/"+name, next)})
	}
	if s.LoginURL != "" {
		p.Ways = append(p.Ways, job.SignInWay{URL: withNext(s.LoginURL, next)})
	}
	return p
}

func (s *Site) showSignIn(w http.ResponseWriter, r *http.Request) {
	next, err := s.returnTo(r.URL.Query().Get("next"))
	switch {
	case err != nil:
		s.fail(w, r, err)
	case s.hasOwnSignIn():
		s.show(w, r, s.signInPage(next), nil)
	case s.LoginURL != "":
		redirect(w, r, s.signInURL(next))
	default:
		s.fail(w, r, errNotSignedIn())
	}
}

func (s *Site) signIn(w http.ResponseWriter, r *http.Request) {
	form, err := readForm(w, r)
	var next string
	if err == nil {
		next, err = s.returnTo(form.Get("next"))
	}
	if err != nil {
		s.fail(w, r, err)
		return
	}
	login, err := s.Access.SignIn(r.Context(), access.Console, form.Get("name"), form.Get("password"), s.Access.AddressOf(r))
	if err != nil {
		p := s.signInPage(next)
		p.Name = form.Get("name")
		s.show(w, r, p, err)
		return
	}
	s.completeSignIn(w, r, login, next)
}

func (s *Site) showSetUp(w http.ResponseWriter, r *http.Request) {
	token := r.URL.Query().Get("token")
	if err := s.Access.CheckSetUp(r.Context(), token); err != nil {
		s.fail(w, r, err)
		return
	}
	s.show(w, r, job.SignInPage{SetUpToken: token}, nil)
}

func (s *Site) setUp(w http.ResponseWriter, r *http.Request) {
	form, err := readForm(w, r)
	if err == nil {
		err = s.Access.CheckSetUp(r.Context(), form.Get("token"))
	}
	if err != nil {
		s.fail(w, r, err)
		return
	}
	var login access.Login
	if form.Get("password") != form.Get("again") {
		err = job.Invalid("", "the two passwords differ")
	} else {
		login, err = s.Access.SetUp(r.Context(), form.Get("token"), form.Get("name"), form.Get("password"), s.Access.AddressOf(r))
	}
	if err != nil {
		s.show(w, r, job.SignInPage{SetUpToken: form.Get("token"), Name: form.Get("name")}, err)
		return
	}
	s.completeSignIn(w, r, login, s.Base+"/")
}
