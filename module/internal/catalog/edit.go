package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/belfryhq/belfry/internal/wording"
	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// Edit is one transaction on executors, jobs and calendars. What it has read
// of those that it has locked stays true until it commits.
type Edit struct {
	*engine.Batch
	c *access.Call
	// ctx is for the authorizer.
	ctx   context.Context
	reach reach
	// usedIDs counts the new jobs of an edit of one executor.
	usedIDs int64
	// changes are for the caller of Apply.
	changes []job.Change
	// textBytes is what the texts of the changes would take if none were cut.
	textBytes int64
	// Jobs are written last and together, which keeps the order of locks.
	added   []*store.Job
	changed []store.Edit[store.Job]
	scripts []*store.Script
	// revived are the code jobs that are declared again.
	revived   []int64
	referrers []referrer
	// redefined are the jobs with a new definition, and retyped those of them that have become HTTP jobs or scripts.
	redefined map[int64]bool
	retyped   []int64
	// declaredBy has the authors of code jobs, by their keys.
	declaredBy map[string]author
	// offered are the jobs of a Go executor that joins, which need not be the versions in force. They have no rows.
	offered []referrer
	dropped map[int64]job.Ref
	// narrowed are the changed jobs that not every cause may start.
	narrowed map[int64]Draft
	// bindings are read when the edit first changes an alias.
	bindings []job.Binding
	// afterWrite are run last, with the states of afterWriteIDs held.
	afterWrite    []func() error
	afterWriteIDs []int64

	// DryRun rolls the edit back at its end.
	DryRun bool
	// declaring says that the edit puts code's jobs in force. A deploy must not fail for the sake of another's job.
	declaring bool

	pruning, fleetChanged, aliasesChanged, keyChecked bool
}

const (
	maxTextBytes  = 16 << 20
	overTextLimit = " is left out, past 16 MiB of changes"
)

var errDryRun = errors.New("a dry run is rolled back")

