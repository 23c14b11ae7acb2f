package module_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module/job"
)

// passInSteps is passTo for a node that sees the time go by.
func (n node) passInSteps(offset, step time.Duration) {
	n.Helper()
	for at := n.now().Sub(n.time(origin)) + step; at <= offset; at += step {
		n.passTo(at)
	}
}

// outcomes waits until no run of a job is open, and returns how many due times ended in each state, and the first that ran.
func (n node) outcomes(name string) (counts map[job.State]int64, firstRan time.Duration) {
	n.Helper()
	n.eventually("the runs of "+name+" have ended", func() bool {
		info := n.job(name)
		return info.Running+info.Waiting == 0
	})
	counts = map[job.State]int64{}
	for _, run := range n.runs(name) {
		if run.State == job.Succeeded && counts[job.Succeeded] == 0 {
			firstRan = run.ScheduledAt.Sub(n.time(origin))
		}
		counts[run.State] += max(1, run.Count)
	}
	return counts, firstRan
}

func TestTheLateRuleGovernsTimeWithoutAnInstance(t *testing.T) {
	onEachDB(t, func(s site) {
		n, second := s.bareNode(), job.Every(time.Second)
		n.define("skip", second, job.LateSkip)
		n.define("once", second, job.LateOnce)
		n.define("all", second, job.LateAll)
		n.define("side by side", second, job.LateSkip, job.OverlapAllow)
		n.define("short queue", second, waitingAtMost(3))
		n.define("one at a time", second, job.OverlapSkip)
		trigger := n.trigger("skip")
		n.passInSteps(125*time.Second, 25*time.Second)

		n.goInstance("a", succeed)
		n.reaches(trigger, job.Succeeded)
		for name, ran := range map[string]int64{"once": 62, "all": 125, "side by side": 61, "short queue": 3, "one at a time": 1} {
			counts, first := n.outcomes(name)
			wantSame(s, "the due times of "+name+" that ran", counts[job.Succeeded], ran)
			wantSame(s, "those that did not", counts[job.Missed]+counts[job.Skipped], 125-ran)
			wantSame(s, "the first that ran", first, time.Duration(126-ran)*time.Second)
		}
		counts, _ := n.outcomes("skip")
		wantEqual(s, "the runs of skip, with its trigger", counts, map[job.State]int64{job.Succeeded: 62, job.Missed: 64})
		s.countersMatch(s.rowCounter())
	})
}

func TestARuleForEachInstanceKeepsTheLatestDueTimeWithoutOne(t *testing.T) {
	s := onSQLite(t)
	n, second := s.bareNode(), job.Every(time.Second)
	n.define("skip", second, job.OverlapSkip, job.OverlapPerInstance, job.Shards{PerInstance: true})
	n.define("replace", second, job.OverlapReplace, job.OverlapPerInstance)
	n.passTo(3 * time.Second)
	n.goInstance("a", succeed)
	for _, name := range []string{"skip", "replace"} {
		counts, first := n.outcomes(name)
		wantEqual(s, "the due times of "+name, counts, map[job.State]int64{job.Skipped: 2, job.Succeeded: 1})
		wantSame(s, "the one that ran", first, 3*time.Second)
	}
}

func TestADueTimeWithoutAnInstanceIsMissedAndToldAfterAMinute(t *testing.T) {
	s := onSQLite(t)
	mail := &inbox{site: s}
	n := s.bareNode(mail.as("mail"))
	n.apply(job.Executor{Name: "shop", Alerts: job.Alerts{On: []job.AlertKind{job.AlertMissed}}})
	n.define("hourly", job.Every(time.Hour), job.LateSkip)
	n.define("delay", job.Delay(time.Hour), job.LateSkip, job.Alerts{Off: true})
	n.passTo(time.Hour)
	n.passTo(time.Hour + time.Minute)
	n.hasRuns("hourly", "1h waiting")
	n.passTo(time.Hour + 61*time.Second)
	n.hasRuns("hourly", "1h missed")
	n.hasRuns("delay", "1h missed")
	n.isNextDue("delay", "2030-03-01T11:01:01Z")
	s.wantText("the reason", n.runs("hourly")[0].Reason, "no instance")
	s.eventually("the miss is told", func() bool { return len(mail.alerts()) > 0 })
	wantSame(s, "the alert", mail.alerts()[0].Kind, job.AlertMissed)
}

func TestTheLateRuleGovernsWhatADeadAddressNeverTook(t *testing.T) {
	s := onSQLite(t)
	n := s.bareNode()
	dead := n.xxlInstance(succeed)
	dead.Crash()
	n.enterAddresses(dead.Address())
	n.define("plain", job.Every(time.Hour), job.LateSkip)
	n.define("each", job.Every(time.Hour), job.LateSkip, job.Shards{PerInstance: true})
	n.passTo(time.Hour)
	n.waitsBecause(n.runs("plain")[0].ID, "no live instance")
	n.hasAttempts(n.runs("each")[0].ID, "waiting")
	n.passTo(time.Hour + 2*time.Minute)
	n.hasRuns("plain", "1h missed")
	n.hasRuns("each", "1h missed")
	s.countersMatch(s.rowCounter())
}

func TestAShortGapWithoutAnInstanceDropsNoBacklog(t *testing.T) {
	s := onSQLite(t)
	n, p := s.bareNode(), s.puppet()
	n.goInstance("a", p.handle)
	n.define("hourly", job.Every(time.Hour), job.LateSkip)
	n.passTo(time.Hour)
	long := p.next()
	s.advance(time.Hour)
	n.hasRuns("hourly", "1h running", "2h waiting")
	s.advance(time.Hour)
	n.hasRuns("hourly", "1h running", "2h waiting", "3h waiting")
	n.passTo(3*time.Hour + 10*time.Minute)
	s.ok(n.DrainInstance(s.Context(), n.instanceID("a"), true))
	long.end(nil)
	n.waitsBecause(n.runs("hourly")[1].ID, "no live instance")
	n.passTo(3*time.Hour + 11*time.Minute)
	n.goInstance("b", succeed)
	n.hasRuns("hourly", "1h succeeded", "2h succeeded", "3h succeeded")
}

