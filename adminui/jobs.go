package adminui

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belfryhq/belfry/module/job"
)

const outcomesShown = 12

// listed is a page of a list, or why its filters select none.
type listed[T any] struct {
	items   []T
	next    string
	problem error
}

// listOf keeps a fault in the filters on the page, where they can be mended.
func listOf[T any](items []T, next string, err error) (listed[T], error) {
	if errors.Is(err, job.ErrInvalid) || errors.Is(err, job.ErrNotFound) {
		return listed[T]{problem: err}, nil
	}
	return listed[T]{items: items, next: next}, err
}

// filtered reports whether the query narrows a list.
func (v *view) filtered(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return v.param(name) != "" })
}

func showJobs(v *view) error {
	jobs, err := listOf(v.API.ListJobs(v.ctx, job.Query{
		Executor: v.param("executor"), Search: v.param("q"), Status: job.Status(v.param("status")), Recent: outcomesShown, Page: v.page(),
	}))
	if err != nil {
		return err
	}
	executors, err := v.executorsWhere(job.MayRead)
	if err = cmp.Or(err, v.askRights(each(jobs.items, func(info job.Info) job.Scope { return job.Scope(refOf(info)) })...)); err != nil {
		return err
	}
	return v.render(v.jobsPage(jobs, executors))
}

// mayCreateJobs reports whether the visitor may edit all of an executor, of those that have been listed.
func (v *view) mayCreateJobs() bool {
	for scope := range v.scoped {
		if scope.Job == "" && v.may(job.MayEdit, scope) {
			return true
		}
	}
	return false
}

// mayRun reports whether the visitor may start a job from here.
func (v *view) mayRun(info job.Info) bool {
	return v.may(job.MayTrigger, job.Scope(refOf(info))) && admitsConsole(info)
}

func admitsConsole(info job.Info) bool {
	causes := info.Definition.Causes
	return !info.Retired && (len(causes) == 0 || slices.Contains(causes, job.CauseConsole))
}

// maySelect reports whether some action on a selection is open to the visitor for that job.
func (v *view) maySelect(info job.Info) bool {
	scope := job.Scope(refOf(info))
	return v.may(job.MayTrigger, scope) || v.may(job.MayPause, scope) || v.may(job.MayEdit, scope)
}

// pauseTone marks a job that the scheduler has paused, as bad if that was for failing.
func pauseTone(info job.Info) string {
	return choose(info.PauseReason == "", "idle", choose(info.FailedRun != 0, "bad", "warn"))
}

// lastOutcome returns the latest run that has begun or ended.
func lastOutcome(info job.Info) (run job.RunInfo, found bool) {
	if i := slices.IndexFunc(info.Recent, func(r job.RunInfo) bool { return r.State != job.Waiting }); i >= 0 {
		return info.Recent[i], true
	}
	return run, false
}

func oldestFirst(runs []job.RunInfo) []job.RunInfo {
	runs = slices.Clone(runs)
	slices.Reverse(runs)
	return runs
}

// forJobs acts on each job that the form names. One that fails does not stop the others.
func (v *view) forJobs(act func(context.Context, job.Ref) error, target string, told func(n int64) string) error {
	names := v.r.Form["name"]
	if len(names) == 0 || len(names) > pageSize {
		return job.Invalid("", "%s", v.T("Select between 1 and %d jobs.", pageSize))
	}
	var done int64
	var first error
	for _, name := range names {
		ref, err := job.ParseRef(name)
		if err == nil {
			err = act(v.ctx, ref)
		}
		if err == nil {
			done++
		} else if first == nil {
			first = err
		}
	}
	if fault, ok := errors.AsType[*job.Error](first); ok && len(names) > 1 {
		return job.Errorf(fault.Kind, "%s", v.T("Done for %d of %d jobs. %s", done, len(names), v.Message(fault.Message, fault.Phrase)))
	}
	return v.done(first, target, told(done))
}

func pauseJobs(v *view) error {
	return v.forJobs(v.API.PauseJob, "", func(n int64) string { return v.N(n, "Paused %s job", "Paused %s jobs") })
}

func resumeJobs(v *view) error {
	return v.forJobs(v.API.ResumeJob, "", func(n int64) string { return v.N(n, "Resumed %s job", "Resumed %s jobs") })
}

func deleteJobs(v *view) error {
	target := choose(v.param("leave") != "", v.url("/all-jobs"), "")
	return v.forJobs(v.API.DeleteJob, target, func(n int64) string { return v.N(n, "Deleted %s job", "Deleted %s jobs") })
}

func runJobs(v *view) error {
	trigger := func(ctx context.Context, ref job.Ref) error {
		_, err := v.API.Trigger(ctx, job.Trigger{Job: ref})
		return err
	}
	return v.forJobs(trigger, "", func(n int64) string { return v.N(n, "Started %s run", "Started %s runs") })
}
