//go:build !linux

package subprocess

import "os/exec"

// bindToParent does nothing: the program must watch its parent itself.
func bindToParent(*exec.Cmd) (release func()) { return func() {} }