// tryEdit commits an edit, unless that needs more than its reach. It returns the last try.
func tryEdit(ctx context.Context, c *access.Call, r reach, fn func(*Edit) error) (*Edit, error) {
	var e *Edit
	err := c.Transact(ctx, func(b *engine.Batch) error {
		e = &Edit{Batch: b, c: c, ctx: ctx, reach: r, dropped: map[int64]job.Ref{}, narrowed: map[int64]Draft{},
			redefined: map[int64]bool{}, declaredBy: map[string]author{}}
		if err := e.lock(); err != nil {
			return err
		}
		if err := fn(e); err != nil {
			return err
		}
		err := e.writeJobs()
		if err != nil || !e.DryRun {
			return err
		}
		return errDryRun
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return e, err
	}
	if e.aliasesChanged {
		_ = c.ReloadPolicy(ctx) // the edit is committed, and polling picks it up anyway
	}
	if e.fleetChanged {
		_ = c.RefreshFleet(ctx) // the edit is committed, and polling picks it up anyway
	}
	return e, nil
}

func (e *Edit) writeJobs() error {
	if err := e.linkJobs(); err != nil {
		return err
	}
	if e.usedIDs > e.reach.ids {
		return errNeedsIDs
	}
	if err := e.AddScripts(e.scripts, ScriptsKept); err != nil {
		return err
	}
	ids := slices.AppendSeq(e.afterWriteIDs, maps.Keys(e.dropped))
	for _, change := range e.changed {
		ids = append(ids, change.Now.ID)
	}
	if err := e.Lock(ids...); err != nil {
		return err
	}
	if err := e.Redefine(e.added, e.changed); err != nil {
		return err
	}
	for id := range e.dropped {
		if err := e.Add(id, rules.HaltJob{Reason: rules.Deleted}); err != nil {
			return err
		}
	}
	for _, id := range e.revived {
		if err := e.Add(id, rules.ResumeJob{Reasons: rules.Retired}); err != nil {
			return err
		}
	}
	for _, fn := range e.afterWrite {
		if err := fn(); err != nil {
			return err
		}
	}
	return nil
}

// changedJobs returns the new rows of the jobs that have been changed so far.
func (e *Edit) changedJobs() (rows []*store.Job) {
	for _, change := range e.changed {
		rows = append(rows, change.Now)
	}
	return rows
}

// AfterWrite puts off a change of a job's state until the job has been written.
func (e *Edit) AfterWrite(jobID int64, fn func() error) {
	e.afterWriteIDs = append(e.afterWriteIDs, jobID)
	e.afterWrite = append(e.afterWrite, fn)
}

func (e *Edit) require(scope job.Scope, permissions ...job.Permission) error {
	return e.c.Require(e.ctx, scope, permissions...)
}

// changeFleet must come before any change of an executor or an instance.
func (e *Edit) changeFleet() error {
	if e.fleetChanged {
		return nil
	}
	e.fleetChanged = true
	return e.Bump(store.Fleet, 1)
}

// Seal encrypts a secret, and records which key the database's secrets need.
func (e *Edit) Seal(plain string) (string, error) {
	sealed, err := e.c.Engine.Box.Seal(plain)
	if err != nil {
		return "", job.Invalid("", "%v", err)
	}
	if e.keyChecked {
		return sealed, nil
	}
	e.keyChecked = true
	stored, err := e.Count(store.SecretKey)
	if err == nil && stored == 0 {
		err = e.recordKey()
	}
	return sealed, cmp.Or(err, e.c.CheckFingerprint(stored))
}

// recordKey is for the first secret, which two executors must not both believe to have.
func (e *Edit) recordKey() error {
	if !e.holdsCatalog() {
		return errNeedsCatalog
	}
	return e.Bump(store.SecretKey, e.c.Engine.Box.Fingerprint())
}

// recordChange records a change for the caller and in the audit trail. was or became is empty if there is, or was, no such thing.
func (e *Edit) recordChange(noun, name string, scope job.Scope, was, became string) {
	change, action := job.Change{Kind: noun, Name: name, Created: was == "", Deleted: became == ""}, access.SaveAction(noun, was)
	if change.Deleted {
		action = noun + ".delete"
	}
	if e.DryRun {
		change.Before = e.textOrMark(was, `{"cut":"the stored version`+overTextLimit+`"}`)
		change.After = e.textOrMark(became, `{"cut":"the new version`+overTextLimit+`"}`)
	}
	e.changes = append(e.changes, change)
	e.Audit(e.c.AuditEntry(action, name, scope, was, became))
}

// textOrMark bounds the texts of the changes, which the request's size does not, as they show what is stored.
func (e *Edit) textOrMark(text, mark string) string {
	if text == "" {
		return ""
	}
	e.textBytes += budget.SizeOf(text)
	if e.textBytes > maxTextBytes {
		return mark
	}
	return text
}

// recordJobChange is recordChange for a job, either of whose rows may be nil.
func (e *Edit) recordJobChange(was, now *store.Job) error {
	// A script's text has its own history, so only a dry run shows it.
	show := func(row *store.Job) (string, error) {
		if row == nil {
			return "", nil
		}
		d, err := RedactedDefinition(row)
		if d.Script != nil && !e.DryRun {
			d.Script.Source = fmt.Sprintf("(%d bytes, digest %.8s)", len(d.Script.Source), canonical.Digest(d.Script.Source))
		}
		return service.JSON(d), err
	}
	before, _ := show(was) // a damaged job can be replaced or deleted
	after, badAfter := show(now)
	ref := RefOf(cmp.Or(now, was))
	e.recordChange("job", ref.String(), job.Scope(ref), before, after)
	if now != nil && badAfter == nil {
		d, _ := RedactedDefinition(now) // show has read it
		e.changes[len(e.changes)-1].SchedulesInWords = e.textOrMark(wording.Schedules(d.Schedules...), "the wording"+overTextLimit)
	}
	return badAfter
}

// dropJobs frees the jobs' names at once. Retention removes the rest.
func (e *Edit) dropJobs(rows ...*store.Job) error {
	changed := make([]store.Edit[store.Job], len(rows))
	for i, was := range rows {
		row := *was
		row.Deleted, row.NameKey, row.Handler, row.UndeclaredAt = true, "/"+strconv.FormatInt(row.ID, 10), "", 0
		row.SoleHandler.Valid, row.Words = false, ""
		row.SetLinks(nil)
		changed[i], e.dropped[row.ID] = store.Edit[store.Job]{Was: was, Now: &row}, RefOf(was)
		if err := e.recordJobChange(was, nil); err != nil {
			return err
		}
	}
	if err := e.dropAliases(); err != nil {
		return err
	}
	return e.WriteJobs(nil, changed)
}

// maxReplyBytes is what the budget keeps in reserve for any one body.
const maxReplyBytes = job.MaxRequestBytes

var errNoRoom = errors.New("the budget has no room for the reply")

// TransactWithReply is Transact for an edit whose reply may be large. It commits only once the budget has room for that,
// since a caller must learn what has been done. It waits rolled back, holding neither locks nor the reply.
func TransactWithReply[T any](ctx context.Context, c *access.Call, fn func(*Edit) (T, error)) (T, error) {
	var none T
	for {
		var reply T
		var size int64
		err := Transact(ctx, c, func(e *Edit) (err error) {
			reply, err = fn(e)
			if err != nil || budget.Of(ctx) == nil {
				return err
			}
			size = budget.SizeOf(reply)
			if size > maxReplyBytes {
				return job.Errorf(job.ErrRefused, "nothing was changed: the reply would be over the limit of %d MiB; do it in parts", maxReplyBytes>>20)
			}
			if !budget.TryHold(ctx, size) {
				return errNoRoom
			}
			return nil
		})
		if !errors.Is(err, errNoRoom) {
			return reply, err
		}
		reply = none
		if err := budget.Hold(ctx, size); err != nil {
			return none, err
		}
	}
}

// byID keeps the last of the rows that have one id.
func byID(rows []*store.Job) map[int64]*store.Job {
	jobs := make(map[int64]*store.Job, len(rows))
	for _, row := range rows {
		jobs[row.ID] = row
	}
	return jobs
}
