package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

// A breakage puts a line of code before another, in a file of module/internal, and should lead to a violation.
type breakage struct {
	want               violation
	file, line, before string
}

var breakages = []breakage{
	{dueVanished, "rules/fire.go", "if (due/1000+j.JobID)%31 == 0 { return }", "if t.Delay > 0 && c.due != ended {\n\t\tc.due = afterRun"},
	{dueTwice, "rules/fire.go",
		"if r.ID%37 == 0 { twin := b.add(j, Run{ScheduledAt: due, Cause: r.Cause}); twin.setCallersParams(nil); b.enqueue(twin, due) }", "b.enqueue(r, due)"},
	{startedTwice, "transport/xxlqueue.go", "if a.AttemptID%11 == 0 { _, _ = q.client.Run(ctx, target, trigger(a)) }", "modern, err := q.client.Run("},
	{overlapped, "rules/plan.go", "if p.Overlap == job.OverlapReplace { return 5 }", "if p.Overlap != job.OverlapAllow && !p.perInstance() {"},
	{ackLost, "rules/trigger.go", "if row.ID == 0 { row.ID = b.newID() }; if row.ID%7 == 0 { return &run{Run: row, job: j} }", "r := b.add(j, row)"},
	{misrecorded, "rules/attempts.go", "if result.State == job.Failed && r.ID%2 == 0 { result.State = job.Succeeded }", "instance := b.attachedInstance(r)"},
	{leftOpen, "rules/attempts.go", "if r.ID%97 == 0 && r.Via == ViaXXLJob { return }", "instance := b.attachedInstance(r)"},
	{fellSilent, "rules/fire.go", "if j.JobID%40 == 0 && j.StoredRuns > 3 { j.Halt |= Paused; return }", "i, firesAt := j.nextFiring()"},
	{unexplained, "rules/attempts.go", "if r.ID%101 == 0 { result.State = job.Lost }", "instance := b.attachedInstance(r)"},
	{badlyChained, "rules/finish.go", "if r.ID%2 == 0 { continue }", "r.Followed = true"},
}

// furtherBreakages are of the promises that only the simulation checks.
var furtherBreakages = []breakage{
	{"a trigger reached a job of another name", "engine/trigger.go", "if b.locked[jobID] != nil { return true }", "j := b.locked[jobID]"},
	{"the host was disturbed", "engine/engine.go", "wait.Go(e.running, func() { _ = wait.Sleep(context.WithoutCancel(e.running), time.Hour) })", "e.Loop(e.listen)"},
	{"a stranger ended an attempt", "engine/reports.go", "if row != nil { return false }", "if row == nil || r.isForeignTo("},
	{"a job waited for another's trouble", "engine/locks.go", "if id.jobID != 0 { return store.WaitBriefly }", "switch {\n\tcase b.editing:"},
	{"work was overdue, and no node had a problem", "engine/problems.go", "if e.InTouch() { return nil }", "t, connected := "},
}

// overlayWith returns the file for the go command's -overlay.
func overlayWith(t *testing.T, chosen ...breakage) string {
	dir, replace := t.TempDir(), map[string]string{}
	for _, b := range chosen {
		original, broken := must(filepath.Abs("../../module/internal/"+b.file)), filepath.Join(dir, filepath.Base(b.file))
		from := original
		if replace[original] != "" {
			from = broken
		}
		source := string(must(os.ReadFile(from)))
		if strings.Count(source, b.before) != 1 {
			t.Fatalf("%s no longer has one %q; break it another way", b.file, b.before)
		}
		check(os.WriteFile(broken, []byte(strings.Replace(source, b.before, b.line+"\n"+b.before, 1)), 0o600))
		replace[original] = broken
	}
	overlay := filepath.Join(dir, "overlay.json")
	check(os.WriteFile(overlay, must(json.Marshal(struct{ Replace map[string]string }{replace})), 0o600))
	return overlay
}

func TestTheCheckerCatchesABrokenEngine(t *testing.T) {
	if !need.Long() {
		t.Parallel()
	}
	e := trial{
		servers: []*testdb.Server{testdb.Own(t, testdb.MariaDB, testdb.Options{})}, program: build(t, "-overlay", overlayWith(t, breakages...)),
		groups: 4, length: 12 * time.Second, patience: 20 * time.Second,
	}.run(t)
	found := e.judge()
	// The trial gives up early, so other work may be open by rights.
	found[leftOpen] = slices.DeleteFunc(found[leftOpen], func(c string) bool {
		var id int64
		_, _ = fmt.Sscanf(c, "attempt 1 (id %d", &id)
		return id == 0 || id%97 != 0
	})
	for _, b := range breakages {
		if t.Logf("%s: %d times", b.want, len(found[b.want])); len(found[b.want]) == 0 {
			t.Errorf("the checker did not notice that %s", b.want)
		}
	}
}

// In CI the simulation has all the bugs at once, and in the long form each on its own, with the further ones.
func TestTheSimulationCatchesABrokenEngine(t *testing.T) {
	if !need.Long() {
		t.Parallel()
		simulateWith(t, 1, breakages...)
		return
	}
	for _, b := range slices.Concat(breakages, furtherBreakages) {
		simulateWith(t, 100, b)
	}
}

// simulateWith runs the simulation until it fails, for up to so many seeds.
func simulateWith(t *testing.T, seeds int, chosen ...breakage) {
	command := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlayWith(t, chosen...),
		"./module/internal/sim", "-run", "TestSimulation", "-seed", "2", "-seeds", strconv.Itoa(seeds), "-failures", "1")
	command.Dir = "../.."
	output, _ := command.CombinedOutput() // it fails
	for _, b := range chosen {
		pattern := string(b.want) + `.*times\)`
		if b.want == leftOpen { // the simulation sees at once that the result is dropped, and then waits until a probe has ended the attempt
			pattern = string(ackLost) + `.*the result of .*xxl`
		}
		finding := regexp.MustCompile(pattern + ".*").Find(output)
		if finding == nil {
			t.Errorf("the simulation did not notice that %s:\n%s", b.want, output)
		}
		t.Logf("%s", finding)
	}
}
