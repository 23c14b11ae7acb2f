//go:build unix

package cluster

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

// jumpOnSignals joins the server's main package.
const jumpOnSignals = `package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

func init() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		for s := range signals {
			time.Shift.Add(map[os.Signal]int64{syscall.SIGUSR1: 86400, syscall.SIGUSR2: -86400}[s])
		}
	}()
}
`

// buildWithJumpingClock builds a server whose wall clock SIGUSR1 puts a day ahead, and SIGUSR2 a day back.
// Go reads the clock without libc, where libfaketime could step in, so time.Now itself is changed.
func buildWithJumpingClock(t *testing.T) string {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	check(t, err)
	timeDir := filepath.Join(strings.TrimSpace(string(goroot)), "src", "time")
	source, err := os.ReadFile(filepath.Join(timeDir, "time.go"))
	check(t, err)
	const reading = "sec, nsec, mono := runtimeNow()\n"
	if strings.Count(string(source), reading) != 1 {
		t.Fatalf("time.Now no longer has the line %q", reading)
	}
	main, err := filepath.Abs(filepath.Join(checkout, "cmd", "belfry"))
	check(t, err)

	dir, replaced := t.TempDir(), map[string]string{}
	for path, text := range map[string]string{
		filepath.Join(timeDir, "time.go"):  strings.Replace(string(source), reading, reading+"sec += Shift.Load()\n", 1),
		filepath.Join(timeDir, "shift.go"): "package time\n\nimport \"sync/atomic\"\n\nvar Shift atomic.Int64\n",
		filepath.Join(main, "jump.go"):     jumpOnSignals,
	} {
		replaced[path] = filepath.Join(dir, filepath.Base(path))
		check(t, os.WriteFile(replaced[path], []byte(text), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replaced})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	check(t, goBuild(checkout, "-overlay", filepath.Join(dir, "overlay.json"), "-o", dir, "./cmd/belfry"))
	return filepath.Join(dir, "belfry")
}

func TestANodesClockJumpsADayAheadAndBack(t *testing.T) {
	database, c, j := testdb.URL(t, testdb.MariaDB), newCluster(), &journal{}
	// This compiles every package anew, which would starve the parallel tests.
	jumping := buildWithJumpingClock(t)
	parallelUnlessLong(t)
	cmd := c.nodeCommand(t, database)
	cmd.Path = jumping
	c.launch(t, cmd)
	s := startCrowd(t, c, "billing", j, smallCrowd, 0)
	saved, jumper := time.Now(), c.nodes[0]
	later := c.addService(t, "later", work("close", once(saved.Add(time.Hour))))
	j.awaitRound(t, smallCrowd, saved)
	jump := func(signal syscall.Signal) {
		check(t, jumper.Signal(signal))
		j.awaitRound(t, smallCrowd, time.Now().Add(12*time.Second)) // longer than a lease
	}

	// Alone, the node has to fire with the wrong clock. In company, it could take the others for dead.
	jump(syscall.SIGUSR1)
	awaitOutput(t, jumper, regexp.MustCompile(`level=warning.*(clock is off by 24h)`))
	jump(syscall.SIGUSR2)
	c.addNodes(t, database, 1)
	jump(syscall.SIGUSR1)
	jump(syscall.SIGUSR2)

	s.wantEachDueTimeOnce(t, j, saved)
	least, most := lateness(j.all())
	if wantWithin(t, "the latest run was late by", most, 2*time.Second); least < 0 {
		t.Errorf("a run came %s early", -least)
	}
	if runs := later.runs(t); len(runs) > 0 {
		t.Errorf("a job that is due in an hour has the runs %+v", runs)
	}
	for _, node := range c.nodes {
		// In the short form the other tests' load may delay a renewal.
		if need.Long() && strings.Contains(node.Output(), "lease") {
			t.Errorf("a lease was in doubt:\n%s", node.Output())
		}
	}
}
