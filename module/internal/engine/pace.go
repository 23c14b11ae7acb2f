package engine

import (
	"context"
	"maps"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/transport"
)

// A run that has to be stored as waiting, and started later, costs twice as much as one that starts at once. A node that
// made runs faster than it ended them would therefore slow down just when it is behind. So it paces itself.
const (
	// busyGap is the least time from one commit of many items to the next. Without it a steady trickle of
	// due times or results takes all the processor time there is, in commits of a few each.
	busyGap = 10 * time.Millisecond
	// burstSize is the number of attempts for one destination that makes a batch wait for room before the next.
	burstSize = 50
	// That wait ends once nothing has moved for stillFor. Other jobs wait too, so it lasts shortPause
	// at most, or longPause while the cause is the node's own: results that it has yet to store.
	stillFor, shortPause, longPause = 25 * time.Millisecond, 100 * time.Millisecond, 500 * time.Millisecond
)

// bursts is how many attempts a batch has had for each destination that got many.
type bursts map[transport.Destination]int

func (b *batch) bursts() bursts {
	f, stalled := bursts{}, map[int64]int{}
	for destination, assignments := range b.reserved {
		f[destination] = len(assignments)
	}
	fleet := b.view.fleet
	for _, j := range b.output.Jobs {
		if j.Now.Stall == rules.NoRoom && fleet.Executor(j.Now.StalledOn) != nil {
			stalled[j.Now.StalledOn]++
		}
	}
	for id, n := range stalled {
		for _, i := range fleet.Executor(id).Instances {
			status := i.endpoint.Status()
			if !status.Down() && !status.Remote {
				f[i.endpoint.Destination] += n
			}
		}
	}
	maps.DeleteFunc(f, func(_ transport.Destination, n int) bool { return n < burstSize })
	return f
}

// letDrain waits until the destinations have room for that many more such batches, and results have not piled up.
func (e *Engine) letDrain(ctx context.Context, f bursts, batches int) {
	began := time.Now()
	movedAt := began
	for destination, sent := range f {
		for load := destination.Status().Load; time.Since(movedAt) < stillFor && time.Since(began) < longPause; _ = wait.Sleep(ctx, 250*time.Microsecond) {
			was, status, results := load, destination.Status(), e.reports.Len()
			load = status.Load
			if status.Room >= min(batches*sent, (status.Room+load)*3/4) && results <= itemsPerBatch {
				break
			}
			if results >= rules.JobsPerBatch/2 || (load < was || results > 0) && time.Since(began) < shortPause {
				movedAt = time.Now()
			}
		}
	}
}

// behind reports whether more jobs are due than a batch holds.
func (e *Engine) behind() bool {
	mark := e.bookmark.Load()
	return mark != nil && time.Since(mark.until) < time.Second
}
