package faults

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

// trial is one run of the suite.
type trial struct {
	program string
	servers []*testdb.Server
	// groups is the number of groups of jobs on each of the three executors.
	groups int
	// java has real XXL-JOB executors take the place of the fake ones.
	java   bool
	length time.Duration
	// patience is how long the backlog may stand still after the last fault. How fast it shrinks depends on the machine.
	patience time.Duration
	nemesis  nemesis
	faults   func(*rig) []fault
}

// build makes the actor, without the race detector: nine processes with it are too much for a small machine.
func build(t *testing.T, flags ...string) (program string) {
	program = filepath.Join(t.TempDir(), "actor")
	cmd := exec.Command("go", append(append([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", program}, flags...), "./actor")...)
	cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return program
}

func (tr trial) run(t *testing.T) *evidence {
	r := startRig(t, tr.program, tr.servers, !tr.java)
	ctx, cancel := context.WithTimeout(t.Context(), tr.length+20*time.Minute)
	defer cancel()
	c := newCallers(ctx, r)
	endNodes := superviseAll(t, r.nodes)
	if err := c.apply(job.Executor{Name: "go", Token: "go" + r.secret}, job.Executor{Name: "xxl", Token: "xxl" + r.secret}); err != nil {
		t.Fatal(err)
	}
	endExecutors, javaExecutions := superviseAll(t, r.executors), func() []execution { return nil }
	if tr.java {
		javaExecutions = r.startJava(t)
	}

	e := &evidence{}
	for _, executor := range []string{"host", "go", "xxl"} {
		for n := range tr.groups {
			e.subjects = append(e.subjects, groupOf(executor, n)...)
		}
	}
	awaitInstances(c)
	if err := c.save(e.subjects, func(s *subject) job.Definition { return s.edition(0) }); err != nil {
		t.Fatal(err)
	}
	for _, s := range e.subjects {
		s.begin(settings{})
	}

	storm, calm := context.WithTimeout(ctx, tr.length)
	defer calm()
	var meddling sync.WaitGroup
	meddling.Go(func() { c.meddle(storm, tr.nemesis.seed, e.subjects) })
	if tr.faults != nil {
		tr.nemesis.faults = tr.faults(r)
		e.blows = tr.nemesis.strike(storm)
	}
	meddling.Wait()

	db := testdb.Open(t, r.database)
	calmSince := resumeAll(c, e.subjects)
	tr.awaitZero(func() (behind int64) {
		latest := must(latestStartedDueTimes(db))
		e.silent = nil
		for _, s := range e.subjects {
			if s.scheduled() && latest[s.Job] <= calmSince {
				e.silent = append(e.silent, s)
				behind = max(behind, calmSince+1-latest[s.Job])
			}
		}
		return behind
	})
	unschedule(c, e.subjects)
	tr.awaitZero(func() int64 {
		e.open = must(countOpen(db))
		return e.open
	})
	time.Sleep(2 * time.Second) // for whatever is on its way to a handler, and should not be
	endExecutors()
	endNodes()

	e.stored, e.triggers, e.surprises = readStored(db, e.subjects), c.triggers, c.surprises
	e.executions = javaExecutions()
	for _, a := range r.actors() {
		e.executions = append(e.executions, a.executions()...)
	}
	keepArtifacts(t, r, e.blows)
	return e
}

// awaitZero waits for a backlog to end, unless it stops shrinking.
func (tr trial) awaitZero(backlog func() int64) {
	least, shrankAt := backlog(), time.Now()
	for least > 0 && time.Since(shrankAt) < tr.patience {
		time.Sleep(time.Second)
		left := backlog()
		if left < least {
			least, shrankAt = left, time.Now()
		}
	}
}

func superviseAll(t *testing.T, actors []*actor) (endAll func()) {
	var ends []func()
	for _, a := range actors {
		ends = append(ends, a.supervise())
	}
	endAll = func() {
		for _, end := range ends {
			end()
		}
	}
	t.Cleanup(endAll)
	return endAll
}

func awaitInstances(c *callers) {
	_, _ = c.insist(briefly, func(ctx context.Context, api job.API) error {
		executors, err := api.ListExecutors(ctx)
		for _, x := range executors {
			if len(x.Instances) < 3 {
				return job.ErrUnavailable
			}
		}
		return err
	})
}

func resumeAll(c *callers, subjects []*subject) (doneAt int64) {
	for _, s := range subjects {
		if s.kind == paused {
			s.end()
			c.setPaused(s, false)
			s.begin(settings{})
		}
	}
	return now()
}

// unschedule takes the jobs' schedules away, which has any due time that is overdue recorded.
func unschedule(c *callers, subjects []*subject) {
	for _, s := range subjects {
		s.end()
	}
	_ = c.save(subjects, func(s *subject) job.Definition {
		d := s.edition(s.settings().edition)
		d.Schedules = nil
		return d
	})
}

// keepArtifacts leaves the faults and the processes' output where go test -artifacts keeps them.
func keepArtifacts(t *testing.T, r *rig, blows []blow) {
	var faults strings.Builder
	for _, b := range blows {
		fmt.Fprintln(&faults, b)
	}
	check(os.WriteFile(filepath.Join(t.ArtifactDir(), "faults.txt"), []byte(faults.String()), 0o600))
	for _, a := range r.actors() {
		output := a.output()
		if check(os.WriteFile(filepath.Join(t.ArtifactDir(), a.name+".log"), []byte(output), 0o600)); strings.Contains(output, "panic") {
			t.Errorf("%s had a panic:\n%s", a.name, output)
		}
	}
}
