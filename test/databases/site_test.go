// Package databases_test runs Belfry on databases that are set up in unusual ways, or that stop serving it properly.
package databases_test

import (
	"context"
	"errors"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"gorm.io/gorm"

	"github.com/belfryhq/belfry/adminui"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "12") // the tests mostly wait; the command line overrides this
	os.Exit(testdb.Main(m))
}

const (
	adminToken = "token-of-the-admin"
	patience   = 90 * time.Second
)

// node is a scheduler of executor "shop", with a channel. Its handler "echo" logs and returns its parameters.
type node struct {
	*module.Scheduler
	t      *testing.T
	db     *gorm.DB
	url    string
	logged *logtest.Hook
	pager  *pager
}

func quiet() *logrus.Logger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return log
}

// newNode returns one that has not started.
func newNode(t *testing.T, db *gorm.DB, changes ...func(*module.Config)) node {
	t.Helper()
	log := quiet()
	n := node{t: t, db: db, logged: logtest.NewLocal(log), pager: &pager{}}
	cfg := module.Config{
		DB: db, Logger: log, Executor: "shop", AdminToken: adminToken, SecretKey: "0123456789abcdef0123456789abcdef",
		Console: adminui.New(adminui.Config{}), Access: rbac.New(rbac.Config{}), Channels: map[string]job.Channel{"pager": n.pager},
		Auth: []job.Authenticator{job.AuthFunc(func(*http.Request) (job.User, error) { return job.User{}, nil })},
	}
	for _, change := range changes {
		change(&cfg)
	}
	var err error
	n.Scheduler, err = module.New(cfg)
	ok(t, err)
	ok(t, n.Handle("echo", echo, job.OverlapAllow, job.SharedHandler()))
	server := httptest.NewServer(n.Scheduler)
	n.url = server.URL
	t.Cleanup(func() {
		n.stop()
		server.Close()
		if t.Failed() {
			for _, entry := range n.logged.AllEntries() {
				t.Log(entry.Level, entry.Message, entry.Data)
			}
		}
	})
	return n
}

func startNode(t *testing.T, url string, changes ...func(*module.Config)) node {
	t.Helper()
	n := newNode(t, testdb.Open(t, url), changes...)
	ok(t, n.Start(t.Context()))
	return n
}

func (n node) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = n.Stop(ctx) // its database may be broken
}

func echo(_ context.Context, run *job.Run) error {
	run.Log.Info("at work")
	run.SetResult(run.Params)
	return nil
}

func shop(name string) job.Ref { return job.Ref{Executor: "shop", Job: name} }

func (n node) define(name string, schedules ...job.Schedule) {
	n.t.Helper()
	_, err := n.CreateJob(n.t.Context(), "shop", job.Definition{Name: name, Handler: "echo", SharedHandler: true, Overlap: job.OverlapAllow, Schedules: schedules})
	ok(n.t, err)
}

func (n node) succeeds(id int64) job.RunInfo {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	run, err := n.WaitRun(ctx, id)
	if err != nil || run.State != job.Succeeded {
		n.t.Fatalf("run %d should succeed: %+v, %v", id, run, err)
	}
	return run
}

// works tries each way of starting a run, with text that is hard to quote, and checks that nothing was logged as an error.
func (n node) works() {
	n.t.Helper()
	t, ctx := n.t, n.t.Context()
	n.define("tick", job.Every(200*time.Millisecond))
	for _, text := range []string{"", `中' \ "é" ? $1 😀 中\'`, "plain"} {
		trigger := job.Trigger{Job: shop("echo"), Params: &text}
		run, err := n.Trigger(ctx, trigger)
		ok(t, err)
		var posted int64
		ok(t, n.db.Transaction(func(tx *gorm.DB) (err error) {
			posted, err = n.TriggerTx(tx, trigger)
			return err
		}))
		for _, id := range []int64{run.ID, posted} {
			if got := n.succeeds(id).Result; got != text {
				t.Fatalf("the result is %q, want %q", got, text)
			}
		}
	}
	eventually(t, "the schedule has fired thrice", func() bool {
		runs, _, err := n.ListRuns(ctx, job.RunQuery{Executor: "shop", Job: "tick"})
		ok(t, err)
		return len(slices.DeleteFunc(runs, func(r job.RunInfo) bool { return r.State != job.Succeeded })) >= 3
	})
	for _, path := range []string{"/", "/all-jobs?q=tick", "/runs", "/executors", "/audit", "/system", "/metrics"} {
		if status, body := n.get(path, adminToken); status != http.StatusOK {
			t.Fatalf("%s answers %d: %.300s", path, status, body)
		}
	}
	ok(t, n.DeleteJob(ctx, shop("tick")))
	ok(t, n.Stop(ctx))
	for _, entry := range n.logged.AllEntries() {
		if entry.Level <= logrus.ErrorLevel {
			t.Errorf("it logged %q", entry.Message)
		}
	}
}

