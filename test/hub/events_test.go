package hub_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"datastash/internal/connector/sqldb"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

func TestBodyShapes(t *testing.T) {
	h := serve(t)
	h.want(200, `{"table":"t","rows":1}`, "POST /events/t", "{\n  \"id\": 1\n}\n")
	h.want(200, `"rows":2`, "POST /dev/events/t?token=TOKEN&sign=SIGN", `[{"id":2},{"id":3}]`)
	h.want(200, `"rows":2`, "POST /prod/events/t", "\uFEFF{\"id\":4}\r\n\r\n{\"id\":5}")
	h.want(200, `"rows":1`, "POST /events/t", clitest.Gzip(`{"id":6}`), "Content-Encoding", "gzip")
	h.want(200, `"rows":0`, "POST /events/t", `[]`)
	h.want(200, `"rows":1`, "POST /command/dataset/data/create", `{"id":7,"datasetId":"t"}`)
	h.want(200, `"rows":2`, "POST /command/dataset/data/createMany", `{"datasetId":"t","payload":[{"id":8},{"id":9}]}`)
	h.want(200, `"rows":2`, "POST /events/t", `{"id":10}{"id":11}`)                     // as curl -d @file sends lines
	h.want(200, `"rows":2`, "POST /events/t", "{\n \"id\": 12\n}\n{\n \"id\": 13\n}\n") // as jq prints them
	equal(t, h.query("SELECT group_concat(id) FROM t"), "1,2,3,4,5,6,7,8,9,10,11,12,13")
}

// Two of these bodies fit in the server's memory, and a third that is refused must not crowd them out.
func TestARefusedRequestHoldsNoMemory(t *testing.T) {
	h, body := serve(t), `{"id":1}`+strings.Repeat(" ", 63<<20)
	var senders []net.Conn
	for range 3 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(h.url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "POST /events/t HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", conn.RemoteAddr(), len(body), body[:60<<20])
		senders = append(senders, conn)
	}
	for _, conn := range senders {
		io.WriteString(conn, body[60<<20:])
		conn.Read(make([]byte, 1)) // the answer, or the end of a refused connection
	}
	equal(t, h.query("SELECT count(*) FROM t"), "2")
}

func TestBadRequestsStoreNothing(t *testing.T) {
	h := serve(t)
	h.want(200, "", "POST /events/t", `{"id":1}`)
	for body, reason := range map[string]string{
		"":                                "empty",
		"null":                            "must be a JSON object",
		`[{"id":2},3]`:                    "item 2",
		"{\"id\":2}\n{\"é\":}\n":          "line 2, column 6",
		"{\n\"id\":2,\n}":                 "line 3, column 1",
		"{\"id\":2}\n7\n":                 "line 2: a row must be",
		"{\"id\":2}\n{\"id\":":            "line 2",
		"{\"id\":2,\"name\":\"Caf\xe9\"}": "UTF-8",
		`{"id":2},{"id":3}`:               "line 1, column 9",
		clitest.Gzip(`{"id":2}`):          "Content-Encoding: gzip",
		"id=2":                            "line 1, column 1",
	} {
		h.want(400, reason, "POST /events/t", body)
	}
	for _, name := range []string{"", "_datastash_progress", "SQLITE_master", "a%00b", strings.Repeat("n", 64)} {
		h.want(400, "name", "POST /events/"+name, `{"id":2}`)
	}
	var wide strings.Builder
	for i := range 2001 {
		fmt.Fprintf(&wide, "{\"c%d\":1}\n", i)
	}
	h.want(400, "2000 different names", "POST /events/t", wide.String())
	h.want(400, "datasetId", "POST /command/dataset/data/create", `{"id":2}`)
	h.want(404, "--to", "POST /command/dataset/data/upsertMany", `{"datasetId":"t","payload":[{"id":2}]}`)
	h.want(400, "cut short", "POST /events/t", clitest.Gzip(`{"id":2}`)[:20], "Content-Encoding", "gzip")
	h.want(413, "64 MB", "POST /events/t", strings.Repeat(clitest.Gzip(strings.Repeat(" ", 1<<20)), 65), "Content-Encoding", "gzip")
	h.want(422, "no value", "POST /events/t", `{}`)
	h.want(405, "", "GET /events/t", "")
	equal(t, h.query("SELECT * FROM t"), "1")
}

