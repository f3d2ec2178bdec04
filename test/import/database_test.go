package import_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"datastash/internal/command/importer/destination"

	"datastash/internal/command/importer"
	"datastash/internal/connector/sqldb"
	"datastash/internal/engine/pipeline"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

// database is an empty database, and a folder for one test's files.
type database struct {
	*testing.T
	dir, url string
	// server is nil for SQLite.
	server *servers.Server
}

func TestDatabases(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *servers.Server{
		"sqlite": nil, "postgres": servers.Postgres, "mariadb": servers.MariaDB,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var server *servers.Server
			if start != nil {
				server = start(t)
			}
			for name, scenario := range map[string]func(database){
				"values": values, "once": once, "changed": changed, "stopped": stopped, "killed": killed, "upsert": upsert,
				"evolve": evolve, "existing": existing, "together": together, "shards": shards, "json": fromJSON, "nested": loadNested, "notations": loadNotations,
				"refused midway": refusedMidway, "lost commit": lostCommit, "restarted": restarted, "taken over": takenOver,
				"fix and rerun": fixAndRerun, "many rejects": retryManyRejects, "upsert rerun": rerunUpsert, "emptied": forgetEmptiedTable,
				"replace": replaceRows, "killed replace": killReplace, "max errors": limitRejects, "model": followModel,
				"transforms": rerunTransforms, "dry run": tryImport, "query": exportQuery, "incremental": loadIncrementally,
				"drift policies": testDriftPolicies, "kept types": testKeptTypes, "untyped columns": testUntypedColumns, "planned changes": testPlannedChanges,
			} {
				t.Run(name, func(t *testing.T) {
					d := database{T: t, dir: t.TempDir(), server: server}
					if d.url = filepath.Join(d.dir, "test.db"); server != nil {
						d.url = server.NewDatabase(t)
					}
					scenario(d)
				})
			}
		})
	}
}

func (d database) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// query runs a statement with at most one column, and joins its rows by spaces.
func (d database) query(statement string) string {
	d.Helper()
	if d.server != nil {
		return strings.ReplaceAll(d.server.QueryIn(d, d.url, statement), "\n", " ")
	}
	db, err := sql.Open("sqlite", d.url+"?_pragma=busy_timeout(30000)")
	d.must(err)
	defer db.Close()
	rows, err := db.Query(statement)
	d.must(err)
	var all []string
	for text := ""; rows.Next(); all = append(all, text) {
		d.must(rows.Scan(&text))
	}
	d.must(rows.Err())
	return strings.Join(all, " ")
}

func (d database) expect(statement, want string) {
	d.Helper()
	if got := d.query(statement); got != want {
		d.Errorf("%s gave %q, want %q", statement, got, want)
	}
}

// expectNumbered checks that a table holds each row of numbered(n) once.
func (d database) expectNumbered(table string, n int) {
	d.Helper()
	d.expect("SELECT concat_ws('|', count(*), count(DISTINCT id), max(id)) FROM "+table, fmt.Sprintf("%d|%d|%d", n, n, n))
}

func (d database) write(name, text string) { clitest.Write(d, d.dir, name, text) }

// load imports into the database, and checks the status and a part of the report.
func (d database) load(status int, says string, args ...string) {
	d.Helper()
	r := clitest.Run(d, d.dir, "", append([]string{"import", "--to", d.url}, args...)...)
	if r.Status != status || !strings.Contains(r.Stderr, says) || strings.Contains(r.Stderr, servers.Password) {
		d.Fatalf("%v: want status %d and %q, got %d:\n%s", args, status, says, r.Status, r.Stderr)
	}
}

func numbered(n int) string {
	var b strings.Builder
	b.WriteString("id,note\n")
	for i := range n {
		fmt.Fprintf(&b, "%d,\"row %d,\nof many\"\n", i+1, i)
	}
	return b.String()
}

func values(d database) {
	d.write("Q1 Sales.csv", "Order ID;ZIP;Unit Price;Day;select\n1;01234;1.234,75;2024-01-31;\"x'); DROP TABLE q1_sales; --\"\n2;99999;;2024-02-29;Zoë 🙂\n")
	d.load(0, "2 read, 2 written", "Q1 Sales.csv", "--audit")
	d.expect("SELECT concat_ws('|', order_id + 1, zip, unit_price, day, ob_file_name) FROM q1_sales ORDER BY order_id",
		"2|01234|1234.75|2024-01-31|Q1 Sales.csv 3|99999|2024-02-29|Q1 Sales.csv")
	d.expect("SELECT count(DISTINCT ob_transaction_id) FROM q1_sales", "2")
}

