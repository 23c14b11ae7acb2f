package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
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
		if err := rules.DecodeWhole(i.Declared, &declared); err != nil {
			return nil, fmt.Errorf("%w: %w", errLaterDeclaration, err)
		}
		for _, d := range declared {
			versions = append(versions, version{Definition: d, digest: canonical.Digest(service.JSON(d)), author: authorOfInstance(x, i.Kind), instanceID: i.ID})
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
			if err := TransactOn(ctx, w.SystemCall("code", ""), x.Name, func(e *Edit) error { return e.declare(x.Executor) }); err != nil {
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
	if now < w.retiredAt+retireEvery.Milliseconds() || !w.Engine.SteadyFor(rules.ViaStream.Term()) {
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
			if err := e.Add(row.ID, rules.HaltJob{Reason: rules.Retired}); err != nil {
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

// jobVersions is the versions that live code has of one job, under all its names.
type jobVersions []version

// groupVersions joins the versions that have one name, or that renamed_from links. They come in the order of their keys.
func groupVersions(versions []version) ([]jobVersions, error) {
	sameAs := map[string]string{}
	root := func(name string) string {
		key := canonical.Key(name)
		for sameAs[key] != "" {
			key = sameAs[key]
		}
		return key
	}
	for _, v := range versions {
		if v.RenamedFrom != "" && root(v.RenamedFrom) != root(v.Name) {
			sameAs[root(v.RenamedFrom)] = root(v.Name)
		}
	}
	byRoot := map[string]jobVersions{}
	for _, v := range versions {
		key := root(v.Name)
		twin := slices.IndexFunc(byRoot[key], func(other version) bool { return other.instanceID == v.instanceID })
		if twin >= 0 {
			return nil, job.Within(codePath(v.Definition), check.Taken("name", "by the renamed_from of a running instance, it is the same job as %q; "+
				"deploy without renamed_from before you use the earlier name again", byRoot[key][twin].Name))
		}
		byRoot[key] = append(byRoot[key], v)
	}
	var lineages []jobVersions
	for _, key := range slices.Sorted(maps.Keys(byRoot)) {
		lineages = append(lineages, byRoot[key])
	}
	return lineages, nil
}

// current leaves out the versions from before a rename, whenever they were first seen. A rename that has been undone leaves out none.
func (l jobVersions) current() jobVersions {
	current := slices.DeleteFunc(slices.Clone(l), func(v version) bool {
		return slices.ContainsFunc(l, func(later version) bool { return canonical.Key(later.RenamedFrom) == canonical.Key(v.Name) })
	})
	if len(current) == 0 {
		return l
	}
	return current
}

// draftOf returns one of the versions, with what those of other names call the job and its handler.
func (l jobVersions) draftOf(v version) Draft {
	d := Draft{Definition: v.Definition, key: canonical.Key(v.Name), path: codePath(v.Definition)}
	for _, other := range l {
		key := canonical.Key(other.Name)
		if other.RenamedFrom != "" && canonical.Key(other.RenamedFrom) != d.key {
			d.otherKeys = append(d.otherKeys, canonical.Key(other.RenamedFrom))
		}
		if key == d.key {
			continue
		}
		d.otherKeys = append(d.otherKeys, key)
		if other.Handler != d.Handler && !slices.Contains(d.otherHandlers, other.Handler) {
			d.otherHandlers = append(d.otherHandlers, other.Handler)
		}
	}
	return d
}

// inForce returns the version that was first seen last, and its author. stored is the job's row, or nil.
func (l jobVersions) inForce(stored *store.Job) (Draft, author) {
	var digests []string
	if stored != nil {
		digests = strings.Fields(stored.Digests)
	}
	known := len(digests)
	for _, v := range l {
		if !slices.Contains(digests, v.digest) {
			digests = append(digests, v.digest)
		}
	}
	newest := slices.MaxFunc(l.current(), func(a, b version) int { return slices.Index(digests, a.digest) - slices.Index(digests, b.digest) })
	d := l.draftOf(newest)
	d.digests, d.returning = strings.Join(digests[max(0, len(digests)-digestsKept):], " "), slices.Index(digests, newest.digest) < known
	// The host answers for what it declares, even if an executor's token has declared the same first.
	if slices.ContainsFunc(l, func(v version) bool { return v.digest == newest.digest && v.author == "" }) {
		return d, ""
	}
	return d, newest.author
}
