package deploy_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/proc"
)

func TestUpgradeAndRollback(t *testing.T) {
	if !need.Long() {
		t.Skip("it builds the program twice more; set BELFRY_TEST_LONG=1")
	}
	t.Parallel()
	current := filepath.Join(programs, "belfry")
	compatible, breaking := newSite(t).buildNextVersion(1), newSite(t).buildNextVersion(2)
	forEachProduct(t, func(s *site, p product) {
		app := s.newTarget()
		app.Start()
		s.write("belfry.yaml", "http_jobs: {allow: [127.0.0.1]}")
		args := []string{"serve", "--listen", "127.0.0.1:0", "--config", "belfry.yaml"}
		serve := func(program string) *proc.Process {
			node := s.startProgram(program, args...)
			s.awaitServing(node)
			return node
		}
		works := func(node *proc.Process) { s.ok(app.await(node, "/tick", len(app.received()))) }
		p.use("belfry")
		old := serve(current)
		s.apply(fmt.Sprintf(`{name: tick, schedules: [{every: 200ms}], http: {url: "%s/tick", headers: {X-Key: %s}}}`, app.URL, secret))
		works(old)
		s.output(s.command("sh", "-ec", p.backUp))

		next := serve(compatible)
		works(old)
		s.stop(old)
		id := s.belfry("trigger", "shop/tick", "--wait")
		old = serve(current)
		s.stop(next)
		works(old)
		s.find(s.belfry("run", id), `(State +succeeded)`)
		s.stop(old)

		// The other upgrade starts from the same backup, and is rolled back by restoring that again.
		p.use("belfry_other")
		s.output(s.command("sh", "-ec", strings.ReplaceAll(p.restore, "belfry_restored", "belfry_other")))
		next = serve(breaking)
		works(next)
		s.stop(next)
		refusal, _ := s.command(current, args...).CombinedOutput()
		s.find(string(refusal), `(needs a Belfry that knows version 2)`)
		p.use("belfry_restored")
		s.output(s.command("sh", "-ec", p.restore))
		works(serve(current))
		s.nothingRanTwice(app)
	})
}

// buildNextVersion returns a program with a second migration, after which versions from oldest on can use the tables.
func (s *site) buildNextVersion(oldest int) string {
	const file, first = "module/internal/store/schema.go", "{oldest: 1, statements: firstSchema}"
	text := s.source(file)
	if !strings.Contains(text, first+"}") {
		s.Fatalf("the migrations in %s have changed; number this test's after them", file)
	}
	s.write("schema.go", strings.Replace(text, first, first+fmt.Sprintf(
		`, {oldest: %d, statements: func(s *Store) []string { return []string{s.sql("ALTER TABLE ~runs ADD COLUMN added BIGINT NOT NULL DEFAULT 0")} }}`, oldest), 1))
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{file: filepath.Join(s.dir, "schema.go")}})
	s.ok(err)
	s.write("overlay.json", string(overlay))
	s.output(exec.Command("go", "build", "-C", "../..", "-ldflags=-s -w", "-overlay", filepath.Join(s.dir, "overlay.json"), "-o", s.dir, "./cmd/belfry"))
	return filepath.Join(s.dir, "belfry")
}
