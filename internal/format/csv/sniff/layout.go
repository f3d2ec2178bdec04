package sniff

import (
	"fmt"
	"slices"
	"strings"

	"datastash/internal/format/csv"
)

// findLayout fills in t.Layout and returns the rows from the data's start on.
func (t *Table) findLayout(s sample, rows []row, o Options) []row {
	l := &t.Layout
	l.Offset, l.Lines = s.offset, s.lines
	top := 0
	if o.Skip == nil {
		top = countTitles(rows[:findFooter(rows)])
	}
	for top < len(rows) && rows[top].blank() && (o.Header == nil || !*o.Header || len(rows[top].cells) == 1) {
		top++
	}
	for _, r := range rows[:top] {
		if !r.blank() {
			l.Titles = append(l.Titles, r.kept())
		}
		l.Offset, l.Lines = r.end, r.lines
	}
	if rows = rows[top:]; len(rows) == 0 {
		return nil
	}
	body := firstTable(rows[:findFooter(rows)])
	height := 1
	switch {
	case o.Header == nil:
		height = headerHeight(body)
	case !*o.Header:
		height = 0
	}
	header, body := body[:height], body[height:]
	l.RowWidth = commonWidth(body)
	l.Width = l.RowWidth
	for _, r := range header {
		l.Header = append(l.Header, r.kept())
		l.Offset, l.Lines = r.end, r.lines
	}
	if height > 0 {
		l.setHeader(header, body)
	}
	if l.RowWidth == 0 {
		l.Width, l.RowWidth = len(rows[0].cells)+1, len(rows[0].cells)+1
	}
	// Cells below a reordered header, or in a row of another width, may belong to other columns.
	matcher := t.HeaderMatcher()
	movedIndex := slices.IndexFunc(body, func(r row) bool { return matcher.isMoved(&r) })
	if movedIndex >= 0 {
		body = body[:movedIndex]
	}
	l.Columns = describe(trimBareSums(body), l.RowWidth)
	for _, r := range body {
		if r.width() != l.RowWidth {
			continue
		}
		for c, kind := range r.kinds {
			if column := &l.Columns[c]; kind == column.Kind && (kind == Number || kind == KindDateTime) && len(r.text(c)) > len(column.Example) {
				column.Example = strings.Clone(r.text(c))
			}
		}
	}
	return rows[height:]
}

func (r *row) kept() Line { return Line{r.Number, r.Offset, strings.Clone(r.Text)} }

// setHeader takes the names, and settles whether the header or the rows have
// the right width.
func (l *Layout) setHeader(header, body []row) {
	last := &header[len(header)-1]
	if last.err != nil {
		l.HeaderFault = last.err.Error()
		return
	}
	nameRowCount := countNameRows(header)
	l.Names, l.Width = joinNames(header[:nameRowCount]), last.width()
	l.DescriptionRows = len(header) - nameRowCount
	for _, r := range header {
		if r.ruler() {
			continue
		}
		cells := make([]string, r.reach())
		for i := range cells {
			cells[i] = strings.Clone(r.text(i))
		}
		l.Repeats = append(l.Repeats, cells)
	}
	agree, differ, reach := 0, 0, last.reach()
	for i := range body {
		switch r := &body[i]; {
		case r.blank():
		case r.width() == l.Width:
			agree++
		case r.width() == l.RowWidth:
			differ, reach = differ+1, max(reach, r.reach())
		}
	}
	switch {
	case differ <= agree || l.RowWidth == 0:
		l.RowWidth = l.Width
	case reach <= min(l.Width, l.RowWidth) && !quotesShifted(last, body, l.RowWidth):
		// Only empty cells at the end differ.
	case differ >= 3 && differ > 2*agree:
		l.HeaderFault = fmt.Sprintf("the header has %d cells, but the rows have %d", l.Width, l.RowWidth)
		l.HasRowNames = agree == 0 && hasRowNames(last, body)
	case agree == 0 && hasRowNames(last, body):
		l.HeaderFault, l.HasRowNames = fmt.Sprintf("the header has %d cells, but the rows have %d", l.Width, l.RowWidth), true
	default:
		l.RowWidth = l.Width
	}
}

