// Package csv cuts text into CSV records, splits records into cells, and
// writes them.
//
// A quote opens a cell only as its first character; elsewhere in a bare cell
// it is text. A quoted cell must end at a separator or the record's end.
//
// encoding/csv has a fixed quote character, cannot tell "" from an empty cell, and
// cannot divide a text among workers. BenchmarkCSV in bench/libraries compares the two.
package csv

import (
	"fmt"
	"strings"

	"datastash/internal/base/diag"
)

// The limits of a table.
const (
	MaxColumns = 20_000
	// LookAhead is how far a quote that is open at a line's end may close.
	LookAhead = 8 << 20
)

// Dialect is how a file marks its cells.
type Dialect struct {
	// Separator is not empty.
	Separator string `json:"separator"`
	// Quote is one character, or empty if nothing is quoted. Within quotes, two
	// of it stand for one.
	Quote string `json:"quote"`
	// Escape, unless empty, is one ASCII character that makes text of a quote,
	// a separator or itself. Before anything else it is text.
	Escape string `json:"escape,omitempty"`
	// Padded lets spaces stand around a quoted cell. Bare cells keep theirs.
	Padded bool `json:"padded,omitempty"`
	// StrayQuotes makes text of the quotes of a record that is malformed otherwise.
	StrayQuotes bool `json:"stray_quotes,omitempty"`
	// QuotesCorrectly says that the text has a cell that only a writer that knows
	// quoting gives, so that a quoted cell over several lines is no accident.
	QuotesCorrectly bool `json:"quotes_correctly,omitempty"`
	// Formulas reads a cell such as ="0123" as the text in its quotes.
	Formulas bool `json:"formulas,omitempty"`
	// Bordered says that the rows of a Ruled table start and end with the separator.
	Bordered bool  `json:"bordered,omitempty"`
	Style    Style `json:"style,omitempty"`
	// Gutters has a | at each character position that separates two Aligned columns.
	// If it is empty, every run of spaces is a separator. For Fixed, it has one at each column's last position.
	Gutters string `json:"gutters,omitempty"`
}

// Style is a syntax other than that of CSV, which is the empty Style.
type Style string

// The styles.
const (
	// Aligned columns are padded with spaces.
	Aligned Style = "aligned"
	// Fixed columns each have a number of characters, and no separator.
	Fixed Style = "fixed"
	// Ruled tables have rule lines, and cells that are padded with spaces.
	Ruled Style = "ruled"
	// Dump is the text format of Postgres and MySQL: \N is null, and \t and \n are escapes.
	Dump Style = "dump"
)

// hasPlainCells reports whether the separator and the quote are the dialect's only syntax.
func (d *Dialect) hasPlainCells() bool {
	return d.Escape == "" && !d.Padded && !d.Formulas && d.Style == ""
}

// Standard is the dialect of RFC 4180.
var Standard = Dialect{Separator: ",", Quote: `"`}

// Fault is a way in which a record is malformed.
type Fault int

// The faults. Only a strict Splitter finds the last two.
const (
	UnclosedQuote Fault = iota + 1
	TextAfterQuote
	TooManyColumns
	QuoteInBareCell
	BreakInBareCell
)

// SyntaxError is a record that cannot be split.
type SyntaxError struct {
	Fault Fault
	// Cell counts from 0. Offset is that of the quote or line break at fault.
	Cell, Offset int
}

func (e *SyntaxError) Error() string {
	switch e.Fault {
	case UnclosedQuote:
		return fmt.Sprintf("the quote that opens cell %d is never closed; close or remove it", e.Cell+1)
	case TextAfterQuote:
		return fmt.Sprintf("text follows the closing quote of cell %d; write a quote inside quotes twice", e.Cell+1)
	case TooManyColumns:
		return fmt.Sprintf("the row has more than %d cells, which is the limit", MaxColumns)
	case QuoteInBareCell:
		return fmt.Sprintf("cell %d holds a quote but does not start with one", e.Cell+1)
	}
	return fmt.Sprintf("cell %d holds a line break outside quotes", e.Cell+1)
}

// Trim removes one LF, CRLF or CR from a record's end.
func Trim(record string) string {
	if record != "" && record[len(record)-1] == '\n' {
		record = record[:len(record)-1]
	}
	if record != "" && record[len(record)-1] == '\r' {
		record = record[:len(record)-1]
	}
	return record
}

// opening returns where the text of a quoted cell that starts at i begins, or
// -1 if the cell is bare.
func (d *Dialect) opening(text string, i int) int {
	if d.Formulas && d.startsWithFormula(text[i:]) {
		return i + len(`="`)
	}
	if i = d.skipPadding(text, i); d.Quote == "" || !strings.HasPrefix(text[i:], d.Quote) {
		return -1
	}
	return i + len(d.Quote)
}

func (d *Dialect) skipPadding(text string, i int) int {
	for d.Padded && i < len(text) && text[i] == ' ' && !strings.HasPrefix(text[i:], d.Separator) {
		i++
	}
	return i
}

// closing finds the quote that ends a cell whose text begins at i, or returns
// -1. plain says that the text holds nothing to unescape.
func (d *Dialect) closing(text string, i int) (end int, plain bool) {
	plain = true
	for begin := i; ; plain = false {
		n := strings.Index(text[i:], d.Quote)
		if n < 0 {
			return -1, false
		}
		end, i = i+n, i+n+len(d.Quote)
		switch {
		case d.escaped(text[begin:end]):
		case strings.HasPrefix(text[i:], d.Quote):
			i += len(d.Quote)
		default:
			return end, plain && (d.Escape == "" || !strings.Contains(text[begin:end], d.Escape))
		}
	}
}

// escaped reports whether what follows text is escaped.
func (d *Dialect) escaped(text string) bool {
	return d.Escape != "" && (len(text)-len(strings.TrimRight(text, d.Escape)))%2 == 1
}

// bareEnd returns the end of the bare cell that starts at i.
func (d *Dialect) bareEnd(text string, i int) int {
	for begin := i; ; i += len(d.Separator) {
		n := strings.Index(text[i:], d.Separator)
		if n < 0 {
			return len(text)
		}
		if i += n; !d.escaped(text[begin:i]) {
			return i
		}
	}
}

// WidthError is a row with another number of fields than its table has columns.
type WidthError struct{ FieldCount, Width int }

// Describe says what is wrong, without the fix.
func (e *WidthError) Describe() string {
	return fmt.Sprintf("the row has %s, but the table has %d", diag.Plural(int64(e.FieldCount), "field"), e.Width)
}

func (e *WidthError) Error() string {
	if e.FieldCount > e.Width {
		return e.Describe() + "; put quotes around a value that holds the delimiter"
	}
	return e.Describe() + "; add the missing fields"
}
