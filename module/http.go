package module

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belfryhq/belfry/internal/httpstatus"
	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/remote"
	"github.com/belfryhq/belfry/module/internal/rpc"
	"github.com/belfryhq/belfry/module/internal/web"
	"github.com/belfryhq/belfry/module/internal/xxladmin"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// ServeHTTP serves everything, whether or not the host has stripped the prefix.
func (s *Scheduler) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.everything.ServeHTTP(w, r) }

// Machines returns the part that programs call: the health checks, the
// executors' protocols, and the API for bearer tokens. Mount it at
// Config.MachinePrefix, outside a login middleware that would turn them away.
func (s *Scheduler) Machines() http.Handler { return s.machines }

// routeTable holds handlers by pattern.
type routeTable map[string]http.Handler

func (s *Scheduler) machineRoutes(identify func(*http.Request) (access.Caller, error)) routeTable {
	centre := xxljob.Handler(s.instances.Centre())
	routes := routeTable{
		"GET /healthz": http.HandlerFunc(serveLiveness),
		"GET /readyz":  http.HandlerFunc(s.serveReadiness),
		"GET /metrics": s.serveMetrics(identify),
		"/api/{call}":  centre,
		// Most deployed executors have xxl-job-admin's context path in their configuration.
		"/xxl-job-admin/api/{call}": http.StripPrefix("/xxl-job-admin", centre),
		"/report/{attempt}/{token}": httpjob.ReportHandler(s.instances.AdmitReport, s.instances.ReportHTTP),
	}
	for pattern, endpoint := range s.xxlAdminRoutes() {
		routes[pattern] = endpoint
	}
	services := http.NewServeMux()
	remote.Mount(services, s.instances.Link, s.engine.Log)
	rpc.Mount(services, func(ctx context.Context, _ http.Header) (job.API, error) {
		caller, err := identify(hostsRequest(ctx))
		if err == nil && caller.User.ID == "" {
			err = access.ErrStranger()
		}
		return apiFor(caller), err
	}, s.engine.Log)
	for _, name := range rpc.Services() {
		routes["/"+name+"/"] = services
	}
	return routes
}

// xxlAdminRoutes are those that are switched on, with and without xxl-job-admin's context path.
func (s *Scheduler) xxlAdminRoutes() map[string]xxladmin.Endpoint {
	endpoints := map[string]xxladmin.Endpoint{}
	if s.cfg.XXLJob.AdminAPI {
		maps.Copy(endpoints, xxladmin.Admin(s.access, s.cfg.XXLJob.Token))
	}
	if s.cfg.XXLJob.JobAPI {
		maps.Copy(endpoints, xxladmin.JobAPI(s.access, s.instances))
	}
	for path, endpoint := range maps.Clone(endpoints) {
		endpoints["/xxl-job-admin"+path] = endpoint
	}
	return endpoints
}

func (s *Scheduler) allRoutes() routeTable {
	routes := s.machineRoutes(s.access.Identify)
	for pattern, page := range s.pages.Routes {
		routes[pattern] = page.Handler
	}
	if home := routes["GET /{$}"]; home != nil {
		routes["GET /{$}"] = s.atHome(home)
	}
	return routes
}

// makePages returns those of the console and of signing in.
func (s *Scheduler) makePages() job.Pages {
	c := s.cfg
	site := web.Site{Access: s.access, API: apiFor, Log: s.engine.Log, Base: c.publicPath(), PublicURL: c.PublicURL, LoginURL: c.LoginURL}
	return site.Pages(c.Console, job.Site{
		MachineURL: cmp.Or(c.machineURL(), c.MachinePrefix), Zone: c.Zone, Scripts: c.Scripts, LocalAccounts: c.LocalAccounts,
		Channels: slices.Sorted(maps.Keys(c.Channels)), Allocations: slices.Sorted(maps.Keys(c.Allocators)),
	})
}

func (s *Scheduler) serveMetrics(identify func(*http.Request) (access.Caller, error)) http.HandlerFunc {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.metrics)
	serve := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request) {
		caller, err := identify(hostsRequest(r.Context()))
		if err == nil {
			err = access.RequireReadAll(r.Context(), caller)
		}
		if err != nil {
			http.Error(w, err.Error(), httpstatus.Of(err))
			return
		}
		serve.ServeHTTP(w, r)
	}
}