func (n node) get(path, token string) (status int, body string) {
	n.t.Helper()
	return n.send(http.MethodGet, path, "", "Authorization", "Bearer "+token)
}

func (n node) send(method, path, body, header, value string) (status int, reply string) {
	n.t.Helper()
	req, err := http.NewRequestWithContext(n.t.Context(), method, n.url+path, strings.NewReader(body))
	ok(n.t, err)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(header, value)
	res, err := http.DefaultClient.Do(req)
	ok(n.t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	ok(n.t, err)
	return res.StatusCode, string(text)
}

// call asks the API in JSON.
func (n node) call(method, token string) string {
	n.t.Helper()
	_, reply := n.send(http.MethodPost, "/belfry.v1."+method, "{}", "Authorization", "Bearer "+token)
	return reply
}

// answersReadiness waits for a status of /readyz, with a body that has the text, and returns the body.
func (n node) answersReadiness(want int, text string) (body string) {
	n.t.Helper()
	eventually(n.t, "/readyz answers "+http.StatusText(want)+" and "+text, func() bool {
		var status int
		status, body = n.get("/readyz", "")
		return status == want && strings.Contains(body, text)
	})
	return body
}

// shows waits until the overview has the text, and checks that the console agrees.
func (n node) shows(text string) {
	n.t.Helper()
	eventually(n.t, "the overview has "+text, func() bool { return strings.Contains(n.call("OverviewService/GetOverview", adminToken), text) })
	_, page := n.get("/", adminToken)
	if !strings.Contains(page, text) || strings.Contains(page, "All is well") {
		n.t.Errorf("the console should show %q, and not that all is well:\n%s", text, page)
	}
}

// recoveries returns what the log says that the node can do again.
func (n node) recoveries() (messages []string) {
	for _, entry := range n.logged.AllEntries() {
		if entry.Level == logrus.InfoLevel && strings.HasSuffix(entry.Message, " again") {
			messages = append(messages, entry.Message)
		}
	}
	return messages
}

// pager is a channel that keeps what it is sent.
type pager struct {
	mu     sync.Mutex
	alerts []job.Alert
}

func (p *pager) Send(_ context.Context, alerts []job.Alert) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.alerts = append(p.alerts, alerts...)
	return nil
}

// count returns how many alerts of a kind have the text in their title or their own text.
func (p *pager) count(kind job.AlertKind, text string) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range p.alerts {
		if a.Kind == kind && strings.Contains(a.Title+"\n"+a.Text, text) {
			n++
		}
	}
	return n
}

func (n node) alerts(kind job.AlertKind, text string) {
	n.t.Helper()
	eventually(n.t, "an alert says "+text, func() bool { return n.pager.count(kind, text) > 0 })
}

// onEachServer runs a test for each kind but SQLite.
func onEachServer(t *testing.T, test func(*testing.T, testdb.Kind)) {
	t.Helper()
	for _, kind := range testdb.Kinds(t) {
		if kind != testdb.SQLite {
			t.Run(string(kind), func(t *testing.T) {
				t.Parallel()
				test(t, kind)
			})
		}
	}
}

func changed(t *testing.T, text string, change func(*url.URL)) string {
	t.Helper()
	u, err := url.Parse(text)
	ok(t, err)
	change(u)
	return u.String()
}

func withParams(t *testing.T, text, params string) string {
	t.Helper()
	return changed(t, text, func(u *url.URL) { u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+params, "&") })
}

func execute(t *testing.T, db *gorm.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		ok(t, db.Exec(statement).Error)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("want a refusal that names %q, got %v", part, err)
		}
	}
}

func ok(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
