package sqldb

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"strings"
)

// run is consecutive rows that fill the same columns.
type run struct {
	to      *target
	rows    [][]byte
	origins []origin
}

type origin struct {
	batch *Batch
	row   int
}

// load writes the rows that are neither refused nor in the table already.
func (c *commit) load(ctx context.Context) error {
	r := &c.db.run
	r.to, r.rows, r.origins = nil, r.rows[:0], r.origins[:0]
	if c.rollbacks != nil {
		c.rollbacks.triedCount = 0
	}
	for _, b := range c.batches {
		if b.withdrawn {
			continue
		}
		b.Rejections, b.written = nil, 0
		if b.Repeated {
			continue
		}
		if to := b.streamTarget(); to != nil && !c.useSavepoints {
			if err := c.add(ctx, r, to, b.data); err != nil {
				return err
			}
			b.written = len(b.rows)
			continue
		}
		typeErrors := b.typeErrors
		for i, row := range b.rows {
			rejection := ""
			if row.to == nil {
				rejection, typeErrors = typeErrors[0].Reason, typeErrors[1:]
			}
			if b.checkpoint != nil && b.chunk.Rows[i].Offset < b.checkpoint.saved.End.Offset {
				continue
			}
			if rejection == "" && b.chunk != nil {
				rejection = b.chunk.Rows[i].Refusal // An earlier attempt rejected it.
			}
			if rejection == "" && c.rollbacks != nil {
				rejection = c.rollbacks.reasons[origin{b, i}]
			}
			if rejection != "" {
				b.Rejections = append(b.Rejections, Rejection{i, rejection})
				continue
			}
			if err := c.add(ctx, r, row.to, b.data[row.start:row.end]); err != nil {
				return err
			}
			if b.written++; c.useSavepoints {
				r.origins = append(r.origins, origin{b, i})
			}
		}
	}
	return c.flush(ctx, r)
}

// streamTarget returns the target of a batch whose rows can all go as one, or nil.
// COPY needs no telling where a row ends.
func (b *Batch) streamTarget() *target {
	if b.layout == nil || b.wireFormat != copyBinary && b.wireFormat != copyText || len(b.rows) == 0 || b.chunk != nil && b.chunk.Refused() ||
		b.checkpoint != nil && b.chunk.Rows[0].Offset < b.checkpoint.saved.End.Offset ||
		slices.ContainsFunc(b.rows, func(row encodedRow) bool { return row.to != b.rows[0].to }) {
		return nil
	}
	return b.rows[0].to
}

func (c *commit) add(ctx context.Context, r *run, to *target, row []byte) (err error) {
	if r.to != to && r.to != nil && !r.to.equal(to) {
		err = c.flush(ctx, r)
	}
	r.to, r.rows = to, append(r.rows, row)
	return err
}

func (c *commit) flush(ctx context.Context, r *run) (err error) {
	switch {
	case len(r.rows) == 0:
	case c.useSavepoints:
		err = c.bisectFailedRows(ctx, r)
	default:
		if err = c.loadRows(ctx, r.to, r.rows); err != nil && c.db.conn.classifyError(err) == errorRow {
			c.useSavepoints, err = true, errRestartTransaction
		}
	}
	r.rows, r.origins = r.rows[:0], r.origins[:0]
	return err
}

func (c *commit) loadRows(ctx context.Context, to *target, rows [][]byte) error {
	insertedCount, err := c.db.conn.load(ctx, to, rows)
	if err == nil {
		c.insertedCounts[to.table] += insertedCount
	}
	return err
}

// rolledBackError is the error of a row that has ended the transaction, savepoints included.
type rolledBackError struct{ error }

func (e rolledBackError) Unwrap() error { return e.error }

// rollbackSearch finds such rows by trying one at a time, with a restart after each.
type rollbackSearch struct {
	reasons map[origin]string
	// triedCount counts the rows of this transaction, of which the first safeCount are known not to end it.
	triedCount, safeCount int
}

func (s *rollbackSearch) countRows() int {
	if s == nil {
		return 0
	}
	return len(s.reasons)
}

