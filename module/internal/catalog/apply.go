package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

func (a API) Apply(ctx context.Context, m job.Manifest, options ...job.ApplyOption) ([]job.Change, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) ([]job.Change, error) {
		for _, option := range options {
			if err := check.Choice("options", option, job.DryRun, job.Prune); err != nil {
				return nil, err
			}
		}
		if err := requireToApply(ctx, c, m); err != nil {
			return nil, err
		}
		calendars, err := checkCalendars(m.Calendars)
		if err != nil {
			return nil, err
		}
		executors, seen := make([]ExecutorDraft, len(m.Executors)), map[string]bool{}
		for i, x := range m.Executors {
			path := fmt.Sprintf("executors[%d]", i)
			executors[i], err = NewExecutorDraft(c, x, path)
			if err != nil {
				return nil, err
			}
			for n := range executors[i].jobs {
				executors[i].jobs[n].applied = true
			}
			if seen[executors[i].key] {
				return nil, check.Taken(path+".name", "executor %q is defined twice; names ignore letter case and outer spaces", x.Name)
			}
			seen[executors[i].key] = true
		}
		return TransactWithReply(ctx, c, func(e *Edit) ([]job.Change, error) {
			e.DryRun, e.pruning = slices.Contains(options, job.DryRun), slices.Contains(options, job.Prune)
			err := e.saveManifest(calendars, executors)
			return e.changes, err
		})
	})
}

func (e *Edit) saveManifest(calendars []job.Calendar, executors []ExecutorDraft) error {
	changedCalendars, err := e.saveCalendars(calendars)
	if err != nil {
		return err
	}
	for _, d := range executors {
		was, err := e.Executor(d.key)
		if err != nil {
			return err
		}
		x := was
		d.Replace = e.pruning
		if err := e.PutExecutor(&x, d, job.SourceFile); err != nil {
			return err
		}
		if e.pruning {
			if err := e.prune(d); err != nil {
				return err
			}
		}
		if err := e.saveJobs(x, d.jobs, fileMayTake); err != nil {
			return err
		}
		if err := e.propagateAlertDefaults(was, x); err != nil {
			return err
		}
	}
	return e.rescheduleCalendarUsers(changedCalendars)
}

// prune comes before saving, so that a job which takes another's place can have its handler.
func (e *Edit) prune(d ExecutorDraft) error {
	if err := e.require(job.Scope{Executor: d.settings.Name}, job.MayEdit); err != nil {
		return job.Within(d.path, err)
	}
	rows, err := e.FileJobs(d.key)
	if err != nil {
		return err
	}
	held, err := e.findStored(d.key, d.jobs)
	if err != nil {
		return err
	}
	kept := held.ids()
	return e.dropJobs(slices.DeleteFunc(rows, func(row *store.Job) bool { return kept[row.ID] })...)
}

// requireToApply asks also for what the manifest leaves as it is, or its answer would show what is stored.
// More is asked for what turns out to change.
func requireToApply(ctx context.Context, c *access.Call, m job.Manifest) error {
	for i, x := range m.Executors {
		path := fmt.Sprintf("executors[%d]", i)
		if len(x.Jobs) == 0 {
			if err := c.Require(ctx, job.Scope{Executor: x.Name}, job.MayEdit); err != nil {
				return job.Within(path, err)
			}
		}
		for j, d := range x.Jobs {
			if err := c.Require(ctx, job.Scope{Executor: x.Name, Job: d.Name}, job.MayEdit); err != nil {
				return job.Within(fmt.Sprintf("%s.jobs[%d]", path, j), err)
			}
		}
	}
	if len(m.Executors) == 0 {
		return c.RequireAnywhere(ctx, job.MayEdit)
	}
	return nil
}

// fileMayTake lets a file change a job from the API, and take one over, with its history, from code that has given it up.
func fileMayTake(e *Edit, _ job.Ref, holder *store.Job) (job.Source, error) {
	if holder == nil {
		return job.SourceFile, nil
	}
	if holder.Source != job.SourceCode { // applying an export must not hand a job from the API to a later prune
		return holder.Source, nil
	}
	// An executor that is merely down has not given up its jobs, and could not start again without them.
	instances, err := e.InstancesOf(holder.ExecutorID)
	if err == nil && (holder.UndeclaredAt == 0 || !slices.ContainsFunc(instances, declares)) {
		err = check.Taken("name", "job %s is declared in code; to define it in a file, register its handler with job.HandlerOnly() first", RefOf(holder))
	}
	return job.SourceFile, err
}
