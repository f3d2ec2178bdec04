package hub_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pages "datastash/internal/server/hub"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

// get makes a request that must succeed, and decodes the reply.
func get[T any](h *hub, request, body string) (reply T) {
	h.t.Helper()
	if a := h.do(request, body); a.status != 200 || json.Unmarshal([]byte(a.body), &reply) != nil {
		h.t.Fatalf("%s: %d %s", request, a.status, a.body)
	}
	return reply
}

// upload returns the path under which the page's API knows a file.
func (h *hub) upload(name, text string) string {
	h.t.Helper()
	return "/api/uploads/" + get[pages.Upload](h, "POST /api/uploads?name="+url.QueryEscape(name), text).ID
}

// preview is what the page is sent, less the kinds.
type preview struct {
	pages.Preview
	Columns []struct{ Name, Detected string }
}

func (h *hub) finish(job pages.Job) pages.Job {
	h.t.Helper()
	clitest.Await(h.t, "the job's end", func() bool {
		job = get[pages.Job](h, "GET /api/jobs/"+job.ID, "")
		return job.State.Ended()
	})
	return job
}

func (h *hub) load(upload, choices string) pages.Job {
	h.t.Helper()
	return h.finish(get[pages.Job](h, "POST "+upload+"/import", choices))
}

func outcome(j pages.Job) string {
	return fmt.Sprintf("%s%s: %d written, %d set aside", j.State, j.Error, j.Written, j.SetAside)
}

// The preview, the import and the command that the page offers must agree.
func TestPreviewImportAndCommandAgree(t *testing.T) {
	t.Parallel()
	shell := clitest.RequireExecutable(t, "sh")
	for name, c := range map[string]struct{ text, choices, rows, problems string }{
		"it's $HOME.csv": {
			"\"a,b\";When;n;$(x)\n1;31/01/2024;1,5;p\n;01/02/2024;2;q\n\n2;\"two\nlines\";3;r\n1;02/02/2024;4,25;s\n3;03/02/2024\n4;04/02/2024;5;t\n",
			`{"table":"t","reading":{"delimiter":";","decimal":",","date_format":"dd/MM/yyyy","header":true,"skip":0},"columns":[
				{"field":"a,b","key":true,"name":"it's id"},{"field":"When","type":"date"},{"field":"$(x)","skip":true,"type":"integer"}]}`,
			"1|2024-02-02|4.25\n4|2024-02-04|5.0", "[3 5 8]",
		},
		"-latin.csv.gz": {clitest.Gzip("id,name\n1,Caf\xe9\n"), `{"table":"t","reading":{"encoding":"windows-1252"}}`, "1|Café", "[]"},
		"lines.jsonl":   {"{\"id\":1,\"z\":\"007\"}\n{\"id\":\n{\"z\":\"8\",\"id\":\"x\"}\n{\"id\":3}\n", `{"table":"t","columns":[{"field":"id","type":"integer"}]}`, "1|007\n3|", "[2 3]"},
		"repeats.csv":   {"id,ssn,SSN,v\n1,a1,b1,x\nv,ssn,ssn,id\ny,a2,b2,2\n", `{"table":"t","columns":[{"field":"ssn","skip":true},{"field":"SSN_2","name":"z"}]}`, "1|x\n2|y", "[]"},
		"transforms.csv": {
			"id,Mail,a=b,day,Tag\n1, A@x.org ,unknown,01/02/2024, UP\n2,,7,03/04/2024,b\n",
			`{"table":"t","mode":"replace","trim":true,"nulls":["unknown"],"columns":[{"field":"Mail","skip":true},{"field":"a=b","name":"c=d"},
				{"field":"day","date_format":"MM/dd/yyyy"},{"field":"Tag","lowercase":true}]}`,
			"1||2024-01-02|up\n2|7|2024-03-04|b", "[]",
		},
		"array.json": {"[\n{\"id\":1},\n{\"id\":2,\n\"v\":[1]}\n]", `{"table":"t"}`, "1|\n2|[1]", "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			h := serve(t)
			upload := h.upload(name, c.text)
			p := get[preview](h, "POST "+upload+"/preview", c.choices)
			lines := []int64{}
			for _, row := range p.Problems {
				lines = append(lines, row.Line)
			}
			equal(t, fmt.Sprint(lines)+p.Obstacle, c.problems)
			equal(t, int64(len(p.Rows)), p.Ready+p.SetAside)

			job := h.load(upload, c.choices)
			equal(t, outcome(job), fmt.Sprintf("done: %d written, %d set aside", p.Ready, p.SetAside))
			equal(t, job.Command, p.Command)
			equal(t, h.query("SELECT * FROM t"), c.rows)
			definition := h.query("SELECT sql FROM sqlite_schema WHERE name = 't'")

			h.query("DROP TABLE t")
			clitest.Write(t, h.dir, name, c.text)
			cmd := exec.Command(shell, "-c", p.Command)
			cmd.Dir, cmd.Env = h.dir, clitest.Command(h.dir).Env
			if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), fmt.Sprintf("%d written", p.Ready)) {
				t.Fatalf("%s:\n%s", p.Command, out)
			}
			equal(t, h.query("SELECT * FROM t"), c.rows)
			equal(t, h.query("SELECT sql FROM sqlite_schema WHERE name = 't'"), definition)
		})
	}
}

