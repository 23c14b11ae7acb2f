//go:build unix

package worker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/worker"
	"github.com/belfryhq/belfry/module/job"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// startScript orders the script as attempt 0.
func startScript(t *testing.T, language job.Language, source string, task work.Task) (*worker.Worker, *scheduler) {
	if language == job.Shell {
		need.Program(t, "bash", "apt-get install bash")
	}
	w, s := start(t, worker.Config{Languages: []job.Language{language}}, succeed)
	task.Script = &job.Script{Language: language, Source: source}
	s.orders <- work.Orders{Start: []work.Task{task}}
	return w, s
}

func (s *scheduler) awaitScript(t *testing.T, state job.State, text string) {
	t.Helper()
	eventually(t, "the script ends", func() bool { return s.result(0).State != "" })
	s.want(0, state, text)
}

func TestScriptLanguages(t *testing.T) {
	t.Setenv("BELFRY_ADMIN_TOKEN", "secret")
	for _, c := range []struct {
		language                 job.Language
		program, install, source string
	}{
		{job.Shell, "bash", "apt-get install bash", "echo \"$1|$2|$3|$BELFRY_RUN_ID|$BELFRY_ADMIN_TOKEN|\"\r\necho oops >&2\r\nexit 3\r\n"},
		{job.Python, "python3", "apt-get install python3", `
import os, sys
print(*sys.argv[1:], os.environ["BELFRY_RUN_ID"], os.getenv("BELFRY_ADMIN_TOKEN", ""), "", sep="|")
print("oops", file=sys.stderr)
sys.exit(3)`},
		{job.NodeJS, "node", "apt-get install nodejs", `
console.log([...process.argv.slice(2), process.env.BELFRY_RUN_ID, process.env.BELFRY_ADMIN_TOKEN, ""].join("|"));
console.error("oops");
process.exitCode = 3;`},
		{job.PHP, "php", "apt-get install php-cli", `<?php
echo "$argv[1]|$argv[2]|$argv[3]|", getenv("BELFRY_RUN_ID"), "|", getenv("BELFRY_ADMIN_TOKEN"), "|\n";
fwrite(STDERR, "oops\n");
exit(3);`},
		{job.PowerShell, "pwsh", "install conda-forge's powershell and put it on PATH", `
Write-Output "$($args[0])|$($args[1])|$($args[2])|$env:BELFRY_RUN_ID|$env:BELFRY_ADMIN_TOKEN|"
[Console]::Error.WriteLine("oops")
exit 3`},
	} {
		for _, params := range []string{"", "--version", `{"a": "界 $(exit 9); 'b'"}`} {
			t.Run(string(c.language), func(t *testing.T) {
				need.Program(t, c.program, c.install)
				_, s := startScript(t, c.language, c.source, work.Task{RunID: 7, Params: params, Shard: 1, Shards: 4})
				s.awaitScript(t, job.Failed, "exit status 3\n"+params+"|1|4|7||\noops")
				// The two streams may cross.
				got, want := strings.ReplaceAll(s.log(0), "\n", ""), params+"|1|4|7||"
				if before, after, found := strings.Cut(got, "oops"); !found || before+after != want {
					t.Errorf("logged %q, want %q and oops", got, want)
				}
			})
		}
	}
}

func TestScriptSurroundings(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	// The pause splits a character between two reads.
	_, s := startScript(t, job.Shell, `
echo "$BELFRY_JOB $BELFRY_SCHEDULED $BELFRY_ATTEMPT $BELFRY_SHARD_PARAM $BELFRY_PARAMS"
ls -l "$0" | cut -c1-10
printf '\xe7\x95'; sleep 0.1; printf '\x8c\0\xe7'`,
		work.Task{Job: job.Ref{Executor: "e", Job: "j"}, ScheduledAt: time.Unix(0, 0), Zone: "Asia/Shanghai", Attempt: 2, ShardParam: "s", Params: "p"})
	s.awaitScript(t, job.Succeeded, "")
	if got := s.log(0); got != "e/j 1970-01-01T08:00:00+08:00 2 s p\n-rw-------\n界\uFFFD\uFFFD" {
		t.Errorf("logged %q", got)
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}

	t.Setenv("PATH", tmp)
	_, s = startScript(t, job.Python, "", work.Task{})
	s.awaitScript(t, job.Failed, `"python3": executable file not found`)
}

