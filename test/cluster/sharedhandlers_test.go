package cluster

import (
	"strings"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/stock"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

// Sent side by side, both results would come under the later attempt's id, and the earlier job would stay busy.
func TestJobsThatShareAHandlerOnTheStockGoExecutorAllSucceed(t *testing.T) {
	t.Parallel()
	c := startCluster(t, testdb.URL(t, testdb.SQLite), 1)
	s := c.addService(t, "shared",
		job.Definition{Name: "first", Handler: "sleep", SharedHandler: true, Params: "1000"},
		job.Definition{Name: "second", Handler: "sleep", SharedHandler: true, Params: "1"},
	)
	s.startStock(t, stock.Go, 0)
	for _, id := range []int64{s.trigger(t, "first"), s.trigger(t, "second"), s.trigger(t, "first")} {
		wantAttempts(t, s.awaitEnd(t, id, job.Succeeded), 0, job.Succeeded)
	}
}

// enterByHand starts an instance, and enters it under another address than the one that it registers.
func enterByHand(t *testing.T, kind stock.Kind, firstParams string) *service {
	c := startCluster(t, testdb.URL(t, testdb.SQLite), 2)
	s := c.addService(t, "shared",
		job.Definition{Name: "first", Handler: "sleep", SharedHandler: true, Params: firstParams},
		job.Definition{Name: "second", Handler: "sleep", SharedHandler: true, Params: "1"},
	)
	s.Addresses = []string{strings.Replace(s.startStock(t, kind, 0).Address, "127.0.0.1", "localhost", 1)}
	s.apply(t)
	s.awaitListing(t, s.Addresses[0], true)
	return s
}

func TestTheStockGoExecutorIsKnownAtAHandEnteredAddress(t *testing.T) {
	t.Parallel()
	s := enterByHand(t, stock.Go, "1000")
	for _, id := range []int64{s.trigger(t, "first"), s.trigger(t, "second"), s.trigger(t, "first")} {
		wantAttempts(t, s.awaitEnd(t, id, job.Succeeded), 0, job.Succeeded)
	}
}

func TestOtherStockExecutorsAtHandEnteredAddressesTakeNoTurns(t *testing.T) {
	t.Parallel()
	for _, kind := range []stock.Kind{stock.Java2, stock.Java3, stock.Python} {
		t.Run(string(kind), func(t *testing.T) {
			s := enterByHand(t, kind, "600000")
			s.awaitRun(t, s.trigger(t, "first"), "runs", func(r job.RunInfo) bool { return r.State == job.Running })
			s.awaitEnd(t, s.trigger(t, "second"), job.Succeeded)
		})
	}
}
