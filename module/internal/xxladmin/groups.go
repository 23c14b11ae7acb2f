package xxladmin

import (
	"cmp"
	"strings"

	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/job"
)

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

func listGroups(r *request) (payload, error) {
	q := service.XXLGroupQuery{AppName: r.text("appname"), Title: r.text("title", "name"), XXLPage: r.page()}
	if r.err != nil {
		return nil, r.err
	}
	groups, total, err := r.admin.Groups(r.ctx, q)
	return paged(r.fields, convert.Each(groups, replyOfGroup), total), err
}

func getGroup(r *request) (payload, error) {
	id := r.id("id")
	groups, _, err := r.admin.Groups(r.ctx, service.XXLGroupQuery{ID: id, XXLPage: service.XXLPage{Size: 1}})
	if len(groups) == 0 || groups[0].ID != id {
		return nil, cmp.Or(r.err, err, job.Errorf(job.ErrNotFound, "there is no group %d that you may see", id))
	}
	return replyOfGroup(groups[0]), nil
}

func addGroup(r *request) (payload, error) {
	g := r.group()
	if r.err != nil {
		return nil, r.err
	}
	return nil, r.admin.AddGroup(r.ctx, g)
}

func updateGroup(r *request) (payload, error) {
	g := r.group()
	g.ID = r.id("id")
	if r.err != nil {
		return nil, r.err
	}
	return nil, r.admin.UpdateGroup(r.ctx, g)
}

func deleteGroup(r *request) (payload, error) {
	id := r.id("id")
	if r.err != nil {
		return nil, r.err
	}
	return nil, r.admin.DeleteGroup(r.ctx, id)
}
