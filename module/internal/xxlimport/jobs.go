package xxlimport

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/xxlmap"
	"github.com/belfryhq/belfry/module/job"
)

// jobPlan is one of XXL-JOB's jobs on its way in.
type jobPlan struct {
	job.XXLInfo
	executor *executorPlan
	// was is its row from an earlier import, or nil.
	was *store.Job
	// oldScript is the script in that row, if it has one.
	oldScript job.Script
	// theirs is what the row says, and ours what the job will be, with what has been set here.
	theirs, ours job.Definition
	remarks      xxlmap.Remarks
	// leftOut says why it cannot be saved.
	leftOut string
}

// forgottenAfter is the age at which a run without a result holds up no move. XXL-JOB leaves some lost ones open for ever.
const forgottenAfter = 24 * time.Hour

const deletedHere = "it has been deleted here"

func (j *jobPlan) ref() job.Ref { return job.Ref{Executor: j.executor.row.Name, Job: j.ours.Name} }

// broken jobs would not do what was meant, so no import resumes them.
func (j *jobPlan) broken() bool { return j.leftOut != "" || j.remarks.Broken() || j.executor.Broken() }

// subject is how a note names it.
func (j *jobPlan) subject() string {
	if j.ours.Name == "" {
		return fmt.Sprintf("job %d of %s", j.ID, j.executor.row.Name)
	}
	return fmt.Sprintf("%s (%d)", j.ref(), j.ID)
}

func (m *importer) importJobs() error {
	ids, there := make([]int64, len(m.in.Jobs)), map[int64]bool{}
	for i, x := range m.in.Jobs {
		ids[i], there[x.ID] = x.ID, true
	}
	rows, err := m.Jobs(ids)
	if err = cmp.Or(err, m.refuseScripts()); err != nil {
		return err
	}
	// refs has the jobs that are here once the import is done.
	stored, refs := map[int64]*store.Job{}, map[int64]job.Ref{}
	for _, row := range rows {
		stored[row.ID] = row
		if !row.Deleted && row.Baseline != "" {
			refs[row.ID] = catalog.RefOf(row)
		}
	}
	for _, x := range m.chosen {
		if err := m.planJobs(x, stored, there); err != nil {
			return err
		}
		for _, j := range x.jobs {
			if j.leftOut == "" {
				refs[j.ID] = j.ref()
			}
		}
	}
	if err := m.linkChildren(refs); err != nil {
		return err
	}
	// Jobs are stopped there before their executor moves on its own, and then the earlier import knows which were started.
	stoppedForMove := !slices.ContainsFunc(m.chosen, func(x *executorPlan) bool {
		return slices.ContainsFunc(x.Jobs, func(j job.XXLInfo) bool { return j.Started })
	})
	for _, x := range m.chosen {
		if err := m.saveJobs(x, stoppedForMove); err != nil {
			return err
		}
	}
	return nil
}

func (m *importer) refuseScripts() error {
	scripts := 0
	for _, x := range m.chosen {
		for _, j := range x.Jobs {
			if xxlmap.Script(j.GlueType, "") != nil {
				scripts++
			}
		}
	}
	if scripts == 0 || m.c.Scripts || m.in.SkipScripts {
		return nil
	}
	return job.Errorf(job.ErrRefused, "nothing was imported: script jobs are switched off, and %d of the jobs are GLUE scripts; "+
		"set scripts: true or Config.Scripts on the scheduler, or skip the scripts", scripts)
}

