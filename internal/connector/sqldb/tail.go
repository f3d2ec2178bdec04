package sqldb

import (
	"context"
	"fmt"
	"strconv"

	"datastash/internal/format/schema"
)

// tailPages is how much of a Postgres table's end Tail reads. A load leaves up
// to 64 empty pages there for each writer.
const tailPages = 1024

// Tail returns a table's columns and about its n newest rows as text, newest
// first, at a cost that does not grow with the table. MySQL keeps no such order,
// and gives any n. A table that is not there has no columns.
func (t *Table) Tail(ctx context.Context, n int) (names []string, rows [][]string, err error) {
	err = t.db.do(ctx, func() error {
		c, d := t.db.conn, t.db.address.Dialect
		columns, err := c.describe(ctx, t)
		if err != nil || len(columns) == 0 {
			return err
		}
		names = newLayout(columns).allNames()
		order, err := t.newestFirst(ctx)
		if err == nil {
			rows, err = c.query(ctx, "SELECT "+d.QuoteAll(names)+" FROM "+t.name+order+" LIMIT "+strconv.Itoa(n))
		}
		return err
	})
	return names, rows, err
}

func (t *Table) newestFirst(ctx context.Context) (string, error) {
	switch c := t.db.conn; t.db.address.Dialect {
	case schema.SQLite:
		found, err := c.query(ctx, "SELECT 1 FROM pragma_table_list(?) WHERE type = 'table' AND NOT wr", t.spec.Name)
		if len(found) > 0 {
			return " ORDER BY _rowid_ DESC", nil
		}
		return "", err
	case schema.Postgres:
		found, err := c.query(ctx, `SELECT pg_relation_size(oid) / current_setting('block_size')::int FROM pg_class
WHERE oid = to_regclass($1) AND relkind = 'r'`, t.name)
		if len(found) > 0 {
			pages, err := strconv.Atoi(found[0][0])
			return fmt.Sprintf(" WHERE ctid >= '(%d,0)' ORDER BY ctid DESC", max(pages-tailPages, 0)), err
		}
		return "", err
	}
	return "", nil
}
