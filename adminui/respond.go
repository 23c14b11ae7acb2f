package adminui

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/a-h/templ"

	"github.com/belfryhq/belfry/internal/httpstatus"
	"github.com/belfryhq/belfry/module/job"
)

// Forms are sent by htmx and never drawn again, so nothing typed can be lost:
// success says where to go, and failure says which field is at fault.

func (v *view) byScript() bool { return v.r.Header.Get("HX-Request") != "" }

func (v *view) render(page templ.Component) error { return v.renderAs(http.StatusOK, page) }

func (v *view) renderAs(status int, page templ.Component) error {
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	// Hiding Flush keeps templ from calling it, at which some hosts' middleware panics.
	_ = page.Render(v.ctx, struct{ io.Writer }{v.w}) // it fails only if the browser has gone
	return nil
}

func sendJSON[T any](v *view, status int, value T) {
	v.w.Header().Set("Content-Type", "application/json")
	v.w.WriteHeader(status)
	_ = json.NewEncoder(v.w).Encode(value)
}

// done ends an action that has succeeded, unless err says otherwise. Without a target, the page is refreshed in place.
func (v *view) done(err error, target, notice string) error {
	if err != nil {
		return err
	}
	v.w.Header().Set("Belfry-Notice", url.PathEscape(notice))
	switch {
	case !v.byScript() && target == "":
		http.Redirect(v.w, v.r, v.url("/"), http.StatusSeeOther)
		return nil
	case !v.byScript():
		http.Redirect(v.w, v.r, target, http.StatusSeeOther)
		return nil
	case target != "":
		v.w.Header().Set("HX-Redirect", target)
	}
	v.w.WriteHeader(http.StatusNoContent)
	return nil
}

// reveal ends an action whose result is shown in its dialog, once.
func (v *view) reveal(secret string, err error) error {
	if err != nil {
		return err
	}
	v.w.Header().Set("Belfry-Notice", "")
	return v.render(v.secretOnce(secret))
}

// problem is a failure as the page's script gets it.
type problem struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

func (v *view) problemOf(err error) problem {
	if e, ok := errors.AsType[*job.Error](err); ok {
		return problem{e.Field, v.Message(e.Message, e.Phrase)}
	}
	return problem{Message: v.errorWords(err)}
}

// errorWords says all of an error, with any field and any words that it has been wrapped in.
func (v *view) errorWords(err error) string { return v.Message(err.Error(), job.Phrasef("%v", err)) }

func (v *view) signedOut() string {
	return v.T("You are signed out. Sign in again in another tab, and then go on here.")
}

func (v *view) fail(err error) {
	stranger := errors.Is(err, job.ErrUnauthenticated) && v.API == nil
	if v.byScript() {
		p := v.problemOf(err)
		if stranger {
			p.Message = v.signedOut()
		}
		sendJSON(v, httpstatus.Of(err), p)
		return
	}
	next := v.here()
	if v.r.Method != http.MethodGet {
		next = v.url("/")
	}
	switch there := v.site.SignInURL(next); {
	// A credential that is bad, rather than missing, would only be sent here again.
	case stranger && there != "" && v.r.Header.Get("Authorization") == "":
		http.Redirect(v.w, v.r, there, http.StatusSeeOther)
	case v.API == nil:
		v.showSignIn(v.w, v.r, job.SignInPage{Problem: err, Status: httpstatus.Of(err)})
	default:
		_ = v.renderAs(httpstatus.Of(err), v.errorPage(err))
	}
}

func showNotFound(v *view) error {
	return job.Errorf(job.ErrNotFound, "%s", v.T("There is no such page."))
}

func (c *console) showSignIn(w http.ResponseWriter, r *http.Request, p job.SignInPage) {
	v := c.newView(w, r)
	_ = v.renderAs(p.Status, v.signInPage(p))
}
