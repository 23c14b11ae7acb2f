package worker

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/windows"
)

// startOwned starts a script in a job object, whose processes Windows kills if this
// one dies before release. Otherwise the script could run beside its own retry.
func startOwned(cmd *exec.Cmd, _ string) (release func(), err error) {
	object, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	release = func() {
		_ = setLimits(object, 0)
		_ = windows.CloseHandle(object)
	}
	// A group of its own keeps the console's Ctrl-C from the script, so that a drain can let it finish.
	cmd.SysProcAttr = &windows.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	err = setLimits(object, windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		release()
		return nil, err
	}
	// It fails for a script that has ended already.
	_ = cmd.Process.WithHandle(func(process uintptr) { _ = windows.AssignProcessToJobObject(object, windows.Handle(process)) })
	return release, nil
}

func setLimits(object windows.Handle, flags uint32) error {
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = flags
	var pinner runtime.Pinner // the call takes its address as a number
	pinner.Pin(limits)
	defer pinner.Unpin()
	_, err := windows.SetInformationJobObject(object, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits)))
	return err
}

// endGroup kills the leader and its descendants. Windows has no way to ask first.
func endGroup(leader *os.Process) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
	_ = leader.Kill()
}
