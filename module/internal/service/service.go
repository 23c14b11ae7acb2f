// Package service is what a node's use cases share: the engine, its start and stop, and the translation
// of failures into the errors that callers know. The use cases are in access, catalog, runs and instances.
package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/group"
	"github.com/belfryhq/belfry/module/internal/notify"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/runlog"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// Base is one node's engine, with the settings that use cases of several subjects need.
type Base struct {
	Engine *engine.Engine
	Logs   *runlog.Logs
	Alerts *notify.Alerts
	// Scripts says that script jobs are switched on.
	Scripts bool

	refreshes *group.Queue[struct{}]
	running   atomic.Bool
	// loggedAt maps the message of a failure to when it was last logged.
	loggedAt sync.Map
}

// Start starts the engine, which does not fire yet, and each subject's background work. Only then
// does it accept calls. If it fails, nothing has started.
func (s *Base) Start(ctx context.Context, subjects ...func()) error {
	if err := s.CheckKey(ctx); err != nil {
		return err
	}
	if err := s.Engine.Start(ctx); err != nil {
		return err
	}
	s.Engine.Upkeep()
	s.refreshes = group.New(10_000, func(ctx context.Context, _ []struct{}) error { return s.Engine.Refresh(ctx) })
	s.Logs.Start()
	s.Alerts.Start()
	s.Engine.Loop(s.refreshes.Run)
	s.Engine.Every("check the database user's rights", 2*time.Second, nil, new(dbRightsWatch{Engine: s.Engine}).step)
	s.Engine.Every("watch the channels", time.Second, nil, s.Alerts.WatchChannels())
	for _, start := range subjects {
		start()
	}
	s.running.Store(true)
	return nil
}

// Stop stops the engine, and refuses everything from then on.
func (s *Base) Stop(ctx context.Context) error {
	defer s.running.Store(false)
	s.Logs.Flush(ctx)
	return s.Engine.Stop(ctx)
}

// Running reports whether the service has started and not stopped.
func (s *Base) Running() bool { return s.running.Load() }

// CheckKey fails unless this node can read the stored secrets.
func (s *Base) CheckKey(ctx context.Context) error {
	fingerprint, err := store.Get(ctx, s.Engine.Store, func(db *store.Conn) (int64, error) { return db.Count(store.SecretKey) })
	if err != nil {
		return err
	}
	return s.CheckFingerprint(fingerprint)
}

// CheckFingerprint is CheckKey for a stored fingerprint that has been read already.
func (s *Base) CheckFingerprint(stored int64) error {
	switch {
	case stored == 0 || stored == s.Engine.Box.Fingerprint():
		return nil
	case s.Engine.Box == nil:
		return job.Errorf(job.ErrRefused, "the database holds encrypted secrets, and this node has no secret key; "+
			"set BELFRY_SECRET_KEY or Config.SecretKey to the key that the other nodes have")
	}
	return job.Errorf(job.ErrRefused, "this node's secret key is not the one that the database's secrets are encrypted with; "+
		"give every node the same BELFRY_SECRET_KEY or Config.SecretKey")
}

// RefreshFleet brings the fleet up to date with everything committed before the call. Callers share one reading.
func (s *Base) RefreshFleet(ctx context.Context) error { return s.refreshes.Do(ctx, struct{}{}) }

// FindInFleet looks something up in this node's copy of the fleet, and reloads that if it is not there.
func FindInFleet[T comparable](ctx context.Context, s *Base, find func(*engine.Fleet) T) (T, error) {
	var none T
	if found := find(s.Engine.Fleet()); found != none {
		return found, nil
	}
	err := s.RefreshFleet(ctx)
	return find(s.Engine.Fleet()), err
}

// Read runs queries outside a transaction.
func (s *Base) Read(ctx context.Context, fn func(*store.Conn) error) error {
	return s.Engine.Store.Read(ctx, fn)
}

// ErrNotRunning is the answer before Start and after Stop.
func ErrNotRunning() error { return job.Errorf(job.ErrUnavailable, "the scheduler is not running") }

// Serve runs a use case, and gives its failure one of the kinds that callers know.
func (s *Base) Serve(ctx context.Context, useCase func() error) error {
	if !s.Running() {
		return ErrNotRunning()
	}
	err := useCase()
	_, known := errors.AsType[*job.Error](err)
	switch {
	case err == nil || known:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, group.ErrClosed) || errors.Is(err, context.Canceled):
		return ErrNotRunning()
	}
	s.LogFailure(err, "a call to belfry failed")
	return job.Errorf(job.ErrUnavailable, "the scheduler's database failed; the scheduler's log says how")
}

// LogFailure logs a message once in ten seconds, as an outage fails every call.
func (s *Base) LogFailure(err error, message string) {
	now := time.Now().Unix() / 10
	last, _ := s.loggedAt.Swap(message, now)
	if last != now {
		s.Engine.Log.WithError(err).Error(message)
	}
}

// TokenHash returns the form in which an executor's token is stored and compared.
func (s *Base) TokenHash(token string) string { return s.Engine.Box.Sign("executor token", token) }

// Time converts a stored time, in which zero means none.
func Time(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}

// Millis is the inverse of Time, rounded up. The epoch and earlier times become 1, since zero means none.
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(1, t.Add(time.Millisecond-1).UnixMilli())
}

// JSON encodes one of our own types, which cannot fail.
func JSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// Decode reads stored JSON that is about to be changed. It refuses unknown fields, which saving would erase.
func Decode[T any](what, spec string) (value T, _ error) {
	if err := rules.DecodeWhole(cmp.Or(spec, "{}"), &value); err != nil {
		return value, job.Errorf(job.ErrUnavailable, "this node cannot read %s: %v", what, err)
	}
	return value, nil
}
