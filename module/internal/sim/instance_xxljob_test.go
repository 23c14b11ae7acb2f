package sim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/transport"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// xxlInstance is one start of an XXL-JOB executor. It runs whatever it is sent, however often.
type xxlInstance struct {
	*process
	world *world
	// resends says that it behaves as Java's does. Others drop a result that no node has taken.
	resends bool
	// stops has, by job, a signal for each attempt that is at work.
	stops map[int64][]wait.Signal
	ended map[int64]bool
}

func (w *world) startXXLInstance(number int) *xxlInstance {
	i := &xxlInstance{process: w.newProcess(fmt.Sprint("xxl-", number)), world: w, resends: number == 0, stops: map[int64][]wait.Signal{}, ended: map[int64]bool{}}
	i.Go(func() {
		for {
			i.eachNode(i.register)
			i.sleep(30 * time.Second)
		}
	})
	return i
}

func (i *xxlInstance) eachNode(try func(*host) error) (answered bool) {
	return slices.ContainsFunc(i.world.hosts, func(h *host) bool { return try(h) == nil })
}

func (i *xxlInstance) register(h *host) error {
	x := i.world.executors[xxlExecutor]
	return h.ask(i.process, "Register", nil, callLimit, func(ctx context.Context) error {
		exists, err := h.beat(ctx, x, i.name)
		if exists || err != nil {
			return err
		}
		return h.changeInstance(ctx, i.name, func(row *store.Instance) {
			row.ExecutorID, row.Kind, row.Identity, row.Address = x.id, job.InstanceXXLJob, i.name, i.name
			row.ExpiresAt = h.engine.Now() + rules.ViaXXLJob.Term().Milliseconds()
		})
	})
}

func (i *xxlInstance) run(t xxljob.Trigger) {
	stop, x := wait.NewSignal(), i.world.executors[xxlExecutor]
	i.stops[t.JobID] = append(i.stops[t.JobID], stop)
	i.Go(func() {
		result := i.world.execute(i.process, t.LogID, time.Duration(t.TimeoutSeconds)*time.Second, stop)
		i.stops[t.JobID] = without(i.stops[t.JobID], stop)
		i.ended[t.LogID] = i.resends
		if result.State == job.Cancelled { // the protocol has no word for it
			result.State = job.Failed
		}
		i.world.deliverResult(i.process, x, result, func() { i.report(x, result) })
	})
}

func (i *xxlInstance) report(x *executor, result work.Result) {
	for !i.eachNode(func(h *host) error { return h.report(i.process, x, callLimit, result) }) && i.resends {
		i.sleep(30 * time.Second)
	}
}

// xxlClient is a node's [transport.XXLClient].
type xxlClient struct{ *host }

func (c xxlClient) call(ctx context.Context, to xxljob.Target, name string, id int64, serve func(*xxlInstance)) error {
	i := c.world.xxlInstances[slices.IndexFunc(c.world.xxlInstances, func(i *xxlInstance) bool { return i.name == to.Address })]
	err := c.world.net.call(ctx, request{
		from: c.process, to: i.process, name: name, ids: []int64{id}, limit: transport.CallTimeout, beforeSending: writeHeaders(ctx),
		serve: func() error {
			serve(i)
			return nil
		},
	})
	if errors.Is(err, errNotConnected) {
		return fmt.Errorf("%w: %w", xxljob.ErrNotSent, err)
	}
	return err
}

// writeHeaders calls the hooks that net/http would, by which a node looks at its lease once more.
func writeHeaders(ctx context.Context) func() error {
	hooks := httptrace.ContextClientTrace(ctx)
	if hooks == nil {
		return nil
	}
	return func() error {
		conn := &closable{}
		hooks.GotConn(httptrace.GotConnInfo{Conn: conn})
		hooks.WroteHeaders()
		return conn.err
	}
}

type closable struct {
	net.Conn
	err error
}

func (c *closable) Close() error {
	c.err = errBroken
	return nil
}

func (c xxlClient) Run(ctx context.Context, to xxljob.Target, t xxljob.Trigger) (bool, error) {
	return to.Modern, c.call(ctx, to, "Run", t.LogID, func(i *xxlInstance) { i.run(t) })
}

func (c xxlClient) Kill(ctx context.Context, to xxljob.Target, jobID int64) error {
	return c.call(ctx, to, "Kill", jobID, func(i *xxlInstance) {
		for _, stop := range i.stops[jobID] {
			stop.Raise()
		}
	})
}

func (c xxlClient) Idle(ctx context.Context, to xxljob.Target, jobID int64) (idle bool, _ error) {
	err := c.call(ctx, to, "Idle", jobID, func(i *xxlInstance) { idle = len(i.stops[jobID]) == 0 })
	return idle && err == nil, err
}

func (c xxlClient) HasEnded(ctx context.Context, to xxljob.Target, logID, _ int64) (ended bool) {
	err := c.call(ctx, to, "HasEnded", logID, func(i *xxlInstance) { ended = i.ended[logID] })
	return ended && err == nil
}

func (c xxlClient) Beat(ctx context.Context, to xxljob.Target) error {
	return c.call(ctx, to, "Beat", 0, func(*xxlInstance) {})
}

func (c xxlClient) KeepsStateByHandler(ctx context.Context, to xxljob.Target) (bool, error) {
	return false, c.Beat(ctx, to)
}

func (c xxlClient) Log(context.Context, xxljob.Target, int64, int64, int) (xxljob.LogPage, error) {
	return xxljob.LogPage{}, errors.ErrUnsupported
}
