package adminui

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/adminui/internal/words"
	"github.com/belfryhq/belfry/module/job"
)

// view is one request, and what its page needs to know of the visitor.
type view struct {
	*console
	*words.Language
	job.Visitor
	preferences
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	now time.Time
	// rights are those for everything, and scoped those for what the page shows.
	rights job.Rights
	scoped map[job.Scope]job.Rights
}

func (c *console) newView(w http.ResponseWriter, r *http.Request) *view {
	v := &view{console: c, w: w, r: r, ctx: r.Context(), now: time.Now(), scoped: map[job.Scope]job.Rights{}}
	v.readPreferences()
	header := w.Header()
	// There is no form-action, which would also judge the redirect to a provider's sign-out.
	header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
		"connect-src 'self'; base-uri 'none'; frame-ancestors 'self'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	header.Set("Belfry-Console", "1") // which tells a page's script that nothing in front has answered instead
	return v
}

func (c *console) serve(permission job.Permission, page func(*view) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := c.newView(w, r)
		err := v.admit(permission)
		if err == nil {
			err = page(v)
		}
		if err != nil {
			v.fail(err)
		}
	}
}

// admit reads the form only once it knows that the visitor may send it.
func (v *view) admit(permission job.Permission) (err error) {
	if v.Visitor, err = v.site.Visitor(v.r); err != nil {
		return err
	}
	if err := v.askRights(job.Scope{}); err != nil {
		return err
	}
	v.rights = v.scoped[job.Scope{}]
	// Whoever may trigger a job may follow their own runs of it.
	ownRuns := permission == job.MayRead && strings.HasPrefix(v.r.URL.Path, "/runs") && v.mayAnywhere(job.MayTrigger)
	if permission != "" && !v.mayAnywhere(permission) && !ownRuns {
		return v.lacks(permission, job.Scope{})
	}
	return v.readForm(formLimit(v.r.URL.Path))
}

// formLimit has room for a whole definition in the job editor's forms, where one byte can take three.
func formLimit(path string) int64 {
	if path == "/job/save" || path == "/job/graph" {
		return 10 << 20
	}
	return 4 << 20
}

func (v *view) readForm(limit int64) error {
	kind, _, _ := mime.ParseMediaType(v.r.Header.Get("Content-Type"))
	if v.r.Method == http.MethodPost && v.r.ContentLength != 0 && kind != "application/x-www-form-urlencoded" {
		return job.Invalid("", "the form could not be read: %v", "it is not URL-encoded")
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	if errors.Is(err, job.ErrUnavailable) { // the node has no room for it just now
		return err
	}
	if err != nil {
		return job.Invalid("", "the form could not be read: %v", err)
	}
	return nil
}

// askRights must come before may is asked about a scope.
func (v *view) askRights(scopes ...job.Scope) error {
	for some := range slices.Chunk(scopes, 1000) {
		rights, err := v.API.ListRights(v.ctx, some)
		if err != nil {
			return err
		}
		for i, scope := range some {
			v.scoped[scope] = rights[i]
		}
	}
	return nil
}

func (v *view) may(p job.Permission, scope job.Scope) bool {
	return slices.Contains(v.scoped[scope].Whole, p)
}

func (v *view) mayIn(p job.Permission, scope job.Scope) bool {
	return slices.Contains(v.scoped[scope].Part, p)
}

func (v *view) mayEverywhere(p job.Permission) bool { return slices.Contains(v.rights.Whole, p) }

func (v *view) mayAnywhere(p job.Permission) bool { return slices.Contains(v.rights.Part, p) }

// need is for the page of a form, which would otherwise be refused only once it is filled in.
func (v *view) need(p job.Permission, scope job.Scope) error {
	if err := v.askRights(scope); err != nil || v.may(p, scope) {
		return err
	}
	return v.lacks(p, scope)
}

func (v *view) lacks(p job.Permission, scope job.Scope) error {
	if scope == (job.Scope{}) {
		return job.Errorf(job.ErrDenied, "%s", v.T("This needs the permission “%s”.", p))
	}
	return job.Errorf(job.ErrDenied, "%s", v.T("This needs the permission “%s” for %s.", p, v.scopeWords(scope)))
}

// optional lets a page do without what the visitor may not see, or what has gone.
func optional(err error) error {
	if errors.Is(err, job.ErrDenied) || errors.Is(err, job.ErrNotFound) {
		return nil
	}
	return err
}

// param returns a line from the query or the form.
func (v *view) param(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

// url returns a path below the prefix, with a query of the names and values that are not empty.
func (v *view) url(path string, pairs ...string) string { return v.urlWith(path, url.Values{}, pairs) }

// here returns the page's own URL with some of the query changed.
func (v *view) here(pairs ...string) string { return v.urlWith(v.r.URL.Path, v.r.URL.Query(), pairs) }

func (v *view) urlWith(path string, query url.Values, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if query.Del(pair[0]); pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	u := url.URL{Path: path, RawQuery: strings.ReplaceAll(query.Encode(), "%2F", "/")}
	return v.site.Base + u.RequestURI()
}

func (v *view) asset(name string) string { return v.url("/assets/"+name, "v", v.assets.version) }

func (v *view) jobURL(path string, ref job.Ref) string { return v.url(path, "name", ref.String()) }

func (v *view) runURL(id int64, more string) string { return v.url("/runs/" + itoa(id) + more) }

func (v *view) executorURL(path, name string) string { return v.url(path, "name", name) }

const pageSize = 50

func (v *view) page() job.Page { return job.Page{Size: pageSize, Token: v.param("page")} }

func refOf(info job.Info) job.Ref { return job.Ref{Executor: info.Executor, Job: info.Definition.Name} }

func jobOf(run job.RunInfo) job.Ref { return job.Ref{Executor: run.Executor, Job: run.Job} }
