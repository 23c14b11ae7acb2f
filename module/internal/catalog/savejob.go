package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	defaultKeepRuns = 100_000
	defaultKeepAge  = job.Duration(30 * 24 * time.Hour)
	// ScriptsKept is how many versions of its script a job keeps.
	ScriptsKept = 30
)

// A sourceRule decides whether a draft may take its name from the job that has it,
// which is nil if there is none, and returns the source of the result.
type sourceRule func(e *Edit, ref job.Ref, holder *store.Job) (job.Source, error)

// saveJobs creates or updates some of an executor's jobs.
func (e *Edit) saveJobs(x store.Executor, drafts []Draft, may sourceRule) error {
	held, err := e.findStored(x.NameKey, drafts)
	if err != nil {
		return err
	}
	sources, fresh := make([]job.Source, len(drafts)), int64(0)
	for i, d := range drafts {
		if held.byDraft[d.key] == nil && d.imported.ID == 0 {
			fresh++
		}
		sources[i], err = may(e, job.Ref{Executor: x.Name, Job: d.Name}, held.byDraft[d.key])
		if err != nil {
			return job.Within(d.path, err)
		}
	}
	if err := e.checkHandlers(x, drafts, held.ids()); err != nil {
		return err
	}
	nextID, err := e.newJobIDs(fresh)
	if err != nil {
		return err
	}
	defaults, err := defaultAlerts(x)
	if err == nil && fresh > 0 {
		_, err = service.Decode[job.Alerts]("the alert rules of executor "+x.Name, defaults)
	}
	if err != nil {
		return err
	}
	for i, d := range drafts {
		was, row := held.byDraft[d.key], store.Job{ID: nextID, ExecutorID: x.ID, ExecutorName: x.Name, ExecutorKey: x.NameKey, NameKey: d.key, DefaultAlerts: defaults}
		switch {
		case was != nil:
			row = *was
		case d.imported.ID != 0:
			row.ID, row.Version = d.imported.ID, int64(len(d.imported.EarlierScripts))
		default:
			nextID++
		}
		row.Baseline = cmp.Or(d.imported.Baseline, row.Baseline)
		if row.UndeclaredAt != 0 {
			e.revived = append(e.revived, row.ID)
		}
		row.Source, row.Digests, row.UndeclaredAt = sources[i], d.digests, 0
		if err := e.rename(held, was, &row, d); err != nil {
			return job.Within(d.path, err)
		}
		if err := e.saveJob(was, &row, d); err != nil {
			return job.Within(d.path, err)
		}
	}
	return nil
}

// checkHandlers lets jobs have one handler only if all of them say that it is shared. saved has the ids of the drafts' jobs.
func (e *Edit) checkHandlers(x store.Executor, drafts []Draft, saved map[int64]bool) error {
	type user struct {
		name   string
		shared bool
	}
	users := map[string]user{}
	for _, d := range drafts {
		if d.Handler != "" {
			users[d.Handler] = user{}
		}
	}
	others, err := e.JobsUsing(x.ID, slices.Collect(maps.Keys(users)), len(drafts)+1)
	for _, other := range others {
		if !saved[other.ID] {
			users[other.Handler] = user{other.Name, !other.SoleHandler.Valid}
		}
	}
	for _, d := range drafts {
		if u := users[d.Handler]; u.name != "" && (!u.shared || !d.SharedHandler) {
			return job.Within(d.path, check.Taken("handler", "job %s/%s already uses handler %q; if both are meant to, "+
				"mark both with shared_handler: true or job.SharedHandler()", x.Name, u.name, d.Handler))
		}
		if d.Handler != "" {
			users[d.Handler] = user{d.Name, d.SharedHandler}
		}
	}
	return err
}

