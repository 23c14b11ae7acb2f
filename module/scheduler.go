// Package module is Belfry, a job scheduler that a Go application mounts in its
// own server. Replicas coordinate only through the application's SQL database,
// and each due time fires once across all of them.
//
// Make a [Scheduler] with [New], give it handlers with [Scheduler.Handle],
// mount it as an http.Handler, and call [Scheduler.Start].
package module

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/instances"
	"github.com/belfryhq/belfry/module/internal/metrics"
	"github.com/belfryhq/belfry/module/internal/notify"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/runlog"
	"github.com/belfryhq/belfry/module/internal/runs"
	"github.com/belfryhq/belfry/module/internal/secret"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/internal/worker"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// Scheduler is one node. Its methods are safe for concurrent use.
//
// It also has every method of [job.API], such as [job.API.GetRun], [job.API.WaitRun],
// [job.API.CancelRun], [job.API.PauseJob] and [job.API.Apply].
type Scheduler struct {
	// API works between Start and Stop, with every permission.
	job.API

	cfg       Config
	engine    *engine.Engine
	service   *service.Base
	access    *access.Service
	instances *instances.Service
	worker    *worker.Worker

	sinks    *notify.Sinks
	gateways *notify.Gateways
	metrics  *metrics.Metrics

	pages                job.Pages
	everything, machines http.Handler
	bodies               *budget.Budget
	// transport is used unless the host has lent one.
	transport *http.Transport

	// leaving fails the readiness check while the node still serves, so that gateways can let go of it.
	leaving atomic.Bool

	mu               sync.Mutex
	started, stopped bool
}

// New checks the configuration. It neither connects nor starts anything.
func New(cfg Config) (*Scheduler, error) {
	cfg = cfg.withDefaults()
	host, _ := os.Hostname()
	name := fmt.Sprintf("%s:%d", cmp.Or(host, "localhost"), os.Getpid())
	log := cfg.Logger.WithField("node", name)
	local := worker.Config{Executor: cfg.Executor, Labels: cfg.Labels, Capacity: cfg.Capacity, DeclareOnly: cfg.APIOnly, Log: log}
	if err := cmp.Or(cfg.validate(), local.Validate()); err != nil {
		return nil, err
	}
	zone, err := new(timetable.Compiler).Zone(cfg.Zone)
	if unknown, ok := errors.AsType[*job.Error](err); ok {
		return nil, job.Invalid("Zone", "%s", unknown.Message)
	}
	box, err := secret.New(cfg.SecretKey)
	if err != nil {
		return nil, job.Invalid("SecretKey", "%v", err)
	}
	db, err := store.New(cfg.DB, cfg.TablePrefix, cfg.MaxConnections)
	if err != nil {
		return nil, err
	}

	s := &Scheduler{cfg: cfg, worker: worker.New(local), transport: xxljob.NewTransport()}
	client := http.Client{Transport: s.transport}
	if cfg.HTTPClient != nil {
		client = http.Client{Transport: cmp.Or(cfg.HTTPClient.Transport, client.Transport), Timeout: cfg.HTTPClient.Timeout}
	}
	s.engine = engine.New(engine.Config{
		Store: db, Log: log, Box: box,
		XXL: xxljob.NewClient(&client), HTTP: httpjob.New(cfg.HTTPClient, cfg.HTTPJobsAllow),
		Name: name, APIOnly: cfg.APIOnly, PublicURL: cfg.machineURL(), AuditAge: cfg.AuditAge, Alerting: len(cfg.Channels) > 0,
		Settings: &rules.Settings{Zone: zone, Allocators: maps.Clone(cfg.Allocators), TakesReports: cfg.machineURL() != "" && box != nil},
	})
	alerts := s.plugIn()
	s.service = &service.Base{Engine: s.engine, Logs: runlog.New(s.engine, s.sinks, cfg.LogBudget), Alerts: alerts, Scripts: cfg.Scripts}
	s.access, err = access.New(s.service, access.Config{
		AdminToken: cfg.AdminToken, Auth: cfg.Auth, LocalAccounts: cfg.LocalAccounts, LoginLifetime: cfg.LoginLifetime,
		TrustedProxies: cfg.TrustedProxies, Access: cfg.Access, Authorizer: cfg.Authorizer,
	})
	if err != nil {
		return nil, err
	}
	s.instances = instances.New(s.access)
	s.API = apiFor(s.access.Host())
	s.pages = s.makePages()
	s.bodies = budget.New(cfg.BodyBudget)
	s.everything = mount(cfg.pagesPrefix(), cfg.PublicURL, s.withinBudget(s.allRoutes()), s.notFound)
	s.machines = mount(cfg.MachinePrefix, cfg.PublicURL, s.withinBudget(s.machineRoutes(s.access.IdentifyMachine)), http.NotFound)
	return s, nil
}

