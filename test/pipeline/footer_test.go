package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestFooterBelowManyBlocksIsDropped(t *testing.T) {
	const rowCount = 30_000
	rows := "item;town;net\r\n" + strings.Repeat("washer;\"Leeds\r\nWest\";1,50\r\n", rowCount)
	const notes = "\r\nPrinted by: the night shift\r\nPage 1 of 1\r\n"
	for name, c := range map[string]struct {
		text         string
		droppedCount int
	}{
		"plain.csv":         {rows + "Total;;45000,00\r\n" + notes, 3},
		"compressed.csv.gz": {clitest.Gzip(rows + "Total;;45000,00\r\n" + notes), 3},
		"notes.csv":         {rows + "Total;Hull;7,00\r\n" + notes, 2},
	} {
		directory := t.TempDir()
		clitest.Write(t, directory, name, c.text)
		config := fmt.Sprintf(`input { file { path => %q sincedb_path => "positions" } } filter { csv { autodetect_column_names => true } } output { null {} }`, name)
		for _, expected := range []string{fmt.Sprintf("%d written, %d dropped, 0 set aside", rowCount+3-c.droppedCount, c.droppedCount), "0 read"} {
			if stderr := clitest.Run(t, directory, "", "--once", "-e", config).Stderr; !strings.Contains(stderr, expected) {
				t.Errorf("%s: the summary lacks %q: %s", name, expected, stderr)
			}
		}
	}
}
