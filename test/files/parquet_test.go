package files_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"datastash/internal/testutil/clitest"
)

// readParquet returns each column as name:type, and each row as its values joined by commas.
func readParquet(t *testing.T, directory, name string) (columns string, rows []string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(directory, name))
	if err != nil {
		t.Fatal(err)
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range file.Schema().Fields() {
		columns += fmt.Sprintf("%s:%s ", field.Name(), field.Type())
	}
	reader, buffer := parquet.NewReader(file), make([]parquet.Row, 512)
	for {
		count, err := reader.ReadRows(buffer)
		for _, row := range buffer[:count] {
			cells := make([]string, len(row))
			for i, value := range row {
				cells[i] = value.String()
			}
			rows = append(rows, strings.Join(cells, ","))
		}
		if errors.Is(err, io.EOF) {
			return strings.TrimSpace(columns), rows
		} else if err != nil {
			t.Fatal(err)
		}
	}
}

func assertParquetRows(t *testing.T, directory, name string, expected ...string) {
	t.Helper()
	if _, rows := readParquet(t, directory, name); !slices.Equal(rows, expected) {
		t.Errorf("%s has the rows %q, expected %q", name, rows, expected)
	}
}

func assertParquetFileCount(t *testing.T, directory string, expected int) {
	t.Helper()
	if paths, _ := filepath.Glob(filepath.Join(directory, "*.parquet")); len(paths) != expected {
		t.Fatalf("the files are %q, expected %d", paths, expected)
	}
}

// runPipeline runs config to its end, and returns standard error.
func runPipeline(t *testing.T, directory, stdin, config string, expectedStatus int, flags ...string) string {
	t.Helper()
	result := clitest.Run(t, directory, stdin, append(flags, "--once", "-e", config)...)
	if result.Status != expectedStatus {
		t.Fatalf("exit status %d, expected %d:\n%s", result.Status, expectedStatus, result.Stderr)
	}
	return result.Stderr
}

func formatStdinConfig(options string) string {
	return `input { stdin { codec => json_lines } } output { parquet { path => "out.parquet" ` + options + ` } }`
}

func formatFileConfig(inputOptions, outputOptions string) string {
	return `input { file { path => "in.jsonl" codec => json ` + inputOptions + ` } }
		output { parquet { path => "out.parquet" fields => ["id"] ` + outputOptions + ` } }`
}

func TestParquetInfersTypesFromAllRows(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	first := `{"id":1,"code":7,"price":2,"zip":"007","day":"1970-01-03","geo":{"lat":1.5},"old":"0001-01-01T00:00:00.123456789"}` + "\n"
	last := `{"id":9007199254740993,"code":"x","price":2.5,"tags":["a",1]}` + "\n"
	config := formatStdinConfig(`fields => ["id", "code", "price", "zip", "day", "[geo][lat]", "tags", "old"]`)
	runPipeline(t, directory, strings.Repeat(first, 20_000)+last, config, 0)
	columns, rows := readParquet(t, directory, "out.parquet")
	if expected := "id:INT64 code:STRING price:DOUBLE zip:STRING day:DATE geo_lat:DOUBLE tags:STRING old:STRING"; columns != expected {
		t.Errorf("the columns are %s, expected %s", columns, expected)
	}
	expected := []string{"1,7,2,007,2,1.5,<null>,0001-01-01T00:00:00.123456789", `9007199254740993,x,2.5,<null>,<null>,<null>,["a",1],<null>`}
	if len(rows) != 20_001 || !slices.Equal(slices.Compact(rows), expected) {
		t.Errorf("%d rows, starting with %q; expected %q", len(rows), rows[:min(len(rows), 2)], expected)
	}
}

func TestParquetWritesAllFieldsByDefault(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	runPipeline(t, directory, `{"a":1,"@metadata":{"key":1}}`+"\n"+`{"b":true}`+"\n", formatStdinConfig(""), 0)
	columns, rows := readParquet(t, directory, "out.parquet")
	for _, expected := range []string{"a:INT", "b:BOOLEAN", "@timestamp:TIMESTAMP(isAdjustedToUTC=true"} {
		if !strings.Contains(columns, expected) {
			t.Errorf("the columns %s lack %s", columns, expected)
		}
	}
	if len(rows) != 2 || strings.Contains(columns, "@metadata") {
		t.Errorf("the file has the columns %s and the rows %q", columns, rows)
	}
}

func TestParquetRejectsValuesThatDoNotFitDeclaredTypes(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	stdin := `{"price":"1.50","at":"1970-01-01T00:00:01"}` + "\n" + `{"price":1.005}` + "\n" + `{"price":"free"}` + "\n" + `{"at":"2024-01-01T00:00:00+02:00"}` + "\n"
	config := formatStdinConfig(`fields => ["price", "at"] types => { "price" => "decimal(10,2)" "at" => "timestamp" }`)
	runPipeline(t, directory, stdin, config, 3, "--rejects", "rejects.jsonl")
	assertParquetRows(t, directory, "out.parquet", "150,1000000")
	if rejects := clitest.Read(t, directory, "rejects.jsonl"); strings.Count(rejects, "\n") != 3 || !strings.Contains(rejects, "timestamptz") {
		t.Errorf("expected 3 rejects, got:\n%s", rejects)
	}
}

