//go:build unix

package cluster

import (
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

// SQLite's clock is the node's wall clock, so a jump ahead is just what a suspended machine sees.
// It may as well be a leap, so history is kept for now.
func TestASuspendedMachineGoesOnButAClockThatGoesBackIsHeld(t *testing.T) {
	c, j := newCluster(), &journal{}
	jumping := buildWithJumpingClock(t)
	parallelUnlessLong(t)
	cmd := c.nodeCommand(t, testdb.URL(t, testdb.SQLite))
	cmd.Path = jumping
	c.launch(t, cmd)
	startCrowd(t, c, "billing", j, 1, 0)
	j.awaitRound(t, 1, time.Now())

	c.addService(t, "shop", job.Definition{Name: "brief", Handler: "brief", Retention: job.Retention{Age: job.Duration(time.Hour)}})
	old, err := c.Trigger(t.Context(), job.Trigger{Job: job.Ref{Executor: "shop", Job: "brief"}})
	check(t, err)
	_, err = c.CancelRun(t.Context(), old.ID)
	check(t, err)

	check(t, c.nodes[0].Signal(syscall.SIGUSR1))
	j.awaitRound(t, 1, time.Now().Add(24*time.Hour+12*time.Second)) // by when a purge was due
	_, err = c.GetRun(t.Context(), old.ID)
	check(t, err)

	check(t, c.nodes[0].Signal(syscall.SIGUSR2))
	awaitOutput(t, c.nodes[0], regexp.MustCompile(`(belfry clock accept)`))
	accepted := time.Now()
	leap, err := c.AcceptClock(t.Context())
	check(t, err)
	if (leap + 24*time.Hour).Abs() > time.Minute {
		t.Errorf("the leap is %s, want a day back", leap)
	}
	firedSince := func(e execution) bool {
		return firingOf(e).due().After(accepted) && firingOf(e).due().Before(time.Now())
	}
	eventually(t, func() error { return unless(len(j.where(firedSince)) > 0, "nothing has fired since") })

	leap, err = c.AcceptClock(t.Context())
	if leap != 0 || err != nil {
		t.Errorf("with no leap to accept, got %s and %v", leap, err)
	}
}
