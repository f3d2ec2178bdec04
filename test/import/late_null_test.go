package import_test

import (
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestEmptyTextDiffersFromALateNull(t *testing.T) {
	directory := t.TempDir()
	clitest.Write(t, directory, "notes.csv", "id,note\n1,\"\"\n"+strings.Repeat("2,seen\n", 40_000)+"3,\n")
	rows := clitest.Run(t, directory, "", "import", "notes.csv", "--to", "-").Stdout
	if !strings.HasPrefix(rows, `{"id":1,"note":""}`) || !strings.HasSuffix(rows, `{"id":3,"note":null}`+"\n") {
		t.Errorf("the rows start with %.40q, expected empty text first and null last", rows)
	}
}
