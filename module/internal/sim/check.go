package sim

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// checkJobs returns the first invariant that a committed batch has broken. It reads no history but the batch's own rows.
func (s *Store) checkJobs(out *rules.Output, now int64) error {
	for _, j := range out.Jobs {
		err := errors.Join(s.checkCounts(j.Now), s.checkTimers(j, now))
		for _, r := range j.Runs {
			if r.Differs() && !j.Differs() {
				err = errors.Join(err, fmt.Errorf("run %d has changed, and the job's version has not", r.Now.ID))
			}
			err = errors.Join(err, s.checkRun(r.Now))
		}
		if err != nil {
			return fmt.Errorf("job %s: %w", j.Plan.Ref, err)
		}
	}
	return nil
}

func (s *Store) checkCounts(j *rules.JobState) error {
	// Taking every live row away must leave the counts of a job that has none.
	rest := *j
	for _, id := range s.LiveIDs(j.JobID, rules.LivePhases) {
		rest.Count(s.Run(id), -1)
	}
	rest.StoredRuns -= int64(len(s.history[j.JobID]))
	type counts struct{ Active, Waiting, Queued, Ready, Deferred, QueuedDueTimes, Backfill, QueuedBackfill, Stored int64 }
	excess := counts{
		rest.ActiveRuns, rest.WaitingRuns, rest.QueuedRuns, rest.ReadyRuns, rest.DeferredRuns,
		rest.QueuedDueTimes, rest.BackfillRuns, rest.QueuedBackfillRuns, rest.StoredRuns,
	}
	if excess != (counts{}) {
		return fmt.Errorf("its counts exceed its rows by %+v", excess)
	}
	return nil
}

func (s *Store) checkTimers(j rules.JobChange, now int64) error {
	earliest := rules.Never
	for _, phase := range rules.TimedPhases.List() {
		for _, e := range first(s.live[jobPhase{j.Now.JobID, phase}], 1) {
			earliest = min(earliest, e.order)
		}
	}
	earliest = max(earliest, now) // a timer that has run out is served at once, however long ago that was
	switch {
	case j.Now.TimerAt > earliest:
		return fmt.Errorf("its TimerAt is %d ms after its earliest timer", j.Now.TimerAt-earliest)
	case j.Now.WakeAt > earliest && j.Plan.Fault == nil: // a job with a fault rests, whatever its timers say
		return fmt.Errorf("its WakeAt is %d ms after its earliest timer", j.Now.WakeAt-earliest)
	}
	return nil
}

func (s *Store) checkRun(r *rules.Run) error {
	if r.Phase == rules.Done && (r.State == "" || !r.State.Final()) {
		return fmt.Errorf("run %d is Done in the state %q", r.ID, r.State)
	}
	if r.ParentID != 0 { // it has no parts
		return nil
	}
	unfinished := int64(len(s.where(idsOf(s.parts[r.ID]), func(part *rules.Run) bool { return part.Phase != rules.Done })))
	if r.Pending != unfinished || (r.Phase == rules.Joining) != (unfinished > 0) {
		return fmt.Errorf("run %d is %s with Pending %d, and has %d unfinished parts", r.ID, r.Phase, r.Pending, unfinished)
	}
	return nil
}

// applyChecked is [rules.Apply], and fails unless that leaves its input alone and decides the same when it is called again.
func applyChecked(in *rules.Input, events []rules.Event) (*rules.Output, error) {
	before := copyRows(in)
	out, err := rules.Apply(in, events...)
	if !reflect.DeepEqual(before, copyRows(in)) {
		return nil, errors.New("the rules have changed their input")
	}
	again, errAgain := rules.Apply(in, events...)
	if !reflect.DeepEqual(out, again) || !reflect.DeepEqual(err, errAgain) {
		return nil, errors.New("the rules have decided differently on the same input")
	}
	return out, err
}

// inputRows has the values of the rows that an input points to.
type inputRows struct {
	now       int64
	node      rules.Node
	answers   int
	states    map[*rules.JobState]rules.JobState
	plans     map[*rules.Plan]rules.Plan
	runs      map[*rules.Run]rules.Run
	keys      map[*rules.TriggerKey]rules.TriggerKey
	backfills map[*rules.Backfill]rules.Backfill
}

func copyRows(in *rules.Input) inputRows {
	c := inputRows{now: in.Now, node: in.Node, answers: len(in.Answers)}
	copyJobs := func(jobs []*rules.Job) {
		for _, j := range jobs {
			copyRow(&c.states, j.State)
			copyRow(&c.plans, j.Plan)
		}
	}
	copyJobs(in.Jobs)
	for _, answer := range in.Answers {
		copyJobs(answer.Jobs)
		copyRow(&c.keys, answer.Key)
		for _, r := range answer.Runs {
			copyRow(&c.runs, r)
		}
		if answer.Backfill != nil {
			copyRow(&c.backfills, answer.Backfill.Row)
		}
	}
	return c
}

func copyRow[Row any](into *map[*Row]Row, row *Row) {
	if row == nil {
		return
	}
	if *into == nil {
		*into = map[*Row]Row{}
	}
	(*into)[row] = *row
}
