package clitest

import (
	"os/exec"
	"testing"
)

// StartCommand is Start for a Command that the test has modified.
func StartCommand(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	return start(t, cmd)
}
