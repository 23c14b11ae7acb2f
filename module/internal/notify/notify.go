// Package notify is what a node tells the outside through plugins: events to
// sinks, its address to gateways, and alerts to channels. Each plugin is called
// from a goroutine of its own, so none can delay a firing or another plugin.
package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// plug is one plugin, and how its latest call went.
type plug struct {
	kind job.PluginKind
	name string
	log  logrus.FieldLogger
	// process is nil for one that is linked in.
	process job.Supervised
	problem atomic.Pointer[string]
	dropped atomic.Int64
	// turn is held until a call returns, even after it has been given up on.
	turn chan struct{}
}

// plugIn returns a value for each plugin, in the order of their names.
func plugIn[P, T any](kind job.PluginKind, plugins map[string]P, log logrus.FieldLogger, wrap func(*plug, P) T) (all []T) {
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		p := &plug{kind: kind, name: name, log: log.WithField(string(kind), name), turn: make(chan struct{}, 1)}
		p.process, _ = any(plugins[name]).(job.Supervised)
		all = append(all, wrap(p, plugins[name]))
	}
	return all
}

// call gives fn a deadline, does not wait beyond it, and contains a panic. It logs when calls begin to fail and when they work again.
func (p *plug) call(ctx context.Context, limit time.Duration, fn func(context.Context) error) error {
	limited, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %s", limit))
	defer cancel()
	var err error
	select {
	case p.turn <- struct{}{}:
		err = p.await(limited, fn)
	case <-limited.Done():
		err = context.Cause(limited)
	}
	switch {
	case err == nil && p.problem.Swap(nil) != nil:
		p.log.Infof("the %s works again", p.kind)
	case err != nil && ctx.Err() == nil && p.problem.Swap(new(work.Clip(err.Error(), 500))) == nil:
		p.log.WithError(err).Warnf("the %s fails, and will be tried again", p.kind)
	}
	return err
}

func (p *plug) await(ctx context.Context, fn func(context.Context) error) error {
	result := make(chan error, 1)
	go func() {
		err := errors.New("it called runtime.Goexit")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
			<-p.turn
			result <- err
		}()
		err = fn(ctx)
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	select { // one that heeds its context is not left running
	case err := <-result:
		return err
	case <-time.After(100 * time.Millisecond):
		return context.Cause(ctx)
	}
}

func (p *plug) health() (info job.PluginInfo) {
	if p.process != nil {
		info = p.process.Health()
	}
	return job.PluginInfo{
		Kind: p.kind, Name: p.name, Restarts: info.Restarts, Dropped: p.dropped.Load(),
		Problem: cmp.Or(work.Clip(info.Problem, 500), *cmp.Or(p.problem.Load(), new(""))),
	}
}

// Health returns how each plugin does.
func Health(auth []job.Authenticator, sinks *Sinks, gateways *Gateways, alerts *Alerts) (all []job.PluginInfo) {
	for _, authenticator := range auth {
		if process, ok := authenticator.(job.Supervised); ok {
			info := process.Health()
			all = append(all, job.PluginInfo{Kind: job.PluginAuthenticator, Name: info.Name, Problem: work.Clip(info.Problem, 500), Restarts: info.Restarts})
		}
	}
	for _, s := range sinks.all {
		all = append(all, s.health())
	}
	for _, g := range gateways.all {
		all = append(all, g.health())
	}
	for _, c := range alerts.channels {
		all = append(all, c.health())
	}
	return all
}

// doubling returns waits that begin at first and double up to last.
func doubling(first, last time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: last, Multiplier: 2}
}
