// Package sniff works out how a delimited text is written and where its table
// lies, from the text's head alone.
//
// Each plausible dialect reads the head, and the one that gives the most even
// table with the cleanest cells wins. The kinds of value in the columns then
// tell titles and headers from data. Whatever the evidence leaves open is data.
package sniff

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"datastash/internal/format/csv"
)

// HeadSize is how much text Sniff can use. A longer head is needed only if
// this much holds no whole row; see IsSampleSufficient.
const HeadSize = 256 << 10

// Options override what would be detected. The zero Options detects all.
type Options struct {
	Delimiter string `json:"delimiter,omitempty"`
	// Quote and Escape may point at an empty string, for none.
	Quote  *string `json:"quote,omitempty"`
	Escape *string `json:"escape,omitempty"`
	// Skip is the number of lines above the table.
	Skip *int `json:"skip,omitempty"`
	// Header says whether the table's first row, and no other, holds names.
	Header *bool `json:"header,omitempty"`
	// Widths, such as 4,10,5, are the numbers of characters in the columns of fixed-width text.
	Widths string `json:"widths,omitempty"`
	// Decimal is "." or ",".
	Decimal string `json:"decimal,omitempty"`
}

// Check refuses options that cannot be used.
func (o *Options) Check() error {
	switch {
	case strings.ContainsAny(o.Delimiter, "\r\n\"\\"):
		return errors.New(`the delimiter cannot hold a line break, a double quote or a backslash; \t is a tab`)
	case o.Quote != nil && *o.Quote != "" && (utf8.RuneCountInString(*o.Quote) > 1 || strings.ContainsAny(*o.Quote, "\r\n ,"+o.Delimiter)):
		return errors.New("the quote must be one character, and not a space or the delimiter")
	case o.Escape != nil && *o.Escape != "" && *o.Escape != `\`:
		return errors.New(`the escape must be \ or empty`)
	case o.Decimal != "" && o.Decimal != "." && o.Decimal != ",":
		return errors.New("the decimal mark must be . or ,")
	case o.Skip != nil && *o.Skip < 0:
		return errors.New("skip cannot be negative")
	case o.Widths != "" && (o.Delimiter != "" || o.Quote != nil || o.Escape != nil):
		return errors.New("fixed-width text has no delimiter, quote or escape; give those or the widths")
	case o.Widths != "":
		_, err := newFixedDialect(o.Widths)
		return err
	}
	return nil
}

// Table is what Sniff found. It survives JSON, and is safe for concurrent use.
type Table struct {
	Dialect Dialect `json:"dialect"`
	Layout  Layout  `json:"layout"`
}

// Dialect is how a text marks its cells, rows and numbers.
type Dialect struct {
	csv.Dialect
	// LineEnd is LF, which covers CRLF too, or CR.
	LineEnd string `json:"line_end"`
	// Spaced says that a space follows each delimiter and is no part of a cell.
	Spaced       bool `json:"spaced,omitempty"`
	DecimalComma bool `json:"decimal_comma,omitempty"`
	// DecimalPoint says that the point is known to be the mark.
	DecimalPoint bool `json:"decimal_point,omitempty"`
	// EmptyText says that the text has its own way to write null, so "" is empty text.
	EmptyText bool `json:"empty_text,omitempty"`
}

// Layout is where the table lies in the text.
type Layout struct {
	// SepLine is set if the first line names the delimiter, as for Excel.
	SepLine bool `json:"sep_line,omitempty"`
	// Titles are the lines above the table that are not blank.
	Titles []Line `json:"titles,omitempty"`
	// Header is the header's records; none if the table has no header.
	Header []Line `json:"header,omitempty"`
	// Names are the header's cells as written, those of several rows joined by
	// a space. They may be blank or repeat. There are Width of them, or none if
	// the header is missing or cannot be split.
	Names []string `json:"names,omitempty"`
	// HeaderFault says why the header is not to be trusted: it cannot be
	// split, or most rows have another width.
	HeaderFault string `json:"header_fault,omitempty"`
	// HasRowNames says that the HeaderFault is only a first column without a name.
	HasRowNames bool `json:"row_names,omitempty"`
	// DescriptionRows is the number of the Header's last rows that give no names, such as units.
	DescriptionRows int `json:"description_rows,omitempty"`
	// Width is the header's number of cells, or failing that RowWidth. It is 0
	// if there is no table.
	Width int `json:"width"`
	// RowWidth is the number of cells that a row should have. It differs from
	// Width if the header is at fault, or if only the header or only the rows
	// end in empty cells.
	RowWidth int `json:"row_width"`
	// IsEven says that all records of the sample, titles included, have one width of at least 2.
	IsEven bool `json:"-"`
	// Offset is where the data starts, and Lines the number of lines before it.
	Offset int64 `json:"offset"`
	Lines  int64 `json:"lines"`
	// Columns describe the first rows, RowWidth cells of each.
	Columns []Column `json:"columns,omitempty"`
	// Repeats are the header's rows, by which Classify knows them again.
	Repeats [][]string `json:"repeats,omitempty"`
}

// Line is a record above the data.
type Line struct {
	// Number counts from 1.
	Number int64  `json:"number"`
	Offset int64  `json:"offset"`
	Text   string `json:"text"`
}

// IsSampleSufficient reports whether prefix is long enough for Sniff: HeadSize bytes
// with 12 lines, or 32*HeadSize bytes. If not, the caller doubles the prefix.
func IsSampleSufficient(prefix string) bool {
	return len(prefix) >= 32*HeadSize || len(prefix) >= HeadSize && strings.Count(prefix, csv.LineEnd(prefix)) >= 12
}

// IsSampleSufficient applies the function of that name to prefix without its first o.Skip lines.
func (o *Options) IsSampleSufficient(prefix string) bool {
	s := sample{text: prefix, lineEnd: csv.LineEnd(prefix)}
	s.skip(o.Skip)
	return IsSampleSufficient(s.text)
}

// Sniff examines the head of a text that has no byte order mark. complete says
// that the head is the whole text. The result does not point into head.
func Sniff(head string, complete bool, o Options) *Table {
	t := &Table{Dialect: Dialect{LineEnd: csv.LineEnd(head)}}
	s := sample{text: head, complete: complete, lineEnd: t.Dialect.LineEnd}
	if delimiter, ok := sepLine(s.firstLine()); ok {
		t.Layout.SepLine = true
		if o.Delimiter == "" {
			o.Delimiter = delimiter
		}
		if o.Skip == nil || *o.Skip == 0 {
			s.skipLine()
		}
	}
	s.skip(o.Skip)
	if !complete && !strings.Contains(s.text, s.lineEnd) {
		// The head ends inside the first row, which is too long for a header.
		o.Header = new(false)
	}
	var rows []row
	if t.Dialect.Dialect, rows = findDialect(s, o); len(rows) == dialectRows || t.Dialect.Style != "" {
		rows = s.read(t.Dialect.Dialect, 0, layoutRows)
	}
	if t.Dialect.StrayQuotes = isUnquoted(rows, t.Dialect.Dialect); t.Dialect.StrayQuotes && slices.ContainsFunc(rows, func(r row) bool { return r.err != nil }) {
		rows = s.read(t.Dialect.Dialect, 0, layoutRows)
	}
	if slices.ContainsFunc(rows, func(r row) bool { return r.needsQuotes(t.Dialect.Separator) }) {
		t.Dialect.QuotesCorrectly = true
		if slices.ContainsFunc(rows, func(r row) bool { return r.err != nil }) {
			rows = s.read(t.Dialect.Dialect, 0, layoutRows)
		}
	}
	if width := commonWidth(rows); width > 1 {
		rows = s.reread(rows, t.Dialect.Dialect, width, layoutRows)
	}
	t.Layout.IsEven = len(rows) > 0 && rows[0].width() > 1 && !slices.ContainsFunc(rows, func(r row) bool { return r.Text != "" && r.width() != rows[0].width() })
	data := t.findLayout(s, rows, o)
	if t.Dialect.Style == csv.Ruled {
		t.Layout.addTopRules(s)
	}
	t.Dialect.EmptyText = t.Dialect.Style == csv.Dump || t.Layout.hasNullCell(data)
	t.Dialect.Spaced = t.Dialect.Separator != " " && t.Dialect.Style == "" && spaced(rows[len(rows)-len(data)-len(t.Layout.Header):])
	t.Dialect.Padded = t.Dialect.Padded || t.Dialect.Spaced
	if t.Dialect.Spaced {
		for i, name := range t.Layout.Names {
			t.Layout.Names[i] = strings.TrimLeft(name, " ")
		}
	}
	commas, points := decimalMarks(data)
	t.Dialect.DecimalComma = o.Decimal == "," || o.Decimal == "" && commas > points
	t.Dialect.DecimalPoint = o.Decimal == "." || o.Decimal == "" && commas == 0 && points > 0
	return t
}

// sepLine reads Excel's hint, such as sep=; which Excel also saves in quotes
// or followed by empty cells.
func sepLine(line string) (delimiter string, ok bool) {
	line = strings.TrimPrefix(line, `"`)
	if len(line) < 5 || !strings.EqualFold(line[:4], "sep=") {
		return "", false
	}
	delimiter = string([]rune(line[4:])[0])
	rest, _ := strings.CutPrefix(line[4:], delimiter)
	return delimiter, strings.Trim(rest, `",; `+delimiter) == ""
}

// Cutter returns a cutter for the table's data.
func (t *Table) Cutter() *csv.Cutter {
	return &csv.Cutter{Dialect: t.Dialect.Dialect, LineEnd: t.Dialect.LineEnd, Width: t.Layout.RowWidth}
}

// Splitter returns a splitter for one goroutine. Pass its cells to Unpad.
func (t *Table) Splitter() *csv.Splitter { return &csv.Splitter{Dialect: t.Dialect.Dialect} }

// Unpad removes the space that follows each delimiter in a Spaced dialect.
func (t *Table) Unpad(cells []csv.Cell) {
	if t.Dialect.Spaced {
		csv.TrimLeadingSpaces(cells)
	}
}