func once(d database) {
	d.write("t.csv", numbered(3))
	d.write("copy.csv", numbered(3))
	d.load(0, "same content", "t.csv", "copy.csv")
	d.load(0, "already in the table", "t.csv")
	d.load(0, "already in the table", "copy.csv", "--table", "t")
	d.expectNumbered("t", 3)
	d.load(0, "3 written", "t.csv", "--table", "other")
	d.load(0, "3 written", "t.csv", "--again")
	d.load(0, "6 written", "t.csv", "copy.csv", "--again")
	d.expect("SELECT count(*) FROM t", "12")
}

func changed(d database) {
	d.write("t.csv", "id,v\n1,a\n2,b")
	d.load(0, "2 written", "t.csv")
	d.write("t.csv", "id,v\n1,a\n2,b\n3,c\n")
	d.load(0, "only by growing", "t.csv")
	d.expectNumbered("t", 3)
	d.write("t.csv", "id,v\n4,d\n")
	d.load(0, "loaded as a new file", "t.csv")
	d.expectNumbered("t", 4)
}

func stopped(d database) {
	const n = 40_000
	d.write("t.csv", numbered(n)+"damaged\n")
	d.load(1, "t.csv:80002", "t.csv", "--on-error", "fail")
	d.query("CREATE TABLE t (id INTEGER CHECK (id <> 20000), note TEXT)")
	d.write("t.csv", numbered(n))
	d.load(1, "t.csv:40000", "t.csv", "--on-error", "fail")
	d.write("t.csv", strings.Replace(numbered(n), "row", "Row", 1))
	d.load(1, "still shares rows", "t.csv")
	d.write("t.csv", strings.Replace(numbered(n), "\n20000,", "\n-1,", 1))
	d.load(0, "retrying the 1 set aside", "t.csv")
	d.expectNumbered("t", n)
}

func killed(d database) {
	// A load may win the race against the kill; the next one is then longer.
	for n := 60_000; n < 3_000_000; n *= 3 {
		table := fmt.Sprint("t", n)
		d.query("CREATE TABLE " + table + " (id BIGINT, note TEXT)")
		d.write(table+".csv", numbered(n))
		midway := false
		for _, signal := range []os.Signal{os.Kill, os.Interrupt, os.Kill} {
			before := d.query("SELECT count(*) FROM " + table)
			p := clitest.Start(d, d.dir, "import", table+".csv", "--to", d.url)
			clitest.Await(d, "more rows", func() bool {
				now := d.query("SELECT count(*) FROM " + table)
				return now != before || now == fmt.Sprint(n)
			})
			p.Stop(signal)
			midway = midway || d.query("SELECT count(*) FROM "+table) != fmt.Sprint(n)
		}
		d.load(0, "0 set aside", table+".csv")
		if d.expectNumbered(table, n); midway {
			return
		}
	}
	d.Error("no kill came before the end of a load")
}

func upsert(d database) {
	d.write("t.csv", "Shop,ID,v\na,1,old\nb,1,kept\na,1,new\n,2,keyless\n")
	d.load(3, "1 set aside", "t.csv", "--key", "shop,id")
	d.write("more.csv", "v,id,shop\nnewer,1,a\nadded,3,a\n")
	d.load(0, "2 written", "more.csv", "--table", "t", "--key", "Shop,ID")
	d.expect("SELECT concat_ws('|', shop, id, v) FROM t ORDER BY shop, id", "a|1|newer a|3|added b|1|kept")
	d.load(2, `did you mean "shop"`, "more.csv", "--key", "shopp")
}

func evolve(d database) {
	d.write("t.csv", "id,n,code\n1,5,12\n")
	d.load(0, "1 written", "t.csv")
	d.write("more.csv", "CODE,N,ID,extra\n7,2.5,2,x\n")
	d.load(0, "1 written", "more.csv", "--table", "t")
	d.expect("SELECT concat_ws('|', id, code, extra) FROM t WHERE n IN (5, 2.5) ORDER BY id", "1|12 2|7|x")
	d.write("boxes.csv", "xmin,xmax,rowid\n1,2,3\n")
	d.load(0, "1 written", "boxes.csv")
	d.expect("SELECT concat_ws('|', xmin_, xmax_, rowid) FROM boxes", "1|2|3")
	d.write("days.csv", "id,day\n1,31/01/2024\n")
	d.load(0, "1 written", "days.csv")
	d.write("more.csv", "id,day\n2,01/02/2024\n")
	d.load(1, `"day" holds dates`, "more.csv", "--table", "days")
	d.load(0, "1 written", "more.csv", "--table", "days", "--date-format", "dd/MM/yyyy")
	d.expect("SELECT concat_ws('|', id, day) FROM days ORDER BY id", "1|2024-01-31 2|2024-02-01")
}

