package rules

import (
	"encoding/json"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

const (
	// backOfQueue is added to a backfilled run's position, so that all others go first.
	backOfQueue = Never / 2
	backfillAge = 30 * 24 * time.Hour
	// maxBackfillRuns bounds the unfinished runs of all of a job's backfills.
	maxBackfillRuns = 1000
)

// Backfill is a row of the backfills table. Only a batch that has locked its job writes it.
type Backfill struct {
	ID    int64
	JobID int64
	Actor job.Subject
	State job.State
	// Schedules is the job's schedules as they were at the start, with their parts of the range.
	Schedules       string
	FirstAt, LastAt int64
	// Width is the most runs that it has at once.
	Width, Total int64
	// Made counts its runs so far. The latest is for the due time MadeAt of the schedule with index MadeOf.
	Made, MadeAt, MadeOf int64
	Succeeded, Failed    int64
	CreatedAt, EndedAt   int64
	ExpiresAt            int64
}

// backfill is one that the batch may change.
type backfill struct {
	Backfill
	// stored has no Row for a new one.
	stored *StoredBackfill
}

// countsForBackfill reports whether the row is a run that a backfill is waiting for.
func (r *run) countsForBackfill() bool { return r.IsBackfill && r.Cause == job.CauseBackfill }

// StartBackfill makes a backfill and its first runs. It fills Replies.Backfill.
type StartBackfill BackfillRequest

func (e StartBackfill) applyTo(b *batch, j *batchJob) error {
	all, times, err := b.planBackfill(j, BackfillRequest(e))
	if err != nil || b.lacksRows() {
		return err
	}
	width := int64(min(max(1, e.Parallel), len(times)))
	others := j.BackfillRuns
	if others+width > maxBackfillRuns {
		return job.Errorf(job.ErrRefused, "a job's backfills may have %d runs at once, and this one's have %d", maxBackfillRuns, others)
	}
	schedules, _ := json.Marshal(all) // only text and numbers
	row := Backfill{
		ID: b.newID(), JobID: j.JobID, Actor: e.Actor, State: job.Running, Schedules: string(schedules), Width: width, Total: int64(len(times)),
		FirstAt: times[0].UnixMilli(), LastAt: times[len(times)-1].UnixMilli(), CreatedAt: b.Now, ExpiresAt: Never,
	}
	f := b.trackBackfill(row, &StoredBackfill{spans: all})
	b.fill(f)
	b.out.Backfill = &f.Backfill
	return nil
}

func (b *batch) trackBackfill(row Backfill, stored *StoredBackfill) *backfill {
	f := &backfill{row, stored}
	b.backfills[f.ID] = f
	b.out.Backfills = append(b.out.Backfills, Change[Backfill]{stored.Row, &f.Backfill})
	return f
}

// loadBackfill returns one of a batch's job's, or nil if it has been purged.
func (b *batch) loadBackfill(id int64) *backfill {
	if b.backfills[id] != nil {
		return b.backfills[id]
	}
	found, _ := b.ask(BackfillByID{id})
	if found.Backfill == nil {
		return nil
	}
	f := b.trackBackfill(*found.Backfill.Row, found.Backfill)
	if f.stored.calendarGone {
		b.endBackfill(f, job.Failed)
	}
	return f
}

// fill makes a backfill's next runs, and ends it after its last.
func (b *batch) fill(f *backfill) {
	j := b.jobs[f.JobID]
	if j.Halt&(Deleted|Retired) != 0 {
		b.endBackfill(f, job.Cancelled)
	}
	for f.State == job.Running && f.Made < f.Total && f.Made-f.Succeeded-f.Failed < f.Width {
		if f.stored.fault != nil {
			b.fail(f.stored.fault)
			return
		}
		b.addBackfillRun(j, f)
	}
	switch f.Total {
	case f.Succeeded:
		b.endBackfill(f, job.Succeeded)
	case f.Succeeded + f.Failed:
		b.endBackfill(f, job.Failed)
	}
}

func (b *batch) addBackfillRun(j *batchJob, f *backfill) {
	due, of := f.stored.spans.after(f.MadeAt, f.MadeOf)
	if due == 0 { // a calendar has changed
		f.Total = f.Made
		return
	}
	f.Made++
	f.MadeAt = due
	f.MadeOf = of
	s := f.stored.spans[of]
	r := b.add(j, Run{ScheduledAt: due, Zone: s.table.Zone.String(), Cause: job.CauseBackfill, Actor: f.Actor, OriginID: f.ID, IsBackfill: true})
	if s.Params == nil {
		r.setCallersParams(nil)
	} else {
		r.setParams(*s.Params, s.Verbatim)
	}
	b.enqueue(r, backOfQueue+due)
}

func (b *batch) endBackfill(f *backfill, state job.State) {
	if f.State == job.Running {
		f.State = state
		f.EndedAt = b.Now
		f.ExpiresAt = b.Now + backfillAge.Milliseconds()
	}
}

// continueBackfills counts the backfilled runs that have ended, and makes their successors.
func (b *batch) continueBackfills() {
	for _, r := range b.endedBackfillRuns {
		f := b.loadBackfill(r.OriginID)
		if f == nil || f.State == job.Cancelled && r.State == job.Cancelled {
			continue
		}
		if r.State == job.Succeeded {
			f.Succeeded++
		} else {
			f.Failed++
		}
		if f.State == job.Running && f.Made < f.stored.KnownMade { // the recovery from the rollback cancels it
			b.out.RolledBack = true
			continue
		}
		b.fill(f)
	}
	b.endedBackfillRuns = nil
}

// CancelBackfill ends a backfill and cancels its runs, unless it has ended.
type CancelBackfill struct {
	ID     int64
	Reason Reason
}

func (e CancelBackfill) applyTo(b *batch, j *batchJob) error {
	b.cancelBackfill(j, e.ID, e.Reason)
	return nil
}

func (b *batch) cancelBackfill(j *batchJob, id int64, reason Reason) {
	f := b.loadBackfill(id)
	if f == nil || f.State != job.Running {
		return
	}
	b.endBackfill(f, job.Cancelled)
	b.load(BackfillRuns{j.JobID, f.ID})
	b.cancelLoaded(j, reason, func(r *run) bool { return r.countsForBackfill() && r.OriginID == id })
}
