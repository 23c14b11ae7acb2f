// Bench measures how many jobs Belfry and its peers fire a second, how late,
// and at what cost. Firings are counted where they arrive. Each argument is a
// case, WORK/TARGET:SIZE, with xNODES at its end for more nodes than one.
//
//	go run -C test ./bench
//	go run -C test ./bench -db postgres queue/in-process:10 queue/river:10
//	go run -C test ./bench second/go-executor:8000x3 mixed/xxl-job:2000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

const usualCases = `second/xxl-job:1 burst/xxl-job:1000 second/xxl-job:4000 second/go-executor:4000 second/in-process:4000 second/http:4000
	mixed/go-executor:4000 slow/go-executor:4000 retries/go-executor:4000 shards/go-executor:4000 workflows/go-executor:4000 logs/go-executor:4000
	queue/in-process:10 queue-rpc/in-process:10 trigger/in-process:1 trigger/in-process:64`

type settings struct {
	url              string
	length           time.Duration
	sink, large      bool
	xxlAdmin, xxlURL string
	profile          string
}

// A trial is one case.
type trial struct {
	settings
	work, target string
	size, nodes  int
}

func main() {
	var s settings
	flag.StringVar(&s.url, "db", "mariadb", "mariadb, mysql, postgres or sqlite, to start one with durable commits; or the URL of a scratch database")
	flag.DurationVar(&s.length, "for", 30*time.Second, "how long each case is fired")
	flag.BoolVar(&s.sink, "sink", false, "have each node write its events to a file sink")
	flag.BoolVar(&s.large, "large", false, "fire beside 100,000 other jobs and 10 million runs, which are made first unless the database has them")
	flag.StringVar(&s.xxlAdmin, "xxl-admin", "", "the address of a running xxl-job-admin 3.4 that has no jobs, as http://:ACCESS_TOKEN@host:port/path")
	flag.StringVar(&s.xxlURL, "xxl-db", "", "the URL of that admin's database, where jobs are added and removed")
	flag.StringVar(&s.profile, "cpuprofile", "", "write a CPU profile of the last case to this file")
	flag.Parse()
	cases := flag.Args()
	if len(cases) == 0 {
		cases = strings.Fields(usualCases)
	}
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, s, cases, os.Stdout)
	if cancel(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(text string) (t trial, err error) {
	parts := regexp.MustCompile(`^([a-z-]+)/([a-z-]+):([1-9]\d{0,6})(?:x([1-9]))?$`).FindStringSubmatch(text)
	if parts == nil || works()[parts[1]] == nil || targets()[parts[2]] == nil && peers()[parts[1]+"/"+parts[2]] == nil {
		return t, fmt.Errorf("%q is not a case; write WORK/TARGET:SIZE with one of %v and one of %v, or with one of %v", text,
			slices.Sorted(maps.Keys(works())), slices.Sorted(maps.Keys(targets())), slices.Sorted(maps.Keys(peers())))
	}
	t.work, t.target = parts[1], parts[2]
	t.size, _ = strconv.Atoi(parts[3])
	t.nodes, _ = strconv.Atoi(parts[4])
	t.nodes = max(1, t.nodes)
	return t, nil
}

func run(ctx context.Context, s settings, cases []string, out io.Writer) (faults error) {
	trials := make([]trial, len(cases))
	for i, text := range cases {
		if trials[i], faults = parse(text); faults != nil {
			return faults
		}
	}
	url, stop, err := testdb.ForBenchmark(s.url)
	if err != nil {
		return err
	}
	defer stop()
	s.url, s.length = url, max(s.length, time.Second)

	// The costs are microseconds of processor time for each firing: this program's, and that of all others on the machine.
	const row = "%-32s %9v %8v %8v %8v %7v %7v %7v %7v %8v\n"
	fmt.Fprintf(out, row, "case", "firings/s", "p50", "p99", "max", "own µs", "rest µs", "missed", "doubled", "unstored")
	for i, t := range trials {
		t.settings = s
		o, err := t.measure(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", cases[i], err)
		}
		fmt.Fprintf(out, row, cases[i], o.perSecond, o.p50, o.p99, o.worst, o.own.Microseconds(), o.rest.Microseconds(), o.missed, o.doubled, o.unstored)
		if o.missed != 0 || o.doubled != 0 || o.unstored != 0 {
			faults = errors.Join(faults, fmt.Errorf("%s: not everything fired once and was stored, so its rate does not count", cases[i]))
		}
	}
	return faults
}
