package notify

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// emptyFor outlasts the gap in a deploy.
	emptyFor = time.Minute
)

// fleetWatch raises the alert for an executor without instances. A counter says whether some node has.
type fleetWatch struct {
	*Alerts
	// emptySince has when each was first seen without one, or one of the constants.
	emptySince map[int64]int64
}

const (
	knownFull  = -1
	knownEmpty = -2
)

func (w *fleetWatch) step(ctx context.Context) error {
	now := w.engine.Now()
	starved, err := w.engine.Starved(ctx)
	if err != nil {
		return err
	}
	outcome := engine.ErrIdle
	for _, x := range w.engine.Fleet().Executors {
		// An executor may need no instance, so by default only one with work for it counts.
		since, empty := w.emptySince[x.ID], x.LiveInstances() == 0 && (x.Settings.Alerts.On != nil || slices.Contains(starved, x.ID))
		switch {
		case !rules.WantsAlert(&x.Settings.Alerts, job.AlertNoInstance):
			delete(w.emptySince, x.ID)
		case empty && (since == 0 || since == knownFull):
			w.emptySince[x.ID] = now
		case empty && since > 0 && now >= since+emptyFor.Milliseconds(), !empty && since != knownFull:
			if err := w.note(ctx, x, empty); err != nil {
				return err
			}
			outcome = nil
			w.emptySince[x.ID] = knownFull
			if empty {
				w.emptySince[x.ID] = knownEmpty
			}
		}
	}
	return outcome
}

func (w *fleetWatch) note(ctx context.Context, x *engine.Executor, empty bool) error {
	flag, kind, value := store.Counter("empty:"+strconv.FormatInt(x.ID, 10)), job.AlertRecovered, int64(0)
	if empty {
		kind, value = job.AlertNoInstance, 1
	}
	return w.engine.Edit(ctx, func(b *engine.Batch) error {
		was, err := b.TakeIDs(flag, 0) // locks and reads it
		if err != nil || was == value {
			return err
		}
		raised := b.Raise(x.ID, 0, job.Ref{Executor: x.Name}, kind, &x.Settings.Alerts)
		if rules.WantsAlert(&x.Settings.Alerts, kind) {
			raised.Times = 1
		}
		return b.SetCount(flag, value)
	})
}
