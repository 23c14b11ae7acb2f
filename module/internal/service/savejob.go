package service

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	defaultKeepRuns = 100_000
	defaultKeepAge  = job.Duration(30 * 24 * time.Hour)
	scriptsKept     = 30
)

// A claim decides whether a draft may take its name from the job that has it,
// which is nil if there is none, and returns the source of the result.
type claim func(e *edit, ref job.Ref, holder *store.Job) (job.Source, error)

// saveJobs creates or updates some of an executor's jobs.
func (e *edit) saveJobs(x store.Executor, drafts []draft, may claim) error {
	held, err := e.findHolders(x.NameKey, drafts)
	if err != nil {
		return err
	}
	sources, fresh := make([]job.Source, len(drafts)), int64(0)
	for i, d := range drafts {
		if held.of[d.key] == nil && d.imported.id == 0 {
			fresh++
		}
		sources[i], err = may(e, job.Ref{Executor: x.Name, Job: d.Name}, held.of[d.key])
		if err != nil {
			return job.Within(d.path, err)
		}
	}
	if err := e.checkHandlers(x, drafts, held.ids()); err != nil {
		return err
	}
	nextID, err := e.takeJobIDs(fresh)
	if err != nil {
		return err
	}
	defaults, err := defaultAlerts(x)
	if err == nil && fresh > 0 {
		_, err = readWhole[job.Alerts]("the alert rules of executor "+x.Name, defaults)
	}
	if err != nil {
		return err
	}
	for i, d := range drafts {
		was, row := held.of[d.key], store.Job{ID: nextID, ExecutorID: x.ID, ExecutorName: x.Name, ExecutorKey: x.NameKey, NameKey: d.key, DefaultAlerts: defaults}
		switch {
		case was != nil:
			row = *was
		case d.imported.id != 0:
			row.ID, row.Version = d.imported.id, d.imported.earlierVersions
		default:
			nextID++
		}
		row.Baseline = cmp.Or(d.imported.baseline, row.Baseline)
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

func byKey(rows []*store.Job) map[string]*store.Job {
	jobs := make(map[string]*store.Job, len(rows))
	for _, row := range rows {
		jobs[row.NameKey] = row
	}
	return jobs
}

func (e *edit) takeJobIDs(n int64) (int64, error) {
	if n == 0 {
		return 0, nil
	}
	first, err := e.TakeIDs(store.JobIDs, n)
	if err == nil && first+n > math.MaxInt32 {
		return 0, job.Errorf(job.ErrRefused, "job ids, which XXL-JOB executors hold in 32 bits, have run out")
	}
	return first, err
}

// checkHandlers lets jobs have one handler only if all of them say that it is shared. saved has the ids of the drafts' jobs.
func (e *edit) checkHandlers(x store.Executor, drafts []draft, saved map[int64]bool) error {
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
			return job.Within(d.path, nameTaken("handler", "job %s/%s already uses handler %q; if both are meant to, "+
				"mark both with shared_handler: true or job.SharedHandler()", x.Name, u.name, d.Handler))
		}
		if d.Handler != "" {
			users[d.Handler] = user{d.Name, d.SharedHandler}
		}
	}
	return err
}

// saveJob gives row the draft's definition. was is the row as it is stored, or nil.
func (e *edit) saveJob(was, row *store.Job, d draft) error {
	if was == nil && d.StartPaused {
		e.onGate(row.ID, func() error { return e.Halt(row.ID, store.Paused) })
	}
	d.StartPaused = false // it is state, which a definition does not hold
	var old job.Definition
	readable := false
	if was != nil {
		var err error
		old, err = e.c.engine.Definition(was)
		readable = err == nil
	}
	now, err := revealHeaders(d.Definition, old, readable)
	if err != nil {
		return err
	}
	old.Schedules = withDialects(old.Schedules)
	now.Schedules, err = e.settleSchedules(d, old.Schedules, row.Spec)
	if err != nil {
		return err
	}
	unchanged := readable && encode(now) == encode(old)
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
	l := linker{row: row, path: d.path, namings: namings(row.ExecutorName, now), author: e.authorOf(d), unchanged: unchanged}
	relinked := len(l.namings) > 0 && (!unchanged || row.Author != string(l.author))
	if relinked {
		e.linkers = append(e.linkers, l)
	}
	row.FormerHandlers = formerHandlers(was, row, d)
	row.ScriptAt = cmp.Or(d.imported.scriptAt, row.ScriptAt)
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
	return e.noteJob(was, row)
}

// needForChange asks for the permissions that some parts of a definition need of their own.
func (e *edit) needForChange(ref job.Ref, d, old job.Definition) error {
	// Whoever changes a job decides when, and with what, it starts those that it names.
	for _, n := range namings(ref.Executor, d) {
		if err := e.c.need(e.ctx, job.Scope(n.ref), job.MayTrigger); err != nil {
			return job.Within(n.field, err)
		}
	}
	switch {
	case d.Script != nil && (old.Script == nil || *old.Script != *d.Script):
		return job.Within("script", e.c.need(e.ctx, job.Scope(ref), job.MayEditScripts))
	case d.HTTP != nil && encode(old.HTTP) != encode(d.HTTP):
		return job.Within("http", e.c.need(e.ctx, job.Scope(ref), job.MayEditHTTPJobs))
	case d.SharedHandler && (!old.SharedHandler || old.Handler != d.Handler):
		return job.Within("shared_handler", e.c.need(e.ctx, job.Scope(ref), job.MayShareHandlers))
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
func (e *edit) define(row *store.Job, d, old job.Definition) error {
	if err := e.needForChange(job.Ref{Executor: row.ExecutorName, Job: d.Name}, d, old); err != nil {
		return err
	}
	if err := e.checkSchedules(d.Schedules, old.Schedules); err != nil {
		return err
	}
	if err := e.c.checkChannels(d.Alerts); err != nil && row.Source != job.SourceCode {
		return err
	}
	sealed, err := httpjob.MapSecrets(d, func(_, value string) (string, error) { return e.seal(value) })
	if err != nil {
		return err
	}
	row.Spec = spellInHours(encode(sealed), row.Spec, d.Schedules)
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
func (e *edit) checkSchedules(schedules, old []job.Schedule) error {
	tables, err := e.c.engine.Schedules.Compile(schedules, e.Calendar)
	for i, t := range tables {
		kept := slices.ContainsFunc(old, func(s job.Schedule) bool { return encode(s) == encode(schedules[i]) })
		if !kept && t.First(e.Now()) == 0 {
			return job.Invalid(fmt.Sprintf("schedules[%d]", i), "it would never fire: it has no due time after %s, "+
				"so check its times, its end and its calendar", instant(e.Now()).In(t.Zone).Format(time.RFC3339))
		}
	}
	return err
}
