package module_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func TestAJobThatNothingDeclaresPilesUpNoDueTimes(t *testing.T) {
	onEachDB(t, func(s site) {
		s.stopClock()
		kept, dropped := job.Declare("kept"), job.Declare("dropped", job.Every(time.Second))
		s.ok(s.deployed(kept, dropped).Stop(s.Context()))
		n := s.deployed(kept)
		accepted := n.trigger("dropped")
		s.advance(time.Second)
		n.hasRuns("dropped", "0s waiting", "1s missed")
		for count := 2; count <= 12; count++ {
			s.advance(time.Second)
			n.hasRuns("dropped", "0s waiting", fmt.Sprint("1s missed x", count))
		}
		s.wantText("the reason", n.runs("dropped")[1].Reason, "declares")

		s.deployed(kept, dropped)
		n.reaches(accepted, job.Succeeded)
		s.advance(time.Second)
		n.hasRuns("dropped", "0s succeeded", "1s missed x12", "13s succeeded")
	})
}

func TestAJobOnItsWayIntoAFileGoesOnFiring(t *testing.T) {
	s := onSQLite(t)
	s.stopClock()
	s.ok(s.deployed(job.Declare("report", job.Every(time.Second))).Stop(s.Context()))
	n := s.deployed(job.Declare("report", job.HandlerOnly()))
	s.advance(time.Second)
	n.hasRuns("report", "1s succeeded")
}

func TestARareDueTimeOutlastsTheRestartOfItsOnlyReplica(t *testing.T) {
	s := onSQLite(t)
	s.stopClock()
	kept := job.Declare("kept")
	hourly, frequent := job.Declare("hourly", job.Every(time.Hour)), job.Declare("frequent", job.Every(time.Minute))
	restarting := s.deployed(kept, hourly)
	s.advance(59 * time.Minute)
	s.ok(restarting.Stop(s.Context()))
	s.ok(s.deployed(kept, hourly, frequent).Stop(s.Context()))
	s.advance(50 * time.Second)
	n := s.deployed(kept)
	s.advance(10 * time.Second)
	n.hasRuns("frequent", "1h missed")
	n.hasRuns("hourly", "1h waiting")

	back := s.deployed(kept, hourly)
	n.hasRuns("hourly", "1h succeeded")
	s.ok(back.Stop(s.Context()))
	s.ok(n.Stop(s.Context()))
	n = s.deployed(kept)
	s.advance(time.Hour)
	n.hasRuns("hourly", "1h succeeded", "2h missed")
}

func TestADueTimeOutlastsAnExecutorThatIsDownForDays(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		s.stopClock()
		back, dropped := job.Declare("back", job.Cron("0 0 10 1 * ?")), job.Declare("dropped", job.Cron("0 0 10 1 * ?"))
		s.ok(s.deployed(back, dropped).Stop(s.Context()))
		n := s.deployed()
		s.advance(time.Hour)
		n.hasRuns("back", "1h waiting")
		n.hasRuns("dropped", "1h waiting")
		s.ok(n.Stop(s.Context()))
		s.advance(25 * time.Hour)
		n = s.deployed()
		s.eventually("the jobs are retired", func() bool { return n.job("back").Retired && n.job("dropped").Retired })

		s.deployed(back)
		n.hasRuns("back", "1h succeeded")
		n.hasRuns("dropped", "1h missed")
	})
}
