package cluster_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"datastash/internal/connector/sqldb"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

func query(t *testing.T, to, sql string) string {
	t.Helper()
	address, _ := sqldb.ParseAddress(to)
	db := sqldb.Open(address, nil)
	defer db.Close()
	rows, err := db.Query(t.Context(), sql)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, "\n")
}

func (s sample) check(t *testing.T, to string) {
	t.Helper()
	sql, want := s.census()
	equal(t, query(t, to, sql), want)
}

func shardsOf(t *testing.T, r clitest.Result) int {
	t.Helper()
	match := regexp.MustCompile(`has (\d+) shard`).FindStringSubmatch(r.Stderr)
	if match == nil {
		t.Fatal(r.Stderr)
	}
	n, _ := strconv.Atoi(match[1])
	return n
}

func TestDatabases(t *testing.T) {
	for name, database := range map[string]func(*site) string{
		"sqlite":   func(s *site) string { return s.path("out.db") },
		"postgres": func(s *site) string { return servers.Postgres(s.t).URL },
		"mysql":    func(s *site) string { return servers.MariaDB(s.t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			s, data := newSite(t), newSample(20_000, 100, 1500)
			to := database(s)
			s.write("t.csv", "\ufeff"+data.text)
			s.worker()
			s.worker()
			r := s.run("t.csv", "--to", to, "--shard-size", "256KB")
			expect(t, r, 3, s.summary("t.csv")+" in rejects.jsonl", "t.csv:1504: set aside")
			if n := shardsOf(t, r); n < 5 || n > 11 {
				t.Errorf("%d shards of 256 KB for %d bytes", n, len(data.text))
			}
			data.check(t, to)
			equal(t, s.rejects(), data.rejects)

			expect(t, s.run("t.csv", "--to", to), 3, "13 read, 0 written")
			data.check(t, to)
			expect(t, s.run("t.csv", "--to", to, "--again", "--shard-size", "1MB"), 3, "20000 written")
			equal(t, query(t, to, "SELECT count(*) FROM t"), "40000")
		})
	}
}

func TestFormats(t *testing.T) {
	s := newSite(t)
	s.worker()
	var objects []string
	for id := range 20_000 {
		objects = append(objects, fmt.Sprintf(`{"id":%d,"note":"},\n{%s"}`, id, strings.Repeat("x", 40)))
	}
	for name, text := range map[string]string{
		"lines.jsonl": strings.Join(objects, "\n"), "array.json": "[" + strings.Join(objects, ",") + "]", "packed.csv.gz": clitest.Gzip(newSample(20_000, 40, 0).text),
		"saved.csv": "Sales\r\n\r\n" + strings.NewReplacer("\n", "\r\n", ",", ";").Replace(newSample(20_000, 40, 0).text),
	} {
		s.write(name, text)
		r := s.run(name, "--to", name+".db", "--table", "t", "--shard-size", "200KB")
		expect(t, r, 0, "20000 written")
		if whole := strings.Contains(r.Stderr, "it stays one shard"); whole != (name == "packed.csv.gz") || whole != (shardsOf(t, r) == 1) {
			t.Error(r.Stderr)
		}
		sample{rows: 20_000}.check(t, s.path(name+".db"))
	}
}

func TestRejectsLargerThanAMessage(t *testing.T) {
	s, data := newSite(t, "max_payload: 64KB"), newSample(100, 10, 0)
	s.worker()
	long := strings.Repeat("x", 300_000)
	s.write("t.csv", data.text+long+"\n"+data.text[len("id,note,amount\n"):])
	expect(t, s.run("t.csv", "--to", "out.db"), 3, "200 written")
	equal(t, s.rejects(), []string{"202:" + long})
}

func TestFailure(t *testing.T) {
	s := newSite(t)
	s.worker()
	s.write("t.csv", newSample(20_000, 100, 15_000).text)
	expect(t, s.run("t.csv", "--to", "out.db", "--shard-size", "256KB", "--on-error", "fail"), 1, "t.csv:15004")
	if _, err := os.Stat(s.path("out.db")); err == nil {
		t.Error("out.db was written")
	}
}

func TestChangedSource(t *testing.T) {
	s := newSite(t)
	s.write("t.csv", "id\n1\n")
	p := s.start("t.csv", "--to", "out.db")
	awaitLog(t, p, "waiting for a free worker")
	s.write("t.csv", "id\n22\n")
	s.worker()
	expect(t, wait(t, p), 1, "the source changed")
}