func TestTablesGrowAndWiden(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *servers.Server{"sqlite": nil, "postgres": servers.Postgres, "mariadb": servers.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var h *hub
			var query func(string) string
			if start == nil {
				h = serve(t)
				query = h.query
			} else {
				db := start(t)
				h, query = serve(t, "--db", db.URL), func(sql string) string { return strings.TrimSpace(db.Query(t, sql)) }
				assertLockedTableStallsNoOther(t, h, db)
			}
			const path = `POST /events/o'dd%22;name`
			h.want(200, `"rows":1`, path, `{"id":1,"n":1,"code":7}`, "Idempotency-Key", "first")
			h.want(422, "does not fit", path, `{"id":2,"code":"007"}`)
			h.want(200, `"rows":1`, path, `{"id":2,"n":2.5,"code":"8","Unit Price":{"a":[1]}}`)
			h.want(200, `"rows":0,"repeated":true`, path, `{"id":1,"n":1,"code":7}`, "Idempotency-Key", "first")
			h.want(422, `"key_used":true`, path, `{"id":3,"n":1,"code":7}`, "Idempotency-Key", "first")
			equal(t, query(`SELECT id, code, coalesce(unit_price, '-') FROM "o'dd"";name" WHERE n IN (1, 2.5) ORDER BY id`), "1|7|-\n2|8|{\"a\":[1]}")

			h.want(200, "", "POST /events/flags", `[{"id":1,"ok":true},{"id":2,"ok":false},{"id":3}]`)
			h.want(422, "does not fit", "POST /events/flags", `{"id":4,"ok":"1 of 2"}`)
			equal(t, query("SELECT id FROM flags WHERE ok"), "1")

			// Names that differ by a sign never share a column, however they arrive.
			h.want(200, "", "POST /events/signs", `[{"id":1,"price $":1},{"id":2,"price €":2}]`)
			long := strings.Repeat("x", 63)
			for i, name := range []string{"Price ($)", "price", "growth", "growth %", "Growth", long + "a", long + "b"} {
				h.want(200, "", "POST /events/signs", fmt.Sprintf(`{"id":%d,%q:%[1]d}`, i+3, name))
			}
			equal(t, query("SELECT count(*), sum(price), sum(growth), sum("+long+") FROM signs"), "9|4|12|8")
		})
	}
}

func assertLockedTableStallsNoOther(t *testing.T, h *hub, db *servers.Server) {
	h.want(200, "", "POST /events/busy", `{"id":1}`)
	address, err := sqldb.ParseAddress(db.URL)
	equal(t, err, nil)
	locker := sqldb.OpenReader(address, nil)
	defer locker.Close()
	lock, countWaiters := "LOCK TABLES busy WRITE", "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'"
	if strings.HasPrefix(db.URL, "postgres") {
		lock, countWaiters = "BEGIN; LOCK TABLE busy", "SELECT count(*) FROM pg_locks WHERE NOT granted"
	}
	_, err = locker.Query(t.Context(), lock)
	equal(t, err, nil)
	var sender sync.WaitGroup
	sender.Go(func() { h.want(200, `"rows":1`, "POST /events/busy", `{"id":2}`) })
	clitest.Await(t, "the hub to wait for the lock", func() bool { return db.Query(t, countWaiters) != "0" })
	h.want(200, `"rows":1`, "POST /events/other", `{"id":1}`)
	locker.Close()
	sender.Wait()
	equal(t, db.Query(t, "SELECT count(*) FROM busy"), "2")
}

func TestRefusedRequestKeepsItsKey(t *testing.T) {
	h := serve(t)
	h.query("CREATE TABLE stock (id INTEGER NOT NULL, n INTEGER CHECK (n > 0))")
	for range 2 {
		h.want(422, "row 2", "POST /events/stock", `[{"id":1,"n":1},{"id":2,"n":-1}]`, "Idempotency-Key", "k")
	}
	h.want(422, "does not fit", "POST /events/stock", `{"id":1,"n":"many"}`)
	h.want(200, `"rows":2`, "POST /events/stock", `[{"id":1,"n":1},{"id":2,"n":2}]`, "Idempotency-Key", "k")
	equal(t, h.query("SELECT * FROM stock"), "1|1\n2|2")
}

