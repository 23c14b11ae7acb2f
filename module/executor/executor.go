// Package executor runs job handlers in a service other than the scheduler's.
// The service connects out to any of the scheduler's nodes, and opens no port.
// Its handlers are the same [job.Handler] functions that run in process.
package executor

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
	_ "time/tzdata" // handlers see times in their schedule's zone, also in an image without zone files

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/internal/dialling"
	"github.com/belfryhq/belfry/module/internal/remote"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/worker"
	"github.com/belfryhq/belfry/module/job"
)

// defaultDrainTimeout leaves time to report within the 30 seconds that Kubernetes allows.
const defaultDrainTimeout = 20 * time.Second

// Config says where the scheduler is and what this instance offers. URLs, Name and Token are required.
type Config struct {
	// URLs are the scheduler's nodes or their load balancer, with any prefix, as
	// in "https://shop.example/jobs".
	URLs []string
	// Name is the executor that this process is an instance of.
	Name string
	// Token is that executor's token.
	Token string
	// Address is the instance's name, which people see and routing sorts by;
	// nothing connects to it. It defaults to the host name, the process id and a
	// random suffix.
	Address string
	// Labels let jobs ask for this instance.
	Labels map[string]string
	// Capacity is the most handlers that run at once. It defaults to 2,000.
	Capacity int
	// Scripts are the languages whose script jobs it runs. There are none by
	// default, since whoever may edit a script then runs code as this process.
	Scripts []job.Language
	// Logger hears of outages. It defaults to a logger of Belfry's own, on standard error.
	Logger logrus.FieldLogger
	// HTTPClient makes the calls. Its Timeout is ignored, and redirects are never followed.
	HTTPClient *http.Client
	// DrainTimeout is how long handlers may go on once Run's context has ended.
	// It defaults to 20 seconds.
	DrainTimeout time.Duration
}

// Executor is one instance of an executor. Its methods are safe for concurrent use.
type Executor struct {
	worker       *worker.Worker
	link         work.Link
	drainTimeout time.Duration
	// transport stays unused if the host gave a client.
	transport *http.Transport
	ran       atomic.Bool
}

// New checks the configuration. It connects to nothing until Run.
func New(cfg Config) (*Executor, error) {
	instance := worker.Config{
		Executor:  strings.TrimSpace(cfg.Name),
		Address:   cfg.Address,
		Labels:    cfg.Labels,
		Capacity:  cfg.Capacity,
		Languages: cfg.Scripts,
		Log:       cfg.Logger,
	}
	urls, badURL := dialling.URLs(cfg.URLs)
	token, badToken := dialling.Token(cfg.Token)
	if err := cmp.Or(badURL, badToken, cfg.validate(), instance.Validate()); err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		IdleConnTimeout:     time.Minute,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 4,
		// All calls share an HTTP/2 connection, so a dead one has to be noticed.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 2 * work.BeatEvery, PingTimeout: work.BeatEvery},
	}
	return &Executor{
		worker:       worker.New(instance),
		link:         remote.Dial(urls, token, *cmp.Or(cfg.HTTPClient, &http.Client{Transport: transport})),
		drainTimeout: cmp.Or(cfg.DrainTimeout, defaultDrainTimeout),
		transport:    transport,
	}, nil
}

func (c Config) validate() error {
	switch {
	case strings.TrimSpace(c.Name) == "":
		return job.Invalid("Name", "give the name of the executor that this process belongs to")
	case strings.TrimSpace(c.Token) == "":
		return job.Invalid("Token", "give the token of executor %q", c.Name)
	case c.DrainTimeout < 0:
		return job.Invalid("DrainTimeout", "%s is negative; leave it zero for %s", c.DrainTimeout, defaultDrainTimeout)
	}
	return nil
}

// Handle registers a handler and, unless [job.HandlerOnly] is among the options,
// declares a job of the same name that runs it. Before Run, Run returns its
// error too. After that it waits for the scheduler's word; if that is away it
// returns [job.ErrUnavailable], and the handler is announced once it is back.
func (e *Executor) Handle(name string, handler job.Handler, options ...job.Option) error {
	return e.worker.Handle(handler, job.Declare(name, options...))
}

// Run works until ctx ends, and waits for the scheduler whenever that is away.
// Then it takes no more work, gives handlers DrainTimeout to finish, reports
// their results and returns. It fails if the scheduler refuses the instance at
// the start, or if results could not be delivered at the end. It runs only once.
func (e *Executor) Run(ctx context.Context) error {
	if e.ran.Swap(true) {
		return job.Errorf(job.ErrRefused, "an Executor runs only once; make another with New")
	}
	defer e.transport.CloseIdleConnections()
	err := e.worker.Start(ctx, e.link)
	switch {
	case err == nil:
		<-ctx.Done()
	case errors.Is(err, ctx.Err()):
		err = nil // being stopped while waiting for the scheduler is no failure
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.drainTimeout)
	defer cancel()
	return cmp.Or(err, e.worker.Stop(draining))
}
