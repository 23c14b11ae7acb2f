// Calls times each feature through each interface, and each page of the console, on a
// large installation that it makes first, while its jobs fire. Each call is about other jobs and runs.
//
//	go run -C test ./bench/calls
//	go run -C test ./bench/calls -db postgres -jobs 1000 -runs 10000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/test/bench/internal/past"
)

type settings struct {
	past.Size
	samples int
	only    string
}

func main() {
	var s settings
	db := flag.String("db", "mariadb", "mariadb, mysql, postgres or sqlite; or the URL of a scratch database, which is filled only if it is empty")
	flag.IntVar(&s.Jobs, "jobs", past.Large().Jobs, "the number of jobs, at least 1,000")
	flag.IntVar(&s.Runs, "runs", past.Large().Runs, "the number of runs")
	flag.IntVar(&s.samples, "samples", 30, "how often each call is made")
	flag.StringVar(&s.only, "only", "", "time only the features and pages whose name has this")
	flag.Parse()
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt)
	url, stop, err := testdb.ForBenchmark(*db)
	if err == nil {
		err = measure(ctx, url, s, os.Stdout)
		stop()
	}
	if cancel(); err != nil {
		fmt.Fprintln(os.Stderr, "calls:", err)
		os.Exit(1)
	}
}

func measure(ctx context.Context, url string, s settings, out io.Writer) error {
	if s.samples < 1 {
		return errors.New("-samples must be at least 1")
	}
	site := &site{Size: s.Size}
	defer site.close()
	if err := site.start(ctx, url); err != nil {
		return err
	}
	const featureRow, pageRow = "%-28s %15s %15s %15s %15s %15s\n", "%-7s %-68s %15s\n"
	fmt.Fprintf(out, featureRow, "ms at p50 / p95", "Go", "RPC", "CLI", "console", "XXL-JOB")
	for _, f := range features() {
		if !strings.Contains(f.name, s.only) {
			continue
		}
		var cells [5]string
		for i, way := range site.ways(f) {
			var err error
			if cells[i], err = s.time(ctx, way, func() (string, error) { return site.prepare(ctx, f) }); err != nil {
				return fmt.Errorf("%s, column %d: %w", f.name, i+1, err)
			}
		}
		fmt.Fprintf(out, featureRow, f.name, cells[0], cells[1], cells[2], cells[3], cells[4])
	}
	for _, p := range pages() {
		if !strings.Contains(p.path, s.only) {
			continue
		}
		get := func(ctx context.Context, _ string) error { return site.request(ctx, p.user, "GET "+s.Vary(p.path)) }
		cell, err := s.time(ctx, get, func() (string, error) { return "", nil })
		if err != nil {
			return err
		}
		fmt.Fprintf(out, pageRow, p.user, p.path, cell)
	}
	return nil
}

func (s settings) time(ctx context.Context, call way, prepare func() (string, error)) (string, error) {
	if call == nil {
		return "", nil
	}
	var took []float64
	// A slow call is not worth waiting for many times.
	for start := time.Now(); len(took) < s.samples && time.Since(start) < 3*time.Second; {
		subject, err := prepare()
		if err != nil {
			return "", err
		}
		began := time.Now()
		if err := call(ctx, subject); err != nil {
			return "", err
		}
		took = append(took, time.Since(began).Seconds()*1000)
	}
	slices.Sort(took)
	return fmt.Sprintf("%.1f / %.1f", took[len(took)/2], took[len(took)*95/100]), nil
}
