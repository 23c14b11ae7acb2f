package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/xxlmap"
	"github.com/belfryhq/belfry/module/job"
)

// ownGroupIDs is added to an executor's id for that of its group, which leaves the low range to imported groups.
const ownGroupIDs = 1_000_000_000

// groupsShown returns an executor as one group, or as those that it was imported from: starters look for their own title, and scripts know the ids.
func groupsShown(x *engine.Executor) []job.XXLGroup {
	groups, _ := groupsOf(&x.Executor) // our own JSON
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

// groupNumbered returns a group's executor to one who has a permission for any part of it.
func (c *call) groupNumbered(ctx context.Context, id int64, p job.Permission) (*engine.Executor, error) {
	x, err := find(ctx, c.Service, func(f *engine.Fleet) *engine.Executor {
		for _, x := range f.Executors {
			if id == ownGroupIDs+x.ID || slices.ContainsFunc(groupsShown(x), func(g job.XXLGroup) bool { return g.ID == id }) {
				return x
			}
		}
		return nil
	})
	if x == nil {
		return nil, cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no group %d", id))
	}
	if within, err := c.within(ctx, executorScope(x.Name), p); len(within) == 0 {
		return nil, cmp.Or(err, c.lacks(p, "group", id))
	}
	return x, nil
}

// groupIDs returns the id under which each executor's jobs are shown. asked is one that the caller has named, if above zero.
func (c *call) groupIDs(ctx context.Context, asked int64) func(executorID int64) int64 {
	known := map[int64]int64{}
	return func(executorID int64) int64 {
		if asked > 0 {
			return asked
		}
		if _, seen := known[executorID]; !seen {
			if x, _ := find(ctx, c.Service, func(f *engine.Fleet) *engine.Executor { return f.Executor(executorID) }); x != nil { // or it has just gone
				known[executorID] = groupsShown(x)[0].ID
			}
		}
		return known[executorID]
	}
}

// groupScope is everything for an id that is not above zero.
func (c *call) groupScope(ctx context.Context, id int64) (job.Scope, error) {
	if id <= 0 {
		return job.Scope{}, nil
	}
	x, err := c.groupNumbered(ctx, id, job.MayRead)
	if err != nil {
		return job.Scope{}, err
	}
	return executorScope(x.Name), nil
}

// XXLGroupQuery selects groups. Zero fields select all.
type XXLGroupQuery struct {
	ID int64
	// AppName and Title are parts of those.
	AppName, Title string
	XXLPage
}

// Groups returns a page of groups by app name, and how many there are in all.
func (a XXLAdmin) Groups(ctx context.Context, q XXLGroupQuery) (groups []job.XXLGroup, total int, err error) {
	err = a.do(ctx, func(c *call) error {
		within, err := c.needWithin(ctx, job.Scope{}, job.MayRead)
		if err != nil {
			return err
		}
		if err := c.refresh(ctx); err != nil {
			return err
		}
		for _, x := range c.engine.Fleet().Executors {
			scope := executorScope(x.NameKey)
			for _, g := range groupsShown(x) {
				if !within.Covers(scope) { // one who may read some of its jobs does not see its instances
					g.Manual, g.Addresses = false, ""
				}
				if len(within.Narrow(scope)) > 0 && (q.ID == 0 || q.ID == g.ID) && holds(g.AppName, q.AppName) && holds(g.Title, q.Title) {
					groups = append(groups, g)
				}
			}
		}
		return nil
	})
	return cutAt(groups, q.XXLPage), len(groups), err
}

// AddGroup makes an executor. Without a token of its own it gets the one that is configured for these.
func (a XXLAdmin) AddGroup(ctx context.Context, g job.XXLGroup) error {
	addresses, remarks := xxlmap.Addresses(g)
	return a.do(ctx, func(c *call) error {
		token := cmp.Or(g.Token, c.XXLToken)
		if err := cmp.Or(remarks.Err(), c.refuseStockToken(ctx, g.AppName, token)); err != nil {
			return err
		}
		return a.CreateExecutor(ctx, job.Executor{Name: g.AppName, Description: g.Title, Addresses: addresses, Token: token})
	})
}

// refuseStockToken lets a starter give an executor XXL-JOB's public token only where someone has already chosen to accept it.
func (c *call) refuseStockToken(ctx context.Context, executor, token string) error {
	if strings.TrimSpace(token) != stockToken {
		return nil
	}
	// The answer says whether that token works here, which is not for everyone to know.
	if err := cmp.Or(c.need(ctx, executorScope(executor), job.MayEdit, job.MaySetAddresses), c.refresh(ctx)); err != nil {
		return err
	}
	for _, x := range c.engine.Fleet().Executors {
		if x.Accepts(c.tokenHash(stockToken)) {
			return nil
		}
	}
	return job.Errorf(job.ErrRefused, "default_token is public, and no executor has it yet; give the fleet another token, or import with default-token allowed")
}

// UpdateGroup sets an executor's description and addresses, and its token if one is given.
func (a XXLAdmin) UpdateGroup(ctx context.Context, g job.XXLGroup) error {
	addresses, remarks := xxlmap.Addresses(g)
	return a.do(ctx, func(c *call) error {
		known, err := c.groupNumbered(ctx, g.ID, job.MayEdit)
		if err != nil {
			return err
		}
		err = cmp.Or(c.need(ctx, executorScope(known.Name), job.MayEdit), remarks.Err(), c.refuseStockToken(ctx, known.Name, g.Token),
			refuseIf(store.Key(g.AppName) != known.NameKey, "appname", "an executor cannot be renamed; add a group with the new name"))
		if err != nil {
			return err
		}
		return c.edit(ctx, func(e *edit) error {
			x, err := findExecutor(e.Conn, known.Name)
			settings, badSettings := settingsOf(x)
			if err = cmp.Or(err, badSettings); err != nil {
				return err
			}
			settings.Description, settings.Addresses, settings.Token = g.Title, addresses, g.Token
			d, err := c.executorDraft(settings, "")
			groups, badGroups := groupsOf(&x)
			if i := slices.IndexFunc(groups, func(stored job.XXLGroup) bool { return stored.ID == g.ID }); i >= 0 {
				groups[i].Title = g.Title
				d.groups = encode(groups)
			}
			d.whole = true
			if err != nil || badGroups != nil {
				return cmp.Or(err, badGroups)
			}
			return e.saveExecutor(&x, d, x.Source)
		})
	})
}

// DeleteGroup removes an executor that has no jobs.
func (a XXLAdmin) DeleteGroup(ctx context.Context, id int64) error {
	return a.do(ctx, func(c *call) error {
		x, err := c.groupNumbered(ctx, id, job.MayEdit)
		if err != nil {
			return err
		}
		return a.DeleteExecutor(ctx, x.Name)
	})
}
