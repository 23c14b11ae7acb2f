// Package service holds the use cases. It is the only place that validates and
// authorizes: Go methods, RPC, the command line and the executors' protocols are thin faces of it.
package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/group"
	"github.com/belfryhq/belfry/module/internal/outlet"
	"github.com/belfryhq/belfry/module/internal/password"
	"github.com/belfryhq/belfry/module/internal/runlog"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// Config is what the service needs beside the engine.
type Config struct {
	AdminToken     string
	Auth           []job.Authenticator
	LocalAccounts  bool
	LoginLifetime  time.Duration
	TrustedProxies []netip.Prefix
	// At most one of Access and Authorizer is set.
	Access     job.Access
	Authorizer job.Authorizer
	Scripts    bool
	// XXLToken is given to the executors that XXL-JOB's admin endpoints make.
	XXLToken  string
	LogBudget int64
	Sinks     *outlet.Sinks
	Alerts    *outlet.Alerts
}

// Service is one node's use cases. Callers reach it through As, Link, Centre and ReportHTTP.
type Service struct {
	Config
	engine *engine.Engine
	logs   *runlog.Logs

	refreshes     *group.Queue[struct{}]
	registrations *group.Queue[*registration]
	attachments   attachments

	fixed         job.Policy
	policy        atomic.Pointer[policy]
	policyReloads *group.Queue[struct{}]
	hasher        password.Hasher

	open atomic.Bool
	// loggedAt maps the message of a failure to when it was last logged.
	loggedAt sync.Map
}

// New returns a service that refuses everything until Start.
func New(e *engine.Engine, cfg Config) (*Service, error) {
	fixed, err := fixedPolicy(cfg.Access)
	if err != nil {
		return nil, err
	}
	s := &Service{Config: cfg, engine: e, logs: runlog.New(e, cfg.Sinks, cfg.LogBudget), fixed: fixed, hasher: password.NewHasher()}
	s.policy.Store(&policy{})
	s.policyReloads = group.New(10_000, func(ctx context.Context, _ []struct{}) error { return s.reloadPolicy(ctx) })
	s.refreshes = group.New(10_000, func(ctx context.Context, _ []struct{}) error { return e.Refresh(ctx) })
	s.registrations = group.New(500, s.storeRegistrations)
	s.attachments.open = map[work.Identity]int{}
	return s, nil
}

// Start starts the engine, which does not fire yet. If it fails, nothing has started.
func (s *Service) Start(ctx context.Context) error {
	if err := s.CheckKey(ctx); err != nil {
		return err
	}
	if err := s.engine.Start(ctx); err != nil {
		return err
	}
	s.logs.Start()
	s.Alerts.Start()
	s.engine.Loop(s.refreshes.Run)
	s.engine.Loop(s.registrations.Run)
	s.engine.Loop(s.policyReloads.Run)
	s.engine.Every("follow the jobs declared in code", time.Second, s.engine.FleetChanged, new(codeWatch{Service: s}).step)
	s.engine.Every("check the database user's rights", 2*time.Second, nil, new(rightsWatch{Engine: s.engine}).step)
	s.engine.Every("read the roles", time.Second, nil, s.watchRoles)
	s.engine.Every("keep ended access ended", time.Second, nil, new(revocationWatch{Service: s, rotated: map[int64]store.Executor{}}).step)
	s.engine.Every("watch the channels", time.Second, nil, s.Alerts.WatchChannels())
	s.open.Store(true)
	return nil
}

// Stop stops the engine, and refuses everything from then on.
func (s *Service) Stop(ctx context.Context) error {
	defer s.open.Store(false)
	s.logs.Flush(ctx)
	return s.engine.Stop(ctx)
}

// Running reports whether the service has started and not stopped.
func (s *Service) Running() bool { return s.open.Load() }

// CheckKey fails unless this node can read the stored secrets.
func (s *Service) CheckKey(ctx context.Context) error {
	fingerprint, err := store.Get(ctx, s.engine.Store, func(db *store.Conn) (int64, error) { return db.Count(store.SecretKey) })
	if err != nil {
		return err
	}
	return s.checkFingerprint(fingerprint)
}

func (s *Service) checkFingerprint(stored int64) error {
	switch {
	case stored == 0 || stored == s.engine.Box.Fingerprint():
		return nil
	case s.engine.Box == nil:
		return job.Errorf(job.ErrRefused, "the database holds encrypted secrets, and this node has no secret key; "+
			"set BELFRY_SECRET_KEY or Config.SecretKey to the key that the other nodes have")
	}
	return job.Errorf(job.ErrRefused, "this node's secret key is not the one that the database's secrets are encrypted with; "+
		"give every node the same BELFRY_SECRET_KEY or Config.SecretKey")
}

// refresh brings the fleet up to date with everything committed before the call. Callers share one reading.
func (s *Service) refresh(ctx context.Context) error { return s.refreshes.Do(ctx, struct{}{}) }

// find looks something up in the fleet, and looks again in a fresh picture if it is not there.
func find[T comparable](ctx context.Context, s *Service, in func(*engine.Fleet) T) (found T, err error) {
	var none T
	found = in(s.engine.Fleet())
	if found != none {
		return found, nil
	}
	err = s.refresh(ctx)
	return in(s.engine.Fleet()), err
}

func (s *Service) read(ctx context.Context, fn func(*store.Conn) error) error {
	return s.engine.Store.Read(ctx, fn)
}

func errNotRunning() error { return job.Errorf(job.ErrUnavailable, "the scheduler is not running") }

// serve runs a use case, and gives its failure one of the kinds that callers know.
func (s *Service) serve(ctx context.Context, useCase func() error) error {
	if !s.open.Load() {
		return errNotRunning()
	}
	err := useCase()
	_, told := errors.AsType[*job.Error](err)
	switch {
	case err == nil || told:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, group.ErrClosed) || errors.Is(err, context.Canceled):
		return errNotRunning()
	}
	s.logFailure(err, "a call to belfry failed")
	return job.Errorf(job.ErrUnavailable, "the scheduler's database failed; the scheduler's log says how")
}

// logFailure logs a message once in ten seconds, as an outage fails every call.
func (s *Service) logFailure(err error, message string) {
	now := time.Now().Unix() / 10
	last, _ := s.loggedAt.Swap(message, now)
	if last != now {
		s.engine.Log.WithError(err).Error(message)
	}
}

func instant(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}

// readWhole decodes what is about to be changed. A part that this node does not know would be erased.
func readWhole[T any](what, spec string) (value T, _ error) {
	if err := engine.DecodeWhole(cmp.Or(spec, "{}"), &value); err != nil {
		return value, job.Errorf(job.ErrUnavailable, "this node cannot read %s: %v", what, err)
	}
	return value, nil
}

// messageOf is empty for nil.
func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// encode is for our own types, which always have a JSON form.
func encode[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