func TestKeyWithAnotherBody(t *testing.T) {
	h := serve(t)
	h.want(200, `"rows":1`, "POST /events/t", `{"id":1}`, "Idempotency-Key", "k")
	h.want(422, "used with another body", "POST /events/t", `{"id":2}`, "Idempotency-Key", "k")
	h.want(200, `"repeated":true`, "POST /events/t", clitest.Gzip(`{"id":1}`), "Idempotency-Key", "k", "Content-Encoding", "gzip")
	h.want(200, `"rows":1`, "POST /events/t", `{"id":3}`)

	h.query("UPDATE _datastash_progress SET state = '' WHERE kind = 'once'") // as version 1.0.0 stores a key
	h.want(200, `"repeated":true`, "POST /events/t", `{"id":4}`, "Idempotency-Key", "k")
	equal(t, h.query("SELECT id FROM t"), "1\n3")
}

// Rows that a pipeline sends again are stored once, though their body has changed.
func TestPipelineSendsRowsAgain(t *testing.T) {
	for _, format := range []string{"json", "json_batch"} {
		h := serve(t)
		clitest.Write(t, h.dir, "in.txt", "a\nb\n")
		send := func(round, laterOutput string) clitest.Result {
			return clitest.Run(t, h.dir, "", "--once", "-e", `input { file { path => "in.txt" add_field => { round => "`+round+`" } } }
				output { http { url => "`+h.url+`/events/t" http_method => post format => `+format+` } `+laterOutput+` }`)
		}
		equal(t, send("first", `file { path => "in.txt/cannot" }`).Status, 1)
		stored := h.query("SELECT message, round FROM t")
		equal(t, send("second", "").Status, 0)
		equal(t, h.query("SELECT count(*), count(DISTINCT message) FROM t"), "2|2")
		if !strings.Contains(stored, "first") {
			t.Errorf("the first run stored %q", stored)
		}
	}
}

func TestPipelineWithItsOwnKey(t *testing.T) {
	h := serve(t)
	run := clitest.Run(t, h.dir, "a\nb\n", "-e", `input { stdin {} }
		output { http { url => "`+h.url+`/events/t" http_method => post pool_max => 1 headers => { "idempotency-key" => "k" } } }`)
	if run.Status != 3 || !strings.Contains(run.Stderr, "used with another body") {
		t.Errorf("%+v", run)
	}
	equal(t, h.query("SELECT message FROM t"), "a")
}

// Requests that share a commit do not share a fate.
func TestConcurrentSenders(t *testing.T) {
	h := serve(t)
	h.query("CREATE VIEW locked AS SELECT 1 AS id")
	var senders sync.WaitGroup
	for sender := range 16 {
		senders.Go(func() {
			for id := range 20 {
				if sender == 0 {
					h.want(500, "view", "POST /events/locked", `{"id":1}`)
				} else {
					h.want(200, "", "POST /events/t", fmt.Sprintf(`{"id":%d,"c%d":true}`, id, id), "Idempotency-Key", strconv.Itoa(id))
				}
			}
		})
	}
	senders.Wait()
	equal(t, h.query("SELECT count(*), count(DISTINCT id), count(c19) FROM t"), "20|20|1")
}

func TestKillLosesNoAnsweredRow(t *testing.T) {
	const senders, each = 64, 60
	dir := t.TempDir()
	var next [senders]int // each sender's first row that has not been answered
	for round := range 4 {
		h := serveIn(t, dir)
		var answered atomic.Int64
		var running sync.WaitGroup
		for s := range senders {
			running.Go(func() {
				for ; next[s] < each; next[s]++ {
					row := fmt.Sprintf(`{"sender":%d,"n":%d}`, s, next[s])
					if h.do("POST /events/t", row, "Idempotency-Key", row).status != 200 {
						return
					}
					if answered.Add(1) == 600 && round < 3 {
						h.Kill()
					}
				}
			})
		}
		running.Wait()
		h.Stop(os.Kill)
		stored := "\n" + h.query("SELECT sender, n FROM t") + "\n"
		for s, end := range next {
			for n := range end {
				if !strings.Contains(stored, fmt.Sprintf("\n%d|%d\n", s, n)) {
					t.Fatalf("round %d: row %d of sender %d was answered and is missing", round, n, s)
				}
			}
		}
		// Rows that were stored but not answered have been sent again.
		if round == 3 {
			equal(t, h.query("SELECT count(*) FROM t"), strconv.Itoa(senders*each))
		}
	}
}

