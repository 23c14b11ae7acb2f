package xxlimport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/xxlmap"
	"github.com/belfryhq/belfry/module/job"
)

// executorPlan is one that the import covers.
type executorPlan struct {
	*xxlmap.Executor
	row  store.Executor
	jobs []*jobPlan
}

func (m *importer) importExecutors() error {
	stored, err := m.Executors()
	if err != nil {
		return err
	}
	byKey, byGroup := map[string]store.Executor{}, map[int64]store.Executor{}
	for _, row := range stored {
		groups, err := catalog.XXLGroupsOf(&row)
		byKey[row.NameKey] = row
		if err != nil {
			return err
		}
		for _, g := range groups {
			byGroup[g.ID] = row
		}
	}
	for _, planned := range m.all {
		if len(m.in.Only) > 0 && !slices.ContainsFunc(planned.Groups, func(g job.XXLGroup) bool { return slices.Contains(m.in.Only, g.ID) }) {
			continue
		}
		x := &executorPlan{Executor: planned, row: byKey[canonical.Key(planned.Name)]}
		if x.row.ID == 0 && m.earlier[executorMark(x.Name)] && len(m.in.Only) == 0 {
			m.warn("These executors have been deleted here, and are left out with their jobs. Name one in an import to bring it back.",
				withDetail(x.Name, fmt.Sprintf("%d jobs", len(x.Jobs))))
			continue
		}
		for _, g := range x.Groups {
			if holder := byGroup[g.ID]; holder.ID != 0 && holder.ID != x.row.ID {
				return errOtherOwner(fmt.Sprint("group ", g.ID), "executor "+holder.Name, x.Name)
			}
		}
		if err := m.importExecutor(x); err != nil {
			return job.Within("executor "+x.Name, err)
		}
		m.mark(executorMark(x.Name))
		m.chosen = append(m.chosen, x)
		m.report.Executors = append(m.report.Executors, x.row.Name)
	}
	return m.noteSharedTokens()
}

func errOtherOwner(what, here, there string) error {
	return job.Errorf(job.ErrTaken, "nothing was imported: %s is %s here, but belongs to %s there. If it was moved or renamed there, "+
		"delete it here and import again. Two xxl-job-admins whose ids overlap need a scheduler each", what, here, there)
}

func (m *importer) importExecutor(x *executorPlan) error {
	m.remark(x.Name, x.Remarks...)
	settings, err := m.mergedSettings(x)
	if err != nil {
		return err
	}
	d, err := catalog.NewExecutorDraft(m.c, settings, "")
	if err != nil {
		return err
	}
	d.Replace, d.XXLGroups = true, x.row.XXLGroups
	if len(x.Groups) > 0 {
		d.XXLGroups = service.JSON(groupsToStore(x.Groups))
	}
	if err := m.setToken(x, &d); err != nil {
		return err
	}
	if err := m.PutExecutor(&x.row, d, job.SourceImport); err != nil {
		return err
	}
	if x.row.TokenHash == "" && len(x.Groups) > 0 {
		m.warn("These executors have no token, so their instances cannot register or report. Import again with the fleet's token, or give each a new one.", x.Name)
	}
	return m.noteInstances(x)
}

// groupsToStore leaves out the secret, and what changes by itself.
func groupsToStore(groups []job.XXLGroup) []job.XXLGroup {
	kept := make([]job.XXLGroup, len(groups))
	for i, g := range groups {
		addresses, _ := xxlmap.Addresses(g)
		kept[i] = job.XXLGroup{ID: g.ID, Title: strings.ReplaceAll(g.Title, "\x00", ""), Addresses: strings.Join(addresses, ",")}
	}
	return kept
}

// mergedSettings keeps what has been set here, unless it has been changed there since the last import.
func (m *importer) mergedSettings(x *executorPlan) (job.Executor, error) {
	settings, badSettings := catalog.SettingsOf(x.row)
	settings.Name = cmp.Or(settings.Name, x.Name)
	before, badGroups := catalog.XXLGroupsOf(&x.row)
	if err := cmp.Or(badSettings, badGroups); err != nil || len(x.Groups) == 0 {
		return settings, err
	}
	if x.row.ID != 0 && x.row.Source != job.SourceImport {
		m.warn("An executor of this name was here already. It gets the jobs, and keeps its own settings, addresses and instances.", withDetail(x.Name, catalog.DescribeSource(x.row.Source)))
		return settings, nil
	}
	now := groupsToStore(x.Groups)[0]
	if len(before) == 0 || before[0].Title != now.Title {
		settings.Description = now.Title
	}
	if len(before) == 0 || before[0].Addresses != now.Addresses {
		settings.Addresses = x.Addresses
	}
	return settings, nil
}

// setToken lets a later import correct the token of an earlier one, but never undo a rotation.
func (m *importer) setToken(x *executorPlan, d *catalog.ExecutorDraft) error {
	if len(x.Groups) == 0 || x.Groups[0].Token == "" && m.in.Token == nil {
		return nil
	}
	token := strings.TrimSpace(cmp.Or(x.Groups[0].Token, *cmp.Or(m.in.Token, new(""))))
	rotated := x.row.OldHash+x.row.EndedHashes != ""
	switch {
	case x.row.Accepts(m.c.TokenHash(token)):
		return nil
	case x.row.TokenHash != "" && (rotated || x.row.Source != job.SourceImport):
		m.warn("These executors keep the token that they were given here, which is not the one from XXL-JOB.", x.Name)
		return nil
	case token == "":
		m.weak[job.WeakEmptyToken] = append(m.weak[job.WeakEmptyToken], x.Name)
	case token == xxlmap.DefaultToken:
		m.weak[job.WeakDefaultToken] = append(m.weak[job.WeakDefaultToken], x.Name)
	}
	d.Token, d.EmptyToken = token, token == ""
	return check.Token(token)
}

func (m *importer) noteSharedTokens() error {
	stored, err := m.Executors()
	holders := map[string]int{}
	for _, row := range stored {
		holders[row.TokenHash]++
	}
	for _, x := range m.chosen {
		if x.row.TokenHash != "" && holders[x.row.TokenHash] > 1 {
			m.inform("These executors share a token, as they did there. So any of their instances can register under another's name, be sent its parameters "+
				"and scripts, report its results and call its instances. Rotating gives each its own, without a gap.", x.Name)
		}
	}
	return err
}

func (m *importer) noteInstances(x *executorPlan) error {
	instances, err := m.InstancesOf(x.row.ID)
	here := map[string]bool{}
	for _, i := range instances {
		here[i.Identity] = true
	}
	if len(x.Groups) == 0 {
		return err
	}
	g := x.Groups[0]
	// A group that is not manual lists the instances that had last registered.
	addresses, _ := xxlmap.Addresses(job.XXLGroup{Manual: true, Addresses: g.Addresses})
	for _, address := range addresses {
		if strings.HasPrefix(address, "https:") {
			m.warn("XXL-JOB accepted any certificate from these instances. Here it must be valid, and from an authority that the scheduler trusts.", withDetail(x.Name, address))
		}
		if m.in.Resume && !g.Manual && !here[rules.AddressIdentity(address)] {
			m.warn("These instances had registered there, and have not yet here, which takes up to 30 s. Until then runs wait, or go to the others.", withDetail(x.Name, address))
		}
	}
	return err
}
