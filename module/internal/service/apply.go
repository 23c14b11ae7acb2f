package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

func (a api) Apply(ctx context.Context, m job.Manifest, options ...job.ApplyOption) ([]job.Change, error) {
	return get(ctx, a, func(c *call) ([]job.Change, error) {
		for _, option := range options {
			if err := checkChoice("options", option, job.DryRun, job.Prune); err != nil {
				return nil, err
			}
		}
		if err := c.needToApply(ctx, m); err != nil {
			return nil, err
		}
		calendars, err := checkCalendars(m.Calendars)
		if err != nil {
			return nil, err
		}
		executors, seen := make([]executorDraft, len(m.Executors)), map[string]bool{}
		for i, x := range m.Executors {
			path := fmt.Sprintf("executors[%d]", i)
			executors[i], err = c.executorDraft(x, path)
			if err != nil {
				return nil, err
			}
			for n := range executors[i].jobs {
				executors[i].jobs[n].applied = true
			}
			if seen[executors[i].key] {
				return nil, nameTaken(path+".name", "executor %q is defined twice; names ignore letter case and outer spaces", x.Name)
			}
			seen[executors[i].key] = true
		}
		return editWithReply(ctx, c, func(e *edit) ([]job.Change, error) {
			e.dryRun, e.pruning = slices.Contains(options, job.DryRun), slices.Contains(options, job.Prune)
			err := e.saveManifest(calendars, executors)
			return e.changes, err
		})
	})
}

func (e *edit) saveManifest(calendars []job.Calendar, executors []executorDraft) error {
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
		d.whole = e.pruning
		if err := e.saveExecutor(&x, d, job.SourceFile); err != nil {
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
		if err := e.followDefaults(was, x); err != nil {
			return err
		}
	}
	return e.followCalendars(changedCalendars)
}

// prune comes before saving, so that a job which takes another's place can have its handler.
func (e *edit) prune(d executorDraft) error {
	if err := e.c.need(e.ctx, executorScope(d.settings.Name), job.MayEdit); err != nil {
		return job.Within(d.path, err)
	}
	rows, err := e.FileJobs(d.key)
	if err != nil {
		return err
	}
	held, err := e.findHolders(d.key, d.jobs)
	if err != nil {
		return err
	}
	kept := held.ids()
	return e.dropJobs(slices.DeleteFunc(rows, func(row *store.Job) bool { return kept[row.ID] })...)
}

// needToApply asks also for what the manifest leaves as it is, or its answer would show what is stored.
// More is asked for what turns out to change.
func (c *call) needToApply(ctx context.Context, m job.Manifest) error {
	for i, x := range m.Executors {
		path := fmt.Sprintf("executors[%d]", i)
		if len(x.Jobs) == 0 {
			if err := c.need(ctx, executorScope(x.Name), job.MayEdit); err != nil {
				return job.Within(path, err)
			}
		}
		for j, d := range x.Jobs {
			if err := c.need(ctx, job.Scope{Executor: x.Name, Job: d.Name}, job.MayEdit); err != nil {
				return job.Within(fmt.Sprintf("%s.jobs[%d]", path, j), err)
			}
		}
	}
	if len(m.Executors) == 0 {
		return c.needSomewhere(ctx, job.MayEdit)
	}
	return nil
}

// fileMayTake lets a file change a job from the API, and take one over, with its history, from code that has given it up.
func fileMayTake(e *edit, _ job.Ref, holder *store.Job) (job.Source, error) {
	if holder == nil {
		return job.SourceFile, nil
	}
	if holder.Source != job.SourceCode { // applying an export must not hand a job from the API to a later prune
		return holder.Source, nil
	}
	// An executor that is merely down has not given up its jobs, and could not start again without them.
	instances, err := e.InstancesOf(holder.ExecutorID)
	if err == nil && (holder.UndeclaredAt == 0 || !slices.ContainsFunc(instances, declares)) {
		err = nameTaken("name", "job %s is declared in code; to define it in a file, register its handler with job.HandlerOnly() first", refOf(holder))
	}
	return job.SourceFile, err
}
