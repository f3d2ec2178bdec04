package hub_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/parquet-go/parquet-go"

	"datastash/internal/testutil/clitest"
)

// tableResult is what a command makes of a file with the columns name and city.
type tableResult struct {
	// rows holds "name|city" for each row.
	rows          []string
	rejectedLines []int64
}

const batchJob = `
extractors: {csv: {type: csv}}
inputs: {t: {type: file, path: %s}}
indexes: {i: {type: for_list, path: $}}
columns: {name: {type: string, path: '[{i}].name'}, city: {type: string, path: '[{i}].city'}}
maps: {t: [{i: [name, city]}]}
selectors: {all: {type: sql, columns: [name, city], query: 'select name, city from t'}}
outputs: {out: {type: jsonl, path: /dev/stdout}}
tasks: {read: {type: reader, inputs: [t]}, write: {type: writer, selector: all, outputs: [out]}}
`

func encodeUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

type person struct {
	Name string `parquet:"name"`
	City string `parquet:"city,optional"`
}

func encodeParquet(t *testing.T, rows []person) string {
	var file strings.Builder
	if err := parquet.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// One file gives the same rows and rejects through import, the table codec, batch, the preview and validate.
func TestAllCommandsReadTablesAlike(t *testing.T) {
	t.Parallel()
	h := serve(t)
	for name, fixture := range map[string]struct {
		text     string
		expected tableResult
	}{
		"split_quote.csv": {
			"name,city,amount\nAnn,Rome,10\nBob,Oslo,20\nCy\"Doe, Paris\",30\nDan,Bern,40\nname,city,amount\nEve,Lima,50\nTotal,,120\n",
			tableResult{[]string{"Ann|Rome", "Bob|Oslo", "Dan|Bern", "Eve|Lima"}, []int64{4}},
		},
		"title.csv": {
			"Visits, week 3;;\r\n\r\nname;city;amount\r\n\"Ann; Jr\";\"Rome\nEUR\";1,5\r\nBob;;2\r\nCy;Bern\r\nDan;Oslo;4;5\r\nEve;Lima;6",
			tableResult{[]string{"Ann; Jr|Rome\nEUR", "Bob|", "Eve|Lima"}, []int64{7, 8}},
		},
		"reordered.csv": {
			"name,city,amount\nAnn,Rome,10\nBob,Oslo,20\ncity,amount,name\nBern,30,Cy\n",
			tableResult{[]string{"Ann|Rome", "Bob|Oslo", "Cy|Bern"}, nil},
		},
		"not_totals.csv": {
			"name,city,amount\nAnn,Rome,10\nBob,Oslo,20\nTotal,Paris,99\n",
			tableResult{[]string{"Ann|Rome", "Bob|Oslo", "Total|Paris"}, nil},
		},
		"utf16.tsv": {
			encodeUTF16("name\tcity\tamount\nZoë\tKöln\t1\nBob\tOslo\t2\t3\nCy\tBern\t3\nDan\t\"Lima\"\t4\n"),
			tableResult{[]string{"Zoë|Köln", "Cy|Bern", "Dan|Lima"}, []int64{3}},
		},
		"compressed.csv.gz": {
			clitest.Gzip("sep=|\nname|city|amount\nAnn|Rome|1\nBob|Oslo|2\n"),
			tableResult{[]string{"Ann|Rome", "Bob|Oslo"}, nil},
		},
		"lines.jsonl": {
			"{\"name\":\"Ann\",\"city\":\"Rome\"}\n\n{\"name\":\n[1]\n{\"city\":\"Oslo\",\"name\":\"Bob\"}\n",
			tableResult{[]string{"Ann|Rome", "Bob|Oslo"}, []int64{3, 4}},
		},
		"wrapped.json": {
			"{\"count\":3,\n\"data\":{\"people\":[\n{\"name\":\"Ann\",\"city\":\"Rome\"},\n{\"name\":Cy},\n{\"name\":\"Bob\"}]}}",
			tableResult{[]string{"Ann|Rome", "Bob|"}, []int64{4}},
		},
		"people.xml": {
			"<?xml version=\"1.0\"?>\n<people>\n<person name=\"Ann\">\n<city>Rome</city></person>\n<person name=Cy/>\n<person name=\"Bob\"><city/></person>\n</people>",
			tableResult{[]string{"Ann|Rome", "Bob|"}, []int64{5}},
		},
		"aligned.txt": {
			"name     city      amount\nAnn Lee  Rome          10\nBob                    20\nCy       New York      30\n",
			tableResult{[]string{"Ann Lee|Rome", "Bob|", "Cy|New York"}, nil},
		},
		"people.parquet": {
			encodeParquet(t, []person{{"Ann", "Rome\tEUR"}, {"\xff", "Bern"}, {"Bob", ""}}),
			tableResult{[]string{"Ann|Rome\tEUR", "Bob|"}, []int64{2}},
		},
		"array.json": {
			"[{\"name\":\"Ann\",\"city\":\"Rome\"},\n7,\n{\"name\":\"Bob\"}]",
			tableResult{[]string{"Ann|Rome", "Bob|"}, []int64{2}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			directory := t.TempDir()
			clitest.Write(t, directory, name, fixture.text)
			config := fmt.Sprintf(`input { file { path => %q sincedb_path => "/dev/null" codec => table } } output { stdout { codec => json_lines } }`, name)
			results := map[string]tableResult{
				"import":  runTableCommand(t, directory, "import", name, "--to", "-"),
				"codec":   runTableCommand(t, directory, "--once", "-e", config),
				"preview": previewTable(h, name, fixture.text),
			}
			if !slices.Contains([]string{".json", ".jsonl", ".xml", ".parquet"}, filepath.Ext(name)) {
				clitest.Write(t, directory, "job.yml", fmt.Sprintf(batchJob, name))
				results["batch"] = runTableCommand(t, directory, "batch", "-c", "job.yml", "-n", "1")
			}
			for command, actual := range results {
				if !slices.Equal(actual.rows, fixture.expected.rows) || !slices.Equal(actual.rejectedLines, fixture.expected.rejectedLines) {
					t.Errorf("%s gave %+v, expected %+v", command, actual, fixture.expected)
				}
			}
			rowCount, errorLines := validateTable(t, directory, name)
			if expected := fixture.expected; rowCount != len(expected.rows)+len(expected.rejectedLines) || !slices.Equal(errorLines, expected.rejectedLines) {
				t.Errorf("validate gave %d rows and errors on %v, expected %+v", rowCount, errorLines, expected)
			}
		})
	}
}

func runTableCommand(t *testing.T, directory string, args ...string) (result tableResult) {
	rejectsPath := filepath.Join(t.TempDir(), "rejects.jsonl")
	run := clitest.Run(t, directory, "", append(args, "--rejects", rejectsPath)...)
	for line := range strings.Lines(run.Stdout) {
		var row struct{ Name, City string }
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		result.rows = append(result.rows, row.Name+"|"+row.City)
	}
	rejects, _ := os.ReadFile(rejectsPath) // there is none without rejects
	for line := range strings.Lines(string(rejects)) {
		var reject struct{ Line int64 }
		if err := json.Unmarshal([]byte(line), &reject); err != nil {
			t.Fatal(err)
		}
		result.rejectedLines = append(result.rejectedLines, reject.Line)
	}
	if expected := 3 * min(len(result.rejectedLines), 1); run.Status != expected {
		t.Errorf("%v ended with status %d, expected %d: %s", args, run.Status, expected, run.Stderr)
	}
	return result
}

func previewTable(h *hub, name, text string) (result tableResult) {
	for _, row := range get[preview](h, "POST "+h.upload(name, text)+"/preview", "{}").Rows {
		if row.Reason != "" {
			result.rejectedLines = append(result.rejectedLines, row.Line)
		} else if city := row.Cells[1]; city != nil {
			result.rows = append(result.rows, *row.Cells[0]+"|"+*city)
		} else {
			result.rows = append(result.rows, *row.Cells[0]+"|")
		}
	}
	return result
}

func validateTable(t *testing.T, directory, name string) (rowCount int, errorLines []int64) {
	var report struct {
		Rows     int
		Problems []struct {
			Line     int64
			Severity string
		}
	}
	if err := json.Unmarshal([]byte(clitest.Run(t, directory, "", "validate", "--json", name).Stdout), &report); err != nil {
		t.Fatal(err)
	}
	for _, problem := range report.Problems {
		if problem.Severity == "error" {
			errorLines = append(errorLines, problem.Line)
		}
	}
	return report.Rows, slices.Compact(errorLines)
}
