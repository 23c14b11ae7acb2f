package module

import (
	"strings"

	"github.com/belfryhq/belfry/module/api/belfry/v1/belfryv1connect"
)

// withinBudget holds the routes' bodies to the node's budget. Executors' results have a part of it to themselves.
func (s *Scheduler) withinBudget(routes routeTable) routeTable {
	held := routeTable{}
	for pattern, handler := range routes {
		fromExecutors := strings.HasSuffix(pattern, "/api/{call}") || strings.HasPrefix(pattern, "/report/") ||
			pattern == "/"+belfryv1connect.InstanceServiceName+"/"
		if fromExecutors {
			held[pattern] = s.bodies.Results(handler)
		} else {
			held[pattern] = s.bodies.Calls(handler)
		}
	}
	return held
}
