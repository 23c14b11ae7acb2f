// Package engine is one node of the scheduler. Whatever happens to a job (a due time, a trigger,
// a result, a timer, an edit) happens in a batch: one transaction that locks some jobs, has
// package rules decide what follows, and writes that. Attempts are delivered only after the commit.
package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/group"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/secret"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/transport"
	"github.com/belfryhq/belfry/module/job"
)

// itemsPerBatch is how many triggers, results or heartbeats share a commit.
const itemsPerBatch = job.MaxTriggers

// Config is what an engine needs. The module has filled in the defaults.
type Config struct {
	*rules.Settings
	Store *store.Store
	Log   logrus.FieldLogger
	Box   *secret.Box
	XXL   transport.XXLClient
	HTTP  transport.HTTPCaller
	// Name is the node's name for people.
	Name    string
	APIOnly bool
	// PublicURL is where the targets of HTTP jobs can report.
	PublicURL string
	// AuditAge is how long audit entries are kept.
	AuditAge time.Duration
	// Alerting says that the node has a channel.
	Alerting bool
	// Simulation is nil outside package sim.
	Simulation *Simulation
}

// Simulation takes the place of all that could make two runs of a node differ. The node then has no Store, and gets no Upkeep.
type Simulation struct {
	Database  Database
	Scheduler wait.Scheduler
	// Random returns a number that is not negative.
	Random func() int64
}

// Engine is one node.
type Engine struct {
	Config
	// Observers and Plugins are set before Start. Plugins returns what the node's row says of them.
	Observers []Observer
	Plugins   func() string
	// CollectLog is told of each attempt that has ended and left its log on its instance,
	// and now and then of one that is still running there. It must not block.
	CollectLog func(rules.RemoteLog)

	db     Database
	random func() int64

	clock    clock
	lease    lease
	ids      idBlock
	plans    *planCache
	rowCache rowCache
	history  history
	// repeatsLeft has the jobs in which what a rollback has undone could not be ended yet.
	repeatsLeft atomic.Pointer[map[int64]bool]
	// tablesAreNew says that the node holds until the operator has said what became of the old tables.
	tablesAreNew atomic.Bool
	// Triggers and reports each have a queue, so that two commits can be under way.
	triggers   *group.Queue[*Trigger]
	reports    *group.Queue[*report]
	beats      *group.Queue[*beat]
	outbox     outbox
	transports map[rules.Via]transport.Transport
	wakeUps    wakeUps
	inbox      inbox
	contended  contended
	nudger     nudger
	failures   failures
	tallies    tallies

	fleet    atomic.Pointer[Fleet]
	fleetMu  wait.Mutex
	nodes    atomic.Pointer[roster]
	lastPoll atomic.Pointer[poll]
	// FleetChanged has a signal after executors or instances have changed.
	FleetChanged         wait.Signal
	watchNow, helpWanted wait.Signal
	bookmark             atomic.Pointer[bookmark]

	firing, stopping atomic.Bool
	// metUnreadableAt is when the node last could not read a job.
	metUnreadableAt atomic.Int64
	// toRetry has jobs that are set aside and due for another try.
	toRetry  atomic.Pointer[[]int64]
	retryNow wait.Signal
	// firedAt is when the node last claimed a job, or began to fire.
	firedAt atomic.Int64
	// sending ends the calls to instances and HTTP targets; running ends the loops.
	sending, running       context.Context
	stopSending, stopLoops context.CancelFunc
	deliveries, loops      counter
}