func TestURL(t *testing.T) {
	s, data := newSite(t), newSample(20_000, 100, 1500)
	var mu sync.Mutex
	asked := 0
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/whole/t.csv" {
			r.Header.Del("Range")
		} else if span := r.Header.Get("Range"); span != "" {
			var first, last int
			if _, err := fmt.Sscanf(span, "bytes=%d-%d", &first, &last); err != nil {
				t.Errorf("a worker asked for %s", span)
			}
			mu.Lock()
			asked += last - first + 1
			mu.Unlock()
		}
		http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader(data.text))
	}))
	defer files.Close()
	s.worker()
	r := s.run(files.URL+"/t.csv", "--to", "out.db", "--shard-size", "256KB")
	expect(t, r, 3, "20000 written")
	data.check(t, s.path("out.db"))
	equal(t, s.rejects(), data.rejects)
	// The command itself asks for one byte.
	if equal(t, asked, 1+len(data.text)-len("id,note,amount\n")); shardsOf(t, r) < 5 {
		t.Error(r.Stderr)
	}
	expect(t, s.run(files.URL+"/whole/t.csv", "--to", "whole.db", "--shard-size", "256KB"), 3, "does not answer Range requests", "has 1 shard")
	data.check(t, s.path("whole.db"))
}

func TestSameCommandAgain(t *testing.T) {
	s, data := newSite(t), newSample(20_000, 100, 1500)
	s.write("t.csv", data.text)
	args := []string{"t.csv", "--to", "out.db", "--shard-size", "256KB"}
	first := s.start(args...)
	awaitLog(t, first, "shards")
	first.Stop(os.Kill)
	expect(t, s.run("t.csv", "--to", "out.db", "--drop", "note"), 1, "is still loading t.csv into this table")
	second := s.start("t.csv", "--to", "out.db", "--shard-size", "700KB")
	awaitLog(t, second, "following job")
	s.worker()
	expect(t, wait(t, second), 3, s.summary("t.csv"))
	data.check(t, s.path("out.db"))
	equal(t, s.rejects(), data.rejects)
}

func TestPlainImportBesideWorkers(t *testing.T) {
	s, data := newSite(t), newSample(200_000, 100, 0)
	to := servers.Postgres(t).URL
	s.write("t.csv", data.text)
	sharded := s.start("t.csv", "--to", to, "--shard-size", "2MB")
	awaitLog(t, sharded, "shards")
	plain := clitest.Start(t, s.dir, "import", "t.csv", "--to", to)
	s.worker()
	s.worker()
	if r := wait(t, plain); r.Status != 0 {
		expect(t, r, 1, "another process is writing the same source")
	}
	expect(t, wait(t, sharded), 0, "200000 read, 200000 written")
	data.check(t, to)
}

func TestFixAndRerun(t *testing.T) {
	s, data := newSite(t), newSample(20_000, 100, 1500)
	s.worker()
	s.worker()
	s.write("t.csv", data.text)
	expect(t, s.run("t.csv", "--to", "out.db", "--shard-size", "256KB"), 3, "20000 written")
	s.write("t.csv", strings.ReplaceAll(data.text, "\ndamaged,row", "\n0,fixed,1.5"))
	expect(t, s.run("t.csv", "--to", "out.db", "--shard-size", "256KB"), 0, "13 written")
	equal(t, query(t, s.path("out.db"), "SELECT count(*) FROM t"), "20013")
	s.write("t.csv", "id,note,amount\n1,only,2.5\n")
	expect(t, s.run("t.csv", "--to", "out.db", "--mode", "replace"), 0, "one transaction", "1 written")
	equal(t, query(t, s.path("out.db"), "SELECT count(*) FROM t"), "1")
}

func TestRejectsOutliveTheCommand(t *testing.T) {
	s, data := newSite(t), newSample(100, 10, 30)
	s.write("t.csv", data.text)
	first := s.start("t.csv", "--to", "out.db")
	awaitLog(t, first, "has 1 shard")
	first.Stop(os.Kill)
	awaitLog(t, s.worker(), "100 written")
	expect(t, s.run("t.csv", "--to", "out.db"), 3, "3 read, 0 written", "has 3 set aside in rejects.jsonl")
	expect(t, s.run("t.csv", "--to", "out.db"), 3, "3 read, 0 written")
	equal(t, s.rejects(), data.rejects)
}

func TestUsage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	clitest.Write(t, dir, "t.csv", "id\n1\n")
	// Each is refused before a connection is tried.
	for command, complaint := range map[string]string{
		"import t.csv --to out.csv --nats URL":                "must be a database or an http(s) URL",
		"import t.csv --to - --nats URL":                      "must be a database or an http(s) URL",
		"import - --to out.db --nats URL":                     "workers cannot read stdin",
		"import t.csv --to out.db --nats URL -w 2":            "give --pipeline.workers to each",
		"import t.csv --to out.db --nats URL --shard-size 0":  "more than 0",
		"import t.csv --to out.db --nats URL --shard-size xl": "is not a size",
		"import t.csv --to out.db --shard-size 1MB":           "--shard-size needs --nats",
		"import t.csv --to out.db --nats-ca ca.pem":           "--nats-ca needs --nats",
		"import t.csv --to out.db --nats=":                    "--nats must be a URL",
		"worker":                                              "--nats must be a URL",
		"worker --nats URL --root t.csv":                      "--root t.csv is not a directory",
	} {
		expect(t, clitest.Run(t, dir, "", strings.Fields(strings.Replace(command, "URL", "nats://"+closedPort(t), 1))...), 2, complaint)
	}
}

// closedPort is where a server of this test was.
func closedPort(t *testing.T) string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.Listener.Addr().String()
}
