package import_test

import (
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts(t) }

func TestManual(t *testing.T) {
	for _, page := range []string{"import.md", "reruns.md"} {
		clitest.Manual(t, t.TempDir(), page)
	}
}
