// Package formats_test reads Parquet, XML, wrapped JSON and fixed-width text through the command line.
package formats_test

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) {
	clitest.Scripts(t, func(env *testscript.Env) error { return os.CopyFS(env.WorkDir, os.DirFS("testdata/parquet")) })
}

func TestManual(t *testing.T) { clitest.Manual(t, t.TempDir(), "formats.md") }
