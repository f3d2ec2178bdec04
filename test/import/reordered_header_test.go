package import_test

import (
	"fmt"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

// The header is beyond the head that the one-pass import inspects, and in a later block.
func TestReorderedHeaderInLargeFile(t *testing.T) {
	t.Parallel()
	const rowCount = 80_000
	var source, expected strings.Builder
	source.WriteString("id,name,ssn\n")
	for id := range rowCount {
		if id == rowCount/2 {
			source.WriteString("Name,SSN,Id\n")
		}
		if id < rowCount/2 {
			fmt.Fprintf(&source, "%d,n%[1]d,s%[1]d\n", id)
		} else {
			fmt.Fprintf(&source, "n%d,s%[1]d,%[1]d\n", id)
		}
		fmt.Fprintf(&expected, `{"id":%d,"name":"n%[1]d"}`+"\n", id)
	}
	directory := t.TempDir()
	clitest.Write(t, directory, "in.csv", source.String())
	for _, workerCount := range []string{"1", "4"} {
		result := clitest.Run(t, directory, "", "import", "in.csv", "--to", "out.jsonl", "--force", "--drop", "ssn", "-w", workerCount)
		if clitest.Read(t, directory, "out.jsonl") != expected.String() {
			t.Errorf("with %s workers, out.jsonl differs from the expected rows: %+v", workerCount, result)
		}
	}
}
