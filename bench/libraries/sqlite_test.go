package libraries

import (
	"database/sql"
	"testing"

	_ "modernc.org/sqlite"

	"datastash/event"
	"datastash/internal/connector/sqlite"
)

// Both sides insert rows one at a time into an in-memory table, and return a digest of it.
func BenchmarkSQLite(b *testing.B) {
	const (
		create = `CREATE TABLE products (id INTEGER, sku TEXT, name TEXT, category TEXT, price TEXT); BEGIN`
		insert = `INSERT INTO products VALUES (?, ?, ?, ?, ?)`
		digest = `SELECT count(*) || ' ' || sum(id) || ' ' || max(sku || name || category || price) FROM products`
	)
	rows := generateRows(10_000)
	compareResults(b, func() (result string) {
		db, err := sqlite.Open(":memory:", create)
		requireNoError(b, err)
		defer db.Close()
		statement, _, err := db.Prepare(insert)
		requireNoError(b, err)
		for i, row := range rows {
			values := []event.Value{event.Int(int64(i)), event.String(row[1]), event.String(row[2]), event.String(row[3]), event.String(row[4])}
			requireNoError(b, statement.Run(values, nil))
		}
		query, _, err := db.Prepare(digest)
		requireNoError(b, err)
		requireNoError(b, query.Run(nil, func() error {
			value, _ := query.ReadValue(0)
			result = string(value.AppendText(nil))
			return nil
		}))
		return result
	}, func() (result string) {
		db, err := sql.Open("sqlite", ":memory:")
		requireNoError(b, err)
		defer db.Close()
		db.SetMaxOpenConns(1)
		_, err = db.Exec(create)
		requireNoError(b, err)
		statement, err := db.Prepare(insert)
		requireNoError(b, err)
		for i, row := range rows {
			_, err := statement.Exec(i, row[1], row[2], row[3], row[4])
			requireNoError(b, err)
		}
		requireNoError(b, db.QueryRow(digest).Scan(&result))
		return result
	})
}
