//go:build unix

package worker

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// watchdog reads the id of a process group, and then waits for the end of its input, which comes
// when this process dies, however that happens. A parent-death signal would miss the script's children.
const watchdog = `trap '' HUP INT TERM; read -r group && { read -r _; kill -s KILL -- "-$group"; }; rm -rf -- "$1"`

// startOwned starts a script in a process group of its own. If this process dies before release,
// the group is killed and dir removed, or the script could run beside its own retry.
func startOwned(cmd *exec.Cmd, dir string) (release func(), err error) {
	watch := exec.Command("/bin/sh", "-c", watchdog, "belfry-warden", dir)
	// Neither gets the signals that are meant for this process's group.
	watch.SysProcAttr, cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}, &syscall.SysProcAttr{Setpgid: true}
	watchdogInput, err := watch.StdinPipe()
	if err == nil {
		err = watch.Start()
	}
	if err != nil {
		return nil, err
	}
	release = func() {
		_ = watch.Process.Kill()
		_ = watch.Wait()
	}
	if err := cmd.Start(); err != nil {
		release()
		return nil, err
	}
	_, _ = fmt.Fprintln(watchdogInput, cmd.Process.Pid) // it fails only if someone has killed the watchdog
	return release, nil
}

// endGroup asks the leader's group to end, and kills what is left after killGrace.
func endGroup(leader *os.Process) {
	signal := func(s syscall.Signal) (anyLeft bool) { return syscall.Kill(-leader.Pid, s) == nil }
	deadline := time.Now().Add(killGrace)
	for left := signal(syscall.SIGTERM); left; left = signal(0) {
		if time.Now().After(deadline) {
			signal(syscall.SIGKILL)
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	// The leader itself may have moved to another group.
	_ = leader.Kill()
}
