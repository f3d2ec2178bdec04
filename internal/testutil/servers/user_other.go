//go:build !unix

package servers

import (
	"os"
	"syscall"
)

var quit = os.Kill

func unprivileged() *syscall.SysProcAttr { return nil }

func disown(string) error { return nil }