func TestScriptResultIsItsLastLine(t *testing.T) {
	for source, want := range map[string]string{
		"true":                                   "",
		`echo data; sleep 0.1; echo warning >&2`: "data",
		`echo one; printf 'tw'; sleep 0.1; printf 'o\r\n \n\n'`: "two",
		`echo one; printf 'a%03000d' 0`:                         "a" + strings.Repeat("0", 3000),
	} {
		_, s := startScript(t, job.Shell, source, work.Task{})
		s.awaitScript(t, job.Succeeded, "")
		if got := s.result(0).Text; got != want {
			t.Errorf("%s: got %q", source, got)
		}
	}
}

// loggedPID waits for the script's first line, and so shows that output comes while it runs.
func loggedPID(t *testing.T, s *scheduler) int {
	eventually(t, "the script logs", func() bool { return strings.Contains(s.log(0), "\n") })
	line, _, _ := strings.Cut(s.log(0), "\n")
	pid, err := strconv.Atoi(line)
	must(t, err)
	return pid
}

func awaitEnd(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "the child is gone", func() bool {
		status, err := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
		return err != nil || strings.HasPrefix(string(status), "Z")
	})
}

func TestScriptEndsWithItsChildren(t *testing.T) {
	t.Parallel()
	need.Program(t, "ps", "apt-get install procps")
	const stubborn = `
trap 'echo asked; exit 0' TERM
bash -c 'trap "" TERM; echo $$; exec sleep 600 >/dev/null 2>&1' &
wait`
	for state, end := range map[job.State]func(*worker.Worker, *scheduler){
		job.Cancelled: func(_ *worker.Worker, s *scheduler) { s.orders <- work.Orders{Stop: []int64{0}} },
		job.Interrupted: func(w *worker.Worker, _ *scheduler) {
			ended, cancel := context.WithCancel(context.Background())
			cancel()
			_ = w.Stop(ended)
		},
	} {
		t.Run(string(state), func(t *testing.T) {
			t.Parallel()
			w, s := startScript(t, job.Shell, stubborn, work.Task{})
			child := loggedPID(t, s)
			end(w, s)
			s.awaitScript(t, state, "")
			if !strings.Contains(s.log(0), "asked") {
				t.Errorf("no TERM came first: %q", s.log(0))
			}
			awaitEnd(t, child)
		})
	}
	t.Run("timed_out", func(t *testing.T) {
		t.Parallel()
		_, s := startScript(t, job.Shell, "sleep 600", work.Task{Timeout: 100 * time.Millisecond})
		s.awaitScript(t, job.TimedOut, "timed out after 100ms")
	})
}

func TestScriptIsNotHeldUpByABackgroundChild(t *testing.T) {
	t.Parallel()
	_, s := startScript(t, job.Shell, "sleep 600 & echo $!", work.Task{})
	defer func(child int) { _ = syscall.Kill(child, syscall.SIGKILL) }(loggedPID(t, s))
	s.awaitScript(t, job.Succeeded, "")
}

// The test's binary runs again, as the instance.
func TestScriptDoesNotOutliveAnInstanceThatIsKilled(t *testing.T) {
	if os.Getenv("BE_THE_INSTANCE") != "" {
		_, s := startScript(t, job.Shell, `trap '' TERM; sleep 600 & echo $!; wait`, work.Task{})
		fmt.Println(loggedPID(t, s))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	t.Parallel()
	need.Program(t, "bash", "apt-get install bash")
	need.Program(t, "ps", "apt-get install procps")
	tmp, instance := t.TempDir(), exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	instance.Env = append(os.Environ(), "BE_THE_INSTANCE=1", "TMPDIR="+tmp)
	_, err := instance.StdinPipe()
	must(t, err)
	said, err := instance.StdoutPipe()
	must(t, err)
	must(t, instance.Start())
	var child int
	_, err = fmt.Fscan(said, &child)
	must(t, errors.Join(err, instance.Process.Kill()))
	_ = instance.Wait()

	awaitEnd(t, child)
	eventually(t, "its source is removed", func() bool {
		left, _ := filepath.Glob(filepath.Join(tmp, "belfry-script-*"))
		return len(left) == 0
	})
}
