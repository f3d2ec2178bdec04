package sniff

import (
	"slices"
	"strings"

	"datastash/internal/format/csv"
)

// RowKind classifies a row below the header.
type RowKind uint8

// Classify returns the first four row kinds; Ending returns Data and the last three.
const (
	Data RowKind = iota
	// Blank rows hold only delimiters and spaces.
	Blank
	RepeatedHeader
	// Ragged rows have too many or too few cells.
	Ragged
	Totals
	// Notes are lines of text below the table.
	Notes
	SecondTable
)

// maxFooterRows is about the most notes that may lie below a table.
const maxFooterRows = 50

// LookAhead is how much text Ending should be given.
const LookAhead = 64 << 10

// Classify tells what a row's cells are, without looking at other rows.
func (t *Table) Classify(cells []csv.Cell) RowKind {
	l := &t.Layout
	if first := cells[0].Text; (first == "" || first[0] <= ' ') && isBlank(cells) {
		return Blank
	}
	for _, names := range l.Repeats {
		if repeats(cells, names) && (len(names) > 1 || len(l.Columns) > 0 && l.Columns[0].Kind.typed()) {
			return RepeatedHeader
		}
	}
	if n := len(cells); n != l.RowWidth && (n != l.Width || l.HeaderFault != "") {
		return Ragged
	}
	return Data
}

// isBlank is false for a lone "", which is how one column writes an empty value.
func isBlank(cells []csv.Cell) bool {
	for _, c := range cells {
		if strings.TrimSpace(c.Text) != "" {
			return false
		}
	}
	return len(cells) > 1 || !cells[0].Quoted
}

func repeats(cells []csv.Cell, names []string) bool {
	if len(cells) < len(names) || len(names) == 0 {
		return false
	}
	if a, b := cells[0].Text, names[0]; a != "" && b != "" && a[0] > ' ' && a[0] < 0x80 &&
		(a[0]|0x20 != b[0]|0x20 || len(a) != len(b) && a[len(a)-1] > ' ') {
		return false
	}
	for i, c := range cells {
		// Files that were joined may each have brought a byte order mark.
		text := strings.TrimSpace(c.Text)
		if rest, marked := strings.CutPrefix(text, "\ufeff"); marked {
			text = strings.Trim(rest, `"`)
		}
		if i >= len(names) && text != "" || i < len(names) && !strings.EqualFold(text, names[i]) {
			return false
		}
	}
	return true
}

// End is the verdict of Ending.
type End struct {
	// RowKind is Totals, Notes or SecondTable, or Data if the table goes on.
	RowKind RowKind
	// Unproven marks Totals that could as well be the last row of data. Take
	// them for totals only if they are the sums of their columns.
	Unproven bool
	// Second is set if a second table follows, at once or further down.
	Second bool
	// Gap is the number of lines before the second table's header.
	Gap int64
}

// MayEnd is a quick test of whether a row that Classify calls Data or Ragged is
// worth a call of Ending. afterBlank says that a blank row precedes it.
func (t *Table) MayEnd(cells []csv.Cell, afterBlank bool) bool {
	l := &t.Layout
	first := cells[0].Text
	if len(cells) == l.RowWidth && !afterBlank && first != "" {
		if isDigit(first[0]) {
			return false
		}
		return totalsLabel(cells) || len(l.Repeats) > 0 && t.namedLikeHeader(cells)
	}
	if totalsLabel(cells) || t.bareSums(cells) {
		return true
	}
	if len(cells) == l.RowWidth && !strings.HasPrefix(first, "```") {
		if !afterBlank {
			return false
		}
		var r row
		if r.set(cells, nil); !t.unlikeData(&r) && !t.namedLikeHeader(cells) {
			return false
		}
	}
	if len(cells) == 2 && strings.Contains(first, ":") {
		return true
	}
	return !slices.ContainsFunc(cells[min(1, len(cells)-1):], func(c csv.Cell) bool { return KindOf(c.Text).typed() })
}

// namedLikeHeader reports whether most cells are different names from the header.
func (t *Table) namedLikeHeader(cells []csv.Cell) bool {
	misses := 0
	for i, c := range cells {
		isRepeated := func(earlier csv.Cell) bool { return earlier.Text == c.Text }
		if c.Text == "" || !slices.Contains(t.Layout.Names, c.Text) || slices.ContainsFunc(cells[:i], isRepeated) {
			if misses++; i == 0 || 2*misses > len(cells) {
				return false
			}
		}
	}
	return len(cells)-misses > 1
}

// Ending tells whether the table ends before the row that starts rest, which
// is LookAhead bytes or, if complete, all that is left.
func (t *Table) Ending(rest string, complete, afterBlank bool) End {
	s := sample{text: rest, complete: complete, lineEnd: t.Dialect.LineEnd}
	if t.Layout.RowWidth < 2 && !strings.HasPrefix(rest, "```") {
		return End{}
	}
	for limit := 12; ; limit *= 8 {
		rows := s.read(t.Dialect.Dialect, 0, limit)
		end := t.ending(rows, afterBlank)
		switch {
		case end.RowKind == Data || end.Second || complete && rows[len(rows)-1].end == int64(len(rest)):
			return end
		case len(rows) < limit || limit > maxFooterRows && !rows[limit-1].blank(): // Spreadsheets leave long runs of blank rows.
			return End{}
		}
	}
}

