package scripts_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestProgramAsPlugin(t *testing.T) {
	clitest.RequireExecutable(t, "python3")
	clitest.Manual(t, t.TempDir(), "extending.md")
}

// The example is built as a module of its own, which cannot import internal packages.
func TestCustomBuild(t *testing.T) {
	clitest.SkipIfShort(t, "compiles a custom build")
	t.Parallel()
	clitest.RequireExecutable(t, "go")
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	steps := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(clitest.Read(t, root, "docs/extending.md"))[1]
	cmd := exec.Command(clitest.RequireExecutable(t, "sh"), "-ec", strings.ReplaceAll(steps, "../datastash", `"$CLONE"`)+"./mystash plugins days")
	cmd.Dir, cmd.Stderr = t.TempDir(), os.Stderr
	cmd.Env = append(cmd.Environ(), "CLONE="+root, "XDG_STATE_HOME="+t.TempDir(), "GOWORK=")
	out, err := cmd.Output()
	if err != nil || !strings.HasPrefix(string(out), "Monday 53\nSaturday 52\nSunday 52\ndays input: ") ||
		!strings.Contains(string(out), "year (number from 1 to 9999, required)") {
		t.Errorf("%v:\n%s", err, out)
	}
}
