package nqm_test

import (
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestConfigInAnotherEncoding(t *testing.T) {
	dir := t.TempDir()
	clitest.Write(t, dir, "a.csv", "size\nXL\n")
	clitest.Write(t, dir, "name.js", "{sourceFile: 'a.csv',\nschemaMapping: {size: 'Gr\xf6\xdfe'}}")
	if r := clitest.Run(t, dir, "", "import", "name.js", "--to", "-"); r.Status != 1 || !strings.Contains(r.Stderr, "name.js:2:23: error: this text is not valid UTF-8") {
		t.Errorf("in a name: %+v", r)
	}
	clitest.Write(t, dir, "comment.js", "{sourceFile: 'a.csv'} // Gr\xf6\xdfe")
	if r := clitest.Run(t, dir, "", "import", "comment.js", "--to", "-"); r.Stdout != `{"size":"XL"}`+"\n" {
		t.Errorf("in a comment: %+v", r)
	}
}
