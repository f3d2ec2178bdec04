//go:build unix

package subprocess

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the program its own process group, so that Ctrl-C does not
// kill it while the pipeline still drains through it.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func terminate(p *os.Process, force bool) {
	signal := syscall.SIGTERM
	if force {
		signal = syscall.SIGKILL
	}
	_ = syscall.Kill(-p.Pid, signal) // fails only if the group is gone
}
