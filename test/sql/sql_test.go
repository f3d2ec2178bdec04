// Package sql tests the SQL writer against real servers.
package sql

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"datastash/event"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// database is an empty database for one test.
type database struct {
	*testing.T
	dialect schema.Dialect
	url     string
	// server is nil for SQLite.
	server *servers.Server
}

// scenarios run on each database, one after another, so they may restart it.
var scenarios = map[string]func(database){}

func TestDatabases(t *testing.T) {
	for dialect, start := range map[schema.Dialect]func(testing.TB) *servers.Server{
		schema.SQLite: nil, schema.Postgres: servers.Postgres, schema.MySQL: servers.MariaDB,
	} {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			var server *servers.Server
			if start != nil {
				server = start(t)
			}
			for name, scenario := range scenarios {
				t.Run(name, func(t *testing.T) {
					d := database{t, dialect, filepath.Join(t.TempDir(), "test.db"), server}
					if server != nil {
						d.url = server.NewDatabase(t)
					}
					scenario(d)
				})
			}
		})
	}
}

// query reads with a client other than ours.
func (d database) query(statement string) string {
	d.Helper()
	if d.server != nil {
		return d.server.QueryIn(d, d.url, statement)
	}
	db, err := sql.Open("sqlite", d.url+"?_pragma=busy_timeout(10000)")
	d.must(err)
	defer db.Close()
	rows, err := db.Query(statement)
	d.must(err)
	defer rows.Close()
	var lines []string
	for rows.Next() {
		names, _ := rows.Columns()
		cells, texts := make([]any, len(names)), make([]string, len(names))
		for i := range cells {
			cells[i] = &sql.NullString{}
		}
		d.must(rows.Scan(cells...))
		for i, cell := range cells {
			if texts[i] = "NULL"; cell.(*sql.NullString).Valid {
				texts[i] = cell.(*sql.NullString).String
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	d.must(rows.Err())
	return strings.Join(lines, "\n")
}

func (d database) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d database) expect(statement string, lines ...string) {
	d.Helper()
	if got, want := d.query(statement), strings.Join(lines, "\n"); got != want {
		d.Errorf("%s gave\n%s\nwant\n%s", statement, got, want)
	}
}

func (d database) open() *sqldb.DB { return d.openAt(d.url) }

func (d database) openAt(url string) *sqldb.DB {
	address, err := sqldb.ParseAddress(url)
	d.must(err)
	db := sqldb.Open(address, nil)
	d.Cleanup(func() { db.Close() })
	return db
}

func (d database) batch(t *sqldb.Table, objects ...string) *sqldb.Batch {
	b := t.NewBatch()
	for _, text := range objects {
		v, err := new(event.Batch).ParseJSON(text)
		d.must(err)
		b.Add(v.Object().Fields)
	}
	return b
}

// write commits JSON objects, and checks which of them are refused: "[0 2]".
func (d database) write(spec sqldb.Spec, refused string, objects ...string) {
	d.Helper()
	db := d.open()
	defer db.Close()
	b := d.batch(db.Table(spec), objects...)
	d.must(db.Commit(context.Background(), b))
	rows := []int{}
	for _, r := range b.Rejections {
		rows = append(rows, r.Row)
	}
	if fmt.Sprint(rows) != refused {
		d.Errorf("refused %v, want rows %s", b.Rejections, refused)
	}
}
