package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const anyPause = store.Paused | store.PausedByFailures | awaitingMove

// origin words a job's source for an error.
func origin(source job.Source) string {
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

func refOf(row *store.Job) job.Ref { return job.Ref{Executor: row.ExecutorName, Job: row.Name} }

func mustBeNew(_ *edit, _ job.Ref, holder *store.Job) (job.Source, error) {
	if holder != nil {
		return "", nameTaken("name", "job %s, %s, already has that name", refOf(holder), origin(holder.Source))
	}
	return job.SourceAPI, nil
}

func mustBeAt(version int64) claim {
	return func(_ *edit, ref job.Ref, holder *store.Job) (job.Source, error) {
		switch {
		case holder == nil:
			return "", errNoJob(ref)
		case holder.Source == job.SourceCode:
			return "", job.Errorf(job.ErrRefused, "job %s is declared in code, and can be changed only there", refOf(holder))
		case version < 1 && version != job.AnyVersion:
			return "", job.Invalid("version", "give the version that you read, or -1 to overwrite whatever has changed since")
		case version != job.AnyVersion && version != holder.Version:
			return "", job.Errorf(job.ErrStale, "job %s is at version %d, not %d; read it again", refOf(holder), holder.Version, version)
		}
		// What the caller has read from this node would lack the rest.
		if _, err := wholeDefinition(holder); err != nil && version != job.AnyVersion {
			return "", err
		}
		return holder.Source, nil
	}
}

func errNoJob(ref job.Ref) error { return job.Errorf(job.ErrNotFound, "there is no job %s", ref) }

// findJob finds a job by any of its names, and returns an error if there is none.
func findJob(db *store.Conn, ref job.Ref) (*store.Job, error) {
	keys, err := keysOf(ref)
	if err != nil {
		return nil, err
	}
	rows, err := db.JobsNamed(keys.Executor, []string{keys.Job})
	if err == nil && len(rows) == 0 {
		rows, err = db.JobsByAlias(keys.Executor, keys.Job)
	}
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, errNoJob(ref))
	}
	return rows[0], nil
}

func (a api) CreateJob(ctx context.Context, executor string, d job.Definition) (job.Info, error) {
	return a.putJob(ctx, executor, d, mustBeNew)
}

func (a api) UpdateJob(ctx context.Context, executor string, d job.Definition, version int64) (job.Info, error) {
	return a.putJob(ctx, executor, d, mustBeAt(version))
}

func (a api) putJob(ctx context.Context, executor string, d job.Definition, may claim) (job.Info, error) {
	return get(ctx, a, func(c *call) (job.Info, error) {
		if err := c.need(ctx, job.Scope{Executor: executor, Job: d.Name}, job.MayEdit); err != nil {
			return job.Info{}, err
		}
		drafts, err := c.drafts([]job.Definition{d}, func(int) string { return "" })
		if err != nil {
			return job.Info{}, err
		}
		err = c.edit(ctx, func(e *edit) error {
			x, err := findExecutor(e.Conn, executor)
			if err != nil {
				return err
			}
			return e.saveJobs(x, drafts, may)
		})
		if err != nil {
			return job.Info{}, err
		}
		return c.describeJob(ctx, job.Ref{Executor: executor, Job: d.Name})
	})
}

func (a api) DeleteJob(ctx context.Context, ref job.Ref) error {
	return a.do(ctx, func(c *call) error {
		if err := c.needOnJob(ctx, ref, job.MayEdit); err != nil {
			return err
		}
		return c.edit(ctx, func(e *edit) error {
			was, err := findJob(e.Conn, ref)
			if err != nil {
				return err
			}
			if was.NameKey != store.Key(ref.Job) { // whoever tidies up after a rename does not mean the renamed job
				return job.Errorf(job.ErrRefused, "%s is an earlier name of job %s; to delete that job, give its present name", ref, refOf(was))
			}
			if was.Source == job.SourceCode && was.UndeclaredAt == 0 {
				return job.Errorf(job.ErrRefused, "job %s is declared by code that is running; remove it there first, or pause it", refOf(was))
			}
			return e.dropJobs(was)
		})
	})
}

