package filtertest_test

import (
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts(t) }

func TestManual(t *testing.T) { clitest.Manual(t, t.TempDir(), "testing.md") }
