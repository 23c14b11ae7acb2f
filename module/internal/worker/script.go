package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// killGrace is how long a script has between being asked and being made to end.
	killGrace = 1500 * time.Millisecond
	// pipeGrace is how long output is still read from children that outlive the script.
	pipeGrace = time.Second
	// tailLines and tailBytes bound the output that a failure quotes.
	tailLines = 10
	tailBytes = 2 << 10
)

type interpreter struct {
	program   string
	flags     []string
	extension string
}

var interpreters = map[job.Language]interpreter{
	job.Shell:      {"bash", nil, ".sh"},
	job.Python:     {"python3", []string{"-u"}, ".py"},
	job.PHP:        {"php", nil, ".php"},
	job.NodeJS:     {"node", nil, ".js"},
	job.PowerShell: {"pwsh", []string{"-NoProfile", "-NonInteractive", "-File"}, ".ps1"},
}

func runScript(ctx context.Context, script job.Script, run *job.Run, log *attempt) error {
	in := interpreters[script.Language]
	// A folder of its own, because interpreters import from beside the script.
	dir, err := os.MkdirTemp("", "belfry-script-")
	if err != nil {
		return fmt.Errorf("save the script: %w", err)
	}
	defer os.RemoveAll(dir)
	if script.Language == job.Shell {
		// Browsers send CRLF, and bash takes the CR for part of a word.
		script.Source = strings.ReplaceAll(script.Source, "\r\n", "\n")
	}
	path := filepath.Join(dir, "job"+in.extension)
	if err := os.WriteFile(path, []byte(script.Source), 0o600); err != nil {
		return fmt.Errorf("save the script: %w", err)
	}

	out, stderr := &output{log: log}, &output{log: log}
	cmd := exec.Command(in.program, slices.Concat(in.flags, []string{path, run.Params, strconv.Itoa(run.Shard), strconv.Itoa(run.Shards)})...)
	cmd.Env = scriptEnvironment(run)
	// One pipe would keep the two streams in order, but a late warning would then pass for the result.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = out, stderr, pipeGrace
	release, err := startOwned(cmd, dir)
	if err != nil {
		return fmt.Errorf("start the %s script: %w", script.Language, err)
	}
	defer release()
	err = waitFor(ctx, cmd)
	if errors.Is(err, exec.ErrWaitDelay) {
		out.abandon()
		err = nil
	}
	log.writeLog(string(out.partial) + string(stderr.partial))
	if err == nil {
		out.endLine()
		run.SetResult(out.lastLine)
		return nil
	}
	if tail := lastLines(strings.TrimSpace(string(out.tail)) + "\n" + string(stderr.tail)); tail != "" {
		return fmt.Errorf("%w\n%s", err, tail)
	}
	return err
}

// waitFor ends the script's whole process group if ctx ends first. It returns
// exec.ErrWaitDelay if the script has succeeded, and a child still holds its output open.
func waitFor(ctx context.Context, cmd *exec.Cmd) error {
	gone := make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		defer close(gone)
		endGroup(cmd.Process)
	})
	err := cmd.Wait()
	if !spare() {
		<-gone
		return errors.New("the script was stopped")
	}
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return fmt.Errorf("the script ended with %w", err)
}

func scriptEnvironment(run *job.Run) []string {
	// The process's own BELFRY_ variables hold its tokens and keys.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(strings.ToUpper(entry), "BELFRY_") })
	return append(env,
		"BELFRY_JOB="+run.Job.String(),
		"BELFRY_RUN_ID="+strconv.FormatInt(run.ID, 10),
		"BELFRY_SCHEDULED="+run.ScheduledAt.Format(time.RFC3339Nano),
		"BELFRY_ATTEMPT="+strconv.Itoa(run.Attempt),
		"BELFRY_PARAMS="+run.Params,
		"BELFRY_SHARD_PARAM="+run.ShardParam,
		"TRACEPARENT="+run.Trace.Parent,
		"TRACESTATE="+run.Trace.State,
		"NO_COLOR=1",
	)
}

// output passes one of a script's streams to its log, and remembers the end of it.
type output struct {
	log *attempt
	// partial is the start of a character whose rest has not been read yet.
	partial []byte
	tail    []byte
	// line is the start of the line being written, and lastLine that of the last one that was not blank.
	line     []byte
	lastLine string
	// overflowed says that line lacks more than trailing spaces.
	overflowed bool
}

func (o *output) Write(data []byte) (int, error) {
	text := append(o.partial, data...)
	whole := len(text)
	if last := work.RuneStart(text, whole-1); whole > 0 && !utf8.FullRune(text[last:]) {
		whole = last
	}
	o.log.writeLog(string(text[:whole]))
	o.partial = append(text[:0], text[whole:]...)

	o.tail = append(o.tail, data[max(0, len(data)-tailBytes):]...)
	o.tail = o.tail[max(0, len(o.tail)-tailBytes):]

	for piece := range bytes.Lines(data) {
		o.extendLine(piece)
		if piece[len(piece)-1] == '\n' {
			o.endLine()
		}
	}
	return len(data), nil
}

func (o *output) extendLine(piece []byte) {
	if len(o.line) == 0 {
		piece = bytes.TrimLeftFunc(piece, unicode.IsSpace)
	}
	// The excess lets Clip see that the line is too long.
	kept := min(len(piece), 2*job.MaxResultBytes-len(o.line))
	o.line = append(o.line, piece[:kept]...)
	o.overflowed = o.overflowed || len(bytes.TrimSpace(piece[kept:])) > 0
}

func (o *output) endLine() {
	text := o.line
	if !o.overflowed {
		text = bytes.TrimSpace(text)
	}
	if len(text) > 0 {
		o.lastLine = string(text)
	}
	o.line, o.overflowed = o.line[:0], false
}

// abandon marks a line that has no end yet, since its writer may have had more to say.
func (o *output) abandon() {
	if len(o.line) > 0 {
		o.line = append(o.line, "\n[the line broke off: a child of the script still had its output open]"...)
	}
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
