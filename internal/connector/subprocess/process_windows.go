package subprocess

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the program its own process group, so that Ctrl-C does not
// kill it while the pipeline still drains through it.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func terminate(p *os.Process, _ bool) { _ = p.Kill() }