func TestDatabaseOutage(t *testing.T) {
	t.Parallel()
	db := servers.Postgres(t)
	h := serve(t, "--db", db.URL)
	h.want(200, "", "POST /events/t", `{"id":1}`)
	db.Stop()
	a := h.want(503, "", "POST /events/t", `{"id":2}`)
	db.Start()
	h.want(200, "", "POST /events/t", `{"id":2}`)
	equal(t, strings.TrimSpace(db.Query(t, "SELECT id FROM t ORDER BY id")), "1\n2")
	if a.header.Get("Retry-After") == "" || strings.Contains(a.body+h.Stderr.String(), servers.Password) {
		t.Errorf("%+v\n%s", a, h.Stderr.String())
	}
}

func TestPipelineFillsTable(t *testing.T) {
	h := serve(t, "--token", "TOKEN")
	clitest.Write(t, h.dir, "sales.csv", "A#1=, Oak Table ,\"oak, table\",Yes,120.50,7,Acme\nB?2,Chair,chair,No,35,008,Birch\n")
	clitest.Write(t, h.dir, "sales.conf", `
input { file { path => "`+filepath.ToSlash(h.dir)+`/sales.csv" start_position => "beginning" sincedb_path => "/dev/null" } }
filter {
  csv {
    separator => ","
    remove_field => ["message", "host", "@timestamp", "@version", "path"]
    columns => ["Sku","Name","SearchKeywords","Main","Price","ID","Brands"]
  }
  mutate { convert => ["Sku", "string"] }
  mutate { gsub => ["Sku", "[\\?#=]", ""] }
  mutate { strip => ["Sku","Name"] }
  mutate { lowercase => ["Sku","Name","SearchKeywords","Main","Price","ID","Brands"] }
}
output {
  http {
    url => "`+h.url+`/dev/events/teststash?token=TOKEN&sign=SIGN"
    http_method => "post" format => "json" pool_max => "10" pool_max_per_route => "5"
  }
}`)
	if run := clitest.Run(t, h.dir, "", "-f", "sales.conf", "--once"); run.Status != 0 {
		t.Fatalf("%+v", run)
	}
	equal(t, h.query("SELECT * FROM teststash ORDER BY sku"), "a1|oak table|oak, table|yes|120.50|7|acme\nb2|chair|chair|no|35|008|birch")
}

func TestNQMConfigFillsTable(t *testing.T) {
	h := serve(t, "--token", token)
	clitest.Write(t, h.dir, "truancy.csv", "code,year,area,percent\nE06,2014,Hull,1.5\nE07,2014,\"York, City of\",2\n")
	files := httptest.NewServer(http.FileServer(http.Dir(h.dir)))
	defer files.Close()
	clitest.Write(t, h.dir, "config.js", `module.exports = {
  "commandHost": "`+strings.Replace(h.url, "//", "//nqm:"+token+"@", 1)+`",
  "targetDataset": {"id": "ds001", "scheme": {"fields": [
    {"name": "ons", "storageType": "string"}, {"name": "value", "storageType": "number"}, {"name": "area", "storageType": "string"}]}},
  "schemaMapping": [{"target": "ons"}, {}, {"target": "area"}, {"target": "value"}],
  "sourceUrl": "`+files.URL+`/truancy.csv", "processingMode": "remoteStream", "startLine": 1, "endLine": -1
};`)
	if run := clitest.Run(t, h.dir, "", "import", "config.js"); run.Status != 0 || strings.Contains(run.Stderr, token) {
		t.Fatalf("%+v", run)
	}
	equal(t, h.query("SELECT ons, area, value FROM ds001 ORDER BY ons"), "E06|Hull|1.5\nE07|York, City of|2.0")
}

// The manual's examples run against a server of their own.
func TestManual(t *testing.T) {
	clitest.RequireExecutable(t, "curl")
	h := serve(t)
	t.Setenv("HUB", h.url)
	clitest.Manual(t, h.dir, "hub.md")
}
