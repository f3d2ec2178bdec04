package csv

import (
	"cmp"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/mem"
)

// Writer appends cells and rows as CSV. The zero Writer writes commas, double
// quotes and line feeds, and quotes a cell only where it must. It is safe for
// concurrent use unless it comes from WithCounter.
type Writer struct {
	Separator, LineEnd, Quote string
	// ForceQuotes quotes every cell, null too.
	ForceQuotes bool
	// QuoteEmpty writes empty text as "", which tells it from null.
	QuoteEmpty bool
	// Guard puts ' before text that a spreadsheet would run as a formula.
	Guard bool

	escapedCount *int
}

// WithCounter returns a copy of w that increments escapedCount for each cell
// that Guard escapes.
func (w Writer) WithCounter(escapedCount *int) Writer {
	w.escapedCount = escapedCount
	return w
}

// AppendRow appends the cells and a line end.
func (w *Writer) AppendRow(dst []byte, cells []event.Value) []byte {
	start := len(dst)
	usual := !w.ForceQuotes && len(w.Separator) <= 1 && (w.Quote == "" || w.Quote == `"`) && firstByte(w.LineEnd, '\n') < ' '
	for i, done := 0, 0; i < len(cells); i++ {
		if usual && cells[i].Kind() == event.KindString {
			if dst, done = event.AppendPlainCells(dst, cells[i:], firstByte(w.Separator, ',')); i+done == len(cells) {
				dst = dst[:len(dst)-1]
				break
			}
			i += done
		}
		if dst = w.AppendValue(dst, cells[i]); i+1 < len(cells) {
			dst = w.AppendSeparator(dst)
		}
	}
	if len(dst) == start { // readers skip a blank line, and the row would be lost
		dst = w.appendQuoted(dst, "", false)
	}
	return appendMark(dst, w.LineEnd, '\n')
}

// AppendTexts is AppendRow for cells that are all text, such as a header.
func (w *Writer) AppendTexts(dst []byte, texts []string) []byte {
	cells := make([]event.Value, 0, 16)
	for _, s := range texts {
		cells = append(cells, event.String(s))
	}
	return w.AppendRow(dst, cells)
}

// AppendSeparator appends what goes between two cells.
func (w *Writer) AppendSeparator(dst []byte) []byte { return appendMark(dst, w.Separator, ',') }

// AppendValue appends one cell. Null is empty; arrays and hashes are JSON.
func (w *Writer) AppendValue(dst []byte, v event.Value) []byte {
	if s, ok := v.Str(); ok {
		return w.AppendText(dst, s)
	}
	start := len(dst)
	dst = v.AppendText(dst)
	text := mem.String(dst[start:])
	if !w.ForceQuotes && !w.needsQuotes(text) {
		return dst
	}
	dst = w.appendQuoted(dst, text, false)
	return append(dst[:start], dst[start+len(text):]...)
}

// AppendText appends one cell of text.
func (w *Writer) AppendText(dst []byte, s string) []byte {
	if s == "" {
		if w.QuoteEmpty || w.ForceQuotes {
			return w.appendQuoted(dst, "", false)
		}
		return dst
	}
	guard := w.Guard && mayStartFormula[s[0]] && isFormula(s)
	if !guard && !w.ForceQuotes && len(s) <= 64 && len(w.Separator) <= 1 && firstByte(w.LineEnd, '\n') < ' ' &&
		mem.Match(s, firstByte(w.Separator, ','), firstByte(w.Quote, '"')) == 0 {
		// The copy stops at a control character, so it is also the test for line breaks.
		dst = slices.Grow(dst, len(s)+mem.Slack)
		if mem.CopyPlain(dst[len(dst):cap(dst)], s) == len(s) {
			return dst[:len(dst)+len(s)]
		}
	}
	if guard && w.escapedCount != nil {
		*w.escapedCount++
	}
	if w.ForceQuotes || w.needsQuotes(s) || guard && w.needsQuotes("'") {
		return w.appendQuoted(dst, s, guard)
	}
	if guard {
		dst = append(dst, '\'')
	}
	return append(dst, s...)
}

// needsQuotes looks for each character of a longer separator on its own, since
// the end of one cell could otherwise join the separator after it.
func (w *Writer) needsQuotes(s string) bool {
	if len(w.Separator) > 1 || len(w.Quote) > 1 || firstByte(w.LineEnd, '\n') != '\n' && w.LineEnd != "\r\n" {
		return strings.ContainsAny(s, "\r\n") || strings.ContainsAny(s, w.LineEnd) ||
			strings.ContainsAny(s, cmp.Or(w.Separator, ",")) || strings.Contains(s, cmp.Or(w.Quote, `"`))
	}
	separator, quote := firstByte(w.Separator, ','), firstByte(w.Quote, '"')
	for ; s != ""; s = s[min(len(s), 64):] {
		if mem.Match(s, separator, quote) != 0 || mem.Match(s, '\r', '\n') != 0 {
			return true
		}
	}
	return false
}

func (w *Writer) appendQuoted(dst []byte, s string, guard bool) []byte {
	quote := cmp.Or(w.Quote, `"`)
	dst = appendMark(dst, quote, '"')
	if guard {
		if dst = append(dst, '\''); quote == "'" {
			dst = append(dst, '\'')
		}
	}
	for {
		i := strings.Index(s, quote)
		if i < 0 {
			return appendMark(append(dst, s...), quote, '"')
		}
		dst = appendMark(append(dst, s[:i+len(quote)]...), quote, '"')
		s = s[i+len(quote):]
	}
}

func appendMark(dst []byte, mark string, fallback byte) []byte {
	if len(mark) > 1 {
		return append(dst, mark...)
	}
	return append(dst, firstByte(mark, fallback))
}

func firstByte(mark string, fallback byte) byte {
	if mark == "" {
		return fallback
	}
	return mark[0]
}

var mayStartFormula = [256]bool{'=': true, '+': true, '-': true, '@': true, '\t': true, '\r': true, '\n': true}

// isFormula reports whether s must be escaped so that a spreadsheet does not
// evaluate it. Spreadsheets skip leading tabs and line breaks.
func isFormula(s string) bool {
	switch s = strings.TrimLeft(s, "\t\r\n"); {
	case s == "":
		return false
	case s[0] == '+' || s[0] == '-':
		return !isNumericText(s) && !isUnsignedNumber(s[1:])
	}
	return s[0] == '=' || s[0] == '@'
}

var numericChars = func() (set [256]bool) {
	for _, c := range "0123456789 +-().,/" {
		set[c] = true
	}
	return set
}()

// isNumericText reports whether s has only numericChars, as a phone number does.
// Such text can neither call a function nor reference a cell.
func isNumericText(s string) bool {
	for i := range len(s) {
		if !numericChars[s[i]] {
			return false
		}
	}
	return true
}

// isUnsignedNumber accepts digits with points and commas, and an exponent.
func isUnsignedNumber(s string) bool {
	digits := false
	for i := range len(s) {
		switch c := s[i]; {
		case c-'0' <= 9:
			digits = true
		case c == 'e' || c == 'E':
			_, whole := event.ParseInt(s[i+1:])
			return digits && whole
		case c != '.' && c != ',':
			return false
		}
	}
	return digits
}
