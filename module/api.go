package module

import (
	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/runs"
	"github.com/belfryhq/belfry/module/internal/xxlimport"
	"github.com/belfryhq/belfry/module/job"
)

// The parts of the API need different names to be embedded together.
type (
	accessAPI  = access.API
	catalogAPI = catalog.API
	runsAPI    = runs.API
	importAPI  = xxlimport.API
)

// apiFor returns the API as a caller may use it.
func apiFor(c access.Caller) job.API {
	return struct {
		accessAPI
		catalogAPI
		runsAPI
		importAPI
	}{accessAPI{Caller: c}, catalogAPI{Caller: c}, runsAPI{Caller: c}, importAPI{Caller: c}}
}
