// Package proc runs child processes for tests and benchmarks. It captures
// their output and, on Linux, kills them if this process dies first.
package proc

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	stopGrace    = 15 * time.Second
	pollInterval = 10 * time.Millisecond
)

// Process is a started child. Its methods are safe for concurrent use.
type Process struct {
	cmd    *exec.Cmd
	output syncBuffer
	done   chan struct{}
	err    error // written before done is closed
}

// Start starts cmd and captures whichever of its Stdout and Stderr is unset.
// The caller must not call cmd.Wait.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	// A grandchild that inherited the pipes must not hold up Done.
	cmd.WaitDelay = 2 * time.Second
	dieWithParent(cmd)

	started := make(chan error)
	go func() {
		// Linux signals the child when the thread that started it ends, so
		// that thread is reserved for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Output returns what the process has written so far.
func (p *Process) Output() string { return p.output.String() }

// Done is closed once the process has ended and its output is complete.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the process to end and returns what [exec.Cmd.Wait] returned.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Signal sends sig to the process, but not to its children.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill ends the process at once, on Linux with its process group, and waits
// for it. It does nothing to a process that has ended.
func (p *Process) Kill() {
	if !p.ended() {
		kill(p.cmd.Process)
		<-p.done
	}
}

// Stop sends SIGTERM, waits up to 15 seconds for the process to end, and
// kills it if it has not.
func (p *Process) Stop() { p.StopWith(syscall.SIGTERM) }

// StopWith is Stop with another signal.
func (p *Process) StopWith(sig os.Signal) {
	if p.Signal(sig) == nil {
		select {
		case <-p.done:
		case <-time.After(stopGrace):
		}
	}
	p.Kill()
}

// WaitUntil calls ready until it returns nil. It gives up, with the process's
// output in the error, when the process ends or the timeout passes.
func (p *Process) WaitUntil(timeout time.Duration, ready func() error) error {
	deadline := time.Now().Add(timeout)
	for {
		// Read before ready, so that ready gets to see the last output.
		ended := p.ended()
		err := ready()
		switch {
		case err == nil:
			return nil
		case ended:
			return fmt.Errorf("%s ended (%v) before it was ready: %w\n%s", p.cmd.Path, p.cmd.ProcessState, err, p.Output())
		case time.Now().After(deadline):
			return fmt.Errorf("%s was not ready after %v: %w\n%s", p.cmd.Path, timeout, err, p.Output())
		}
		time.Sleep(pollInterval)
	}
}

// WaitForOutput is WaitUntil for the process to have written text.
func (p *Process) WaitForOutput(timeout time.Duration, text string) error {
	missing := fmt.Errorf("no %q in its output", text)
	return p.WaitUntil(timeout, func() error {
		if !strings.Contains(p.Output(), text) {
			return missing
		}
		return nil
	})
}

func (p *Process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
