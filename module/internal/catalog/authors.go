package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// A job's author decides when, and with what, it starts others. So the author must be allowed to start
// every job that it reaches, both when the job is saved and when a job further down the chain is.

// An author is a user, a token or an executor, as it is stored with a job. The empty one may start anything.
type author string

// instancePrefix begins the id of the Go executors that hold an executor's token.
const instancePrefix = "instance/"

func (a author) user() (user job.User) {
	_ = json.Unmarshal([]byte(a), &user) // a damaged one is a stranger
	return user
}

func (a author) isInstance() bool {
	user := a.user()
	return user.Kind == job.KindSystem && strings.HasPrefix(user.ID, instancePrefix)
}

func authorOfInstance(x store.Executor, kind job.InstanceKind) author {
	if kind == job.InstanceInProcess {
		return ""
	}
	return author(service.JSON(job.User{Kind: job.KindSystem, ID: instancePrefix + x.NameKey}))
}

func (e *Edit) authorOf(d Draft) author {
	if e.c.Unlimited() {
		return e.declaredBy[d.key]
	}
	return author(service.JSON(e.c.User))
}

// offer has the jobs of an instance that joins checked, even if another has declared them first.
func (e *Edit) offer(x store.Executor, kind job.InstanceKind, jobs []job.Definition) {
	for _, d := range jobs {
		l := referrer{path: codePath(d), references: referencesOf(x.Name, d), author: authorOfInstance(x, kind)}
		if l.author != "" && len(l.references) > 0 {
			e.offered = append(e.offered, l)
		}
	}
}

func isHTTPOrScript(d job.Definition) bool { return d.HTTP != nil || d.Script != nil }

// links maps the id of a job to those that it names.
type links map[int64][]int64

func linksOf(rows []*store.Job) links {
	l := links{}
	for _, row := range rows {
		l[row.ID] = row.LinkIDs()
	}
	return l
}

func (l links) reversed() links {
	back := links{}
	for from, named := range l {
		for _, to := range named {
			back[to] = append(back[to], from)
		}
	}
	return back
}

// reachable returns some jobs with all that they start, directly or not. It passes over those seen, and adds to them.
func (l links) reachable(seen map[int64]bool, from ...int64) (found []int64) {
	for next := slices.Clone(from); len(next) > 0; next = next[1:] {
		id := next[0]
		if !seen[id] {
			seen[id] = true
			found = append(found, id)
			next = append(next, l[id]...)
		}
	}
	return found
}

// authorCheck judges the chains of jobs as an edit leaves them.
type authorCheck struct {
	*Edit
	before, after links
	targets       map[job.Scope]*target
	// saved has the jobs whose rows the edit is about to write.
	saved map[int64]*store.Job
	// allowed has the jobs that each author has been found to be allowed, with all that they reach.
	allowed map[author]map[int64]bool
}

// checkAuthors takes the jobs that named others before the edit, and those that it writes.
func (e *Edit) checkAuthors(stored, saved []*store.Job, targets map[job.Scope]*target) error {
	r := authorCheck{Edit: e, before: linksOf(stored), after: linksOf(slices.Concat(stored, saved)),
		targets: targets, saved: byID(saved), allowed: map[author]map[int64]bool{}}
	for _, l := range e.offered {
		if err := r.checkReferrer(l); err != nil {
			return job.Within(l.path, err)
		}
	}
	for _, l := range e.referrers {
		err := r.checkReferrer(l)
		denied := errors.Is(err, job.ErrDenied)
		switch {
		case err == nil:
			l.row.Author = string(l.author)
		case denied && e.declaring:
			l.row.Author = string(l.author)
			e.pauseUnauthorized(l.row, err)
		case !denied || !l.unchanged:
			return job.Within(l.path, err)
		}
	}
	return r.checkEarlier(stored)
}

