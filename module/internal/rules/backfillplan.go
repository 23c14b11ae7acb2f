package rules

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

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

type spans []span

// after returns the due time that follows one, by time and then by schedule. There is none if it is zero.
func (all spans) after(due, schedule int64) (next, of int64) {
	for i, s := range all {
		since := due
		if int64(i) > schedule {
			since--
		}
		at := s.table.Resume(s.First, max(since, s.First-1))
		if at != 0 && at < s.Until && (next == 0 || at < next) {
			next, of = at, int64(i)
		}
	}
	return next, of
}

// BackfillRequest asks for a run for each of a job's past due times in a range.
type BackfillRequest struct {
	job.Backfill
	// Cause is what a trigger by the same caller would have.
	Cause job.Cause
	Actor job.Subject
}

// PreviewBackfill fills Replies.DueTimes with those that StartBackfill would run.
type PreviewBackfill BackfillRequest

func (e PreviewBackfill) applyTo(b *batch, j *batchJob) (err error) {
	_, b.out.DueTimes, err = b.planBackfill(j, BackfillRequest(e))
	return err
}

func (b *batch) planBackfill(j *batchJob, request BackfillRequest) (spans, []time.Time, error) {
	if err := cmp.Or(j.refuses(job.CauseBackfill), j.refusesRepair(request.Cause)); err != nil {
		return nil, nil, err
	}
	defined, answered := b.ask(SchedulesOf{j.JobID})
	if !answered {
		return nil, nil, nil
	}
	all, err := j.spansOf(request.Backfill, defined.Schedules)
	if err != nil {
		return nil, nil, err
	}
	var times []time.Time
	for due, of := all.after(0, 0); due != 0; due, of = all.after(due, of) {
		at := time.UnixMilli(due).In(all[of].table.Zone)
		if due > b.Now {
			return nil, nil, job.Invalid("to", "the range holds a due time that is still to come, %s; end it before that", at.Format(time.RFC3339))
		}
		if len(times) == job.MaxBackfillRuns {
			return nil, nil, job.Invalid("to", "the range holds over %d due times; end it at %s, and backfill the rest afterwards",
				job.MaxBackfillRuns, at.Format(time.RFC3339))
		}
		times = append(times, at)
	}
	if len(times) == 0 {
		return nil, nil, job.Invalid("from", "job %s has no due time in the range; only cron, every and at schedules have any, within their start, end and times", j.plan.Ref)
	}
	return all, times, nil
}

func (j *batchJob) spansOf(request job.Backfill, schedules []job.Schedule) (all spans, _ error) {
	for i, t := range j.plan.Tables {
		from, badFrom := request.From.In(t.Zone)
		to, badTo := request.To.In(t.Zone)
		switch {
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
		first := t.Resume(c.anchor(), max(0, from.UnixMilli()-1))
		if t.Delay == 0 && first != 0 {
			all = append(all, span{Schedule: schedules[i], First: first, Until: until, Verbatim: j.plan.VerbatimParams, table: t})
		}
	}
	return all, nil
}

// StoredBackfill is a backfill as it is stored, with its schedules compiled.
type StoredBackfill struct {
	Row *Backfill
	// KnownMade is how many runs the node has seen it make. More than the row shows are a sign of a rollback.
	KnownMade int64

	spans spans
	// fault is why this node cannot read the spans. It can still end the backfill.
	fault error
	// calendarGone says that a calendar which it names has been deleted.
	calendarGone bool
}

// ReadBackfill compiles a stored backfill. It fails only if calendar does.
func (s *Settings) ReadBackfill(row *Backfill, calendar func(name string) (*timetable.Calendar, error)) (*StoredBackfill, error) {
	var all spans
	if err := DecodeWhole(row.Schedules, &all); err != nil {
		return &StoredBackfill{Row: row, fault: fmt.Errorf("read backfill %d: %w", row.ID, err)}, nil
	}
	for i := range all {
		tables, err := s.Schedules.Compile([]job.Schedule{all[i].Schedule}, calendar)
		if errors.Is(err, job.ErrInvalid) {
			return &StoredBackfill{Row: row, calendarGone: true}, nil
		}
		if err != nil {
			return nil, err
		}
		all[i].table = tables[0]
	}
	return &StoredBackfill{Row: row, spans: all}, nil
}
