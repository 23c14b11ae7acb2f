package xxladmin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/xxlmap"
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

// groupReply has the title also under its name in version 3.5. It never has the token.
type groupReply struct {
	ID          int64    `json:"id"`
	AppName     string   `json:"appname"`
	Title       string   `json:"title"`
	Name        string   `json:"name"`
	AddressType int      `json:"addressType"`
	AddressList *string  `json:"addressList"`
	Registered  []string `json:"registryList"`
	UpdateTime  date     `json:"updateTime"`
}

func replyOfGroup(g job.XXLGroup) groupReply {
	reply := groupReply{ID: g.ID, AppName: g.AppName, Title: g.Title, Name: g.Title, AddressType: oneIf(g.Manual)}
	if g.Addresses != "" {
		reply.AddressList, reply.Registered = &g.Addresses, strings.Split(g.Addresses, ",")
	}
	return reply
}

func (f *fields) group() job.XXLGroup {
	return job.XXLGroup{
		AppName: f.required("appname"), Title: f.required("title", "name"),
		Manual: f.number(0, "addressType") != 0, Addresses: f.text("addressList"), Token: f.text("accessToken"),
	}
}

// visibleGroups returns the groups that match, by app name.
func (r *request) visibleGroups(match func(job.XXLGroup) bool) (groups []groupReply, _ error) {
	if r.err != nil {
		return nil, r.err
	}
	within, err := r.call.RequireScopes(r.ctx, job.Scope{}, job.MayRead)
	if err != nil {
		return nil, err
	}
	if err := r.call.RefreshFleet(r.ctx); err != nil {
		return nil, err
	}
	for _, x := range r.call.Engine.Fleet().Executors {
		scope := job.Scope{Executor: x.NameKey}
		for _, g := range groupsOf(x) {
			if !within.Covers(scope) { // one who may read some of its jobs does not see its instances
				g.Manual, g.Addresses = false, ""
			}
			if len(within.Narrow(scope)) > 0 && match(g) {
				groups = append(groups, replyOfGroup(g))
			}
		}
	}
	return groups, nil
}

func listGroups(r *request) (payload, error) {
	appName, title, wanted := r.text("appname"), r.text("title", "name"), r.page()
	groups, err := r.visibleGroups(func(g job.XXLGroup) bool { return containsFold(g.AppName, appName) && containsFold(g.Title, title) })
	return paged(r.fields, cutAt(groups, wanted), len(groups)), err
}

func getGroup(r *request) (payload, error) {
	id := r.id("id")
	groups, err := r.visibleGroups(func(g job.XXLGroup) bool { return g.ID == id })
	if len(groups) == 0 {
		return nil, cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no group %d that you may see", id))
	}
	return groups[0], nil
}

func (r *request) addGroup(configuredToken string) error {
	g := r.group()
	if r.err != nil {
		return r.err
	}
	addresses, remarks := xxlmap.Addresses(g)
	token := cmp.Or(g.Token, configuredToken)
	if err := cmp.Or(remarks.Err(), r.refuseDefaultToken(g.AppName, token)); err != nil {
		return err
	}
	return r.catalog.CreateExecutor(r.ctx, job.Executor{Name: g.AppName, Description: g.Title, Addresses: addresses, Token: token})
}

// refuseDefaultToken lets a starter give an executor XXL-JOB's public token only where someone has already chosen to accept it.
func (r *request) refuseDefaultToken(executor, token string) error {
	if strings.TrimSpace(token) != xxlmap.DefaultToken {
		return nil
	}
	// The answer says whether that token works here, which is not for everyone to know.
	if err := cmp.Or(r.call.Require(r.ctx, job.Scope{Executor: executor}, job.MayEdit, job.MaySetAddresses), r.call.RefreshFleet(r.ctx)); err != nil {
		return err
	}
	for _, x := range r.call.Engine.Fleet().Executors {
		if x.Accepts(r.call.TokenHash(xxlmap.DefaultToken)) {
			return nil
		}
	}
	return job.Errorf(job.ErrRefused, "default_token is public, and no executor has it yet; give the fleet another token, or import with default-token allowed")
}

// updateGroup sets an executor's description and addresses, and its token if one is given.
func updateGroup(r *request) (payload, error) {
	g := r.group()
	g.ID = r.id("id")
	addresses, remarks := xxlmap.Addresses(g)
	known, err := r.groupByID(g.ID, job.MayEdit)
	if err != nil {
		return nil, err
	}
	err = cmp.Or(r.call.Require(r.ctx, job.Scope{Executor: known.Name}, job.MayEdit), remarks.Err(), r.refuseDefaultToken(known.Name, g.Token),
		check.InvalidIf(canonical.Key(g.AppName) != known.NameKey, "appname", "an executor cannot be renamed; add a group with the new name"))
	if err != nil {
		return nil, err
	}
	return nil, catalog.TransactOn(r.ctx, r.call, known.Name, func(e *catalog.Edit) error {
		x, err := catalog.FindExecutor(e.Conn, known.Name)
		settings, badSettings := catalog.SettingsOf(x)
		if err = cmp.Or(err, badSettings); err != nil {
			return err
		}
		settings.Description, settings.Addresses, settings.Token = g.Title, addresses, g.Token
		d, err := catalog.NewExecutorDraft(r.call, settings, "")
		groups, badGroups := catalog.XXLGroupsOf(&x)
		if err = cmp.Or(err, badGroups); err != nil {
			return err
		}
		if i := slices.IndexFunc(groups, func(stored job.XXLGroup) bool { return stored.ID == g.ID }); i >= 0 {
			groups[i].Title = g.Title
			d.XXLGroups = service.JSON(groups)
		}
		d.Replace = true
		return e.PutExecutor(&x, d, x.Source)
	})
}

func deleteGroup(r *request) (payload, error) {
	x, err := r.groupByID(r.id("id"), job.MayEdit)
	if err != nil {
		return nil, err
	}
	return nil, r.catalog.DeleteExecutor(r.ctx, x.Name)
}
