package access

import (
	"context"
	"slices"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// jobNames has all the names of each renamed job, by each of them. They are keys.
type jobNames map[job.Scope][]job.Scope

func readJobNames(db *store.Conn) (jobNames, error) {
	aliases, err := db.Aliases()
	byJob := map[int64][]job.Scope{}
	for _, a := range aliases {
		byJob[a.JobID] = append(byJob[a.JobID], job.Scope{Executor: a.ExecutorKey, Job: a.NameKey})
	}
	names := jobNames{}
	for _, scopes := range byJob {
		for _, scope := range scopes {
			names[scope] = scopes
		}
	}
	return names, err
}

// of returns the scope alone, unless it is a renamed job's.
func (n jobNames) of(scope job.Scope) []job.Scope {
	if all := n[store.KeyScope(scope)]; all != nil {
		return slices.Clone(all)
	}
	return []job.Scope{scope}
}

// aliasAuthorizer gives a right to one name of a job to all its names. Bindings cannot be moved
// instead: some are in the configuration or the host's code, and a rollback needs them where they were.
type aliasAuthorizer struct {
	job.Authorizer
	names jobNames
}

func (a aliasAuthorizer) Allows(ctx context.Context, user job.User, p job.Permission, scope job.Scope) (bool, error) {
	for _, name := range a.names.of(scope) {
		allowed, err := a.Authorizer.Allows(ctx, user, p, name)
		if allowed || err != nil {
			return allowed, err
		}
	}
	return false, nil
}

func (a aliasAuthorizer) Scopes(ctx context.Context, user job.User, p job.Permission) (all []job.Scope, _ error) {
	scopes, err := a.Authorizer.Scopes(ctx, user, p)
	for _, scope := range scopes {
		all = append(all, a.names.of(scope)...)
	}
	return all, err
}