func pauseState(paused bool) string { return fmt.Sprintf(`{"paused":%t}`, paused) }

func (a api) PauseJob(ctx context.Context, ref job.Ref) error { return a.setPaused(ctx, ref, true) }

func (a api) ResumeJob(ctx context.Context, ref job.Ref) error { return a.setPaused(ctx, ref, false) }

func (a api) setPaused(ctx context.Context, ref job.Ref, pause bool) error {
	return a.do(ctx, func(c *call) error {
		if err := c.needOnJob(ctx, ref, job.MayPause); err != nil {
			return err
		}
		return c.engine.Edit(ctx, func(b *engine.Batch) error {
			row, err := findJob(b.Conn, ref)
			if err != nil {
				return err
			}
			halt, err := b.Halted(row.ID)
			if err != nil {
				return err
			}
			record := func(action string) {
				b.Audit(c.entry(action, refOf(row).String(), job.Scope(ref), pauseState(halt&anyPause != 0), pauseState(pause)))
			}
			if pause {
				record("job.pause")
				return b.Halt(row.ID, store.Paused)
			}
			record("job.resume")
			return b.Unhalt(row.ID, anyPause)
		})
	})
}

func (a api) GetJob(ctx context.Context, ref job.Ref) (job.Info, error) {
	return show(ctx, a, func(c *call) (job.Info, error) {
		if err := c.needOnJob(ctx, ref, job.MayRead); err != nil {
			return job.Info{}, err
		}
		return c.describeJob(ctx, ref)
	})
}

func (c *call) describeJob(ctx context.Context, ref job.Ref) (info job.Info, err error) {
	err = c.read(ctx, func(db *store.Conn) error {
		row, err := findJob(db, ref)
		if err != nil {
			return err
		}
		infos, err := describeJobs(db, []*store.Job{row}, 0)
		if err == nil {
			info = infos[0]
		}
		return err
	})
	return info, err
}

func (a api) ListJobs(ctx context.Context, q job.Query) ([]job.Info, string, error) {
	return showPage(ctx, a, func(c *call) (p page[job.Info], err error) {
		size, after, err := openPage[[2]string](q.Page)
		scope := executorScope(q.Executor)
		words := strings.Fields(store.Key(q.Search))
		err = cmp.Or(err, checkScope(scope), checkText("page_token", after[0]+after[1], 1000),
			checkText("search", q.Search, 400), refuseIf(len(words) > 8, "search", "it may have eight words"), checkCount("recent", q.Recent, 20),
			checkChoice("status", q.Status, job.StatusFailing, job.StatusRunning, job.StatusWaiting, job.StatusPaused))
		if err != nil {
			return p, err
		}
		within, err := c.needWithin(ctx, scope, job.MayRead)
		if err != nil {
			return p, err
		}
		err = c.read(ctx, func(db *store.Conn) error {
			if err := checkExists(db, scope); err != nil {
				return err
			}
			keys, err := db.JobKeys(store.JobFilter{Within: within, Words: words, Status: q.Status, AfterExecutor: after[0], AfterJob: after[1], Limit: size + 1})
			if err != nil {
				return err
			}
			split := func(k store.JobKey) (int64, [2]string) { return k.ID, [2]string{k.ExecutorKey, k.NameKey} }
			ids, next, err := cutKeys(keys, size, q.Recent, split, db.JobSizes)
			if err != nil {
				return err
			}
			rows, err := db.JobsInOrder(ids)
			if err != nil {
				return err
			}
			p.next = next
			p.items, err = describeJobs(db, rows, q.Recent)
			return err
		})
		return p, err
	})
}

// checkExists tells a misspelt name from an empty list.
func checkExists(db *store.Conn, scope job.Scope) (err error) {
	switch {
	case scope.Job != "":
		_, err = findJob(db, job.Ref(scope))
	case scope.Executor != "":
		_, err = findExecutor(db, scope.Executor)
	}
	return err
}
