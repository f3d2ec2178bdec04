package sqldb

import (
	"context"
	"errors"
	"strconv"

	"github.com/go-sql-driver/mysql"

	"datastash/internal/format/schema"
)

// entryPage is the kind of an entry with a part of a Progress.Manifest.
const entryPage = "page"

// Pages holds the parts of manifests that are too long to rewrite with each
// commit, by name. An empty text deletes the page.
type Pages map[string]string

// HistoryUpdate is one transaction on the progress of a table's sources.
type HistoryUpdate struct {
	// Expected is what Sources returned. Stored replaces the Note, End and Manifest
	// of sources, or adds them. Deleted are some of Expected.
	Expected, Stored, Deleted []Progress
	Pages                     Pages
}

// ReadPage returns the text of a page.
func (t *Table) ReadPage(ctx context.Context, name string) (text string, err error) {
	err = t.db.do(ctx, func() error {
		e, found, err := t.db.read(ctx, t.entryID(entryPage, name))
		if err == nil && !found {
			return &usageError{ErrSuperseded} // the load that continues a load deletes its pages
		}
		text = e.state
		return err
	})
	return text, err
}

func (t *Table) writePages(ctx context.Context, pages Pages) error {
	for name, text := range pages {
		e := t.entry(entryPage, name)
		e.state = text
		err := t.deleteEntry(ctx, e.id)
		if err == nil && text != "" {
			_, err = t.db.insert(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) deleteEntry(ctx context.Context, id string) error {
	_, err := t.db.execCheckpoint(ctx, "DELETE FROM "+checkpointTable+" WHERE id = ?", id)
	return err
}

// UpdateHistory applies update before anyone writes its sources. It is ErrSuperseded if one
// of them is no longer as expected. A writer that had begun one of them is superseded itself.
func (t *Table) UpdateHistory(ctx context.Context, update HistoryUpdate) error {
	expected := map[string]Progress{}
	for _, p := range update.Expected {
		expected[p.Source] = p
	}
	apply := func() error {
		for _, p := range update.Deleted {
			if err := t.deleteProgress(ctx, p); err != nil {
				return err
			}
		}
		for _, p := range update.Stored {
			if err := t.replaceProgress(ctx, expected[p.Source], p); err != nil {
				return err
			}
		}
		return t.writePages(ctx, update.Pages)
	}
	return t.db.do(ctx, func() error {
		if err := t.db.prepareCheckpointTable(ctx); err != nil {
			return err
		}
		return t.db.runTransaction(ctx, apply)
	})
}

func (p Progress) isSameState(other Progress) bool {
	return p.Note == other.Note && p.End == other.End && p.Done == other.Done
}

func (t *Table) deleteProgress(ctx context.Context, expected Progress) error {
	k := &sourceCheckpoint{table: t, source: expected.Source}
	switch err := k.load(ctx); {
	case err != nil || k.serial == 0:
		return err
	case !k.saved.isSameState(expected):
		return &usageError{ErrSuperseded}
	}
	return t.deleteEntry(ctx, t.entryID(entrySource, expected.Source))
}

func (t *Table) replaceProgress(ctx context.Context, expected, next Progress) error {
	k := &sourceCheckpoint{table: t, source: next.Source, name: next.Name, note: next.Note}
	switch err := k.load(ctx); {
	case err != nil || k.saved.isSameState(next): // as after a COMMIT whose response was lost
		return err
	case !k.saved.isSameState(expected):
		return &usageError{ErrSuperseded}
	}
	k.start()
	k.next.End, k.next.Manifest = next.End, next.Manifest
	stored, err := k.advance(ctx)
	if err == nil && !stored {
		return &usageError{ErrSuperseded}
	}
	return err
}

// runTransaction commits work durably. After an error, DB.do ends the connection.
func (db *DB) runTransaction(ctx context.Context, work func() error) error {
	if err := db.conn.begin(ctx, nil, false); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return execAll(ctx, db.conn, "COMMIT")
}

// CountRows counts the table's rows up to limit. If this user may not see them
// all, it returns limit, or 0 for a Postgres table without storage.
func (t *Table) CountRows(ctx context.Context, limit int64) (count int64, err error) {
	const selectDenied = 1142
	err = t.db.do(ctx, func() error {
		count = limit
		if t.db.address.Dialect == schema.Postgres {
			hidden, err := t.db.conn.query(ctx, `SELECT relkind = 'r' AND NOT relhassubclass AND pg_relation_size(oid) = 0 FROM pg_class
WHERE oid = to_regclass($1) AND (row_security_active(oid) OR NOT has_table_privilege(oid, 'SELECT'))`, t.name)
			if len(hidden) > 0 && hidden[0][0] == "t" {
				count = 0
			}
			if len(hidden) > 0 || err != nil {
				return err
			}
		}
		rows, err := t.db.conn.query(ctx, "SELECT count(*) FROM (SELECT 1 AS one FROM "+t.name+" LIMIT "+itoa(limit)+") AS counted")
		if server, ok := errors.AsType[*mysql.MySQLError](err); ok && server.Number == selectDenied {
			return nil
		} else if err == nil {
			count, err = strconv.ParseInt(rows[0][0], 10, 64)
		}
		return err
	})
	return count, err
}
