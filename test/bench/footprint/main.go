// Footprint measures what the scheduler adds to a host, idle and at full load, on Linux with MariaDB.
//
//	go run -C test ./bench/footprint
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/proc"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/database"
	"github.com/belfryhq/belfry/module/job"
)

type trial struct {
	name, tags string
	jobs       int
	// cron has a place for a second from 0 to 9.
	cron string
}

func main() {
	length := flag.Duration("for", time.Minute, "how long each host is watched")
	flag.Parse()
	const yearly = "%d 0 3 1 1 ?"
	err := run(context.Background(), *length, []trial{
		{name: "without the scheduler", tags: "bare"},
		{name: "10 jobs, idle", jobs: 10, cron: yearly},
		{name: "100,000 jobs, idle", jobs: 100_000, cron: yearly},
		{name: "100,000 jobs, each every 10 s", jobs: 100_000, cron: "%d/10 * * * * ?"},
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "footprint:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, length time.Duration, trials []trial) error {
	url, stop, err := testdb.ForBenchmark(string(testdb.MariaDB))
	if err != nil {
		return err
	}
	defer stop()
	db, noDB := database.Open(url)
	dir, noDir := os.MkdirTemp("", "belfry-bench-")
	defer os.RemoveAll(dir)
	if err := errors.Join(noDB, noDir); err != nil {
		return err
	}
	fmt.Printf("%-30s %8s %12s %12s %10s %8s\n", "host", "peak MB", "own % core", "all % core", "queries/s", "runs/s")
	for n, t := range trials {
		program, prefix := filepath.Join(dir, "host"), fmt.Sprint("trial", n, "_")
		if out, err := exec.CommandContext(ctx, "go", "build", "-tags", t.tags, "-o", program, "github.com/belfryhq/belfry/test/bench/footprint/host").CombinedOutput(); err != nil {
			return fmt.Errorf("build the host: %w\n%s", err, out)
		}
		if err := t.addJobs(ctx, db, prefix); err != nil {
			return err
		}
		if err := t.watch(db, exec.Command(program, url, prefix), prefix, length); err != nil {
			return err
		}
	}
	return nil
}

// addJobs has them begin once all are saved.
func (t trial) addJobs(ctx context.Context, db *gorm.DB, prefix string) error {
	sched, err := module.New(module.Config{DB: db, TablePrefix: prefix, APIOnly: true})
	if err != nil {
		return err
	}
	jobs, start := make([]job.Definition, t.jobs), time.Now().Add(time.Duration(t.jobs)*150*time.Microsecond)
	for n := range jobs {
		jobs[n] = job.Definition{
			Name: fmt.Sprint("sync-tenant-", n), Handler: "work", SharedHandler: true, Params: fmt.Sprintf(`{"tenant":%d}`, n),
			Schedules: []job.Schedule{{Cron: fmt.Sprintf(t.cron, n%10), Start: job.At(start).At}},
		}
	}
	err = sched.Start(ctx)
	for some := range slices.Chunk(jobs, 5000) {
		if err == nil {
			_, err = sched.Apply(ctx, job.Manifest{Executors: []job.Executor{{Name: "shop", Jobs: some}}})
		}
	}
	time.Sleep(time.Until(start))
	return errors.Join(err, sched.Stop(ctx))
}

func (t trial) watch(db *gorm.DB, cmd *exec.Cmd, prefix string, length time.Duration) error {
	host, err := proc.Start(cmd)
	if err != nil {
		return err
	}
	defer host.Kill()
	if err := host.WaitForOutput(time.Minute, "serving"); err != nil {
		return err
	}
	time.Sleep(5 * time.Second)
	read := func() (own, all time.Duration, queries, runs int64) {
		var status struct{ Value int64 }
		err = errors.Join(err, db.Raw("SHOW GLOBAL STATUS LIKE 'Questions'").Scan(&status).Error,
			db.Raw("SELECT COALESCE(SUM(succeeded), 0) FROM "+prefix+"tallies WHERE executor_id = 0 AND span = 3600000").Scan(&runs).Error)
		return proc.BusyTime(host.Pid()), proc.MachineBusyTime(), status.Value, runs
	}
	own0, all0, queries0, runs0 := read()
	time.Sleep(length)
	own, all, queries, runs := read()
	status, noStatus := os.ReadFile(fmt.Sprintf("/proc/%d/status", host.Pid()))
	if err = errors.Join(err, noStatus); err != nil {
		return err
	}
	peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	seconds := length.Seconds()
	fmt.Printf("%-30s %8.1f %12.2f %12.2f %10.1f %8.0f\n", t.name, peak*1024/1e6,
		100*(own-own0).Seconds()/seconds, 100*(all-all0).Seconds()/seconds, float64(queries-queries0)/seconds, float64(runs-runs0)/seconds)
	return err
}