func existing(d database) {
	d.query("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER CHECK (n < 100))")
	d.write("t.csv", "id,n\n1,1\n2,2.5\n3,300\n1,4\n5,many\n6,6\n")
	d.load(3, "2 written, 0 dropped, 4 set aside", "t.csv", "--rejects", "left.jsonl")
	d.expect("SELECT n FROM t ORDER BY id", "1 6")
	if left := clitest.Read(d, d.dir, "left.jsonl"); !strings.Contains(left, `"raw":"2,2.5"`) || strings.Count(left, "\n") != 4 {
		d.Errorf("the rejects are:\n%s", left)
	}
}

func loadNotations(d database) {
	d.write("t.csv", "id;amount;stock;share;us;eu;site\n1;1.200,25-;2.500;12,5%;01/02/2024;01/02/2024;none\n2;NULL;-;7,5%;NA;0000-00-00;NA\n")
	d.load(0, "2 written", "t.csv", "--type", "share=decimal", "--date-format", "us=MM/dd/yyyy", "--date-format", "dd/MM/yyyy", "--null", "none")
	d.expect("SELECT concat_ws('|', id, amount, stock, share, us, eu, site) FROM t ORDER BY id", "1|-1200.25|2500|0.125|2024-01-02|2024-02-01 2|0.075|NA")
	// A later file has only markers in the columns that the table has typed.
	d.write("more.csv", "id,amount,stock,us,site\n3,NULL,-,NA,NA\n")
	d.load(0, "1 written", "more.csv", "--table", "t")
	d.expect("SELECT concat_ws('|', id, amount, stock, us, site) FROM t WHERE id = 3", "3|NA")
}

func fromJSON(d database) {
	d.write("t.jsonl", `{"id":1,"s":"","day":"31/01/2024","tags":["a"]}`+"\n"+`{"id":2,"s":null,"day":"2024-02-01"}`+"\n")
	d.load(0, "day (date)", "t.jsonl", "--date-format", "dd/MM/yyyy")
	d.expect("SELECT concat_ws('|', id, s, day, tags) FROM t ORDER BY id", `1||2024-01-31|["a"] 2|2024-02-01`)
}

func loadNested(d database) {
	d.write("t.json", `{"rows":[{"id":1,"tags":["a"],"note":"[1]"}]}`)
	d.load(0, "1 written", "t.json")
	d.write("old.jsonl", `{"id":1,"tags":["a"]}`)
	d.load(0, "1 written", "old.jsonl", "--type", "tags=text")
	d.load(0, "1 written", "t.json", "--table", "old", "--again")
	d.expect("SELECT tags FROM old", `["a"] ["a"]`)
	if !strings.HasPrefix(d.url, "postgres") {
		d.expect("SELECT json_type(tags) IN ('array', 'ARRAY') FROM t", "1")
		return
	}
	d.expect("SELECT concat_ws('|', pg_typeof(tags), pg_typeof(note)) FROM t", "jsonb|text")
	d.write("more.jsonl", `{"id":2,"tags":"12"}`+"\n"+`{"id":3,"tags":12}`)
	d.load(0, "2 written", "more.jsonl", "--table", "t")
	d.write("more.xml", `<rows><row id="4"><tags><a>1</a></tags></row><row id="5"><tags>x</tags></row></rows>`)
	d.load(0, "2 written", "more.xml", "--table", "t")
	d.expect("SELECT jsonb_typeof(tags) FROM t ORDER BY id", "array string number object string")
}

func together(d database) {
	const n = 30_000
	d.write("t.csv", numbered(n))
	args, finished := []string{"import", "t.csv", "--to", d.url}, false
	for _, p := range []*clitest.Process{clitest.Start(d, d.dir, args...), clitest.Start(d, d.dir, args...)} {
		if r := p.Wait(); r.Status == 0 {
			finished = true
		} else if !strings.Contains(r.Stderr, "another process") {
			d.Error(r.Stderr)
		}
	}
	if !finished {
		d.Error("both gave way")
	}
	d.expectNumbered("t", n)
}

func (d database) inspect(name string) *importer.Job {
	to, options := destination.Options{To: d.url}, importer.Options{}
	options.ConfigureFor(&to)
	job, err := importer.Inspect(d.Context(), []string{filepath.Join(d.dir, name)}, options)
	d.must(err)
	job.Destination = to
	return job
}

// runStored runs a job as a process would that got it as JSON.
func (d database) runStored(job *importer.Job) error {
	var stored importer.Job
	text, err := json.Marshal(job)
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil {
		return err
	}
	plan, err := stored.Plan(pipeline.Settings{DataDir: d.dir})
	if err != nil {
		return err
	}
	return plan.Run(context.Background())
}

