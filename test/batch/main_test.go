package batch_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"datastash/event"
	"datastash/internal/testutil/clitest"
	"datastash/plugin"
	"datastash/plugin/role"
)

// A custom build registers its types like this.
func init() {
	type options struct {
		Times int `opt:"times" default:"2" doc:"How often."`
	}
	role.RegisterProcessor(plugin.Doc{Name: "repeat"}, func(_ *plugin.Env, o options) (role.Processor, error) {
		return func(_ *event.Batch, v event.Value) (event.Value, error) {
			return event.String(strings.Repeat(v.String(), o.Times)), nil
		}, nil
	})
}

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts(t) }

func TestManual(t *testing.T) { clitest.Manual(t, t.TempDir(), "batch.md") }

func copyOf(t *testing.T, folder string) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(folder)); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Each case holds a job, its flags, and the files that Batchout writes for it.
func TestCases(t *testing.T) {
	configs, _ := filepath.Glob("testdata/cases/*/config.yml")
	if len(configs) == 0 {
		t.Fatal("there are no cases")
	}
	for _, config := range configs {
		t.Run(filepath.Base(filepath.Dir(config)), func(t *testing.T) {
			dir := copyOf(t, filepath.Dir(config))
			run := clitest.Run(t, dir, "", strings.Fields("batch -c config.yml "+clitest.Read(t, dir, "args"))...)
			files, _ := os.ReadDir(filepath.Join(dir, "expected"))
			if run.Status != 0 && run.Status != 3 || len(files) == 0 {
				t.Fatalf("exit status %d, %d files expected: %s", run.Status, len(files), run.Stderr)
			}
			for _, f := range files {
				same(t, clitest.Read(t, dir, f.Name()), clitest.Read(t, dir, "expected/"+f.Name()))
			}
		})
	}
}