// planJobs works out an executor's jobs, but for their children.
func (m *importer) planJobs(x *executorPlan, stored map[int64]*store.Job, there map[int64]bool) error {
	for _, info := range x.Jobs {
		j := &jobPlan{XXLInfo: info, executor: x, was: stored[info.ID]}
		if err := m.planJob(j); err != nil {
			return err
		}
		x.jobs = append(x.jobs, j)
	}
	neighbours, err := m.JobsWithin(store.Within{{Executor: x.row.NameKey}})
	for _, row := range neighbours {
		if row.Baseline != "" && !there[row.ID] {
			m.warn("These jobs have been deleted there since an earlier import. They are kept here, and no import resumes them.", fmt.Sprintf("%s (%d)", catalog.RefOf(row), row.ID))
			m.AfterWrite(row.ID, func() error {
				_, err := m.updatePause(job.XXLInfo{ID: row.ID}, catalog.RefOf(row), false)
				return err
			})
		}
	}
	shareHandlers(x.jobs, neighbours)
	nameJobs(x.jobs, neighbours)
	return err
}

func (m *importer) planJob(j *jobPlan) (err error) {
	j.theirs, j.remarks = xxlmap.Definition(j.XXLInfo, m.in.Zone)
	j.ours = j.theirs
	switch {
	case (j.was == nil || j.was.Deleted) && m.earlier[jobMark(j)]:
		j.was, j.leftOut = nil, deletedHere
		return nil
	case j.was == nil:
	case j.was.Deleted:
		return job.Errorf(job.ErrRefused, "nothing was imported: job %d has been deleted here, and its id is in use until its history has been removed; "+
			"try again in a few minutes", j.ID)
	case j.was.Baseline == "" || j.was.ExecutorID != j.executor.row.ID:
		return errOtherOwner(fmt.Sprint("job ", j.ID), catalog.RefOf(j.was).String(), j.executor.Name)
	default:
		j.ours, err = m.c.Engine.Definition(j.was)
		if err != nil {
			return err
		}
		j.oldScript = *cmp.Or(j.ours.Script, &job.Script{})
		then := j.ours.Then // which linkChildren merges, once all have their names
		j.ours = xxlmap.Merge(j.ours, j.theirs, j.was.Baseline)
		j.ours.Then = then
	}
	unnamed := j.ours
	unnamed.Name = "job"
	err = catalog.CheckDefinition(m.c, catalog.Normalize(m.c, unnamed))
	switch {
	case j.ID < 1 || j.ID > math.MaxInt32:
		j.leftOut = "a job's id must be between 1 and 2147483647"
	case j.theirs.Script != nil && m.in.SkipScripts:
		j.leftOut = "scripts were to be skipped"
	case j.theirs.Handler == "" && j.theirs.Script == nil:
		j.leftOut = j.remarks[0].String()
	case err != nil:
		j.leftOut = err.Error()
	}
	return nil
}

// shareHandlers marks the jobs that have one handler. It leaves out those whose handler is the own of a job that the import does not write.
func shareHandlers(jobs []*jobPlan, neighbours []*store.Job) {
	written, users, owners := map[int64]bool{}, map[string]int{}, map[string]string{}
	for _, j := range jobs {
		if j.leftOut == "" {
			written[j.ID] = true
			users[j.ours.Handler]++
		}
	}
	for _, row := range neighbours {
		if written[row.ID] {
			continue
		}
		users[row.Handler]++
		if row.SoleHandler.Valid {
			owners[row.Handler] = row.Name
		}
	}
	for _, j := range jobs {
		handler := j.ours.Handler
		switch {
		case j.leftOut != "" || handler == "":
		case owners[handler] != "":
			j.leftOut = fmt.Sprintf("job %s has handler %q, and does not share it", owners[handler], handler)
		case users[handler] > 1:
			j.ours.SharedHandler = true
			j.remarks = append(j.remarks, xxlmap.Remark{Text: "These jobs have a handler in common, so it is marked as shared, and they are named after their descriptions.", Detail: handler})
		}
	}
}

