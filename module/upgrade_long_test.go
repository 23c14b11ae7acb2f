package module_test

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

// BELFRY_TEST_RUNS sets the size of the history, in place of a million runs.
func TestFiringResumesWithinAMinuteOfUpgradingALargeHistory(t *testing.T) {
	if !need.Long() {
		t.Skip("this test is long; BELFRY_TEST_LONG=1 runs it")
	}
	for _, kind := range testdb.Kinds(t) {
		t.Run(string(kind), func(t *testing.T) {
			s := site{t, testdb.URL(t, kind), new(atomic.Int64)}
			runs, err := strconv.Atoi(cmp.Or(os.Getenv("BELFRY_TEST_RUNS"), "1000000"))
			s.ok(err)
			began := time.Now()
			s.fillFirstRelease(runs)
			t.Logf("stored %d runs in %s", runs, time.Since(began))

			s.stopClock()
			s.advance(time.Minute)
			began = time.Now()
			n, _ := s.crewNode()
			rows := s.rowCounter()
			fired := fmt.Sprintf("belfry_runs WHERE job_id = %d AND id > %d", n.job("tick").ID, runs+1000)
			s.eventually("a due time has fired", func() bool { return rows(fired) > 0 })
			n.reaches(n.trigger("good"), job.Succeeded)
			took := time.Since(began)
			t.Logf("firing resumed after %s", took)
			if took > time.Minute {
				t.Error("that is over a minute")
			}

			const lastOld = "belfry_counters WHERE name = 'last_old_id' AND value < ?"
			s.eventually("old rows are converted meanwhile", func() bool { return rows(lastOld, runs-20_000) == 1 })
			t.Logf("20,000 runs were converted after %s", time.Since(began))
		})
	}
}

// fillFirstRelease adds ended runs, with ids from 1000 on, to a database of version 1. One in fifty has failed.
func (s site) fillFirstRelease(runs int) {
	db := s.loadPhases()
	do := func(format string, args ...any) { s.ok(db.Exec(fmt.Sprintf(format, args...)).Error) }
	const atOnce = 1 << 15
	do("CREATE TABLE numbers (n BIGINT PRIMARY KEY)")
	do("INSERT INTO numbers VALUES (0)")
	for size := 1; size < atOnce; size *= 2 {
		do("INSERT INTO numbers SELECT n + %d FROM numbers", size)
	}
	for from := 0; from < runs; from += atOnce {
		do(`INSERT INTO belfry_runs (id, attempt_id, slot, job_id, executor_id, scheduled_at, started_at, attempt_at, ended_at,
				state, outcome, shelf, cause, number, via, params, result, late_result)
			SELECT run, run, run, j.id, j.executor_id, due, due, due, due + 1,
				state, state, CASE WHEN state = 'failed' THEN 1 ELSE 0 END, 'schedule', 1, 1, '', 'some text', ''
			FROM (SELECT n + %d AS run, n + %d AS due, CASE WHEN n %% 50 = 0 THEN 'failed' ELSE 'succeeded' END AS state FROM numbers WHERE n < %d) AS r,
				belfry_jobs j WHERE j.name = 'good' ORDER BY run`,
			1000+from, s.time(origin).UnixMilli()-int64(runs-from), runs-from)
	}
	do("UPDATE belfry_counters SET value = %d WHERE name = 'runs'", 1001+runs)
}
