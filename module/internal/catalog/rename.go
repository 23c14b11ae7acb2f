package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// A job that is renamed keeps its row, and so its id, queue and history. Its earlier names stay
// as aliases, by which callers, other jobs and bindings go on finding it.

// checkRenames is for the drafts of one executor.
func checkRenames(drafts []Draft) error {
	users := map[string]string{}
	for _, d := range drafts {
		users[d.key] = d.Name
	}
	for _, d := range drafts {
		if d.RenamedFrom == "" {
			continue
		}
		key := canonical.Key(d.RenamedFrom)
		err := cmp.Or(check.Name("renamed_from", d.RenamedFrom), check.InvalidIf(key == d.key, "renamed_from", "it is the job's own name; names ignore letter case"))
		if user, taken := users[key]; err == nil && taken {
			err = check.Taken("renamed_from", "job %q has or had the name %q too; a name can belong to only one job", user, d.RenamedFrom)
		}
		if err != nil {
			return job.Within(d.path, err)
		}
		users[key] = d.Name
	}
	return nil
}

// keys returns those of all the names that a draft gives its job, its own first.
func (d Draft) keys() []string {
	keys := append([]string{d.key}, d.otherKeys...)
	if d.RenamedFrom != "" {
		keys = append(keys, canonical.Key(d.RenamedFrom))
	}
	return keys
}

// storedJobs has the stored jobs that some drafts of an executor stand for.
type storedJobs struct {
	// byDraft has them by their drafts' keys.
	byDraft map[string]*store.Job
	// byName has them, and others, by any of their names.
	byName  map[string]*store.Job
	aliases map[string]int64
}

// ids returns the set of the jobs that the drafts stand for.
func (h storedJobs) ids() map[int64]bool {
	ids := make(map[int64]bool, len(h.byDraft))
	for _, row := range h.byDraft {
		ids[row.ID] = true
	}
	return ids
}

func (e *Edit) findStored(executorKey string, drafts []Draft) (storedJobs, error) {
	listed := map[string]bool{}
	var keys []string
	for _, d := range drafts {
		for _, key := range d.keys() {
			listed[key] = true
			keys = append(keys, key)
		}
	}
	h, err := e.readStored(executorKey, keys)
	if err != nil {
		return h, err
	}
	taken := map[int64]string{}
	for _, d := range drafts {
		holder, err := h.find(d, listed)
		if err != nil {
			return h, job.Within(d.path, err)
		}
		if holder == nil {
			continue
		}
		if other, twice := taken[holder.ID]; twice {
			return h, job.Within(d.path, check.Taken("renamed_from", "it stands for job %s, and so does job %q", RefOf(holder), other))
		}
		h.byDraft[d.key], taken[holder.ID] = holder, d.Name
	}
	return h, nil
}

func (e *Edit) readStored(executorKey string, keys []string) (storedJobs, error) {
	rows, err := e.JobsNamed(executorKey, keys)
	if err != nil {
		return storedJobs{}, err
	}
	h := storedJobs{byDraft: map[string]*store.Job{}, byName: map[string]*store.Job{}}
	for _, row := range rows {
		h.byName[row.NameKey] = row
	}
	h.aliases, err = e.AliasesOf(executorKey)
	if err != nil {
		return h, err
	}
	for _, key := range keys {
		if h.byName[key] != nil || h.aliases[key] == 0 {
			continue
		}
		rows, err := e.JobsByAlias(executorKey, key)
		if err != nil {
			return h, err
		}
		for _, row := range rows {
			h.byName[key] = row
		}
	}
	return h, nil
}

// find returns the job that a draft stands for, or nil. listed has the keys of all the drafts.
func (h storedJobs) find(d Draft, listed map[string]bool) (holder *store.Job, _ error) {
	for _, key := range d.keys() {
		row := h.byName[key]
		if row == nil {
			continue
		}
		// A draft with just an earlier name is a rollback, if the job still says that it was renamed from it.
		rollback := saysRenamedFrom(row, key) && !listed[row.NameKey] && d.imported.ID == 0
		if key == d.key && key != row.NameKey && !rollback {
			continue
		}
		if holder != nil && holder.ID != row.ID {
			return nil, check.Taken("renamed_from", "%s and %s are two jobs, and cannot become one; delete one of them, or leave renamed_from out", RefOf(holder), RefOf(row))
		}
		holder = row
	}
	return holder, nil
}

func saysRenamedFrom(row *store.Job, key string) bool {
	if row.NameKey == key {
		return false
	}
	d, err := RedactedDefinition(row)
	return err == nil && canonical.Key(d.RenamedFrom) == key
}

