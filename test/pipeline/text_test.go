package pipeline_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"datastash/internal/testutil/clitest"
)

const tableToJSON = `filter { csv { autodetect_column_names => true remove_field => [message, host, path, "@timestamp", "@version"] } }
	output { stdout { codec => json_lines } }`

// Random cells come out as they went in, however the file is saved and read.
func TestCellsSurvive(t *testing.T) {
	clitest.SkipIfShort(t, "starts a process for each random case")
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 6))
	pieces := []string{"a", "b c", ",", `"`, "\n", "é", "語", "\\", "007", strings.Repeat("long ", 30)}
	rows := [][]string{{"n", "x", "y"}}
	for i := range 20_000 {
		row := []string{fmt.Sprint(i), "x", "y"}
		for range random.IntN(6) {
			row[1+random.IntN(2)] += pieces[random.IntN(len(pieces))]
		}
		rows = append(rows, row)
	}
	var text strings.Builder
	if err := csv.NewWriter(&text).WriteAll(rows); err != nil {
		t.Fatal(err)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text.String())
	for name, saved := range map[string]string{"plain": text.String(), "marked": "\uFEFF" + text.String(), "utf16": wide, "unended": strings.TrimSuffix(text.String(), "\n")} {
		for _, workers := range []string{"1", "7"} {
			dir := t.TempDir()
			clitest.Write(t, dir, "in.csv", saved)
			input, stdin := `file { path => "in.csv" }`, ""
			if workers == "7" {
				input, stdin = "stdin {}", saved
			}
			r := clitest.Run(t, dir, stdin, "--once", "-w", workers, "-e", "input { "+input+" } "+tableToJSON)
			got := strings.Split(strings.TrimSpace(r.Stdout), "\n")
			if r.Status != 0 || len(got) != len(rows)-1 {
				t.Fatalf("%s, %s: status %d, %d rows: %s", name, input, r.Status, len(got), r.Stderr)
			}
			for i, line := range got {
				var row struct{ N, X, Y string }
				if err := json.Unmarshal([]byte(line), &row); err != nil || [3]string{row.N, row.X, row.Y} != [3]string(rows[i+1]) {
					t.Fatalf("%s, %s: got %s, want %q", name, input, line, rows[i+1])
				}
			}
		}
	}
}

func TestInvalidTextIsSetAsideAndReplayed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := clitest.Run(t, dir, "id,name\n1,Ren\xe9\n2,Bo\n", "--rejects", "r.jsonl", "-e", "input { stdin {} } "+tableToJSON)
	if r.Status != 3 || r.Stdout != `{"id":"2","name":"Bo"}`+"\n" || !strings.Contains(r.Stderr, `charset => "Windows-1252"`) {
		t.Fatalf("%+v", r)
	}
	r = clitest.Run(t, dir, "", "--once", "-e", `input { dead_letter_queue { path => "r.jsonl" codec => plain { charset => "Windows-1252" } } } `+tableToJSON)
	if r.Status != 0 || r.Stdout != `{"id":"1","name":"René"}`+"\n" {
		t.Fatalf("%+v", r)
	}
}

func TestRecordBeyondTheLimit(t *testing.T) {
	clitest.SkipIfShort(t, "processes a large input")
	t.Parallel()
	r := clitest.Run(t, t.TempDir(), "short\n"+strings.Repeat("x", 65<<20), "-e", "output { null {} }")
	if r.Status != 1 || !strings.Contains(r.Stderr, "stdin:2: the record is longer than 64 MB") {
		t.Fatalf("%+v", r)
	}
}
