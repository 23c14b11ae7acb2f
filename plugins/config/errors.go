package config

import (
	"errors"
	"reflect"
	"strings"

	"github.com/belfryhq/belfry/internal/yamlfile"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

// locateError words a plugin's error about one of its keys as one about the file. It returns other errors, and nil, as they are.
func locateError(at yamlfile.Place, err error) error {
	if fault, ok := errors.AsType[*job.Error](err); ok {
		return at.Errorf(fault.Field, "%s", fault.Message)
	}
	return err
}

// check is [module.New], with the errors that the file can mend worded in its terms.
func (d document) check(cfg module.Config) (*module.Scheduler, error) {
	sched, err := module.New(cfg)
	fault, ok := errors.AsType[*job.Error](err)
	if !ok || d.Place == (yamlfile.Place{}) {
		return sched, err
	}
	path := pathOf(fault.Field)
	// A list entry's own keys may be missing.
	owner, _, _ := strings.Cut(path, "]")
	// What the file leaves out is the host's, but for the URLs that its plugins may call for.
	if path != "" && d.Place.Has(owner) || path == "public_url" || path == "node_url" {
		err = d.Place.Errorf(path, "%s", fault.Message)
	}
	return nil, err
}

// pathOf returns the path in the file of a field of [module.Config], or nothing if it has none.
func pathOf(goPath string) string {
	keys := map[string]string{"LogBudget": "log_budget_mb", "BodyBudget": "body_budget_mb", "LoginLifetime": "auth.login_lifetime", "LocalAccounts": "auth.local_accounts"}
	for field := range reflect.TypeFor[document]().Fields() { // the others have the same names in both
		keys[field.Name] = yamlfile.Key(field)
	}
	end := strings.IndexAny(goPath+".", ".[")
	key := keys[goPath[:end]]
	if key == "" {
		return ""
	}
	// The file writes a binding's scope beside its role.
	return key + strings.Replace(goPath[end:], ".scope", "", 1)
}
