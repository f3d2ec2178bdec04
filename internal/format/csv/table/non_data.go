package table

import (
	"errors"
	"slices"
	"strings"

	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
)

// maxOtherTables bounds the tables that are told apart below the first.
const maxOtherTables = 1000

var (
	totalsRow        = &format.RowIssue{Code: format.TotalsRow, Action: format.Drop}
	footerRow        = &format.RowIssue{Code: format.FooterRow, Action: format.Drop}
	unverifiedTotals = &format.RowIssue{
		Code: format.TotalsRow, Cause: errors.New("the row seems to hold totals, but its sums cannot be checked while rows above it are set aside; correct those rows"),
	}
)

// isSplit reports whether row has its cells, and is not dropped already.
func isSplit(row *format.Row) bool {
	issue := row.Issue
	return issue == nil || issue.Action != format.Drop && issue.Code != format.Malformed && len(row.Cells) > 0
}

// findEnd returns the zero End unless row seems to lie below the table.
func (w *scanWorker) findEnd(b *format.Block, row *format.Row, isApart bool) sniff.End {
	t := w.reader.Table
	if !isSplit(row) || !t.MayEnd(row.Cells, isApart) {
		return sniff.End{}
	}
	rest, isWhole := b.Ahead(row.Start)
	end := t.Ending(rest, isWhole, isApart)
	// To a strict reader, a single word below the table is a row that was cut short.
	if w.reader.Policy.Strict && (end.Second || end.RowKind == sniff.Notes && !strings.Contains(row.Record, " ")) {
		return sniff.End{}
	}
	return end
}

// findNonData drops row if it holds totals or a note, and notes if it starts another
// table. The block must have entered exclusively.
func (w *scanWorker) findNonData(b *format.Block, row *format.Row, isApart bool) {
	change := w.change
	switch {
	case !isSplit(row) || change != nil && change.Mismatch:
		return
	case change != nil && change.OtherTable:
		if (isApart || len(row.Cells) != change.Width) && len(w.reader.HeaderChanges) < maxOtherTables && sniff.MayBeHeader(row.Cells) {
			w.addChange(b, row, HeaderChange{OtherTable: true, Width: len(row.Cells)})
		}
		return
	}
	cells, end := row.Cells, sniff.End{}
	if change != nil && (row.Issue == nil || len(cells) == change.Width) {
		cells, _ = w.rows.reorder(slices.Clone(cells), change)
	}
	if change == nil || len(row.Cells) != change.Width {
		end = w.findEnd(b, row, isApart)
	}
	switch offset := b.Offset + int64(row.Start); {
	case w.isTotals(cells, end.RowKind == sniff.Totals):
		w.drop(row, offset, totalsRow)
	case end.RowKind == sniff.Totals && !end.Unproven && w.hasAnyRejected():
		row.Issue, w.reader.UnverifiedTotals = unverifiedTotals, append(w.reader.UnverifiedTotals, offset)
	case end.Second && end.Gap == 0:
		w.addChange(b, row, HeaderChange{OtherTable: true, Width: len(row.Cells)})
	case end.RowKind == sniff.Notes || end.RowKind == sniff.SecondTable:
		w.drop(row, offset, footerRow)
	}
}

// isTotals reports whether cells are the sums of all rows so far, or of those since the last totals.
func (s *rowScanner) isTotals(cells []csv.Cell, isOutermost bool) bool {
	shape, mayBeTotals := s.reader.Table.FindTotalsShape(cells)
	if !mayBeTotals {
		return false
	}
	all, group, withRejected := newColumnSums(s.reader.Table), newColumnSums(s.reader.Table), newColumnSums(s.reader.Table)
	s.mu.Lock()
	for _, worker := range s.workers {
		all.merge(&worker.sums, 1)
		withRejected.merge(&worker.rejectedSums, 1)
	}
	s.mu.Unlock()
	withRejected.merge(&all, 1)
	group.merge(&all, 1)
	group.merge(&s.sumsAtTotals, -1)
	if !slices.ContainsFunc([]*columnSums{&all, &group, &withRejected}, func(sums *columnSums) bool { return sums.isTotals(cells, shape, isOutermost) }) {
		return false
	}
	s.sumsAtTotals = all
	return true
}

func (s *rowScanner) hasAnyRejected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.workers, func(w *scanWorker) bool { return w.hasRejected })
}

func (s *rowScanner) drop(row *format.Row, offset int64, issue *format.RowIssue) {
	row.Issue, s.reader.DroppedOffsets = issue, append(s.reader.DroppedOffsets, offset)
	if s.excerpts[issue.Code] == "" || s.deferred != nil && row == &s.deferred.Row {
		firstLine, _, _ := strings.Cut(row.Record, s.reader.Table.Dialect.LineEnd)
		s.excerpts[issue.Code] = strings.Clone(schema.Excerpt(csv.Trim(firstLine)))
	}
}

// deferTopTotals removes the first of the table's rows if it may hold the totals of the others.
func (w *scanWorker) deferTopTotals(b *format.Block, rows []format.Row) []format.Row {
	first := &rows[0]
	if !isSplit(first) {
		return rows
	}
	if _, mayBeTotals := w.reader.Table.FindTotalsShape(first.Cells); !mayBeTotals {
		return rows
	}
	w.deferred = &format.DeferredRow{Line: first.Line, Record: strings.Clone(first.Record), Offset: b.Offset}
	return rows[1:]
}

// ResolveDeferred implements format.RowDeferrer.
func (s *rowScanner) ResolveDeferred() *format.DeferredRow {
	if s.deferred == nil {
		return nil
	}
	w, row := s.workers[0], &s.deferred.Row
	record := csv.Trim(row.Record)
	row.Cells, row.Issue = w.rows.classify(record)
	if s.isTotals(row.Cells, true) {
		s.drop(row, s.deferred.Offset, totalsRow)
	} else if row.Cells, row.Issue = w.rows.resolve(row.Cells, checkText(record, row.Issue), record, nil); row.IsLoaded() {
		w.addRow(row, nil)
	}
	return s.deferred
}

func (s *rowScanner) noteNonData(summary *format.Summary) {
	addNote := func(code format.IssueCode, text string, args ...any) {
		summary.Notef(text, args...)
		summary.Notes[len(summary.Notes)-1].Excerpt = s.excerpts[code]
	}
	totals := summary.Issues[format.TotalsRow]
	if totals.Count -= int64(len(s.reader.UnverifiedTotals)); totals.Count == 1 {
		addNote(format.TotalsRow, "skipping the totals row on line %d", totals.FirstLine)
	} else if totals.Count > 1 {
		addNote(format.TotalsRow, "skipping %s", totals.Describe("totals row"))
	}
	if notes := summary.Issues[format.FooterRow]; notes.Count > 0 {
		addNote(format.FooterRow, "skipping notes below the table: %s", notes.Describe("line"))
	}
	const maxNotedTables = 10
	outcome, notedCount := "is set aside", 0
	if s.reader.DropsOtherTables {
		outcome = "is skipped"
	}
	for _, change := range s.reader.HeaderChanges {
		if change.OtherTable && notedCount < maxNotedTables {
			summary.Notef("another table, from line %d, %s; import it with --skip %d", change.Line, outcome, change.Line-1)
			notedCount++
		}
	}
}