// ending is Ending if nothing follows the rows.
func (t *Table) ending(rows []row, afterBlank bool) End {
	if len(rows) == 0 {
		return End{}
	}
	end := End{RowKind: Notes}
	for i := range rows {
		switch r := &rows[i]; {
		case r.err != nil:
			return End{}
		case r.blank():
			afterBlank = true
		case t.secondHeader(rows[i:], afterBlank):
			// The table continues below its own header in another order.
			match, ok := t.HeaderMatcher().Match(r.cells)
			if ok && match.Moved && (i == 0 || match.Order != nil) {
				return End{}
			}
			if end.Second, end.Gap = true, r.Number-1; end.RowKind == Notes {
				end.RowKind = SecondTable
			}
			return end
		case (totalsLabel(r.cells) || t.bareSums(r.cells)) && t.onlySums(r):
			if i == 0 {
				end = End{RowKind: Totals, Unproven: !slices.Contains(totalsWords, label(r.cells)) || !t.unlikeData(r)}
			} else if end.RowKind != Totals || !t.unlikeData(r) {
				return End{}
			}
		case !t.note(r, afterBlank || end.RowKind == Totals):
			return End{}
		}
	}
	return end
}

// note reports whether a row is a line of prose and cannot be data.
func (t *Table) note(r *row, apart bool) bool {
	if r.width() != t.Layout.RowWidth && (r.comment() || closingLine(r.Text)) || strings.HasPrefix(r.Text, "```") {
		return true
	}
	if !apart || r.kinds[0] != Text {
		return false
	}
	isLabelled := strings.HasSuffix(r.text(0), ":") || strings.Contains(r.text(0), ": ")
	if r.filled > 1 {
		isSentence := r.prose() && !t.Dialect.Spaced && len(strings.Fields(r.Text)) >= 2*r.width()
		return isSentence && t.unlikeData(r) || r.width() != t.Layout.RowWidth && r.filled == 2 && isLabelled
	}
	isProse := r.cells[0].Quoted || isLabelled || strings.HasPrefix(r.Text, "Page ")
	if valuesWithin(r) && len(strings.Fields(r.Text)) >= t.Layout.RowWidth && !isProse {
		return false // a row with another delimiter
	}
	return r.width() == 1 || t.unlikeData(r)
}

// closingLine recognises a database client's count of rows, such as (12 rows),
// and the Ctrl-Z with which DOS programs end a file.
func closingLine(text string) bool {
	if rest := text[digits(text):]; rest != text && (strings.HasPrefix(rest, " rows in set") || strings.HasPrefix(rest, " row in set")) {
		return true
	}
	count, ok := strings.CutPrefix(text, "(")
	return text == "\x1a" || ok && digits(count) > 0 && strings.HasPrefix(count[digits(count):], " row") && strings.HasSuffix(text, ")")
}

// secondHeader reports whether rows start with the header of another table.
func (t *Table) secondHeader(rows []row, afterBlank bool) bool {
	r := &rows[0]
	if len(rows) < 2 || r.filled < 2 || r.typed() > 0 && !allYears(r) || rows[1].width() != r.width() || rows[1].blank() ||
		t.Classify(r.cells) == RepeatedHeader {
		return false
	}
	if r.width() != t.Layout.RowWidth {
		// A few damaged rows in the middle of the table are not another one.
		for i := 2; i < len(rows) && !rows[i].blank(); i++ {
			if rows[i].width() == t.Layout.RowWidth {
				return false
			}
		}
		return t.namedLikeHeader(r.cells) || headed(rows) || afterBlank && len(rows) > 2
	}
	if t.namedLikeHeader(r.cells) {
		return true
	}
	words := 0
	for c, column := range t.Layout.Columns {
		if column.Kind.typed() && r.kinds[c] == Text {
			words++
		}
	}
	return afterBlank && headed(rows) && (words > 1 && !r.echoes() || t.unlikeData(r) && t.unlikeData(&rows[1]))
}

// unlikeData reports whether a row has another width, a word where numbers or
// dates belong, or a blank where the first rows never have one.
func (t *Table) unlikeData(r *row) bool {
	if r.width() != t.Layout.RowWidth {
		return true
	}
	for c, column := range t.Layout.Columns {
		if kind := r.kinds[c]; column.Kind.typed() && kind != column.Kind && kind > Missing || column.Full && kind == Empty {
			return true
		}
	}
	return false
}

// IsComment reports whether a record that does not fit the table is a comment line.
func (t *Table) IsComment(record string, cellCount int) bool {
	marker := "#"
	if strings.HasPrefix(record, "//") {
		marker = "//"
	}
	text, isMarked := strings.CutPrefix(record, marker)
	if !isMarked {
		return false
	}
	opensWithComment := len(t.Layout.Titles) > 0 && strings.HasPrefix(t.Layout.Titles[0].Text, marker)
	return strings.HasPrefix(text, " ") && (cellCount == 1 || opensWithComment) || cellCount == 1 && opensWithComment
}

// IsDrawnRule reports whether a row of a table with several columns is only a
// horizontal rule, in one cell or in each.
func (t *Table) IsDrawnRule(cells []csv.Cell) bool {
	if first := cells[0].Text; len(first) < 3 || first[0] != '-' && first[0] != '=' || t.Layout.RowWidth < 2 {
		return false
	}
	return !slices.ContainsFunc(cells, func(c csv.Cell) bool { return !csv.IsRuleLine(c.Text) })
}

// MayBeHeader reports whether a row has several cells and no value among them.
func MayBeHeader(cells []csv.Cell) bool {
	var r row
	r.set(cells, nil)
	return r.filled > 1 && r.typed() == 0
}
