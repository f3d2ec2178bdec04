package clitest

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Manual runs the console blocks of a page of docs/ in dir, and compares what
// each command prints, on standard output and error together. `cat` of a file
// that is not there yet creates it. The test must be in test/AREA.
func Manual(t *testing.T, dir, page string) {
	t.Helper()
	shell, commands := RequireExecutable(t, "sh"), 0
	for _, block := range regexp.MustCompile("(?s)```console\n\\$ (.*?)```").FindAllStringSubmatch(Read(t, "../../docs", page), -1) {
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(block[1], -1) {
			command, want, _ := strings.Cut(step, "\n")
			if name, ok := strings.CutPrefix(command, "cat "); ok && Read(t, dir, name) == "" {
				Write(t, dir, name, want)
				continue
			}
			cmd := exec.Command(shell, "-c", command)
			cmd.Dir = dir
			cmd.Env = append(cmd.Environ(), "XDG_STATE_HOME="+filepath.Join(dir, ".state"), "GORACE="+quickRace)
			if got, _ := cmd.CombinedOutput(); string(got) != want {
				t.Errorf("%s printed:\n%s", command, got)
			}
			commands++
		}
	}
	if commands == 0 {
		t.Errorf("%s has no examples", page)
	}
}
