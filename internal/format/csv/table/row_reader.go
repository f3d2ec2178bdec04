package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"datastash/internal/format"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/repair"
	"datastash/internal/format/csv/sniff"
)

var (
	repeatedHeader = &format.RowIssue{Code: format.RepeatedHeader, Action: format.Drop}
	// movedHeader has more names than the first header, or has them at other indexes.
	movedHeader      = &format.RowIssue{Code: format.RepeatedHeader, Action: format.Drop}
	drawnLine        = &format.RowIssue{Code: format.DrawnLine, Action: format.Drop}
	commentRow       = &format.RowIssue{Code: format.CommentRow, Action: format.Drop}
	splitQuotedField = &format.RowIssue{
		Code: format.SplitQuotedField, Cause: errors.New("a quote opens in the middle of one field and closes in another, so a delimiter is missing before it"),
	}
)

// RowReader turns records into cells. One goroutine owns it.
type RowReader struct {
	reader   *Reader
	table    *sniff.Table
	splitter *csv.Splitter
	headers  *sniff.HeaderMatcher
	// repairer is nil unless rows are to be repaired.
	repairer *repair.Repairer
	original []csv.Cell
	// digitIndex is a column of numbers or dates, or -1. No header has a digit there.
	digitIndex int
	// wasPlain is isPlain of the last record that classify could split.
	wasPlain bool
}

// NewRowReader returns a row reader for one goroutine.
func (r *Reader) NewRowReader() *RowReader {
	rows := r.newPlainRowReader()
	rows.repairer = r.newRepairer()
	return rows
}

func (r *Reader) newPlainRowReader() *RowReader {
	l := &r.Table.Layout
	rows := &RowReader{reader: r, table: r.Table, splitter: r.Table.Splitter(), headers: r.Table.HeaderMatcher(), digitIndex: -1}
	hasDigitName := func(name string) bool { return startsWithDigit(strings.TrimSpace(name)) }
	if !slices.ContainsFunc(slices.Concat(l.Repeats...), hasDigitName) {
		rows.digitIndex = slices.IndexFunc(l.Columns, func(c sniff.Column) bool { return c.Kind == sniff.Number || c.Kind == sniff.KindDateTime })
	}
	return rows
}

func startsWithDigit(text string) bool { return text != "" && text[0]-'0' <= 9 }

// isPlain is a quick test that a row is neither blank, a header nor of another width.
func (r *RowReader) isPlain(cells []csv.Cell) bool {
	return len(cells) == r.table.Layout.RowWidth && uint(r.digitIndex) < uint(len(cells)) && startsWithDigit(cells[r.digitIndex].Text)
}

// ReadRow splits the record at offset. The cells are in the order of the first
// header, and valid until the next call.
func (r *RowReader) ReadRow(record string, offset int64) ([]csv.Cell, *format.RowIssue) {
	r.splitter.Reset()
	record = csv.Trim(record)
	if l := &r.table.Layout; offset < l.Offset {
		return nil, &format.RowIssue{Code: format.Malformed, Cause: errors.New(l.HeaderFault)}
	}
	if dropped := r.reader.DroppedOffsets; len(dropped) > 0 {
		if _, isDropped := slices.BinarySearch(dropped, offset); isDropped {
			return nil, footerRow
		}
	}
	if r.reader.AllRowsValid && len(r.reader.HeaderChanges) == 0 {
		if cells, err := r.splitter.Split(record); err == nil {
			r.table.Unpad(cells)
			return cells, nil
		}
	}
	if slices.Contains(r.reader.UnverifiedTotals, offset) {
		return nil, unverifiedTotals
	}
	cells, issue := r.classify(record)
	return r.resolve(cells, checkText(record, issue), record, r.reader.findHeaderChange(offset))
}

// checkText replaces issue if record is a row that is not valid UTF-8.
func checkText(record string, issue *format.RowIssue) *format.RowIssue {
	if issue == nil || issue.Action == format.Reject {
		if invalid := format.CheckText(record); invalid != nil {
			return invalid
		}
	}
	return issue
}

// classify splits a record without its line end, and looks at no other row. The
// cells of a malformed record are those before the error.
func (r *RowReader) classify(record string) ([]csv.Cell, *format.RowIssue) {
	cells, err := r.splitter.Split(record)
	if err != nil && !r.splitter.Padded && !r.reader.Policy.Strict {
		cells, err = r.splitPadded(record)
	}
	if err != nil {
		return cells, &format.RowIssue{Code: format.Malformed, Cause: err}
	}
	r.table.Unpad(cells)
	if r.wasPlain = r.isPlain(cells); !r.wasPlain {
		if r.splitter.IsRule(record) || !r.reader.Policy.Strict && r.table.IsDrawnRule(cells) {
			return cells, drawnLine
		}
		if issue := r.classifyShape(cells); issue != nil {
			return cells, issue
		}
		if r.digitIndex >= 0 && !r.reader.Policy.Strict && r.table.IsComment(record, len(cells)) {
			return cells, commentRow
		}
	}
	if !r.splitter.Tidy() && r.table.Dialect.Quote == `"` && strings.IndexByte(record, '"') >= 0 && hasSplitQuotedField(cells) {
		return cells, splitQuotedField
	}
	return cells, nil
}