// hasRowNames reports whether all names are quoted, and each row has one more cell:
// a quoted first one that no other row has. That is how R writes a table.
func hasRowNames(header *row, body []row) bool {
	isBare := func(c csv.Cell) bool { return !c.Quoted || strings.Contains(c.Text, `"`) }
	if slices.ContainsFunc(header.cells, isBare) {
		return false
	}
	seen := map[string]bool{}
	for i := range body {
		r := &body[i]
		if r.blank() {
			continue
		}
		if r.width() != header.width()+1 || isBare(r.cells[0]) || seen[r.text(0)] {
			return false
		}
		seen[r.text(0)] = true
	}
	return len(seen) > 0
}

// findFooter returns the index of the blank row below which only lines of prose
// follow a table, or else len(rows).
func findFooter(rows []row) int {
	start, hasSentence, hasPadding := len(rows), false, false
	for i := len(rows) - 1; i >= 0 && len(rows)-i < maxFooterRows; i-- {
		switch r := &rows[i]; {
		case r.blank():
			start = i
		case r.err != nil:
			return len(rows)
		case r.width() == 1 || r.prose() && r.filled > 1:
		case r.filled == 1 && r.kinds[0] == Text: // as a spreadsheet saves a line
			hasPadding, hasSentence = true, hasSentence || len(strings.Fields(r.text(0))) > 3
		case start > 1 && rows[start-1].width() > 1 && rows[start-2].width() == rows[start-1].width() && (hasSentence || !hasPadding):
			return start
		default:
			return len(rows)
		}
	}
	return len(rows)
}

// quotesShifted reports whether a header that quotes only some names leaves
// bare one whose column is always quoted, or the reverse. Its writer quotes by
// column, so its cells have moved.
func quotesShifted(header *row, body []row, width int) bool {
	some, all, moved := false, true, false
	for c, name := range header.cells[:min(header.width(), width)] {
		some, all = some || name.Quoted, all && name.Quoted
		moved = moved || !slices.ContainsFunc(body, func(r row) bool {
			return r.width() == width && r.cells[c].Quoted == name.Quoted
		})
		if strings.Contains(name.Text, `"`) {
			return true
		}
	}
	return some && !all && moved
}

// joinNames joins each column's names from top to bottom. A name above others
// spans the blank cells to its right, as a merged cell does.
func joinNames(header []row) []string {
	names := make([]string, header[len(header)-1].width())
	for i := range header {
		r := &header[i]
		if i > 0 && (sameCells(r, &header[0]) || r.ruler()) {
			continue
		}
		spans := i+1 < len(header) && header[i+1].filled > r.filled && !header[i+1].ruler()
		part := ""
		for c := range min(len(names), r.width()) {
			if r.kinds[c] != Empty || !spans || c >= header[i+1].width() || header[i+1].kinds[c] == Empty {
				part = r.cells[c].Text
			}
			switch {
			case names[c] == "":
				names[c] = strings.Clone(part)
			case strings.TrimSpace(part) != "" && part != names[c]: // a merged cell stands in each of its rows
				names[c] = strings.TrimSpace(strings.TrimSpace(names[c]) + " " + strings.TrimSpace(part))
			}
		}
	}
	return names
}

func sameCells(a, b *row) bool {
	if a.reach() != b.reach() {
		return false
	}
	for i := range a.reach() {
		if a.text(i) != b.text(i) {
			return false
		}
	}
	return true
}

// countTitles returns the number of rows above the table.
func countTitles(rows []row) int {
	width := commonWidth(rows)
	usual, summaryEnd := usualFill(rows, width), 0
	for i := range rows {
		r := &rows[i]
		if !r.blank() && (i == 0 || rows[i-1].blank()) {
			if block, below := splitAtBlank(rows[i:]); isSummary(block, below) {
				summaryEnd = i + len(block)
			}
		}
		switch {
		case r.blank(), i < summaryEnd:
		case r.comment() && (r.width() != width || headed(rows[i+1:]) || i+1 < len(rows) && rows[i+1].comment() && width > 1 && r.typed() == 0):
			if i == len(rows)-1 || width == 1 && !strings.HasPrefix(r.Text, "# ") && !strings.HasPrefix(r.Text, "```") {
				return i
			}
		case width <= 1 || !title(rows[i:], width, usual):
			for i > 0 && isSameShape(&rows[i-1], &rows[i]) {
				i--
			}
			return i
		}
	}
	return len(rows)
}

// isSameShape reports whether above is as much a row of a table as the row below it.
func isSameShape(above, below *row) bool {
	return above.width() == below.width() && above.filled == below.filled && above.filled > 1 && !above.comment() && !strings.HasSuffix(above.text(0), ":")
}

