package sql

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"datastash/internal/format/schema"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

// jdbc returns a config that reads the database, and writes each event's id.
func (d database) jdbc(options string) string {
	return d.jdbcInput(options) + `output { file { path => "out" codec => line { format => "%{id}" } } }`
}

func (d database) jdbcInput(options string) string {
	url := "sqlite:" + d.url
	if d.server != nil {
		url = strings.NewReplacer("postgres:", "postgresql:", servers.User+":"+servers.Password+"@", "").Replace(d.url) + "?useUnicode=true"
	}
	return fmt.Sprintf(`input { jdbc { jdbc_connection_string => "jdbc:%s" jdbc_driver_class => "any" jdbc_driver_library => "no.jar"
		jdbc_user => %q jdbc_password => %q %s } } `, url, servers.User, servers.Password, options)
}

// polls runs a config once, and checks the ids that it writes.
func (d database) polls(dir, config, want string) {
	d.Helper()
	os.Remove(filepath.Join(dir, "out"))
	r := clitest.Run(d, dir, "", "--once", "-e", config)
	if got := strings.Join(strings.Fields(clitest.Read(d, dir, "out")), " "); got != want || r.Status != 0 {
		d.Errorf("got %q, want %q; status %d\n%s", got, want, r.Status, r.Stderr)
	}
}

// fill makes the table big, whose 100,000 rows share values of v in thousands.
func (d database) fill() {
	d.query("CREATE TABLE digits (n INT); INSERT INTO digits VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9); " +
		"CREATE TABLE big AS SELECT a.n*10000 + b.n*1000 + c.n*100 + d.n*10 + e.n AS id, a.n*10 + b.n + 1 AS v, '" + strings.Repeat("x", 400) + "' AS pad " +
		"FROM digits a, digits b, digits c, digits d, digits e; CREATE INDEX by_v ON big (v)")
}

func (d database) expectEachOnce(dir string, rows int) {
	d.Helper()
	lines, distinct := strings.Fields(clitest.Read(d, dir, "out")), map[string]bool{}
	for _, line := range lines {
		distinct[line] = true
	}
	if len(lines) != rows || len(distinct) != rows {
		d.Errorf("got %d rows, %d of them distinct; want %d", len(lines), len(distinct), rows)
	}
}

const (
	trackV = ` use_column_value => true tracking_column => "V" `
	slowly = `filter { sleep { time => 0.02 every => 1000 } }`
)

