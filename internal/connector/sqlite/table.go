package sqlite

import (
	"strings"

	"datastash/event"
	"datastash/internal/format/schema"
)

// Table is a table without affinities, which is filled in bulk.
type Table struct {
	db        *DB
	name      string
	width     int
	one, many *Statement
	manyCells int
}

// CreateTable makes a table. Rows will have cells only for the columns in filled.
func (db *DB) CreateTable(name string, columns, filled []string) (*Table, error) {
	if len(columns) == 0 {
		columns = []string{"_"} // a table needs one
	}
	t := &Table{db: db, name: schema.SQLite.Quote(name), width: len(filled)}
	err := db.Exec("create table " + t.name + " (" + schema.SQLite.QuoteAll(columns) + ")")
	if err != nil || t.width == 0 {
		return t, err
	}
	// Most of an INSERT's cost is in starting and ending it.
	const cellsPerInsert = 256
	rows := max(cellsPerInsert/t.width, 1)
	row := "(?" + strings.Repeat(",?", t.width-1) + ")"
	insert := "insert into " + t.name + " (" + schema.SQLite.QuoteAll(filled) + ") values " + row
	if t.one, _, err = db.Prepare(insert); err != nil {
		return nil, err
	}
	t.many, _, err = db.Prepare(insert + strings.Repeat(","+row, rows-1))
	t.manyCells = rows * t.width
	return t, err
}

// Append adds rows, given as their cells one after another, and returns how many.
func (t *Table) Append(cells []event.Value) (rows int, err error) {
	for len(cells) > 0 && err == nil {
		insert, n := t.many, t.manyCells
		if len(cells) < n {
			insert, n = t.one, t.width
		}
		err = insert.Run(cells[:n], nil)
		cells, rows = cells[n:], rows+n/t.width
	}
	return rows, err
}

// Truncate removes all rows.
func (t *Table) Truncate() error { return t.db.Exec("delete from " + t.name) }
