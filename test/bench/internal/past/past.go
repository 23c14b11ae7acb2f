// Package past makes a large installation for benchmarks, with a month of history.
package past

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

// The installation has 100 executors. The first has three tenths of the jobs,
// among them ten busy ones that fire every second and have a tenth of the runs.
// The others fire daily, but for those of a quiet executor, which ran once, long ago.
// One run in fifty has failed, one job in a hundred is failing, and as many are paused.
const (
	executors = 100
	quiet     = executors - 1
	busyJobs  = 10
	history   = 28 * 24 * time.Hour
	// firstRun leaves the low ids to the runs that fire meanwhile.
	firstRun = 1_000_000_000
)

// Handler is that of every job, and SecretKey that of every node.
const (
	Handler   = "work"
	SecretKey = "a key for benchmarks, which guards nothing"
)

// FirstJob is the id of the job of tenant 0.
const FirstJob = 1_000_000_000

// Size is that of an installation. It needs at least 1,000 jobs, and twice as many runs.
type Size struct{ Jobs, Runs int }

// Large is the size that the documented figures are for.
func Large() Size { return Size{Jobs: 100_000, Runs: 10_000_000} }

// Logger keeps quiet about the due times that are missed while the past is made.
func Logger() *logrus.Logger {
	log := logrus.New()
	log.SetLevel(logrus.ErrorLevel)
	return log
}

func executorName(n int) string { return fmt.Sprintf("service-%02d", n) }

func (s Size) large() int { return s.Jobs * 3 / 10 }

func (s Size) executorOf(n int) int {
	if n < s.large() {
		return 0
	}
	return 1 + (n-s.large())*(executors-1)/(s.Jobs-s.large())
}

func jobName(n int) string {
	return fmt.Sprint([]string{"sync", "report", "clean", "export", "settle"}[n%5], "-tenant-", n)
}

// Vary fills in the words JOB, SERVED (a job of LARGE), BUSY, WORD, EXECUTOR, LARGE, QUIET, RUN and TIME, most of them at random.
func (s Size) Vary(path string) string {
	ref := func(n int) string { return executorName(s.executorOf(n)) + "/" + jobName(n) }
	return strings.NewReplacer(
		"JOB", ref(rand.N(s.Jobs)), "SERVED", ref(busyJobs+rand.N(s.large()-busyJobs)), "BUSY", ref(rand.N(busyJobs)), "WORD", fmt.Sprint("tenant-", rand.N(s.Jobs)),
		"EXECUTOR", executorName(1+rand.N(quiet-1)), "LARGE", executorName(0), "QUIET", executorName(quiet),
		"RUN", fmt.Sprint(firstRun+rand.N(s.rounds())*s.Jobs+rand.N(s.large())),
		"TIME", time.Now().Add(-rand.N(history)).UTC().Format("2006-01-02T15:04"),
	).Replace(path)
}

func (s Size) rounds() int { return (s.Runs*9/10 + s.Jobs*99/100 - 1) / (s.Jobs * 99 / 100) }

// Fill makes the jobs through the API, on a node that fires nothing, and their past in SQL. It leaves a database that has jobs as it is.
func (s Size) Fill(ctx context.Context, db *gorm.DB) (err error) {
	if s.Jobs < 1000 || s.Runs < 2*s.Jobs {
		return errors.New("there must be at least 1,000 jobs, and twice as many runs")
	}
	sched, err := module.New(module.Config{DB: db, APIOnly: true, SecretKey: SecretKey, Logger: Logger()})
	if err != nil {
		return err
	}
	if err := sched.Start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sched.Stop(ctx)) }()
	if some, _, err := sched.ListJobs(ctx, job.Query{}); err != nil || len(some) > 0 {
		return err
	}
	x := job.Executor{Name: executorName(0)}
	for n := range s.Jobs {
		d := job.Definition{Name: jobName(n), Description: fmt.Sprint("Keeps the books of tenant ", n, " in order"), Handler: Handler, SharedHandler: true}
		if n < busyJobs {
			d.Schedules = []job.Schedule{job.Every(time.Second)}
		} else if s.executorOf(n) != quiet {
			d.Schedules = []job.Schedule{job.Cron(fmt.Sprintf("%d %d %d * * ?", rand.N(60), rand.N(60), rand.N(24)))}
		}
		if x.Jobs = append(x.Jobs, d); len(x.Jobs) == 5000 || s.executorOf(n+1) != s.executorOf(n) {
			if _, err := sched.Apply(ctx, job.Manifest{Executors: []job.Executor{x}}); err != nil {
				return err
			}
			x = job.Executor{Name: executorName(s.executorOf(n + 1))}
		}
	}
	return s.addPast(db.WithContext(ctx))
}

