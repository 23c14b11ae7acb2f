// Package worker runs handlers and scripts. It is the one implementation behind in-process handlers and the Go executor.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// defaultCapacity lets one full batch of triggers be stored while another runs.
	defaultCapacity = 2 * job.MaxTriggers
	// declareWait is how long Handle waits for the scheduler's word.
	declareWait = 10 * time.Second
)

// Config describes an instance.
type Config struct {
	Executor string
	// Address is the name that people see. It defaults to the host name, the
	// process id and a random suffix.
	Address string
	Labels  map[string]string
	// Capacity is the most handlers that run at once. It defaults to 2,000.
	Capacity int
	// Languages are those whose scripts it runs. There are none by default.
	Languages []job.Language
	// DeclareOnly announces the jobs but no handlers or languages, so that the
	// instance is given no work.
	DeclareOnly bool
	// Log defaults to a logger of its own, on standard error.
	Log logrus.FieldLogger
}

// Worker is one instance of an executor. Its methods are safe for concurrent use.
type Worker struct {
	cfg      Config
	handlers sync.Map // name to job.Handler

	mu       sync.Mutex
	declared []job.Declaration
	// faults are the errors so far that Start has to return.
	faults  error
	session *session
	stopped bool
}

// New returns a worker that does nothing until Start, which also reports a bad Config.
func New(cfg Config) *Worker {
	if cfg.Address == "" {
		host, _ := os.Hostname()
		cfg.Address = fmt.Sprintf("%s:%d-%s", cmp.Or(host, "localhost"), os.Getpid(), strings.ToLower(rand.Text()[:4]))
	}
	if cfg.Log == nil {
		cfg.Log = logrus.New()
	}
	cfg.Log = cfg.Log.WithField("executor", cfg.Executor)
	cfg.Capacity = cmp.Or(cfg.Capacity, defaultCapacity)
	cfg.Labels = maps.Clone(cfg.Labels)
	cfg.Languages = slices.Clone(cfg.Languages)
	return &Worker{cfg: cfg, faults: cfg.Validate()}
}

// Validate returns what is wrong with the capacity or the languages.
func (c Config) Validate() error {
	if c.Capacity < 0 {
		return job.Invalid("Capacity", "%d is negative; leave it zero for %d", c.Capacity, defaultCapacity)
	}
	for _, language := range c.Languages {
		if _, known := interpreters[language]; !known {
			return job.Invalid("Scripts", "%q scripts cannot run here; choose from shell, python, php, node and powershell", language)
		}
	}
	return nil
}

// Handle registers a handler and the job declared with it. Before Start, Start
// returns its error too. After Start it waits for the scheduler's word and
// undoes a refused declaration. If the scheduler is away it returns
// job.ErrUnavailable, and the declaration is made once it is back.
func (w *Worker) Handle(h job.Handler, d job.Declaration) error {
	d.Definition.Handler = strings.TrimSpace(d.Definition.Handler)

	w.mu.Lock()
	s, err := w.session, w.register(d.Definition.Handler, h)
	if s == nil {
		defer w.mu.Unlock()
		if err == nil {
			w.declared = append(w.declared, d)
		}
		w.faults = errors.Join(w.faults, err)
		return err
	}
	if err != nil {
		w.mu.Unlock()
		return err
	}
	p := proposal{Declaration: d, outcome: make(chan error, 1)}
	s.propose(p)
	w.mu.Unlock()

	select {
	case err := <-p.outcome:
		return err
	case <-s.ctx.Done():
		return errStopped()
	case <-time.After(declareWait):
		return job.Errorf(job.ErrUnavailable, "the scheduler does not answer; handler %q will be announced once it does", d.Definition.Handler)
	}
}

func (w *Worker) register(name string, h job.Handler) error {
	switch {
	case w.stopped:
		return errStopped()
	case name == "":
		return job.Invalid("handler", "a handler needs a name")
	case h == nil:
		return job.Invalid("handler", "the function for handler %q is nil", name)
	}
	if _, taken := w.handlers.LoadOrStore(name, h); taken {
		return job.Errorf(job.ErrTaken, "handler %q is registered twice in executor %q; give each handler its own name", name, w.cfg.Executor)
	}
	return nil
}

func errStopped() error { return job.Errorf(job.ErrRefused, "the instance has been stopped") }

// Start returns once the worker has joined its executor, the scheduler has
// refused it, or ctx has ended; ctx has no effect after that. With nothing to
// offer it returns at once, and joins at the first Handle. A Start that fails
// leaves nothing running and may be tried again.
func (w *Worker) Start(ctx context.Context, link work.Link) error {
	s, err := w.begin(link)
	if err != nil {
		return err
	}
	select {
	case err = <-s.started:
	case <-s.ctx.Done():
		return errStopped()
	case <-ctx.Done():
		err = fmt.Errorf("join executor %q: %w", w.cfg.Executor, errors.Join(ctx.Err(), s.outage.cause()))
	}
	if err != nil {
		_ = s.stop(ctx) // the reason for not starting matters more
		w.mu.Lock()
		defer w.mu.Unlock()
		w.session, w.declared = nil, s.declarations()
	}
	return err
}

func (w *Worker) begin(link work.Link) (*session, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.faults != nil:
		return nil, w.faults
	case w.stopped:
		return nil, errStopped()
	case w.session != nil:
		return nil, job.Errorf(job.ErrRefused, "the instance has been started already")
	}
	w.session = startSession(w.cfg, link, &w.handlers, w.declared)
	return w.session, nil
}

// Stop drains the instance, lets handlers finish until ctx ends, cancels the
// rest, reports every result and leaves. The steps after the cancelling have a
// few seconds of their own. It fails only if results could not be delivered.
func (w *Worker) Stop(ctx context.Context) error {
	w.mu.Lock()
	s := w.session
	w.stopped = true
	w.mu.Unlock()
	if s == nil {
		return nil
	}
	return s.stop(ctx)
}
