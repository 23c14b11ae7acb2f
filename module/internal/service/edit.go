package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/belfryhq/belfry/internal/wording"
	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// edit is one transaction on executors, jobs and calendars. Edits take turns,
// so what one has read of them stays true until it commits.
type edit struct {
	*engine.Batch
	c *call
	// ctx is for the authorizer.
	ctx context.Context
	// changes are for the caller of Apply.
	changes []job.Change
	// textBytes is what the texts of the changes would take if none were cut.
	textBytes int64
	// Jobs are written last and together, which keeps the order of locks.
	added   []*store.Job
	changed []store.Edit[store.Job]
	scripts []*store.Script
	// revived are the code jobs that are declared again.
	revived []int64
	linkers []linker
	// redefined are the jobs with a new definition, and retyped those of them that have become HTTP jobs or scripts.
	redefined map[int64]bool
	retyped   []int64
	// declaredBy has the authors of code jobs, by their keys.
	declaredBy map[string]author
	// offered are the jobs of a Go executor that joins, which need not be the versions in force. They have no rows.
	offered []linker
	dropped map[int64]job.Ref
	// narrowed are the changed jobs that not every cause may start.
	narrowed map[int64]draft
	// access is the policy from before the edit, once that has changed an alias.
	access *policy
	// gated are done last, with the gates of gatedIDs held.
	gated    []func() error
	gatedIDs []int64

	dryRun, pruning, fleetChanged, keyChecked bool
}

const (
	maxTextBytes  = 16 << 20
	overTextLimit = " is left out, past 16 MiB of changes"
)

var errDryRun = errors.New("a dry run is rolled back")

func (c *call) edit(ctx context.Context, fn func(*edit) error) error {
	var e *edit
	err := c.batch(ctx, func(b *engine.Batch) error {
		e = &edit{Batch: b, c: c, ctx: ctx, dropped: map[int64]job.Ref{}, narrowed: map[int64]draft{},
			redefined: map[int64]bool{}, declaredBy: map[string]author{}}
		if err := b.Bump(store.Catalog, 1); err != nil {
			return err
		}
		if err := fn(e); err != nil {
			return err
		}
		err := e.writeJobs()
		if err != nil || !e.dryRun {
			return err
		}
		return errDryRun
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return err
	}
	if e.access != nil {
		_ = c.policyReloads.Do(ctx, struct{}{}) // the edit stands, and the next pulse would bring the news too
	}
	if e.fleetChanged {
		_ = c.refresh(ctx) // the edit stands, and the next pulse would bring the news too
	}
	return nil
}

func (e *edit) writeJobs() error {
	if err := e.linkJobs(); err != nil {
		return err
	}
	if err := e.AddScripts(e.scripts, scriptsKept); err != nil {
		return err
	}
	ids := slices.AppendSeq(e.gatedIDs, maps.Keys(e.dropped))
	for _, change := range e.changed {
		ids = append(ids, change.Now.ID)
	}
	if err := e.Lock(ids); err != nil {
		return err
	}
	if err := e.Redefine(e.added, e.changed); err != nil {
		return err
	}
	for id := range e.dropped {
		if err := e.Halt(id, store.Deleted); err != nil {
			return err
		}
	}
	for _, id := range e.revived {
		if err := e.Unhalt(id, store.Retired); err != nil {
			return err
		}
	}
	for _, fn := range e.gated {
		if err := fn(); err != nil {
			return err
		}
	}
	return nil
}

// onGate puts off a change of a job's state until the job has been written.
func (e *edit) onGate(jobID int64, fn func() error) {
	e.gatedIDs, e.gated = append(e.gatedIDs, jobID), append(e.gated, fn)
}

// changeFleet must come before any change of an executor or an instance.
func (e *edit) changeFleet() error {
	if e.fleetChanged {
		return nil
	}
	e.fleetChanged = true
	return e.Bump(store.Fleet, 1)
}

// seal encrypts a secret, and records which key the database's secrets need.
func (e *edit) seal(plain string) (string, error) {
	sealed, err := e.c.engine.Box.Seal(plain)
	if err != nil {
		return "", job.Invalid("", "%v", err)
	}
	if e.keyChecked {
		return sealed, nil
	}
	e.keyChecked = true
	stored, err := e.Count(store.SecretKey)
	if err == nil && stored == 0 {
		err = e.Bump(store.SecretKey, e.c.engine.Box.Fingerprint())
	}
	return sealed, cmp.Or(err, e.c.checkFingerprint(stored))
}

// note records a change for the caller and in the audit trail. was or became is empty if there is, or was, no such thing.
func (e *edit) note(noun, name string, scope job.Scope, was, became string) {
	change, action := job.Change{Kind: noun, Name: name, Created: was == "", Deleted: became == ""}, saved(noun, was)
	if change.Deleted {
		action = noun + ".delete"
	}
	if e.dryRun {
		change.Before = e.textOrMark(was, `{"cut":"the stored version`+overTextLimit+`"}`)
		change.After = e.textOrMark(became, `{"cut":"the new version`+overTextLimit+`"}`)
	}
	e.changes = append(e.changes, change)
	e.Audit(e.c.entry(action, name, scope, was, became))
}

// textOrMark bounds the texts of the changes, which the request's size does not, as they show what is stored.
func (e *edit) textOrMark(text, mark string) string {
	if text == "" {
		return ""
	}
	e.textBytes += budget.SizeOf(text)
	if e.textBytes > maxTextBytes {
		return mark
	}
	return text
}

// noteJob is note for a job, either of whose rows may be nil.
func (e *edit) noteJob(was, now *store.Job) error {
	// A script's text has its own history, so only a dry run shows it.
	show := func(row *store.Job) (string, error) {
		if row == nil {
			return "", nil
		}
		d, err := shownDefinition(row)
		if d.Script != nil && !e.dryRun {
			d.Script.Source = fmt.Sprintf("(%d bytes, digest %.8s)", len(d.Script.Source), store.Digest(d.Script.Source))
		}
		return encode(d), err
	}
	before, _ := show(was) // a damaged job can be replaced or deleted
	after, badAfter := show(now)
	ref := refOf(cmp.Or(now, was))
	e.note("job", ref.String(), job.Scope(ref), before, after)
	if now != nil && badAfter == nil {
		d, _ := shownDefinition(now) // show has read it
		e.changes[len(e.changes)-1].SchedulesInWords = e.textOrMark(wording.Schedules(d.Schedules...), "the wording"+overTextLimit)
	}
	return badAfter
}

// dropJobs frees the jobs' names at once. Retention removes the rest.
func (e *edit) dropJobs(rows ...*store.Job) error {
	changed := make([]store.Edit[store.Job], len(rows))
	for i, was := range rows {
		row := *was
		row.Deleted, row.NameKey, row.Handler, row.UndeclaredAt = true, "/"+strconv.FormatInt(row.ID, 10), "", 0
		row.SoleHandler.Valid, row.Words = false, ""
		row.SetLinks(nil)
		changed[i], e.dropped[row.ID] = store.Edit[store.Job]{Was: was, Now: &row}, refOf(was)
		if err := e.noteJob(was, nil); err != nil {
			return err
		}
	}
	if err := e.dropAliases(); err != nil {
		return err
	}
	return e.WriteJobs(nil, changed)
}
