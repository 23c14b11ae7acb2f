package catalog

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// SettingsOf decodes an executor's row, which may be the zero value.
func SettingsOf(x store.Executor) (job.Executor, error) {
	return service.Decode[job.Executor]("the settings of executor "+x.Name, x.Spec)
}

// ErrNoExecutor says that no executor has the name.
func ErrNoExecutor(name string) error {
	return job.Errorf(job.ErrNotFound, "there is no executor %q", name)
}

// FindExecutor returns an error if there is none.
func FindExecutor(db *store.Conn, name string) (store.Executor, error) {
	key, err := check.Key("executor", name)
	if err != nil {
		return store.Executor{}, err
	}
	x, err := db.Executor(key)
	if err == nil && x.ID == 0 {
		err = ErrNoExecutor(name)
	}
	return x, err
}

func (a API) CreateExecutor(ctx context.Context, executor job.Executor) error {
	return access.Exec(ctx, a.Caller, func(c *access.Call) error {
		if err := c.Require(ctx, job.Scope{Executor: executor.Name}, job.MayEdit); err != nil {
			return err
		}
		d, err := NewExecutorDraft(c, executor, "")
		if err != nil {
			return err
		}
		return Transact(ctx, c, func(e *Edit) error {
			x, err := e.Executor(d.key)
			if err != nil {
				return err
			}
			if x.ID != 0 {
				return check.Taken("name", "executor %q, %s, already has that name", x.Name, DescribeSource(x.Source))
			}
			if err := e.PutExecutor(&x, d, job.SourceAPI); err != nil {
				return err
			}
			return e.saveJobs(x, d.jobs, mustBeNew)
		})
	})
}

func (a API) UpdateExecutor(ctx context.Context, executor job.Executor) error {
	return access.Exec(ctx, a.Caller, func(c *access.Call) error {
		if err := c.RequireOnExecutor(ctx, executor.Name, job.MayEdit); err != nil {
			return err
		}
		d, err := NewExecutorDraft(c, executor, "")
		if err = cmp.Or(check.InvalidIf(len(executor.Jobs) > 0, "jobs", "jobs are changed on their own, or with Apply"), err); err != nil {
			return err
		}
		return Transact(ctx, c, func(e *Edit) error {
			was, err := FindExecutor(e.Conn, executor.Name)
			if err != nil {
				return err
			}
			x := was
			d.Replace = true
			if err := e.PutExecutor(&x, d, was.Source); err != nil {
				return err
			}
			return e.propagateAlertDefaults(was, x)
		})
	})
}

// editExecutor runs fn with an executor for which the caller has a permission.
func (a API) editExecutor(ctx context.Context, name string, p job.Permission, fn func(*Edit, store.Executor) error) error {
	return access.Exec(ctx, a.Caller, func(c *access.Call) error {
		if err := c.RequireOnExecutor(ctx, name, p); err != nil {
			return err
		}
		return Transact(ctx, c, func(e *Edit) error {
			x, err := FindExecutor(e.Conn, name)
			if err != nil {
				return err
			}
			return fn(e, x)
		})
	})
}

func (a API) DeleteExecutor(ctx context.Context, name string) error {
	return a.editExecutor(ctx, name, job.MayEdit, func(e *Edit, x store.Executor) error {
		if err := e.requireForExecutor(x, store.Executor{}); err != nil {
			return err
		}
		jobs, err := e.ListJobs(store.JobFilter{Within: store.Within{{Executor: x.NameKey}}, Limit: 1})
		if err != nil {
			return err
		}
		if len(jobs) > 0 {
			return job.Errorf(job.ErrRefused, "executor %q still has jobs, such as %q; delete them first", x.Name, jobs[0].Name)
		}
		if err := e.changeFleet(); err != nil {
			return err
		}
		e.recordChange("executor", x.Name, job.Scope{Executor: x.Name}, x.Spec, "")
		return e.DeleteExecutor(x.ID)
	})
}

// XXLGroupsOf returns the groups that an executor was imported from.
func XXLGroupsOf(x *store.Executor) (groups []job.XXLGroup, err error) {
	err = json.Unmarshal([]byte(cmp.Or(x.XXLGroups, "[]")), &groups)
	return groups, err
}