func init() {
	scenarios["jdbc keeps types"] = func(d database) {
		blob, bytes, stamp := "BLOB", "x'ff00'", "DATETIME(6)"
		if d.dialect == schema.Postgres {
			blob, bytes, stamp = "BYTEA", `'\xff00'`, "TIMESTAMP"
		}
		d.query(`CREATE TABLE t ("ID" BIGINT, price DECIMAL(10,2), f DOUBLE PRECISION, ok BOOLEAN, day DATE, seen ` + stamp + `, s TEXT, b ` + blob + `, none TEXT); ` +
			`INSERT INTO t VALUES (9007199254740993, 1.25, 0.1, true, '2024-02-29', '2024-07-01 12:00:00.123456', '007 é "q"', ` + bytes + `, NULL)`)
		r := clitest.Run(d, d.TempDir(), "", "-e", d.jdbcInput(`statement => "SELECT * FROM t; -- all" jdbc_default_timezone => "Europe/Paris" target => "row"`)+
			`filter { mutate { copy => { "[row][seen]" => "@timestamp" } } } output { stdout { codec => line { format => "%{row} %{+HH}" } } }`)
		if want := `{"id":9007199254740993,"price":1.25,"f":0.1,"ok":true,"day":"2024-02-28T23:00:00.000Z","seen":"2024-07-01T10:00:00.123456Z",` +
			`"s":"007 é \"q\"","b":"\\xff00","none":null} 10` + "\n"; r.Stdout != want {
			d.Errorf("got %s%s", r.Stdout, r.Stderr)
		}
	}

	scenarios["jdbc reads a late row with the last value"] = func(d database) {
		for kind, values := range map[string][2]string{"INT": {"5", "6"}, "TIMESTAMP": {"'2024-01-01 10:00:00'", "'2024-01-01 10:00:01'"}} {
			options := map[string]string{"INT": trackV, "TIMESTAMP": trackV + `tracking_column_type => "timestamp" `}[kind]
			dir, config := d.TempDir(), d.jdbc(options+`statement => "SELECT * FROM t WHERE v > :sql_last_value ORDER BY id"`)
			d.query(fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT, v %s); INSERT INTO t VALUES (1, %s), (2, %s)", kind, values[1], values[0]))
			d.polls(dir, config, "1 2")
			d.polls(dir, config, "")
			d.query(fmt.Sprintf("INSERT INTO t VALUES (3, %s), (1, %[1]s)", values[1]))
			d.polls(dir, config, "1 3")
			d.polls(dir, config, "")
			d.polls(dir, strings.Replace(config, "jdbc_user", "clean_run => true jdbc_user", 1), "1 1 2 3")
		}
	}

	scenarios["jdbc limits and pages lose no row"] = func(d database) {
		d.query("CREATE TABLE t (id INT, v INT, kind TEXT); INSERT INTO t VALUES (1,1,'a'), (2,1,'a'), (3,1,'b'), (4,2,'a'), (5,2,'it''s')")
		dir, where := d.TempDir(), trackV+`statement => "SELECT * FROM t WHERE v > :sql_last_value `
		for _, want := range []string{"1 2", "3 4", "5", ""} {
			d.polls(dir, d.jdbc(where+`ORDER BY v, id LIMIT 2"`), want)
		}
		for _, want := range []string{"1 2 3", "4 5"} {
			d.polls(dir, d.jdbc(where+`ORDER BY v, id LIMIT :n" parameters => { "n" => 3 }`), want)
		}
		d.polls(dir, d.jdbc(where+`ORDER BY id LIMIT :size OFFSET :offset" jdbc_paging_enabled => true jdbc_paging_mode => "explicit" jdbc_page_size => 2`), "1 2 3 4 5")
		clitest.Write(d, dir, "q.sql", "\uFEFFSELECT id, ':no' AS x -- :none\r\nFROM t WHERE kind IN :kinds AND id > :least ORDER BY id;\r\n")
		d.polls(dir, d.jdbc(`statement_filepath => "q.sql" parameters => { kinds => ["b", "it's"] least => 3 } jdbc_paging_enabled => true jdbc_page_size => 1`), "5")
		for _, want := range []string{"1 2 4", ""} {
			d.polls(dir, d.jdbc(trackV+`statement => "SELECT * FROM t WHERE v > ? AND kind = ? ORDER BY id" use_prepared_statements => true
				prepared_statement_bind_values => [":sql_last_value", "a"]`), want)
		}
	}

	scenarios["jdbc honours a last-run file"] = func(d database) {
		d.query("CREATE TABLE t (id INT, v TIMESTAMP); INSERT INTO t VALUES (1, '2024-01-01 10:00:00'), (2, '2024-01-01 11:00:00'), (3, '2024-01-01 12:00:00')")
		dir := d.TempDir()
		config := d.jdbc(trackV + `statement => "SELECT * FROM t WHERE v > :sql_last_value ORDER BY v" tracking_column_type => "timestamp"
			jdbc_default_timezone => "Europe/Paris" last_run_metadata_path => "last"`)
		clitest.Write(d, dir, "last", "--- !ruby/object:DateTime '2024-01-01 10:00:00.000000000 Z'\n")
		d.polls(dir, config, "3")
		if got := clitest.Read(d, dir, "last"); got != "--- 2024-01-01 11:00:00.000000000 Z\n" {
			d.Errorf("the file holds %q", got)
		}
		d.polls(dir, config, "")
		d.must(os.Remove(filepath.Join(dir, "last")))
		d.polls(dir, config, "1 2 3")

		clitest.Write(d, dir, "last", "--- 1\n...\n")
		d.polls(dir, d.jdbc(`statement => "SELECT id FROM t WHERE id > :sql_last_value ORDER BY 1" use_column_value => true tracking_column => "id" last_run_metadata_path => "last"`), "2 3")
	}

	scenarios["jdbc saves nothing that was not delivered"] = func(d database) {
		d.query("CREATE TABLE t (id INT, v INT); INSERT INTO t VALUES (1, 1)")
		dir := d.TempDir()
		config := d.jdbc(trackV + `statement => "SELECT * FROM t WHERE v > :sql_last_value"`)
		clitest.Write(d, dir, "file", "")
		if r := clitest.Run(d, dir, "", "-e", strings.Replace(config, `"out"`, `"file/%{id}"`, 1), "--on-error", "fail"); r.Status != 1 {
			d.Fatal(r)
		}
		d.polls(dir, config, "1")
	}

	scenarios["jdbc follows by the clock"] = func(d database) {
		now := map[schema.Dialect]string{schema.SQLite: "CURRENT_TIMESTAMP", schema.MySQL: "UTC_TIMESTAMP()", schema.Postgres: "date_trunc('second', now())"}[d.dialect]
		d.query("CREATE TABLE t (id INT, v TIMESTAMP); INSERT INTO t VALUES (0, '2020-01-01 00:00:00')")
		dir := d.TempDir()
		// A row that is dated before a poll and committed after it is out of any poll's reach, so writes and polls take turns.
		config := d.jdbc(`statement => "SELECT * FROM t WHERE v > :sql_last_value" schedule => "* * * * *"`)
		d.polls(dir, config, "0")
		for _, id := range []string{"1", "2", "3"} {
			d.query("INSERT INTO t VALUES (" + id + ", " + now + ")")
			d.polls(dir, config, id)
		}
	}

	scenarios["jdbc polls on a schedule"] = func(d database) {
		d.query("CREATE TABLE t (id INT, v INT); INSERT INTO t VALUES (1, 1)")
		dir := d.TempDir()
		p := clitest.Start(d, dir, "-e", d.jdbc(trackV+`statement => "SELECT * FROM t WHERE v > :sql_last_value" schedule => "* * * * * *"`))
		clitest.Await(d, "the first row", func() bool { return clitest.Read(d, dir, "out") == "1\n" })
		d.query("INSERT INTO t VALUES (2, 1)")
		clitest.Await(d, "the second row", func() bool { return clitest.Read(d, dir, "out") == "1\n2\n" })
		if r := p.Stop(syscall.SIGTERM); r.Status != 0 {
			d.Error(r)
		}
	}

	scenarios["jdbc survives kills and restarts"] = func(d database) {
		d.fill()
		dir, config := d.TempDir(), d.jdbc(trackV+`statement => "SELECT * FROM big WHERE v > :sql_last_value ORDER BY big.v"`)
		for _, signal := range []os.Signal{os.Kill, syscall.SIGTERM, os.Kill} {
			size, p := len(clitest.Read(d, dir, "out")), clitest.Start(d, dir, "-e", config+slowly)
			clitest.Await(d, "more rows", func() bool { return len(clitest.Read(d, dir, "out")) > size+10_000 })
			p.Stop(signal)
		}
		if n := strings.Count(clitest.Read(d, dir, "out"), "\n"); n == 100_000 {
			d.Error("the runs ended before they were killed")
		}
		clitest.Run(d, dir, "", "-e", config)
		d.expectEachOnce(dir, 100_000)

		if d.server != nil {
			dir = d.TempDir()
			p := clitest.Start(d, dir, "-e", d.jdbc(`statement => "SELECT * FROM big"`)+slowly)
			clitest.Await(d, "some rows", func() bool { return clitest.Read(d, dir, "out") != "" })
			d.server.Restart()
			if r := p.Wait(); r.Status != 0 {
				d.Error(r.Stderr)
			}
			d.expectEachOnce(dir, 100_000)
		}
	}

	scenarios["jdbc errors name the cause"] = func(d database) {
		d.query("CREATE TABLE t (id INT)")
		for options, want := range map[string]string{
			`statement => "SELECT * FROM missing"`:                               "missing",
			`statement => "SELECT * FROM t WHERE id > :sql_last_valu"`:           "did you mean :sql_last_value?",
			trackV + `statement => "SELECT * FROM t WHERE id > :sql_last_value"`: `no column "V" to track; it has "id"`,
		} {
			r := clitest.Run(d, d.TempDir(), "", "-e", d.jdbc(options))
			if r.Status != 1 || !strings.Contains(r.Stderr, want) || strings.Contains(r.Stderr, servers.Password) {
				d.Errorf("%s gave %v", options, r)
			}
		}
	}
}