// nameJobs gives all the new jobs that want the same name their ids, so that no name depends on the order. An earlier import's names stay.
func nameJobs(jobs []*jobPlan, neighbours []*store.Job) {
	wanted := map[string]int{}
	for _, row := range neighbours {
		wanted[row.NameKey]++
	}
	fresh := slices.DeleteFunc(slices.Clone(jobs), func(j *jobPlan) bool { return j.was != nil || j.leftOut != "" })
	for _, j := range fresh {
		j.ours.Name = xxlmap.Name(j.ours)
		wanted[canonical.Key(j.ours.Name)]++
	}
	for _, j := range fresh {
		if wanted[canonical.Key(j.ours.Name)] > 1 {
			j.ours.Name = xxlmap.Numbered(j.ours.Name, j.ID, func(name string) bool { return wanted[canonical.Key(name)] > 0 })
			wanted[canonical.Key(j.ours.Name)]++
			j.remarks = append(j.remarks, xxlmap.Remark{Text: "These jobs would have had the same name as another, so theirs end in their ids."})
		}
	}
}

// linkChildren turns children into the jobs that each starts, and tells of the links that cross from one scheduler to the other.
func (m *importer) linkChildren(refs map[int64]job.Ref) error {
	families, moved := xxlmap.Families(m.in.Jobs), map[int64]*jobPlan{}
	for _, x := range m.chosen {
		for _, j := range x.jobs {
			moved[j.ID] = j
		}
	}
	for _, parent := range m.in.Jobs {
		j := moved[parent.ID]
		for _, id := range families[parent.ID].Children {
			switch child, here := refs[id]; {
			case j == nil && here && moved[id] != nil:
				m.warn("These jobs have a parent in another executor. It starts them here once its executor has been imported after theirs.",
					withDetail(moved[id].subject(), fmt.Sprint("parent ", parent.ID)))
			case j == nil || j.leftOut != "":
			case !here:
				m.warn("A child is not here, so it is not started. Once it is, import the parent's executor again.", withDetail(j.subject(), fmt.Sprint(id)))
			default:
				j.theirs.Then = append(j.theirs.Then, xxlmap.NameFrom(j.executor.row.Name, child))
			}
		}
		if j == nil || j.leftOut != "" {
			continue
		}
		j.remarks = append(j.remarks, families[j.ID].Remarks...)
		j.ours.Then = xxlmap.Merge(j.ours, j.theirs, cmp.Or(j.was, &store.Job{}).Baseline).Then
		if len(j.ours.Then) > 0 && j.ours.Shards.PerInstance {
			m.inform("A broadcast job's children start once, when all its shards have succeeded. There they started once for each shard that did.", j.subject())
		}
	}
	return nil
}

func (m *importer) saveJobs(x *executorPlan, stoppedForMove bool) error {
	var drafts []catalog.Draft
	for _, j := range x.jobs {
		line := job.ImportedJob{ID: j.ID, Executor: x.row.Name, Name: j.ours.Name, Description: j.theirs.Description, Outcome: job.ImportLeftOut}
		switch j.leftOut {
		case deletedHere:
			m.warn("These jobs have been deleted here since an earlier import, and do not come back.", j.subject())
		case "":
			m.mark(jobMark(j))
			drafts = append(drafts, catalog.ImportedDraft(m.c, j.ours, j.subject(), m.importedPart(j)))
			line.Outcome = m.outcomeOf(j)
			m.noteJob(j)
		default:
			m.warn("These jobs are left out. Mend them there and import again, or make them here.", withDetail(j.subject(), j.leftOut))
		}
		n := len(m.report.Jobs)
		m.report.Jobs = append(m.report.Jobs, line)
		if j.leftOut == "" || j.was != nil {
			m.AfterWrite(j.ID, func() (err error) {
				m.report.Jobs[n].State, err = m.setPauseState(j, stoppedForMove)
				return err
			})
		}
	}
	if len(drafts) == 0 {
		return nil
	}
	return m.ImportJobs(x.row, drafts)
}

func (m *importer) outcomeOf(j *jobPlan) job.ImportOutcome {
	if j.was == nil {
		return job.ImportCreated
	}
	if old, err := m.c.Engine.Definition(j.was); err == nil && service.JSON(old) == service.JSON(catalog.Normalize(m.c, j.ours)) {
		return job.ImportUnchanged
	}
	return job.ImportUpdated
}

