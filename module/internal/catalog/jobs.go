package catalog

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// AwaitingMove is on an imported job until the move ends, or someone resumes it. After that no import pauses or resumes it.
const AwaitingMove = rules.StartedThere | rules.StoppedThere

const anyPause = rules.Paused | rules.PausedByFailures | AwaitingMove

// DescribeSource words a job's source for an error.
func DescribeSource(source job.Source) string {
	switch source {
	case job.SourceCode:
		return "declared in code"
	case job.SourceFile:
		return "applied from a file"
	case job.SourceImport:
		return "imported from XXL-JOB"
	default:
		return "made through the API"
	}
}

// RefOf returns a job's present names.
func RefOf(row *store.Job) job.Ref { return job.Ref{Executor: row.ExecutorName, Job: row.Name} }

func mustBeNew(_ *Edit, _ job.Ref, holder *store.Job) (job.Source, error) {
	if holder != nil {
		return "", check.Taken("name", "job %s, %s, already has that name", RefOf(holder), DescribeSource(holder.Source))
	}
	return job.SourceAPI, nil
}

func mustBeAtVersion(version int64) sourceRule {
	return func(_ *Edit, ref job.Ref, holder *store.Job) (job.Source, error) {
		switch {
		case holder == nil:
			return "", ErrNoJob(ref)
		case holder.Source == job.SourceCode:
			return "", job.Errorf(job.ErrRefused, "job %s is declared in code, and can be changed only there", RefOf(holder))
		case version < 1 && version != job.AnyVersion:
			return "", job.Invalid("version", "give the version that you read, or -1 to overwrite whatever has changed since")
		case version != job.AnyVersion && version != holder.Version:
			return "", job.Errorf(job.ErrStale, "job %s is at version %d, not %d; read it again", RefOf(holder), holder.Version, version)
		}
		// What the caller has read from this node would lack the rest.
		if _, err := strictDefinition(holder); err != nil && version != job.AnyVersion {
			return "", err
		}
		return holder.Source, nil
	}
}

// ErrNoJob says that no job has the name.
func ErrNoJob(ref job.Ref) error { return job.Errorf(job.ErrNotFound, "there is no job %s", ref) }

// FindJob finds a job by any of its names, and returns an error if there is none.
func FindJob(db *store.Conn, ref job.Ref) (*store.Job, error) {
	keys, err := check.Keys(ref)
	if err != nil {
		return nil, err
	}
	rows, err := db.JobsNamed(keys.Executor, []string{keys.Job})
	if err == nil && len(rows) == 0 {
		rows, err = db.JobsByAlias(keys.Executor, keys.Job)
	}
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, ErrNoJob(ref))
	}
	return rows[0], nil
}

func (a API) CreateJob(ctx context.Context, executor string, d job.Definition) (job.Info, error) {
	return a.putJob(ctx, executor, d, mustBeNew)
}

func (a API) UpdateJob(ctx context.Context, executor string, d job.Definition, version int64) (job.Info, error) {
	return a.putJob(ctx, executor, d, mustBeAtVersion(version))
}

func (a API) putJob(ctx context.Context, executor string, d job.Definition, may sourceRule) (job.Info, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) (job.Info, error) {
		if err := c.Require(ctx, job.Scope{Executor: executor, Job: d.Name}, job.MayEdit); err != nil {
			return job.Info{}, err
		}
		drafts, err := newDrafts(c, []job.Definition{d}, func(int) string { return "" })
		if err != nil {
			return job.Info{}, err
		}
		err = TransactOn(ctx, c, executor, func(e *Edit) error {
			x, err := FindExecutor(e.Conn, executor)
			if err != nil {
				return err
			}
			return e.saveJobs(x, drafts, may)
		})
		if err != nil {
			return job.Info{}, err
		}
		return readJob(ctx, c, job.Ref{Executor: executor, Job: d.Name}, describeJob)
	})
}

func (a API) DeleteJob(ctx context.Context, ref job.Ref) error {
	return access.Exec(ctx, a.Caller, func(c *access.Call) error {
		if err := c.RequireOnJob(ctx, ref, job.MayEdit); err != nil {
			return err
		}
		return TransactOn(ctx, c, ref.Executor, func(e *Edit) error {
			was, err := FindJob(e.Conn, ref)
			if err != nil {
				return err
			}
			if was.NameKey != canonical.Key(ref.Job) { // whoever tidies up after a rename does not mean the renamed job
				return job.Errorf(job.ErrRefused, "%s is an earlier name of job %s; to delete that job, give its present name", ref, RefOf(was))
			}
			if was.Source == job.SourceCode && was.UndeclaredAt == 0 {
				return job.Errorf(job.ErrRefused, "job %s is declared by code that is running; remove it there first, or pause it", RefOf(was))
			}
			return e.dropJobs(was)
		})
	})
}

// PauseState is how the audit trail shows whether a job is paused.
func PauseState(paused bool) string { return fmt.Sprintf(`{"paused":%t}`, paused) }

func (a API) PauseJob(ctx context.Context, ref job.Ref) error { return a.setPaused(ctx, ref, true) }

func (a API) ResumeJob(ctx context.Context, ref job.Ref) error { return a.setPaused(ctx, ref, false) }

func (a API) setPaused(ctx context.Context, ref job.Ref, pause bool) error {
	return access.Exec(ctx, a.Caller, func(c *access.Call) error {
		if err := c.RequireOnJob(ctx, ref, job.MayPause); err != nil {
			return err
		}
		return c.Engine.Edit(ctx, func(b *engine.Batch) error {
			row, err := FindJob(b.Conn, ref)
			if err != nil {
				return err
			}
			halt, err := b.Halted(row.ID)
			if err != nil {
				return err
			}
			action, change := "job.resume", rules.Action(rules.ResumeJob{Reasons: anyPause})
			if pause {
				action, change = "job.pause", rules.HaltJob{Reason: rules.Paused}
			}
			b.Audit(c.AuditEntry(action, RefOf(row).String(), job.Scope(ref), PauseState(halt&anyPause != 0), PauseState(pause)))
			return b.Add(row.ID, change)
		})
	})
}

// CheckExists tells a misspelt name from an empty list.
func CheckExists(db *store.Conn, scope job.Scope) (err error) {
	switch {
	case scope.Job != "":
		_, err = FindJob(db, job.Ref(scope))
	case scope.Executor != "":
		_, err = FindExecutor(db, scope.Executor)
	}
	return err
}
