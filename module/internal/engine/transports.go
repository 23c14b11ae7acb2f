package engine

import (
	"context"
	"errors"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/transport"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/xxljob"
)

func (e *Engine) newTransports() map[rules.Via]transport.Transport {
	return map[rules.Via]transport.Transport{
		rules.ViaStream: transport.NewStream(e),
		rules.ViaXXLJob: transport.NewXXLJob(e.sending, e, e.XXL),
		rules.ViaHTTP:   transport.NewHTTP(e.sending, e, e.HTTP),
	}
}

func (e *Engine) forget(after transport.Disruption) {
	for _, t := range e.transports {
		t.Forget(after)
	}
}

// Attach passes an instance's orders to receive, as work.Link describes.
func (e *Engine) Attach(ctx context.Context, i *Instance, held []int64, receive func(work.Orders) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer wait.AfterFunc(e.sending, cancel)()
	attached := func() {
		e.wakeUps.roomIn(i.ExecutorID, e.Now())
		e.watchNow.Raise()
	}
	return transport.Attach(ctx, i.endpoint, held, attached, receive)
}

// ReadLog returns a page of a log that has stayed on its instance. The token goes only to an address that still belongs to the executor.
func (e *Engine) ReadLog(ctx context.Context, executorID int64, attempt rules.Attempt, line int) (xxljob.LogPage, error) {
	from := e.EndpointAt(executorID, attempt.Address)
	if from == nil || from.Gone {
		return xxljob.LogPage{}, errors.New("the instance has gone")
	}
	return e.transports[attempt.Via].ReadLog(ctx, from, attempt, line)
}

// Stopping implements transport.Node.
func (e *Engine) Stopping() bool { return e.stopping.Load() }

// NoteLog implements transport.Node.
func (e *Engine) NoteLog(log rules.RemoteLog) { e.CollectLog(log) }

// Endpoints implements transport.Node.
func (e *Engine) Endpoints(via rules.Via) (endpoints []*transport.Endpoint) {
	for _, i := range e.Fleet().inOrder {
		if i.endpoint.Via == via {
			endpoints = append(endpoints, i.endpoint)
		}
	}
	return endpoints
}

// Endpoint implements transport.Node.
func (e *Engine) Endpoint(instanceID int64) *transport.Endpoint {
	i := e.Fleet().Instance(instanceID)
	if i == nil {
		return nil
	}
	return i.endpoint
}

// EndpointAt implements transport.Node.
func (e *Engine) EndpointAt(executorID int64, address string) *transport.Endpoint {
	x := e.Fleet().Executor(executorID)
	if x == nil {
		return nil
	}
	i := x.Instance(rules.AddressIdentity(address))
	if i == nil {
		return &transport.Endpoint{Target: x.target(address, &store.Instance{}), Gone: true}
	}
	return i.endpoint
}

// NoteStateByHandler implements transport.Node.
func (e *Engine) NoteStateByHandler(ctx context.Context, instance xxljob.Target) error {
	x := e.Fleet().Named(canonical.Key(instance.AppName))
	if x == nil {
		return nil
	}
	err := e.tx(ctx, func(c Conn) error { return c.MarkStateByHandler(x.ID, rules.AddressIdentity(instance.Address)) })
	if err != nil {
		return err
	}
	return e.Refresh(ctx)
}