// New returns an engine that does nothing until Start.
func New(cfg Config) *Engine {
	e := &Engine{Config: cfg, db: sqlDatabase{cfg.Store}, random: rand.Int64, plans: newPlanCache()}
	e.Observers = []Observer{e.tallies.observe}
	base := context.Background()
	if cfg.Simulation != nil {
		e.Observers = nil
		e.db = cfg.Simulation.Database
		e.random = cfg.Simulation.Random
		base = wait.Under(base, cfg.Simulation.Scheduler)
	}
	for _, s := range []*wait.Signal{
		&e.FleetChanged, &e.watchNow, &e.helpWanted, &e.retryNow, &e.inbox.changed, &e.outbox.filled, &e.nudger.filled, &e.nudger.heard, &e.wakeUps.signal,
	} {
		*s = wait.NewSignal()
	}
	e.ids.refill = wait.NewMutex()
	e.fleetMu = wait.NewMutex()
	e.outbox.resting = map[rules.AttemptEvent]bool{}
	e.tallies.rows = map[tallyKey]*tally{}
	e.sending, e.stopSending = context.WithCancel(base)
	e.running, e.stopLoops = context.WithCancel(base)
	e.rowCache.chains = map[int64]chain{}
	e.rowCache.rows = map[int64]cachedRow{}
	e.triggers = group.New(itemsPerBatch, e.triggerStorer())
	e.triggers.Bytes = (*Trigger).bytes
	e.reports = group.New(itemsPerBatch, e.storeReports)
	e.reports.Bytes = func(r *report) int { return len(r.Result.Text) }
	e.reports.Gap = busyGap
	e.beats = group.New(itemsPerBatch, e.storeBeats)
	e.transports = e.newTransports()
	e.failures.failing = map[stepKey]*failure{}
	e.failures.reported = map[string]*standing{}
	e.fleet.Store(&Fleet{})
	e.nodes.Store(&roster{})
	e.lastPoll.Store(&poll{Poll: store.Poll{WakeAt: rules.Never, ExpiresAt: rules.Never}})
	return e
}

// Start joins the cluster, and takes triggers and results. It fires nothing until Fire.
func (e *Engine) Start(ctx context.Context) error {
	e.submit(ctx)
	if err := e.meetDatabase(ctx); err != nil {
		return err
	}
	if err := e.join(ctx); err != nil {
		return err
	}
	e.Loop(e.triggers.Run)
	e.Loop(e.reports.Run)
	e.Loop(e.beats.Run)
	e.Loop(e.emptyOutbox)
	e.Loop(e.readInbox)
	e.Every("nudge other nodes", watchEvery, e.nudger.filled, e.sendNudges)
	e.Every(stepRenew, renewEvery, nil, e.renew)
	e.Every("look for overdue work", pollEvery, nil, new(overdueWatch{Engine: e}).step)
	e.Loop(e.keepPolling)
	e.Loop(e.listen)
	e.Every("check the database", pollEvery, nil, e.checkDatabase)
	e.Every("end runs that had started before a rollback", time.Second, nil, e.dropLateRepeats)
	e.Every(StepWatch, watchEvery, e.watchNow, e.watch)
	e.Every("forget unused plans", plansKept, nil, e.plans.age)
	e.Every("forget old rows", purgeEvery, nil, e.forgetRows)
	return nil
}

// Upkeep starts the work on history, on which firing does not depend.
func (e *Engine) Upkeep() {
	e.Every("store the tallies", talliesEvery, nil, e.writeTallies)
	e.Loop(e.convertOldRows)
	control := e.clock.control.Load()
	if control == nil || !control.Exact {
		e.Loop(e.purgeHistory)
	}
}

// Fire starts firing, unless the node only serves the API.
func (e *Engine) Fire() {
	if !e.APIOnly {
		e.firedAt.Store(e.Now())
		e.firing.Store(true)
		e.Loop(e.claim)
		e.on("fire due jobs", e.helpWanted, e.helpClaim)
		e.on("try jobs that are set aside", e.retryNow, e.tryAside)
	}
}

// Quiesce makes the node assign nothing more. What it would have assigned is left to others.
func (e *Engine) Quiesce() { e.firing.Store(false) }

// handOverWait bounds the last steps of a stop, which run even after its deadline.
const handOverWait = 5 * time.Second

// Stop lets deliveries finish until ctx ends, stores their results, and ends the lease last.
func (e *Engine) Stop(ctx context.Context) error {
	e.Quiesce()
	e.stopping.Store(true)
	for _, instance := range e.Fleet().inOrder {
		instance.endpoint.Close()
	}
	cancelAtDeadline := wait.AfterFunc(ctx, func() {
		e.stopSending()
		// A transaction that the database holds up must not hold up the stop.
		if wait.Sleep(e.running, handOverWait) == nil {
			e.stopLoops()
		}
	})
	e.deliveries.wait(e.running)
	cancelAtDeadline()
	e.stopSending()
	if e.running.Err() != nil {
		e.loops.wait(e.running)
		return errors.New("the database did not answer; other nodes will take over when this one's lease has run out")
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handOverWait)
	defer cancel()
	err := e.outbox.flush(ctx)
	e.stopLoops()
	e.loops.wait(e.running)
	e.deliveries.wait(e.running)
	for _, instance := range e.Fleet().inOrder {
		instance.endpoint.Close()
	}
	return errors.Join(err, e.leave(ctx), e.writeTallies(ctx))
}