// pauseUnauthorized is for a job that an executor's token has declared. Its schedules are the token's only way to start it.
func (e *Edit) pauseUnauthorized(row *store.Job, cause error) {
	ref := RefOf(row)
	text := fmt.Sprintf("job %s has been paused, as it would start more than its author may: %v; "+
		"shorten its chain, or define it in a file, and then resume it", ref, cause)
	e.AfterWrite(row.ID, func() error {
		halt, err := e.Halted(row.ID)
		if err != nil {
			return err
		}
		e.Audit(e.c.AuditEntry("job.pause", ref.String(), job.Scope(ref), PauseState(halt&anyPause != 0), PauseState(true)))
		alert := e.Raise(row.ExecutorID, row.ID, ref, job.AlertProblem, &job.Alerts{})
		alert.Times, alert.Text = 1, text
		e.OnCommit(func() { e.c.Engine.Log.Warn(text) })
		return e.Add(row.ID, rules.HaltJob{Reason: rules.Paused})
	})
}

func (r authorCheck) checkReferrer(l referrer) error {
	if l.author == "" {
		return nil
	}
	if r.allowed[l.author] == nil {
		r.allowed[l.author] = map[int64]bool{}
	}
	for _, n := range l.references {
		named := r.targets[store.KeyScope(job.Scope(n.ref))]
		if named == nil { // only a version that is not in force may name a job that has gone
			continue
		}
		err := r.requireToStart(l.author, r.after.reachable(r.allowed[l.author], named.id))
		if err != nil {
			delete(r.allowed, l.author)
			return job.Within(n.field, err)
		}
	}
	return nil
}

// checkEarlier judges what the edit adds to the chains that lead to its jobs. What those reached already stays as it is.
func (r authorCheck) checkEarlier(stored []*store.Job) error {
	earlier := map[int64]bool{}
	r.after.reversed().reachable(earlier, slices.Collect(maps.Keys(r.redefined))...)
	for _, row := range stored {
		row = cmp.Or(r.saved[row.ID], row)
		if !earlier[row.ID] || row.Author == "" || r.redefined[row.ID] {
			continue
		}
		// Any other author could trigger the job that the code extends, and so gains nothing by a link to it.
		if r.declaring && !author(row.Author).isInstance() {
			continue
		}
		known := map[int64]bool{}
		r.before.reachable(known, row.ID)
		added := slices.DeleteFunc(r.after.reachable(map[int64]bool{}, r.after[row.ID]...), func(id int64) bool {
			return known[id] && !slices.Contains(r.retyped, id)
		})
		err := r.requireToStart(author(row.Author), added)
		denied := errors.Is(err, job.ErrDenied)
		switch {
		case denied && r.declaring:
			r.pauseUnauthorized(row, err)
		case denied:
			return job.Errorf(job.ErrRefused, "job %s would then start more than its author may: %v; "+
				"take this job out of that one's chain, or have someone who may start both save that one", RefOf(row), err)
		case err != nil:
			return err
		}
	}
	return nil
}

// requireToStart returns an error of kind ErrDenied unless an author may start all the jobs.
func (r authorCheck) requireToStart(a author, ids []int64) error {
	user := a.user()
	rows, err := r.JobNames(ids)
	if err != nil {
		return err
	}
	jobs := byID(rows)
	for _, id := range ids {
		if err := r.requireToStartJob(user, cmp.Or(r.saved[id], jobs[id])); err != nil {
			return err
		}
	}
	return nil
}

func (r authorCheck) requireToStartJob(user job.User, row *store.Job) error {
	if row == nil { // it has been purged
		return nil
	}
	if user.Kind != job.KindSystem {
		allowed, err := r.c.UserAllowed(r.ctx, user, job.Scope(RefOf(row)), job.MayTrigger)
		if !allowed && err == nil {
			return access.Denied(user, job.MayTrigger, job.Scope(RefOf(row)))
		}
		return err
	}
	_, executorKey, _ := strings.Cut(user.ID, "/")
	if row.ExecutorKey != executorKey {
		return job.Errorf(job.ErrDenied, "an executor's token cannot start job %s, which is another executor's", RefOf(row))
	}
	// The job API may trigger any job of its executor.
	if strings.HasPrefix(user.ID, access.JobAPIPrefix) || row.Handler != "" {
		return nil
	}
	if r.saved[row.ID] == nil {
		rows, err := r.Jobs([]int64{row.ID})
		if len(rows) == 0 {
			return err
		}
		row = rows[0]
	}
	d, err := RedactedDefinition(row)
	if isHTTPOrScript(d) {
		return job.Errorf(job.ErrDenied, "an executor's token cannot start job %s, which is an HTTP job or a script", RefOf(row))
	}
	return err
}
