package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// backOfLine is added to a backfilled run's place in line, so that all others go first.
	backOfLine  = store.Never / 2
	backfillAge = 30 * 24 * time.Hour
	// maxFilling bounds the unfinished runs of all of a job's backfills.
	maxFilling = 1000
)

// fills reports whether the row is a run that a backfill is waiting for.
func (r *run) fills() bool { return r.Yields && r.Cause == job.CauseBackfill }

// span is a schedule and its part of a backfill's range.
type span struct {
	job.Schedule
	// First is its first due time there, and Until the instant after the range.
	First int64 `json:"first"`
	Until int64 `json:"until"`
	// Verbatim is for the schedule's own parameters, as the job had it then.
	Verbatim bool `json:"verbatim,omitempty"`
	table    *timetable.Table
}

// backfill is a row of the backfills table in a batch.
type backfill struct {
	store.Backfill
	// was is nil for a new one.
	was   *store.Backfill
	spans []span
	// fault is why this node cannot read the spans. It can still end the backfill.
	fault error
}

// after returns the due time that follows one, by time and then by schedule. There is none if it is zero.
func (f *backfill) after(due, schedule int64) (next, of int64) {
	for i, s := range f.spans {
		since := due
		if int64(i) > schedule {
			since--
		}
		if at := s.table.Resume(s.First, max(since, s.First-1)); at != 0 && at < s.Until && (next == 0 || at < next) {
			next, of = at, int64(i)
		}
	}
	return next, of
}

// planBackfill returns a backfill that is not stored yet, and its due times.
func (b *Batch) planBackfill(jobID int64, request job.Backfill, by job.Cause) (*backfill, []time.Time, error) {
	j, err := b.held(jobID)
	if err = cmp.Or(err, j.refuses(job.CauseBackfill), j.refusesRepair(by)); err != nil {
		return nil, nil, err
	}
	f := &backfill{}
	if f.spans, err = b.spansOf(j, request); err != nil {
		return nil, nil, err
	}
	var times []time.Time
	for due, of := f.after(0, 0); due != 0; due, of = f.after(due, of) {
		switch times = append(times, time.UnixMilli(due).In(f.spans[of].table.Zone)); {
		case due > b.now:
			return nil, nil, job.Invalid("to", "the range holds a due time that is still to come, %s; end it before that", times[len(times)-1].Format(time.RFC3339))
		case len(times) > job.MaxBackfillRuns:
			return nil, nil, job.Invalid("to", "the range holds over %d due times; end it at %s, and backfill the rest afterwards",
				job.MaxBackfillRuns, times[len(times)-1].Format(time.RFC3339))
		}
	}
	if len(times) == 0 {
		return nil, nil, job.Invalid("from", "job %s has no due time in the range; only cron, every and at schedules have any, within their start, end and times", j.plan.ref)
	}
	return f, times, nil
}

func (b *Batch) spansOf(j *jobState, request job.Backfill) (spans []span, err error) {
	rows, err := b.Jobs([]int64{j.JobID}) // as it is now that the gate is held
	if err != nil {
		return nil, err
	}
	d, err := b.engine.Definition(rows[0])
	for i, t := range j.plan.tables {
		from, badFrom := request.From.In(t.Zone)
		to, badTo := request.To.In(t.Zone)
		switch {
		case err != nil:
			return nil, err
		case badFrom != nil:
			return nil, job.Invalid("from", "%v", badFrom)
		case badTo != nil:
			return nil, job.Invalid("to", "%v", badTo)
		case !from.Before(to):
			return nil, job.Invalid("to", "it must be later than from, and is itself left out")
		}
		c, until := j.cursors[i], to.UnixMilli()
		if c.spent(t) && c.last > 0 {
			until = min(until, c.last+1)
		}
		first := t.Resume(c.beat(), max(0, from.UnixMilli()-1))
		if t.Delay == 0 && first != 0 {
			spans = append(spans, span{Schedule: d.Schedules[i], First: first, Until: until, Verbatim: d.VerbatimParams, table: t})
		}
	}
	return spans, err
}

// PreviewBackfill returns the due times that StartBackfill would run. by is the cause of a trigger by the same caller.
func (b *Batch) PreviewBackfill(jobID int64, request job.Backfill, by job.Cause) ([]time.Time, error) {
	_, times, err := b.planBackfill(jobID, request, by)
	return times, err
}

// StartBackfill makes a backfill and its first runs.
func (b *Batch) StartBackfill(jobID int64, request job.Backfill, by job.Cause, actor job.Subject) (*store.Backfill, error) {
	f, times, err := b.planBackfill(jobID, request, by)
	if err != nil {
		return nil, err
	}
	width := int64(min(max(1, request.Parallel), len(times)))
	if filling := b.jobs[jobID].Filling; filling+width > maxFilling {
		return nil, job.Errorf(job.ErrRefused, "a job's backfills may have %d runs at once, and this one's have %d", maxFilling, filling)
	}
	schedules, _ := json.Marshal(f.spans) // only text and numbers
	f.Backfill = store.Backfill{
		ID: b.newID(), JobID: jobID, Actor: actor, State: job.Running, Schedules: string(schedules), Width: width, Total: int64(len(times)),
		FirstAt: times[0].UnixMilli(), LastAt: times[len(times)-1].UnixMilli(), CreatedAt: b.now, ExpiresAt: store.Never,
	}
	b.keep(f)
	err = b.fill(f)
	return &f.Backfill, err
}

