package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/xxlmap"
	"github.com/belfryhq/belfry/module/job"
)

// XXLJob is a job as XXL-JOB would list it.
type XXLJob struct {
	job.XXLInfo
	// LastAt is the latest due time that has been accounted for.
	LastAt time.Time
}

// XXLJobQuery selects jobs. Zero fields select all.
type XXLJobQuery struct {
	GroupID int64
	Started *bool
	// Description, Handler and Author are parts of those.
	Description, Handler, Author string
	XXLPage
}

// Jobs returns a page of jobs, highest id first, and how many there are in all.
func (a XXLAdmin) Jobs(ctx context.Context, q XXLJobQuery) (jobs []XXLJob, total int, err error) {
	err = a.do(ctx, func(c *call) error {
		scope, err := c.groupScope(ctx, q.GroupID)
		if err != nil {
			return err
		}
		within, err := c.needWithin(ctx, scope, job.MayRead)
		if err != nil {
			return err
		}
		names, err := store.Get(ctx, c.engine.Store, func(db *store.Conn) ([]store.JobHandler, error) { return db.HandlersWithin(within) })
		if err != nil {
			return err
		}
		var ids []int64
		for _, row := range names {
			if q.Handler == "" || holds(row.Handler, q.Handler) {
				ids = append(ids, row.ID)
			}
		}
		groupID := c.groupIDs(ctx, q.GroupID)
		if q.Started != nil || q.Description+q.Author != "" { // only these filters need every definition read
			ids, err = c.siftXXL(ctx, ids, q, groupID)
			if err != nil {
				return err
			}
		}
		total, ids = len(ids), cutAt(ids, q.XXLPage)
		sizes, err := c.jobSizes(ctx, ids)
		if err == nil {
			err = holdXXLPage(ctx, sizes)
		}
		if err != nil {
			return err
		}
		jobs, err = budget.Reply(ctx, func() ([]XXLJob, error) { return c.describeXXL(ctx, ids, groupID) })
		return err
	})
	return jobs, total, err
}

func (c *call) jobSizes(ctx context.Context, ids []int64) ([]store.Size, error) {
	return store.Get(ctx, c.engine.Store, func(db *store.Conn) ([]store.Size, error) { return db.JobSizes(ids) })
}

// siftXXL returns the jobs that a query's filters pass. It reads a page of them at a time.
func (c *call) siftXXL(ctx context.Context, ids []int64, q XXLJobQuery, groupID func(int64) int64) (passed []int64, _ error) {
	sizes, err := c.jobSizes(ctx, ids)
	for err == nil && len(sizes) > 0 {
		count := fitting(sizes, min(len(sizes), 200), bytesOf)
		var some []XXLJob
		some, err = c.describeXXL(ctx, store.IDs(sizes[:count]), groupID)
		for _, j := range some {
			if (q.Started == nil || *q.Started == j.Started) && holds(j.Description, q.Description) && holds(j.Author, q.Author) {
				passed = append(passed, j.ID)
			}
		}
		sizes = sizes[count:]
	}
	return passed, err
}

func (c *call) describeXXL(ctx context.Context, ids []int64, groupID func(int64) int64) (jobs []XXLJob, err error) {
	var rows []*store.Job
	var gates map[int64]store.Gate
	err = c.read(ctx, func(db *store.Conn) (err error) {
		rows, err = db.Jobs(ids)
		if err == nil {
			gates, err = gatesOf(db, ids)
		}
		return err
	})
	slices.SortFunc(rows, func(a, b *store.Job) int { return cmp.Compare(b.ID, a.ID) })
	for _, row := range rows {
		d, badSpec := shownDefinition(row)
		gate, j := gates[row.ID], XXLJob{XXLInfo: xxlmap.Info(d)}
		j.ID, j.GroupID, j.GlueUpdatedAt = row.ID, groupID(row.ExecutorID), instant(row.ScriptAt)
		j.Started, j.NextAt, j.LastAt = gate.Halt == 0 && len(d.Schedules) > 0, instant(engine.NextDue(&gate)), instant(gate.FiredAt)
		if len(d.Then) > 0 {
			j.Children = strings.Join(strings.Split(row.Links, ",")[:min(len(d.Then), len(row.LinkIDs()))], ",")
		}
		jobs, err = append(jobs, j), cmp.Or(err, badSpec)
	}
	return jobs, err
}

// AddJob names a job as the import would, and returns its id. It is paused unless it is to be started.
func (a XXLAdmin) AddJob(ctx context.Context, info job.XXLInfo) (id int64, err error) {
	err = a.do(ctx, func(c *call) error {
		known, err := c.groupNumbered(ctx, info.GroupID, job.MayEdit)
		if err != nil {
			return err
		}
		d, remarks := xxlmap.Definition(info, "")
		if err := cmp.Or(c.need(ctx, executorScope(known.Name), job.MayEdit), remarks.Err()); err != nil {
			return err
		}
		d.Then, err = c.children(ctx, known.Name, info.Children)
		if err != nil {
			return err
		}
		return c.edit(ctx, func(e *edit) error {
			x, err := findExecutor(e.Conn, known.Name)
			if err != nil {
				return err
			}
			d := d
			if err := cmp.Or(e.followSharing(x, &d), e.nameAnew(x, &d)); err != nil {
				return err
			}
			if err := e.saveOne(x, d, mustBeNew); err != nil {
				return err
			}
			id = e.added[0].ID
			if !info.Started {
				e.onGate(id, func() error { return e.Halt(id, store.Paused) })
			}
			return nil
		})
	})
	return id, err
}

