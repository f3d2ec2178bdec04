package import_test

import (
	"fmt"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestSkipReachesPastTheHead(t *testing.T) {
	dir := t.TempDir()
	clitest.Write(t, dir, "two.csv", "id,name,city\n"+strings.Repeat("1,Ann Lee,Leeds\n", 40_000)+"\na;b\n1;2\n")
	if r := clitest.Run(t, dir, "", "import", "two.csv", "--skip", "40002", "--to", "-"); r.Stdout != `{"a":1,"b":2}`+"\n" {
		t.Errorf("import: %+v", r)
	}
	if r := clitest.Run(t, dir, "", "validate", "two.csv", "--skip", "40002"); !strings.Contains(r.Stdout, "valid (1 row, 2 columns, semicolon") {
		t.Errorf("validate: %+v", r)
	}
}

func TestTooManyKeysAcrossBlocks(t *testing.T) {
	var rows strings.Builder
	for i := range 20_001 {
		fmt.Fprintf(&rows, `{"key number %d":"%s"}`+"\n", i, strings.Repeat("x", 40))
	}
	r := clitest.Run(t, t.TempDir(), rows.String(), "import", "-", "--to", "-")
	if r.Status != 1 || !strings.Contains(r.Stderr, "more than 20000 different keys") {
		t.Errorf("status %d: %.300s", r.Status, r.Stderr)
	}
}
