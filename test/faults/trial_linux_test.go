package faults

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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
	// patience is how long the jobs have to run again after the last fault, and then to end what is open.
	// A queue that is full takes most of it each time, since it refills until the schedules are taken away.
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
	ctx, cancel := context.WithTimeout(t.Context(), tr.length+2*tr.patience+5*time.Minute)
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
	await := func(done func() bool) {
		deadline := time.Now().Add(tr.patience)
		for !done() && time.Now().Before(deadline) {
			time.Sleep(time.Second)
		}
	}
	calmSince := resumeAll(c, e.subjects)
	await(func() bool {
		firing := must(firingSince(db, calmSince))
		e.silent = slices.DeleteFunc(slices.Clone(e.subjects), func(s *subject) bool { return !s.scheduled() || slices.Contains(firing, s.Job) })
		return len(e.silent) == 0
	})
	unschedule(c, e.subjects)
	await(func() bool {
		e.open = must(countOpen(db))
		return e.open == 0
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