func TestExample(t *testing.T) {
	dir := copyOf(t, "../../examples/batch")
	clitest.Run(t, dir, "", strings.Fields("batch --import-from hhmm_to_minutes -c reports.yml -n 1")...)
	same(t, clitest.Read(t, dir, "minutes.jsonl"),
		`{"station":"Kew","minute":"570"}`+"\n"+`{"station":"Ayr","minute":"725"}`+"\n"+`{"station":"Rye","minute":null}`+"\n")
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// runJob runs a config, and returns out.csv with spaces between its lines, and standard error.
func runJob(t *testing.T, config, flags string, status int) (out, stderr string) {
	t.Helper()
	dir := t.TempDir()
	clitest.Write(t, dir, "job.yml", config)
	run := clitest.Run(t, dir, "", strings.Fields("batch -c job.yml -W 0 "+flags)...)
	if run.Status != status {
		t.Fatalf("exit status %d, want %d: %s", run.Status, status, run.Stderr)
	}
	return strings.TrimSpace(strings.ReplaceAll(clitest.Read(t, dir, "out.csv"), "\r\n", " ")), run.Stderr
}

// TestValues takes one value from one document. Each case is a column and its cell; ! is a reject.
func TestValues(t *testing.T) {
	for _, group := range []struct {
		extractor, document string
		cases               [][2]string
	}{
		{`type: jsonpath`, `{"a":[{"k":"x","n":1},{"k":"y","n":2.50},{"k":"z"}],"s":" Ab 12 ","no":"false","big":12345678901234567890,"t":1700000000,"f":"=1+1"}`, [][2]string{
			{`type: string, path: 'a[?(@.n > 1)].k'`, "y"},
			{`type: string, path: 'a[?(@.k == "y" && @.n)].n'`, "2.5"},
			{`type: string, path: 'a[?(!@.n)]'`, `"{""k"":""z""}"`},
			{`type: string, path: 'a[::-1].k'`, "z"},
			{`type: string, path: big`, "12345678901234567890"},
			{`type: integer, path: big`, "!"},
			{`type: boolean, path: 'no'`, "0"},
			{`type: boolean, path: missing`, ""},
			{`type: date, path: t, parser: unix, timezone: Asia/Tokyo`, "2023-11-15"},
			{`type: datetime, path: big, parser: unix`, "!"},
			{`type: string, path: f`, "'=1+1"},
			{`type: string, path: s, processors: [{type: trim}, {type: case, to: upper}]`, "AB 12"},
			{`type: integer, path: s, processors: [{type: regex, pattern: '(\d+)', group: 1}]`, "12"},
			{`type: string, path: s, processors: [{type: regex, pattern: '(?P<d>\d)', replacement: '<\g<d>>'}]`, " Ab <1><2> "},
			{`type: string, path: 'a[0].k', processors: [{type: hash, method: md5}]`, "9dd4e461268c8034f5c8564e155c67a6"},
			{`type: string, path: 'a[0].k', processors: [{type: repeat, times: 3}]`, "xxx"},
		}},
		{`type: xpath, namespaces: {d: 'urn:d'}`, `<?xml version="1.0" encoding="UTF-8"?><r xmlns="urn:d" xmlns:p="urn:p"><a>1<b>2</b></a><p:a p:k="v">3</p:a></r>`, [][2]string{
			{`type: string, path: 'd:a'`, "12"},
			{`type: string, path: 'a'`, ""},
			{`type: string, path: 'p:a/@p:k'`, "v"},
			{`type: string, path: 'q:a'`, "!"},
			{`type: string, path: 'count(//d:*)'`, "3.0"},
			{`type: string, path: 'concat(7 div 3, " ", 0.1 + 0.2)'`, "2.333333333333333 0.3"},
			{`type: string, path: 'a['`, "!"},
		}},
		{`type: regex, group: 1`, "id=1234 é\r\n", [][2]string{
			{`type: string, path: '(\d{3})'`, "123"},
			{`type: string, path: '(\d{{2}})(?= )'`, "34"},
			{`type: string, path: '(\w)$'`, "é"},
		}},
		{`type: csv`, "\uFEFFPrices\r\n\r\nSKU;unit price\r\n\r\n\"a;\"\"b\";2\r\nc;\r\n", [][2]string{
			{`type: string, path: '[0].sku'`, `"a;""b"`},
			{`type: float, path: '[0]."unit price"'`, "2.0"},
			{`type: float, path: '[1].unit_price'`, ""},
			{`type: float, path: '[1].cost'`, "!"},
		}},
	} {
		document, _ := json.Marshal(group.document)
		for _, c := range group.cases {
			t.Run(c[0], func(t *testing.T) {
				status, want := 0, c[1]
				if want == "!" {
					status, want = 3, ""
				}
				out, _ := runJob(t, fmt.Sprintf(`
extractors: {e: {%s}}
inputs: {order: {type: const, data: [%s]}}
columns: {group: {%s}}
maps: {order: [group]}
selectors: {s: {type: sql, columns: [v, n], query: 'select max("group"), 0 from "order"'}}
outputs: {o: {type: csv, path: out.csv}}
tasks: {r: {type: reader, inputs: [order]}, w: {type: writer, selector: s, outputs: [o]}}
`, group.extractor, strings.ReplaceAll(string(document), "\uFEFF", `\uFEFF`), c[0]), "-n 1", status)
				same(t, out, "v,n "+want+",0")
			})
		}
	}
}

func TestRowsKeepTheirOrder(t *testing.T) {
	dir := t.TempDir()
	var want strings.Builder
	for file := range 6 {
		var text strings.Builder
		for i := range 1500 * (file % 3) {
			fmt.Fprintf(&text, `{"v":"%d-%d"}`+"\n", file, i)
		}
		clitest.Write(t, dir, fmt.Sprintf("%d.jsonl", 5-file), text.String())
		want.WriteString(text.String())
	}
	clitest.Write(t, dir, "job.yml", `
extractors: {e: {type: jsonpath}}
inputs: {in: {type: file, path: '{n}.jsonl', chunk_endswith: "\n"}}
columns: {v: {type: string, path: v}}
maps: {in: [v]}
selectors:
  files: {type: sql, columns: [n], query: 'values (5), (4), (3), (2), (1), (0)'}
  s: {type: sql, columns: [v], query: 'select v from "in"'}
outputs: {o: {type: jsonl, path: out.json}}
tasks: {r: {type: reader, inputs: [in], selector: files, threads: 4}, w: {type: writer, selector: s, outputs: [o]}}
`)
	run := clitest.Run(t, dir, "", "batch", "-c", "job.yml", "-n", "2", "-W", "0")
	if clitest.Read(t, dir, "out.json") != strings.Repeat(want.String(), 2) {
		t.Error("the rows differ:", run.Stderr)
	}
}