// saveJob gives row the draft's definition. was is the row as it is stored, or nil.
func (e *Edit) saveJob(was, row *store.Job, d Draft) error {
	if was == nil && d.StartPaused {
		e.AfterWrite(row.ID, func() error { return e.Add(row.ID, rules.HaltJob{Reason: rules.Paused}) })
	}
	d.StartPaused = false // it is state, which a definition does not hold
	var old job.Definition
	readable := false
	if was != nil {
		var err error
		old, err = e.c.Engine.Definition(was)
		readable = err == nil
	}
	now, err := revealHeaders(d.Definition, old, readable)
	if err != nil {
		return err
	}
	old.Schedules = withDialects(old.Schedules)
	now.Schedules, err = e.resolveSchedules(d, old.Schedules, row.Spec)
	if err != nil {
		return err
	}
	unchanged := readable && service.JSON(now) == service.JSON(old)
	if !unchanged {
		if d.returning {
			old.Schedules = now.Schedules
		}
		if err := e.define(row, now, old); err != nil {
			return err
		}
		row.SetLinks(nil)
		row.Author = ""
		if was != nil {
			e.redefined[row.ID] = true
		}
		if was != nil && isHTTPOrScript(now) && !isHTTPOrScript(old) {
			e.retyped = append(e.retyped, row.ID)
		}
		if was != nil && len(now.Causes) > 0 {
			e.narrowed[row.ID] = d
		}
	}
	l := referrer{row: row, path: d.path, references: referencesOf(row.ExecutorName, now), author: e.authorOf(d), unchanged: unchanged}
	relinked := len(l.references) > 0 && (!unchanged || row.Author != string(l.author))
	if relinked {
		e.referrers = append(e.referrers, l)
	}
	row.FormerHandlers = formerHandlers(was, row, d)
	row.ScriptAt = cmp.Or(d.imported.ScriptAt, row.ScriptAt)
	switch {
	case was == nil:
		e.added = append(e.added, row)
	case *row != *was || relinked:
		e.changed = append(e.changed, store.Edit[store.Job]{Was: was, Now: row})
	default:
		return nil
	}
	if was != nil && was.Version == row.Version && was.Source == row.Source {
		return nil // only its author, or what is remembered of its declarations or its import, has changed
	}
	return e.recordJobChange(was, row)
}

// requireForChange asks for the permissions that some parts of a definition need of their own.
func (e *Edit) requireForChange(ref job.Ref, d, old job.Definition) error {
	// Whoever changes a job decides when, and with what, it starts those that it names.
	for _, n := range referencesOf(ref.Executor, d) {
		if err := e.require(job.Scope(n.ref), job.MayTrigger); err != nil {
			return job.Within(n.field, err)
		}
	}
	switch {
	case d.Script != nil && (old.Script == nil || *old.Script != *d.Script):
		return job.Within("script", e.require(job.Scope(ref), job.MayEditScripts))
	case d.HTTP != nil && service.JSON(old.HTTP) != service.JSON(d.HTTP):
		return job.Within("http", e.require(job.Scope(ref), job.MayEditHTTPJobs))
	case d.SharedHandler && (!old.SharedHandler || old.Handler != d.Handler):
		return job.Within("shared_handler", e.require(job.Scope(ref), job.MayShareHandlers))
	}
	return nil
}

// revealHeaders puts the stored secrets in place of job.Hidden. They stay with
// their origin, or whoever may edit a job could have them sent to a server of their own.
func revealHeaders(d, old job.Definition, readable bool) (job.Definition, error) {
	origin := func(r *job.HTTPRequest) string {
		target, _, _ := strings.Cut(r.URL, "${")
		if u, err := url.Parse(target); err == nil {
			return u.Scheme + "://" + strings.ToLower(u.Host)
		}
		return r.URL
	}
	return httpjob.MapSecrets(d, func(name, value string) (string, error) {
		if value != job.Hidden {
			return value, nil
		}
		if readable && old.HTTP != nil && origin(old.HTTP) == origin(d.HTTP) {
			for oldName, stored := range old.HTTP.Headers {
				if strings.EqualFold(name, oldName) {
					return stored, nil
				}
			}
		}
		return "", job.Invalid("", "%s keeps a stored value, but this job has none for that header and host; give the value", job.Hidden)
	})
}

