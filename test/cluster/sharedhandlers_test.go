package cluster

import (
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
