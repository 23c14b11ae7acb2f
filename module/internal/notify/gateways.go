package notify

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/job"
)

const (
	registerEvery = 5 * time.Second
	gatewayLimit  = 10 * time.Second
)

// Gateways keeps the node registered.
type Gateways struct {
	all     []gateway
	keepers sync.WaitGroup
	// stop ends the registering, and abort the calls in progress.
	stop, abort context.CancelFunc
}

type gateway struct {
	*plug
	job.Gateway
}

// NewGateways returns Gateways that do nothing until Start.
func NewGateways(gateways map[string]job.Gateway, log logrus.FieldLogger) *Gateways {
	return &Gateways{stop: func() {}, abort: func() {}, all: plugIn(job.PluginGateway, gateways, log, func(p *plug, g job.Gateway) gateway { return gateway{p, g} })}
}

// Start registers the node again and again, whenever it is ready.
func (g *Gateways) Start(r job.Registration, ready func() bool) {
	var calls, running context.Context
	calls, g.abort = context.WithCancel(context.Background())
	running, g.stop = context.WithCancel(calls)
	for _, one := range g.all {
		g.keepers.Go(func() {
			// A registration is not cut short by a stop: it might arrive after the withdrawal.
			for again := true; again; again = wait.Sleep(running, registerEvery) == nil {
				if ready() {
					_ = one.call(calls, gatewayLimit, func(ctx context.Context) error { return one.Register(ctx, r) })
				}
			}
			if err := one.call(calls, gatewayLimit, func(ctx context.Context) error { return one.Withdraw(ctx, r) }); err != nil {
				one.log.WithError(err).Warn("could not withdraw this node; the gateway's health check will have to notice that it has gone")
			}
		})
	}
}

// Stop withdraws the node. It takes at most half the time that ctx has left, so that handlers have the rest, and a second at least.
func (g *Gateways) Stop(ctx context.Context) {
	limit := 2 * gatewayLimit
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	if ctx.Err() != nil {
		limit = 0
	}
	g.stop()
	defer g.abort()
	defer time.AfterFunc(max(limit, time.Second), g.abort).Stop()
	g.keepers.Wait()
}
