//go:build unix

package servers

import (
	"os"
	"syscall"
)

// nobody is who runs the servers if the tests run as root, which Postgres refuses.
const nobody = 65534

const quit = syscall.SIGQUIT

func unprivileged() *syscall.SysProcAttr {
	if os.Getuid() != 0 {
		return nil
	}
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
}

func disown(dir string) error {
	if os.Getuid() != 0 {
		return nil
	}
	return os.Chown(dir, nobody, nobody)
}
