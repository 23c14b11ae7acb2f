package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

var errNotServing = errors.New("the scheduler is not running")

// host is one start of a process with a real node. Its methods stand in for the use cases around the engine, which need SQL.
type host struct {
	*process
	world  *world
	number int
	engine *engine.Engine
	pool   *pool
	// instance has the host's own handlers.
	instance  *streamInstance
	serving   bool
	startedAt time.Duration
	// stopping says that it has begun an orderly stop, and so reports no problems.
	stopping bool
	// older says that it is of a version which does not know all settings.
	older bool
	// committing has a signal for the world whenever the node is about to commit a batch.
	committing wait.Signal
	// attachments counts the streams that each instance has open to it.
	attachments map[string]int
}

func (w *world) startHost(number int) *host {
	h := &host{process: w.newProcess(fmt.Sprint("node-", number)), world: w, number: number, committing: wait.NewSignal(), attachments: map[string]int{}}
	h.pool = &pool{db: w.db, host: h}
	h.Go(func() {
		for !h.serving {
			h.start()
		}
		h.startedAt = h.now
		h.instance = w.startInProcess(h)
		h.engine.Fire()
	})
	return h
}

func (h *host) start() {
	h.engine = engine.New(engine.Config{
		Settings: &rules.Settings{Zone: time.UTC, TakesReports: true}, Name: h.name, AuditAge: 24 * time.Hour,
		Log: h.world.newLog(h.process), XXL: xxlClient{h}, HTTP: httpCaller{h},
		Simulation: &engine.Simulation{Database: h.pool, Scheduler: &engineScheduler{host: h}, Random: h.random.Int64},
	})
	h.engine.Plugins = func() string { return "" }
	h.engine.CollectLog = func(rules.RemoteLog) {}
	err := h.engine.Start(h.ctx)
	h.serving = err == nil
	if err != nil {
		h.world.note(h.process, "cannot start: %v", err)
		h.sleep(time.Second)
	}
}

// stop ends the node in order, as the module's Stop does. It is called by a task of the world.
func (h *host) stop(limit time.Duration) {
	stopped := wait.NewSignal()
	h.Go(func() {
		defer h.world.raise(stopped)
		if h.instance == nil { // it has not started
			return
		}
		ctx, cancel := context.WithTimeout(h.ctx, limit)
		defer cancel()
		h.stopping = true
		h.engine.Quiesce()
		h.instance.stop(ctx)
		err := h.engine.Stop(ctx)
		h.serving = false
		h.world.note(h.process, "has stopped: error %v", err)
	})
	if !wait.For(h.world.ctx, stopped, limit+time.Minute) {
		h.world.accuse(disturbedHost, nil, "%s does not stop", h.name)
	}
}

// ask has the node serve a call that ends after limit.
func (h *host) ask(from *process, name string, ids []int64, limit time.Duration, useCase func(context.Context) error) error {
	deadline := time.Now().Add(limit)
	return h.world.net.call(from.ctx, request{from: from, to: h.process, name: name, ids: ids, limit: limit, serve: func() error {
		if !h.serving {
			return errNotServing
		}
		ctx, cancel := context.WithDeadline(h.ctx, deadline)
		defer cancel()
		return useCase(ctx)
	}})
}

// changeInstance stores what change makes of an instance's row, which has no id if there is none. A row that stays empty is not stored.
func (h *host) changeInstance(ctx context.Context, identity string, change func(*store.Instance)) error {
	save := func(c *conn) error {
		if err := c.Bump(store.Fleet, 1); err != nil {
			return err
		}
		newID, err := c.TakeIDs(otherIDs, 1)
		if err != nil {
			return err
		}
		return c.do("SaveInstance "+identity, func() {
			row := c.db.instanceNamed(identity)
			change(&row)
			if row.ID == 0 {
				row.ID = newID
			}
			if row.Identity != "" {
				c.db.instances.put(row.ID, row)
			}
		})
	}
	for {
		err := h.pool.transact(ctx, save)
		if err == nil {
			return h.engine.Refresh(ctx)
		}
		if !store.Retryable(err) && !store.IsLockTimeout(err) {
			return err
		}
	}
}

func (db *database) instanceNamed(identity string) store.Instance {
	for _, row := range db.instances.rows {
		if row.Identity == identity {
			return *row
		}
	}
	return store.Instance{}
}

// attach joins an instance to its executor, and passes its orders on.
func (h *host) attach(ctx context.Context, i *streamInstance, held []int64, receive func(work.Orders) error) error {
	joining := i.row
	joining.NodeID = h.engine.Lease()
	if !h.serving || joining.NodeID == 0 {
		return errNotServing
	}
	h.attachments[joining.Identity]++
	defer h.detach(joining)
	err := h.changeInstance(ctx, joining.Identity, func(row *store.Instance) {
		joining.ID, joining.Stopping, joining.ExpiresAt = row.ID, row.Stopping, rules.Never
		if joining.Kind == job.InstanceGo {
			joining.ExpiresAt = h.engine.Now() + rules.ViaStream.Term().Milliseconds()
		}
		if !row.Gone {
			*row = joining
		}
	})
	instance := h.engine.Fleet().Executor(joining.ExecutorID).Instance(joining.Identity)
	if err != nil || instance == nil {
		return errors.Join(err, errNotServing)
	}
	h.world.instanceProcesses[instance.ID] = i.process
	return h.engine.Attach(ctx, instance, held, receive)
}

func (h *host) detach(i store.Instance) {
	h.attachments[i.Identity]--
	if i.Kind != job.InstanceGo || !h.serving || h.dead {
		return
	}
	ctx, cancel := context.WithTimeout(h.ctx, 2*time.Second)
	defer cancel()
	_ = h.changeInstance(ctx, i.Identity, func(row *store.Instance) { // if it fails, the instance expires
		if row.NodeID == h.engine.Lease() && h.attachments[i.Identity] == 0 {
			row.NodeID = 0
		}
	})
}

// beat reports whether the instance still exists.
func (h *host) beat(ctx context.Context, x *executor, identity string) (bool, error) {
	find := func() *engine.Instance { return h.engine.Fleet().Executor(x.id).Instance(identity) }
	if find() == nil {
		if err := h.engine.Refresh(ctx); err != nil || find() == nil {
			return false, err
		}
	}
	return h.engine.Beat(ctx, find())
}

// report sends the node results, and has its answer checked.
func (h *host) report(from *process, x *executor, limit time.Duration, results ...work.Result) error {
	ids := make([]int64, len(results))
	for n, result := range results {
		ids[n] = result.AttemptID
	}
	return h.ask(from, "Report", ids, limit, func(ctx context.Context) (err error) {
		if x.via == rules.ViaXXLJob { // these are stored even after the instance has hung up
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(h.ctx, 30*time.Second)
			defer cancel()
		}
		askedAt := h.now
		h.world.noteReported(h, ids)
		_, err = h.engine.Settle(ctx, engine.Witness{Via: x.via, ExecutorIDs: []int64{x.id}}, results)
		if err == nil {
			h.world.checkResultsAreStored(ids, askedAt)
		}
		return err
	})
}
