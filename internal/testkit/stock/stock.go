// Package stock starts real XXL-JOB executors, on libraries that we did not
// write. The install script beside this file builds them.
//
// Each listens on 127.0.0.1 only and has the same handlers:
//
//   - echo logs "echo:PARAMS shard I/N" and succeeds with its parameters as the message.
//   - fail logs "fail:boom" and fails with "boom" in the message.
//   - sleep logs "sleep:start", waits its parameters in milliseconds and, unless it
//     is killed first, logs "sleep:end".
//
// Java also has work, for the fault suite.
package stock

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/proc"
)

// A Kind is an executor library.
type Kind string

const (
	Java2  Kind = "java2"  // xxl-job-core 2.x
	Java3  Kind = "java3"  // xxl-job-core 3.x, which takes 5 seconds to stop gracefully
	Python Kind = "python" // pyxxl, which checks no token
	Go     Kind = "go"     // xxl-job-executor-go, which checks no token and reports a killed run as a success
)

// Kinds lists every Kind.
var Kinds = []Kind{Java2, Java3, Python, Go}

const startTimeout = 2 * time.Minute

// Options configure an executor.
type Options struct {
	Centre  string // the URL before /api/; Java takes several, separated by commas
	AppName string
	Token   string
	Port    int // zero picks a free one
}

// An Executor is a running process, with Kill, Stop and Output among its methods.
type Executor struct {
	*proc.Process
	Address string // exactly as it registers itself
	Port    int
	Dir     string // where it runs; Java keeps each run's log there, as logs/DATE/ID.log
}

// Start starts an executor and waits until it listens, but not until it has
// registered. The executor is killed when the test ends.
func Start(t testing.TB, kind Kind, o Options) *Executor {
	t.Helper()
	p := locate(t, kind)
	for try := 1; ; try++ {
		e, err := p.start(t.TempDir(), o)
		if err == nil {
			t.Cleanup(func() {
				e.Kill()
				if t.Failed() {
					t.Logf("output of the %s executor:\n%s", kind, e.Output())
				}
			})
			return e
		}
		// Another process may have taken the free port first.
		if o.Port != 0 || try == 3 || !strings.Contains(err.Error(), "already in use") {
			t.Fatalf("start the %s executor: %v", kind, err)
		}
	}
}

// program is how to run one kind.
type program struct {
	command   []string
	listening string // what it prints once it listens
	slash     string // what its address ends in
}

func locate(t testing.TB, kind Kind) program {
	t.Helper()
	need.MoreThanGo(t, "the stock "+string(kind)+" executor")
	dir := os.Getenv("BELFRY_TEST_EXECUTORS")
	home := filepath.Join(dir, "xxl-"+string(kind))
	if _, err := os.Stat(filepath.Join(home, "built")); err != nil || !filepath.IsAbs(dir) {
		need.Missing(t, "the stock "+string(kind)+" executor",
			"run internal/testkit/stock/install DIR and set BELFRY_TEST_EXECUTORS to DIR's absolute path")
	}
	switch kind {
	case Python:
		return program{
			command:   []string{filepath.Join(home, "bin", "python"), "-u", filepath.Join(home, "main.py")},
			listening: "Running on",
		}
	case Go:
		return program{command: []string{filepath.Join(home, "executor")}, listening: "listening on"}
	default:
		return program{
			command: []string{
				need.Program(t, "java", "install JDK 17 or later"),
				"-Xmx96m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Dfile.encoding=UTF-8",
				// Main.confineToLoopback needs these two.
				"-Djava.net.preferIPv4Stack=true", "--add-opens=java.base/java.net=ALL-UNNAMED",
				"-cp", home + string(filepath.ListSeparator) + filepath.Join(home, "lib", "*"), "Main",
			},
			listening: "server start success",
			slash:     "/",
		}
	}
}

func (p program) start(workDir string, o Options) (e *Executor, err error) {
	if o.Port == 0 {
		if o.Port, err = proc.FreePort(); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Args = append(cmd.Args, o.Centre, o.AppName, o.Token, strconv.Itoa(o.Port))
	cmd.Dir = workDir
	process, err := proc.Start(cmd)
	if err != nil {
		return nil, err
	}
	if err := process.WaitForOutput(startTimeout, p.listening); err != nil {
		process.Kill()
		return nil, err
	}
	return &Executor{Process: process, Address: fmt.Sprintf("http://127.0.0.1:%d%s", o.Port, p.slash), Port: o.Port, Dir: workDir}, nil
}
