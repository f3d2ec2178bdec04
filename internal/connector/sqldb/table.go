// Package sqldb writes rows to SQLite, Postgres and MySQL.
//
// Rows are gathered in a Batch and encoded there, on any goroutine. DB.Commit
// creates or alters the table if they need it, and writes them in one
// transaction with their idempotency key or their source's progress. A row
// that does not fit is refused alone, and no value is rounded or cut.
// Table.Output does all this for a pipeline.
//
// Only the types of a table that datastash created are ever changed, and a column
// that holds values never becomes text.
package sqldb

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"datastash/internal/format/schema"
)

// Spec says which table to write, and how.
type Spec struct {
	// Name is the table's, and Schema its Postgres schema or MySQL database.
	// Neither is split at dots. An empty Schema is the connection's.
	Name, Schema string

	// Columns, if known, are created before the first row. The text of their
	// values is parsed as their type, so it needs no coercion first. Other
	// fields get columns as they appear, typed by their values, with normalised
	// names.
	Columns []schema.Column
	// Fields, if set, names the field that fills each of Columns.
	Fields []string
	// Stats, if set, is what each of Columns was inferred from. The load then stops
	// if most rows do not fit. HasOnlyCells is set if they counted only text cells.
	Stats        []schema.Stats
	HasOnlyCells bool
	// Format is set if strings are the cells of a file. Empty text is then null.
	Format *schema.Format

	// Key names the columns that identify a row. A row replaces the values that
	// it has in the row with its key; one without a key is refused.
	Key []string
	// Audit fills the four ob_ columns.
	Audit bool
	// OnDrift applies once the table exists.
	OnDrift DriftPolicy
	// ProgressSchema, if set, holds the checkpoint table.
	ProgressSchema string
	// MayRepeat is set if rows are to be loaded even if the table has them already.
	MayRepeat bool
	// IsRefresh is set if one transaction replaces all rows.
	IsRefresh bool
	// Fixed tables must exist, and are never altered.
	Fixed bool
}

// Table is a table that is being written. It is safe for concurrent use.
type Table struct {
	// Log receives each Change; nil is the default logger. Set it before use.
	Log *slog.Logger

	db   *DB
	spec Spec
	// name is quoted and qualified.
	name string
	// declaredIndexes maps a field's name to its index in spec.Columns.
	declaredIndexes map[string]int
	// layout is the table as it was last seen, or nil before readLayout.
	layout                       atomic.Pointer[layout]
	changeLog                    changeLog
	insertedCount, replacedCount atomic.Int64
	// resolved and storedLabel are set by resolve, and isMarked by markResolved.
	resolved    *tableInfo
	storedLabel string
	isMarked    bool
	// sourceRowCount is by Spec.Stats. typeErrorCount, which DB.mu guards, counts committed rejections.
	sourceRowCount, typeErrorCount int64
}

// Table returns a writer for a table. It does not touch the database.
func (db *DB) Table(spec Spec) *Table {
	t := &Table{db: db, spec: spec, name: db.address.Dialect.Quote(spec.Name), declaredIndexes: map[string]int{}}
	if spec.Schema != "" {
		t.name = db.address.Dialect.Quote(spec.Schema) + "." + t.name
	}
	for i, c := range spec.Columns {
		if spec.Fields != nil {
			c.Name = spec.Fields[i]
		}
		t.declaredIndexes[c.Name] = i
	}
	for i := range spec.Stats {
		stats := &spec.Stats[i]
		t.sourceRowCount = max(t.sourceRowCount, stats.Values()+stats.Counts[schema.Null]+stats.Blank)
	}
	return t
}

// Prepare connects, and makes the table ready for Spec.Columns. Commit does
// that too, but this reports an error before any row is read.
func (t *Table) Prepare(ctx context.Context) error {
	return t.db.do(ctx, func() error { return t.evolve(ctx, nil, nil) })
}

// getDisplayName returns the table's name as it was given.
func (t *Table) getDisplayName() string {
	if t.spec.Schema != "" {
		return t.spec.Schema + "." + t.spec.Name
	}
	return t.spec.Name
}

// RowCounts counts committed rows. Replaced counts those whose key was in the
// table already, also from an earlier row of the same load.
type RowCounts struct {
	Inserted int64 `json:"inserted"`
	Replaced int64 `json:"replaced"`
}

// GetRowCounts returns the counts so far.
func (t *Table) GetRowCounts() RowCounts {
	return RowCounts{t.insertedCount.Load(), t.replacedCount.Load()}
}

// LogRowCounts reports the counts of an upsert that has written rows.
func (t *Table) LogRowCounts() {
	if counts := t.GetRowCounts(); len(t.spec.Key) > 0 && counts != (RowCounts{}) {
		t.getLogger().Info(fmt.Sprintf("table %s: %d inserted, %d replaced", t.getDisplayName(), counts.Inserted, counts.Replaced))
	}
}