func TestAPauseStopsDueTimesThatWait(t *testing.T) {
	onEachDB(t, func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle)
		n.define("by hand", job.Every(time.Second))
		n.passTo(3 * time.Second)
		running, trigger := p.next(), n.trigger("by hand")
		s.ok(n.PauseJob(s.Context(), ref("by hand")))
		wantSame(s, "the runs that wait", n.job("by hand").Waiting, 1)
		running.end(nil)
		p.nextOf(trigger).end(nil)
		n.reaches(trigger, job.Succeeded)
		wantSame(s, "why the second did not run", n.runs("by hand")[1].Reason, "the job was paused")

		n.define("by failures", job.Every(time.Second), job.Edit(func(d *job.Definition) { d.PauseAfter = 1 }))
		n.passTo(6 * time.Second)
		p.next().end(errOutOfPaper)
		n.hasRuns("by failures", "4s failed", "5s skipped", "6s skipped")
		s.countersMatch(s.rowCounter())
	})
}

func TestWaitingTriggersDoNotCrowdOutDueTimes(t *testing.T) {
	onEachDB(t, func(s site) {
		var db *gorm.DB
		release := make(chan struct{})
		n := s.workNode(heldUntil(release), lendsDB(&db))
		n.define("work queue", job.Every(time.Second), runningAtMost(1))
		n.define("queue", job.Every(time.Second))
		for _, name := range []string{"work queue", "queue"} {
			s.ok(db.Transaction(func(tx *gorm.DB) (err error) {
				for i := 0; i < 120 && err == nil; i++ {
					_, err = n.TriggerTx(tx, job.Trigger{Job: ref(name)})
				}
				return err
			}))
			s.eventually("the triggers wait", func() bool { return n.job(name).Waiting == 119 })
		}
		n.passTo(2 * time.Second)
		for _, name := range []string{"work queue", "queue"} {
			s.eventually("both due times of "+name+" wait too", func() bool { return n.job(name).Waiting == 121 })
		}
		close(release)
	})
}

func TestARunThatCannotStartInTimeIsMissed(t *testing.T) {
	onEachDB(t, func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle)
		n.define("report", job.StartWithin(10*time.Minute), job.Retries(1, time.Hour))
		first, early := p.nextOf(n.trigger("report")), n.trigger("report")
		delayed := n.triggered(job.Trigger{Job: ref("report"), Delay: 5 * time.Minute}).ID
		n.passTo(5 * time.Minute)
		dated := n.triggered(job.Trigger{Job: ref("report"), At: s.now().Add(-time.Hour)}).ID
		n.passTo(10 * time.Minute)
		n.waitsBecause(early, "an earlier run")
		n.passTo(10*time.Minute + time.Millisecond)
		s.wantText("the reason", n.reaches(early, job.Missed).Reason, "10m", "start_within")
		n.waitsBecause(delayed, "an earlier run")
		n.waitsBecause(dated, "an earlier run")

		// A run that has started is not missed, however long its retry waits.
		first.end(errOutOfPaper)
		n.backsOffUntil(first.ID, time.Hour+10*time.Minute+time.Millisecond)
		n.passTo(2 * time.Hour)
		p.nextOf(first.ID).end(nil)
		n.reaches(delayed, job.Missed)
		n.reaches(dated, job.Missed)
		p.nextOf(n.rerun(early, job.RerunWhole)).end(nil)
		s.countersMatch(s.rowCounter())
	})
}

func TestStartWithinHoldsOverTheLateRuleAndThroughEdits(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(func(ctx context.Context, run *job.Run) error {
		if strings.HasPrefix(run.Job.Job, "held") {
			<-ctx.Done()
		}
		return nil
	})
	n.define("all", job.Every(time.Hour), job.LateAll, job.StartWithin(90*time.Minute))
	n.define("soon", job.Every(4*time.Hour), job.StartWithin(10*time.Second))
	n.define("held")
	n.save("", workJob("held step", job.StartWithin(time.Hour)), workflow("flow", []job.Step{{Job: "held step"}}))
	n.reaches(n.trigger("held step"), job.Running)
	n.reaches(n.trigger("held"), job.Running)
	flow, queued := n.trigger("flow"), n.trigger("held")
	n.hasRuns("held step", "0s running", "0s waiting")

	n.passTo(4*time.Hour + 30*time.Second)
	n.hasRuns("all", "1h missed x2", "3h succeeded", "4h succeeded")
	n.hasRuns("soon", "4h missed")
	s.wantText("the workflow's error", n.reaches(flow, job.Failed).Result, "start_within")
	n.redefine("held", job.StartWithin(time.Hour))
	n.reaches(queued, job.Missed)
	s.fails(n.trySave(workJob("bad", job.StartWithin(time.Millisecond))), job.ErrInvalid, "start_within")
}

func TestStartWithinCountsFromTheJitteredTime(t *testing.T) {
	s := onSQLite(t)
	n, schedule := s.workNode(succeed), job.At(s.time(origin).Add(time.Second))
	schedule.Jitter = job.Duration(50 * time.Second)
	for i := range 5 {
		n.define(fmt.Sprint(i), schedule, job.StartWithin(6*time.Second))
	}
	n.passInSteps(55*time.Second, 5*time.Second)
	for i := range 5 {
		n.hasRuns(fmt.Sprint(i), "1s succeeded")
	}
}
