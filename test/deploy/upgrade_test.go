package deploy_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/proc"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

func TestUpgradeFromTheFirstRelease(t *testing.T) {
	t.Parallel()
	forEachProduct(t, func(s *site, p product) {
		p.use("belfry")
		s.env = append(s.env, "BELFRY_SECRET_KEY=0123456789abcdef0123456789abcdef") // that of the stored databases
		app := s.newTarget()
		app.Start()
		s.loadFirstRelease(app)
		s.write("belfry.yaml", "http_jobs: {allow: [127.0.0.1]}")
		node := s.start("serve", "--listen", "127.0.0.1:0", "--config", "belfry.yaml")
		s.awaitServing(node)

		s.find(s.belfry("export"), `(name: nightly)`)
		s.find(s.belfry("runs", "--job", "shop/report"), `(succeeded)`)
		s.apply(fmt.Sprintf(`{name: tick, schedules: [{every: 200ms}], http: {url: "%s/tick", headers: {X-Key: %s}}}`, app.URL, secret))
		s.ok(app.await(node, "/tick", 0))
		s.stop(node)
		s.nothingRanTwice(app)
	})
}

func TestUpgradeAndRollback(t *testing.T) {
	t.Parallel()
	current := filepath.Join(programs, "belfry")
	version := strings.Count(newSite(t).migrations(), "oldest:")
	compatible, breaking := newSite(t).buildNextVersion(version), newSite(t).buildNextVersion(version+1)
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
		s.find(string(refusal), fmt.Sprintf(`(needs a Belfry that knows version %d)`, version+1))
		p.use("belfry_restored")
		s.output(s.command("sh", "-ec", p.restore))
		works(serve(current))
		s.nothingRanTwice(app)
	})
}

// loadFirstRelease fills the empty database with what 0.1.0 stored, as if that had crashed two hours ago.
func (s *site) loadFirstRelease(app *target) {
	url := "sqlite:" + filepath.Join(s.dir, "belfry.db")
	for _, setting := range s.env {
		if value, found := strings.CutPrefix(setting, "BELFRY_DB="); found {
			url = value
		}
	}
	db := testdb.Open(s, url)
	pool, err := db.DB()
	s.ok(err)
	defer pool.Close()
	crash := time.Date(2030, 3, 1, 9, 0, 0, 0, time.UTC)
	shift := time.Until(crash) + 2*time.Hour
	milliseconds := regexp.MustCompile(`\b1[89]\d{11}\b`)
	dump := milliseconds.ReplaceAllStringFunc(s.source("module/testdata/stored/1/"+db.Name()+".sql"), func(text string) string {
		at, err := strconv.ParseInt(text, 10, 64)
		s.ok(err)
		return fmt.Sprint(at - shift.Milliseconds())
	})
	dump = strings.ReplaceAll(dump, "http://target.invalid", app.URL)
	_, statements, _ := strings.Cut(strings.TrimSpace(dump), "\n\n")
	for statement := range strings.SplitSeq(statements, ";\n\n") {
		_, err := pool.Exec(statement)
		s.ok(err)
	}
}

const schemaFile = "module/internal/store/schema.go"

// migrations returns their list as it stands in the source.
func (s *site) migrations() string {
	return s.find(s.source(schemaFile), `return \[\]migration\{(.*)\}\n`)
}

// buildNextVersion returns a program with one more migration, after which versions from oldest on can use the tables.
func (s *site) buildNextVersion(oldest int) string {
	list := s.migrations()
	s.write("schema.go", strings.Replace(s.source(schemaFile), list, list+fmt.Sprintf(
		`, {oldest: %d, statements: func(s *Store) []string { return []string{s.sql("ALTER TABLE ~runs ADD COLUMN added BIGINT NOT NULL DEFAULT 0")} }}`, oldest), 1))
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {schemaFile: filepath.Join(s.dir, "schema.go")}})
	s.ok(err)
	s.write("overlay.json", string(overlay))
	s.output(exec.Command("go", "build", "-C", "../..", "-ldflags=-s -w", "-overlay", filepath.Join(s.dir, "overlay.json"), "-o", s.dir, "./cmd/belfry"))
	return filepath.Join(s.dir, "belfry")
}
