package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// checkTables is for the end, when all work should be over.
func (w *world) checkTables() {
	db := w.db.tables()
	byOrigin, byParams := map[int64][]*rules.Run{}, map[string][]*rules.Run{}
	var runs []*rules.Run
	for _, jobID := range db.jobIDs() {
		for _, e := range db.history[jobID] {
			r := db.Run(e.id)
			runs = append(runs, r)
			if r.OriginID != 0 {
				byOrigin[r.OriginID] = append(byOrigin[r.OriginID], r)
			}
			if r.Cause == job.CauseAPI {
				byParams[r.Params] = append(byParams[r.Params], r)
			}
		}
		w.checkJobIsIdle(jobID)
	}
	for _, s := range w.subjects {
		if s.period() != 0 {
			w.checkDueTimes(s)
		}
	}
	for _, r := range runs {
		w.checkParts(r)
		w.checkFollowers(r, byOrigin[r.ID])
	}
	for _, params := range slices.Sorted(maps.Keys(w.triggers)) {
		w.checkTrigger(w.triggers[params], byParams[params])
	}
	for _, f := range inOrder(&db.backfills) {
		w.checkBackfill(f, byOrigin[f.ID])
	}
	for _, m := range inOrder(&db.messages) {
		w.accuse(leftOpen, []int64{m.ID, m.JobID}, "message %d is still in the inbox", m.ID)
	}
}

// unfinished returns a job's live rows, but for the delayed runs that keep their times after the clock has gone back.
func (w *world) unfinished(jobID int64) []int64 {
	farOff := w.db.clock().Add(time.Minute).UnixMilli()
	return w.db.tables().where(w.db.tables().LiveIDs(jobID, rules.LivePhases), func(r *rules.Run) bool {
		return !w.clockWentBack || r.Phase != rules.Deferred || r.ScheduledAt < farOff
	})
}

func (w *world) checkJobIsIdle(jobID int64) {
	live, state := w.unfinished(jobID), w.db.State(jobID)
	if len(live) > 0 || state.ActiveRuns != 0 || state.QueuedRuns != 0 {
		w.accuse(leftOpen, append(first(live, 3), jobID), "%s has %d live rows, and counts %d active and %d queued runs",
			w.byID[jobID], len(live), state.ActiveRuns, state.QueuedRuns)
	}
}

// checkDueTimes wants one row for each.
func (w *world) checkDueTimes(s *subject) {
	accounts := map[int64]*rules.Run{}
	for _, e := range w.db.history[s.id] {
		r := w.db.Run(e.id)
		if r.Cause != job.CauseSchedule {
			continue
		}
		if (r.State == job.Skipped || r.State == job.Missed) && r.Error == "" {
			w.accuse(dueVanished, []int64{r.ID}, "run %d of %s is %s, and gives no reason", r.ID, s, r.State)
		}
		for n := range max(1, r.DueTimes) {
			due := r.ScheduledAt + n*s.period()
			other := accounts[due]
			// After the clock has gone back, a due time that comes again is recorded again.
			if other != nil && (!w.clockWentBack || other.DueTimes == 0 && r.DueTimes == 0) {
				w.accuse(dueTwice, []int64{r.ID, other.ID, s.id}, "%s of %s is in the runs %d and %d", w.showTime(due), s, other.ID, r.ID)
				break
			}
			if other == nil || other.DueTimes > 0 {
				accounts[due] = r
			}
		}
	}
	const clockError = 100 // a node's reading lags by the time that the reply took
	for due := (s.scheduledFrom/s.period() + 1) * s.period(); due < s.scheduledUntil-clockError; due += s.period() {
		if accounts[due] == nil {
			w.accuse(dueVanished, []int64{s.id}, "%s of %s", w.showTime(due), s)
			return
		}
	}
}

// checkParts wants a success to rest on attempts that have succeeded.
func (w *world) checkParts(r *rules.Run) {
	s := w.byID[r.JobID]
	if r.State != job.Succeeded || s.kind == workflow {
		return
	}
	rows := []int64{r.ID}
	if s.definition.Shards.Count > 0 {
		rows = idsOf(w.db.parts[r.ID])
	}
	hasNotSucceeded := func(id int64) bool { return w.db.Run(id).Outcome != job.Succeeded }
	if len(rows) != max(1, s.definition.Shards.Count) || slices.ContainsFunc(rows, hasNotSucceeded) {
		w.accuse(misrecorded, append(rows, r.ID), "run %d of %s has succeeded, and not all its attempts have", r.ID, s)
	}
}

// checkFollowers wants each dependant and step of a success to have one run, and none to have two or to begin too soon.
func (w *world) checkFollowers(r *rules.Run, started []*rules.Run) {
	s := w.byID[r.JobID]
	mayStart := s.kind == workflow || w.runs[r.ID].succeeded
	for _, f := range s.followers {
		runs := slices.DeleteFunc(slices.Clone(started), func(other *rules.Run) bool { return other.JobID != f.id })
		if len(runs) > 1 || len(runs) == 1 && !mayStart || len(runs) == 0 && r.State == job.Succeeded {
			w.accuse(badlyChained, []int64{r.ID, f.id}, "run %d of %s is %s, and has started %s %d times", r.ID, s, r.State, f, len(runs))
		}
		if s.kind == workflow {
			mayStart = len(runs) == 1 && w.runs[runs[0].ID].succeeded
		}
	}
}

// checkTrigger wants at most one run. A repeat that went through the inbox may leave a record that it was skipped.
func (w *world) checkTrigger(t *trigger, rows []*rules.Run) {
	var ids, ran []int64
	for _, r := range rows {
		ids = append(ids, r.ID)
		if !t.posted || r.State != job.Skipped && !w.runs[r.ID].rerun {
			ran = append(ran, r.ID)
		}
	}
	vanished := t.runID != 0 && !slices.Contains(ids, t.runID) && !w.wasUndone(t.askedAt, t.toldAt)
	if vanished || len(ran) > 1 || t.withdrawn && len(ids) > 0 {
		w.accuse(ackLost, append(ids, t.runID), "%s was told of run %d, and has made %v", *t.Params, t.runID, ids)
	}
}

func (w *world) checkBackfill(f rules.Backfill, runs []*rules.Run) {
	times := map[int64]bool{}
	for _, r := range runs {
		times[r.ScheduledAt] = true
	}
	ids := []int64{f.ID, f.JobID}
	switch {
	case f.State == job.Running:
		w.accuse(leftOpen, ids, "backfill %d has not ended", f.ID)
	case len(times) < len(runs):
		w.accuse(dueTwice, ids, "backfill %d has %d runs for %d due times", f.ID, len(runs), len(times))
	case f.State != job.Cancelled && int64(len(runs)) != f.Total:
		w.accuse(dueVanished, ids, "backfill %d has %d runs, and not %d", f.ID, len(runs), f.Total)
	}
}
