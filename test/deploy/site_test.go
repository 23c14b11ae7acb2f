// Package deploy_test holds the files in deploy and the commands in docs/backup.md to the real program.
package deploy_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/proc"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

const (
	patience = time.Minute
	secret   = "a-secret-of-thirty-two-characters-or-more"
)

var programs string

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the tests mostly wait
	var err error
	if programs, err = os.MkdirTemp("", "belfry-deploy"); err != nil {
		panic(err)
	}
	if out, err := exec.Command("go", "build", "-C", "../..", "-ldflags=-s -w", "-o", programs, "./cmd/belfry").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	code := testdb.Main(m)
	os.RemoveAll(programs)
	os.Exit(code)
}

// site is a folder and an environment in which belfry runs.
type site struct {
	*testing.T
	dir string
	env []string
}

func newSite(t *testing.T) *site {
	dir := t.TempDir()
	return &site{t, dir, []string{"HOME=" + dir, "PATH=" + programs + string(os.PathListSeparator) + os.Getenv("PATH")}}
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// source reads a file of the repository.
func (s *site) source(path string) string {
	s.Helper()
	data, err := os.ReadFile("../../" + path)
	s.ok(err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// write takes an absolute path as one below the site's folder.
func (s *site) write(path, text string) {
	s.Helper()
	path = filepath.Join(s.dir, path)
	s.ok(os.MkdirAll(filepath.Dir(path), 0o700))
	s.ok(os.WriteFile(path, []byte(text), 0o600))
}

// find returns the pattern's first group.
func (s *site) find(text, pattern string) string {
	s.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		s.Fatalf("want %s in:\n%s", pattern, text)
	}
	return match[1]
}

func (s *site) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

func (s *site) output(cmd *exec.Cmd) string {
	s.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (s *site) belfry(args ...string) string {
	s.Helper()
	return s.output(s.command(filepath.Join(programs, "belfry"), args...))
}

func (s *site) start(args ...string) *proc.Process {
	s.Helper()
	return s.startProgram(filepath.Join(programs, "belfry"), args...)
}

func (s *site) startProgram(program string, args ...string) *proc.Process {
	s.Helper()
	node, err := proc.Start(s.command(program, args...))
	s.ok(err)
	s.Cleanup(node.Kill)
	return node
}

// awaitServing also has later commands call the node.
func (s *site) awaitServing(node *proc.Process) {
	s.Helper()
	s.ok(node.WaitForOutput(patience, "msg=serving"))
	s.env = append(s.env, "BELFRY_URL="+s.find(node.Output(), `msg=serving url="(.*)"`))
}

func (s *site) stop(node *proc.Process) {
	s.Helper()
	node.Stop()
	if err := node.Wait(); err != nil {
		s.Fatalf("%v\n%s", err, node.Output())
	}
}

func (s *site) apply(jobs string) {
	s.Helper()
	s.write("jobs.yaml", "executors: [{name: shop, jobs: ["+jobs+"]}]")
	s.belfry("apply", "-f", "jobs.yaml")
}

// target is an application that HTTP jobs call. It answers at /slow only once released.
type target struct {
	*httptest.Server
	release func()
	mu      sync.Mutex
	calls   []call
}

type call struct{ path, run, scheduled, key string }

// newTarget returns one that has not started.
func (s *site) newTarget() *target {
	released := make(chan struct{})
	t := &target{release: sync.OnceFunc(func() { close(released) })}
	t.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.mu.Lock()
		t.calls = append(t.calls, call{r.URL.Path, r.Header.Get("Belfry-Run-Id"), r.Header.Get("Belfry-Scheduled-At"), r.Header.Get("X-Key")})
		t.mu.Unlock()
		if r.URL.Path == "/slow" {
			<-released
		}
	}))
	s.Cleanup(t.Close)
	s.Cleanup(t.release)
	return t
}

func (t *target) received() []call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.calls)
}

// await waits for a call to a path, beyond the first so many calls.
func (t *target) await(node *proc.Process, path string, beyond int) error {
	return node.WaitUntil(patience, func() error {
		if !slices.ContainsFunc(t.received()[beyond:], func(c call) bool { return c.path == path }) {
			return fmt.Errorf("%s has not been called", path)
		}
		return nil
	})
}
