package engine

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// The spans of tallies, and how long each kind is kept, in milliseconds.
const (
	MinuteSpan  = 60_000
	MinutesKept = 2 * HourSpan
	HourSpan    = 60 * MinuteSpan
	HoursKept   = 30 * 24 * HourSpan

	talliesEvery = 3 * time.Second
)

// tallies rolls runs up for charts, in memory and off the firing path. A crash loses the last few seconds of them.
type tallies struct {
	mu   sync.Mutex
	rows map[tallyKey]*tally
}

type tallyKey struct{ executorID, span, beginsAt int64 }

type tally struct{ counted, written store.Tally }

// observe is an Observer.
func (t *tallies) observe(now int64, runs []Change, _ []*rules.Audit) {
	sums := map[int64]*store.Tally{}
	for _, r := range runs {
		sum := sums[r.ExecutorID]
		if sum == nil {
			sum = &store.Tally{}
			sums[r.ExecutorID] = sum
		}
		if late := r.StartedAt - r.ScheduledAt; r.Began && r.Cause == job.CauseSchedule {
			sum.Add(store.Tally{Started: 1, LateSum: late, LateMax: late})
		}
		switch {
		case r.State == job.Succeeded:
			sum.Succeeded++
		case r.State.Bad():
			sum.Failed++
		case r.State.Final():
			sum.Dropped += r.Count
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for executorID, sum := range sums {
		for _, id := range [...]int64{executorID, 0} {
			t.row(id, MinuteSpan, MinutesKept, now).Add(*sum)
			t.row(id, HourSpan, HoursKept, now).Add(*sum)
		}
	}
}

func (t *tallies) row(executorID, span, kept, now int64) *store.Tally {
	key := tallyKey{executorID, span, now - now%span}
	if t.rows[key] == nil {
		row := store.Tally{ID: rand.Int64(), ExecutorID: executorID, Span: span, BeginsAt: key.beginsAt, ExpiresAt: key.beginsAt + span + kept}
		t.rows[key] = &tally{row, row}
	}
	return &t.rows[key].counted
}

// writeTallies stores the rows that have changed, and forgets those whose span is over or whose executor has gone.
func (e *Engine) writeTallies(ctx context.Context) error {
	t, now := &e.tallies, e.Now()
	var changed []*store.Tally
	t.mu.Lock()
	for key, row := range t.rows {
		if row.counted != row.written {
			changed = append(changed, new(row.counted))
		} else if key.beginsAt+key.span <= now || key.executorID != 0 && e.Fleet().byID[key.executorID] == nil {
			delete(t.rows, key)
		}
	}
	t.mu.Unlock()
	if len(changed) == 0 {
		return nil
	}
	if err := e.Tx(ctx, func(c *store.Conn) error { return c.WriteTallies(changed) }); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, row := range changed {
		t.rows[tallyKey{row.ExecutorID, row.Span, row.BeginsAt}].written = *row
	}
	return nil
}
