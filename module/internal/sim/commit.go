package sim

import (
	"errors"
	"fmt"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

// The reasons for which a store refuses a commit.
var (
	ErrRace      = errors.New("the job has changed since it was read")
	ErrDuplicate = errors.New("a unique key is taken")
)

// Commit stores all that the rules have decided, or nothing.
func (s *Store) Commit(out *rules.Output) error {
	return s.transact(func() error { return s.writeOutput(out) })
}

func (s *Store) writeOutput(out *rules.Output) error {
	for _, j := range out.Jobs {
		if err := s.writeJob(j); err != nil {
			return err
		}
	}
	for _, f := range out.Backfills {
		if f.Differs() {
			s.backfills.put(f.Now.ID, *f.Now)
		}
	}
	return errors.Join(s.writeAttempts(out), s.writeKeys(out), s.writeMessages(out.Messages))
}

func (s *Store) writeJob(j rules.JobChange) error {
	if !j.Differs() { // a change of any of its runs would have changed its version
		return nil
	}
	id := j.Now.JobID
	stored := s.State(id)
	switch {
	case j.Was == nil && stored != nil:
		return fmt.Errorf("job %d: %w", id, ErrDuplicate)
	case j.Was != nil && (stored == nil || stored.Version != j.Was.Version):
		return fmt.Errorf("job %d: %w", id, ErrRace)
	}
	s.states.put(id, *j.Now)
	for _, r := range j.Runs {
		if err := s.writeRun(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) writeRun(r rules.Change[rules.Run]) error {
	if r.Was == nil && (s.Run(r.Now.ID) != nil || s.dueKeys[dueKeyOf(r.Now)]) {
		return fmt.Errorf("run %d: %w", r.Now.ID, ErrDuplicate)
	}
	if !r.Differs() {
		return nil
	}
	row := *r.Now
	if r.Was != nil { // the store writes only the columns that differ, and freeDueTimes may have changed this one
		row.Slot = s.Run(row.ID).Slot
	}
	s.runs.put(row.ID, row)
	return nil
}

func (s *Store) writeAttempts(out *rules.Output) error {
	for _, a := range out.PastAttempts {
		if s.Attempt(a.ID) != nil {
			return fmt.Errorf("attempt %d: %w", a.ID, ErrDuplicate)
		}
		s.attempts.put(a.ID, *a)
	}
	for _, late := range out.LateResults {
		a := s.Attempt(late.AttemptID)
		if a != nil && a.LateResult == "" && (a.Outcome == job.Lost || a.Outcome == job.TimedOut) {
			changed := *a
			changed.LateResult = late.Text
			s.attempts.put(a.ID, changed)
		}
	}
	return nil
}

func (s *Store) writeKeys(out *rules.Output) error {
	for _, digest := range out.ExpiredKeys {
		s.keys.remove(digest)
	}
	for _, key := range out.Keys {
		if s.keys.rows[key.Digest] != nil {
			return fmt.Errorf("the idempotency key of run %d: %w", key.RunID, ErrDuplicate)
		}
		s.keys.put(key.Digest, *key)
	}
	return nil
}

// Post adds messages to the inbox.
func (s *Store) Post(messages ...*rules.Message) error {
	return s.transact(func() error { return s.writeMessages(messages) })
}

func (s *Store) writeMessages(messages []*rules.Message) error {
	for _, m := range messages {
		if s.messages.rows[m.ID] != nil {
			return fmt.Errorf("message %d: %w", m.ID, ErrDuplicate)
		}
		s.messages.put(m.ID, *m)
	}
	return nil
}

// SaveCalendar stores a calendar for the jobs that are defined after it.
func (s *Store) SaveCalendar(spec job.Calendar) error {
	calendar, err := timetable.CompileCalendar(spec)
	if err != nil {
		return err
	}
	s.calendars.write(spec.Name, calendar)
	return nil
}

// DamageCursors makes the stored state of a job's schedules unreadable.
func (s *Store) DamageCursors(jobID int64) {
	state := *s.State(jobID)
	state.Cursors = "damaged"
	s.states.put(jobID, state)
}

// takeMessages removes a job's messages from the inbox, and returns them in order.
func (s *Store) takeMessages(jobID int64) (messages []*rules.Message) {
	for _, id := range idsOf(s.inbox[jobID]) {
		messages = append(messages, s.messages.rows[id])
		s.messages.remove(id)
	}
	return messages
}

// freeDueTimes takes a job's due times after now out of the unique key, so that they can be recorded again.
func (s *Store) freeDueTimes(jobID, now int64) {
	_, later := split(s.history[jobID], now)
	for _, id := range idsOf(later) {
		r := *s.Run(id)
		if r.Slot < 0 {
			r.Slot = r.ID
			s.runs.put(id, r)
		}
	}
}

// purge removes a job's finished runs with their parts.
func (s *Store) purge(jobID int64) (purged rules.Purged) {
	for _, id := range idsOf(s.history[jobID]) {
		if s.Run(id).Phase != rules.Done {
			continue
		}
		for _, partID := range idsOf(s.parts[id]) {
			s.runs.remove(partID)
		}
		s.runs.remove(id)
		purged.RunIDs = append(purged.RunIDs, id)
	}
	if len(s.history[jobID]) > 0 {
		purged.OldestAt = s.history[jobID][0].order
	}
	return purged
}