// addPast makes rows from those of the jobs table, whose n counts from zero.
func (s Size) addPast(db *gorm.DB) error {
	var err error
	do := func(format string, args ...any) {
		if err == nil {
			err = db.Exec(fmt.Sprintf(format, args...)).Error
		}
	}
	numbered := fmt.Sprintf("(SELECT id - %d AS n, id, executor_id, executor_key FROM belfry_jobs) AS j", FirstJob)
	addRuns := func(id, jobID, executorID, at, where string) {
		do(`INSERT INTO belfry_runs (id, attempt_id, job_id, executor_id, scheduled_at, slot, started_at, attempt_at, ended_at, state, outcome, state_group,
				cause, number, via, address, params, output, error, step, late_result, partition_no)
			SELECT run, run, job, executor, due, run, due + 4, due + 4, due + 200 + run %% 900, state, state, CASE WHEN state = 'failed' THEN 1 ELSE 0 END,
				'schedule', 1, 1, 'worker-7.shop.example:4711', '',
				CASE WHEN state = 'failed' THEN '' ELSE '1,200 rows written' END, CASE WHEN state = 'failed' THEN 'the ledger is locked' ELSE '' END, '', '', job %% 64 + 1
			FROM (SELECT %s AS run, %s AS job, %s AS executor, %s AS due, CASE WHEN (%[1]s) %% 9973 %% 50 = 0 THEN 'failed' ELSE 'succeeded' END AS state
				FROM %[5]s WHERE %[6]s) AS r`, id, jobID, executorID, at, numbered, where)
	}
	now, rounds := time.Now().UnixMilli(), int64(s.rounds())
	step, busyRuns := history.Milliseconds()/rounds, min(s.Runs/10/int(rounds), s.large())
	largeID := fmt.Sprintf("(SELECT executor_id FROM belfry_jobs WHERE id = %d)", FirstJob)
	for round := range rounds {
		from, first := now-(rounds-round)*step, firstRun+round*int64(s.Jobs)
		spread := func(over int) string { return fmt.Sprintf("%d + n * %d", from, step/int64(over)) }
		addRuns(fmt.Sprint(first, " + n"), "id", "executor_id", spread(s.Jobs), fmt.Sprintf("%d = 0 OR executor_key <> '%s'", round, executorName(quiet)))
		addRuns(fmt.Sprint(firstRun+first, " + n"), fmt.Sprintf("%d + n %% %d", FirstJob, busyJobs), largeID, spread(busyRuns), fmt.Sprint("n < ", busyRuns))
		do(`INSERT INTO belfry_audit (id, is_trigger, done_at, actor, action, target, executor_key, job_key, was, became, expires_at)
			SELECT (%s) * 1000000, TRUE, %[1]s, 'token:app', 'run.trigger', '1', '%s', '%s', '', '', %d FROM %s WHERE n < %d`,
			spread(busyRuns), executorName(0), jobName(0), now+history.Milliseconds(), numbered, busyRuns)
	}
	do("UPDATE belfry_states SET stored_runs = CASE WHEN job_id < %d THEN %d ELSE %d END, oldest_at = %d", FirstJob+busyJobs, int(rounds)*busyRuns/busyJobs, rounds, now-history.Milliseconds())
	do("UPDATE belfry_states SET streak = 3, failed_run = job_id - %d + %d, failed_at = %d - job_id %% 100000 WHERE job_id %% 100 = 42", FirstJob, firstRun, now)
	do("UPDATE belfry_states SET halt = 1, wake_at = %d WHERE job_id %% 100 = 43", int64(1)<<62)
	for _, span := range []int64{60_000, 3_600_000} {
		do(`INSERT INTO belfry_tallies (id, executor_id, span, begins_at, succeeded, failed, started, late_sum, late_max, expires_at)
			SELECT (x.id * 1000 + n) * 10000000 + %d, x.id, %[1]d, %d - n * %[1]d, 150, 3, 153, 600, 40, %[3]d
			FROM %s, (SELECT id FROM belfry_executors UNION ALL SELECT 0) AS x WHERE n < 720`, span, now-now%span, now+history.Milliseconds(), numbered)
	}
	// A database that had grown to this size would have its statistics.
	do("%s", map[string]string{
		"mysql": "ANALYZE TABLE belfry_jobs, belfry_states, belfry_runs, belfry_audit, belfry_tallies", "postgres": "VACUUM ANALYZE", "sqlite": "SELECT 1",
	}[db.Name()])
	return err
}
