package table

import (
	"slices"
	"strings"
	"sync"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/base/mem"
	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/schema"
)

// rowScanner finds the table's later headers, totals and notes, and the tables below it, in one pass.
//
// Workers classify their blocks concurrently, and then enter them in file order.
// A block with a row that changes the state below is finished alone, after all
// earlier blocks; any other goes on concurrently.
type rowScanner struct {
	reader  *Reader
	mu      sync.Mutex // guards workers
	workers []*scanWorker

	// change is the header change in effect.
	change *HeaderChange
	// isApart says that the last record was blank, totals or a note.
	isApart bool
	// sumsAtTotals holds the sums as they were at the last totals row.
	sumsAtTotals columnSums
	// deferred is a first row that may hold the totals of all the others.
	deferred *format.DeferredRow
	// excerpts holds the text of the first totals row and of the first note.
	excerpts map[format.IssueCode]string
}

type scanWorker struct {
	*rowScanner
	rows  *RowReader
	cells []csv.Cell
	sums  columnSums
	// filledWidth is the most cells that a row fills.
	filledWidth int
	// hasRejected is set once a row is rejected, whose numbers the sums may lack.
	hasRejected  bool
	rejectedSums columnSums
	// hasIssue is set if a row of the current block has an issue, or another width.
	hasIssue bool
	numbers  []schema.Packed
	// nullWidth is the number of columns to search for a bare empty cell, or 0 once hasNull is set.
	nullWidth int
	hasNull   bool
	// keys are the columns' if a later header has added some.
	keys []event.Key
}

// cellBuffers spares a run over many small files a new buffer for each.
var cellBuffers = sync.Pool{New: func() any { return new([]csv.Cell) }}

// NewRowScanner implements format.ScannerProvider.
func (r *Reader) NewRowScanner() format.RowScanner {
	r.description, r.isScanning = nil, true
	return &rowScanner{reader: r, sumsAtTotals: newColumnSums(r.Table), excerpts: map[format.IssueCode]string{}}
}

