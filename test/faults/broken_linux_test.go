package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

// breakages each put a line of code before another, in a file of module/internal, and should lead to a violation.
var breakages = []struct {
	want               violation
	file, line, before string
}{
	{dueVanished, "engine/fire.go", "if (due/1000+j.JobID)%31 == 0 { continue }", "if t.Delay > 0 && c.due != ended {\n\t\t\tc.due = afterRun"},
	{dueTwice, "engine/fire.go",
		"if row.ID%37 == 0 { b.enqueue(b.add(j, b.withParams(j, store.Run{ScheduledAt: due, Cause: row.Cause}, j.plan.params)), due) }", "c.skipped = 0\n\t\t\tcontinue"},
	{startedTwice, "delivery/lane.go", "if p.AttemptID%11 == 0 { _, _ = l.client.Run(ctx, target, trigger(p)) }", "modern, err := l.client.Run("},
	{overlapped, "engine/plan.go", "if p.Overlap == job.OverlapReplace { return 5 }", "if p.Overlap != job.OverlapAllow && !p.perInstance() {"},
	{ackLost, "engine/trigger.go", "if row.ID%7 == 0 { b.runs[row.ID] = &run{Run: row, job: j}; return nil }", "if r := b.add(j, b.withParams(j, row"},
	{misrecorded, "engine/settle.go", "if result.State == job.Failed && r.ID%2 == 0 { result.State = job.Succeeded }", "if r.Phase == store.Running {\n\t\tswitch {"},
	{leftOpen, "engine/settle.go", "if r.ID%97 == 0 && r.Via == store.ViaXXLJob { return false }", "if r.Phase == store.Running {\n\t\tswitch {"},
	{fellSilent, "engine/fire.go", "if j.JobID%40 == 0 && j.Kept > 3 { j.Halt |= store.Paused; return nil }", "i, firesAt := j.next()"},
	{unexplained, "engine/settle.go", "if r.ID%101 == 0 { result.State = job.Lost }", "if r.Phase == store.Running {\n\t\tswitch {"},
	{badlyChained, "engine/finish.go", "if r.ID%2 == 0 { continue }", "r.Followed = true"},
}

func TestTheCheckerCatchesABrokenEngine(t *testing.T) {
	if !need.Long() {
		t.Parallel()
	}
	dir, replace := t.TempDir(), map[string]string{}
	for _, b := range breakages {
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

	e := trial{
		servers: []*testdb.Server{testdb.Own(t, testdb.MariaDB, testdb.Options{})}, program: build(t, "-overlay", overlay),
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
