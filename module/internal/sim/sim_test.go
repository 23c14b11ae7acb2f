package sim

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

// The simulation runs real nodes on a simulated database, clock and network, one goroutine at a time, in an order drawn from a seed.
//
//	world_test.go       one run from start to end
//	scheduler_test.go   tasks, processes and time
//	database_test.go    transactions and locks; connection_test.go and statements_*_test.go are a node's side of them
//	host_test.go        a node; instance_*_test.go run its attempts, and callers_test.go use its API
//	jobs_test.go        the table of jobs
//	faults_test.go      the table of faults; faults_*_test.go have the rest of them
//	checks*_test.go     the promises, judged by what ledger_test.go remembers

var (
	firstSeed    = flag.Uint64("seed", 1, "the first of -seeds")
	seedCount    = flag.Uint64("seeds", 0, "how many seeds to run, in place of CI's")
	mostFailures = flag.Int("failures", 20, "how many seeds may fail before the run ends")
	showTrace    = flag.Bool("trace", false, "print the whole trace")
)

// linesShown is how much of the trace a failure prints.
const linesShown = 60

// chooseSeeds returns those that the flags ask for, or else CI's. The race detector, which is ten times as slow, gets only the first.
func chooseSeeds(inCI ...uint64) (seeds []uint64) {
	for n := range *seedCount {
		seeds = append(seeds, *firstSeed+n)
	}
	build, _ := debug.ReadBuildInfo()
	switch {
	case len(seeds) > 0:
		return seeds
	case slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}):
		return inCI[:1]
	}
	return inCI
}

func TestSimulation(t *testing.T) {
	// Only one goroutine runs at a time, and a world's heap is small.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	var trace func(string)
	if *showTrace {
		trace = func(line string) { fmt.Println(line) }
	}
	total, began := newOutcome(), time.Now()
	var failures int
	for _, seed := range chooseSeeds(7, 10, 11, 12, 15) { // together they have every kind of fault
		if failures == *mostFailures {
			break
		}
		result := simulate(t, seed, trace)
		total.add(result)
		if len(result.findings) > 0 {
			failures++
			t.Error(explain(t, seed, result.findings))
		}
	}
	t.Log(total.summary(time.Since(began)))
}

// explain gives the first finding of each check. The first seed that fails is replayed, for the trace of its first.
func explain(t *testing.T, seed uint64, findings []finding) string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d; replay it with: go test ./module/internal/sim -run TestSimulation -seed %[1]d -seeds 1 -trace\n", seed)
	counts := map[string]int{}
	for _, f := range findings {
		counts[f.format]++
	}
	for _, f := range findings {
		if counts[f.format] > 0 {
			fmt.Fprintf(&text, "%s (%d times): %s\n", f.violation, counts[f.format], f.text)
		}
		delete(counts, f.format)
	}
	if t.Failed() {
		return text.String()
	}
	var lines []string
	var found bool
	simulate(t, seed, func(line string) {
		if !found && concerns(line, findings[0].ids) {
			lines = append(lines, line)
			found = strings.Contains(line, "VIOLATION")
		}
	})
	return text.String() + strings.Join(lines[max(0, len(lines)-linesShown):], "\n")
}

func (o *outcome) add(other outcome) {
	o.seeds++
	o.events += other.events
	for kind, n := range other.faultCounts {
		o.faultCounts[kind] += n
	}
}

func (o *outcome) summary(took time.Duration) string {
	var faults int64
	var kinds strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(o.faultCounts)) {
		faults += o.faultCounts[kind]
		fmt.Fprintf(&kinds, "\n%9d %s", o.faultCounts[kind], kind)
	}
	return fmt.Sprintf("%d seeds, %d events and %d faults in %s:%s", o.seeds, o.events, faults, took.Round(time.Second), &kinds)
}

func TestASeedIsReplayedExactly(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	hashOfTrace := func(seed uint64, processors int) string {
		runtime.GOMAXPROCS(processors)
		hash := sha256.New()
		simulate(t, seed, func(line string) { _, _ = io.WriteString(hash, line) })
		return string(hash.Sum(nil))
	}
	for _, seed := range chooseSeeds(7, 10) {
		if hashOfTrace(seed, 1) != hashOfTrace(seed, 4) {
			t.Errorf("seed %d has had two traces; compare those of two runs with -trace", seed)
		}
	}
}
