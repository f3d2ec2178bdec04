package import_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"datastash/internal/connector/sqldb"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

type scenarios = map[string]func(database)

// TestExistingTables loads tables that others have defined.
func TestExistingTables(t *testing.T) {
	serverScenarios := scenarios{"resolved names": testResolvedNames, "frozen server": testFrozenServer, "stop while locked": testStopWhileLocked}
	mysqlScenarios := scenarios{"types": testMySQLTypes, "engines and indexes": testMySQLEnginesAndIndexes, "time zone": testMySQLTimeZone, "users": testMySQLUsers}
	for name, test := range map[string]struct {
		start     func(testing.TB) *servers.Server
		scenarios []scenarios
	}{
		"sqlite": {nil, []scenarios{{"affinity": testSQLiteAffinity, "triggers": testSQLiteTriggers}}},
		"postgres": {servers.Postgres, []scenarios{serverScenarios, {
			"types": testPostgresTypes, "keys": testPostgresKeys, "roles": testPostgresRoles, "row security": testRowSecurity,
			"search path": testSearchPath, "time zone": testPostgresTimeZone, "pgbouncer": testPgBouncer,
		}}},
		"mariadb": {servers.MariaDB, []scenarios{serverScenarios, mysqlScenarios}},
		"mysql":   {servers.MySQL, []scenarios{mysqlScenarios, {"drift policies": testDriftPolicies, "kept types": testKeptTypes, "values": values}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var server *servers.Server
			if test.start != nil {
				server = test.start(t)
			}
			all := scenarios{"upsert counts": testUpsertCounts, "partial upsert": testPartialUpsert}
			for _, group := range test.scenarios {
				maps.Copy(all, group)
			}
			for name, scenario := range all {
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

func (d database) withURL(url string) database {
	d.url = url
	return d
}

func (d database) isPostgres() bool { return strings.HasPrefix(d.url, "postgres") }

// expectValues checks what a column of a type stores of each text. An empty expected value is a rejection.
func (d database) expectValues(typeName, expression string, textsAndExpected ...string) {
	d.Helper()
	d.query("DROP TABLE IF EXISTS t; CREATE TABLE t (id INTEGER, v " + typeName + ")")
	text, expectedStatus := "id,v\n", 0
	var expected []string
	for pair := range slices.Chunk(textsAndExpected, 2) {
		text += fmt.Sprintf("%d,\"%s\"\n0,\n", len(text), strings.ReplaceAll(pair[0], `"`, `""`)) // The nulls keep rejections below half.
		if pair[1] == "" {
			expectedStatus = 3
		} else {
			expected = append(expected, pair[1])
		}
	}
	d.loadText(expectedStatus, " written", text, "--again")
	d.expect("SELECT "+expression+" FROM t WHERE id > 0 ORDER BY id", strings.Join(expected, " "))
}

func testUpsertCounts(d database) {
	d.query("CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER CHECK (v > 0))")
	d.loadText(0, "table t: 2 inserted, 1 replaced", "id,v\n1,1\n2,1\n1,2\n", "--key", "id")
	d.loadText(3, "table t: 1 inserted, 2 replaced", "id,v\n1,2\n2,3\n3,-1\n4,1\n", "--key", "id")
	d.loadText(0, "table t: 1 inserted, 1 replaced", "id\n1\n5\n", "--key", "id")
	d.expect("SELECT concat_ws('|', id, v) FROM t ORDER BY id", "1|2 2|3 4|1 5")
}

func testPartialUpsert(d database) {
	d.query("CREATE TABLE t (sku VARCHAR(9) PRIMARY KEY, name VARCHAR(9) NOT NULL UNIQUE, price INTEGER); INSERT INTO t VALUES ('a', 'x', 1), ('b', 'y', 2)")
	d.loadText(3, "table t: 0 inserted, 2 replaced", "price,sku\n5,a\n6,new\n7,a\n", "--key", "sku")
	d.expect("SELECT concat_ws('|', sku, name, price) FROM t ORDER BY sku", "a|x|7 b|y|2")
}

func testSQLiteAffinity(d database) {
	d.expectValues("STRING", "v", "01234", "", "1234", "1234", "1.10", "", "12e5", "", "1.5", "1.5", "abc", "abc")
	d.expectValues("BIT", "v", "true", "1", "0", "0")
	d.expectValues("UUID", "v", "12345678901234567890123456789012", "", "0-1", "0-1")
	d.expectValues("NUMERIC", "v", "9007199254740993", "9007199254740993", "0.5", "0.5", "0.12345678901234567890", "")
	d.query("DROP TABLE t; CREATE TABLE t (id INTEGER, code ANY) STRICT")
	d.loadText(0, `new column "day" (TEXT)`, "id,code,day,ok\n1,007,2024-01-31,true\n")
	d.expect("SELECT concat_ws('|', id, code, day, ok) FROM t", "1|007|2024-01-31|1")
}

func testSQLiteTriggers(d database) {
	d.query(`CREATE TABLE t (id INTEGER, note TEXT); CREATE TABLE digits (digit INTEGER PRIMARY KEY);
CREATE TRIGGER collect AFTER INSERT ON t BEGIN INSERT OR IGNORE INTO digits VALUES (new.id % 10); END;
CREATE TRIGGER refuse BEFORE INSERT ON t WHEN new.id > 5000 AND new.id % 4 = 0 BEGIN SELECT RAISE(ROLLBACK, 'no'); END`)
	d.loadText(0, "5000 written", numbered(5000))
	d.loadText(3, "5360 written, 0 dropped, 120 set aside", numbered(5480), "--again")
	d.loadText(1, "rolls back", "id\n1\n6000\n", "--mode", "replace")
	d.expect("SELECT concat_ws('|', count(*), (SELECT count(*) FROM digits)) FROM t", "10360|10")
}

func testMySQLTypes(d database) {
	d.expectValues("BIT(8)", "v + 0", "1", "1", "0", "0", "255", "255", "256", "")
	d.expectValues("BIT(1)", "v + 0", "true", "1", "0", "0", "2", "")
	d.expectValues("ENUM('small', 'medium', '1')", "v", "2", "", "1", "1", "medium", "medium", "large", "")
	d.expectValues("SET('a', 'b')", "v", "3", "", "a,b", "a,b")
	d.expectValues("BIGINT UNSIGNED", "v", "18446744073709551615", "18446744073709551615", "18446744073709551616", "", "-1", "", "1.5", "", "7", "7")
	d.expectValues("TINYINT(1)", "v", "5", "5", "true", "1", "200", "")
	d.expectValues("YEAR", "v", "24", "", "2024", "2024")
	d.expectValues("TIME", "v", "2024-01-31 10:00:00", "", "10:00:00", "10:00:00")
	d.expectValues("VARCHAR(9) CHARACTER SET utf8mb3", "v", "🙂", "", "é", "é")
	d.query("DROP TABLE t; CREATE TABLE t (id INTEGER) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (2))")
	d.loadText(3, "1 written", "id\n1\n2\n")
}

func testMySQLEnginesAndIndexes(d database) {
	d.query("CREATE TABLE t (id INTEGER) ENGINE = MyISAM")
	d.loadText(1, "ENGINE = InnoDB", "id\n1\n")
	d.query("DROP TABLE t; CREATE TABLE t (url VARCHAR(20), v INTEGER, UNIQUE (url(3)))")
	d.loadText(3, "1 inserted, 0 replaced", "url,v\nabcd,1\nabce,2\n", "--key", "url")
	d.expect("SELECT concat_ws('|', url, v) FROM t", "abcd|1")
}

func testMySQLUsers(d database) {
	other := d.withURL(d.server.NewDatabase(d))
	d.write("t.csv", "id\n1\n")
	other.load(0, "1 written", "t.csv")
	other.load(0, "1 written", "t.csv", "--table", filepath.Base(d.url)+".t")
	d.load(0, "already in the table", "t.csv")
	d.query(fmt.Sprintf("CREATE USER loader IDENTIFIED BY '%s'; GRANT SELECT, INSERT ON t TO loader", servers.Password))
	loader := d.withURL(strings.Replace(d.url, servers.User, "loader", 1))
	loader.loadText(1, "GRANT CREATE, SELECT", "id\n2\n")
	other.query("GRANT ALL ON * TO loader")
	loader.loadText(0, "1 written", "id\n2\n", "--progress-schema", filepath.Base(other.url))
}

func testMySQLTimeZone(d database) {
	d.query("CREATE TABLE t (id INTEGER PRIMARY KEY, at TIMESTAMP NULL, made DATETIME DEFAULT CURRENT_TIMESTAMP)")
	inZone := d.withURL(d.url + "?time_zone=%27-03:30%27")
	inZone.loadText(0, "1 written", "id,at\n1,2024-01-01T01:00:00+01:00\n")
	inZone.loadText(0, "1 written", "id,at\n2,2024-01-01T00:00:00Z\n", "--key", "id")
	d.expect("SELECT DISTINCT concat_ws('|', unix_timestamp(at), round(timestampdiff(MINUTE, made, utc_timestamp()) / 30)) FROM t", "1704067200|7")
}

func testPostgresTimeZone(d database) {
	d.query("CREATE TABLE t (at TIMESTAMPTZ, tag UUID, made TIMESTAMP DEFAULT now())")
	inZone := d.withURL(d.url + "?timezone=Asia/Tokyo")
	inZone.loadText(0, "1 written", "at\n2024-01-01 00:00:00\n")
	inZone.loadText(0, "1 written", "at,tag\n2024-01-01 00:00:00,"+strings.Repeat("a", 32)+"\n")
	d.expect("SELECT DISTINCT at, round(extract(epoch FROM made - localtimestamp) / 3600) FROM t", "2024-01-01 00:00:00+00|9")
}

func testPostgresTypes(d database) {
	d.query("CREATE DOMAIN cents AS numeric(6,2); CREATE DOMAIN price AS cents")
	d.expectValues("price", "v", "1.239", "", "1.23", "1.23")
	d.expectValues("price[]", "v", "{1.239}", "", `{"1.239"}`, "", "[1.239]", "", "{1.5,NULL}", "{1.50,NULL}", "[[1],[2]]", "{{1.00},{2.00}}")
	d.expectValues("text[]", "v", `["a\"b",null,"NULL"]`, `{"a\"b",NULL,"NULL"}`, "{x}", "{x}", "[]", "{}")
	d.expectValues("varchar(2)[]", "v", `["ab "]`, "", `["ab"]`, "{ab}")
	d.expectValues("time(0)", "v", "10:00:00+02", "", "2024-01-31 10:00:00", "", "10:00:00.5", "", "1:05 PM", "13:05:00")
	d.expectValues("interval day", "v", "1 day 2 hours", "", "3 days", "3 days")
	d.expectValues("interval", "v", "00:00:00.1234567", "", "1 day 02:00:00", "1 day 02:00:00")
	d.expectValues("numeric(38,0)", "v", "89014103211118510720", "89014103211118510720", "089014103211118510720", "")
	d.expectValues("numeric", "v", "NaN", "NaN", "Infinity", "Infinity", "-inf", "-Infinity")
	d.expectValues("real", "v", "nan", "NaN", "-Infinity", "-Infinity")
	d.expectValues("date", "v", "infinity", "infinity", "-infinity", "-infinity", "NaN", "")
	d.query("DROP TABLE t; CREATE TABLE t (at timestamptz, x float8, n numeric, tags text[])")
	d.loadText(0, "1 written", "at,x,n\ninfinity,NaN,89014103211118510720\n")
	d.write("t.jsonl", `{"at":"-infinity","x":"Infinity","n":89014103211118510721,"tags":["a",1]}`)
	d.load(0, "1 written", "t.jsonl")
	d.expect("SELECT * FROM t", "infinity|NaN|89014103211118510720|NULL -infinity|Infinity|89014103211118510721|{a,1}")
}

func testPostgresKeys(d database) {
	d.query("CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, boss bigint REFERENCES t DEFERRABLE INITIALLY DEFERRED, note text)")
	const rowCount = 3000
	text := fmt.Sprintf("id,boss,note\n1,%d,\n", rowCount)
	for id := 2; id <= rowCount; id++ {
		text += fmt.Sprintf("%d,,%s\n", id, strings.Repeat("n", 1500))
	}
	d.loadText(0, "3000 written", text)
	d.query("TRUNCATE t")
	d.loadText(0, "3000 inserted, 0 replaced", text, "--key", "id", "--again")
	d.loadText(3, "1 inserted, 0 replaced", "id,boss\n5000,6000\n5001,1\n", "--key", "id")
	d.query("CREATE TABLE child (id bigint REFERENCES t DEFERRABLE); INSERT INTO child VALUES (2)")
	d.loadText(0, "3000 inserted, 0 replaced", text, "--key", "id", "--mode", "replace")
	d.loadText(1, "cannot commit", "id\n1\n", "--mode", "replace")
	d.expect("SELECT count(*) FROM t", "3000")
	d.query("DROP TABLE t CASCADE; CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 1)")
	d.loadText(0, "1 inserted, 1 replaced", "id,v\n1,2\n2,2\n", "--key", "id")
}

// createRole returns d as a new role, which may read and write the existing tables in the list tables.
func (d database) createRole(role, tables string) database {
	d.query(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'; GRANT SELECT, INSERT, UPDATE ON %s TO %[1]s", role, servers.Password, tables))
	return d.withURL(strings.Replace(d.url, servers.User, role, 1))
}

func testPostgresRoles(d database) {
	d.query("CREATE TABLE t (id int); CREATE SCHEMA own")
	d.write("t.csv", "id\n1\n")
	limited := d.createRole("limited", "t")
	limited.load(0, "not recorded", "t.csv")
	limited.load(1, `GRANT USAGE, CREATE ON SCHEMA "public" TO limited`, "t.csv")
	d.query("GRANT USAGE, CREATE ON SCHEMA own TO limited")
	for _, expectedReport := range []string{"1 written", "already in the table"} {
		limited.load(0, expectedReport, "t.csv", "--progress-schema", "own")
	}
	d.load(0, "1 written", "t.csv", "--table", "other")
	second := d.createRole("second", "t")
	d.query("GRANT CREATE ON SCHEMA public TO second")
	second.load(0, `GRANT SELECT, INSERT, UPDATE, DELETE ON "public"."_datastash_progress" TO second`, "t.csv")
	second.load(0, "already in the table", "t.csv")
	d.expect("SELECT count(*) FROM t", "3")
}

func testRowSecurity(d database) {
	d.query(`CREATE TABLE t (id int PRIMARY KEY, v int, extra int); INSERT INTO t VALUES (9, 9); ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY reads ON t FOR SELECT USING (true); CREATE POLICY writes ON t USING (id < 9)`)
	tenant := d.createRole("tenant", "t")
	d.query("GRANT CREATE ON SCHEMA public TO tenant")
	tenant.loadText(3, "2 written", "id,v\n1,1\n10,1\n2,1\n")
	tenant.loadText(3, "1 inserted, 1 replaced", "id,v\n1,2\n9,2\n3,2\n", "--key", "id")
	d.expect("SELECT id, v FROM t ORDER BY id", "1|2 2|1 3|2 9|9")
}

func testResolvedNames(d database) {
	schemaName := "public"
	if !d.isPostgres() {
		schemaName = filepath.Base(d.url)
	}
	d.write("t.csv", "id\n1\n")
	d.load(0, "1 written", "t.csv", "--table", schemaName+".t")
	d.load(0, "already in the table", "t.csv")
	// Release 1.0.0 stored the name as it was given, and nothing about resolving it.
	d.query("DELETE FROM _datastash_progress WHERE kind = 'resolved'")
	d.load(0, "already in the table", "t.csv", "--table", schemaName+".t")
	d.query("DELETE FROM _datastash_progress WHERE kind = 'resolved'; UPDATE _datastash_progress SET table_name = '" + schemaName + ".t'")
	d.load(0, "already in the table", "t.csv")
	d.load(0, "already in the table", "t.csv", "--table", schemaName+".t")
	d.expect("SELECT count(*) FROM t", "1")
}

func testSearchPath(d database) {
	d.write("t.csv", "id\n1\n")
	d.load(0, "1 written", "t.csv")
	d.query("CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t (id int); CREATE TABLE b.t (id int)")
	for _, schemaName := range []string{"a", "b"} {
		d.withURL(d.url+"?search_path="+schemaName+",public").load(0, "1 written", "t.csv")
		d.withURL(d.url+"?search_path="+schemaName).load(0, "already in the table", "t.csv")
		d.load(0, "already in the table", "t.csv", "--table", schemaName+".t")
	}
	// Release 1.0.0 stored the bare name, wherever the search path found the table.
	d.query("DROP TABLE t; DELETE FROM _datastash_progress WHERE table_name <> 'a.t' OR kind = 'resolved'; UPDATE _datastash_progress SET table_name = 't'")
	for _, name := range []string{"t", "a.t"} {
		d.withURL(d.url+"?search_path=a,public").load(0, "already in the table", "t.csv", "--table", name)
	}
}

func testPgBouncer(d database) {
	pooled := d.withURL(strings.Replace(d.url, d.server.Addr, servers.PgBouncer(d, d.server).Addr, 1))
	pooled.loadText(0, "1 written", "id,v\n1,a\n")
	pooled.loadText(0, "1 inserted, 1 replaced", "id,v\n1,b\n2,c\n", "--key", "id")
	var inputs string
	for i := range 8 {
		inputs += fmt.Sprintf(`jdbc { jdbc_connection_string => %q statement => "SELECT %d AS n FROM t WHERE id = 1" type => "%[2]d" } `, pooled.url, i)
	}
	for range 3 {
		result := clitest.Run(d, d.dir, "", "--once", "-e", `input { `+inputs+`} output { stdout { codec => line { format => "%{type}%{n}" } } }`)
		if lines := slices.Sorted(slices.Values(strings.Fields(result.Stdout))); fmt.Sprint(lines) != "[00 11 22 33 44 55 66 77]" {
			d.Fatalf("the inputs read %v:\n%s", lines, result.Stderr)
		}
	}
}

func testFrozenServer(d database) {
	options := "?timeout=1s&tls=false"
	if d.isPostgres() {
		options = "?connect_timeout=1&sslmode=disable"
	}
	result := clitest.Run(d, d.dir, "freeze now\n", "-e", fmt.Sprintf(`input { stdin {} } output { sql { url => %q table => "t" give_up_after => 6 } }`,
		d.server.FreezeAt(d, d.url, "freeze now")+options))
	if result.Status != 1 || !strings.Contains(result.Stderr, "stopped responding") {
		d.Errorf("status %d, expected 1:\n%s", result.Status, result.Stderr)
	}
}

func testStopWhileLocked(d database) {
	d.loadText(0, "1 written", "id\n1\n")
	address, err := sqldb.ParseAddress(d.url)
	d.must(err)
	locker := sqldb.OpenReader(address, nil)
	defer locker.Close()
	lock, countWaiters := "LOCK TABLES t WRITE", "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'"
	if d.isPostgres() {
		lock, countWaiters = "BEGIN; LOCK TABLE t", "SELECT count(*) FROM pg_locks WHERE NOT granted"
	}
	_, err = locker.Query(d.Context(), lock)
	d.must(err)
	d.write("t.csv", "id\n2\n")
	process := clitest.Start(d, d.dir, "import", "t.csv", "--to", d.url)
	clitest.Await(d, "the import to wait for the lock", func() bool { return d.query(countWaiters) != "0" })
	if result := process.Stop(os.Interrupt); result.Status != 1 {
		d.Errorf("status %d, expected 1:\n%s", result.Status, result.Stderr)
	}
	locker.Close()
	d.load(0, "1 written", "t.csv")
}
