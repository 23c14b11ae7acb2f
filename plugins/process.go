package plugins

import (
	"context"
	"io"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// process is go-plugin's runner. Its own would pass on the host's standard
// input, and wait for as long as any child of the plugin holds a pipe.
type process struct {
	cmd *exec.Cmd
	// kill ends the process, even before it has begun.
	kill           context.CancelFunc
	stdout, stderr *output
	// handshake yields the one line of the standard output that go-plugin needs.
	handshake     *io.PipeReader
	handshakeTo   *io.PipeWriter
	handshakeSeen bool
	// exited is closed once the process has ended and all its output is logged.
	exited chan struct{}
}

func newProcess(cfg Config) *process {
	ctx, kill := context.WithCancel(context.Background())
	reader, writer := io.Pipe()
	p := &process{
		cmd: exec.CommandContext(ctx, cfg.Path, cfg.Args...), kill: kill,
		stdout: &output{log: cfg.Logger}, stderr: &output{log: cfg.Logger},
		handshake: reader, handshakeTo: writer, exited: make(chan struct{}),
	}
	p.stdout.divert = p.takeHandshake
	for name, value := range cfg.Env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay, p.cmd.SysProcAttr = p.stdout, p.stderr, time.Second, isolation()
	return p
}

// takeHandshake picks go-plugin's line from whatever else a plugin prints as it starts.
func (p *process) takeHandshake(line string) bool {
	if p.handshakeSeen || !strings.HasPrefix(line, "1|") || strings.Count(line, "|") < 3 {
		return false
	}
	p.handshakeSeen = true
	_, _ = io.WriteString(p.handshakeTo, line+"\n")
	return true
}

func (p *process) Start(context.Context) error {
	started := make(chan error)
	go func() {
		// Linux sends the parent's death signal when the thread that started the child ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		// The plugin exits when this pipe closes. cmd holds it open until Wait returns.
		_, err := p.cmd.StdinPipe()
		if err == nil {
			err = p.cmd.Start()
		}
		if err != nil {
			started <- job.Invalid("path", "it cannot be run: %v", err)
			return
		}
		started <- nil
		_ = p.cmd.Wait() // ProcessState has the outcome
		killGroup(p.cmd.Process.Pid)
		p.stdout.flush()
		p.stderr.flush()
		_ = p.handshakeTo.Close()
		close(p.exited)
	}()
	return <-started
}

// exitDescription says how the process ended, once it has.
func (p *process) exitDescription() string {
	text := p.cmd.ProcessState.String()
	if p.stderr.lastMessage != "" {
		text += "; it last wrote: " + p.stderr.lastMessage
	}
	return text
}

func (p *process) Wait(context.Context) error {
	<-p.exited
	return nil
}

func (p *process) Kill(context.Context) error {
	p.kill()
	return nil
}

// ID is empty if the process never started.
func (p *process) ID() string {
	if p.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(p.cmd.Process.Pid)
}

func (p *process) Name() string                    { return p.cmd.Path }
func (p *process) Stdout() io.ReadCloser           { return p.handshake }
func (p *process) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (p *process) Diagnose(context.Context) string { return "" }

func (p *process) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (p *process) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
