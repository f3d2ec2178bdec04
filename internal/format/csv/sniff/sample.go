package sniff

import (
	"slices"
	"strings"
	"sync"

	"datastash/internal/format/csv"
)

// How many records are read to choose a dialect, and to find the layout.
const (
	dialectRows = 150
	layoutRows  = 400
)

// sample is text that starts at a record.
type sample struct {
	text     string
	complete bool
	lineEnd  string
	// offset and lines are what lies before text.
	offset, lines int64
}

// row is a record as one dialect reads it.
type row struct {
	Line
	// end and lines are the offset and the number of lines after the record.
	end, lines int64
	cells      []csv.Cell
	kinds      []Kind
	// filled counts the cells that are not blank.
	filled int
	err    error
}

func (s *sample) firstLine() string {
	line, _, _ := strings.Cut(s.text, s.lineEnd)
	return csv.Trim(line)
}

func (s *sample) skipLine() {
	_, rest, _ := strings.Cut(s.text, s.lineEnd)
	s.offset += int64(len(s.text) - len(rest))
	s.lines++
	s.text = rest
}

// skip passes over a number of lines, if one is given.
func (s *sample) skip(lines *int) {
	for i := 0; lines != nil && i < *lines && s.text != ""; i++ {
		s.skipLine()
	}
}

// splitters are never reset, so the texts that they unescape stay valid.
var splitters = sync.Pool{New: func() any { return new(csv.Splitter) }}

// read returns the first records, at most limit of them.
func (s sample) read(d csv.Dialect, width, limit int) []row {
	cutter := csv.Cutter{Dialect: d, LineEnd: s.lineEnd, Width: width}
	text := s.text
	if !s.complete {
		if end := strings.LastIndex(text, s.lineEnd); end >= 0 {
			text = text[:end+1]
		}
	}
	var ends []int32
	for size := 64 * limit; len(ends) < limit; size *= 4 {
		size = min(size, len(text))
		if ends = cutter.Cut(ends[:0], text[:size], size == len(text)); size == len(text) {
			break
		}
	}
	splitter := splitters.Get().(*csv.Splitter)
	defer splitters.Put(splitter)
	splitter.Dialect = d
	rows := make([]row, min(len(ends), limit))
	start, lines := 0, s.lines
	var unusedCells []csv.Cell
	var unusedKinds []Kind
	for i := range rows {
		record := text[start:ends[i]]
		r := &rows[i]
		r.Line = Line{Number: lines + 1, Offset: s.offset + int64(start), Text: csv.Trim(record)}
		start, lines = int(ends[i]), lines+int64(strings.Count(record, s.lineEnd))
		r.end, r.lines = s.offset+int64(start), lines
		cells, err := splitter.Split(r.Text)
		count := len(cells)
		if count > len(unusedCells) { // one allocation serves many rows
			size := count * min(len(rows)-i, 1+4096/count)
			unusedCells, unusedKinds = make([]csv.Cell, size), make([]Kind, size)
		}
		copy(unusedCells, cells)
		r.kinds = unusedKinds[:0:count]
		r.set(unusedCells[:count:count], err)
		unusedCells, unusedKinds = unusedCells[count:], unusedKinds[count:]
	}
	if d.Style != "" {
		return slices.DeleteFunc(rows, func(r row) bool { return d.IsRule(r.Text) })
	}
	return rows
}

// reread reads again at a known width if that could part lines that a stray
// quote has joined.
func (s sample) reread(rows []row, d csv.Dialect, width, limit int) []row {
	if slices.ContainsFunc(rows, func(r row) bool { return r.lines > r.Number && r.width() != width }) {
		return s.read(d, width, limit)
	}
	return rows
}

func (r *row) set(cells []csv.Cell, err error) {
	r.cells, r.err, r.kinds = cells, err, slices.Grow(r.kinds[:0], len(cells))[:len(cells)]
	for i, c := range cells {
		if r.kinds[i] = KindOf(c.Text); r.kinds[i] != Empty {
			r.filled++
		}
	}
}

// width is the number of cells, or 0 if the row cannot be split.
func (r *row) width() int {
	if r.err != nil {
		return 0
	}
	return len(r.cells)
}

// needsQuotes reports whether a row of one line has a quoted cell that holds the separator or a quote.
func (r *row) needsQuotes(separator string) bool {
	return r.err == nil && r.lines <= r.Number && slices.ContainsFunc(r.cells, func(c csv.Cell) bool {
		return c.Quoted && (strings.Contains(c.Text, separator) || strings.Contains(c.Text, `"`))
	})
}

// tooWide reports whether the row has more cells than a table may have.
func (r *row) tooWide() bool {
	fault, ok := r.err.(*csv.SyntaxError)
	return ok && fault.Fault == csv.TooManyColumns
}

func (r *row) blank() bool { return r.filled == 0 && r.err == nil }

// comment reports whether the row is marked as no part of a table.
func (r *row) comment() bool {
	return strings.HasPrefix(r.Text, "#") || strings.HasPrefix(r.Text, "//") || strings.HasPrefix(r.Text, "```")
}

// ruler reports whether the row is the dashes that database clients print below
// a header.
func (r *row) ruler() bool {
	return strings.Contains(r.Text, "---") && !slices.ContainsFunc(r.cells, func(c csv.Cell) bool { return strings.Trim(c.Text, "-: ") != "" })
}

func (r *row) text(i int) string { return strings.TrimSpace(r.cells[i].Text) }

// reach is the number of cells up to the last that is not blank.
func (r *row) reach() int {
	n := len(r.kinds)
	for n > 0 && r.kinds[n-1] == Empty {
		n--
	}
	return n
}

// typed counts the cells that are plainly values and not names.
func (r *row) typed() (n int) {
	for _, kind := range r.kinds {
		if kind.typed() {
			n++
		}
	}
	return n
}

// prose reports whether a row has only words, with a space after each delimiter.
func (r *row) prose() bool {
	return r.typed() == 0 && !slices.ContainsFunc(r.cells[1:], func(c csv.Cell) bool { return c.Quoted || !strings.HasPrefix(c.Text, " ") })
}

// commonWidth is the width of most rows; of equals, the one that came first.
// Lines of one cell above the first wider row may be titles, and count little.
// That row may itself be a line of a list, such as Acme, Inc.
func commonWidth(rows []row) int {
	if !slices.ContainsFunc(rows, func(r row) bool { return r.width() != rows[0].width() || r.filled == 0 }) && len(rows) > 0 {
		return rows[0].width()
	}
	counts := map[int]int{}
	best, wide := 0, false
	for i := range rows {
		r := &rows[i]
		if r.blank() || r.err != nil || r.comment() && !wide && r.width() == 1 && i < len(rows)-1 {
			continue
		}
		if wide = wide || r.width() > 1 && !r.prose(); wide {
			counts[r.width()] += 4
		} else {
			counts[r.width()]++
		}
	}
	for i := range rows {
		if w := rows[i].width(); counts[w] > counts[best] {
			best = w
		}
	}
	return best
}