func shards(d database) {
	const n = 5000
	d.write("t.csv", "\ufeff"+strings.Replace(strings.ReplaceAll(numbered(n), "many", strings.Repeat("x", 2000)), "id,", "number,", 1))
	job := d.inspect("t.csv")
	job.Columns[0].Name, job.Columns[1].Skip = "id", true
	cut := func(size int64, want int) []*importer.Job {
		d.Helper()
		all, err := job.Shards(d.Context(), size, pipeline.Settings{Log: slog.New(slog.DiscardHandler)})
		if d.must(err); len(all) != want {
			d.Fatalf("got %d shards, want %d", len(all), want)
		}
		return all
	}
	all := cut(1<<20, 3)
	d.must(d.runStored(all[1]))
	d.must(d.runStored(all[1]))
	var group sync.WaitGroup
	for _, shard := range cut(1<<30, 2) {
		group.Go(func() {
			if err := d.runStored(shard); err != nil {
				d.Error(err)
			}
		})
	}
	group.Wait()
	cut(1<<20, 0)
	d.load(0, "already in the table (5,000 rows", "t.csv", "--rename", "number=id", "--drop", "note")
	d.expectNumbered("t", n)
	d.expect("SELECT * FROM t WHERE id = 7", "7")

	// A plain import finishes what shards began.
	job.Destination.Again = true
	d.must(d.runStored(cut(1<<20, 3)[2]))
	d.load(0, "continuing", "t.csv", "--rename", "number=id", "--drop", "note")
	d.expect("SELECT DISTINCT count(*) FROM t GROUP BY id", "2")

	// Shards that have waited find what a plain import has loaded meanwhile.
	job.Destination.Again = false
	d.write("v.csv", strings.Replace(clitest.Read(d, d.dir, "t.csv"), "\n3000,", "\ndamaged\n3000,", 1))
	for name, args := range map[string][]string{"whole": nil, "untouched": {"--on-error", "fail"}} {
		job = d.inspect("v.csv")
		job.Columns[0].Name, job.Columns[1].Skip, job.Destination.Table = "id", true, name
		waiting := cut(1<<20, 3)
		d.load(3-len(args), "v.csv:6000", append(args, "v.csv", "--table", name, "--rename", "number=id", "--drop", "note")...)
		for _, shard := range waiting {
			d.must(d.runStored(shard))
		}
		d.expectNumbered(name, n)
		d.load(3, "skipping the 5,000 rows", "v.csv", "--table", name, "--rename", "number=id", "--drop", "note")
	}

	// A load that was planned before the file was cut gives way to the shards.
	job = d.inspect("t.csv")
	job.Columns[0].Name, job.Columns[1].Skip, job.Destination.Table = "id", true, "early"
	early, late := cut(1<<30, 1), cut(1<<20, 3)
	d.must(d.runStored(late[1]))
	if err := d.runStored(early[0]); !errors.Is(err, sqldb.ErrSuperseded) {
		d.Errorf("the earlier plan ended with %v", err)
	}
	d.must(errors.Join(d.runStored(late[0]), d.runStored(late[2])))
	d.expectNumbered("early", n)

	// Shards that never ran leave no trace: not when the file changes, nor when other rows are chosen.
	d.write("w.csv", clitest.Read(d, d.dir, "t.csv"))
	for _, name := range []string{"changed", "chosen", "twice"} {
		job = d.inspect("w.csv")
		job.Destination.Table = name
		if job.Destination.Again = name == "twice"; job.Destination.Again {
			d.load(0, "5000 written", "w.csv", "--table", name)
		}
		cut(1<<20, 3)
	}
	d.load(0, "already in the table (5,000 rows", "w.csv", "--table", "twice")
	d.load(0, "4999 written", "w.csv", "--table", "chosen", "--skip", "3", "--no-header")
	d.load(0, "already in the table (4,999 rows", "w.csv", "--table", "chosen", "--skip", "3", "--no-header")
	d.write("w.csv", "number,note\n1,new\n")
	d.load(0, "1 written", "w.csv", "--table", "changed")

	// Shards take over from a plain import that stopped.
	d.write("u.csv", strings.Replace(clitest.Read(d, d.dir, "t.csv"), "\n500,", "\ndamaged\n500,", 1))
	d.load(1, "u.csv:1000", "u.csv", "--rename", "number=id", "--drop", "note", "--on-error", "fail")
	job = d.inspect("u.csv")
	job.Columns[0].Name, job.Columns[1].Skip = "id", true
	d.must(d.runStored(cut(1<<20, 3)[1]))
	d.load(3, "continuing", "u.csv", "--rename", "number=id", "--drop", "note")
	d.expectNumbered("u", n)
}