// usualFill is the most cells that rows of the common width fill.
func usualFill(rows []row, width int) (most int) {
	for i := range rows {
		if rows[i].width() == width {
			most = max(most, rows[i].filled)
		}
	}
	return most
}

// title reports whether rows[0] stands above a table and is no part of it.
func title(rows []row, width, usual int) bool {
	r := &rows[0]
	block, below := splitAtBlank(rows)
	next := slices.IndexFunc(rows[1:], func(r row) bool { return r.width() == width && 2*r.filled > usual && r.filled > 1 }) + 1
	switch {
	case r.filled >= 2 && r.width() != width && (startsTable(rows, r.width()) || startsRows(block)):
		return false
	case r.filled == 2 && strings.HasSuffix(r.text(0), ":") && len(below) > 0 && len(block) < 30 && below[0].typed() == 0:
		return true
	case next == 0:
		return false
	case r.err != nil || r.filled > 2 && 2*r.filled > usual || r.filled == 2 && usual <= 3:
		// So full a row is a title only if a header plainly follows.
		return r.width() != width && headed(rows[next:]) ||
			len(block) <= 3 && len(below) > 0 && below[0].filled > r.filled && headed(below) && !startsTable(block, r.width())
	case r.width() == width && len(block) > 1 && groups(r, &rows[1]) && !isCentredTitle(r, &rows[1]):
		return false
	case r.width() == width && r.filled > 1 && r.kinds[0] == Empty && next == 1 && !headed(rows[1:]):
		return false
	case headed(rows[next:]):
		return true
	case rows[next].typed() == 0:
		// With nothing but text to go by, a full-width row may be sparse data.
		return r.width() != width && !spacedOut(r, width) || r.filled == 1 && r.kinds[0] != Empty && (width > 2 || len(block) == 1)
	}
	// The table has no header below this row, which may be one, or damaged data.
	return r.filled == 1 && (len(block) == 1 || r.width() != width && next > 1 && rows[next-1].filled <= 1 && !rows[next-1].blank())
}

// splitAtBlank returns the rows above the first blank one, and those from the next that is not blank.
func splitAtBlank(rows []row) (block, below []row) {
	block = rows
	if end := slices.IndexFunc(rows, func(r row) bool { return r.blank() }); end >= 0 {
		block = rows[:end]
	}
	below = rows[len(block):]
	for len(below) > 0 && below[0].blank() {
		below = below[1:]
	}
	return block, below
}

// isSummary reports whether block is a few labels with their values above a longer, wider table.
func isSummary(block, below []row) bool {
	const maxSummaryRows = 12
	isPair := func(r row) bool {
		return r.err == nil && r.kinds[0] == Text && (r.filled <= 2 || strings.HasSuffix(r.text(0), ":"))
	}
	if len(block) > maxSummaryRows || slices.ContainsFunc(block, func(r row) bool { return !isPair(r) }) || !headed(below) || below[0].filled < 3 {
		return false
	}
	table, _ := splitAtBlank(below)
	return len(table) > len(block)
}

// startsRows reports whether block begins with too many full rows of one width to be titles.
func startsRows(block []row) bool {
	count := 0
	for count < len(block) && block[count].width() == block[0].width() && block[count].filled >= min(block[0].filled, 3) {
		count++
	}
	return count >= 4 && block[0].filled > 2 && !strings.HasSuffix(block[0].text(0), ":") || count > 30
}

// spacedOut reports whether a row of one cell has a word for each column.
func spacedOut(r *row, width int) bool {
	return r.width() == 1 && width > 2 && len(strings.FieldsFunc(r.Text, func(c rune) bool { return strings.ContainsRune(" \t;|,", c) })) == width
}

// startsTable reports whether rows begin with names above typed rows of a width.
func startsTable(rows []row, width int) bool {
	n := 0
	for n < len(rows) && rows[n].width() == width && !rows[n].blank() {
		n++
	}
	// A few rows of two cells may be labels with their values.
	if n < 2 || width == 0 || rows[0].typed() > 0 || rows[0].filled == 2 && n < 4 && !rows[1].kinds[0].typed() {
		return false
	}
	return evidence(&rows[0], describe(rows[1:n], width), nil) > 0
}

// firstTable returns the rows before a second table.
func firstTable(rows []row) []row {
	for i := 2; i < len(rows); i++ {
		if r := &rows[i]; r.typed() == 0 && (r.width() != rows[i-1].width() || rows[i-1].blank()) && r.width() != rows[0].width() && startsTable(rows[i:], r.width()) {
			return rows[:i]
		}
	}
	return rows
}
