package sim

import (
	"errors"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// change returns an output that gives job 1 its next version, and adds the runs.
func change(was *rules.JobState, runs ...rules.Run) *rules.Output {
	now := rules.JobState{JobID: 1}
	if was != nil {
		now = *was
	}
	now.Version++
	j := rules.JobChange{Change: rules.Change[rules.JobState]{Was: was, Now: &now}, Plan: &rules.Plan{}}
	for _, r := range runs {
		r.JobID = 1
		now.Count(&r, 1)
		now.StoredRuns++
		j.Runs = append(j.Runs, rules.Change[rules.Run]{Now: &r})
	}
	return &rules.Output{Jobs: []rules.JobChange{j}}
}

func queued(id int64) rules.Run {
	return rules.Run{ID: id, Slot: -id, ScheduledAt: 100, Phase: rules.Queued, State: job.Waiting}
}

func commit(t *testing.T, s *Store, out *rules.Output) {
	t.Helper()
	if err := s.Commit(out); err != nil {
		t.Fatal(err)
	}
}

func wantOnlyTheFirstCommit(t *testing.T, s *Store) {
	t.Helper()
	live := s.LiveIDs(1, rules.LivePhases)
	if s.State(1).Version != 1 || len(live) != 1 || s.Run(2) != nil {
		t.Errorf("the job has version %d and the live rows %v", s.State(1).Version, live)
	}
}

func TestARefusedCommitStoresNothing(t *testing.T) {
	key := []*rules.TriggerKey{{Digest: "k"}}
	for name, c := range map[string]struct {
		spoil func(*rules.Output)
		want  error
	}{
		"an old version":      {func(o *rules.Output) { o.Jobs[0].Was = &rules.JobState{JobID: 1} }, ErrRace},
		"a job that exists":   {func(o *rules.Output) { o.Jobs[0].Was = nil }, ErrDuplicate},
		"a used run id":       {func(o *rules.Output) { o.Jobs[0].Runs[1].Now.ID = 1 }, ErrDuplicate},
		"a due time repeated": {func(o *rules.Output) { o.Jobs[0].Runs[1].Now.Slot = -1 }, ErrDuplicate},
		"a used key":          {func(o *rules.Output) { o.Keys = key }, ErrDuplicate},
	} {
		t.Run(name, func(t *testing.T) {
			s := NewStore()
			out := change(nil, queued(1))
			out.Keys = key
			commit(t, s, out)

			out = change(s.State(1), queued(2), queued(3))
			c.spoil(out)
			if err := s.Commit(out); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
			wantOnlyTheFirstCommit(t, s)
		})
	}
}

func TestARollbackFreesTheUniqueKeys(t *testing.T) {
	s := NewStore()
	commit(t, s, change(nil, queued(1)))
	snapshot := s.Snapshot()
	for range 2 {
		commit(t, s, change(s.State(1), queued(2)))
		s.RollBack(snapshot)
		wantOnlyTheFirstCommit(t, s)
	}
}

func TestAnUnknownQueryIsAnError(t *testing.T) {
	type unknown struct{ rules.RunByID }
	if _, err := NewStore().Answer(unknown{}, nil); err == nil {
		t.Error("it was answered")
	}
}

func TestEachBrokenInvariantIsFound(t *testing.T) {
	for want, spoil := range map[string]func(*rules.JobState, *rules.Run){
		"Queued:1":          func(j *rules.JobState, _ *rules.Run) { j.QueuedRuns++ },
		"Stored:1":          func(j *rules.JobState, _ *rules.Run) { j.StoredRuns++ },
		"TimerAt":           func(j *rules.JobState, r *rules.Run) { j.TimerAt = r.DueAt + 1 },
		"WakeAt":            func(j *rules.JobState, r *rules.Run) { j.WakeAt = r.DueAt + 1 },
		"Pending":           func(_ *rules.JobState, r *rules.Run) { r.Pending = 1 },
		"Done in the state": func(_ *rules.JobState, r *rules.Run) { r.Phase = rules.Done },
	} {
		s := NewStore()
		out := change(nil, rules.Run{ID: 1, Phase: rules.Running, State: job.Running, DueAt: 100})
		spoil(out.Jobs[0].Now, out.Jobs[0].Runs[0].Now)
		commit(t, s, out)
		if err := s.checkJobs(out, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
