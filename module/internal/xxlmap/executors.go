package xxlmap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// An Executor stands for the groups that have one app name and the same instances.
type Executor struct {
	Name string
	// Addresses are those entered by hand.
	Addresses []string
	// Groups are in the order of their ids. There are none for the jobs of a group that has been deleted.
	Groups []job.XXLGroup
	Jobs   []job.XXLInfo
	Remarks
}

// Executors sorts groups and jobs, which are in the order of their ids, into executors with unique names.
func Executors(groups []job.XXLGroup, jobs []job.XXLInfo) (all []*Executor) {
	byKey, byGroup := map[string]*Executor{}, map[int64]*Executor{}
	taken := func(name string) bool { return byKey[canonical.Key(name)] != nil }
	add := func(x *Executor) *Executor {
		all = append(all, x)
		byKey[canonical.Key(x.Name)] = x
		return x
	}
	// Instances register under the app name, so the groups that rely on that get it first.
	for _, manual := range []bool{false, true} {
		for _, g := range groups {
			if g.Manual != manual {
				continue
			}
			x := executorOf(g)
			switch holder := byKey[canonical.Key(x.Name)]; {
			case holder == nil:
				add(x)
			case holder.Groups[0].Manual == manual && slices.Equal(holder.Addresses, x.Addresses):
				holder.join(g)
				x = holder
			default:
				x.Name = Numbered(x.Name, g.ID, taken)
				add(x).add(Differs, "Another group has the app name but other instances, so this executor's name ends in its group's id.", "")
			}
			byGroup[g.ID] = x
		}
	}
	for _, j := range jobs {
		if byGroup[j.GroupID] == nil {
			byGroup[j.GroupID] = add(&Executor{Name: Numbered("deleted-group", j.GroupID, taken)})
			byGroup[j.GroupID].add(Broken, "These jobs' group has been deleted there. They are kept under an executor without instances, and stay paused.", "")
		}
		byGroup[j.GroupID].Jobs = append(byGroup[j.GroupID].Jobs, j)
	}
	slices.SortFunc(all, func(a, b *Executor) int { return strings.Compare(canonical.Key(a.Name), canonical.Key(b.Name)) })
	return all
}

func executorOf(g job.XXLGroup) *Executor {
	x := &Executor{Name: strings.TrimSpace(g.AppName), Groups: []job.XXLGroup{g}}
	x.Addresses, x.Remarks = Addresses(g)
	if canonical.Key(x.Name) == "" || len(x.Name) > maxSlugBytes || strings.ContainsFunc(x.Name, func(r rune) bool { return r == '/' || unicode.IsControl(r) }) {
		x.Name = cmp.Or(slug(x.Name), fmt.Sprint("group-", g.ID))
		x.add(Lossy, "The app name cannot be an executor's name. Give the instances the new one, or enter their addresses by hand.", "was %.100q", g.AppName)
	}
	return x
}

func (x *Executor) join(g job.XXLGroup) {
	first := x.Groups[0]
	x.Groups = append(x.Groups, g)
	if g.Manual || strings.TrimSpace(g.AppName) == strings.TrimSpace(first.AppName) {
		x.add(Differs, "Groups with one app name had the same instances, and are now one executor.", "groups %d and %d", first.ID, g.ID)
		return
	}
	x.add(Broken, "App names that differ only in letter case were two fleets there, and are one executor here, so a job could reach the wrong one. "+
		"Its jobs stay paused: rename one of them there, or resume the jobs yourself.", "%.100q and %.100q", first.AppName, g.AppName)
}

// Addresses returns those that were entered by hand, each once.
func Addresses(g job.XXLGroup) (addresses []string, remarks Remarks) {
	if !g.Manual {
		return nil, nil
	}
	seen := map[string]bool{}
	for _, address := range splitList(g.Addresses) {
		// The address is not quoted, as it may hold a password.
		switch identity, err := strings.TrimRight(address, "/"), xxljob.CheckAddress(address); {
		case err != nil:
			remarks.add(Lossy, "A hand-entered address cannot be used.", "number %d: %v", len(seen)+len(remarks)+1, err)
		case seen[identity]:
			remarks.add(Differs, "An address that is listed twice is one instance.", "%s", address)
		default:
			addresses = append(addresses, address)
			seen[identity] = true
		}
	}
	if len(addresses) == 0 {
		remarks.add(Broken, "A group with hand-entered addresses has none that can be used, so its jobs stay paused.", "")
	}
	return addresses, remarks
}
