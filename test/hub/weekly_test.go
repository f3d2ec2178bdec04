package hub_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	pages "datastash/internal/server/hub"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

// zipFiles takes names and contents in turn.
func zipFiles(t *testing.T, files ...string) string {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for i := 0; i < len(files); i += 2 {
		member, err := writer.Create(files[i])
		if err != nil {
			t.Fatal(err)
		}
		io.WriteString(member, files[i+1])
	}
	writer.Close()
	return archive.String()
}

func (h *hub) getPreview(upload, choices string) preview {
	h.t.Helper()
	return get[preview](h, "POST "+upload+"/preview", choices)
}

func formatForecast(p preview) string {
	return fmt.Sprintf("%s%d ready, %d replaced, %d loaded, %d set aside", p.Obstacle, p.Ready, p.Replaced, p.AlreadyLoaded, p.SetAside)
}

func TestHiddenColumnStaysHidden(t *testing.T) {
	t.Parallel()
	h := serve(t)
	listColumns := func() string { return h.query("SELECT group_concat(name) FROM pragma_table_info('t')") }
	stale := h.upload("t.csv", "id,SSN\n9,z\n")
	staleChoices, _ := json.Marshal(h.getPreview(stale, "{}").Choices)
	h.load(h.upload("t.csv", "id,SSN\n1,a\n"), `{"columns":[{"field":"SSN","skip":true}]}`)
	h.load(stale, string(staleChoices))
	for _, week := range []struct{ name, text, choices string }{
		{"t.csv", "id,ssn\n2,b\n", "{}"},
		{"T (1).csv", "id\n3\n", "{}"},
		{"t.csv", "id,Social No\n4,d\n", "{}"},
		{"t.csv", "id,SSN,Social No\n5,e,e\n", `{"columns":[{"field":"SSN","name":"x"}]}`},
		{"u.csv", "id,SSN\n6,f\n", `{"table":"T","based_on":"u","columns":[{"field":"SSN","skip":false}]}`},
	} {
		equal(t, outcome(h.load(h.upload(week.name, week.text), week.choices)), "done: 1 written, 0 set aside")
		equal(t, listColumns(), "id")
	}
	h.load(h.upload("t.csv", "id,Social No\n7,g\n"), `{"columns":[{"field":"Social No","skip":false}]}`)
	equal(t, listColumns(), "id,social_no")

	h.load(h.upload("t.csv", "id,ssn\n8,h\n"), `{"based_on":"t","columns":[{"field":"ssn","skip":false}]}`) // remembered as SSN
	equal(t, listColumns(), "id,social_no,ssn")

	paths, _ := filepath.Glob(filepath.Join(h.dir, ".state", "datastash", "tables-*", "*.json"))
	equal(t, len(paths), 1)
	if err := os.WriteFile(paths[0], []byte(`{"version":2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	h.want(400, "version 2", "POST "+h.upload("t.csv", "id,SSN\n8,h\n")+"/import", "{}")
}

func TestRerunsFollowTheCommandsRules(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	h := serve(t, "--root", root)
	const text = "id,name,since\n1,Ann,2021-03-01\n2,,Bob,2022-07-15\n3,Cy,2020-01-20\n"
	upload := h.upload("t.csv", text)
	equal(t, outcome(h.load(upload, "{}")), "done: 2 written, 1 set aside")
	equal(t, formatForecast(h.getPreview(upload, `{"reading":{"repair":true}}`)), "1 ready, 0 replaced, 2 loaded, 0 set aside")
	equal(t, outcome(h.load(upload, `{"reading":{"repair":true}}`)), "done: 1 written, 0 set aside")
	equal(t, outcome(h.load(h.upload("t (1).csv", text+"4,Di,2023-11-05\n"), "{}")), "done: 1 written, 0 set aside")
	changed := h.getPreview(h.upload("t.csv", strings.Replace(text, "Ann", "Anne", 1)), "{}")
	if !strings.Contains(changed.Obstacle, "still shares rows") || strings.Contains(changed.Obstacle, "--") || len(changed.ObstacleFixes) != 3 {
		t.Errorf("a changed file gives %q with %v", changed.Obstacle, changed.ObstacleFixes)
	}
	equal(t, h.query("SELECT count(*) FROM t"), "4")

	path := filepath.Join(root, "log.csv")
	clitest.Write(t, root, "log.csv", "id,v\n1,a\n")
	clitest.Run(t, h.dir, "", "import", path, "--to", "hub.db")
	clitest.Write(t, root, "log.csv", "id,v\n1,a\n2,b\n")
	equal(t, outcome(h.load("/api/uploads/"+get[pages.Upload](h, "POST /api/fetches", fetch(path)).ID, "{}")), "done: 1 written, 0 set aside")
}

// serveWithDatabase starts a hub on the server that start gives, or on SQLite if start is nil.
func serveWithDatabase(t *testing.T, start func(testing.TB) *servers.Server) (h *hub, query func(sql string) string) {
	if start == nil {
		h = serve(t)
		return h, h.query
	}
	db := start(t)
	return serve(t, "--db", db.URL), func(sql string) string { return db.Query(t, sql) }
}

func TestForecastMatchesTheLoad(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *servers.Server{"sqlite": nil, "postgres": servers.Postgres, "mariadb": servers.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, query := serveWithDatabase(t, start)
			query("CREATE TABLE t (id int NOT NULL, day date NOT NULL, n int NOT NULL, PRIMARY KEY (id, day))")
			query("INSERT INTO t VALUES (1, '2027-01-31', 5), (2, '2027-01-31', 6)")
			const header, key = "id,day,n,extra\n", `"columns":[{"field":"id","key":true},{"field":"day","key":true}]`
			for _, c := range []struct{ text, choices, expected string }{
				{"1,31.01.2027,7,a\n3,31.01.2027,x,b\n4,31.01.2027,,c\n5,31.01.2027,1,d\n5,31.01.2027,2,e\n", "{" + key + "}", "3 ready, 2 replaced, 0 loaded, 2 set aside"},
				{"2,2027-01-31,8,f\n6,2027-01-31,9,g\n", `{"mode":"append"}`, "1 ready, 0 replaced, 0 loaded, 1 set aside"},
			} {
				upload := h.upload("t.csv", header+c.text)
				p := h.getPreview(upload, c.choices)
				equal(t, formatForecast(p), c.expected)
				job := h.load(upload, c.choices)
				equal(t, outcome(job), fmt.Sprintf("done: %d written, %d set aside", p.Ready, p.SetAside))
				for _, row := range get[pages.Problems](h, "GET /api/jobs/"+job.ID+"/problems", "").Rows {
					if strings.Contains(row.Reason, "constraint") || strings.Contains(row.Reason, "Error") || row.Line > 2 && row.Field != "n" {
						t.Errorf("line %d has the reason %q in the column %q", row.Line, row.Reason, row.Field)
					}
				}
			}
			equal(t, h.getPreview(h.upload("t.csv", header+"9,2027-01-31,1,z\n"), `{"mode":"replace"}`).Deleted, 4)
			equal(t, formatForecast(h.getPreview(h.upload("t.csv", "id,day\n8,2027-01-31\n"), `{"mode":"append"}`)), "0 ready, 0 replaced, 0 loaded, 1 set aside")
		})
	}
}

func TestEditedRejectsLoadAlone(t *testing.T) {
	t.Parallel()
	h := serve(t)
	const asInteger = `"columns":[{"field":"n","type":"integer"}]`
	for _, c := range []struct{ name, text, choices, edit, corrected string }{
		{"latin.csv", "id;n\r\n\xe9;1\r\nb;x\r\nc;3\r\n", `{"reading":{"encoding":"windows-1252"},` + asInteger + `}`, `"cells":["b;\"","2"]`, "id;n\r\n\xe9;1\r\n\"b;\"\"\";2\r\nc;3\r\n"},
		{"full.csv", "id,n\na,1\nb\nc,3", `{"mode":"replace"}`, `"cells":["b","2"]`, ""},
		{"lines.jsonl", "{\"n\":1}\n{\"n\":\n{\"n\":3}\n", "{}", `"text":"{\"n\":2}"`, "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n"},
		{"array.json", `[{"n":1},{"n":"x"},{"n":3}]`, "{" + asInteger + "}", `"text":"{\"n\":2}"`, `[{"n":1},{"n":2},{"n":3}]`},
		{"pretty.json", "[\n {\"n\":1},\n {\n  \"n\":\"x\"\n },\n {\"n\":3}\n]", "{" + asInteger + "}", `"text":"{\"n\":2}"`, ""},
		{"zipped.zip", zipFiles(t, "zipped.csv", "id,n\na,1\nb,x\nc,3\n"), "{" + asInteger + "}", `"cells":["b","2"]`, zipFiles(t, "zipped.csv", "id,n\na,1\nb,2\nc,3\n")},
	} {
		job, edits := h.load(h.upload(c.name, c.text), c.choices), `[{"index":0,`+c.edit+`}]`
		equal(t, c.name+outcome(job), c.name+"done: 2 written, 1 set aside")
		h.want(200, `[{"field":"","reason":""}]`, "POST /api/jobs/"+job.ID+"/check", edits)
		equal(t, c.name+outcome(h.finish(get[pages.Job](h, "POST /api/jobs/"+job.ID+"/fix", edits))), c.name+"done: 1 written, 0 set aside")
		h.want(400, "already", "POST /api/jobs/"+job.ID+"/fix", edits)
		if c.corrected != "" {
			equal(t, c.name+outcome(h.load(h.upload(c.name, c.corrected), "{}")), c.name+"done: 0 written, 0 set aside")
		}
		equal(t, h.query("SELECT n FROM "+job.Table+" ORDER BY n"), "1\n2\n3")
	}

	workbook := h.load(h.upload("report.xlsx", clitest.Read(t, "../xlsx/testdata", "openpyxl.xlsx")), `{"columns":[{"field":"Sales Q1","type":"decimal"}]}`)
	h.load(h.upload("report.csv", "Region\nMoon\n"), "{}") // so that the workbook's is not the table's last load
	problems := get[pages.Problems](h, "GET /api/jobs/"+workbook.ID+"/problems", "")
	edit := problems.Rows[0].Edit
	for i, field := range problems.Fields {
		if field == problems.Rows[0].Field {
			edit.Cells[i] = "1.5"
		}
	}
	edits, _ := json.Marshal([]pages.Edit{edit})
	equal(t, outcome(h.finish(get[pages.Job](h, "POST /api/jobs/"+workbook.ID+"/fix", string(edits)))), "done: 1 written, 0 set aside")
	equal(t, h.query("SELECT count(*) FROM report"), "7")

	// After the next week's file, the history no longer has the first one's rows.
	old := h.load(h.upload("w.csv", "id,n\na,1\n=1+1\nc,3\n"), "{}")
	h.want(200, "line,column,reason,id,n\r\n3,,", "GET /api/jobs/"+old.ID+"/rejects?format=csv", "")
	h.want(200, "'=1+1", "GET /api/jobs/"+old.ID+"/rejects?format=csv", "")
	h.load(h.upload("w.csv", "id,n\nd,4\n"), "{}")
	h.want(400, "on their own", "POST /api/jobs/"+old.ID+"/fix", `[{"index":0,"cells":["b","2"]}]`)
	h.want(400, "index 1", "POST /api/jobs/"+old.ID+"/fix", `[{"index":1,"cells":["b","2"]}]`)
	equal(t, h.query("SELECT count(*) FROM w"), "3")
}

func TestMaskAndContractGiveTheCommandsTable(t *testing.T) {
	t.Parallel()
	shell, h := clitest.RequireExecutable(t, "sh"), serve(t)
	const text, contract = "id,mail\n1,a@x.org\n20,b@x.org\n", `{"fields":[{"name":"id","type":"integer","constraints":{"maximum":9}},{"name":"mail","type":"string"}]}`
	choices := fmt.Sprintf(`{"contract":{"name":"c.json","text":%q},"columns":[{"field":"mail","mask":true}]}`, contract)
	upload := h.upload("t.csv", text)
	p := h.getPreview(upload, choices)
	equal(t, formatForecast(p)+" "+p.Problems[0].Field, "1 ready, 0 replaced, 0 loaded, 1 set aside id")
	equal(t, outcome(h.load(upload, choices)), "done: 1 written, 1 set aside")
	expected := "1|" + *p.Rows[0].Cells[1]
	equal(t, h.query("SELECT * FROM t WHERE length(mail) = 64"), expected)

	h.query("DROP TABLE t")
	clitest.Write(t, h.dir, "t.csv", text)
	clitest.Write(t, h.dir, "c.json", contract)
	command := exec.Command(shell, "-c", p.Command)
	command.Dir, command.Env = h.dir, clitest.Command(h.dir).Env
	if output, _ := command.CombinedOutput(); !strings.Contains(string(output), "1 written") {
		t.Fatalf("%s:\n%s", p.Command, output)
	}
	equal(t, h.query("SELECT * FROM t"), expected)
}

func TestSheetsAndEncodingsAreOffered(t *testing.T) {
	t.Parallel()
	h := serve(t)
	upload := h.upload("report.xlsx", clitest.Read(t, "../xlsx/testdata", "openpyxl.xlsx"))
	h.want(400, "Types", "POST "+upload+"/preview", `{"reading":{"sheet":"Other"}}`)
	opening := get[pages.Opening](h, "POST "+upload+"/open", "{}")
	equal(t, opening.Choices.ReadOptions.Sheet, opening.Parts[0].Name)
	h.want(200, `{"name":"Types","table":"report_types"}`, "POST "+upload+"/open", `{"part":"Types"}`)
	h.want(400, `"reading":{"encoding":"windows-1252"}`, "POST "+h.upload("t.csv", "id,caf\xe9\n1,2\n")+"/preview", "{}")

	// A file of another name is read as each table would, and opens with that table's options.
	h.load(h.upload("week1.csv", "id,caf\xe9\n1,2\n"), `{"reading":{"encoding":"windows-1252"}}`)
	choices := get[pages.Opening](h, "POST "+h.upload("week2.csv", "id,caf\xe9\n3,4\n")+"/open", "{}").Choices
	equal(t, choices.Table+" "+choices.ReadOptions.Encoding, "week1 windows-1252")
}

func TestHangingFetchesBlockNoUpload(t *testing.T) {
	t.Parallel()
	var requestCount atomic.Int32
	release := make(chan struct{})
	source := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		requestCount.Add(1)
		<-release
	}))
	defer source.Close()
	defer close(release)
	h := serve(t, "--allow-network", "127.0.0.1")
	for range 5 {
		go h.do("POST /api/fetches", fetch(source.URL+"/a.csv"))
	}
	clitest.Await(t, "five fetches", func() bool { return requestCount.Load() == 5 })
	equal(t, outcome(h.load(h.upload("t.csv", "a,b\n1,2\n"), "{}")), "done: 1 written, 0 set aside")
}

func TestServeStartsWithoutItsDatabase(t *testing.T) {
	clitest.SkipIfShort(t, "waits between retries")
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() { // a proxy whose database is down
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			connection.Close()
		}
	}()
	h := serve(t, "--db", "postgres://user@"+listener.Addr().String()+"/shop")
	upload := h.upload("t.csv", "a,b\n1,2\n")
	equal(t, h.getPreview(upload, "{}").Obstacle, pages.ErrDatabaseDown.Error())
	h.want(503, "does not answer", "POST "+upload+"/import", "{}")
}

func TestPreviewOfATableThatMayOnlyBeWritten(t *testing.T) {
	t.Parallel()
	db := servers.Postgres(t)
	db.Query(t, "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE ROLE writer LOGIN PASSWORD 'writer-secret'; GRANT INSERT ON t TO writer; GRANT CREATE ON SCHEMA public TO writer")
	address, _ := url.Parse(db.URL)
	address.User = url.UserPassword("writer", "writer-secret")
	h := serve(t, "--db", address.String())
	upload := h.upload("t.csv", "id,v\n1,a\n")
	equal(t, formatForecast(h.getPreview(upload, "{}")), "1 ready, 0 replaced, 0 loaded, 0 set aside")
	equal(t, outcome(h.load(upload, "{}")), "done: 1 written, 0 set aside")
}
