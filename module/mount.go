package module

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/belfryhq/belfry/module/internal/hosting"
)

type requestKey struct{}

// hostsRequest returns the request as the host passed it, which is what authenticators are shown.
func hostsRequest(ctx context.Context) *http.Request { return ctx.Value(requestKey{}).(*http.Request) }

// mount serves routes at a prefix, whether or not that has been stripped, and refuses
// writes that a browser sends from another origin. A GET for any other path goes to notFound.
func mount(prefix, publicURL string, routes routeTable, notFound http.HandlerFunc) http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range routes {
		mux.Handle(pattern, handler)
	}
	origins := http.NewCrossOriginProtection()
	if public, err := url.Parse(publicURL); err == nil && public.Host != "" {
		_ = origins.AddTrustedOrigin(public.Scheme + "://" + public.Host) // a proxy may have changed the Host header
	}
	return hosting.WithDeadlines(origins.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The path is cleaned here because some executors double a slash, and none follows a redirect.
		whole := path.Clean("/" + r.URL.Path)
		inner, target := r.WithContext(context.WithValue(r.Context(), requestKey{}, r)), *r.URL
		inner.URL, target.RawPath = &target, ""
		routed := func(path string) bool {
			target.Path = path
			_, pattern := mux.Handler(inner)
			return pattern != ""
		}
		// A prefix such as /api or /jobs may also be the start, or all, of a path that has been stripped already.
		below, hasPrefix := strings.CutPrefix(whole+"/", prefix+"/")
		switch {
		case r.URL.Path == prefix && routed(whole), hasPrefix && routed(path.Join("/", below)), routed(whole):
		case r.Method == http.MethodGet:
			target.Path = "/"
			notFound(w, inner)
			return
		}
		mux.ServeHTTP(w, inner)
	})))
}

// notFound shows a user the console's page. Anyone else is told why there is
// nothing, since a wrong mount would send them to a sign-in page that is not there.
func (s *Scheduler) notFound(w http.ResponseWriter, r *http.Request) {
	asked, prefix, why := askedPath(r), s.cfg.pagesPrefix(), ""
	inPlace := strings.HasPrefix(asked, prefix+"/") || s.cfg.PublicURL != ""
	switch { // a proxy may have stripped it
	case s.cfg.Console == nil:
		why = "it has no Config.Console"
	case s.pages.NotFound == nil:
		why = "nobody can sign in to its console without Config.Auth or Config.LocalAccounts"
	case inPlace && strings.Contains(r.Header.Get("Accept"), "text/html") && s.isUser(r):
		s.pages.NotFound.ServeHTTP(w, r)
		return
	default:
		why = fmt.Sprintf("its Config.Prefix is %q", prefix)
	}
	http.Error(w, fmt.Sprintf("Belfry has no page at %q; %s.", asked, why), http.StatusNotFound)
}

func (s *Scheduler) isUser(r *http.Request) bool {
	caller, err := s.access.Identify(hostsRequest(r.Context()))
	return err == nil && caller.User.ID != ""
}

// askedPath is the path that reached the host, before anything was stripped.
func askedPath(r *http.Request) string {
	if asked, err := url.ParseRequestURI(r.RequestURI); err == nil {
		return asked.Path
	}
	return r.URL.Path
}

// atHome guards the console's first page against a host that strips a prefix which
// it has not configured. Every link, and the way to sign in, would then lead astray.
func (s *Scheduler) atHome(home http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if asked := cleanPrefix(askedPath(r)); s.cfg.PublicURL == "" && asked != "" && asked != s.cfg.Prefix {
			http.Error(w, fmt.Sprintf("Belfry is mounted at %q; set Config.Prefix to that.", asked), http.StatusNotFound)
			return
		}
		home.ServeHTTP(w, r)
	}
}
