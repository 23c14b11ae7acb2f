package service

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// A job that is renamed keeps its row, and so its id, queue and history. Its earlier names stay
// as aliases, by which callers, other jobs and bindings go on finding it.

// checkRenames is for the drafts of one executor.
func checkRenames(drafts []draft) error {
	users := map[string]string{}
	for _, d := range drafts {
		users[d.key] = d.Name
	}
	for _, d := range drafts {
		if d.RenamedFrom == "" {
			continue
		}
		key := store.Key(d.RenamedFrom)
		err := cmp.Or(checkName("renamed_from", d.RenamedFrom), refuseIf(key == d.key, "renamed_from", "it is the job's own name; names ignore letter case"))
		if user, taken := users[key]; err == nil && taken {
			err = nameTaken("renamed_from", "job %q has or had the name %q too; a name can belong to only one job", user, d.RenamedFrom)
		}
		if err != nil {
			return job.Within(d.path, err)
		}
		users[key] = d.Name
	}
	return nil
}

// keys returns those of all the names that a draft gives its job, its own first.
func (d draft) keys() []string {
	keys := append([]string{d.key}, d.otherKeys...)
	if d.RenamedFrom != "" {
		keys = append(keys, store.Key(d.RenamedFrom))
	}
	return keys
}

// holders has the stored jobs that some drafts of an executor stand for.
type holders struct {
	// of has them by their drafts' keys.
	of map[string]*store.Job
	// named has them, and others, by any of their names.
	named   map[string]*store.Job
	aliases map[string]int64
}

// ids returns the set of the jobs that the drafts stand for.
func (h holders) ids() map[int64]bool {
	ids := make(map[int64]bool, len(h.of))
	for _, row := range h.of {
		ids[row.ID] = true
	}
	return ids
}

func (e *edit) findHolders(executorKey string, drafts []draft) (holders, error) {
	listed := map[string]bool{}
	var keys []string
	for _, d := range drafts {
		for _, key := range d.keys() {
			listed[key], keys = true, append(keys, key)
		}
	}
	h, err := e.readHolders(executorKey, keys)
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
			return h, job.Within(d.path, nameTaken("renamed_from", "it stands for job %s, and so does job %q", refOf(holder), other))
		}
		h.of[d.key], taken[holder.ID] = holder, d.Name
	}
	return h, nil
}

func (e *edit) readHolders(executorKey string, keys []string) (holders, error) {
	rows, err := e.JobsNamed(executorKey, keys)
	if err != nil {
		return holders{}, err
	}
	h := holders{of: map[string]*store.Job{}, named: byKey(rows)}
	h.aliases, err = e.AliasesOf(executorKey)
	if err != nil {
		return h, err
	}
	for _, key := range keys {
		if h.named[key] != nil || h.aliases[key] == 0 {
			continue
		}
		rows, err := e.JobsByAlias(executorKey, key)
		if err != nil {
			return h, err
		}
		for _, row := range rows {
			h.named[key] = row
		}
	}
	return h, nil
}

// find returns the job that a draft stands for, or nil. listed has the keys of all the drafts.
func (h holders) find(d draft, listed map[string]bool) (holder *store.Job, _ error) {
	for _, key := range d.keys() {
		row := h.named[key]
		if row == nil {
			continue
		}
		// A draft with just an earlier name is a rollback, if the job still says that it was renamed from it.
		rollback := saysRenamedFrom(row, key) && !listed[row.NameKey] && d.imported.id == 0
		if key == d.key && key != row.NameKey && !rollback {
			continue
		}
		if holder != nil && holder.ID != row.ID {
			return nil, nameTaken("renamed_from", "%s and %s are two jobs, and cannot become one; delete one of them, or leave renamed_from out", refOf(holder), refOf(row))
		}
		holder = row
	}
	return holder, nil
}

func saysRenamedFrom(row *store.Job, key string) bool {
	if row.NameKey == key {
		return false
	}
	d, err := shownDefinition(row)
	return err == nil && store.Key(d.RenamedFrom) == key
}

// rename gives a row its draft's name, and stores the aliases. was is nil for a new job.
func (e *edit) rename(h holders, was, row *store.Job, d draft) error {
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
		if err := e.c.need(e.ctx, job.Scope{Executor: row.ExecutorName, Job: key}, job.MayEdit); err != nil {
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
func formerHandlers(was, row *store.Job, d draft) string {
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
func (e *edit) freeAlias(h holders, key string) error {
	renamed := h.named[key]
	if err := cmp.Or(e.changeAliases(), e.c.need(e.ctx, executorScope(renamed.ExecutorName), job.MayEdit)); err != nil {
		return err
	}
	scope := job.Scope{Executor: renamed.ExecutorKey, Job: key}
	inUse := func(user string) error {
		return nameTaken("name", "it is an earlier name of job %s, and %s still uses it; change that first", refOf(renamed), user)
	}
	if saysRenamedFrom(renamed, key) && !h.ids()[renamed.ID] {
		return inUse("its renamed_from")
	}
	if slices.ContainsFunc(e.access.Bindings, func(b job.Binding) bool { return store.KeyScope(b.Scope) == scope }) {
		return inUse("a binding or a token")
	}
	linked, err := e.LinkedJobs()
	if err != nil {
		return err
	}
	for _, row := range linked {
		d, err := shownDefinition(row)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(namings(row.ExecutorName, d), func(n naming) bool { return store.KeyScope(job.Scope(n.ref)) == scope }) {
			return inUse("job " + refOf(row).String())
		}
	}
	delete(h.aliases, key)
	return e.DeleteAlias(scope.Executor, key)
}

// dropAliases frees all the names of the jobs that are being deleted.
func (e *edit) dropAliases() error {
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
func (e *edit) changeAliases() error {
	if e.access != nil {
		return nil
	}
	locker := *e.c // the call keeps the policy that it began with
	err := locker.lockAccess(e.Batch)
	e.access = locker.policy
	return err
}

// findAliased fills in the targets that are named by an alias. The saved jobs have not been written yet.
func (e *edit) findAliased(targets map[job.Scope]*target, saved []*store.Job) error {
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
		for _, row := range slices.Concat(stored, saved) {
			if row.ID != a.JobID {
				continue
			}
			d, err := shownDefinition(row)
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
			return d.RenamedFrom != "" && slices.ContainsFunc(earlier, func(old job.Definition) bool { return store.Key(old.Name) == store.Key(d.RenamedFrom) })
		})
	}
	return renames(some, others) || renames(others, some)
}