func TestImportsIntoServers(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *servers.Server{"postgres": servers.Postgres, "mariadb": servers.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := start(t)
			h := serve(t, "--db", db.URL)
			job := h.load(h.upload("Stock List.csv", "id,name\n1,Oak\n2,Ash\n3\n"), "{}")
			equal(t, outcome(job), "done: 2 written, 1 set aside")
			equal(t, strings.TrimSpace(db.Query(t, "SELECT name FROM stock_list ORDER BY id")), "Oak\nAsh")
			h.want(200, `["2","Ash"]`, "GET /api/jobs/"+job.ID+"/rows", "")
			h.want(200, `{"file":"Stock List.csv","line":4,`, "GET /api/jobs/"+job.ID+"/rejects", "")
			if shown := h.do("GET /api/jobs", "").body + h.do("GET /api/hub", "").body + h.Stderr.String(); strings.Contains(shown, servers.Password) {
				t.Error(shown)
			}
		})
	}
}

func TestAFileIsLoadedOnce(t *testing.T) {
	t.Parallel()
	h := serve(t)
	const text = "id,name\n1,Oak\n"
	equal(t, outcome(h.load(h.upload("t.csv", text), "{}")), "done: 1 written, 0 set aside")
	again := h.upload("t.csv", text)
	h.want(200, `"already_loaded":1`, "POST "+again+"/preview", "{}")
	equal(t, outcome(h.load(again, "{}")), "done: 0 written, 0 set aside")
	equal(t, outcome(h.load(again, `{"again":true}`)), "done: 1 written, 0 set aside")
	equal(t, h.query("SELECT count(*) FROM t"), "2")
}

func TestWhatCannotBeImported(t *testing.T) {
	t.Parallel()
	h := serve(t, "--max-upload", "1KB")
	upload := h.upload("../../t.csv", "id\n1\n")
	for choices, reason := range map[string]string{
		`{"table":"_datastash_progress"}`:            "reserved",
		`{"table":"other.t"}`:                        "dot",
		`{"columns":[{"field":"id","skip":true}]}`:   "every column is skipped",
		`{"columns":[{"field":"id","type":"blob"}]}`: "not a type",
	} {
		h.want(200, reason, "POST "+upload+"/preview", choices)
		h.want(400, reason, "POST "+upload+"/import", choices)
	}
	h.want(400, "no column", "POST "+upload+"/import", `{"columns":[{"field":"gone","key":true}]}`)
	h.want(400, "unknown field", "POST "+upload+"/import", `{"to":"other.db"}`)
	h.want(400, "klingon", "POST "+upload+"/preview", `{"reading":{"encoding":"klingon"}}`)
	h.want(200, "holds no table", "POST "+h.upload("empty.csv", "")+"/preview", "{}")
	h.want(400, `"scan.pdf: it is a PDF`, "POST "+h.upload("scan.pdf", "%PDF-1.7")+"/preview", "{}")
	h.want(413, "limit of 1024 bytes", "POST /api/uploads", strings.Repeat("x\n", 513))
	h.want(413, "limit of 1024 bytes", "POST /api/uploads", clitest.Gzip(strings.Repeat("x\n", 513)))
	h.want(404, "no longer", "POST /api/uploads/..%2F/preview", "{}")
	h.want(404, "no such job", "GET /api/jobs/nothing", "")
	equal(t, h.do("GET /api/jobs", "").body, "[]\n")
}

func TestOldUploadsAreDeleted(t *testing.T) {
	t.Parallel()
	h := serve(t, "--max-upload", "1KB", "--uploads", "files")
	old := h.upload("old.csv", "a\n")
	if err := os.Chtimes(filepath.Join(h.dir, "files", filepath.Base(old)), time.Time{}, time.Now().Add(-25*time.Hour)); err != nil {
		t.Fatal(err)
	}
	clitest.Write(t, h.dir, "files/mine.txt", "kept")
	h.upload("new.csv", "a\n")
	h.want(404, "no longer", "POST "+old+"/preview", "{}")
	for range 20 {
		h.upload("big.csv", strings.Repeat("a\n", 512))
	}
	if left, _ := os.ReadDir(filepath.Join(h.dir, "files")); len(left) > 12 {
		t.Errorf("%d uploads are kept", len(left))
	}
	equal(t, clitest.Read(t, h.dir, "files/mine.txt"), "kept")
}

func TestWorkbook(t *testing.T) {
	t.Parallel()
	h := serve(t)
	upload := h.upload("report.xlsx", clitest.Read(t, "../xlsx/testdata", "openpyxl.xlsx"))
	const choices = `{"columns":[{"field":"Sales Q1","type":"decimal"}]}`
	p := get[preview](h, "POST "+upload+"/preview", choices)
	equal(t, fmt.Sprintln(p.Format, p.Ready, p.Problems[0].Line, p.Problems[0].Field), "xlsx 5 11 Sales Q1\n")
	equal(t, outcome(h.load(upload, choices)), "done: 5 written, 1 set aside")
	equal(t, h.query("SELECT region, sales_q1 FROM report LIMIT 1"), "North|73.6")
	h.want(400, "Types", "POST "+upload+"/preview", `{"reading":{"sheet":"Other"}}`)
}
