package httpclient

import (
	"slices"

	"datastash/plugin"
)

// Row identifies one encoded event.
type Row struct {
	Chunk *plugin.Chunk
	Index int
}

// Bytes returns the row's encoding.
func (r Row) Bytes() []byte { return r.Chunk.Bytes(r.Index, r.Index+1) }

// Route returns what the encoder gave to Chunk.SetRoute.
func (r Row) Route() string { return r.Chunk.Rows[r.Index].Route }

// ListRows returns all rows of a chunk.
func ListRows(c *plugin.Chunk) []Row {
	rows := make([]Row, len(c.Rows))
	for i := range rows {
		rows[i] = Row{c, i}
	}
	return rows
}

// BuildIdempotencyKey returns the key of a request with rows, which share a chunk.
func BuildIdempotencyKey(rows []Row) string {
	var text [32]byte
	c, first, end := rows[0].Chunk, rows[0].Index, rows[len(rows)-1].Index+1
	if end-first == len(rows) {
		return string(c.AppendKey(text[:0], first, end))
	}
	subset := plugin.Chunk{Source: c.Source, Output: c.Output, Rows: make([]plugin.Row, len(rows))}
	for i, row := range rows {
		subset.Rows[i] = c.Rows[row.Index]
	}
	return string(subset.AppendKey(text[:0], 0, len(rows)))
}

// ItemErrors is the result of a request whose response reports on each row. An
// element is nil if its row was accepted.
type ItemErrors []*Error

func (ItemErrors) Error() string { return "some rows of the request failed" }

// batch is the unresolved rows of one request: those neither accepted nor rejected.
type batch struct {
	rows []Row
	// failure is set while the rows' last error needs isolation.
	failure *Error
	// itemErrors has an element for each row, if the last response had them.
	itemErrors ItemErrors
	// overtakenCount is how many of the first rows failed in a response that
	// accepted a later row.
	overtakenCount int
	// isSuspect marks a half of a batch that failed; isConfirmed, of one that failed
	// while the destination was available.
	isSuspect, isConfirmed bool
}

func newBatches(requests [][]Row) []batch {
	batches := make([]batch, len(requests))
	for i, rows := range requests {
		batches[i].rows = rows
	}
	return batches
}

func (b *batch) bisect() (left, right *batch) {
	half := len(b.rows) / 2
	return &batch{rows: slices.Clone(b.rows[:half]), isSuspect: true, isConfirmed: b.isConfirmed},
		&batch{rows: slices.Clone(b.rows[half:]), isSuspect: true, isConfirmed: b.isConfirmed}
}

// isBisectable reports whether the error of a failed batch may be that of only some rows.
func (b *batch) isBisectable() bool { return len(b.rows) > 1 && b.itemErrors == nil }
