package module_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func TestJitterKeepsWithinTheEndAndTheCalendar(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(succeed)
	_, err := n.Apply(s.Context(), job.Manifest{Calendars: []job.Calendar{{Name: "mornings", ExcludeHours: []string{"10:01-24:00"}}}})
	s.ok(err)
	var jobs []job.Definition
	for i, rhythm := range []string{`cron: "0 10 * * *"`, `every: 1h`, `delay: 1h`, `at: "2030-03-01 10:00"`} {
		jobs = append(jobs,
			s.written(fmt.Sprint("end-", i), `schedules: [{`+rhythm+`, jitter: 12h, end: "2030-03-01 10:01"}]`),
			s.written(fmt.Sprint("calendar-", i), `schedules: [{`+rhythm+`, jitter: 12h, calendar: mornings}]`))
	}
	n.apply(shopWith(jobs...))
	n.passTo(61 * time.Minute)
	for _, d := range jobs {
		if len(n.runs(d.Name)) != 1 {
			s.Errorf("%s has not fired by the end of its time", d.Name)
		}
	}
}

func TestABackfillStopsWhereACountEndedTheSchedule(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(succeed)
	rhythms := map[string]string{"cron": `cron: "*/10 * * * * ?", start: "2030-03-01 09:00:01"`, "every": "every: 10s", "paused": "every: 10s"}
	for name, rhythm := range rhythms {
		n.define(name, s.writtenSchedule(rhythm+", times: 2"))
	}
	s.ok(n.PauseJob(s.Context(), ref("paused")))
	n.passTo(55 * time.Second)
	s.ok(n.ResumeJob(s.Context(), ref("paused")))
	for name := range rhythms {
		times, err := n.PreviewBackfill(s.Context(), job.Backfill{Job: ref(name), From: "2030-03-01 09:00:03", To: "2030-03-01 09:00:55"})
		s.ok(err)
		wantSame(s, "the due times of "+name, formatTimes(times, "05"), "10, 20")
	}
}

func TestAFixedRateKeepsItsBeatAfterItHasEnded(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(succeed)
	bounds := map[string]string{"end": `end: "2030-03-01 09:00:25"`, "times": "times: 2", "lowered": "times: 9"}
	for name, bound := range bounds {
		n.define(name, s.writtenSchedule("every: 10s, "+bound))
	}
	n.passTo(27 * time.Second)
	n.hasRuns("lowered", "10s succeeded", "20s succeeded")
	n.redefine("lowered", s.writtenSchedule("every: 10s, times: 1"))
	n.passTo(43 * time.Second)
	for name := range bounds {
		times, err := n.PreviewBackfill(s.Context(), job.Backfill{Job: ref(name), From: "2030-03-01 09:00:03", To: "2030-03-01 09:00:43"})
		s.ok(err)
		wantSame(s, "the due times of "+name, formatTimes(times, "05"), "10, 20")
		n.redefine(name, job.Every(10*time.Second))
		n.isNextDue(name, "2030-03-01T09:00:50Z")
	}
}

func TestSchedulesOfOneRhythmKeepTheirOwnCounts(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(succeed)
	short, long := s.writtenSchedule("every: 10s, params: a, times: 1"), s.writtenSchedule("every: 10s, params: b, times: 3")
	n.define("twins", short, long)
	n.passTo(25 * time.Second)
	n.hasRuns("twins", "10s succeeded", "10s succeeded", "20s succeeded")
	n.redefine("twins", long)
	times, err := n.ListDueTimes(s.Context(), ref("twins"))
	s.ok(err)
	wantSame(s, "the due times", formatTimes(times, "05"), "30")
}