func (s *rowScanner) NewWorker() func([]format.Row, *format.Block) ([]format.Row, error) {
	w := &scanWorker{rowScanner: s, rows: s.reader.NewRowReader(), sums: newColumnSums(s.reader.Table), rejectedSums: newColumnSums(s.reader.Table)}
	w.cells = *cellBuffers.Get().(*[]csv.Cell)
	if t := s.reader.Table; !t.Dialect.EmptyText && !s.reader.Policy.Strict {
		w.nullWidth = t.Layout.CountNullableCells()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.workers = append(s.workers, w)
	return w.readRows
}

func (w *scanWorker) readRows(rows []format.Row, b *format.Block) ([]format.Row, error) {
	rows, mayChangeState := w.classifyBlock(rows, b)
	var change *HeaderChange
	var isApart bool
	b.Enter(func() (isExclusive bool) {
		change, isApart = w.change, w.isApart
		w.isApart = rows[len(rows)-1].Issue == format.Blank
		mayChangeState = mayChangeState || isApart && w.findEnd(b, &rows[0], true) != sniff.End{} || !change.isLoaded() ||
			change != nil && slices.ContainsFunc(rows, func(row format.Row) bool { return row.Issue == repeatedHeader })
		return mayChangeState
	})
	if b.Offset == w.reader.Table.Layout.Offset {
		rows = w.deferTopTotals(b, rows)
	} else if !mayChangeState && change == nil && !w.hasIssue {
		w.addPlainRows(b, rows)
		return rows, nil
	}
	for i := range rows {
		row := &rows[i]
		if mayChangeState {
			w.followHeader(b, row)
			w.findNonData(b, row, isApart)
			change, isApart = w.change, row.Issue == format.Blank || row.Issue == footerRow || row.Issue != nil && row.Issue.Code == format.TotalsRow
			w.isApart = isApart
		}
		if (row.Issue != nil || change != nil) && (row.Issue == nil || row.Issue.Code != format.TotalsRow && row.Issue != footerRow) {
			row.Cells, row.Issue = w.rows.resolve(row.Cells, row.Issue, csv.Trim(row.Record), change)
		}
		if row.IsLoaded() {
			w.addRow(row, change)
		} else if row.Issue.Action == format.Reject && change.isLoaded() && row.Issue != unverifiedTotals {
			w.hasRejected = true
			w.rejectedSums.add(row.Cells) // the totals may include it
		}
	}
	return rows, nil
}

// classifyBlock appends the rows of b, and reports whether one may be a header, totals or a note.
func (w *scanWorker) classifyBlock(rows []format.Row, b *format.Block) (_ []format.Row, mayChangeState bool) {
	w.rows.splitter.Reset()
	w.cells = slices.Grow(w.cells[:0], min(len(b.Ends)*w.reader.Table.Layout.RowWidth, len(b.Text)+1))
	unused := w.cells[:cap(w.cells)]
	isValidText := w.reader.Policy.Strict || mem.ValidUTF8(b.Text)
	start, afterBlank := 0, false
	width := w.reader.Table.Layout.RowWidth
	w.hasIssue, b.Numbers = false, nil
	rows = slices.Grow(rows, len(b.Ends))[:0]
	for line, record := range b.Records() {
		rows = rows[:len(rows)+1]
		row := &rows[len(rows)-1]
		w.rows.splitter.SetBuffer(unused)
		cells, issue := w.rows.classify(csv.Trim(record))
		if !isValidText {
			issue = checkText(record, issue)
		}
		unused = unused[min(len(cells), len(unused)):]
		row.Line, row.Start, row.Record, row.Issue, row.Cells = line, start, record, issue, slices.Clip(cells)
		row.Fields = nil
		if issue == nil && w.nullWidth > 0 && slices.ContainsFunc(cells[:min(len(cells), w.nullWidth)], csv.Cell.Null) {
			w.hasNull, w.nullWidth = true, 0
		}
		w.hasIssue = w.hasIssue || issue != nil || len(cells) != width
		switch {
		case mayChangeState:
		case afterBlank || issue != nil || !w.rows.wasPlain:
			mayChangeState = issue == movedHeader || w.findEnd(b, row, afterBlank) != sniff.End{} ||
				w.hasTotalsLabel(cells) || w.lastMayEnd(b, rows[:len(rows)-1])
		default:
			mayChangeState = sniff.HasTotalsLabel(cells)
		}
		start, afterBlank = start+len(record), issue == format.Blank
	}
	return rows, mayChangeState || w.lastMayEnd(b, rows)
}

func (w *scanWorker) hasTotalsLabel(cells []csv.Cell) bool {
	if len(cells) == 0 {
		return false
	}
	shape, _ := w.reader.Table.FindTotalsShape(cells)
	return shape.HasLabel
}

// lastMayEnd reports whether the last of rows is plain, and seems to lie below the
// table. Such a row holds totals, so no data follows it.
func (w *scanWorker) lastMayEnd(b *format.Block, rows []format.Row) bool {
	return len(rows) > 0 && w.rows.isPlain(rows[len(rows)-1].Cells) && w.findEnd(b, &rows[len(rows)-1], false) != sniff.End{}
}

// followHeader notes a header that changes the columns. The block must have entered exclusively.
func (w *scanWorker) followHeader(b *format.Block, row *format.Row) {
	if row.Issue != movedHeader && (row.Issue != repeatedHeader || w.change == nil) {
		return
	}
	var next HeaderChange
	if row.Issue == movedHeader {
		match, _ := w.rows.headers.Match(row.Cells)
		if next.Order = match.Order; match.HasMoreNames && !w.reader.Policy.Strict {
			next.Order, next.Width = w.reader.addColumns(row.Cells), len(row.Cells)
		}
		next.Mismatch = next.Order == nil
	}
	if w.change == nil || next.Mismatch || !w.change.isLoaded() || !slices.Equal(next.Order, w.change.Order) {
		w.addChange(b, row, next)
	}
}

// addChange applies change from row on.
func (w *scanWorker) addChange(b *format.Block, row *format.Row, change HeaderChange) {
	change.Offset, change.Line = b.Offset+int64(row.Start), row.Line
	w.reader.HeaderChanges = append(w.reader.HeaderChanges, change)
	w.change = w.reader.findHeaderChange(change.Offset)
}

// growFilledWidth returns the number of cells up to the last that is not blank, if that exceeds known.
func growFilledWidth(known int, cells []csv.Cell) int {
	for width := len(cells); width > known; width-- {
		if strings.TrimSpace(cells[width-1].Text) != "" {
			return width
		}
	}
	return known
}

// addPlainRows is addRow for a block whose rows are all ordinary and of one width.
func (w *scanWorker) addPlainRows(b *format.Block, rows []format.Row) {
	width := w.reader.Table.Layout.RowWidth
	for i := 0; i < len(rows) && w.filledWidth < width; i++ {
		w.filledWidth = growFilledWidth(w.filledWidth, rows[i].Cells)
	}
	w.numbers = slices.Grow(w.numbers[:0], len(rows)*width)[:len(rows)*width] // all but the summed columns stay 0
	w.sums.addRows(rows, w.numbers)
	b.Numbers = w.numbers
}

// addRow counts a row that is loaded.
func (w *scanWorker) addRow(row *format.Row, change *HeaderChange) {
	cells := row.Cells
	w.sums.add(cells)
	w.filledWidth = growFilledWidth(w.filledWidth, cells)
	if change == nil || change.Width == 0 {
		return
	}
	if len(w.keys) < len(cells) {
		w.keys = w.reader.getKeys()
	}
	row.Fields = make([]event.Field, len(cells))
	for i, cell := range cells {
		row.Fields[i] = event.Field{Key: w.keys[i], Value: event.String(cell.Text)}
	}
}

func (s *rowScanner) Finish(summary *format.Summary) error {
	r, issues := s.reader, &summary.Issues
	r.AllRowsValid = summary.RejectedCount+summary.RepairedCount == 0
	slices.Sort(r.DroppedOffsets)
	summary.Notes, r.Notes = append(summary.Notes, r.Notes...), nil
	for code, counter := range issues {
		if noun := skippedNouns[format.IssueCode(code)]; counter.Count > 0 && noun != "" {
			summary.Notef("skipping %s", counter.Describe(noun))
		}
		isListed := code == int(format.TotalsRow) || code == int(format.FooterRow)
		r.AllRowsValid = r.AllRowsValid && (counter.Count == 0 || isListed)
	}
	var reordered format.Counter
	for _, change := range r.HeaderChanges {
		if change.Order != nil {
			reordered.Merge(format.Counter{Count: 1, FirstLine: change.Line})
		}
	}
	if reordered.Count > 0 {
		summary.Notef("mapping rows by column name below %s", reordered.Describe("reordered header"))
	}
	if r.AddedNames != nil {
		summary.Notef("later headers add %s", diag.Plural(len(r.AddedNames), "column"))
	}
	s.noteNonData(summary)
	s.trimEmptyColumns(summary)
	if !r.hasDecoded && slices.ContainsFunc(s.workers, func(w *scanWorker) bool { return w.hasNull }) {
		r.Table.Dialect.EmptyText = true
	}
	r.description, r.isScanning = r.buildDescription(), false
	for _, w := range s.workers {
		cellBuffers.Put(new(w.cells))
	}
	return nil
}

var skippedNouns = map[format.IssueCode]string{
	format.BlankRow: "blank row", format.RepeatedHeader: "repeated header", format.CommentRow: "comment line", format.DrawnLine: "rule line",
}

// trimEmptyColumns leaves out the columns at the end that have neither a name nor a value.
func (s *rowScanner) trimEmptyColumns(summary *format.Summary) {
	r, filledWidth := s.reader, 1
	if l := &r.Table.Layout; l.Names == nil || l.HeaderFault != "" || r.AddedNames != nil {
		return
	}
	for _, w := range s.workers {
		filledWidth = max(filledWidth, w.filledWidth)
	}
	for names := r.getNames(); len(names) > filledWidth && strings.TrimSpace(names[len(names)-1]) == ""; names = names[:len(names)-1] {
		r.EmptyColumnCount++
	}
	if r.EmptyColumnCount > 0 {
		summary.Notef("skipping %s at the end", diag.Plural(int64(r.EmptyColumnCount), "empty column"))
	}
}
