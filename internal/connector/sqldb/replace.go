package sqldb

import (
	"context"
	"fmt"

	"datastash/internal/format/schema"
)

// A replacement is one transaction that deletes the old rows and inserts the new, so
// readers see either, and the table keeps its views, indexes and grants.

// entryReplacement is the kind of the entry whose lock serializes the replacements of a table.
const entryReplacement = "replace"

// nestingConn is a connection in an open transaction, in which each further transaction is a savepoint.
type nestingConn struct{ conn }

func (c *nestingConn) begin(ctx context.Context, _ []*Table, _ bool) error {
	return execAll(ctx, c.conn, "SAVEPOINT delivery")
}

func (c *nestingConn) exec(ctx context.Context, sql string, args ...string) (int64, error) {
	switch sql {
	case "COMMIT":
		return 0, execAll(ctx, c.conn, "RELEASE SAVEPOINT delivery")
	case "ROLLBACK":
		return 0, execAll(ctx, c.conn, "ROLLBACK TO SAVEPOINT delivery", "RELEASE SAVEPOINT delivery")
	}
	return c.conn.exec(ctx, sql, args...)
}

// withSchemaLock refuses, since MySQL would commit before the DDL.
func (*nestingConn) withSchemaLock(context.Context, func() error) error {
	return failf("the table's columns would have to change in the middle of --mode replace; its old rows are kept")
}

// classifyError allows no retry, since a new connection would not be in the transaction.
func (c *nestingConn) classifyError(err error) errorClass {
	if c.conn.classifyError(err) == errorRow {
		return errorRow
	}
	return errorPermanent
}

// beginReplace opens the transaction, and deletes the table's rows and progress.
func (o *Output) beginReplace(ctx context.Context) error {
	t, db := o.table, o.table.db
	o.StreamCopy = false
	return db.do(ctx, func() error {
		if err := db.prepareCheckpointTable(ctx); err != nil {
			return err
		}
		if err := t.checkNoCascade(ctx); err != nil {
			return err
		}
		lock := t.entry(entryReplacement, "")
		if _, err := db.insert(ctx, lock); err != nil {
			return err
		}
		if err := db.conn.begin(ctx, []*Table{t}, false); err != nil {
			return err
		}
		if _, _, err := db.read(ctx, lock.id); err != nil {
			return err
		}
		if err := execAll(ctx, db.conn, "DELETE FROM "+t.name); err != nil {
			return fmt.Errorf("cannot delete the rows of the table %q: %w", t.getDisplayName(), err)
		}
		_, err := db.execCheckpoint(ctx, "DELETE FROM "+checkpointTable+" WHERE table_name = ? AND kind IN (?, ?)", t.label(), entrySource, entryPage)
		if err == nil {
			o.replacement = &nestingConn{db.conn}
			db.conn = o.replacement
		}
		return err
	})
}

// checkNoCascade refuses a table whose deleted rows would delete or change those of another.
// SQLite enforces no foreign key on this connection.
func (t *Table) checkNoCascade(ctx context.Context) (err error) {
	var referrers [][]string
	switch t.db.address.Dialect {
	case schema.Postgres:
		referrers, err = t.db.conn.query(ctx, `SELECT conrelid::regclass FROM pg_constraint
WHERE confrelid = to_regclass($1) AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd')`, t.name)
	case schema.MySQL:
		referrers, err = t.db.conn.query(ctx, `SELECT table_name FROM information_schema.referential_constraints
WHERE unique_constraint_schema = coalesce(nullif(?, ''), database()) AND referenced_table_name = ? AND table_name <> referenced_table_name
AND delete_rule IN ('CASCADE', 'SET NULL')`, t.spec.Schema, t.spec.Name)
	}
	if len(referrers) > 0 {
		return failf("--mode replace would delete or change rows of the table %s, whose foreign key to %q has an ON DELETE action; use --key instead", referrers[0][0], t.getDisplayName())
	}
	return err
}

// HasStagedRows implements plugin.Stager.
func (o *Output) HasStagedRows() bool { return o.Replace }

// Finish commits a replacement.
func (o *Output) Finish(ctx context.Context) error {
	if !o.Replace {
		return nil
	}
	db := o.table.db
	return db.do(ctx, func() error {
		if db.conn != conn(o.replacement) {
			return failf("the connection was lost during --mode replace; the table's old rows are kept")
		}
		if err := execAll(ctx, o.replacement.conn, "COMMIT"); err != nil {
			return fmt.Errorf("cannot commit the new rows of the table %q: %w", o.table.getDisplayName(), err)
		}
		db.conn = o.replacement.conn
		return nil
	})
}