// bisectFailedRows loads a run in steps that halve after a failure and double after a
// success. A few bad rows then cost little, and many cost one try each.
func (c *commit) bisectFailedRows(ctx context.Context, r *run) error {
	conn := c.db.conn
	for first, step := 0, len(r.rows); first < len(r.rows); {
		step = min(step, len(r.rows)-first)
		search := c.rollbacks
		if search != nil {
			step = min(step, max(search.safeCount-search.triedCount, 1))
		}
		if err := execAll(ctx, conn, "SAVEPOINT rows_tried"); err != nil {
			return err
		}
		failure := c.loadRows(ctx, r.to, r.rows[first:first+step])
		if errors.As(failure, new(rolledBackError)) {
			if search == nil {
				c.rollbacks = &rollbackSearch{reasons: map[origin]string{}}
			} else if search.safeCount = search.triedCount; step == 1 {
				search.reasons[r.origins[first]] = describeRowError(failure)
			}
			return errRestartTransaction
		} else if search != nil && (failure == nil || step == 1) {
			search.triedCount += step
		}
		if failure != nil {
			if conn.classifyError(failure) != errorRow {
				return failure
			}
			if err := execAll(ctx, conn, "ROLLBACK TO SAVEPOINT rows_tried"); err != nil {
				return err
			}
		}
		if err := execAll(ctx, conn, "RELEASE SAVEPOINT rows_tried"); err != nil {
			return err
		}
		switch {
		case failure == nil:
			first, step = first+step, 2*step
		case step > 1:
			step /= 2
		default:
			o := r.origins[first]
			o.batch.Rejections = append(o.batch.Rejections, Rejection{o.row, describeRowError(failure)})
			o.batch.written--
			first++
		}
	}
	return nil
}

func describeRowError(err error) string { return "the database refused the row: " + err.Error() }

// names returns the target's columns, quoted.
func (t *target) names() string {
	return t.table.db.address.Dialect.QuoteAll(t.layout.names(t.columns))
}

// listValues returns the columns and the VALUES of an INSERT, with placeholders for rowCount rows.
func (t *target) listValues(rowCount int) string {
	placeholders := make([]string, len(t.columns))
	for i, index := range t.columns {
		if placeholders[i] = "?"; t.layout.columns[index].zoned {
			placeholders[i] = "CONVERT_TZ(?, '+00:00', @@time_zone)" // MySQL's TIMESTAMP
		}
	}
	row := "(" + strings.Join(placeholders, ",") + ")"
	return " (" + t.names() + ") VALUES " + row + strings.Repeat(","+row, rowCount-1)
}

// isPartial reports whether the table has columns that the target lacks. A server
// checks the constraints of an INSERT on them before it looks for the key.
func (t *target) isPartial() bool { return len(t.columns) < len(t.layout.columns) }

// listAbsentRequired returns the required columns that the target lacks.
func (t *target) listAbsentRequired() (indexes []int) {
	for i, c := range t.layout.columns {
		if c.isRequired && !slices.Contains(t.columns, i) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// each writes a pattern once for each of some columns, with its quoted name in
// place of @, and joins the results.
func (t *target) each(columns []int, pattern, separator string) string {
	parts := t.layout.names(columns)
	for i, name := range parts {
		parts[i] = strings.ReplaceAll(pattern, "@", t.table.db.address.Dialect.Quote(name))
	}
	return strings.Join(parts, separator)
}

// onConflict is how Postgres and SQLite end an upsert.
func (t *target) onConflict() string {
	clause := " ON CONFLICT (" + t.each(t.layout.key, "@", ", ") + ") DO "
	if others := t.others(); len(others) > 0 {
		return clause + "UPDATE SET " + t.each(others, "@ = excluded.@", ", ")
	}
	return clause + "NOTHING"
}

// others returns the target's columns that are not in the key.
func (t *target) others() []int {
	return slices.DeleteFunc(slices.Clone(t.columns), func(i int) bool { return slices.Contains(t.layout.key, i) })
}

// statementRows says how many of the next rows go in one INSERT: a power of
// two, so that few statements need preparing.
func statementRows(rows [][]byte, maxRows int) int {
	n, size := 0, 0
	for n < min(len(rows), maxRows) && size < 1<<20 {
		size += len(rows[n])
		n++
	}
	return 1 << (bits.Len(uint(max(n, 1))) - 1)
}