// define makes a new version of a job.
func (e *Edit) define(row *store.Job, d, old job.Definition) error {
	if err := e.requireForChange(job.Ref{Executor: row.ExecutorName, Job: d.Name}, d, old); err != nil {
		return err
	}
	if err := e.checkSchedules(d.Schedules, old.Schedules); err != nil {
		return err
	}
	if err := checkChannels(e.c, d.Alerts); err != nil && row.Source != job.SourceCode {
		return err
	}
	sealed, err := httpjob.MapSecrets(d, func(_, value string) (string, error) { return e.Seal(value) })
	if err != nil {
		return err
	}
	row.Spec = spellInHours(service.JSON(sealed), row.Spec, d.Schedules)
	if len(row.Spec) > maxSpecBytes {
		return job.Invalid("", "the whole definition takes %d bytes, over the limit of %d", len(row.Spec), maxSpecBytes)
	}
	row.Version++
	row.Name, row.Handler = d.Name, d.Handler
	row.SetWords(d.Description)
	row.SoleHandler.String, row.SoleHandler.Valid = "", d.Handler != "" && !d.SharedHandler
	if row.SoleHandler.Valid {
		row.SoleHandler.String = d.Handler
	}
	row.UsesCalendar = slices.ContainsFunc(d.Schedules, func(s job.Schedule) bool { return s.Calendar != "" })
	row.KeepRuns, row.KeepMillis = int64(cmp.Or(d.Retention.Runs, defaultKeepRuns)), cmp.Or(d.Retention.Age, defaultKeepAge).Milliseconds()
	if d.Script == nil || old.Script != nil && *old.Script == *d.Script {
		return nil
	}
	row.ScriptAt = max(e.Now(), row.ScriptAt+1)
	e.scripts = append(e.scripts, &store.Script{JobID: row.ID, Version: row.Version, Language: d.Script.Language, Source: d.Script.Source, SavedAt: e.Now()})
	return nil
}

// checkSchedules lets a schedule that has run its course stay, so that the rest of its job can still be changed.
func (e *Edit) checkSchedules(schedules, old []job.Schedule) error {
	tables, err := e.CompileSchedules(schedules)
	for i, t := range tables {
		kept := slices.ContainsFunc(old, func(s job.Schedule) bool { return service.JSON(s) == service.JSON(schedules[i]) })
		if !kept && t.First(e.Now()) == 0 {
			return job.Invalid(fmt.Sprintf("schedules[%d]", i), "it would never fire: it has no due time after %s, "+
				"so check its times, its end and its calendar", service.Time(e.Now()).In(t.Zone).Format(time.RFC3339))
		}
	}
	return err
}

// AddJob creates a job, and returns its id.
func (e *Edit) AddJob(x store.Executor, d job.Definition) (int64, error) {
	if err := e.saveOne(x, d, mustBeNew); err != nil {
		return 0, err
	}
	return e.added[len(e.added)-1].ID, nil
}

// ReplaceJob changes a job's definition, if it is at that version.
func (e *Edit) ReplaceJob(x store.Executor, d job.Definition, version int64) error {
	return e.saveOne(x, d, mustBeAtVersion(version))
}

func (e *Edit) saveOne(x store.Executor, d job.Definition, may sourceRule) error {
	drafts, err := newDrafts(e.c, []job.Definition{d}, func(int) string { return "" })
	if err != nil {
		return err
	}
	return e.saveJobs(x, drafts, may)
}

// ImportJobs creates or updates one or more imported jobs, given by rising id, and stores the earlier scripts of the new ones.
func (e *Edit) ImportJobs(x store.Executor, drafts []Draft) error {
	if err := e.RaiseCount(store.JobIDs, drafts[len(drafts)-1].imported.ID+1); err != nil {
		return err
	}
	for _, d := range drafts {
		e.scripts = append(e.scripts, d.imported.EarlierScripts...)
	}
	return e.saveJobs(x, drafts, func(_ *Edit, _ job.Ref, holder *store.Job) (job.Source, error) {
		return cmp.Or(holder, &store.Job{Source: job.SourceImport}).Source, nil
	})
}
