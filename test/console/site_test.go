// Package console_test uses the console in a real browser, at a nested prefix behind a proxy.
package console_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"gorm.io/gorm"

	"github.com/belfryhq/belfry/adminui"
	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
	"github.com/belfryhq/belfry/test/internal/browser"
)

const password = "correct horse battery"

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

// site is a scheduler of executor "shop" with local accounts.
type site struct {
	*testing.T
	*module.Scheduler
	browser.Proxy
	db         *gorm.DB
	backend    *httptest.Server
	setUpLink  string
	middleware *atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func newSite(t *testing.T, handlers map[string]job.Handler, changes ...func(*module.Config)) site {
	need.Program(t, "chromium", "apt-get install chromium") // before the work of making a site
	t.Parallel()
	log, logged := test.NewNullLogger()
	s := site{T: t, Proxy: browser.NewProxy(t), db: testdb.Open(t, testdb.URL(t, testdb.SQLite))}
	s.middleware = new(atomic.Pointer[func(http.ResponseWriter, *http.Request) bool])
	cfg := module.Config{
		DB: s.db, Logger: log, Executor: "shop", Prefix: browser.Prefix, PublicURL: s.Belfry, SecretKey: strings.Repeat("k", 32),
		Console: adminui.New(adminui.Config{HomeURL: "/"}), LocalAccounts: true, Access: rbac.New(rbac.Config{}), Scripts: true,
	}
	for _, change := range changes {
		change(&cfg)
	}
	var err error
	s.Scheduler, err = module.New(cfg)
	s.ok(err)
	for name, handler := range handlers {
		s.ok(s.Handle(name, handler, job.HandlerOnly()))
	}
	s.ok(s.Start(t.Context()))
	s.backend = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if middleware := s.middleware.Load(); middleware == nil || !(*middleware)(w, r) {
			s.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		_ = s.Stop(ctx) // handlers that are held have to be cancelled
		s.backend.Close()
	})
	s.Forward(s.backend.URL, true)
	for _, entry := range logged.AllEntries() {
		if link, is := entry.Data["url"].(string); is {
			s.setUpLink = link
		}
	}
	return s
}

func (s site) ok(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ref(name string) job.Ref { return must(job.Ref{Executor: "shop"}.Resolve(name)) }

func (s site) create(executor string, jobs ...job.Definition) {
	for _, d := range jobs {
		must(s.CreateJob(s.Context(), executor, d))
	}
}

func (s site) definition(name string) job.Definition {
	return must(s.GetJob(s.Context(), ref(name))).Definition
}

func (s site) start(name string) int64 {
	return must(s.Trigger(s.Context(), job.Trigger{Job: ref(name)})).ID
}

func (s site) finish(name string) job.RunInfo { return must(s.WaitRun(s.Context(), s.start(name))) }

func (s site) addAccount(name, role string) {
	s.ok(s.CreateAccount(s.Context(), name, password))
	if role != "" {
		s.ok(s.Bind(s.Context(), job.Binding{Subject: job.KindAccount.Subject(name), Role: role}))
	}
}

// person is a browser on the site. When the test ends, its console must have no error.
type person struct {
	*browser.Browser
	base     string
	refusals map[int]bool
}

func (s site) newPerson() person {
	p := person{browser.New(s.T), s.Belfry, map[int]bool{}}
	s.Cleanup(p.hasNoErrors)
	return p
}

func (s site) signedIn(name, role string) person {
	s.addAccount(name, role)
	p := s.newPerson()
	p.signIn(name)
	return p
}

func (p person) signIn(name string) {
	p.Helper()
	p.goTo("/signin")
	p.Fill("name", name)
	p.Fill("password", password)
	p.ClickOn("form .primary")
	p.IsAt(p.base + "/")
}

func (p person) goTo(path string, args ...any) {
	p.Helper()
	if len(args) > 0 {
		path = fmt.Sprintf(path, args...)
	}
	p.Open(p.base + path)
}

// confirm clicks a button, and then the one of the same name in the question that follows.
func (p person) confirm(button string) {
	p.Helper()
	p.Click(button)
	p.ClickOn("#confirm .primary")
}

// wasRefused excuses the browser's complaints about replies with these statuses, which may reach us later than the page that shows them.
func (p person) wasRefused(statuses ...int) {
	for _, status := range statuses {
		p.refusals[status] = true
	}
}

func (p person) hasNoErrors() {
	for _, message := range p.Errors() {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(p.refusals)), func(status int) bool {
			return strings.Contains(strings.ToLower(message), fmt.Sprint("status of ", status)) || strings.Contains(message, fmt.Sprint("Code ", status))
		}) {
			p.Errorf("in the browser's console: %s", message)
		}
	}
}

// isAccessible has axe-core look at the page as it stands.
func (p person) isAccessible() {
	p.Helper()
	axe, err := os.ReadFile(filepath.Join(os.Getenv("BELFRY_TEST_CONSOLE_TOOLS"), "node_modules", "axe-core", "axe.min.js"))
	if err != nil {
		// Only this check is skipped, and the test goes on to its end.
		p.TB.(*testing.T).Run("accessibility", func(t *testing.T) {
			need.Missing(t, "axe-core", "run .ci/run install, and set BELFRY_TEST_CONSOLE_TOOLS to console in its tools folder")
		})
		return
	}
	// A refresh in the middle would take the elements away from under it.
	findings := browser.Eval[[]string](p.Browser, string(axe)+`;
		var polling = document.querySelector('[data-poll]');
		polling?.removeAttribute('data-poll');
		axe.run({resultTypes: ['violations'], preload: false}).finally(() => polling?.setAttribute('data-poll', '')).then(r => r.violations.filter(v => v.impact === 'serious' || v.impact === 'critical')
			.flatMap(v => v.nodes.slice(0, 3).map(n => v.id + ': ' + n.html.slice(0, 200) + ' ' + n.failureSummary)))`)
	for _, finding := range findings {
		p.Errorf("at %s: %s", p.Location(), finding)
	}
}