// plugIn connects the plugins and the metrics to the engine.
func (s *Scheduler) plugIn() *notify.Alerts {
	e := s.engine
	s.sinks, s.gateways = notify.NewSinks(s.cfg.Sinks, e.Name, e.Log), notify.NewGateways(s.cfg.Gateways, e.Log)
	alerts := notify.NewAlerts(e, s.cfg.Channels, s.cfg.PublicURL)
	health := func() []job.PluginInfo { return notify.Health(s.cfg.Auth, s.sinks, s.gateways, alerts) }
	e.Plugins = func() string {
		text, _ := json.Marshal(health()) // only text and numbers
		return string(text)
	}
	s.metrics = metrics.New(e, s.ready, health)
	e.Observers = append(e.Observers, s.metrics.Observe)
	if s.sinks.Any() {
		e.Observers = append(e.Observers, s.sinks.Observe)
	}
	return alerts
}

// Metrics returns what /metrics serves, for a registry of the host's.
func (s *Scheduler) Metrics() prometheus.Collector { return s.metrics }

// As returns the API with the permissions of a user whom the host vouches for. What it does is
// audited in that user's name, and its triggers have the cause job.CauseConsole.
func (s *Scheduler) As(user job.User) job.API { return apiFor(s.access.As(user)) }

// Trigger makes a run of a job, or says why the job will not have one. The run has been committed when it returns.
func (s *Scheduler) Trigger(ctx context.Context, t job.Trigger) (job.RunInfo, error) {
	return s.API.Trigger(ctx, t)
}

// TriggerMany answers each of up to [job.MaxTriggers] triggers on its own, in order. After an error, all or none have been made.
func (s *Scheduler) TriggerMany(ctx context.Context, triggers []job.Trigger) ([]job.Triggered, error) {
	return s.API.TriggerMany(ctx, triggers)
}

// TriggerTx triggers a job inside a transaction of the host's, on Config.DB. The
// run exists exactly if that commits, and has the id returned. It inserts one
// row and takes no lock. Nobody can refuse it afterwards, so it waits even in a
// full queue; if the overlap rule skips it, or its key has been used, it is a skipped run.
func (s *Scheduler) TriggerTx(tx *gorm.DB, t job.Trigger) (runID int64, err error) {
	return runs.TriggerTx(s.access, tx, t)
}

// Handle registers a handler, and declares a job of the same name that the
// options shape. An error before Start is also returned by Start, so checking
// that one is enough.
func (s *Scheduler) Handle(name string, handler job.Handler, options ...job.Option) error {
	return s.worker.Handle(handler, job.Declare(name, options...))
}

// Start migrates the schema, joins the cluster, declares the handlers' jobs and
// begins to fire. ctx bounds only the start. After a failure nothing is left
// running. If the database could not be reached at all, Start may be called
// again; otherwise make a new scheduler.
func (s *Scheduler) Start(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started || s.stopped {
		return job.Errorf(job.ErrRefused, "a scheduler starts only once; make a new one")
	}
	if err := s.engine.Store.Prepare(ctx, !s.cfg.SkipMigrations); err != nil {
		return fmt.Errorf("prepare the database: %w", err)
	}
	if err := s.service.Start(ctx, s.access.Watch, s.instances.Watch, func() { catalog.Watch(s.access) }); err != nil {
		return err
	}
	s.started = true
	s.sinks.Start()
	if err := s.service.Alerts.Announce(ctx); err != nil {
		return errors.Join(err, s.stop(ctx))
	}
	if err := s.worker.Start(ctx, s.instances.InProcess()); err != nil {
		return errors.Join(err, s.stop(ctx))
	}
	if length := len(s.cfg.AdminToken); 0 < length && length < 10 {
		s.engine.Log.Warn("the admin token is short enough to be guessed; `openssl rand -hex 32` makes a good one")
	}
	setUp, err := s.access.OfferSetUp(ctx)
	if err != nil {
		return errors.Join(err, s.stop(ctx))
	}
	if setUp != "" {
		s.engine.Log.WithField("url", cmp.Or(s.cfg.PublicURL, s.cfg.Prefix)+"/setup?token="+setUp).
			Warn("there is no account yet; open this link within a day to create the first admin")
	}
	s.engine.Fire()
	healthPath, healthy := s.gatewayCheck()
	s.gateways.Start(job.Registration{Address: s.cfg.NodeURL, Prefix: s.cfg.Prefix, HealthPath: healthPath, Routes: s.Routes()}, healthy)
	return nil
}

// Stop withdraws from the gateways, stops firing, lets handlers and deliveries finish until ctx ends, cancels
// the rest, stores their results, hands over to the other nodes and empties the sinks' queues. Call it
// before closing the HTTP server, through which executors report.
func (s *Scheduler) Stop(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stop(ctx)
}

func (s *Scheduler) stop(ctx context.Context) error {
	if s.stopped {
		return nil
	}
	s.stopped = true
	s.leaving.Store(true)
	s.gateways.Stop(ctx)
	s.engine.Quiesce()
	err := s.worker.Stop(ctx)
	if s.started {
		err = errors.Join(err, s.service.Stop(ctx))
	}
	s.sinks.Stop(ctx)
	s.engine.Store.Close()
	s.engine.HTTP.Close()
	s.transport.CloseIdleConnections()
	return err
}

// SchemaSQL returns the statements that create or upgrade the tables, for
// [Config.SkipMigrations]. They can be run again safely. dialect is "mysql",
// "postgres" or "sqlite", and an empty tablePrefix is the default.
func SchemaSQL(dialect, tablePrefix string) (string, error) {
	return store.SchemaSQL(dialect, cmp.Or(tablePrefix, defaultTablePrefix))
}
