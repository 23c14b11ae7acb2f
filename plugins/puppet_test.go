package plugins

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-plugin"
	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"go.uber.org/goleak"

	"github.com/belfryhq/belfry/module/job"
	pb "github.com/belfryhq/belfry/plugins/internal/api/belfry/plugin/v1"
	"github.com/belfryhq/belfry/plugins/internal/wire"
	"github.com/belfryhq/belfry/plugins/sdk"
)

// TestMain lets the test binary stand in for plugins and hosts, by its first argument.
func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case "provider":
		fmt.Println("a banner, before the handshake")
		sdk.ServeAuthenticator(newPuppet)
	case "authenticator":
		sdk.ServeAuthenticator(func(struct{}) (job.AuthFunc, error) { return new(puppet).Authenticate, nil })
	case "sink":
		sdk.ServeSink(newPuppet)
	case "gateway":
		sdk.ServeGateway(newPuppet)
	case "channel":
		sdk.ServeChannel(newPuppet)
	case "future":
		plugin.Serve(&plugin.ServeConfig{
			HandshakeConfig: wire.Handshake(), GRPCServer: plugin.DefaultGRPCServer,
			VersionedPlugins: map[int]plugin.PluginSet{99: wire.Versions(pb.UnimplementedPluginServiceServer{})[1]},
		})
	case "stranger":
		log.Fatal("usage: something else")
	case "host":
		host(os.Args[2])
	case "idle":
		time.Sleep(time.Hour)
	default:
		_ = flag.Set("test.parallel", "24") // the tests mostly wait; the command line overrides this
		goleak.VerifyTestMain(m)
	}
}

// host runs a plugin until it is killed.
func host(config string) {
	var cfg Config
	if err := json.Unmarshal([]byte(config), &cfg); err != nil {
		log.Fatal(err)
	}
	a, err := NewAuthenticator(cfg)
	if err != nil {
		log.Fatal(err)
	}
	user, err := order(context.Background(), a, "pid")
	fmt.Println(user.ID, err)
	time.Sleep(time.Hour)
}

// puppet is a plugin of every kind, which does what a request's header Order says.
type puppet struct {
	// Journal is a file that gets a line for each call.
	Journal string `json:"journal"`
	Refuse  bool   `json:"refuse"`
	Limits  struct {
		Tries int `json:"tries"`
	} `json:"limits"`

	writing *atomic.Bool
}

func newPuppet(p puppet) (*puppet, error) {
	if p.Refuse {
		return nil, job.Invalid("refuse", "as you wish")
	}
	p.writing = new(atomic.Bool)
	return &p, nil
}

func (p *puppet) note(format string, args ...any) {
	if file, err := os.OpenFile(p.Journal, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		defer file.Close()
		fmt.Fprintf(file, format+"\n", args...)
	}
}

func failures() []error {
	all := []error{
		errors.New("plain \xff"),
		job.Invalid("a.b[1]", "wrong"),
		fmt.Errorf("while trying: %w", job.Errorf(job.ErrRefused, "full")),
		fmt.Errorf("expired: %w", job.ErrUnauthenticated),
		job.ErrDenied,
	}
	for _, kind := range errorKinds() {
		all = append(all, job.Errorf(kind, "because"))
	}
	return all
}

func errorKinds() []error {
	return []error{job.ErrInvalid, job.ErrNotFound, job.ErrTaken, job.ErrStale, job.ErrRefused, job.ErrUnauthenticated, job.ErrDenied, job.ErrUnavailable}
}

func (p *puppet) Authenticate(r *http.Request) (user job.User, err error) {
	verb, argument, _ := strings.Cut(r.Header.Get("Order"), " ")
	p.note("%s", verb)
	switch verb {
	case "":
		user = job.User{Kind: job.KindOIDC, ID: r.Method + " " + r.Host + " " + r.URL.String(), Name: r.RemoteAddr}
		user.Groups = append(r.Header.Values("Cookie"), r.Header.Values("X-Other")...)
	case "pid":
		user.ID = strconv.Itoa(os.Getpid())
	case "env":
		user.Groups = os.Environ()
	case "deadline":
		deadline, _ := r.Context().Deadline()
		user.ID = time.Until(deadline).String()
	case "fail":
		i, _ := strconv.Atoi(argument)
		return job.User{ID: "ignored"}, failures()[i]
	case "ramble":
		err = job.Errorf(job.ErrInvalid, "%s", strings.Repeat("é", 10<<20))
	case "boast":
		user.ID = strings.Repeat("x", 2*maxReply)
	case "log":
		slog.Warn("structured", "run", int64(1234567890123), "plugin", "other")
		log.Print("from log")
		fmt.Println("from stdout")
		fmt.Fprintln(os.Stderr, `{"level":"panic","msg":"grave"}`)
		fmt.Fprintln(os.Stderr, strings.Repeat("y", 1<<20))
	case "spawn":
		child := exec.Command(os.Args[0], "idle")
		child.Stderr = os.Stderr
		if err = child.Start(); err == nil {
			user.ID = strconv.Itoa(child.Process.Pid)
		}
	case "panic":
		panic("in the call")
	case "crash":
		go panic("out of reach")
		select {}
	case "wait":
		<-r.Context().Done()
		err = r.Context().Err()
	case "dawdle":
		time.Sleep(500 * time.Millisecond)
		p.note("done")
	case "hang":
		select {}
	}
	return user, err
}

