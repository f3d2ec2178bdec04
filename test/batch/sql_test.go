package batch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

func connection(s *servers.Server) string {
	return fmt.Sprintf("host: 127.0.0.1, port: %d, dbname: test, user: %s, password: %s", s.Port, servers.User, servers.Password)
}

func writeJob(output, columns, query string) string {
	return fmt.Sprintf(`
selectors: {s: {type: sql, columns: [%s], query: %q}}
outputs: {o: {%s}}
tasks: {w: {type: writer, selector: s, outputs: [o]}}
`, columns, query, output)
}

func TestPostgres(t *testing.T) {
	server := servers.Postgres(t)
	postgres := "type: postgres, " + connection(server)
	rows := func(t *testing.T, query string) string { return strings.TrimSpace(server.Query(t, query)) }
	read := func(t *testing.T, sql, params string, status int) (string, string) {
		return runJob(t, readJob(fmt.Sprintf("%s, limit: 3, params: {p: 1}, sql: %q", postgres, sql), params), "-n 1", status)
	}
	t.Run("types", func(t *testing.T) {
		for value, want := range map[string]string{
			"1.50::numeric": "1.50", "2::float8": "2.0", "true": "True", "array[1,null]": `"[1,null]"`, `'[1, "a"]'::jsonb`: `"[1,""a""]"`,
			"'2024-01-02 04:04:05.12+01'::timestamptz": "2024-01-02 03:04:05.120000+00:00", "'2024-01-02'::date": "2024-01-02",
		} {
			out, _ := read(t, "select "+value+" as v", "values (1, 1)", 0)
			same(t, out, "v "+want)
		}
	})
	t.Run("values stay values", func(t *testing.T) {
		const text = `O'Neil \' */ "x"; --`
		for _, sql := range []string{"select {p} as v", "select '{p}' as v", "select E'{p}' as v", "select /* it's /* */ {p} */ $$'$$, {p} as v -- {p}"} {
			out, _ := read(t, sql, "values ('"+strings.ReplaceAll(text, "'", "''")+"', 1)", 0)
			same(t, out, `v "`+strings.ReplaceAll(text, `"`, `""`)+`"`)
		}
		out, _ := read(t, "select 1-{p} as v", "values (-2, 1)", 0)
		same(t, out, "v 3")
		out, _ = read(t, "select t_{p} as v from (select 5 as t_a) t", "values ('a', 1), ('a, 1', 1)", 3)
		same(t, out, "v 5")
	})
	t.Run("limit", func(t *testing.T) {
		out, stderr := read(t, "select generate_series(1, 5) as v", "values (1, 1)", 0)
		if same(t, out, "v 1 2 3"); !strings.Contains(stderr, "gave 5 rows") {
			t.Error(stderr)
		}
	})
	t.Run("no limit", func(t *testing.T) {
		out, stderr := runJob(t, readJob(postgres+", params: {p: 1}, sql: 'select generate_series(1, 2500) as v'", "values (1, 1)"), "-n 1", 0)
		if len(strings.Fields(out)) != 2501 || !strings.HasSuffix(out, " 2500") || strings.Contains(stderr, "limit") {
			t.Errorf("%d lines: %s", len(strings.Fields(out)), stderr)
		}
	})
	t.Run("upsert without an index", func(t *testing.T) {
		server.Query(t, `create table "order" (id int, ok boolean, total numeric(8,2), at timestamp); insert into "order" values (1, true, 9, null)`)
		_, stderr := runJob(t, writeJob(postgres+", table: order, mode: upsert, keys: [id]", "id, ok, total, at",
			"values (1, 0, null, null), (2, 0, 1, null), (null, 1, 1, null), (3, 1, 'x', null), (2, 1, 0.1 + 0.2, '2024-01-02T10:00:00+01:00')"), "-n 1", 3)
		same(t, rows(t, `select * from "order" order by id`), "1|f|NULL|NULL\n2|t|0.30|2024-01-02 10:00:00")
		if !strings.Contains(stderr, "3 written, 1 dropped, 1 set aside") {
			t.Error(stderr)
		}
		runJob(t, writeJob(postgres+", table: order, mode: upsert, keys: [id]", "id", "values (1), (4)"), "-n 1", 0)
		same(t, rows(t, `select id, ok from "order" order by id`), "1|f\n2|t\n4|NULL")
	})
	t.Run("large insert", func(t *testing.T) {
		server.Query(t, "create table many (n bigint)")
		runJob(t, writeJob(postgres+", table: many, mode: insert", "n", "with recursive c(n) as (select 1 union all select n + 1 from c limit 70000) select n from c"), "-n 1", 0)
		same(t, rows(t, "select count(distinct n) from many"), "70000")
		for table, want := range map[string]string{"many": `no column "m"`, "few": "there is no table"} {
			if _, stderr := runJob(t, writeJob(postgres+", mode: insert, table: "+table, "m", "values (1)"), "-n 1", 1); !strings.Contains(stderr, want) {
				t.Error(stderr)
			}
		}
	})
}

func TestMySQL(t *testing.T) {
	server := servers.MariaDB(t)
	runJob(t, writeJob("type: mysql, table: t, mode: upsert, keys: [id], "+connection(server), "id, name", "values (1, 'a'), (2, null), (1, 'é')"), "-n 2", 0)
	same(t, strings.TrimSpace(server.Query(t, "select * from t order by id")), "1|é\n2|NULL")
}

func TestSQLiteAndParquet(t *testing.T) {
	dir := t.TempDir()
	const query = "values (1, 2.5, 'a'), (2, 3, null)"
	runJob(t, writeJob("type: sqlite, table: t, mode: insert, path: '"+dir+"/a.db'", "id, x, name", query), "-n 2", 0)
	read := clitest.Run(t, dir, "", "-e", `input { jdbc { jdbc_connection_string => "jdbc:sqlite:a.db" statement => "select sum(x) as x, count(name) as n from t" } }
		filter { mutate { remove_field => ["@timestamp", "@version"] } } output { stdout { codec => json_lines } }`)
	same(t, read.Stdout, `{"x":11.0,"n":2}`+"\n")
	runJob(t, writeJob("type: parquet, path: '"+dir+"/a.parquet'", "id, x, name", query+", (3, 0.1 + 0.2, 'b')"), "-n 2", 0)
	type row struct {
		ID   int64   `parquet:"id,optional"`
		X    float64 `parquet:"x,optional"`
		Name string  `parquet:"name,optional"`
	}
	for _, name := range []string{"/a.parquet", "/a-2.parquet"} {
		rows, err := parquet.ReadFile[row](dir + name)
		same(t, fmt.Sprint(rows, err), "[{1 2.5 a} {2 3 } {3 0.30000000000000004 b}] <nil>")
	}
}
