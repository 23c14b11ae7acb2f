package module_test

import (
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// A channel that keeps failing is itself a problem, which every node then tries to tell it of.
func TestAChannelsLongOutageDelaysNoLaterAlert(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		ops := &inbox{site: s}
		ops.down.Store(true)
		n := s.node(ops.as("ops")).unplugged()
		s.ok(n.Handle("print", failWithParams))
		n.start()
		wantSame(s, "the channel fails", n.SendTestAlert(s.Context(), "ops") != nil, true)
		time.Sleep(6 * time.Minute)
		before := ops.tries.Load()
		time.Sleep(time.Minute)
		calls := ops.tries.Load() - before
		if calls > 3 {
			s.Errorf("one node made %d calls in a minute, so a few nodes would exceed a chat service's limit", calls)
		}

		ops.down.Store(false)
		n.runWith("print", "no disk")
		time.Sleep(time.Minute)
		wantSame(s, "the failures told", ops.count(job.AlertFailed), 1)
	})
}