func (p *puppet) Describe() (name, label string) { return "corp", "Corp ID" }

func (p *puppet) BeginSignIn(_ context.Context, callbackURL, state string) (string, string, error) {
	return callbackURL + "?state=" + state, "memo of " + state, nil
}

func (p *puppet) FinishSignIn(_ context.Context, callbackURL string, query url.Values, memo string) (job.User, string, error) {
	return job.User{ID: callbackURL, Groups: query["group"]}, "hint of " + memo, nil
}

func (p *puppet) SignOutURL(_ context.Context, hint, returnURL string) (string, error) {
	return returnURL + "#" + hint, nil
}

func (p *puppet) Write(ctx context.Context, events []job.Event) error {
	if p.writing.Swap(true) {
		return errors.New("two writes at once")
	}
	defer p.writing.Store(false)
	p.note("%d events, %d bytes in the last", len(events), len(events[len(events)-1].Text))
	if events[0].Text == "linger" {
		<-ctx.Done()
		time.Sleep(500 * time.Millisecond)
	}
	return nil
}

func (p *puppet) Register(_ context.Context, r job.Registration) error {
	p.note("register %s %d", r.Address, len(r.Routes))
	return nil
}

func (p *puppet) Withdraw(_ context.Context, r job.Registration) error {
	p.note("withdraw %s", r.Address)
	return nil
}

func (p *puppet) Send(_ context.Context, alerts []job.Alert) error {
	p.note("send %s", alerts[0].Title)
	switch alerts[0].Title {
	case "defer":
		return &job.PartlySent{Left: []job.Unsent{{Index: 1, Recipient: alerts[1].Recipient}}, Cause: job.Errorf(job.ErrUnavailable, "greylisted")}
	case "crash":
		go panic("out of reach")
		select {}
	}
	return nil
}

func (p *puppet) Close() error {
	p.note("close")
	return nil
}

var ownChecksum = sync.OnceValues(func() (string, error) { return checksum(os.Args[0]) })

// stage is a puppet's configuration, with what it leaves to look at.
type stage struct {
	Config
	log     *logtest.Hook
	journal string
}

func newStage(t *testing.T, role string) *stage {
	t.Helper()
	sum, err := ownChecksum()
	check(t, err)
	logger, hook := logtest.NewNullLogger()
	s := &stage{log: hook, journal: filepath.Join(t.TempDir(), "journal")}
	s.Config = Config{
		Name: "puppet", Path: os.Args[0], SHA256: sum, Args: []string{role}, Logger: logger,
		Env: map[string]string{"GORACE": "atexit_sleep_ms=0"}, Settings: Settings(fmt.Sprintf(`{"journal": %q}`, s.journal)),
	}
	return s
}

func (s *stage) calls() string {
	data, _ := os.ReadFile(s.journal)
	return string(data)
}

func (s *stage) awaitLog(t *testing.T, text string) (found *logrus.Entry) {
	t.Helper()
	eventually(t, "the log to have "+text, func() bool {
		for _, entry := range s.log.AllEntries() {
			if strings.Contains(entry.Message, text) {
				found = entry
			}
		}
		return found != nil
	})
	return found
}

func start[P interface{ Close() error }](t *testing.T, open func(Config) (P, error), cfg Config) P {
	t.Helper()
	p, err := open(cfg)
	check(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func order(ctx context.Context, a job.Authenticator, what string) (job.User, error) {
	r := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/"}, Header: http.Header{"Order": {what}}}
	return a.Authenticate(r.WithContext(ctx))
}

func obeyed(t *testing.T, a job.Authenticator, what string) job.User {
	t.Helper()
	user, err := order(t.Context(), a, what)
	check(t, err)
	return user
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error of kind %q with %q", err, kind, text)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