func TestParquetRerunAddsOnlyNewRows(t *testing.T) {
	t.Parallel()
	directory, config := t.TempDir(), formatFileConfig("", "")
	clitest.Write(t, directory, "in.jsonl", `{"id":1}`+"\n")
	runPipeline(t, directory, "", config, 0)
	runPipeline(t, directory, "", config, 0)
	assertParquetFileCount(t, directory, 1)
	clitest.Write(t, directory, "in.jsonl", `{"id":1}`+"\n"+`{"id":2}`+"\n")
	runPipeline(t, directory, "", config, 0)
	assertParquetRows(t, directory, "out.parquet", "1")
	assertParquetRows(t, directory, "out-2.parquet", "2")
}

func TestParquetRerunWithoutPositionNeedsWriteBehavior(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	runPipeline(t, directory, `{"id":1}`, formatStdinConfig(`fields => ["id"]`), 0)
	if stderr := runPipeline(t, directory, `{"id":1}`, formatStdinConfig(`fields => ["id"]`), 1); !strings.Contains(stderr, "write_behavior") {
		t.Errorf("the error names no fix:\n%s", stderr)
	}
	assertParquetFileCount(t, directory, 1)
	runPipeline(t, directory, `{"id":2}`, formatStdinConfig(`fields => ["id"] write_behavior => append`), 0)
	runPipeline(t, directory, `{"id":3}`, formatStdinConfig(`fields => ["id"] write_behavior => overwrite`), 0)
	assertParquetRows(t, directory, "out.parquet", "3")
	assertParquetRows(t, directory, "out-2.parquet", "2")

	clitest.Write(t, directory, "in.jsonl", `{"id":4}`+"\n")
	if stderr := runPipeline(t, directory, "", formatFileConfig("", "write_behavior => overwrite"), 1); !strings.Contains(stderr, "sincedb_path") {
		t.Errorf("the error names no fix:\n%s", stderr)
	}
	failing := formatStdinConfig(`fields => ["id"] types => { "id" => "integer" } write_behavior => overwrite`)
	runPipeline(t, directory, `{"id":5}`+"\n"+`{"id":"x"}`+"\n", failing, 1, "--on-error", "fail")
	assertParquetRows(t, directory, "out.parquet", "3")
}

func TestParquetRowsSurviveAKill(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	clitest.Write(t, directory, "in.jsonl", `{"id":1}`+"\n"+`{"id":2}`+"\n")
	config := formatFileConfig("", "") + ` input { stdin {} }`
	command := clitest.Command(directory, "--once", "-e", config)
	if _, err := command.StdinPipe(); err != nil { // an open stdin keeps the run from ending
		t.Fatal(err)
	}
	process := clitest.StartCommand(t, command)
	clitest.Await(t, "both rows in the journal", func() bool {
		return strings.Count(clitest.Read(t, directory, ".out.parquet.journal"), "\n") == 2
	})
	if stderr := runPipeline(t, directory, "", formatStdinConfig(""), 1); !strings.Contains(stderr, ".out.parquet.lock") {
		t.Errorf("a concurrent run was not refused:\n%s", stderr)
	}
	process.Stop(os.Kill)
	assertParquetFileCount(t, directory, 0)
	runPipeline(t, directory, "", config, 0)
	assertParquetFileCount(t, directory, 1)
	assertParquetRows(t, directory, "out.parquet", "1", "2")
}

func TestParquetCompletesAnInterruptedPublish(t *testing.T) {
	t.Parallel()
	directory, config := t.TempDir(), formatFileConfig("", "")
	clitest.Write(t, directory, "in.jsonl", `{"id":1}`+"\n")
	runPipeline(t, directory, "", config, 0)
	// This is the state after a crash between writing the file and emptying the journal.
	if err := os.Rename(filepath.Join(directory, "out.parquet"), filepath.Join(directory, ".out.parquet.ready")); err != nil {
		t.Fatal(err)
	}
	clitest.Write(t, directory, ".out.parquet.journal", `{"id":1}`+"\n")
	runPipeline(t, directory, "", config, 0)
	assertParquetFileCount(t, directory, 1)
	assertParquetRows(t, directory, "out.parquet", "1")
}

func TestParquetConfigErrors(t *testing.T) {
	t.Parallel()
	for config, expected := range map[string]string{
		formatFileConfig("", ""): "--once",
		formatStdinConfig(`fields => ["id"] types => { "di" => "integer" }`): "the columns are id",
		formatStdinConfig(`types => { "id" => "huge" }`):                     "is not a type",
		formatStdinConfig(`fields => ["a_b", "[a][b]"]`):                     "two fields",
		`input { stdin {} } output { parquet { path => "%{id}.parquet" } }`:  "cannot depend on the event",
	} {
		if result := clitest.Run(t, t.TempDir(), "", "-t", "-e", config); result.Status == 0 || !strings.Contains(result.Stderr, expected) {
			t.Errorf("%s: expected an error with %q, got status %d:\n%s", config, expected, result.Status, result.Stderr)
		}
	}
}