// rename gives a row its draft's name, and stores the aliases. was is nil for a new job.
func (e *Edit) rename(h storedJobs, was, row *store.Job, d Draft) error {
	keys := d.keys()
	if was != nil && was.NameKey != d.key {
		keys = append(keys, was.NameKey)
	}
	if id := h.aliases[d.key]; id != 0 && id != row.ID {
		if err := e.freeAlias(h, d.key); err != nil {
			return err
		}
	}
	row.NameKey = d.key
	if len(keys) == 1 {
		return nil
	}
	for _, key := range keys {
		if h.aliases[key] == row.ID {
			continue
		}
		// Whoever has rights to one name gets them to the other.
		if err := e.require(job.Scope{Executor: row.ExecutorName, Job: key}, job.MayEdit); err != nil {
			return job.Within("renamed_from", err)
		}
		if err := e.changeAliases(); err != nil {
			return err
		}
		if err := e.AddAlias(store.Alias{ExecutorKey: row.ExecutorKey, NameKey: key, JobID: row.ID}); err != nil {
			return err
		}
		h.aliases[key] = row.ID
	}
	return nil
}

// formerHandlers is store.Job's for a job that is being saved. Code tells which handlers its instances offer, and a file cannot.
func formerHandlers(was, row *store.Job, d Draft) string {
	switch {
	case row.Source == job.SourceCode:
		return strings.Join(d.otherHandlers, "\n")
	case was == nil:
		return ""
	case was.NameKey != d.key:
		return was.Handler
	case d.RenamedFrom == "" && row.Version != was.Version:
		return ""
	}
	return was.FormerHandlers
}

// freeAlias lets another job have an earlier name of a renamed one, unless something would then mean the wrong job.
func (e *Edit) freeAlias(h storedJobs, key string) error {
	renamed := h.byName[key]
	if err := cmp.Or(e.changeAliases(), e.require(job.Scope{Executor: renamed.ExecutorName}, job.MayEdit)); err != nil {
		return err
	}
	scope := job.Scope{Executor: renamed.ExecutorKey, Job: key}
	inUse := func(user string) error {
		return check.Taken("name", "it is an earlier name of job %s, and %s still uses it; change that first", RefOf(renamed), user)
	}
	if saysRenamedFrom(renamed, key) && !h.ids()[renamed.ID] {
		return inUse("its renamed_from")
	}
	if slices.ContainsFunc(e.bindings, func(b job.Binding) bool { return store.KeyScope(b.Scope) == scope }) {
		return inUse("a binding or a token")
	}
	linked, err := e.LinkedJobs()
	if err != nil {
		return err
	}
	for _, row := range linked {
		d, err := RedactedDefinition(row)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(referencesOf(row.ExecutorName, d), func(n reference) bool { return store.KeyScope(job.Scope(n.ref)) == scope }) {
			return inUse("job " + RefOf(row).String())
		}
	}
	delete(h.aliases, key)
	return e.DeleteAlias(scope.Executor, key)
}

// dropAliases frees all the names of the jobs that are being deleted.
func (e *Edit) dropAliases() error {
	if len(e.dropped) == 0 {
		return nil
	}
	aliases, err := e.Aliases()
	if err != nil {
		return err
	}
	for _, a := range aliases {
		if _, dropped := e.dropped[a.JobID]; !dropped {
			continue
		}
		if err := e.changeAliases(); err != nil {
			return err
		}
		if err := e.DeleteAlias(a.ExecutorKey, a.NameKey); err != nil {
			return err
		}
	}
	return nil
}

// changeAliases must come before any change of them, since they are part of the policy.
func (e *Edit) changeAliases() (err error) {
	if !e.aliasesChanged {
		e.aliasesChanged = true
		e.bindings, err = e.c.LockBindings(e.Batch)
	}
	return err
}

// findAliased fills in the targets that are named by an alias. The saved jobs have not been written yet.
func (e *Edit) findAliased(targets map[job.Scope]*target, saved []*store.Job) error {
	aliases, err := e.Aliases()
	if err != nil {
		return err
	}
	for _, a := range aliases {
		scope := job.Scope{Executor: a.ExecutorKey, Job: a.NameKey}
		if _, named := targets[scope]; !named {
			continue
		}
		stored, err := e.Jobs([]int64{a.JobID})
		if err != nil {
			return err
		}
		if row := byID(slices.Concat(stored, saved))[a.JobID]; row != nil {
			d, err := RedactedDefinition(row)
			if err != nil {
				return err
			}
			targets[scope] = &target{row.ID, d}
		}
	}
	return nil
}

// sharesRename reports whether one list of jobs has a job that the other has renamed.
func sharesRename(some, others []job.Definition) bool {
	renames := func(later, earlier []job.Definition) bool {
		return slices.ContainsFunc(later, func(d job.Definition) bool {
			return d.RenamedFrom != "" && slices.ContainsFunc(earlier, func(old job.Definition) bool { return canonical.Key(old.Name) == canonical.Key(d.RenamedFrom) })
		})
	}
	return renames(some, others) || renames(others, some)
}
