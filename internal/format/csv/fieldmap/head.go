package fieldmap

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/config/headerfilter"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
)

// head is the first rows of one file.
type head struct {
	*Spec
	file string
	rows []headerfilter.Row
	// text is the rows as one document, in which each starts at its element of starts.
	text   string
	starts []int64
	// titles are the rows that skipTitles has removed from rows.
	titles       []headerfilter.Row
	sepLineCount int        // 1 if the first title names the separator
	cells        [][]string // nil for a row that cannot be split
}

func (s *Spec) newHead(file string, rows []headerfilter.Row) *head {
	h := &head{Spec: s, file: file, rows: rows, starts: make([]int64, 0, len(rows))}
	size := 0
	for _, row := range rows {
		size += len(row.Text) + len("\n\n")
	}
	var text strings.Builder
	text.Grow(size)
	for i, row := range rows {
		if i > 0 && row.Line > rows[i-1].Line+1+int64(strings.Count(rows[i-1].Text, "\n")) {
			text.WriteByte('\n') // a blank line sets a title apart
		}
		h.starts = append(h.starts, int64(text.Len()))
		text.WriteString(row.Text)
		text.WriteByte('\n')
	}
	h.text = text.String()
	return h
}

// sniffTable examines the rows with the config's quote. An empty separator is detected.
func (h *head) sniffTable(separator string) *sniff.Table {
	options := sniff.Options{Delimiter: separator, Quote: &h.Dialect.Quote}
	if h.Detects() {
		options.Header = new(true)
	} else {
		options.Escape = new("")
	}
	return sniff.Sniff(h.text, true, options)
}

// sniffHeader is sniffTable with the config's separator. Without one, it tries others only if
// a comma leaves the rows uneven, or the first row holds another usual separator.
func (h *head) sniffHeader() *sniff.Table {
	if h.Separator == "" && !strings.ContainsAny(h.rows[0].Text, ";\t|") {
		if table := h.sniffTable(h.Dialect.Separator); table.Layout.IsEven && !table.Layout.SepLine {
			return table
		}
	}
	return h.sniffTable(string(h.Separator))
}

// findRow returns the index of the row that holds line.
func (h *head) findRow(line sniff.Line) int {
	next, _ := slices.BinarySearch(h.starts, line.Offset+1)
	return max(next-1, 0)
}

// headerContextRows is how many rows, from the header on, show whether it is one.
const headerContextRows = 12

// skipTitles moves the first count rows to titles.
func (h *head) skipTitles(count int) {
	h.titles = append(h.titles, h.rows[:count]...)
	h.rows, h.starts = h.rows[count:], h.starts[count:]
	h.cells = h.cells[min(count, len(h.cells)):]
}

// skipHeader adds the titles and the first row to the records that layout skips.
func (h *head) skipHeader(layout *Layout) {
	layout.Skip = append(layout.Skip, h.rows[0].Offset)
	if len(h.titles) > h.sepLineCount {
		layout.Warnings = append(layout.Warnings, fmt.Sprintf("the title above the header in line %d is skipped", h.rows[0].Line))
	}
}

func split(dialect csv.Dialect, rows []headerfilter.Row) [][]string {
	all := make([][]string, len(rows))
	splitter := csv.Splitter{Dialect: dialect}
	for i, row := range rows {
		if cells, err := splitter.Split(row.Text); err == nil {
			all[i] = csv.Texts(cells) // the splitter is never reset
		}
	}
	return all
}

// fault points at the first row. It quotes no text, which may be private.
func (h *head) fault(format string, args ...any) *diag.Problem {
	return &diag.Problem{Message: fmt.Sprintf("%s:%d: ", h.file, h.rows[0].Line) + fmt.Sprintf(format, args...)}
}

func (h *head) checkText() error {
	switch first := h.rows[0].Text; {
	case strings.HasPrefix(first, "PK\x03\x04"), strings.HasPrefix(first, "\xd0\xcf\x11\xe0"):
		return h.fault("this is a spreadsheet or an archive, not CSV").WithHint("save it as CSV, or use `datastash import`")
	case strings.HasPrefix(first, "\x1f\x8b"), strings.HasPrefix(first, "\x28\xb5\x2f\xfd"):
		return h.fault("this is compressed, not CSV").WithHint("unpack it, or let the file's name end in .gz or .zst")
	case strings.Count(first, "\x00") > len(first)/4 && h.Dialect.Separator != "\x00":
		return h.fault("the text is full of NUL bytes, as UTF-16 is").WithHint(`add codec => plain { charset => "UTF-16LE" } to the input`)
	}
	return nil
}

func (h *head) wrongSeparator(found string) error {
	return h.fault("the separator is %s, but csv is set to %s", strconv.Quote(found), strconv.Quote(h.Dialect.Separator)).
		WithHint("set separator => %s", strconv.Quote(found))
}

// checkSeparator refuses the config's separator if a usual one gives a table of width columns, or of several if width is 0.
func (h *head) checkSeparator(width int) error {
	table := h.sniffTable("")
	separator, found := table.Dialect.Separator, &table.Layout
	isUsual := slices.Contains([]string{",", ";", "\t", "|"}, separator) || found.SepLine
	if separator == h.Dialect.Separator || !isUsual || found.Width < 2 || found.HeaderFault != "" || width != 0 && found.Width != width {
		return nil
	}
	return h.wrongSeparator(separator)
}

// skipSepLine skips a spreadsheet's "sep=;" line, which must name the separator of table.
func (h *head) skipSepLine(table *sniff.Table) error {
	if !table.Layout.SepLine {
		return nil
	}
	if named := h.sniffTable("").Dialect.Separator; named != table.Dialect.Separator {
		return h.wrongSeparator(named)
	}
	h.sepLineCount = 1
	h.skipTitles(1)
	return nil
}