func (e *edit) saveOne(x store.Executor, d job.Definition, may claim) error {
	drafts, err := e.c.drafts([]job.Definition{d}, func(int) string { return "" })
	if err != nil {
		return err
	}
	return e.saveJobs(x, drafts, may)
}

// followSharing lets a job join those that share its handler, as XXL-JOB has no field to say so. Any other handler stays one job's.
func (e *edit) followSharing(x store.Executor, d *job.Definition) error {
	if d.Handler == "" {
		return nil
	}
	others, err := e.JobsUsing(x.ID, []string{d.Handler}, 1)
	d.SharedHandler = len(others) > 0 && !others[0].SoleHandler.Valid
	return err
}

// nameAnew adds the id that the job is about to get to a name that is taken.
func (e *edit) nameAnew(x store.Executor, d *job.Definition) error {
	id, err := e.Count(store.JobIDs)
	taken := func(name string) bool {
		holders, failure := e.FindJobs(x.NameKey, []string{store.Key(name)})
		err = cmp.Or(err, failure)
		return len(holders) > 0
	}
	d.Name = xxlmap.Name(*d)
	if taken(d.Name) {
		d.Name = xxlmap.Numbered(d.Name, id, taken)
	}
	return err
}

// children returns the names by which a job of an executor starts those with the ids.
func (c *call) children(ctx context.Context, executor, list string) (names []string, _ error) {
	ids, remarks := xxlmap.ChildIDs(list)
	if err := cmp.Or(remarks.Err(), refuseIf(len(ids) > job.MaxThen, "childJobId", fmt.Sprintf("a job may name at most %d", job.MaxThen))); err != nil {
		return nil, err
	}
	for _, id := range ids {
		child, err := c.jobNumbered(ctx, id, job.MayTrigger)
		if err != nil {
			return nil, job.Within("childJobId", err)
		}
		names = append(names, nameFrom(executor, child))
	}
	return names, nil
}

// nameFrom returns how a job of an executor names another.
func nameFrom(executor string, other job.Ref) string {
	if other.Executor == executor {
		return other.Job
	}
	return other.String()
}

// UpdateJob changes the parts of a job whose fields differ from those that Jobs shows, and keeps its script and what XXL-JOB has no word for.
// Without withChildren it keeps those too. A GroupID of zero is the job's own.
func (a XXLAdmin) UpdateJob(ctx context.Context, info job.XXLInfo, withChildren bool) error {
	return a.do(ctx, func(c *call) error {
		ref, err := c.jobNumbered(ctx, info.ID, job.MayEdit)
		if err != nil {
			return err
		}
		if info.GroupID != 0 {
			if x, err := c.groupNumbered(ctx, info.GroupID, job.MayEdit); err != nil || x.Name != ref.Executor {
				return cmp.Or(err, job.Invalid("jobGroup", "a job cannot move to another executor; add it there, and remove it here"))
			}
		}
		then, err := c.children(ctx, ref.Executor, info.Children)
		if err != nil {
			return err
		}
		return c.changeJob(ctx, ref, func(e *edit, x store.Executor, ours job.Definition) (job.Definition, error) {
			if ours.Handler == "" && ours.Script == nil {
				return ours, job.Errorf(job.ErrRefused, "job %s is an HTTP job or a workflow, which XXL-JOB's fields cannot describe", ref)
			}
			var zone string
			if len(ours.Schedules) > 0 {
				zone = ours.Schedules[0].Zone
			}
			shown := xxlmap.Info(ours)
			info.GlueType, info.GlueSource = shown.GlueType, shown.GlueSource
			before, _ := xxlmap.Definition(shown, zone)
			theirs, remarks := xxlmap.Definition(info, zone)
			before.Then, theirs.Then = ours.Then, then
			if !withChildren {
				theirs.Then = ours.Then
			}
			merged := xxlmap.Merge(ours, theirs, xxlmap.Baseline(before))
			if err := remarks.Err(); err != nil || merged.Handler == ours.Handler {
				return merged, err
			}
			err := e.followSharing(x, &merged)
			return merged, err
		})
	})
}

// maxRemarkBytes is more than XXL-JOB takes.
const maxRemarkBytes = 1024

// SaveScript replaces the source of a script job. The remark goes to the audit trail.
func (a XXLAdmin) SaveScript(ctx context.Context, id int64, source, remark string) error {
	return a.do(ctx, func(c *call) error {
		ref, err := c.jobNumbered(ctx, id, job.MayEdit)
		if err := cmp.Or(err, checkText("glueRemark", remark, maxRemarkBytes)); err != nil {
			return err
		}
		return c.changeJob(ctx, ref, func(e *edit, _ store.Executor, d job.Definition) (job.Definition, error) {
			if d.Script == nil {
				return d, job.Errorf(job.ErrRefused, "job %s is not a script", ref)
			}
			if remark != "" {
				e.Audit(c.entry("job.remark", ref.String(), job.Scope(ref), "", encode(map[string]string{"remark": remark})))
			}
			d.Script.Source = source
			return d, nil
		})
	})
}

// changeJob reads and writes in one edit, for callers who know of no versions.
func (c *call) changeJob(ctx context.Context, ref job.Ref, change func(*edit, store.Executor, job.Definition) (job.Definition, error)) error {
	return c.edit(ctx, func(e *edit) error {
		x, badExecutor := findExecutor(e.Conn, ref.Executor)
		row, err := findJob(e.Conn, ref)
		if err = cmp.Or(badExecutor, err); err != nil {
			return err
		}
		d, err := shownDefinition(row)
		if err == nil {
			d, err = change(e, x, d)
		}
		if err != nil {
			return err
		}
		return e.saveOne(x, d, mustBeAt(row.Version))
	})
}
