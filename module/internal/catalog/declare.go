package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// digestsKept is how many versions of a code job are remembered.
	digestsKept = 20
	retireAfter = 24 * time.Hour
	retireEvery = 10 * time.Minute
)

func codePath(d job.Definition) string { return fmt.Sprintf("jobs[%.128q]", d.Name) }

// version is one way in which live code declares a job.
type version struct {
	job.Definition
	digest string
	author author
	// instanceID is that of the first instance with the same list of jobs.
	instanceID int64
}

// declare brings an executor's code jobs in line with what its live instances declare.
// Of the versions that they have, the one that was first seen last is in force.
// So an old replica that restarts during a deploy changes nothing, and after a
// rollback the old version is back as soon as the last new replica has gone.
func (e *Edit) declare(x store.Executor) error {
	e.declaring = true
	versions, err := e.declaredVersions(x)
	if errors.Is(err, errLaterDeclaration) { // saving what this node can read of it would drop the rest
		e.c.Engine.Log.WithError(err).WithField("executor", x.Name).Warn("this node leaves the executor's jobs as they are")
		return nil
	}
	if err != nil {
		return err
	}
	rows, err := e.CodeJobs(x.ID)
	if err != nil {
		return err
	}
	lineages, err := groupVersions(versions)
	if err != nil {
		return err
	}
	// Any version finds the job's row, which then decides between them.
	drafts := make([]Draft, len(lineages))
	for i, l := range lineages {
		drafts[i] = l.draftOf(l.current()[0])
	}
	held, err := e.findStored(x.NameKey, drafts)
	if err != nil {
		return err
	}
	for i, l := range lineages {
		d, by := l.inForce(held.byDraft[drafts[i].key])
		drafts[i], e.declaredBy[d.key] = d, by
	}
	declared := held.ids()
	for _, was := range rows {
		if !declared[was.ID] && was.UndeclaredAt == 0 {
			row := *was
			row.UndeclaredAt = e.Now()
			e.changed = append(e.changed, store.Edit[store.Job]{Was: was, Now: &row})
		}
	}
	return e.saveJobs(x, drafts, codeMayTake)
}

var errLaterDeclaration = errors.New("an instance declares what only a later version can read")

// declaredVersions returns those of older instances first.
func (e *Edit) declaredVersions(x store.Executor) (versions []version, _ error) {
	instances, err := e.liveInstances(x.ID)
	seen := map[string]bool{}
	for _, i := range instances {
		if seen[i.Declared] {
			continue
		}
		seen[i.Declared] = true
		var declared []job.Definition
		if err := engine.DecodeWhole(i.Declared, &declared); err != nil {
			return nil, fmt.Errorf("%w: %w", errLaterDeclaration, err)
		}
		for _, d := range declared {
			versions = append(versions, version{Definition: d, digest: store.Digest(service.JSON(d)), author: authorOfInstance(x, i.Kind), instanceID: i.ID})
		}
	}
	return versions, err
}

func codeMayTake(_ *Edit, _ job.Ref, holder *store.Job) (job.Source, error) {
	if holder != nil && holder.Source != job.SourceCode {
		return "", job.Errorf(job.ErrTaken, "job %s, %s, already has that name; delete it, "+
			"or register the handler with job.HandlerOnly() to keep it", RefOf(holder), DescribeSource(holder.Source))
	}
	return job.SourceCode, nil
}

// codeWatch follows instances that go away, and the jobs that they leave undeclared.
type codeWatch struct {
	*access.Service
	// seen has each executor's declaring instances as of the last step.
	seen      map[int64][]int64
	fleet     *engine.Fleet
	retiredAt int64
}

func (w *codeWatch) step(ctx context.Context) error {
	return errors.Join(w.redeclare(ctx), w.retire(ctx))
}

func (w *codeWatch) redeclare(ctx context.Context) error {
	fleet := w.Engine.Fleet()
	if fleet == w.fleet {
		return nil
	}
	if w.seen == nil {
		// Instances may have gone while no node was looking, which an unknown one stands for.
		ids, err := store.Get(ctx, w.Engine.Store, (*store.Conn).CodeExecutorIDs)
		if err != nil {
			return err
		}
		w.seen = map[int64][]int64{}
		for _, id := range ids {
			w.seen[id] = []int64{0}
		}
	}
	var failures error
	for _, x := range fleet.Executors {
		var present []int64
		for _, i := range x.Instances {
			if declares(i.Instance) {
				present = append(present, i.ID)
			}
		}
		if slices.ContainsFunc(w.seen[x.ID], func(id int64) bool { return !slices.Contains(present, id) }) {
			if err := Transact(ctx, w.SystemCall("code", ""), func(e *Edit) error { return e.declare(x.Executor) }); err != nil {
				failures = errors.Join(failures, fmt.Errorf("executor %s: %w", x.Name, err))
				continue
			}
		}
		w.seen[x.ID] = present
		if present == nil {
			delete(w.seen, x.ID)
		}
	}
	if failures == nil {
		w.fleet = fleet
	}
	return failures
}

// retire stops the jobs that nobody has declared for a day. After an outage, instances first get time to come back.
func (w *codeWatch) retire(ctx context.Context) error {
	now := w.Engine.Now()
	if now < w.retiredAt+retireEvery.Milliseconds() || !w.Engine.SteadyFor(engine.LinkTerm) {
		return nil
	}
	w.retiredAt = now
	overdue := func(db *store.Conn) ([]int64, error) { return db.UndeclaredJobIDs(now - retireAfter.Milliseconds()) }
	ids, err := store.Get(ctx, w.Engine.Store, overdue)
	if err != nil || len(ids) == 0 {
		return err
	}
	err = Transact(ctx, w.SystemCall("belfry", ""), func(e *Edit) error {
		ids, err = overdue(e.Conn)
		if err != nil {
			return err
		}
		rows, err := e.JobNames(ids)
		if err != nil {
			return err
		}
		for _, row := range rows {
			e.Audit(e.c.AuditEntry("job.retire", RefOf(row).String(), job.Scope(RefOf(row)), "", ""))
			if err := e.Halt(row.ID, store.Retired); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && len(ids) > 0 {
		w.Engine.Log.Warnf("%d jobs were retired, as no instance has declared them for a day; `belfry jobs` shows which", len(ids))
	}
	return err
}
