package module_test

import (
	"errors"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func TestDueTimesAfterJobsWereStoppedThereAreAccountedFor(t *testing.T) {
	onEachDB(t, func(s site) {
		s.stopClock()
		n := s.movingIn()
		in := xxlFleet(xxlJob(1, "gap"), xxlJob(2, "cron"), xxlJob(3, "cleared"), xxlJob(4, "behind"), xxlJob(5, "ahead"))
		for i := range in.Jobs {
			x := &in.Jobs[i]
			x.ScheduleType, x.ScheduleConf, x.NextAt = "FIX_RATE", "120", s.time(origin).Add(90*time.Second)
		}
		in.Jobs[1].ScheduleType, in.Jobs[1].ScheduleConf = "CRON", "30 1/2 * * * ?"
		n.imports(in)
		n.billingXXL(nil)

		// They last fired at 3m30s. The log of one has been cleared, and two have theirs in another zone.
		last := s.time(origin).Add(211 * time.Second)
		for i, at := range []time.Time{last, last, {}, last.Add(-8 * time.Hour), last.Add(8 * time.Hour)} {
			in.Jobs[i].Started, in.Jobs[i].NextAt = false, at
		}
		s.advance(8 * time.Minute)
		n.imports(in)
		s.advance(2 * time.Minute)
		n.imports(resuming(in))
		for _, name := range []string{"gap", "cron"} {
			n.hasRuns("billing/"+name, "5m30s missed x2", "9m30s succeeded")
		}
		for _, name := range []string{"cleared", "behind", "ahead"} {
			n.hasRuns("billing/"+name, "1m30s skipped x5")
		}
	})
}

func TestAMoveDoesNotEndWhileRunsAreInFlightThere(t *testing.T) {
	s := onSQLite(t)
	s.stopClock()
	n := s.movingIn()
	open := func(age time.Duration) func(*job.XXLInfo) {
		return func(x *job.XXLInfo) { x.OpenRuns, x.OpenSince = 1, s.now().Add(-age) }
	}
	in := xxlFleet(xxlJob(1, "busy", open(time.Hour)), xxlJob(2, "forgotten", open(48*time.Hour), inReports))
	n.imports(in, "busy created to_resume", "forgotten created to_resume")
	_, err := n.ImportXXLJob(s.Context(), resuming(in))
	if !errors.Is(err, job.ErrRefused) {
		t.Fatalf("with a run in flight, resuming ended with %v", err)
	}
	s.wantText("the refusal", err.Error(), "billing/busy (1)", "allow open-runs")

	in.Only = []int64{2}
	n.imports(resuming(in), "forgotten unchanged resumed")
	in.Only, in.Allow = []int64{1}, []job.Weakness{"open-runs"}
	n.imports(resuming(in), "busy unchanged resumed")
}