// splitPadded splits a malformed record again, allowing spaces around its quoted cells.
func (r *RowReader) splitPadded(record string) ([]csv.Cell, error) {
	r.splitter.Padded = true
	cells, err := r.splitter.Split(record)
	r.splitter.Padded = false
	if err != nil {
		return r.splitter.Split(record)
	}
	return cells, nil
}

// classifyShape returns the issue of a row that is blank, a header or of another width.
func (r *RowReader) classifyShape(cells []csv.Cell) *format.RowIssue {
	if match, ok := r.headers.Match(cells); ok && (match.Moved || match.HasMoreNames && !r.reader.Policy.Strict) {
		return movedHeader
	}
	switch kind := r.table.Classify(cells); {
	case kind == sniff.Blank:
		return format.Blank
	case kind == sniff.RepeatedHeader:
		return repeatedHeader
	case kind == sniff.Ragged && r.table.Dialect.Style == csv.Fixed:
		cause := fmt.Errorf("the line has text after the %d characters that the widths add up to; correct the line or the widths", len(r.table.Dialect.Gutters))
		return &format.RowIssue{Code: format.WrongWidth, Cause: cause}
	case kind == sniff.Ragged && !r.reader.Policy.AnyWidth:
		return &format.RowIssue{Code: format.WrongWidth, Cause: &csv.WidthError{FieldCount: len(cells), Width: r.table.Layout.RowWidth}}
	}
	return nil
}

// resolve applies the header change in effect to a classified record, or else repairs it.
func (r *RowReader) resolve(cells []csv.Cell, issue *format.RowIssue, record string, change *HeaderChange) ([]csv.Cell, *format.RowIssue) {
	switch {
	case issue == format.Blank:
	case change != nil && change.OtherTable:
		return cells, r.reader.describeOtherTable(change)
	case issue != nil && issue.Action == format.Reject && !r.reader.Policy.Strict && r.table.IsComment(record, max(len(cells), 1)):
		return cells, commentRow
	case change != nil && change.Mismatch:
		cause := fmt.Errorf("the header on line %d cannot be mapped to the first header by name; import its rows with --skip %d", change.Line, change.Line-1)
		return cells, &format.RowIssue{Code: format.UnmappedHeader, Cause: cause}
	case change != nil && (issue == nil || issue.Code == format.WrongWidth && change.Width > 0):
		return r.reorder(cells, change)
	case change == nil && issue != nil && issue.Action == format.Reject && issue.Code != format.InvalidText && r.repairer != nil:
		return r.repair(cells, issue, record) // the repairer knows only the first header's order
	}
	return cells, issue
}

// reorder returns the cells of a row below change in the order of the columns.
func (r *RowReader) reorder(cells []csv.Cell, change *HeaderChange) ([]csv.Cell, *format.RowIssue) {
	if change.Width > 0 && len(cells) != change.Width {
		return cells, &format.RowIssue{Code: format.WrongWidth, Cause: &csv.WidthError{FieldCount: len(cells), Width: change.Width}}
	}
	r.original = append(r.original[:0], cells...)
	cells = slices.Grow(cells[:0], len(change.Order))[:max(len(change.Order), len(cells))]
	clear(cells)
	for column, index := range change.Order {
		if uint(index) < uint(len(r.original)) {
			cells[column] = r.original[index]
		}
	}
	if change.Width > 0 {
		cells = cells[:len(change.Order)]
	}
	return cells, nil
}

func (r *RowReader) repair(cells []csv.Cell, issue *format.RowIssue, record string) ([]csv.Cell, *format.RowIssue) {
	repaired, err := r.repairer.Row(record)
	if err != nil {
		return cells, &format.RowIssue{Code: issue.Code, Cause: fmt.Errorf("%w; %w", issue.Cause, err)}
	}
	cells = make([]csv.Cell, len(repaired.Cells))
	for i, text := range repaired.Cells {
		cells[i].Text = text
	}
	r.table.Unpad(cells)
	return cells, &format.RowIssue{Code: issue.Code, Action: format.Repaired, Cause: issue.Cause, Repair: repaired.Description}
}

// hasSplitQuotedField finds a quoted value that lost the delimiter before it, and
// that its own delimiters then split: the row may have the right width by chance.
// Inch marks, which follow digits, are not taken for that.
func hasSplitQuotedField(cells []csv.Cell) bool {
	for i := 1; i < len(cells); i++ {
		text := cells[i].Text
		if text == "" || text[len(text)-1] != '"' || cells[i].Quoted || strings.Count(text, `"`)%2 == 0 {
			continue
		}
		for _, before := range cells[:i] {
			_, after, _ := strings.Cut(before.Text, `"`)
			if first, _ := utf8.DecodeRuneInString(after); !before.Quoted && unicode.IsLetter(first) && strings.Count(after, `"`)%2 == 0 {
				return true
			}
		}
	}
	return false
}