func (b *Batch) keep(f *backfill) {
	if b.backfills == nil {
		b.backfills = map[int64]*backfill{}
	}
	b.backfills[f.ID] = f
}

// backfill returns one of a held job's, or nil if it has been purged.
func (b *Batch) backfill(id int64) (*backfill, error) {
	if f := b.backfills[id]; f != nil {
		return f, nil
	}
	rows, err := b.Backfills([]int64{id})
	if len(rows) == 0 {
		return nil, err
	}
	f := &backfill{Backfill: *rows[0], was: rows[0]}
	err = DecodeWhole(f.Schedules, &f.spans)
	if err != nil {
		f.spans, f.fault = nil, fmt.Errorf("read backfill %d: %w", id, err)
	}
	for i := range f.spans {
		tables, err := b.engine.Schedules.Compile([]job.Schedule{f.spans[i].Schedule}, b.Calendar)
		if errors.Is(err, job.ErrInvalid) { // its calendar has been deleted
			f.spans = nil
			b.endBackfill(f, job.Failed)
			break
		}
		if err != nil {
			return nil, err
		}
		f.spans[i].table = tables[0]
	}
	b.keep(f)
	return f, nil
}

// fill makes a backfill's next runs, and ends it after its last.
func (b *Batch) fill(f *backfill) error {
	j := b.jobs[f.JobID]
	if j.Halt&(store.Deleted|store.Retired) != 0 {
		b.endBackfill(f, job.Cancelled)
	}
	for f.State == job.Running && f.Made < f.Total && f.Made-f.Succeeded-f.Failed < f.Width {
		if f.fault != nil {
			return f.fault
		}
		due, of := f.after(f.MadeAt, f.MadeOf)
		if due == 0 { // a calendar has changed
			f.Total = f.Made
			break
		}
		f.Made, f.MadeAt, f.MadeOf = f.Made+1, due, of
		s := f.spans[of]
		row := store.Run{ID: b.newID(), ScheduledAt: due, Zone: s.table.Zone.String(), Cause: job.CauseBackfill, Actor: f.Actor, OriginID: f.ID, Yields: true}
		if s.Params == nil {
			row = b.withParams(j, row, j.plan.params)
		} else {
			row = b.fillParams(j, row, *s.Params, s.Verbatim)
		}
		b.enqueue(b.add(j, row), backOfLine+due)
	}
	switch {
	case f.Succeeded == f.Total:
		b.endBackfill(f, job.Succeeded)
	case f.Succeeded+f.Failed == f.Total:
		b.endBackfill(f, job.Failed)
	}
	return nil
}

func (b *Batch) endBackfill(f *backfill, state job.State) {
	if f.State == job.Running {
		f.State, f.EndedAt, f.ExpiresAt = state, b.now, b.now+backfillAge.Milliseconds()
	}
}

// topUp counts the backfilled runs that have ended, and makes their successors.
func (b *Batch) topUp() error {
	for _, r := range b.filled {
		f, err := b.backfill(r.OriginID)
		switch {
		case err != nil:
			return err
		case f == nil || f.State == job.Cancelled && r.State == job.Cancelled:
			continue
		case r.State == job.Succeeded:
			f.Succeeded++
		default:
			f.Failed++
		}
		if f.State == job.Running && b.engine.history.lostRuns(&f.Backfill) { // the recovery from the rollback cancels it
			b.OnCommit(b.engine.history.noteUndone)
			continue
		}
		err = b.fill(f)
		if err != nil {
			return err
		}
	}
	b.filled = nil
	return nil
}

// CancelBackfill ends a backfill and cancels its runs, unless it has ended.
func (b *Batch) CancelBackfill(jobID, id int64, reason string) error {
	j, err := b.held(jobID)
	if err != nil {
		return err
	}
	f, err := b.backfill(id)
	if f == nil || f.State != job.Running {
		return err
	}
	b.endBackfill(f, job.Cancelled)
	if err := b.load(b.BackfilledIDs(&f.Backfill)); err != nil {
		return err
	}
	for _, r := range j.runs {
		if r.fills() && r.OriginID == id {
			b.cancel(r, reason)
		}
	}
	return nil
}

func (b *Batch) writeBackfills() error {
	var added []*store.Backfill
	var changed []store.Edit[store.Backfill]
	for _, f := range b.backfills {
		if f.was == nil {
			added = append(added, &f.Backfill)
		} else {
			changed = append(changed, store.Edit[store.Backfill]{Was: f.was, Now: &f.Backfill})
		}
	}
	return b.WriteBackfills(added, changed)
}
