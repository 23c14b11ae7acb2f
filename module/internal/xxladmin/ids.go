package xxladmin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// ownGroupIDs is added to an executor's id for that of its group, which leaves the low range to imported groups.
const ownGroupIDs = 1_000_000_000

// groupsOf returns an executor as one group, or as those that it was imported from: starters look for their own title, and scripts know the ids.
func groupsOf(x *engine.Executor) []job.XXLGroup {
	groups, _ := catalog.XXLGroupsOf(&x.Executor) // our own JSON
	if len(groups) == 0 {
		groups = []job.XXLGroup{{ID: ownGroupIDs + x.ID, Title: x.Settings.Description}}
	}
	var addresses []string
	for _, i := range x.Instances {
		if i.Kind == job.InstanceXXLJob {
			addresses = append(addresses, i.Address)
		}
	}
	for i, g := range groups {
		groups[i] = job.XXLGroup{ID: g.ID, AppName: x.Name, Title: g.Title, Manual: len(x.Settings.Addresses) > 0, Addresses: strings.Join(addresses, ",")}
	}
	return groups
}

// groupByID returns a group's executor to one who has a permission for any part of it.
func (r *request) groupByID(id int64, p job.Permission) (*engine.Executor, error) {
	if r.err != nil {
		return nil, r.err
	}
	x, err := service.FindInFleet(r.ctx, r.call.Base, func(f *engine.Fleet) *engine.Executor {
		for _, x := range f.Executors {
			if id == ownGroupIDs+x.ID || slices.ContainsFunc(groupsOf(x), func(g job.XXLGroup) bool { return g.ID == id }) {
				return x
			}
		}
		return nil
	})
	if x == nil {
		return nil, cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no group %d", id))
	}
	within, err := r.call.AllowedScopes(r.ctx, job.Scope{Executor: x.Name}, p)
	if len(within) == 0 {
		return nil, cmp.Or(err, r.call.DeniedByID(p, "group", id))
	}
	return x, nil
}

// groupIDs returns the id under which each executor's jobs are shown. asked is one that the caller has named, if above zero.
func (r *request) groupIDs(asked int64) func(executorID int64) int64 {
	known := map[int64]int64{}
	return func(executorID int64) int64 {
		if asked > 0 {
			return asked
		}
		if _, seen := known[executorID]; !seen {
			x, _ := service.FindInFleet(r.ctx, r.call.Base, func(f *engine.Fleet) *engine.Executor { return f.Executor(executorID) })
			if x != nil { // or it has just gone
				known[executorID] = groupsOf(x)[0].ID
			}
		}
		return known[executorID]
	}
}

// groupScope is everything for an id that is not above zero.
func (r *request) groupScope(id int64) (job.Scope, error) {
	if id <= 0 {
		return job.Scope{}, nil
	}
	x, err := r.groupByID(id, job.MayRead)
	if err != nil {
		return job.Scope{}, err
	}
	return job.Scope{Executor: x.Name}, nil
}

// jobByID returns the names of a job to one who has a permission for it.
func (r *request) jobByID(id int64, p job.Permission) (job.Ref, error) {
	if r.err != nil {
		return job.Ref{}, r.err
	}
	rows, err := store.Get(r.ctx, r.call.Engine.Store, func(db *store.Conn) ([]*store.Job, error) { return db.JobNames([]int64{id}) })
	if err != nil || len(rows) == 0 || rows[0].Deleted {
		return job.Ref{}, cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no job %d", id))
	}
	allowed, err := r.call.Allowed(r.ctx, job.Scope(catalog.RefOf(rows[0])), p)
	if !allowed {
		return job.Ref{}, cmp.Or(err, r.call.DeniedByID(p, "job", id))
	}
	return catalog.RefOf(rows[0]), nil
}