// importedPart returns what a job keeps from XXL-JOB. It also audits the remarks on the scripts that arrive.
func (m *importer) importedPart(j *jobPlan) catalog.Imported {
	d := catalog.Normalize(m.c, j.ours)
	kept := catalog.Imported{ID: j.ID, Baseline: xxlmap.Baseline(j.theirs)}
	if d.Script == nil || j.theirs.Script == nil || *d.Script != *j.theirs.Script {
		return kept
	}
	kept.ScriptAt = service.Millis(j.GlueUpdatedAt)
	history := j.GlueHistory[max(0, len(j.GlueHistory)-catalog.ScriptsKept):]
	if j.was != nil {
		if len(history) > 0 && *d.Script != j.oldScript {
			m.keepRemark(j, history[len(history)-1])
		}
		return kept
	}
	if len(history) < len(j.GlueHistory) {
		m.inform("A job keeps its last 30 scripts, so the older ones of these are left out.", j.subject())
	}
	for i, glue := range history {
		m.keepRemark(j, glue)
		script := xxlmap.Script(cmp.Or(glue.Type, j.GlueType), glue.Source)
		switch {
		case script == nil || check.Text("", script.Source, job.MaxScriptBytes) != nil:
			m.warn("An earlier version of a script is too large, or not a script, and is left out.", withDetail(j.subject(), glue.SavedAt.In(m.zone).Format(time.DateTime)))
		case i < len(history)-1 || *script != *d.Script:
			kept.EarlierScripts = append(kept.EarlierScripts, &store.Script{
				JobID: j.ID, Version: int64(len(kept.EarlierScripts) + 1), Language: script.Language, Source: script.Source, SavedAt: service.Millis(glue.SavedAt),
			})
		}
	}
	return kept
}

// keepRemark puts it where those of /jobcode/save go. The time tells which version it is about.
func (m *importer) keepRemark(j *jobPlan, glue job.XXLGlue) {
	if glue.Remark == "" {
		return
	}
	m.Audit(m.c.AuditEntry("job.remark", j.ref().String(), job.Scope(j.ref()), "", service.JSON(struct {
		Remark  string    `json:"remark"`
		SavedAt time.Time `json:"saved_at,omitzero"`
	}{work.Clip(glue.Remark, xxlmap.MaxRemarkBytes), service.Time(service.Millis(glue.SavedAt))})))
}

func (m *importer) noteJob(j *jobPlan) {
	subject := j.subject()
	m.remark(subject, j.remarks...)
	for _, s := range j.theirs.Schedules {
		m.remark(subject, xxlmap.CheckTimes(s.Cron, m.zone, service.Time(m.Now()), xxlmap.NextFiring(j.XXLInfo))...)
	}
	if j.Started && j.broken() {
		m.warn("These jobs are started there, but stay paused because of another warning. Mend them, and resume them yourself.", subject)
	}
	if xxlmap.Baseline(j.ours) != xxlmap.Baseline(j.theirs) {
		m.inform("These jobs have been edited here, and keep those edits.", subject)
	}
	if len(j.ours.Alerts.Emails) > 0 && len(m.c.Alerts.Names()) == 0 {
		m.warn("These jobs have alarm addresses, but the scheduler has no alert channel. Add an email channel to its configuration.", subject)
	}
	if j.OpenRuns > 0 && service.Time(m.Now()).Sub(j.OpenSince) < forgottenAfter {
		m.inFlight = append(m.inFlight, subject)
	}
	if j.OpenRuns > 0 {
		m.warn("These jobs have a run in flight there. It is not known here, so it may overlap with the first run here, "+
			"and a result that comes here starts no child, retry or alert.",
			withDetail(subject, fmt.Sprintf("%d without a result, the latest from %s", j.OpenRuns, j.OpenSince.In(m.zone).Format(time.DateTime))))
	}
}
