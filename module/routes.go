package module

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/belfryhq/belfry/module/internal/rpc"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// Routes returns what the scheduler serves, in the order of the paths. It works before Start.
func (s *Scheduler) Routes() (routes []job.Route) {
	forMachines, xxlAdmin := s.machineRoutes(nil), s.xxlAdminRoutes()
	for pattern := range s.allRoutes() {
		for _, route := range routesAt(pattern) {
			route.Permission = cmp.Or(route.Permission, s.pages.Routes[pattern].Permission)
			if endpoint, ok := xxlAdmin[pattern]; ok {
				route.Permission, route.Internal = endpoint.Permission, true
			}
			// Where the two mounts differ, what both serve is listed under each.
			if forMachines[pattern] != nil && s.cfg.MachinePrefix != s.cfg.Prefix {
				moved := route
				moved.Path = s.cfg.MachinePrefix + route.Path
				routes = append(routes, moved)
			}
			route.Path = s.cfg.Prefix + route.Path
			routes = append(routes, route)
		}
	}
	slices.SortFunc(routes, func(a, b job.Route) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.Method, b.Method))
	})
	return routes
}

// routesAt spells out one pattern of the route table.
func routesAt(pattern string) (routes []job.Route) {
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.Trim(pattern, "/")))
	if service, ok := found.(protoreflect.ServiceDescriptor); ok {
		for i := range service.Methods().Len() {
			name := string(service.Methods().Get(i).Name())
			routes = append(routes, job.Route{Method: http.MethodPost, Path: pattern + name, Permission: rpc.PermissionOf(name), Internal: service.Name() == "InstanceService"})
		}
		return routes
	}
	if root, isCentre := strings.CutSuffix(pattern, "/api/{call}"); isCentre {
		for _, call := range xxljob.Calls() {
			routes = append(routes, job.Route{Method: http.MethodPost, Path: root + call, Internal: true})
		}
		return routes
	}
	method, path, hasMethod := strings.Cut(pattern, " ")
	if !hasMethod {
		method, path = http.MethodPost, pattern
	}
	route := job.Route{Method: method, Path: strings.TrimSuffix(path, "{$}"), Internal: slices.Contains([]string{"/healthz", "/readyz", "/metrics"}, path)}
	if path == "/metrics" {
		route.Permission = job.MayRead
	}
	return []job.Route{route}
}
