package cluster

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/relay"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

func TestATriggerTakesFewRoundTrips(t *testing.T) {
	t.Parallel()
	for kind, most := range map[testdb.Kind]int64{testdb.Postgres: 2, testdb.MariaDB: 5, testdb.MySQL: 5} {
		onEach(t, []testdb.Kind{kind}, func(t *testing.T, database string) {
			r, database := startRelay(t, database)
			s := startCluster(t, database, 1).addService(t, "billing", work("close"))
			var requests atomic.Int64
			r.Set(relay.Faults{Judge: func([]byte) relay.Fate {
				requests.Add(1)
				return relay.Pass
			}})

			// The node's other work only ever adds to a count, so the least is the trigger's own.
			least := int64(1000)
			for range 100 {
				before := requests.Load()
				_, err := s.Trigger(t.Context(), job.Trigger{Job: s.ref("close"), Params: new(`{"客户": "it's \\"}`), Delay: time.Hour})
				check(t, err)
				least = min(least, requests.Load()-before)
			}
			if least > most || least == 0 {
				t.Errorf("a trigger with its audit entry takes %d round trips, want 1 to %d", least, most)
			}
		})
	}
}
