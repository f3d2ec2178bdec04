package subprocess

import (
	"os/exec"
	"runtime"
	"syscall"
)

// bindToParent has the kernel kill cmd when the calling thread ends, so the
// goroutine keeps its thread until release.
func bindToParent(cmd *exec.Cmd) (release func()) {
	runtime.LockOSThread()
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	return runtime.UnlockOSThread
}
