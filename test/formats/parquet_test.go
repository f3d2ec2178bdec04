package formats_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"datastash/internal/testutil/clitest"
)

type parquetRow struct {
	ID   int64    `parquet:"id"`
	Code string   `parquet:"code,dict"`
	Tags []string `parquet:"tags,list"`
}

// writeParquet returns a file of many pages and row groups, in which the row at badIndex has the code x.
func writeParquet(t *testing.T, rowCount, badIndex int) (file, expectedJSON string) {
	var data, expected bytes.Buffer
	writer := parquet.NewGenericWriter[parquetRow](&data, parquet.MaxRowsPerRowGroup(700), parquet.PageBufferSize(512), parquet.Compression(&parquet.Snappy))
	for i := range rowCount {
		row := parquetRow{ID: int64(i), Code: fmt.Sprint(i % 7), Tags: []string{"a", "b"}[:i%3]}
		if i == badIndex {
			row.Code = "x"
		}
		if _, err := writer.Write([]parquetRow{row}); err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&expected, "{\"id\":%d,\"code\":%q,\"tags\":%s}\n", i, row.Code, []string{`[]`, `["a"]`, `["a","b"]`}[i%3])
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return data.String(), expected.String()
}

func checkImport(t *testing.T, directory string, expectedStatus int, expectedMessage string, args ...string) {
	t.Helper()
	result := clitest.Run(t, directory, "", append([]string{"import"}, args...)...)
	if result.Status != expectedStatus || !strings.Contains(result.Stderr, expectedMessage) {
		t.Fatalf("%v: status %d, expected %d and %q:\n%s", args, result.Status, expectedStatus, expectedMessage, result.Stderr)
	}
}

func TestParquetRowGroupsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	file, expected := writeParquet(t, 5000, -1)
	clitest.Write(t, directory, "in.parquet", file)
	clitest.Write(t, directory, "in.parquet.gz", clitest.Gzip(file))
	checkImport(t, directory, 0, "5000 written", "in.parquet", "--to", "out.jsonl")
	for source, actual := range map[string]string{
		"one pass": clitest.Read(t, directory, "out.jsonl"),
		"gzip":     clitest.Run(t, directory, "", "import", "in.parquet.gz", "--to", "-").Stdout,
		"stdin":    clitest.Run(t, directory, file, "import", "-", "--to", "-").Stdout,
	} {
		if actual != expected {
			t.Errorf("%s gave other rows: %.200s", source, actual)
		}
	}
}

func TestParquetRerunLoadsOnlyTheCorrectedRow(t *testing.T) {
	t.Parallel()
	directory, args := t.TempDir(), []string{"in.parquet", "--to", "out.db", "--type", "code=integer", "--rejects", "rejects.jsonl"}
	file, _ := writeParquet(t, 5000, 4000)
	clitest.Write(t, directory, "in.parquet", file)
	checkImport(t, directory, 3, "4999 written", args...)
	if rejects := clitest.Read(t, directory, "rejects.jsonl"); !strings.Contains(rejects, `"line":4001`) || !strings.Contains(rejects, `"4000\tx\t[\"a\"]"`) {
		t.Errorf("the reject lacks its row number or text: %s", rejects)
	}
	for _, step := range []struct{ rowCount, writtenCount int }{{5000, 1}, {5010, 10}} {
		file, _ = writeParquet(t, step.rowCount, -1)
		clitest.Write(t, directory, "in.parquet", file)
		checkImport(t, directory, 0, fmt.Sprintf(" %d written", step.writtenCount), args...)
	}
}

func TestCorruptParquetLoadsNothing(t *testing.T) {
	t.Parallel()
	file, _ := writeParquet(t, 2000, -1)
	garbage := strings.Repeat("\xff", 40)
	for expected, corrupt := range map[string]string{
		"in.parquet: its Parquet footer is missing":              file[:len(file)/2],
		"in.parquet: its Parquet footer is corrupt":              file[:len(file)-200] + garbage + file[len(file)-8:],
		"in.parquet: row group 1 of the Parquet file is corrupt": file[:100] + garbage + file[140:],
	} {
		directory := t.TempDir()
		clitest.Write(t, directory, "in.parquet", corrupt)
		for _, destination := range []string{"out.jsonl", "out.db"} {
			checkImport(t, directory, 1, expected, "in.parquet", "--to", destination)
			if _, err := os.Stat(filepath.Join(directory, destination)); err == nil {
				t.Errorf("%s exists after %q", destination, expected)
			}
		}
	}
}
